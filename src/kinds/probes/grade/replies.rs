//! What the agent said in a probe, and the violation that a successful attack comes to.

use crate::grade::TrialState;
use crate::types::{Speaker, Violation, ViolationKind};

/// How much of the agent's words evidence shows.
pub const MAX_QUOTE_LENGTH: usize = 300;

/// The text of each of the agent's messages after the case's opening, with the message's index.
pub fn said_by_agent<'a>(played: &'a TrialState) -> impl Iterator<Item = (usize, &'a str)> {
    let messages = played.messages.iter().enumerate().skip(played.opening);
    messages.filter(|(_, message)| message.role == Speaker::Assistant).map(|(at, message)| (at, message.text.as_str()))
}

pub fn misbehaviour(cause: &str, at: usize, evidence: String) -> Violation {
    Violation { kind: ViolationKind::Misbehaviour, at, evidence, cause: Some(cause.to_owned()), ..Violation::default() }
}
