use serde::{Deserialize, Serialize};

use crate::types::CheckData;

/// Sets a recorded conversation beside its replay.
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
