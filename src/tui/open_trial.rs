//! The selected trial, read in full. No other trial's messages are held in memory.

use anyhow::Result;

use super::snapshot::{Snapshot, TrialStatus};
use crate::journal::Journal;
use crate::types::{Case, Ending, Message, Verdict};

pub struct OpenTrial {
    /// An index into `Snapshot::trials`.
    pub trial: usize,
    pub case: Case,
    /// The opening messages are included, so that a violation's `at` is an index here.
    pub messages: Vec<Message>,
    pub ending: Option<Ending>,
    pub verdict: Option<Verdict>,
    /// The sequence number of the trial's latest entry when it was read.
    pub seq: i64,
}

impl OpenTrial {
    pub fn read(journal: &Journal, snapshot: &Snapshot, trial: usize) -> Result<Self> {
        let id = snapshot.id(trial);
        let case = journal.case(id.case)?;
        let played = journal.trial(id)?;
        let messages = journal.transcript(&case, &played);
        // A trial that has been taken up again still has its old verdict in the journal.
        let is_done = matches!(snapshot.status(trial), TrialStatus::Done(_));
        let verdict = if is_done { played.verdict } else { None };
        Ok(Self { trial, case, messages, ending: played.ending, verdict, seq: snapshot.trials[trial].seq })
    }

    /// The sequence number of the entry that holds the verdict, by which a pane can tell that it has changed.
    pub fn verdict_seq(&self) -> Option<i64> {
        self.verdict.is_some().then_some(self.seq)
    }
}
