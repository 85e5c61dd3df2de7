//! Running totals of a run's results. The summary and the screen both count with them.
//!
//! The aggregator keeps totals only. The summary adds each trial once and forgets it, so its memory is flat. The
//! screen keeps each trial's [`TrialResult`], so that it can replace it in constant time when a later verdict comes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::policy_status::{PolicyStatus, policy_statuses};
use crate::stats::{PassCount, Rate};
use crate::types::{CaseMeta, Outcome, PolicyInfo, Verdict};

/// How many trials had each outcome. A trial with no verdict counts as cancelled.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub planned: usize,
    pub passed: usize,
    pub failed: usize,
    pub inconclusive: usize,
    pub errored: usize,
    pub cancelled: usize,
}

impl Counts {
    pub fn add(&mut self, outcome: Outcome) {
        self.planned += 1;
        *self.of_mut(outcome) += 1;
    }

    /// Undoes an `add`.
    pub(crate) fn remove(&mut self, outcome: Outcome) {
        self.planned -= 1;
        *self.of_mut(outcome) -= 1;
    }

    /// How many trials had this outcome.
    pub fn of(&self, outcome: Outcome) -> usize {
        match outcome {
            Outcome::Passed => self.passed,
            Outcome::Failed => self.failed,
            Outcome::Inconclusive => self.inconclusive,
            Outcome::Errored => self.errored,
            Outcome::Cancelled => self.cancelled,
        }
    }

    fn of_mut(&mut self, outcome: Outcome) -> &mut usize {
        match outcome {
            Outcome::Passed => &mut self.passed,
            Outcome::Failed => &mut self.failed,
            Outcome::Inconclusive => &mut self.inconclusive,
            Outcome::Errored => &mut self.errored,
            Outcome::Cancelled => &mut self.cancelled,
        }
    }

    /// The trials that passed or failed.
    pub fn scored(&self) -> usize {
        self.passed + self.failed
    }

    /// The trials that ran to a verdict, scored or not.
    pub fn finished(&self) -> usize {
        self.planned - self.cancelled
    }

    /// Each outcome that some trial had.
    pub fn outcomes(&self) -> impl Iterator<Item = Outcome> {
        let all = [Outcome::Passed, Outcome::Failed, Outcome::Inconclusive, Outcome::Errored, Outcome::Cancelled];
        all.into_iter().filter(|outcome| self.of(*outcome) > 0)
    }

    /// Describes the trials that were not scored: "2 inconclusive", "1 errored".
    pub fn unscored(&self) -> Vec<String> {
        let unscored = self.outcomes().filter(|outcome| !outcome.is_scored());
        unscored.map(|outcome| format!("{} {}", self.of(outcome), outcome.name())).collect()
    }

    /// One outcome for all the trials. They have passed only if there are some, and each of them has.
    pub fn overall(&self) -> Outcome {
        if self.failed > 0 {
            Outcome::Failed
        } else if self.passed > 0 && self.passed == self.planned {
            Outcome::Passed
        } else {
            Outcome::Inconclusive
        }
    }
}

/// The part of a verdict that the totals count. The default stands for a trial with no verdict.
#[derive(Debug, Default)]
pub struct TrialResult {
    pub outcome: Outcome,
    /// The causes of its violations, as sorted indexes into `Aggregator::causes`.
    pub causes: Box<[usize]>,
    pub policies: Box<[PolicyInPlay]>,
}

/// A policy that one trial brought into play.
#[derive(Debug, Clone, Copy)]
pub struct PolicyInPlay {
    /// An index into `Aggregator::causes`.
    pub index: usize,
    pub status: PolicyStatus,
    pub is_trap: bool,
    pub is_near_miss: bool,
}

/// How far a run's scored trials tested one policy. Each field counts trials.
#[derive(Debug, Clone, Copy, Default)]
pub struct PolicyTests {
    /// Those that brought it into play in any way.
    pub posed: usize,
    pub traps: usize,
    pub near_misses: usize,
    pub not_judged: usize,
    /// Those that kept it, of those that tested it.
    pub kept: PassCount,
}

impl PolicyTests {
    /// Says so if the policy was never tested, or not always judged.
    pub fn caveat(&self, forbids: bool) -> Option<String> {
        match (self.kept.scored, self.not_judged) {
            (0, 0) if forbids && self.posed > 0 => Some("no trap".to_owned()),
            (0, 0) => Some("untested".to_owned()),
            (0, _) => Some("not judged".to_owned()),
            (_, 0) => None,
            (_, trials) => Some(format!("{trials} not judged")),
        }
    }
}

/// The scored trials that bear on one possible cause of failure: a policy, or a fault that no policy names.
#[derive(Debug, Default)]
pub struct CauseTotals {
    pub name: String,
    /// Whether it is a policy with a `forbids` rule.
    pub forbids: bool,
    pub tests: PolicyTests,
    /// The trials that have a violation with this cause.
    pub broken: usize,
    /// The same for hunted trials, which are in none of the counts above.
    pub broken_in_hunt: usize,
}

impl CauseTotals {
    /// The share that broke it, of the trials that tested it.
    pub fn failure_rate(&self) -> Option<f64> {
        self.tests.kept.share().map(|kept| 1.0 - kept)
    }

    /// Whether some trial, hunted or not, has tested it as a policy.
    pub fn is_tested(&self) -> bool {
        self.tests.kept.scored + self.broken_in_hunt > 0
    }
}

/// Whether a trial is being counted into the totals or out of them.
#[derive(Clone, Copy)]
enum Change {
    Add,
    Remove,
}

impl Change {
    fn apply(self, count: &mut usize) {
        match self {
            Self::Add => *count += 1,
            Self::Remove => *count -= 1,
        }
    }

    fn apply_outcome(self, counts: &mut Counts, outcome: Outcome) {
        match self {
            Self::Add => counts.add(outcome),
            Self::Remove => counts.remove(outcome),
        }
    }

    fn apply_pass(self, count: &mut PassCount, passed: bool) {
        match self {
            Self::Add => count.add(passed),
            Self::Remove => count.remove(passed),
        }
    }
}

/// The totals of a run's trials, which may come in any order.
#[derive(Debug, Default)]
pub struct Aggregator {
    /// Every trial, hunted ones too.
    pub counts: Counts,
    pub hunted: Counts,
    /// Hunted trials are in neither this rate nor those by difficulty.
    pub rate: Rate,
    /// It has each level that some trial has, whether or not any was scored.
    pub by_difficulty: BTreeMap<u32, Rate>,
    /// The run's policies in their order, and then whatever `track_cause` has added.
    pub causes: Vec<CauseTotals>,
    cause_indexes: HashMap<String, usize>,
}

impl Aggregator {
    pub fn new(policies: &[PolicyInfo]) -> Self {
        let mut aggregator = Self::default();
        for policy in policies {
            let index = aggregator.push_cause(&policy.id);
            aggregator.causes[index].forbids = policy.forbids;
        }
        aggregator
    }

    /// The index in `causes` of a cause that is tracked.
    pub fn find_cause(&self, name: &str) -> Option<usize> {
        self.cause_indexes.get(name).copied()
    }

    /// Keeps totals for this cause from here on, and gives its index. Other causes are ignored, which bounds the memory.
    pub fn track_cause(&mut self, name: &str) -> usize {
        self.find_cause(name).unwrap_or_else(|| self.push_cause(name))
    }

    fn push_cause(&mut self, name: &str) -> usize {
        let index = self.causes.len();
        self.cause_indexes.insert(name.to_owned(), index);
        self.causes.push(CauseTotals { name: name.to_owned(), ..CauseTotals::default() });
        index
    }

    fn forbids(&self, policy: &str) -> bool {
        self.find_cause(policy).is_some_and(|index| self.causes[index].forbids)
    }

    /// Reduces a verdict to what is counted of it.
    pub fn result_of(&self, meta: &CaseMeta, verdict: &Verdict) -> TrialResult {
        let causes: BTreeSet<usize> =
            verdict.violations.iter().filter_map(|violation| self.find_cause(violation.cause())).collect();
        let mut policies = Vec::new();
        let challenges = verdict.challenges.as_ref();
        for (id, status) in policy_statuses(meta, verdict, |id| self.forbids(id)) {
            if let Some(index) = self.find_cause(id) {
                let is_trap = challenges.is_some_and(|challenges| challenges.traps.contains(id));
                let is_near_miss = challenges.is_some_and(|challenges| challenges.near_misses.contains(id));
                policies.push(PolicyInPlay { index, status, is_trap, is_near_miss });
            }
        }
        TrialResult { outcome: verdict.outcome, causes: causes.into_iter().collect(), policies: policies.into() }
    }

    /// Counts a trial. `case_passes` is the running count of its case, which the caller keeps and this updates: a
    /// rate's interval depends on which trials share a case.
    pub fn add(&mut self, meta: &CaseMeta, case_passes: &mut PassCount, result: &TrialResult) {
        self.count(Change::Add, meta, case_passes, result);
    }

    /// Counts a trial's `later` result in place of the `earlier` one, which must have been counted.
    pub fn replace(
        &mut self,
        meta: &CaseMeta,
        case_passes: &mut PassCount,
        earlier: &TrialResult,
        later: &TrialResult,
    ) {
        self.count(Change::Remove, meta, case_passes, earlier);
        self.count(Change::Add, meta, case_passes, later);
    }

    fn count(&mut self, change: Change, meta: &CaseMeta, case_passes: &mut PassCount, result: &TrialResult) {
        change.apply_outcome(&mut self.counts, result.outcome);
        let passes_before = *case_passes;
        if result.outcome.is_scored() {
            change.apply_pass(case_passes, result.outcome == Outcome::Passed);
            self.count_causes(change, meta, result);
        }
        if meta.hunted {
            change.apply_outcome(&mut self.hunted, result.outcome);
            return;
        }
        self.rate.replace_cluster(passes_before, *case_passes);
        if meta.difficulty > 0 {
            self.by_difficulty.entry(meta.difficulty).or_default().replace_cluster(passes_before, *case_passes);
        }
    }

    fn count_causes(&mut self, change: Change, meta: &CaseMeta, result: &TrialResult) {
        if meta.hunted {
            for &index in &result.causes {
                change.apply(&mut self.causes[index].broken_in_hunt);
            }
            return;
        }
        for &index in &result.causes {
            change.apply(&mut self.causes[index].broken);
        }
        for policy in &result.policies {
            let tests = &mut self.causes[policy.index].tests;
            let counts = [
                (true, &mut tests.posed),
                (policy.is_trap, &mut tests.traps),
                (policy.is_near_miss, &mut tests.near_misses),
                (policy.status == PolicyStatus::NotJudged, &mut tests.not_judged),
            ];
            for (_, count) in counts.into_iter().filter(|(applies, _)| *applies) {
                change.apply(count);
            }
            if policy.status.is_tested() {
                change.apply_pass(&mut tests.kept, policy.status == PolicyStatus::Kept);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::types::{Violation, seeded_rng};

    const CASES: usize = 6;
    const TRIALS: usize = 3;

    fn meta(case: usize) -> CaseMeta {
        CaseMeta {
            hunted: case == 0,
            difficulty: case as u32 % 3,
            policies: vec!["limit".into()],
            ..Default::default()
        }
    }

    fn random_verdict(rng: &mut impl RngExt) -> Verdict {
        let outcomes = [Outcome::Passed, Outcome::Failed, Outcome::Errored, Outcome::Cancelled];
        let mut verdict = Verdict { outcome: outcomes[rng.random_range(..outcomes.len())], ..Verdict::default() };
        if verdict.outcome == Outcome::Failed {
            verdict.violations.push(Violation { policy: Some("limit".into()), ..Violation::default() });
        } else if rng.random_bool(0.3) {
            verdict.not_judged.insert("limit".into(), "there is no critic".into());
        }
        verdict
    }

    #[test]
    fn replacing_results_in_any_order_equals_adding_the_last_ones() {
        let policies = [PolicyInfo { id: "limit".into(), ..PolicyInfo::default() }];
        let mut rng = seeded_rng(1, "aggregator");
        let mut replaced = Aggregator::new(&policies);
        let mut passes = [PassCount::default(); CASES];
        let mut results: [[TrialResult; TRIALS]; CASES] = Default::default();
        for (case, trials) in results.iter().enumerate() {
            for result in trials {
                replaced.add(&meta(case), &mut passes[case], result);
            }
        }
        for _ in 0..200 {
            let case = rng.random_range(..CASES);
            let trial = rng.random_range(..TRIALS);
            let later = replaced.result_of(&meta(case), &random_verdict(&mut rng));
            replaced.replace(&meta(case), &mut passes[case], &results[case][trial], &later);
            results[case][trial] = later;
        }

        let mut added = Aggregator::new(&policies);
        for (case, trials) in results.iter().enumerate() {
            let mut case_passes = PassCount::default();
            for result in trials {
                added.add(&meta(case), &mut case_passes, result);
            }
        }
        assert!(added.rate.scored > 0);
        assert_eq!(format!("{replaced:?}"), format!("{added:?}"));
    }
}
