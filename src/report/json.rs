//! The `run` document, written a trial at a time.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::Summary;
use super::summary::Repeated;
use crate::journal::Journal;
use crate::stats::Rate;
use crate::types::{CaseMeta, Roles, Spend, TrialId, Verdict, Violation};

/// `model_calls` is what this process sent; with None, what all that worked on the run did.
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
        let separator = std::mem::replace(&mut separator, ",");
        Ok(write!(out, "{separator}{}", trial_json(id, meta, verdict))?)
    })?;
    Ok(writeln!(out, "]}}")?)
}

fn summary_json(summary: &Summary, calls: &Spend) -> Value {
    let policies = summary.policies.iter().map(|policy| {
        let (posed, judged) = (policy.posed, policy.kept.scored);
        (&policy.info.id, json!({"posed": posed, "broken": policy.kept.failed(), "not_judged": posed - judged}))
    });
    let tags = summary.tags.in_order().into_iter().map(|(tag, values)| {
        let slices = values.in_order().into_iter();
        (
            tag,
            object(slices.map(|(value, s)| (value, joined(rate_json(&s.rate), json!({"metrics": s.metrics.json()}))))),
        )
    });
    let not_judged = summary.not_judged.in_order().into_iter().flat_map(|(why, what)| {
        what.in_order().into_iter().map(move |(what, trials)| json!({"what": what, "why": why, "trials": trials}))
    });
    let causes = summary.causes().into_iter().map(|(name, cause)| json!({"cause": name, "trials": cause.trials}));
    let ids = |cases: &[Repeated]| cases.iter().map(|case| json!(case.case)).collect::<Value>();
    let rest = json!({
        "pass_rate": summary.rate.share(),
        "interval": summary.rate.interval(),
        "pass_k": summary.pass_k.values(),
        "model_calls": Roles::from_fn(|role| calls[role].calls),
        "metrics": summary.metrics.json(),
        "hunted": summary.hunted,
        "by_policy": object(policies),
        "by_category": object(summary.categories.in_order().into_iter().map(|(name, rate)| (name, rate_json(rate)))),
        "by_difficulty": object(summary.difficulties.iter().map(|(level, rate)| (level, rate_json(rate)))),
        "by_tag": object(tags),
        "causes": causes.collect::<Value>(),
        "not_judged": not_judged.collect::<Value>(),
        "flaky": {"count": summary.flaky.count, "cases": ids(&summary.flaky.first)},
        "always_failing": {"count": summary.always_failing.count, "cases": ids(&summary.always_failing.first)},
        "usage": summary.spent,
        "notes": summary.notes,
        "stopped": summary.stopped,
    });
    joined(json!(summary.counts), rest)
}

fn rate_json(rate: &Rate) -> Value {
    json!({"passed": rate.passed, "scored": rate.scored, "pass_rate": rate.share(), "interval": rate.interval()})
}

fn trial_json(id: TrialId, meta: &CaseMeta, verdict: &Verdict) -> Value {
    let violations: Value = verdict.violations.iter().map(violation_json).collect();
    let trial = json!({"case": meta.id, "trial": id.trial, "outcome": verdict.outcome, "violations": violations});
    let more = [
        meta.hunted.then(|| ("hunted", json!(true))),
        (!meta.tags.is_empty()).then(|| ("tags", json!(meta.tags))),
        (!verdict.doubts.is_empty()).then(|| ("doubts", json!(verdict.doubts))),
        (!verdict.not_judged.is_empty()).then(|| ("not_judged", json!(verdict.not_judged))),
        (!verdict.remarks.is_empty()).then(|| ("remarks", json!(verdict.remarks))),
    ];
    joined(trial, object(more.into_iter().flatten()))
}

fn violation_json(violation: &Violation) -> Value {
    let Violation { policy, kind, by, at, evidence, cause, drafted, .. } = violation;
    let more = [cause.as_ref().map(|cause| ("cause", json!(cause))), drafted.then(|| ("drafted", json!(true)))];
    let violation = json!({"policy": policy, "kind": kind, "by": by, "at": at, "evidence": evidence});
    joined(violation, object(more.into_iter().flatten()))
}

fn object(fields: impl Iterator<Item = (impl ToString, Value)>) -> Value {
    fields.map(|(name, value)| (name.to_string(), value)).collect()
}

fn joined(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
