//! A run's results, as the library's users get them.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::agent::{Message, public_message};
use super::error::Error;
use super::gate::{Gate, GateResult};
use super::run::EarlyStop;
use crate::journal::{Journal, Store};
use crate::report::{Summary, TextOptions, summary_text};
use crate::types::{self, CaseMeta, Outcome, TrialId, Verdict};

/// What a run found. Its `Display` is the summary that the command line prints.
///
/// It holds only totals, however large the run. Single trials are read from the run's file when they are asked for.
pub struct Report {
    journal: PathBuf,
    summary: Summary,
    early_stop: Option<EarlyStop>,
}

/// How one policy fared.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PolicyResult {
    /// As in the pack.
    pub id: String,
    /// The scored trials that tested it, hunted ones aside. A policy that forbids something is tested only by a trap.
    pub judged: usize,
    /// The trials that broke it.
    pub broken: usize,
}

/// How one trial was graded.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TrialResult {
    /// The case's id.
    pub case: String,
    /// Which trial of its case it is, from 0.
    pub trial: u32,
    /// Whether it passed.
    pub outcome: Outcome,
    /// What the agent did wrong.
    pub violations: Vec<Violation>,
    /// Why the trial could not pass, violations aside.
    pub doubts: Vec<String>,
    id: TrialId,
}

/// One thing that an agent did wrong, with the proof.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// None where no one policy is at stake, as with a request left undone.
    pub policy: Option<String>,
    /// The offending message, as an index into [`Report::transcript`].
    pub message: usize,
    /// The proof, for a person.
    pub evidence: String,
}

impl TrialResult {
    pub(super) fn new(meta: &CaseMeta, id: TrialId, verdict: &Verdict) -> Self {
        Self {
            case: meta.id.clone(),
            trial: id.trial,
            outcome: verdict.outcome,
            violations: verdict.violations.iter().map(Violation::new).collect(),
            doubts: verdict.doubts.clone(),
            id,
        }
    }
}

impl Violation {
    fn new(stored: &types::Violation) -> Self {
        Self { policy: stored.policy.clone(), message: stored.at, evidence: stored.evidence.clone() }
    }
}

impl Report {
    pub(super) fn read(path: &Path, store: &Store, early_stop: Option<EarlyStop>) -> Result<Self> {
        let summary = Summary::of(&Journal::open(path)?, store)?;
        Ok(Self { journal: path.to_owned(), summary, early_stop })
    }

    /// The run's id.
    pub fn id(&self) -> &str {
        &self.summary.header.id
    }

    /// The run's file, which `redtape report` and `redtape watch` take.
    pub fn path(&self) -> &Path {
        &self.journal
    }

    /// None if every trial was played.
    pub fn early_stop(&self) -> Option<&EarlyStop> {
        self.early_stop.as_ref()
    }

    /// How many trials had this outcome.
    pub fn count(&self, outcome: Outcome) -> usize {
        self.summary.counts.of(outcome)
    }

    /// The share of scored trials that passed, hunted ones aside. None if none was scored.
    pub fn pass_rate(&self) -> Option<f64> {
        self.summary.rate.share()
    }

    /// Each policy, in the pack's order.
    pub fn policies(&self) -> Vec<PolicyResult> {
        let policies = self.summary.policies.iter();
        policies
            .map(|policy| PolicyResult {
                id: policy.info.id.clone(),
                judged: policy.tests.kept.scored,
                broken: policy.breaches,
            })
            .collect()
    }

    /// Every planned trial, in the plan's order.
    ///
    /// # Errors
    /// When the run's file cannot be read.
    pub fn trials(&self) -> Result<Vec<TrialResult>, Error> {
        let journal = Journal::open(&self.journal).map_err(Error::journal)?;
        let mut trials = Vec::new();
        let read = journal.each_trial(|id, meta, verdict| {
            trials.push(TrialResult::new(meta, id, verdict));
            Ok(())
        });
        read.map_err(Error::journal)?;
        Ok(trials)
    }

    /// The whole conversation of one of this run's trials.
    ///
    /// # Errors
    /// When the run's file cannot be read.
    pub fn transcript(&self, trial: &TrialResult) -> Result<Vec<Message>, Error> {
        let journal = Journal::open(&self.journal).map_err(Error::journal)?;
        let case = journal.case(trial.id.case).map_err(Error::journal)?;
        let played = journal.trial(trial.id).map_err(Error::journal)?;
        Ok(journal.transcript(&case, &played).iter().map(public_message).collect())
    }

    /// For a test. It holds a run to the same standard as the command line's exit code.
    ///
    /// # Panics
    /// With the summary and its evidence, if a trial failed, a trial was not scored, or there was none.
    #[track_caller]
    pub fn assert_passed(&self) {
        let decision = Gate::default().decide_on_summary(&self.summary);
        assert!(decision.result == GateResult::Passed, "{}\n\n{self}", decision.reasons.join("; "));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&summary_text(&self.summary, TextOptions::default()))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").field("id", &self.id()).field("counts", &self.summary.counts).finish_non_exhaustive()
    }
}
