//! How far a run has come: the counts that the screen's header and the plain lines share.

use std::collections::HashMap;

use crate::journal::{Entry, Logged};
use crate::types::{Outcome, RunHeader, Spend, TrialId};

pub fn shift(count: &mut usize, by: isize) {
    *count = count.saturating_add_signed(by);
}

#[derive(Debug, Default)]
pub struct Progress {
    trials_each: usize,
    cases: usize,
    /// The position from which cases are still to be read.
    pub next_case: u32,
    /// The last entry read.
    pub seq: i64,
    pub planned: usize,
    pub spent: Spend,
    /// Set once a process has stopped work, with the cause if it stopped early, until one takes it up again.
    pub stopped: Option<Option<String>>,
    outcomes: HashMap<TrialId, Outcome>,
    counts: HashMap<Outcome, usize>,
}

impl Progress {
    pub fn new(header: &RunHeader) -> Self {
        let trials_each = header.settings.trials as usize;
        Self { trials_each, planned: header.promised_cases() * trials_each, ..Self::default() }
    }

    pub fn add_case(&mut self, position: u32) {
        self.next_case = position.saturating_add(1);
        self.cases += 1;
        self.planned = self.planned.max(self.cases * self.trials_each);
    }

    pub fn add_entry(&mut self, logged: &Logged) {
        self.seq = logged.seq;
        match (&logged.entry, logged.trial) {
            (Entry::Spent(more), _) => self.spent.add(more),
            (Entry::Stopped(cause), _) => self.stopped = Some(cause.clone()),
            (entry, Some(id)) => {
                self.stopped = None;
                // A trial that is taken up again has no outcome until its next verdict.
                if let Some(earlier) = self.outcomes.remove(&id) {
                    shift(self.counts.entry(earlier).or_default(), -1);
                }
                if let Entry::Verdict(verdict) = entry
                    && verdict.outcome != Outcome::Cancelled
                {
                    self.outcomes.insert(id, verdict.outcome);
                    *self.counts.entry(verdict.outcome).or_default() += 1;
                }
            }
            (_, None) => {}
        }
    }

    pub fn done(&self) -> usize {
        self.outcomes.len()
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.counts.get(&outcome).copied().unwrap_or_default()
    }
}
