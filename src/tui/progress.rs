//! How far a reader has come in a journal, and what it has learnt there of the run as a whole.

use crate::journal::{Entry, LoggedEntry};
use crate::types::{RunHeader, Spend};

/// The screen and the plain lines each keep one.
#[derive(Debug, Default)]
pub struct Progress {
    /// The position from which cases are still to be read.
    pub next_case: u32,
    /// The sequence number of the last entry read.
    pub seq: i64,
    /// How many trials the run has, or has promised to draw.
    pub planned: usize,
    pub spent: Spend,
    /// Whether a process has stopped work on the run, and none has taken it up again.
    pub has_stopped: bool,
    trials_per_case: usize,
    cases_read: usize,
}

impl Progress {
    pub fn new(header: &RunHeader) -> Self {
        let trials_per_case = header.settings.trials as usize;
        Self { trials_per_case, planned: header.promised_cases() * trials_per_case, ..Self::default() }
    }

    pub fn add_case(&mut self, position: u32) {
        self.next_case = position.saturating_add(1);
        self.cases_read += 1;
        self.planned = self.planned.max(self.cases_read * self.trials_per_case);
    }

    pub fn add_entry(&mut self, logged: &LoggedEntry) {
        self.seq = logged.seq;
        match &logged.entry {
            Entry::Spent(more) => self.spent.add(more),
            // A plan may end short of its promise. Any case that is still to be read will be counted then.
            Entry::Planned { .. } => self.planned = self.cases_read * self.trials_per_case,
            Entry::Stopped(_) => self.has_stopped = true,
            _ if logged.trial.is_some() => self.has_stopped = false,
            _ => {}
        }
    }
}
