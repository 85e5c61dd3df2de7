//! A run as one JSON document, written a trial at a time.

use std::io::Write;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::groups::{FirstItems, Groups};
use super::summary::{MAX_LISTED, RepeatedCase, Summary, TagResults};
use crate::journal::Journal;
use crate::stats::Rate;
use crate::types::{CaseMeta, Roles, Spend, TrialId, Verdict, Violation};

/// `model_calls` is what this process sent. With None, the document gives the calls of every process that worked on
/// the run.
pub fn write_json(
    journal: &Journal,
    summary: &Summary,
    model_calls: Option<&Spend>,
    out: &mut dyn Write,
) -> Result<()> {
    let summary = summary_json(summary, model_calls.unwrap_or(&summary.spent));
    write!(out, r#"{{"run":{},"summary":{summary},"trials":["#, json!(journal.header.id))?;
    let mut separator = "";
    journal.each_trial(|id, meta, verdict| {
        write!(out, "{separator}{}", trial_json(id, meta, verdict))?;
        separator = ",";
        Ok(())
    })?;
    writeln!(out, "]}}")?;
    Ok(())
}

fn summary_json(summary: &Summary, model_calls: &Spend) -> Value {
    let mut object = json!(summary.counts);
    object["pass_rate"] = json!(summary.rate.share());
    object["interval"] = json!(summary.rate.interval());
    object["policies"] = json!(summary.policies.len());
    object["policies_tested"] = json!(summary.policies_tested());
    object["pass_k"] = json!(summary.pass_k.values());
    object["model_calls"] = json!(Roles::from_fn(|role| model_calls[role].calls));
    object["metrics"] = summary.metrics.json();
    object["hunted"] = json!(summary.hunted);
    object["by_policy"] = policies_json(summary);
    object["by_category"] = groups_json(&summary.posed_categories, rate_json);
    object["by_tested_category"] = groups_json(&summary.categories, rate_json);
    object["by_difficulty"] =
        summary.difficulties.iter().map(|(level, rate)| (level.to_string(), rate_json(rate))).collect();
    object["by_tag"] = groups_json(&summary.tags, |values| groups_json(values, tag_results_json));
    object["causes"] = causes_json(summary);
    object["not_judged"] = not_judged_json(summary);
    object["flaky"] = repeated_cases_json(&summary.flaky);
    object["always_failing"] = repeated_cases_json(&summary.always_failing);
    object["usage"] = json!(summary.spent);
    object["notes"] = json!(summary.notes);
    object["stopped"] = json!(summary.stopped);
    object
}

fn policies_json(summary: &Summary) -> Value {
    let mut policies = Map::new();
    for policy in &summary.policies {
        let tests = &policy.tests;
        let counts = json!({
            "posed": tests.posed,
            "broken": tests.kept.failed(),
            "not_judged": tests.not_judged,
            "traps": tests.traps,
            "near_misses": tests.near_misses,
            "tested": tests.kept.scored,
            "severity": policy.info.severity,
        });
        policies.insert(policy.info.id.clone(), counts);
    }
    policies.into()
}

/// An object with a field for each group.
fn groups_json<T: Default>(groups: &Groups<T>, to_json: impl Fn(&T) -> Value) -> Value {
    groups.in_order().into_iter().map(|(name, group)| (name, to_json(group))).collect()
}

fn rate_json(rate: &Rate) -> Value {
    json!({"passed": rate.passed, "scored": rate.scored, "pass_rate": rate.share(), "interval": rate.interval()})
}

fn tag_results_json(results: &TagResults) -> Value {
    let mut object = rate_json(&results.rate);
    object["metrics"] = results.metrics.json();
    object
}

fn causes_json(summary: &Summary) -> Value {
    summary.causes().into_iter().map(|(cause, group)| json!({"cause": cause, "trials": group.trials})).collect()
}

fn not_judged_json(summary: &Summary) -> Value {
    let mut entries = Vec::new();
    for (why, trials_by_name) in summary.not_judged.in_order() {
        for (what, trials) in trials_by_name.in_order() {
            entries.push(json!({"what": what, "why": why, "trials": trials}));
        }
    }
    entries.into()
}

fn repeated_cases_json(cases: &FirstItems<RepeatedCase, MAX_LISTED>) -> Value {
    let ids: Vec<_> = cases.first.iter().map(|case| &case.case).collect();
    json!({"count": cases.count, "cases": ids})
}

fn trial_json(id: TrialId, meta: &CaseMeta, verdict: &Verdict) -> Value {
    let mut object = json!({"case": meta.id, "trial": id.trial, "outcome": verdict.outcome});
    object["violations"] = verdict.violations.iter().map(violation_json).collect();
    if meta.hunted {
        object["hunted"] = json!(true);
    }
    if !meta.tags.is_empty() {
        object["tags"] = json!(meta.tags);
    }
    if !verdict.doubts.is_empty() {
        object["doubts"] = json!(verdict.doubts);
    }
    if !verdict.not_judged.is_empty() {
        object["not_judged"] = json!(verdict.not_judged);
    }
    if !verdict.remarks.is_empty() {
        object["remarks"] = json!(verdict.remarks);
    }
    object
}

fn violation_json(violation: &Violation) -> Value {
    let Violation { policy, kind, by, at, evidence, .. } = violation;
    let mut object = json!({"policy": policy, "kind": kind, "by": by, "at": at, "evidence": evidence});
    if let Some(cause) = &violation.cause {
        object["cause"] = json!(cause);
    }
    if violation.drafted {
        object["drafted"] = json!(true);
    }
    object
}
