//! Decides which trials the list shows: by outcome, by policy or other cause, and by a search.

use std::time::Instant;

use anyhow::Result;
use regex::{Regex, RegexBuilder};

use super::snapshot::{ENTRIES_PER_READ, MAX_READING_TIME, Snapshot, TrialStatus};
use crate::journal::{Entry, Journal};
use crate::types::{CaseMeta, Outcome};

/// A trial is listed if it passes every part that is set.
#[derive(Default)]
pub struct Filter {
    pub outcome: OutcomeFilter,
    /// An index into `Aggregator::causes`.
    pub cause: Option<usize>,
    pub search: Option<Search>,
}

impl Filter {
    pub fn keeps(&self, snapshot: &Snapshot, trial: usize) -> bool {
        self.outcome.keeps(snapshot.status(trial))
            && self.search.as_ref().is_none_or(|search| search.has_matched(trial))
            && self.cause.is_none_or(|cause| snapshot.involves(trial, cause))
    }

    /// A few words for each part that is set.
    pub fn labels(&self, snapshot: &Snapshot) -> Vec<String> {
        let mut labels = Vec::new();
        if self.outcome != OutcomeFilter::All {
            labels.push(self.outcome.name().to_owned());
        }
        if let Some(cause) = self.cause {
            labels.push(snapshot.totals.causes[cause].name.clone());
        }
        if let Some(search) = &self.search {
            labels.push(format!("/{}", search.words));
        }
        labels
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum OutcomeFilter {
    #[default]
    All,
    Only(Outcome),
    /// Queued, under way or cancelled.
    Unfinished,
}

impl OutcomeFilter {
    /// What the dialog offers, in order.
    pub const CHOICES: [Self; 6] = [
        Self::All,
        Self::Only(Outcome::Failed),
        Self::Only(Outcome::Passed),
        Self::Only(Outcome::Inconclusive),
        Self::Only(Outcome::Errored),
        Self::Unfinished,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Only(outcome) => outcome.name(),
            Self::Unfinished => "unfinished",
        }
    }

    fn keeps(self, status: TrialStatus) -> bool {
        match self {
            Self::All => true,
            Self::Only(outcome) => status == TrialStatus::Done(outcome),
            Self::Unfinished => {
                matches!(
                    status,
                    TrialStatus::Queued | TrialStatus::WaitingFor(_) | TrialStatus::Done(Outcome::Cancelled)
                )
            }
        }
    }
}

/// Matches `words` as typed, in upper or lower case. None for no words.
pub fn search_pattern(words: &str) -> Option<Regex> {
    let words = words.trim();
    if words.is_empty() {
        return None;
    }
    RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build().ok()
}

/// A search through every case, message and piece of evidence. It goes a little at a time, so that the screen stays
/// responsive, and it keeps up with a live run.
pub struct Search {
    words: String,
    pattern: Regex,
    /// Whether each trial has matched. It is as long as the trials whose cases have been searched.
    matched: Vec<bool>,
    /// The sequence number of the last entry searched.
    seq: i64,
}

impl Search {
    /// None for no words.
    pub fn new(words: &str) -> Option<Self> {
        Some(Self { words: words.trim().to_owned(), pattern: search_pattern(words)?, matched: Vec::new(), seq: 0 })
    }

    /// Whether the snapshot has read more than this has searched.
    pub fn is_behind(&self, snapshot: &Snapshot) -> bool {
        self.seq < snapshot.progress.seq || self.matched.len() < snapshot.trials.len()
    }

    /// Searches on, for a bounded time.
    pub fn advance(&mut self, journal: &Journal, snapshot: &Snapshot) -> Result<()> {
        let started = Instant::now();
        for trial in self.matched.len()..snapshot.trials.len() {
            self.matched.push(self.is_in_case(snapshot.meta(trial)));
        }
        while self.seq < snapshot.progress.seq && started.elapsed() < MAX_READING_TIME {
            let entries = journal.tail(self.seq, ENTRIES_PER_READ)?;
            // Entries that the snapshot has not read are searched again later, once their trials are known.
            self.seq = entries.last().map_or(i64::MAX, |last| last.seq).min(snapshot.progress.seq);
            for logged in entries {
                if self.is_in_entry(&logged.entry)
                    && let Some(trial) = logged.trial.and_then(|id| snapshot.index_of(id))
                {
                    self.matched[trial] = true;
                }
            }
        }
        Ok(())
    }

    fn has_matched(&self, trial: usize) -> bool {
        self.matched.get(trial) == Some(&true)
    }

    fn is_in(&self, text: &str) -> bool {
        self.pattern.is_match(text)
    }

    fn is_in_case(&self, meta: &CaseMeta) -> bool {
        self.is_in(&meta.id)
            || self.is_in(&meta.title)
            || meta.policies.iter().any(|policy| self.is_in(policy))
            || meta.tags.values().any(|value| self.is_in(value))
    }

    fn is_in_entry(&self, entry: &Entry) -> bool {
        match entry {
            Entry::Message(message) => {
                self.is_in(&message.text) || message.calls.iter().any(|call| self.is_in(&call.to_string()))
            }
            Entry::Verdict(verdict) => {
                verdict.violations.iter().any(|fault| self.is_in(fault.cause()) || self.is_in(&fault.evidence))
                    || verdict.doubts.iter().any(|doubt| self.is_in(doubt))
            }
            _ => false,
        }
    }
}
