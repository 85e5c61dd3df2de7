//! Builds a [`Summary`] in one pass over a journal's trials.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::aggregator::{Aggregator, TrialResult};
use super::calibration::critic_note;
use super::groups::Groups;
use super::policy_status::PolicyStatus;
use super::summary::{CaseRemark, FailureExample, FailureGroup, PolicyResult, RepeatedCase, Summary};
use crate::journal::{Entry, Journal, Store};
use crate::stats::{PassCount, Rate};
use crate::text::{one_line, truncate};
use crate::types::{Aggregation, Call, CaseMeta, JudgedBy, Outcome, RunHeader, Speaker, TrialId, Verdict, Violation};

/// The characters kept of any one title, piece of evidence, doubt or remark.
const MAX_TEXT_CHARS: usize = 2000;
const MAX_ACTION_CHARS: usize = 160;
const MAX_EXAMPLES: usize = 2;

impl Summary {
    /// Summarises a run. `store` is read only for how far the run's critic can be trusted.
    pub fn of(journal: &Journal, store: &Store) -> Result<Self> {
        let mut builder = SummaryBuilder::new(&journal.header);
        journal.each_trial(|id, meta, verdict| {
            builder.add_trial(id, meta, verdict);
            Ok(())
        })?;
        let mut summary = builder.finish();

        let undrawn = journal.undrawn_trials()?;
        summary.counts.planned += undrawn;
        summary.counts.cancelled += undrawn;
        for group in summary.failures.values_mut() {
            for example in &mut group.examples {
                example.action = offending_action(journal, example)?;
            }
        }
        add_run_entries(&mut summary, journal)?;
        let critic_usage = &summary.spent.critic;
        if critic_usage.calls + critic_usage.cache_hits > 0 {
            summary.notes.push(critic_note(&journal.header.settings.models.critic.model, store));
        }
        Ok(summary)
    }
}

/// Takes trials in plan order. The aggregator counts them, and this adds what only the reports show.
struct SummaryBuilder {
    aggregator: Aggregator,
    summary: Summary,
    /// The scored trials so far of the case that is being read.
    case_passes: PassCount,
}

impl SummaryBuilder {
    fn new(header: &RunHeader) -> Self {
        let mut summary = Summary { header: RunHeader { pack: None, ..header.clone() }, ..Summary::default() };
        for (index, info) in header.policies.iter().enumerate() {
            summary.policies.push(PolicyResult { info: info.clone(), ..PolicyResult::default() });
            summary.policy_indexes.insert(info.id.clone(), index);
        }
        Self { aggregator: Aggregator::new(&header.policies), summary, case_passes: PassCount::default() }
    }

    /// Copies the aggregator's totals into the summary.
    fn finish(self) -> Summary {
        let Self { aggregator, mut summary, .. } = self;
        summary.counts = aggregator.counts;
        summary.hunted = aggregator.hunted;
        summary.rate = aggregator.rate;
        summary.difficulties = aggregator.by_difficulty;
        summary.difficulties.retain(|_, rate| rate.scored > 0);
        for (policy, totals) in summary.policies.iter_mut().zip(aggregator.causes) {
            policy.tests = totals.tests;
        }
        summary
    }

    fn add_trial(&mut self, id: TrialId, meta: &CaseMeta, verdict: &Verdict) {
        let result = self.aggregator.result_of(meta, verdict);
        self.aggregator.add(meta, &mut self.case_passes, &result);
        self.add_to_tags(id, meta, verdict.outcome);
        if counts_in_rates(meta, verdict.outcome) {
            self.add_to_categories(id, &result);
        }
        if verdict.outcome == Outcome::Failed {
            self.add_failure(id, meta, verdict);
        }
        self.add_scores(id, meta, verdict);
        self.add_caveats(meta, verdict);
        if id.trial + 1 == self.summary.header.settings.trials {
            self.finish_case(meta);
        }
    }

    fn finish_case(&mut self, meta: &CaseMeta) {
        let PassCount { passed, scored } = std::mem::take(&mut self.case_passes);
        if !meta.hunted {
            self.summary.pass_k.add_case(passed, scored);
        }
        if scored > 1 && passed < scored {
            let list = if passed == 0 { &mut self.summary.always_failing } else { &mut self.summary.flaky };
            list.add(|| RepeatedCase { case: meta.id.clone(), title: shortened(&meta.title), passed, scored });
        }
    }

    fn add_to_tags(&mut self, id: TrialId, meta: &CaseMeta, outcome: Outcome) {
        for (tag, value) in &meta.tags {
            let results = self.summary.tags.entry(tag).entry(value);
            results.is_case_tag = true;
            if counts_in_rates(meta, outcome) {
                results.rate.add(id.case, outcome == Outcome::Passed);
            }
        }
    }

    fn add_to_categories(&mut self, id: TrialId, result: &TrialResult) {
        let Summary { policies, categories, posed_categories, .. } = &mut self.summary;
        let add_to = |rates: &mut Groups<Rate>, counts: fn(PolicyStatus) -> bool| {
            let mut all_kept_by_category = BTreeMap::new();
            for policy in result.policies.iter().filter(|policy| counts(policy.status)) {
                // The aggregator tracks only the run's policies here, so its indexes are the summary's too.
                let category = &policies[policy.index].info.category;
                if !category.is_empty() {
                    *all_kept_by_category.entry(category).or_insert(true) &= policy.status != PolicyStatus::Broken;
                }
            }
            for (category, all_kept) in all_kept_by_category {
                rates.entry(category).add(id.case, all_kept);
            }
        };
        add_to(categories, PolicyStatus::is_tested);
        add_to(posed_categories, |status| status != PolicyStatus::NotJudged);
    }

    /// Counts a failed trial once under each of its causes.
    fn add_failure(&mut self, id: TrialId, meta: &CaseMeta, verdict: &Verdict) {
        let mut seen_causes = BTreeSet::new();
        for violation in &verdict.violations {
            if !seen_causes.insert(violation.cause()) {
                continue;
            }
            if let Some(index) = violation.policy.as_ref().and_then(|policy| self.summary.policy_index(policy)) {
                self.summary.policies[index].breaches += 1;
            }
            let group = self.summary.failures.entry(violation.cause());
            group.trials += 1;
            group.hunted += usize::from(meta.hunted);
            if is_useful_example(group, id, violation) {
                group.examples.push(FailureExample {
                    id,
                    case: meta.id.clone(),
                    title: shortened(&meta.title),
                    violation: Violation { evidence: shortened(&violation.evidence), row: None, ..violation.clone() },
                    action: None,
                });
            }
        }
    }

    fn add_scores(&mut self, id: TrialId, meta: &CaseMeta, verdict: &Verdict) {
        for score in &verdict.scores {
            // A hunt picks its cases to fail. That would bias a mean, but a total is still true.
            if meta.hunted && score.fold != Aggregation::Sum {
                continue;
            }
            self.summary.metrics.add(score, id.trial);
            let case_tags = meta.tags.iter().filter(|(tag, _)| !score.tags.contains_key(*tag));
            for (tag, value) in case_tags.chain(&score.tags) {
                self.summary.tags.entry(tag).entry(value).metrics.add(score, id.trial);
            }
        }
    }

    /// Records what was not judged, the doubts and the remarks.
    fn add_caveats(&mut self, meta: &CaseMeta, verdict: &Verdict) {
        for (what, why) in &verdict.not_judged {
            *self.summary.not_judged.entry(&shortened(why)).entry(what) += 1;
        }
        let distinct_doubts: BTreeSet<_> = verdict.doubts.iter().collect();
        for doubt in distinct_doubts {
            self.summary.doubts.entry(&shortened(doubt)).add(|| meta.id.clone());
        }
        for remark in &verdict.remarks {
            let remarks = self.summary.remarks.entry(&remark.topic);
            remarks.add(|| CaseRemark { case: meta.id.clone(), at: remark.at, text: shortened(&remark.text) });
        }
    }
}

fn counts_in_rates(meta: &CaseMeta, outcome: Outcome) -> bool {
    outcome.is_scored() && !meta.hunted
}

/// Whether the group has room for another example, and this one differs from those that it has.
fn is_useful_example(group: &FailureGroup, id: TrialId, violation: &Violation) -> bool {
    group.examples.len() < MAX_EXAMPLES
        && group.examples.iter().all(|known| known.id.case != id.case && known.violation.evidence != violation.evidence)
}

/// The calls or the words with which the agent broke a policy's rule. None where the evidence already shows them.
fn offending_action(journal: &Journal, example: &FailureExample) -> Result<Option<String>> {
    let violation = &example.violation;
    if violation.policy.is_none() || violation.by == JudgedBy::Critic {
        return Ok(None);
    }
    let messages = journal.transcript(&journal.case(example.id.case)?, &journal.trial(example.id)?);
    let Some(message) = messages.get(violation.at).filter(|message| message.role == Speaker::Assistant) else {
        return Ok(None);
    };
    let calls: Vec<_> = message.calls.iter().map(Call::to_string).collect();
    let action = if calls.is_empty() { one_line(&message.text) } else { calls.join(", ") };
    if one_line(&violation.evidence).contains(&action) {
        return Ok(None);
    }
    let action = truncate(&action, MAX_ACTION_CHARS);
    Ok(Some(if calls.is_empty() { format!("“{action}”") } else { action.into_owned() }))
}

/// Adds what the journal says of the run as a whole: its cost, its notes and why it stopped.
fn add_run_entries(summary: &mut Summary, journal: &Journal) -> Result<()> {
    let mut seen_notes = BTreeSet::new();
    for entry in journal.run_entries()? {
        match entry {
            Entry::Spent(more) => summary.spent.add(&more),
            Entry::Note(note) if seen_notes.insert(note.clone()) => summary.notes.push(note),
            Entry::Stopped(cause) => summary.stopped = cause,
            _ => {}
        }
    }
    Ok(())
}

fn shortened(text: &str) -> String {
    truncate(text, MAX_TEXT_CHARS).into_owned()
}
