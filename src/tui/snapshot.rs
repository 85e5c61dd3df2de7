//! A run as far as it has been read: a row for each trial, and the totals. It keeps up by reading the journal's tail.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::progress::Progress;
use crate::journal::{Entry, Journal, LoggedEntry};
use crate::report::{Aggregator, TrialResult};
use crate::stats::PassCount;
use crate::text::truncate;
use crate::types::{CaseMeta, Outcome, Role, RunHeader, TrialId, Verdict};

/// How many entries are read from the journal at a time.
pub const ENTRIES_PER_READ: u32 = 256;
const CASES_PER_READ: u32 = 2048;
/// The longest that reading the journal may keep the keys waiting.
pub const MAX_READING_TIME: Duration = Duration::from_millis(60);
const MAX_DOUBT_CHARS: usize = 200;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum TrialStatus {
    #[default]
    Queued,
    WaitingFor(Role),
    Done(Outcome),
}

/// What the list shows of one trial.
#[derive(Debug, Default)]
pub struct TrialRow {
    status: TrialStatus,
    /// The sequence number of its latest entry.
    pub seq: i64,
    /// What the totals count of it at present.
    pub result: TrialResult,
    /// The first of its verdict's doubts.
    pub doubt: Option<Box<str>>,
}

impl TrialRow {
    /// A trial that is under way has no result, even if it had one before it was taken up again.
    fn waiting_for(role: Role) -> Self {
        Self { status: TrialStatus::WaitingFor(role), ..Self::default() }
    }
}

struct CaseRow {
    position: u32,
    meta: CaseMeta,
    passes: PassCount,
}

pub struct Snapshot {
    pub header: RunHeader,
    pub progress: Progress,
    pub totals: Aggregator,
    /// In plan order.
    cases: Vec<CaseRow>,
    /// In plan order. The rest of the screen knows a trial by its index here.
    pub trials: Vec<TrialRow>,
    /// The policies that some case poses, as indexes into `Aggregator::causes`.
    pub planned_policies: HashSet<usize>,
    /// The first reason given for not judging each policy, by the same indexes.
    pub why_not_judged: HashMap<usize, String>,
    pub notes: Vec<String>,
    /// The trial in which something last happened.
    pub last_active: Option<usize>,
    /// Whether there is more in the journal than has been read.
    pub is_behind: bool,
    is_being_written: bool,
}

/// What changes whenever a snapshot does.
#[derive(PartialEq)]
struct Version {
    seq: i64,
    cases: usize,
    is_being_written: bool,
    is_behind: bool,
}

impl Snapshot {
    pub fn new(header: &RunHeader) -> Self {
        Self {
            header: RunHeader { pack: None, ..header.clone() },
            progress: Progress::new(header),
            totals: Aggregator::new(&header.policies),
            cases: Vec::new(),
            trials: Vec::new(),
            planned_policies: HashSet::new(),
            why_not_judged: HashMap::new(),
            notes: Vec::new(),
            last_active: None,
            is_behind: true,
            is_being_written: false,
        }
    }

    /// Reads on, for a bounded time. True if anything changed.
    pub fn refresh(&mut self, journal: &Journal) -> Result<bool> {
        let before = self.version();
        let started = Instant::now();
        // This is asked before reading, so that a run is never shown as over with entries still to come.
        self.is_being_written = journal.is_live();
        self.is_behind = true;
        while self.is_behind && started.elapsed() < MAX_READING_TIME {
            self.read_once(journal)?;
        }
        Ok(self.version() != before)
    }

    pub fn is_running(&self) -> bool {
        self.is_being_written && !self.progress.has_stopped
    }

    /// How many trials have run to a verdict.
    pub fn finished(&self) -> usize {
        self.totals.counts.finished()
    }

    /// How many of the planned trials have not.
    pub fn unfinished(&self) -> usize {
        self.progress.planned.saturating_sub(self.finished())
    }

    /// Once the run has stopped, a trial with no verdict is cancelled.
    pub fn status(&self, trial: usize) -> TrialStatus {
        match self.trials[trial].status {
            TrialStatus::Queued | TrialStatus::WaitingFor(_) if !self.is_running() && !self.is_behind => {
                TrialStatus::Done(Outcome::Cancelled)
            }
            status => status,
        }
    }

    pub fn has_failed(&self, trial: usize) -> bool {
        self.trials[trial].status == TrialStatus::Done(Outcome::Failed)
    }

    pub fn meta(&self, trial: usize) -> &CaseMeta {
        &self.cases[self.case_of(trial)].meta
    }

    pub fn id(&self, trial: usize) -> TrialId {
        TrialId { case: self.cases[self.case_of(trial)].position, trial: (trial % self.trials_per_case()) as u32 }
    }

    /// The case's id, with the trial's number where there are several.
    pub fn name(&self, trial: usize) -> String {
        match self.trials_per_case() {
            1 => self.meta(trial).id.clone(),
            _ => format!("{} #{}", self.meta(trial).id, self.id(trial).trial + 1),
        }
    }

    /// Where a trial is in `trials`.
    pub fn index_of(&self, id: TrialId) -> Option<usize> {
        let case = self.cases.binary_search_by_key(&id.case, |case| case.position).ok()?;
        let number = id.trial as usize;
        (number < self.trials_per_case()).then(|| case * self.trials_per_case() + number)
    }

    /// Whether the trial poses this cause as a policy, or its verdict mentions it.
    pub fn involves(&self, trial: usize, cause: usize) -> bool {
        let result = &self.trials[trial].result;
        result.causes.contains(&cause)
            || result.policies.iter().any(|policy| policy.index == cause)
            || self.meta(trial).policies.contains(&self.totals.causes[cause].name)
    }

    fn trials_per_case(&self) -> usize {
        self.header.settings.trials.max(1) as usize
    }

    fn case_of(&self, trial: usize) -> usize {
        trial / self.trials_per_case()
    }

    fn version(&self) -> Version {
        Version {
            seq: self.progress.seq,
            cases: self.cases.len(),
            is_being_written: self.is_being_written,
            is_behind: self.is_behind,
        }
    }

    fn read_once(&mut self, journal: &Journal) -> Result<()> {
        // Messages only tell whom a trial is waiting for, which matters only while the run is live.
        let entries = if self.is_being_written {
            journal.tail(self.progress.seq, ENTRIES_PER_READ)?
        } else {
            journal.tail_without_messages(self.progress.seq, ENTRIES_PER_READ)?
        };
        // The cases are read after the entries, and added before them, so that each entry finds its case.
        let cases = journal.case_metas(self.progress.next_case, CASES_PER_READ)?;
        let has_all_cases = cases.len() < CASES_PER_READ as usize;
        for (position, meta) in cases {
            self.add_case(position, meta);
        }
        if has_all_cases {
            self.is_behind = entries.len() == ENTRIES_PER_READ as usize;
            for logged in entries {
                self.add_entry(logged);
            }
        }
        Ok(())
    }

    fn add_case(&mut self, position: u32, meta: CaseMeta) {
        self.progress.add_case(position);
        for policy in &meta.policies {
            self.planned_policies.insert(self.totals.track_cause(policy));
        }
        let mut case = CaseRow { position, meta, passes: PassCount::default() };
        for _ in 0..self.trials_per_case() {
            let row = TrialRow::default();
            self.totals.add(&case.meta, &mut case.passes, &row.result);
            self.trials.push(row);
        }
        self.cases.push(case);
    }

    fn add_entry(&mut self, logged: LoggedEntry) {
        self.progress.add_entry(&logged);
        match logged.entry {
            Entry::Note(note) => self.notes.push(note),
            Entry::Stopped(Some(cause)) => self.notes.push(format!("Stopped: {cause}")),
            entry => {
                if let Some(trial) = logged.trial.and_then(|id| self.index_of(id)) {
                    self.update_trial(trial, logged.seq, &entry);
                }
            }
        }
    }

    fn update_trial(&mut self, trial: usize, seq: i64, entry: &Entry) {
        let row = match entry {
            Entry::Message(message) if message.is_reply() => TrialRow::waiting_for(Role::User),
            Entry::Message(_) => TrialRow::waiting_for(Role::Agent),
            Entry::Ended(_) => TrialRow::waiting_for(Role::Critic),
            Entry::Verdict(verdict) => self.graded_row(trial, verdict),
            _ => return,
        };
        let case_index = self.case_of(trial);
        let case = &mut self.cases[case_index];
        self.totals.replace(&case.meta, &mut case.passes, &self.trials[trial].result, &row.result);
        self.trials[trial] = TrialRow { seq, ..row };
        self.last_active = Some(trial);
    }

    fn graded_row(&mut self, trial: usize, verdict: &Verdict) -> TrialRow {
        for violation in &verdict.violations {
            self.totals.track_cause(violation.cause());
        }
        for (name, reason) in &verdict.not_judged {
            if let Some(policy) = self.totals.find_cause(name) {
                self.why_not_judged.entry(policy).or_insert_with(|| reason.clone());
            }
        }
        TrialRow {
            status: TrialStatus::Done(verdict.outcome),
            seq: 0,
            result: self.totals.result_of(self.meta(trial), verdict),
            doubt: verdict.doubts.first().map(|doubt| truncate(doubt, MAX_DOUBT_CHARS).into()),
        }
    }
}
