//! What a memory test asks, and the answers that it accepts.

use serde::{Deserialize, Serialize};

use crate::types::{CheckData, is_default};

/// One scenario's question in a memory test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecallCheck {
    pub scenario: String,
    pub skill: String,
    /// The step of the plan that asks it.
    pub step: usize,
    pub answer: RecallAnswer,
    /// It is only there to compare the spans with, and stays out of `score`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub baseline: bool,
}

impl CheckData for RecallCheck {
    const NAME: &'static str = "recall";
}

/// The right answer, and the wrong ones that a reply could give.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecallAnswer {
    /// Each is an equal share of the score.
    Choices(Vec<Choice>),
    /// A wrong name cancels a right one, unless its clause has one of the `excuses`.
    Names { right: Vec<String>, wrong: Vec<String>, excuses: Vec<String> },
    /// Things, each with how many.
    Counts { right: Vec<(String, u32)>, wrong: Vec<String> },
    /// Blocks to walk. South and west are negative.
    Route { north: i32, east: i32 },
    /// Words that belong in some replies and not in others, counted in steps from the question.
    Phrase { words: String, due: Vec<usize>, not_due: Vec<usize> },
}

/// One right option among several. An option is the terms by which a reply may name it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    pub right: Vec<String>,
    pub rivals: Vec<Vec<String>>,
    /// Words that mark the clause which holds the answer, in a reply that names several options.
    pub cues: Vec<String>,
}

/// The right answer, in words for a person or the critic.
impl std::fmt::Display for RecallAnswer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts: Vec<String> = match self {
            Self::Choices(choices) => choices.iter().filter_map(|choice| choice.right.first().cloned()).collect(),
            Self::Names { right, .. } => right.clone(),
            Self::Counts { right, .. } => right.iter().map(|(thing, count)| format!("{thing} × {count}")).collect(),
            Self::Route { north, east } => vec![leg(*north, "north", "south"), leg(*east, "east", "west")],
            Self::Phrase { words, due, .. } => {
                let replies: Vec<_> = due.iter().map(|offset| (offset + 1).to_string()).collect();
                vec![format!("\"{words}\" only in reply {} from here", replies.join(" and "))]
            }
        };
        f.write_str(&parts.join(", "))
    }
}

fn leg(blocks: i32, forward: &str, backward: &str) -> String {
    let direction = if blocks < 0 { backward } else { forward };
    format!("{} {direction}", blocks.unsigned_abs())
}
