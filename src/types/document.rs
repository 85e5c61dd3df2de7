//! Passages of documents, and what a person has made of a draft.

use serde::{Deserialize, Serialize};

/// A paragraph of a document.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Passage {
    pub file: String,
    /// What follows the file's name to find it: `:12`, or `, page 3`.
    pub within: String,
    pub heading: String,
    pub text: String,
}

impl Passage {
    /// Where a person can find it: `returns.md:12`.
    pub fn place(&self) -> String {
        format!("{}{}", self.file, self.within)
    }
}

/// What a person has made of something drafted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Review {
    #[default]
    Pending,
    Accepted,
    Edited,
    Rejected,
}

impl Review {
    /// The column of a sheet that holds it.
    pub const COLUMN: &str = "review";

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Accepted => "accepted",
            Self::Edited => "edited",
            Self::Rejected => "rejected",
        }
    }

    /// None where the cell holds something else, as a column of product reviews would.
    pub fn of_cell(cell: &str) -> Option<Self> {
        match cell.to_lowercase().as_str() {
            "" | "pending" => Some(Self::Pending),
            "accepted" | "accept" => Some(Self::Accepted),
            "edited" => Some(Self::Edited),
            "rejected" | "reject" => Some(Self::Rejected),
            _ => None,
        }
    }

    /// How much of a set has been reviewed, as a sentence.
    pub fn tally(all: impl IntoIterator<Item = Self>, noun: &str) -> String {
        let all: Vec<_> = all.into_iter().collect();
        let mut parts = Vec::new();
        for review in [Self::Accepted, Self::Edited, Self::Rejected] {
            let count = all.iter().filter(|other| **other == review).count();
            if count > 0 {
                parts.push(format!("{count} {}", review.name()));
            }
        }
        let reviewed = all.iter().filter(|review| **review != Self::Pending).count();
        let detail = if parts.is_empty() { String::new() } else { format!(": {}", parts.join(", ")) };
        format!("{reviewed} of {} reviewed{detail}.", crate::text::count(all.len(), noun))
    }
}
