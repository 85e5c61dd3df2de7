//! What an audit keeps of a recorded conversation, beside its messages.

use serde::{Deserialize, Serialize};

use crate::types::CheckData;

/// Compares a recording's tool results with those of its replay.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordCheck {
    /// Whether the benchmark that it comes from passed it.
    pub rewarded: Option<bool>,
    /// A fingerprint of its messages, so that two plans differ when their records do.
    pub digest: String,
}

impl CheckData for RecordCheck {
    const NAME: &'static str = "record";
}
