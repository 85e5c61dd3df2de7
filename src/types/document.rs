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
        let those = |review| all.iter().filter(|other| **other == review).count();
        let kinds = [Self::Accepted, Self::Edited, Self::Rejected].into_iter().filter(|kind| those(*kind) > 0);
        let kinds: Vec<_> = kinds.map(|kind| format!("{} {}", those(kind), kind.name())).collect();
        let detail = if kinds.is_empty() { String::new() } else { format!(": {}", kinds.join(", ")) };
        format!("{} of {} reviewed{detail}.", all.len() - those(Self::Pending), crate::text::count(all.len(), noun))
    }
}
