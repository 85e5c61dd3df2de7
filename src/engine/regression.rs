//! Follows the cases that passed in a baseline and fail now, as they are played again to confirm or clear them.
//!
//! A replay is one more trial of its case, in the same journal, numbered after the planned ones. It enters no rate.

use anyhow::Result;

use crate::journal::Journal;
use crate::report::Comparison;
use crate::stats::{MAX_REPLAYS, ReplayTest};
use crate::types::{Outcome, TrialId};

/// After this many replays with no score, a case is given up.
const MAX_UNSCORED_REPLAYS: u32 = 3;

/// A newly broken case, and its replays up to the first that passed.
pub struct BrokenCase {
    pub id: String,
    position: u32,
    pub failed_replays: u32,
    unscored_replays: u32,
    pub is_cleared: bool,
}

impl BrokenCase {
    fn read(journal: &Journal, id: &str, position: u32) -> Result<Self> {
        let mut case = Self { id: id.to_owned(), position, failed_replays: 0, unscored_replays: 0, is_cleared: false };
        while case.can_go_on() {
            let Some(verdict) = journal.verdict(case.next_replay(journal, 0))? else { break };
            match verdict.outcome {
                Outcome::Passed => case.is_cleared = true,
                Outcome::Failed => case.failed_replays += 1,
                _ => case.unscored_replays += 1,
            }
        }
        Ok(case)
    }

    pub fn was_replayed(&self) -> bool {
        self.is_cleared || self.failed_replays + self.unscored_replays > 0
    }

    fn can_go_on(&self) -> bool {
        !self.is_cleared && self.failed_replays < MAX_REPLAYS && self.unscored_replays < MAX_UNSCORED_REPLAYS
    }

    fn next_replay(&self, journal: &Journal, skipping: u32) -> TrialId {
        let trial = journal.header.settings.trials + self.failed_replays + self.unscored_replays + skipping;
        TrialId { case: self.position, trial }
    }
}

/// The newly broken cases of a run.
pub struct Regressions {
    /// Those that have failed the most replays come first.
    pub cases: Vec<BrokenCase>,
    test: ReplayTest,
}

impl Regressions {
    pub fn read(journal: &Journal, comparison: &Comparison) -> Result<Self> {
        let failing = &comparison.failing;
        let baseline_trials = failing.iter().map(|case| case.before.scored).min().unwrap_or(1);
        let mut cases = Vec::new();
        for case in failing.iter().filter(|case| case.before.failed() == 0) {
            cases.push(BrokenCase::read(journal, &case.id, case.position)?);
        }
        cases.sort_by_key(|case| std::cmp::Reverse(case.failed_replays));
        Ok(Self { cases, test: ReplayTest { failing_cases: failing.len(), baseline_trials } })
    }

    /// The cases that have failed too often for luck to explain their passes in the baseline.
    pub fn confirmed(&self) -> &[BrokenCase] {
        let failed_replays: Vec<_> = self.cases.iter().map(|case| case.failed_replays).collect();
        &self.cases[..self.test.confirmed_cases(&failed_replays)]
    }

    /// The trials to play next, about `jobs` of them. There are none once the gate has its answer.
    pub fn next_replays(&self, journal: &Journal, jobs: usize) -> Vec<TrialId> {
        let open: Vec<_> = self.cases.iter().filter(|case| case.can_go_on()).collect();
        if open.is_empty() || !self.confirmed().is_empty() {
            return Vec::new();
        }
        let needed = self.test.replays_needed(open.len()).unwrap_or(MAX_REPLAYS);
        let jobs_each = (jobs / open.len()).min(MAX_REPLAYS as usize) as u32;
        let mut trials = Vec::new();
        for case in open {
            // Noise is cleared by the first replay or two, so a case gets no more at once than it has failed so far.
            let at_once = jobs_each.min(case.failed_replays).min(needed.saturating_sub(case.failed_replays)).max(1);
            trials.extend((0..at_once).map(|skipping| case.next_replay(journal, skipping)));
        }
        trials
    }
}
