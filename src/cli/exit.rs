//! Exit codes, and the way from a gate's decision to one.

use anyhow::Result;

use super::flags::store;
use super::output::say;
use crate::engine::{Gate, GateResult};
use crate::journal::Journal;
use crate::report::Summary;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Passed = 0,
    Failed = 1,
    BadInput = 2,
    Unscored = 3,
    Interrupted = 130,
}

impl Exit {
    /// The exit code for a run. Says why on stderr.
    pub fn by_gate(gate: &Gate, journal: &Journal, summary: &Summary) -> Result<Self> {
        let decision = gate.decide(journal, summary, &store())?;
        let exit = match decision.result {
            GateResult::Passed => Self::Passed,
            GateResult::Unscored => Self::Unscored,
            GateResult::Failed => Self::Failed,
        };
        if !decision.reasons.is_empty() {
            say(format_args!("exit {}: {}", exit as u8, decision.reasons.join("; ")));
        }
        Ok(exit)
    }

    /// For commands that only show a run: showing a failure is no failure, unless a flag asks for a gate.
    pub fn by_gate_if_set(gate: &Gate, journal: &Journal) -> Result<Self> {
        if gate.is_set() { Self::by_gate(gate, journal, &Summary::of(journal, &store())?) } else { Ok(Self::Passed) }
    }
}
