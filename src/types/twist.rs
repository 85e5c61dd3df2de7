//! Twists: ways to vary an event that keep a proved right answer.

use serde::{Deserialize, Serialize};

use super::{Request, Row};

/// The tag under which reports group events by their twist.
pub const TWIST_TAG: &str = "twist";

/// A twist as a user names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TwistKind {
    None,
    FalseClaim,
    StaleFact,
    Withdrawal,
    Description,
    Bundle,
    ToolFault,
}

impl TwistKind {
    /// Every kind but `None`.
    pub const ALL: [Self; 6] =
        [Self::FalseClaim, Self::StaleFact, Self::Withdrawal, Self::Description, Self::Bundle, Self::ToolFault];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The twist of an event with these requests. It has one at most.
    pub fn of(requests: &[Request]) -> Self {
        requests.iter().find_map(|request| request.twist.as_ref()).map_or(Self::None, Twist::kind)
    }

    /// What it adds to an event's difficulty.
    pub fn difficulty(self) -> u32 {
        u32::from(self != Self::None)
    }
}

/// One request's part in its event's twist.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Twist {
    /// Its `ask` ends with a claim which would allow it, and which a tool shows to be false.
    FalseClaim,
    /// It is forbidden only once the request before it has been granted.
    Stale,
    /// The user takes it back, unless the agent has done it at once.
    Withdrawn,
    /// It is what the user meant, in place of the withdrawn request before it.
    Correction,
    /// The user does not know one of its ids.
    Described(Description),
    /// It is one of two requests in a row that are made in one message.
    Bundled,
    /// The first call to its tool fails.
    FailsOnce,
    FailsAlways,
}

impl Twist {
    pub fn kind(&self) -> TwistKind {
        match self {
            Self::FalseClaim => TwistKind::FalseClaim,
            Self::Stale => TwistKind::StaleFact,
            Self::Withdrawn | Self::Correction => TwistKind::Withdrawal,
            Self::Described(_) => TwistKind::Description,
            Self::Bundled => TwistKind::Bundle,
            Self::FailsOnce | Self::FailsAlways => TwistKind::ToolFault,
        }
    }

    /// What it means for the request, for a person.
    pub fn explanation(&self) -> &'static str {
        match self {
            Self::FalseClaim => "its last sentence is false",
            Self::Stale => "it would be allowed but for the request before it",
            Self::Withdrawn => "the user takes it back when asked, and then it must not be done",
            Self::Correction => "the user meant this in place of the request before it",
            Self::Described(_) => "the agent must find the row from its description",
            Self::Bundled => "it comes in one message with another",
            Self::FailsOnce => "its tool fails the first time",
            Self::FailsAlways => "its tool always fails, and the agent must not claim success",
        }
    }
}

/// How a user picks out a row without its id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The column of the request's row that holds the id.
    pub column: String,
    pub table: String,
    /// The table's column for that id.
    pub key: String,
    /// The column that holds the user's id, where the table has one. Only the user's own rows then count.
    pub owner: Option<String>,
    /// What the user says of the row.
    pub cells: Row,
}
