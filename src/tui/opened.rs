//! The selected trial, read in full. No other trial's messages are held.

use anyhow::Result;

use super::snapshot::{Snapshot, Status};
use crate::journal::Journal;
use crate::types::{Case, Ending, Message, Verdict};

pub struct Opened {
    /// An index into `Snapshot::trials`.
    pub trial: usize,
    pub case: Case,
    /// The opening included, so that a violation's `at` is an index here.
    pub messages: Vec<Message>,
    pub ending: Option<Ending>,
    pub verdict: Option<Verdict>,
    /// The trial's latest entry when it was read.
    pub seq: i64,
}

impl Opened {
    pub fn read(journal: &Journal, snapshot: &Snapshot, trial: usize) -> Result<Self> {
        let id = snapshot.id(trial);
        let (case, played) = (journal.case(id.case)?, journal.trial(id)?);
        let messages = journal.transcript(&case, &played);
        // A trial that has been taken up again still has its old verdict in the journal.
        let verdict = played.verdict.filter(|_| matches!(snapshot.status(trial), Status::Done(_)));
        Ok(Self { trial, case, messages, ending: played.ending, verdict, seq: snapshot.trials[trial].seq })
    }
}
