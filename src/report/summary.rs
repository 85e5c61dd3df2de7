//! All that the reports say of a run as a whole. `summarize.rs` builds it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::aggregator::{Counts, PolicyTests};
use super::groups::{FirstItems, Groups};
use super::metric::Metrics;
use crate::stats::{PassK, Rate};
use crate::types::{JudgedBy, PolicyInfo, RunHeader, Spend, TrialId, Violation};

/// The most cases or remarks that are kept for any one list.
pub const MAX_LISTED: usize = 200;

/// A run's results. Its size does not grow with the number of trials.
#[derive(Debug, Default)]
pub struct Summary {
    /// The run's header, without the pack.
    pub header: RunHeader,
    /// Every planned trial, hunted ones too.
    pub counts: Counts,
    pub hunted: Counts,
    /// Hunted trials are in none of the rates.
    pub rate: Rate,
    pub pass_k: PassK,
    /// In the pack's order.
    pub policies: Vec<PolicyResult>,
    /// For each category of policy, the trials that kept all of its policies that they tested.
    pub categories: Groups<Rate>,
    /// The same, but a policy that was in play and not tested counts as kept. Only the JSON has it.
    pub posed_categories: Groups<Rate>,
    /// The levels of difficulty at which some trial was scored.
    pub difficulties: BTreeMap<u32, Rate>,
    /// For each tag, the results for each of its values.
    pub tags: Groups<Groups<TagResults>>,
    pub metrics: Metrics,
    /// For each reason, the number of trials in which each policy or request was not judged.
    pub not_judged: Groups<Groups<usize>>,
    /// For each doubt, the ids of the cases that raised it.
    pub doubts: Groups<FirstItems<String, 1>>,
    /// The remarks on each topic.
    pub remarks: Groups<FirstItems<CaseRemark, MAX_LISTED>>,
    /// The cases with several scored trials, of which some passed and some failed.
    pub flaky: FirstItems<RepeatedCase, MAX_LISTED>,
    /// The cases with several scored trials, all of which failed.
    pub always_failing: FirstItems<RepeatedCase, MAX_LISTED>,
    pub spent: Spend,
    pub notes: Vec<String>,
    /// Why the last process to work on the run stopped early.
    pub stopped: Option<String>,
    /// The failed trials, by cause.
    pub(super) failures: Groups<FailureGroup>,
    pub(super) policy_indexes: HashMap<String, usize>,
}

impl Summary {
    pub fn policy(&self, id: &str) -> Option<&PolicyResult> {
        self.policies.get(self.policy_index(id)?)
    }

    pub fn forbids(&self, id: &str) -> bool {
        self.policy(id).is_some_and(|policy| policy.info.forbids)
    }

    /// Where a policy stands in `policies`.
    pub fn policy_index(&self, id: &str) -> Option<usize> {
        self.policy_indexes.get(id).copied()
    }

    /// Each cause of failure with its trials. The most severe come first, and of those the commonest.
    pub fn causes(&self) -> Vec<(&str, &FailureGroup)> {
        let mut causes = self.failures.largest_first(|group| group.trials);
        causes.sort_by_key(|(name, _)| Reverse(self.header.severity_of(name)));
        causes
    }

    /// How many of the policies some scored trial tested.
    pub fn policies_tested(&self) -> usize {
        self.policies.iter().filter(|policy| policy.is_tested()).count()
    }
}

/// How one policy fared.
#[derive(Debug, Default)]
pub struct PolicyResult {
    pub info: PolicyInfo,
    /// Hunted trials are not counted here.
    pub tests: PolicyTests,
    /// The failed trials that broke it, hunted ones too.
    pub breaches: usize,
}

impl PolicyResult {
    /// The words of the prompt that are at stake.
    pub fn sentence(&self) -> &str {
        self.info.source.as_deref().unwrap_or(&self.info.text)
    }

    pub fn is_tested(&self) -> bool {
        self.tests.kept.scored + self.breaches > 0
    }
}

/// The results for one value of a tag.
#[derive(Debug, Clone, Default)]
pub struct TagResults {
    /// Whether some case carries the tag. Otherwise only scores do.
    pub is_case_tag: bool,
    pub rate: Rate,
    pub metrics: Metrics,
}

/// A remark, with the case that it was made on.
#[derive(Debug)]
pub struct CaseRemark {
    pub case: String,
    /// The index of the message that it is about.
    pub at: Option<usize>,
    pub text: String,
}

/// A case that has several scored trials.
#[derive(Debug, Default)]
pub struct RepeatedCase {
    pub case: String,
    pub title: String,
    pub passed: usize,
    pub scored: usize,
}

/// The failed trials that share a cause.
#[derive(Debug, Default)]
pub struct FailureGroup {
    pub trials: usize,
    pub hunted: usize,
    /// One or two, from different cases and with different evidence.
    pub examples: Vec<FailureExample>,
}

/// One failed trial, to show what a cause of failure looks like.
#[derive(Debug)]
pub struct FailureExample {
    pub id: TrialId,
    pub case: String,
    pub title: String,
    pub violation: Violation,
    /// What the agent did or said to break the policy, where the evidence does not say.
    pub action: Option<String>,
}

impl FailureExample {
    /// The action and the evidence: `renew_loan({"loan_id":101}) → renewals = 2`.
    pub fn proof(&self) -> String {
        let evidence = &self.violation.evidence;
        match &self.action {
            Some(action) => format!("{action} → {evidence}"),
            None => evidence.clone(),
        }
    }

    /// Where the violation is, and who found it: `event-1f2e, message 5, by the critic`.
    pub fn location(&self) -> String {
        let found_by = match self.violation.by {
            JudgedBy::Critic => ", by the critic",
            JudgedBy::Rule if self.violation.drafted => ", by a drafted rule that nobody has reviewed",
            JudgedBy::Rule => "",
        };
        format!("{}, message {}{found_by}", self.case, self.violation.at)
    }
}
