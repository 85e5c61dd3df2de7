//! The outcome of a check on a reply.

/// What a check made of a reply.
#[derive(Debug, Clone, PartialEq)]
pub struct Match {
    /// Whether the reply passes.
    pub accepted: bool,
    /// A cosine or a probability where a model was asked, and otherwise 0 or 1.
    pub score: f64,
    /// Why, for a person.
    pub reason: String,
}

impl Match {
    /// Panics with the reason unless the reply was accepted.
    #[track_caller]
    pub fn assert(&self) {
        assert!(self.accepted, "{}", self.reason);
    }

    /// An outcome that no model had a part in, so its score is 0 or 1.
    pub(super) fn certain(accepted: bool, reason: impl Into<String>) -> Self {
        Self { accepted, score: if accepted { 1.0 } else { 0.0 }, reason: reason.into() }
    }
}
