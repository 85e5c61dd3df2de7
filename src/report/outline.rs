//! What a summary says in words: its headline, and what went wrong.

use super::Summary;
use super::summary::{Cause, Example, PolicyResult};
use crate::stats::Rate;
use crate::text::count;
use crate::types::{By, Role, RunHeader, Verdict};

/// Never 100% or 0% unless it is so.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        points if points > 99.0 && points < 100.0 => format!("{:.1}%", points.min(99.9)),
        points if points > 0.0 && points < 1.0 => format!("{:.1}%", points.max(0.1)),
        points => format!("{points:.0}%"),
    }
}

pub fn span((low, high): (f64, f64)) -> String {
    format!("{}–{}", percent(low).trim_end_matches('%'), percent(high))
}

/// `run library`
pub fn title(header: &RunHeader) -> String {
    format!("{} {}", header.command, header.subject).trim().to_owned()
}

/// `agent local · user scripted · critic none · seed 0`
pub fn cast(header: &RunHeader) -> String {
    let settings = &header.settings;
    let roles = [Role::Agent, Role::User, Role::Critic].map(|role| (role.name(), &settings.models[role].model));
    let roles = roles.iter().filter(|(_, model)| !model.is_empty()).map(|(role, model)| format!("{role} {model}"));
    let shard = settings.shard.map(|shard| format!("shard {}/{}", shard.index, shard.of));
    let regrades = header.regrades.as_ref().map(|run| format!("grades {run} again"));
    roles.chain([format!("seed {}", settings.seed)]).chain(shard).chain(regrades).collect::<Vec<_>>().join(" · ")
}

/// `4 of 6 passed: 67% (95% interval 30–90%)`
pub fn headline(summary: &Summary) -> String {
    let Rate { passed, scored, .. } = summary.rate;
    match summary.rate.share().zip(summary.rate.interval()) {
        Some((share, interval)) => {
            format!("{passed} of {scored} passed: {} (95% interval {})", percent(share), span(interval))
        }
        None if summary.counts.planned == 0 => "No trials were planned".into(),
        None if summary.hunted.scored() > 0 => "No pass rate: only hunted trials were scored".into(),
        None => "No pass rate: no trial was scored".into(),
    }
}

/// What must be read with the headline.
pub fn qualifiers(summary: &Summary) -> Vec<String> {
    let (counts, hunted) = (summary.counts, summary.hunted);
    let mut lines = Vec::new();
    if counts.scored() < counts.planned {
        lines.push(format!("Not scored, of {} planned: {}", counts.planned, counts.unscored().join(", ")));
    }
    let pass_k = summary.pass_k.values();
    if pass_k.len() > 1 {
        let shown = (1_usize..).zip(&pass_k).filter(|(k, _)| *k <= 4 || k.is_power_of_two() || *k == pass_k.len());
        lines.push(shown.map(|(k, share)| format!("pass^{k} {}", percent(*share))).collect::<Vec<_>>().join(" · "));
    }
    if hunted.planned > 0 {
        lines.push(format!("Hunted, and kept out of the rates: {} of {} failed", hunted.failed, hunted.scored()));
    }
    lines.extend(summary.stopped.iter().map(|cause| format!("Stopped early: {cause}")));
    lines
}

/// Why a trial did not pass, one line for each violation and doubt.
pub fn reason(verdict: &Verdict) -> String {
    let violations = verdict.violations.iter().map(|violation| {
        let drafted = if violation.drafted { " (drafted rule)" } else { "" };
        format!("{}{drafted}, message {}: {}", violation.cause(), violation.at, violation.evidence)
    });
    violations.chain(verdict.doubts.iter().cloned()).collect::<Vec<_>>().join("\n")
}

/// A group of failures, ready to print.
pub struct Finding<'a> {
    pub name: &'a str,
    /// `3 trials · adherence · critical`
    pub facts: String,
    /// The sentence of the prompt at stake.
    pub sentence: Option<&'a str>,
    pub examples: &'a [Example],
    pub replay: String,
}

pub fn findings(summary: &Summary) -> Vec<Finding<'_>> {
    summary.causes().into_iter().filter_map(|(name, cause)| finding(summary, name, cause)).collect()
}

fn finding<'a>(summary: &'a Summary, name: &'a str, cause: &'a Cause) -> Option<Finding<'a>> {
    let first = cause.examples.first()?;
    let policy = first.violation.policy.as_ref().and_then(|id| summary.policy(id));
    let facts = [
        Some(count(cause.trials, "trial")),
        (cause.hunted > 0).then(|| format!("{} hunted", cause.hunted)),
        Some(first.violation.kind.name().to_owned()).filter(|kind| kind != name),
        policy.filter(|policy| policy.info.critical).map(|_| "critical".into()),
    ];
    Some(Finding {
        name,
        facts: facts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        sentence: policy.map(PolicyResult::sentence),
        examples: &cause.examples,
        replay: summary.header.replay_command(&first.case),
    })
}

impl Example {
    /// `renew_loan({"loan_id":101}) → renewals = 2`
    pub fn proof(&self) -> String {
        let evidence = &self.violation.evidence;
        self.deed.as_ref().map_or_else(|| evidence.clone(), |deed| format!("{deed} → {evidence}"))
    }

    /// `event-1f2e, message 5, by the critic`
    pub fn place(&self) -> String {
        let by = match self.violation.by {
            By::Critic => ", by the critic",
            By::Rule if self.violation.drafted => ", by a drafted rule that nobody has reviewed",
            By::Rule => "",
        };
        format!("{}, message {}{by}", self.case, self.violation.at)
    }
}
