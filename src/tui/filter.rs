//! Which trials the list shows.

use std::time::Instant;

use anyhow::Result;
use regex::{Regex, RegexBuilder};

use super::snapshot::{PAGE, READING_TIME, Snapshot, Status};
use crate::journal::{Entry, Journal};
use crate::types::Outcome;

#[derive(Default)]
pub struct Filter {
    pub only: Only,
    /// An index into `Snapshot::topics`.
    pub topic: Option<usize>,
    pub search: Option<Search>,
}

impl Filter {
    pub fn keeps(&self, snapshot: &Snapshot, trial: usize) -> bool {
        self.only.keeps(snapshot.status(trial))
            && self.search.as_ref().is_none_or(|search| search.hits.get(trial) == Some(&true))
            && self.topic.is_none_or(|topic| snapshot.concerns(trial, topic))
    }

    /// A few words for each part that is set.
    pub fn parts(&self, snapshot: &Snapshot) -> Vec<String> {
        let only = (self.only != Only::All).then(|| self.only.name().to_owned());
        let topic = self.topic.map(|topic| snapshot.topics[topic].name.clone());
        let search = self.search.as_ref().map(|search| format!("/{}", search.words));
        [only, topic, search].into_iter().flatten().collect()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Only {
    #[default]
    All,
    Ended(Outcome),
    Unfinished,
}

impl Only {
    pub const CHOICES: [Self; 6] = [
        Self::All,
        Self::Ended(Outcome::Failed),
        Self::Ended(Outcome::Passed),
        Self::Ended(Outcome::Inconclusive),
        Self::Ended(Outcome::Errored),
        Self::Unfinished,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Ended(outcome) => outcome.name(),
            Self::Unfinished => "unfinished",
        }
    }

    fn keeps(self, status: Status) -> bool {
        match self {
            Self::All => true,
            Self::Ended(outcome) => status == Status::Done(outcome),
            Self::Unfinished => !matches!(status, Status::Done(outcome) if outcome != Outcome::Cancelled),
        }
    }
}

/// Matches `words` as typed, in any case. None for no words.
pub fn pattern(words: &str) -> Option<Regex> {
    let words = Some(words.trim()).filter(|words| !words.is_empty())?;
    RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build().ok()
}

/// A search through every case, message and piece of evidence. It goes a slice at a time, and keeps up with a live run.
pub struct Search {
    pub words: String,
    pattern: Regex,
    /// For each trial whose head has been searched.
    hits: Vec<bool>,
    seq: i64,
}

impl Search {
    pub fn new(words: &str) -> Option<Self> {
        Some(Self { words: words.trim().to_owned(), pattern: pattern(words)?, hits: Vec::new(), seq: 0 })
    }

    pub fn is_behind(&self, snapshot: &Snapshot) -> bool {
        self.seq < snapshot.progress.seq || self.hits.len() < snapshot.trials.len()
    }

    pub fn advance(&mut self, journal: &Journal, snapshot: &Snapshot) -> Result<()> {
        let started = Instant::now();
        let has = |text: &str| self.pattern.is_match(text);
        self.hits.extend((self.hits.len()..snapshot.trials.len()).map(|trial| {
            let meta = snapshot.meta(trial);
            [&meta.id, &meta.title].into_iter().chain(&meta.policies).chain(meta.tags.values()).any(|text| has(text))
        }));
        while self.seq < snapshot.progress.seq && started.elapsed() < READING_TIME {
            let page = journal.tail(self.seq, PAGE)?;
            self.seq = page.last().map_or(i64::MAX, |last| last.seq).min(snapshot.progress.seq);
            for logged in page {
                let is_hit = match &logged.entry {
                    Entry::Message(said) => has(&said.text) || said.calls.iter().any(|call| has(&call.to_string())),
                    Entry::Verdict(verdict) => {
                        verdict.violations.iter().any(|violation| has(violation.cause()) || has(&violation.evidence))
                            || verdict.doubts.iter().any(|doubt| has(doubt))
                    }
                    _ => false,
                };
                if let Some(trial) = logged.trial.filter(|_| is_hit).and_then(|id| snapshot.index(id)) {
                    self.hits[trial] = true;
                }
            }
        }
        Ok(())
    }
}
