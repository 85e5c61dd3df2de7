//! What a tool call returns, and the cache that spares a program from being run twice for the same call.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::lock::locked;
use crate::types::Patch;

pub const MAX_RESULT_BYTES: usize = 4 << 20;
const MAX_CACHED_RUNS: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub struct ToolResult {
    pub text: String,
    /// The tool refused, and nothing was written.
    pub failed: bool,
}

impl ToolResult {
    pub(super) fn error(cause: impl std::fmt::Display) -> Self {
        Self { text: format!("Error: {cause}"), failed: true }
    }
}

/// What one run of a `command` tool returned and wrote.
#[derive(Clone)]
pub struct ProgramRun {
    pub result: ToolResult,
    pub writes: Patch,
}

/// Runs of `command` tools, by a fingerprint of the state and the call. It is emptied when it is full.
#[derive(Default)]
pub struct ProgramCache(Mutex<HashMap<String, ProgramRun>>);

impl ProgramCache {
    pub fn get(&self, key: &str) -> Option<ProgramRun> {
        locked(&self.0).get(key).cloned()
    }

    pub fn insert(&self, key: String, run: ProgramRun) {
        let mut runs = locked(&self.0);
        if runs.len() == MAX_CACHED_RUNS {
            runs.clear();
        }
        runs.insert(key, run);
    }
}
