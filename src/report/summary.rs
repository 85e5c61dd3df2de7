//! All that the reports say of a run as a whole, from one pass over its trials.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;

use super::metric::Metrics;
use super::tally::{Counts, Groups, Sample, Standing, standings};
use crate::journal::{Entry, Journal, Store};
use crate::stats::{PassK, Rate};
use crate::text::{clip, one_line};
use crate::types::{
    By, Call, CaseMeta, Fold, Outcome, PolicyInfo, RunHeader, Speaker, Spend, TrialId, Verdict, Violation,
};

/// The characters kept of any one piece of evidence, doubt or remark.
const MAX_CHARACTERS: usize = 2000;

#[derive(Debug, Default)]
pub struct Summary {
    /// Without the pack.
    pub header: RunHeader,
    /// Every planned trial, hunted ones too.
    pub counts: Counts,
    pub hunted: Counts,
    /// Hunted trials are in none of the rates.
    pub rate: Rate,
    pub pass_k: PassK,
    /// In the pack's order.
    pub policies: Vec<PolicyResult>,
    /// For each category of policy, the trials that kept all of its policies that were judged.
    pub categories: Groups<Rate>,
    pub difficulties: BTreeMap<u32, Rate>,
    pub tags: Groups<Groups<Slice>>,
    pub metrics: Metrics,
    /// For each reason, the trials in which each policy or request was not judged.
    pub not_judged: Groups<Groups<usize>>,
    /// For each doubt, the cases that raised it.
    pub doubts: Groups<Sample<String, 1>>,
    pub remarks: Groups<Sample<Remarked, 200>>,
    /// Among cases with several scored trials.
    pub flaky: Sample<Repeated, 200>,
    pub always_failing: Sample<Repeated, 200>,
    causes: Groups<Cause>,
    pub spent: Spend,
    pub notes: Vec<String>,
    /// Why the last process to work on the run stopped early.
    pub stopped: Option<String>,
    places: HashMap<String, usize>,
}

#[derive(Debug, Default)]
pub struct PolicyResult {
    pub info: PolicyInfo,
    /// Scored trials that brought it into play, hunted ones aside.
    pub posed: usize,
    /// Of those in which it was judged.
    pub kept: Rate,
    /// Trials of any sort that broke it.
    pub breaches: usize,
}

impl PolicyResult {
    /// The words of the prompt that are at stake.
    pub fn sentence(&self) -> &str {
        self.info.source.as_deref().unwrap_or(&self.info.text)
    }
}

/// The results for one value of a tag.
#[derive(Debug, Clone, Default)]
pub struct Slice {
    /// Some case carries the tag, and not scores alone.
    pub of_cases: bool,
    pub rate: Rate,
    pub metrics: Metrics,
}

#[derive(Debug)]
pub struct Remarked {
    pub case: String,
    pub at: Option<usize>,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Repeated {
    pub case: String,
    pub title: String,
    pub passed: usize,
    pub scored: usize,
}

/// The failed trials that share a cause.
#[derive(Debug, Default)]
pub struct Cause {
    pub trials: usize,
    pub hunted: usize,
    /// One or two, from different cases and with different evidence.
    pub examples: Vec<Example>,
}

#[derive(Debug)]
pub struct Example {
    pub id: TrialId,
    pub case: String,
    pub title: String,
    pub violation: Violation,
    /// What the agent did or said to break the policy, where the evidence does not say.
    pub deed: Option<String>,
}

impl Example {
    fn find_deed(&mut self, journal: &Journal) -> Result<()> {
        if self.violation.policy.is_none() || self.violation.by == By::Critic {
            return Ok(());
        }
        let messages = journal.transcript(&journal.case(self.id.case)?, &journal.trial(self.id)?);
        let Some(message) = messages.get(self.violation.at).filter(|message| message.role == Speaker::Assistant) else {
            return Ok(());
        };
        let calls: Vec<_> = message.calls.iter().map(Call::to_string).collect();
        let deed = if calls.is_empty() { one_line(&message.text) } else { calls.join(", ") };
        if !one_line(&self.violation.evidence).contains(&deed) {
            let deed = clip(&deed, 160);
            self.deed = Some(if calls.is_empty() { format!("“{deed}”") } else { deed.into_owned() });
        }
        Ok(())
    }
}

impl Summary {
    pub fn of(journal: &Journal, store: &Store) -> Result<Self> {
        let header = RunHeader { pack: None, ..journal.header.clone() };
        let mut summary = Self {
            policies: header
                .policies
                .iter()
                .map(|info| PolicyResult { info: info.clone(), ..Default::default() })
                .collect(),
            places: header.policies.iter().enumerate().map(|(place, info)| (info.id.clone(), place)).collect(),
            header,
            ..Self::default()
        };
        let mut case = Counts::default();
        journal.each_trial(|id, meta, verdict| {
            summary.add_trial(id, meta, verdict);
            case.add(verdict.outcome);
            if id.trial + 1 == journal.header.settings.trials {
                summary.add_case(meta, std::mem::take(&mut case));
            }
            Ok(())
        })?;
        let undrawn = journal.undrawn_trials()?;
        (summary.counts.planned, summary.counts.cancelled) =
            (summary.counts.planned + undrawn, summary.counts.cancelled + undrawn);
        for example in summary.causes.values_mut().flat_map(|cause| &mut cause.examples) {
            example.find_deed(journal)?;
        }
        let mut noted = BTreeSet::new();
        for entry in journal.run_entries()? {
            match entry {
                Entry::Spent(more) => summary.spent.add(&more),
                Entry::Note(note) if noted.insert(note.clone()) => summary.notes.push(note),
                Entry::Stopped(cause) => summary.stopped = cause,
                _ => {}
            }
        }
        let critic = &journal.header.settings.models.critic.model;
        if summary.spent.critic.calls + summary.spent.critic.cache_hits > 0 {
            summary.notes.push(super::calibration::trust_in(critic, store));
        }
        Ok(summary)
    }

    pub fn policy(&self, id: &str) -> Option<&PolicyResult> {
        self.policies.get(self.place(id)?)
    }

    /// Where a policy stands in `policies`.
    pub fn place(&self, id: &str) -> Option<usize> {
        self.places.get(id).copied()
    }

    /// Critical policies first, then the commonest.
    pub fn causes(&self) -> Vec<(&str, &Cause)> {
        let mut causes = self.causes.largest_first(|cause| cause.trials);
        causes.sort_by_key(|(name, _)| !self.policy(name).is_some_and(|policy| policy.info.critical));
        causes
    }

    fn add_case(&mut self, meta: &CaseMeta, trials: Counts) {
        let (passed, scored) = (trials.passed, trials.scored());
        if !meta.hunted {
            self.pass_k.add_case(passed, scored);
        }
        if scored > 1 && passed < scored {
            let list = if passed == 0 { &mut self.always_failing } else { &mut self.flaky };
            list.add(|| Repeated { case: meta.id.clone(), title: kept(&meta.title), passed, scored });
        }
    }

    fn add_trial(&mut self, id: TrialId, meta: &CaseMeta, verdict: &Verdict) {
        self.counts.add(verdict.outcome);
        if meta.hunted {
            self.hunted.add(verdict.outcome);
        } else if verdict.outcome.is_scored() {
            self.add_to_rates(id, meta, verdict);
        }
        if verdict.outcome == Outcome::Failed {
            self.add_failure(id, meta, verdict);
        }
        for (tag, value) in &meta.tags {
            self.tags.entry(tag).entry(value).of_cases = true;
        }
        // A total is true of any sample. A mean is not.
        for score in verdict.scores.iter().filter(|score| !meta.hunted || score.fold == Fold::Sum) {
            self.metrics.add(score, id.trial);
            let of_case = meta.tags.iter().filter(|(tag, _)| !score.tags.contains_key(*tag));
            for (tag, value) in of_case.chain(&score.tags) {
                self.tags.entry(tag).entry(value).metrics.add(score, id.trial);
            }
        }
        for (what, why) in &verdict.not_judged {
            *self.not_judged.entry(&kept(why)).entry(what) += 1;
        }
        for doubt in verdict.doubts.iter().collect::<BTreeSet<_>>() {
            self.doubts.entry(&kept(doubt)).add(|| meta.id.clone());
        }
        for remark in &verdict.remarks {
            let remarked = || Remarked { case: meta.id.clone(), at: remark.at, text: kept(&remark.text) };
            self.remarks.entry(&remark.topic).add(remarked);
        }
    }

    fn add_to_rates(&mut self, id: TrialId, meta: &CaseMeta, verdict: &Verdict) {
        let passed = verdict.outcome == Outcome::Passed;
        self.rate.add(id.case, passed);
        if meta.difficulty > 0 {
            self.difficulties.entry(meta.difficulty).or_default().add(id.case, passed);
        }
        for (tag, value) in &meta.tags {
            self.tags.entry(tag).entry(value).rate.add(id.case, passed);
        }
        let mut categories = BTreeMap::new();
        for (policy, standing) in standings(meta, verdict) {
            let Some(policy) = self.places.get(policy).and_then(|&place| self.policies.get_mut(place)) else {
                continue;
            };
            policy.posed += 1;
            if standing != Standing::NotJudged {
                policy.kept.add(id.case, standing == Standing::Kept);
                *categories.entry(policy.info.category.clone()).or_insert(true) &= standing == Standing::Kept;
            }
        }
        for (category, all_kept) in categories.into_iter().filter(|(category, _)| !category.is_empty()) {
            self.categories.entry(&category).add(id.case, all_kept);
        }
    }

    fn add_failure(&mut self, id: TrialId, meta: &CaseMeta, verdict: &Verdict) {
        let mut seen = BTreeSet::new();
        for violation in verdict.violations.iter().filter(|violation| seen.insert(violation.cause())) {
            let place = violation.policy.as_ref().and_then(|policy| self.places.get(policy));
            if let Some(policy) = place.and_then(|&place| self.policies.get_mut(place)) {
                policy.breaches += 1;
            }
            let cause = self.causes.entry(violation.cause());
            cause.trials += 1;
            cause.hunted += usize::from(meta.hunted);
            let is_new = |known: &Example| known.id.case != id.case && known.violation.evidence != violation.evidence;
            if cause.examples.len() < 2 && cause.examples.iter().all(is_new) {
                let violation = Violation { evidence: kept(&violation.evidence), row: None, ..violation.clone() };
                cause.examples.push(Example {
                    id,
                    case: meta.id.clone(),
                    title: kept(&meta.title),
                    violation,
                    deed: None,
                });
            }
        }
    }
}

fn kept(text: &str) -> String {
    clip(text, MAX_CHARACTERS).into_owned()
}
