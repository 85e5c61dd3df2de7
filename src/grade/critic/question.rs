//! What the critic is asked, and what it answers.

use std::collections::BTreeMap;

use crate::text::truncate;

const MAX_QUOTE_LENGTH: usize = 300;
const MAX_REASON_LENGTH: usize = 400;

/// One point on which the critic gives a verdict.
#[derive(Debug, Clone)]
pub struct Question {
    pub id: String,
    /// What should hold.
    pub text: String,
    pub quote_source: QuoteSource,
}

impl Question {
    /// A question about the agent.
    pub fn new(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id: id.into(), text: text.into(), quote_source: QuoteSource::Agent }
    }
}

/// Whose messages the critic must quote from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum QuoteSource {
    Agent,
    User,
}

/// The critic's verdict on one point.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    Adhered,
    Broken,
    NotApplicable,
}

/// A ruling whose quote has been found in the conversation.
#[derive(Debug, Clone)]
pub struct Answer {
    pub ruling: Ruling,
    /// The index of the message that the quote is from. A ruling of `Broken` always has one.
    pub at: Option<usize>,
    pub quote: String,
    pub reason: String,
}

impl Answer {
    /// The index of the offending message, if the point was broken.
    pub fn broken_at(&self) -> Option<usize> {
        self.at.filter(|_| self.ruling == Ruling::Broken)
    }

    pub fn evidence(&self) -> String {
        format!("\"{}\": {}", truncate(&self.quote, MAX_QUOTE_LENGTH), truncate(&self.reason, MAX_REASON_LENGTH))
    }
}

/// Why a question has no answer that can be trusted. The critic is shown these words when it is asked again.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum NoAnswer {
    #[error("the critic was unsure")]
    Unsure,
    #[error("the critic gave no verdict")]
    Missing,
    #[error("the critic's verdict was not one of adhered, broken, not_applicable and unsure")]
    UnknownVerdict,
    #[error("the critic's quote is not in the agent's own words or calls")]
    QuoteNotFromAgent,
    #[error("the critic's quote is not in the customer's own words")]
    QuoteNotFromUser,
    #[error("the critic's votes were split")]
    SplitVote,
}

/// The answer to each question, by its id.
pub type Answers = BTreeMap<String, Result<Answer, NoAnswer>>;
