//! Pairs the cases of two runs, and tests whether the results differ by more than noise.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use serde::Serialize;

use super::differences::{Difference, differences};
use crate::journal::Journal;
use crate::report::aggregator::Counts;
use crate::report::policy_status::{PolicyStatus, policy_statuses};
use crate::report::wording::run_title;
use crate::stats::{PairedTest, PassCount, SIGNIFICANCE_LEVEL, holm};
use crate::text::truncate;
use crate::types::{CaseMeta, Outcome, RunHeader, TrialId, Verdict, ViolationKind};

/// Faults that break no one policy are compared beside the policies, under these names. Without them, an agent that
/// stopped doing anything would only look better at every policy.
const FAULTS_WITHOUT_POLICY: [(&str, ViolationKind); 2] =
    [("(completeness)", ViolationKind::Completeness), ("(misbehaviour)", ViolationKind::Misbehaviour)];
const MAX_TITLE_CHARS: usize = 200;

/// How a later run differs from an earlier one. Hunted cases are left out.
#[derive(Debug, Default)]
pub struct Comparison {
    pub(super) before: ComparedRun,
    pub(super) after: ComparedRun,
    /// The test over the cases that both runs scored.
    pub overall: PairedTest,
    /// How many cases both runs planned, whether scored or not.
    pub shared: usize,
    pub fixed: Vec<ChangedCase>,
    pub broke: Vec<ChangedCase>,
    /// For each policy, the test on the share of trials that kept it, over the cases in which both runs judged it and one
    /// tested it.
    policies: BTreeMap<String, PairedTest>,
    /// How many policies the later run has.
    pub(super) policy_count: usize,
    pub(super) differences: Vec<Difference>,
    /// The cases that the earlier run scored, and of which the later run failed every trial.
    pub failing: Vec<FailingCase>,
}

#[derive(Debug)]
pub struct FailingCase {
    pub id: String,
    /// Its place in the later run.
    pub position: u32,
    pub before: PassCount,
}

/// One of the two runs.
#[derive(Debug, Default)]
pub(super) struct ComparedRun {
    pub id: String,
    pub title: String,
    /// How many of its cases the other run lacks.
    pub unpaired_cases: usize,
}

impl ComparedRun {
    fn of(journal: &Journal) -> Self {
        Self { id: journal.header.id.clone(), title: run_title(&journal.header), unpaired_cases: 0 }
    }
}

/// A case whose share of passes changed.
#[derive(Debug, Serialize)]
pub struct ChangedCase {
    pub case: String,
    pub(super) title: String,
    pub(super) before: Counts,
    pub(super) after: Counts,
    /// Why it failed, in the run where it did worse.
    pub(super) causes: BTreeSet<String>,
}

/// How one policy's results changed.
pub(super) struct PolicyChange<'a> {
    pub policy: &'a str,
    pub test: &'a PairedTest,
    /// The test's p, corrected for how many policies there are.
    pub p: f64,
}

impl PolicyChange<'_> {
    pub fn is_significant(&self) -> bool {
        self.p < SIGNIFICANCE_LEVEL
    }
}

impl Comparison {
    pub fn of(before: &Journal, after: &Journal) -> Result<Self> {
        let mut comparison = Self {
            before: ComparedRun::of(before),
            after: ComparedRun::of(after),
            policy_count: after.header.policies.len(),
            differences: differences(before, after)?,
            ..Self::default()
        };
        let mut unpaired = positions_by_case_id(before)?;
        after.each_case_meta(|position, meta| {
            if meta.hunted {
                return Ok(());
            }
            let Some(position_before) = unpaired.get_mut(&meta.id).and_then(Vec::pop) else {
                comparison.after.unpaired_cases += 1;
                return Ok(());
            };
            let results_before = CaseResults::read(before, position_before, meta)?;
            let results_after = CaseResults::read(after, position, meta)?;
            if results_after.pass_share() == Some(0.0) && results_before.counts.scored() > 0 {
                comparison.failing.push(FailingCase { id: meta.id.clone(), position, before: results_before.passes() });
            }
            comparison.add_case(meta, results_before, results_after);
            Ok(())
        })?;
        comparison.before.unpaired_cases = unpaired.values().map(Vec::len).sum();
        // A kind of fault that neither run ever had is not worth a row.
        comparison.policies.retain(|name, test| is_policy(name) || test.means() != Some((1.0, 1.0)));
        Ok(comparison)
    }

    /// The earlier run's id.
    pub fn earlier_run(&self) -> &str {
        &self.before.id
    }

    pub fn is_significant(&self) -> bool {
        self.overall.p() < SIGNIFICANCE_LEVEL
    }

    /// Whether the later run is worse by more than noise.
    pub fn is_worse(&self) -> bool {
        self.is_significant() && self.overall.change().is_some_and(|change| change < 0.0)
    }

    /// How many policies were compared on some case.
    pub(super) fn policies_tested(&self) -> usize {
        self.policies.keys().filter(|name| is_policy(name)).count()
    }

    /// How many of the shared cases were not scored in both runs.
    pub(super) fn unscored_cases(&self) -> usize {
        self.shared - self.overall.cases
    }

    /// The change in each policy, the worst first.
    pub(super) fn policy_changes(&self) -> Vec<PolicyChange<'_>> {
        let p_values: Vec<_> = self.policies.values().map(PairedTest::p).collect();
        let mut changes = Vec::new();
        for ((policy, test), p) in self.policies.iter().zip(holm(&p_values)) {
            changes.push(PolicyChange { policy, test, p });
        }
        changes.sort_by(|a, b| a.test.change().unwrap_or(0.0).total_cmp(&b.test.change().unwrap_or(0.0)));
        changes
    }

    fn add_case(&mut self, meta: &CaseMeta, before: CaseResults, after: CaseResults) {
        self.shared += 1;
        let Some(share_before) = before.pass_share() else { return };
        let Some(share_after) = after.pass_share() else { return };
        for policy in before.tested.union(&after.tested) {
            if let Some(kept_before) = before.kept_share(policy)
                && let Some(kept_after) = after.kept_share(policy)
            {
                self.policies.entry(policy.clone()).or_default().add(kept_before, kept_after);
            }
        }
        self.overall.add(share_before, share_after);
        if share_before == share_after {
            return;
        }
        let is_fixed = share_after > share_before;
        let changed = ChangedCase {
            case: meta.id.clone(),
            title: truncate(&meta.title, MAX_TITLE_CHARS).into_owned(),
            before: before.counts,
            after: after.counts,
            causes: if is_fixed { before.causes } else { after.causes },
        };
        if is_fixed {
            self.fixed.push(changed);
        } else {
            self.broke.push(changed);
        }
    }
}

/// The positions of a run's cases, the last first. A sheet may hold one question twice, and popping these pairs the
/// first with the first.
fn positions_by_case_id(journal: &Journal) -> Result<HashMap<String, Vec<u32>>> {
    let mut positions: HashMap<String, Vec<u32>> = HashMap::new();
    journal.each_case_meta(|position, meta| {
        if !meta.hunted {
            positions.entry(meta.id.clone()).or_default().insert(0, position);
        }
        Ok(())
    })?;
    Ok(positions)
}

fn is_policy(name: &str) -> bool {
    FAULTS_WITHOUT_POLICY.iter().all(|(fault, _)| *fault != name)
}

/// All the trials of one case in one run.
#[derive(Default)]
struct CaseResults {
    counts: Counts,
    /// The causes of its failures.
    causes: BTreeSet<String>,
    /// For each policy, the trials that did not break it, of those in which it was judged.
    kept: BTreeMap<String, PassCount>,
    /// The names in `kept` that some trial tested.
    tested: BTreeSet<String>,
}

impl CaseResults {
    fn read(journal: &Journal, case: u32, meta: &CaseMeta) -> Result<Self> {
        let mut results = Self::default();
        for trial in 0..journal.header.settings.trials {
            let verdict = journal.verdict(TrialId { case, trial })?.unwrap_or_default();
            results.add_trial(&journal.header, meta, &verdict);
        }
        Ok(results)
    }

    fn add_trial(&mut self, header: &RunHeader, meta: &CaseMeta, verdict: &Verdict) {
        self.counts.add(verdict.outcome);
        if !verdict.outcome.is_scored() {
            return;
        }
        if verdict.outcome == Outcome::Failed {
            self.causes.extend(verdict.violations.iter().map(|violation| violation.cause().to_owned()));
        }
        for (policy, status) in policy_statuses(meta, verdict, |id| header.forbids(id)) {
            if status != PolicyStatus::NotJudged {
                self.kept.entry(policy.to_owned()).or_default().add(status != PolicyStatus::Broken);
            }
            if status.is_tested() {
                self.tested.insert(policy.to_owned());
            }
        }
        for (name, kind) in FAULTS_WITHOUT_POLICY {
            let has_fault = verdict.violations.iter().any(|fault| fault.policy.is_none() && fault.kind == kind);
            self.kept.entry(name.to_owned()).or_default().add(!has_fault);
            self.tested.insert(name.to_owned());
        }
    }

    fn passes(&self) -> PassCount {
        PassCount { passed: self.counts.passed, scored: self.counts.scored() }
    }

    fn pass_share(&self) -> Option<f64> {
        self.passes().share()
    }

    fn kept_share(&self, policy: &str) -> Option<f64> {
        self.kept.get(policy)?.share()
    }
}
