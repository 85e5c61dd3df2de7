//! What the panes draw from: a row for each trial and running totals, kept up by reading the journal's tail.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::progress::{Progress, shift};
use crate::journal::{Entry, Journal, Logged};
use crate::report::{Standing, standings};
use crate::stats::Rate;
use crate::text::clip;
use crate::types::{CaseMeta, Outcome, Role, RunHeader, TrialId, Verdict};

pub const PAGE: u32 = 256;
/// The longest that one look at the journal may keep the keys waiting.
pub const READING_TIME: Duration = Duration::from_millis(60);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Status {
    #[default]
    Queued,
    Waiting(Role),
    Done(Outcome),
}

#[derive(Debug, Default)]
pub struct TrialRow {
    status: Status,
    /// Its latest entry.
    pub seq: i64,
    /// Its causes of failure, and what became of each policy in play, as indexes into `Snapshot::topics`.
    pub broken: Box<[usize]>,
    standings: Box<[(usize, Standing)]>,
    pub doubt: Option<Box<str>>,
}

/// A policy, or a cause of failure that no policy names. It counts scored trials, as the summary does.
#[derive(Debug, Default)]
pub struct Topic {
    pub name: String,
    pub is_planned: bool,
    pub posed: usize,
    pub broken: usize,
    pub not_judged: usize,
    pub why_not_judged: Option<String>,
    /// Hunted trials are in none of the counts above.
    pub broken_in_hunt: usize,
}

impl Topic {
    pub fn failure_rate(&self) -> Option<f64> {
        let judged = self.posed - self.not_judged;
        (judged > 0).then(|| self.broken as f64 / judged as f64)
    }
}

pub struct Snapshot {
    pub header: RunHeader,
    pub progress: Progress,
    /// Each case's position and head, in plan order.
    cases: Vec<(u32, CaseMeta)>,
    /// In plan order. The rest of the screen knows a trial by its index here.
    pub trials: Vec<TrialRow>,
    /// The run's policies in their order, then other causes as they turn up.
    pub topics: Vec<Topic>,
    topic_by_name: HashMap<String, usize>,
    /// Hunted cases are in neither rate.
    pub rate: Rate,
    pub by_difficulty: BTreeMap<u32, Rate>,
    pub notes: Vec<String>,
    /// The trial in which something last happened.
    pub latest: Option<usize>,
    /// Whether there is more in the journal than has been read.
    pub is_behind: bool,
    is_being_written: bool,
}

impl Snapshot {
    pub fn new(header: &RunHeader) -> Self {
        let mut snapshot = Self {
            header: RunHeader { pack: None, ..header.clone() },
            progress: Progress::new(header),
            cases: Vec::new(),
            trials: Vec::new(),
            topics: header
                .policies
                .iter()
                .map(|policy| Topic { name: policy.id.clone(), ..Topic::default() })
                .collect(),
            topic_by_name: HashMap::new(),
            rate: Rate::default(),
            by_difficulty: BTreeMap::new(),
            notes: Vec::new(),
            latest: None,
            is_behind: true,
            is_being_written: false,
        };
        snapshot.topic_by_name.extend(header.policies.iter().map(|policy| policy.id.clone()).zip(0..));
        snapshot
    }

    /// Reads on, for a bounded time. True if anything changed.
    pub fn refresh(&mut self, journal: &Journal) -> Result<bool> {
        let mark = |it: &Self| (it.progress.seq, it.cases.len(), it.is_being_written, it.is_behind);
        let (before, started) = (mark(self), Instant::now());
        // Asked before reading, so that a run is never shown as over with entries still to come.
        self.is_being_written = journal.is_live();
        self.is_behind = true;
        while self.is_behind && started.elapsed() < READING_TIME {
            let entries = match self.is_being_written {
                true => journal.tail(self.progress.seq, PAGE)?,
                false => journal.tail_without_messages(self.progress.seq, PAGE)?,
            };
            // Read after the entries, and taken in before them, so that each entry finds its case.
            let heads = journal.case_metas(self.progress.next_case, PAGE * 8)?;
            let has_all_cases = heads.len() < PAGE as usize * 8;
            heads.into_iter().for_each(|(position, meta)| self.add_case(position, meta));
            if has_all_cases {
                self.is_behind = entries.len() == PAGE as usize;
                entries.into_iter().for_each(|logged| self.add_entry(logged));
            }
        }
        let has_news = mark(self) != before;
        if has_news {
            self.work_out_rates();
        }
        Ok(has_news)
    }

    pub fn is_running(&self) -> bool {
        self.is_being_written && self.progress.stopped.is_none()
    }

    pub fn status(&self, trial: usize) -> Status {
        match self.trials[trial].status {
            Status::Queued | Status::Waiting(_) if !self.is_running() && !self.is_behind => {
                Status::Done(Outcome::Cancelled)
            }
            status => status,
        }
    }

    pub fn has_failed(&self, trial: usize) -> bool {
        self.trials[trial].status == Status::Done(Outcome::Failed)
    }

    pub fn meta(&self, trial: usize) -> &CaseMeta {
        &self.cases[trial / self.trials_each()].1
    }

    pub fn id(&self, trial: usize) -> TrialId {
        TrialId { case: self.cases[trial / self.trials_each()].0, trial: (trial % self.trials_each()) as u32 }
    }

    /// The case's id, with the trial's number where there are several.
    pub fn name(&self, trial: usize) -> String {
        match self.trials_each() {
            1 => self.meta(trial).id.clone(),
            _ => format!("{} #{}", self.meta(trial).id, self.id(trial).trial + 1),
        }
    }

    pub fn index(&self, id: TrialId) -> Option<usize> {
        let case = self.cases.binary_search_by_key(&id.case, |(position, _)| *position).ok()?;
        ((id.trial as usize) < self.trials_each()).then(|| case * self.trials_each() + id.trial as usize)
    }

    pub fn find_topic(&self, name: &str) -> Option<usize> {
        self.topic_by_name.get(name).copied()
    }

    /// Whether the trial poses the topic, or its verdict speaks of it.
    pub fn concerns(&self, trial: usize, topic: usize) -> bool {
        let row = &self.trials[trial];
        row.broken.contains(&topic)
            || row.standings.iter().any(|(in_play, _)| *in_play == topic)
            || self.meta(trial).policies.contains(&self.topics[topic].name)
    }

    fn trials_each(&self) -> usize {
        self.header.settings.trials.max(1) as usize
    }

    fn topic(&mut self, name: &str) -> usize {
        self.find_topic(name).unwrap_or_else(|| {
            self.topic_by_name.insert(name.to_owned(), self.topics.len());
            self.topics.push(Topic { name: name.to_owned(), ..Topic::default() });
            self.topics.len() - 1
        })
    }

    fn add_case(&mut self, position: u32, meta: CaseMeta) {
        self.progress.add_case(position);
        for policy in &meta.policies {
            let topic = self.topic(policy);
            self.topics[topic].is_planned = true;
        }
        self.cases.push((position, meta));
        self.trials.resize_with(self.cases.len() * self.trials_each(), TrialRow::default);
    }

    fn add_entry(&mut self, logged: Logged) {
        self.progress.add_entry(&logged);
        let trial = logged.trial.and_then(|id| self.index(id));
        let waiting = |role| TrialRow { status: Status::Waiting(role), ..TrialRow::default() };
        let (trial, row) = match (trial, logged.entry) {
            (Some(trial), Entry::Message(said)) => {
                (trial, waiting(if said.is_reply() { Role::User } else { Role::Agent }))
            }
            (Some(trial), Entry::Ended(_)) => (trial, waiting(Role::Critic)),
            (Some(trial), Entry::Verdict(verdict)) => (trial, self.graded(trial, &verdict)),
            (_, Entry::Note(note)) => return self.notes.push(note),
            (_, Entry::Stopped(Some(cause))) => return self.notes.push(format!("Stopped: {cause}")),
            _ => return,
        };
        self.tally(trial, -1);
        self.trials[trial] = TrialRow { seq: logged.seq, ..row };
        self.tally(trial, 1);
        self.latest = Some(trial);
    }

    fn graded(&mut self, trial: usize, verdict: &Verdict) -> TrialRow {
        let broken: BTreeSet<_> = verdict.violations.iter().map(|violation| self.topic(violation.cause())).collect();
        for (name, reason) in &verdict.not_judged {
            if let Some(topic) = self.find_topic(name) {
                self.topics[topic].why_not_judged.get_or_insert_with(|| reason.clone());
            }
        }
        let in_play = standings(self.meta(trial), verdict).into_iter();
        TrialRow {
            status: Status::Done(verdict.outcome),
            seq: 0,
            broken: broken.into_iter().collect(),
            standings: in_play.filter_map(|(name, standing)| Some((self.find_topic(name)?, standing))).collect(),
            doubt: verdict.doubts.first().map(|doubt| clip(doubt, 200).into()),
        }
    }

    /// Counts a trial into its topics, with `by` 1, or out again, with -1.
    fn tally(&mut self, trial: usize, by: isize) {
        let (row, is_hunted) = (&self.trials[trial], self.meta(trial).hunted);
        if !matches!(row.status, Status::Done(outcome) if outcome.is_scored()) {
            return;
        }
        for topic in &row.broken {
            let topic = &mut self.topics[*topic];
            shift(if is_hunted { &mut topic.broken_in_hunt } else { &mut topic.broken }, by);
        }
        for (topic, standing) in row.standings.iter().filter(|_| !is_hunted) {
            shift(&mut self.topics[*topic].posed, by);
            shift(&mut self.topics[*topic].not_judged, by * isize::from(*standing == Standing::NotJudged));
        }
    }

    /// From scratch, since an interval needs each case's trials together, and they finish in any order.
    fn work_out_rates(&mut self) {
        (self.rate, self.by_difficulty) = Default::default();
        let cases = self.cases.iter().zip(self.trials.chunks(self.trials_each()));
        for ((position, meta), trials) in cases.filter(|((_, meta), _)| !meta.hunted) {
            let mut of_difficulty =
                (meta.difficulty > 0).then(|| self.by_difficulty.entry(meta.difficulty).or_default());
            for row in trials {
                if let Status::Done(outcome @ (Outcome::Passed | Outcome::Failed)) = row.status {
                    self.rate.add(*position, outcome == Outcome::Passed);
                    of_difficulty.iter_mut().for_each(|rate| rate.add(*position, outcome == Outcome::Passed));
                }
            }
        }
    }
}
