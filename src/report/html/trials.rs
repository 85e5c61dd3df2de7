//! The trials, each folded, with its transcript and evidence inside.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;

use super::command;
use crate::journal::Journal;
use crate::report::Summary;
use crate::report::markup::escape;
use crate::report::tally::standings;
use crate::text::{clip, count};
use crate::types::{By, Case, CaseMeta, Message, Outcome, RowChange, Speaker, TrialId, Verdict, Violation};

/// A page that can still be mailed, and that opens at once. Failures get the room first.
const MAX_BYTES: usize = 20_000_000;
/// A longer conversation shows only its ends and what surrounds each fault.
const MAX_MESSAGES: usize = 300;
const AROUND: usize = 20;
const MAX_CHARACTERS: usize = 20_000;
/// A longer tool result or system message starts folded.
const FOLD_PAST: usize = 240;

pub fn anchor(id: TrialId) -> String {
    format!("trial-{}-{}", id.case, id.trial)
}

/// The trials that are `cited` are there whatever the page's size.
pub fn write(journal: &Journal, summary: &Summary, cited: &BTreeSet<TrialId>, out: &mut dyn Write) -> Result<()> {
    writeln!(out, r#"<h2 id="trials">Trials</h2>{}<div class="card" id="list">"#, controls(summary))?;
    let (mut bytes, mut left_out) = (0, 0);
    let rounds: [&[Outcome]; 4] =
        [&[Outcome::Failed], &[Outcome::Inconclusive, Outcome::Errored], &[Outcome::Passed], &[Outcome::Cancelled]];
    for round in rounds {
        journal.each_trial(|id, meta, verdict| {
            if round.contains(&verdict.outcome) && (bytes < MAX_BYTES || cited.contains(&id)) {
                let html = trial(journal, summary, id, meta, verdict)?;
                bytes += html.len();
                writeln!(out, "{html}")?;
            } else {
                left_out += usize::from(round.contains(&verdict.outcome));
            }
            Ok(())
        })?;
    }
    writeln!(out, r#"</div><button id="more" hidden>Show more</button>"#)?;
    if left_out > 0 {
        let trials = count(left_out, "trial");
        writeln!(
            out,
            r#"<p class="soft">Left out to keep this file small: {trials}. The CSV report has them all.</p>"#
        )?;
    }
    if !summary.header.prompt.is_empty() {
        let prompt = escape(&summary.header.prompt);
        writeln!(
            out,
            r#"<details class="card" id="prompt"><summary>The system prompt</summary><pre>{prompt}</pre></details>"#
        )?;
    }
    Ok(())
}

fn controls(summary: &Summary) -> String {
    let outcomes = summary.counts.by_outcome().into_iter().filter(|(_, n)| *n > 0);
    let options: String = outcomes.map(|(outcome, _)| format!("<option>{}</option>", outcome.name())).collect();
    format!(
        r#"<div id="controls" hidden><input id="search" type="search" aria-label="Search" placeholder="Search transcripts, evidence and policies  ( / )"><select id="outcome" aria-label="Outcome"><option value="">any outcome</option>{options}</select><button id="narrowed" hidden></button><span id="shown" class="soft" aria-live="polite"></span></div>"#
    )
}

fn trial(journal: &Journal, summary: &Summary, id: TrialId, meta: &CaseMeta, verdict: &Verdict) -> Result<String> {
    let case = journal.case(id.case)?;
    let messages = journal.transcript(&case, &journal.trial(id)?);
    let places = standings(meta, verdict).into_keys().filter_map(|policy| summary.place(policy));
    let places = places.map(|place| place.to_string()).collect::<Vec<_>>().join(" ");
    let causes: String =
        verdict.causes().iter().map(|cause| format!(r#"<span class="cause">{}</span> "#, escape(cause))).collect();
    let repeat = if summary.header.settings.trials > 1 { format!(" · trial {}", id.trial) } else { String::new() };
    let hunted = if meta.hunted { " · hunted" } else { "" };
    Ok(format!(
        r#"<details class="trial" id="{}" data-is="{outcome}" data-posed="{places}"><summary><span class="dot {outcome}">{outcome}</span> <span class="title">{}</span> {causes}<span class="id">{}{repeat}{hunted}</span></summary>
<div class="inside"><ol class="talk">{}</ol><aside>{}{}</aside></div></details>"#,
        anchor(id),
        escape(&clip(&meta.title, 300)),
        escape(&meta.id),
        transcript(summary, &messages, verdict),
        about(&case, verdict),
        command(&summary.header.replay_command(&meta.id)),
        outcome = verdict.outcome.name(),
    ))
}

fn transcript(summary: &Summary, messages: &[Message], verdict: &Verdict) -> String {
    let last = messages.len().saturating_sub(1);
    let faults = |at: usize| verdict.violations.iter().filter(move |violation| violation.at.min(last) == at);
    let landmarks = || verdict.violations.iter().map(|violation| violation.at).chain([0, last]);
    let (mut html, mut skipped) = (String::new(), 0);
    for (at, said) in messages.iter().enumerate() {
        if messages.len() > MAX_MESSAGES && landmarks().all(|landmark| landmark.abs_diff(at) > AROUND) {
            skipped += 1;
            continue;
        }
        if skipped > 0 {
            html += &format!(r#"<li class="gap">{} left out</li>"#, count(std::mem::take(&mut skipped), "message"));
        }
        if said.starts_session() {
            html += r#"<li class="gap">a new session</li>"#;
        }
        let faults: String = faults(at).map(|violation| fault(summary, violation)).collect();
        let remarks = verdict.remarks.iter().filter(|remark| remark.at == Some(at));
        let remarks =
            remarks.map(|remark| format!(r#"<p class="remark">{}: {}</p>"#, escape(&remark.topic), long(&remark.text)));
        let role = if said.role == Speaker::Assistant { "agent" } else { said.role.name() };
        let mark = if faults.is_empty() { "" } else { " offending" };
        html += &format!(
            r#"<li class="{role}{mark}"><span class="who">{at} {role}</span> <div>{}{faults}{}</div></li>
"#,
            message(summary, said),
            remarks.collect::<String>(),
        );
    }
    if messages.is_empty() {
        html.extend(verdict.violations.iter().map(|violation| format!("<li>{}</li>", fault(summary, violation))));
    }
    html
}

fn message(summary: &Summary, message: &Message) -> String {
    let text = &message.text;
    let words = match message.role {
        Speaker::System if *text == summary.header.prompt => r##"<a href="#prompt">The system prompt</a>"##.into(),
        Speaker::System | Speaker::Tool if text.len() > FOLD_PAST => {
            format!("<details><summary>{}</summary><p>{}</p></details>", escape(&clip(text, 80)), long(text))
        }
        _ if text.is_empty() && message.calls.is_empty() => r#"<p class="soft">(nothing)</p>"#.into(),
        _ if text.is_empty() => String::new(),
        _ => format!("<p>{}</p>", long(text)),
    };
    message.calls.iter().fold(words, |html, call| html + &format!("<code>{}</code>", long(&call.to_string())))
}

fn fault(summary: &Summary, violation: &Violation) -> String {
    let policy = violation.policy.as_ref().and_then(|id| summary.policy(id));
    let sentence = policy.map(|policy| format!("<q>{}</q>", escape(policy.sentence()))).unwrap_or_default();
    let by = match violation.by {
        By::Critic => "the critic",
        By::Rule if violation.drafted => "a drafted rule that nobody has reviewed",
        By::Rule => "a rule",
    };
    let (cause, kind, evidence) = (escape(violation.cause()), violation.kind.name(), long(&violation.evidence));
    format!(
        r#"<div class="fault"><b>{cause}</b> <span class="soft">{kind}, found by {by}</span>{sentence}<p>{evidence}</p></div>"#
    )
}

/// The case and its grading, beside the transcript.
fn about(case: &Case, verdict: &Verdict) -> String {
    let meta = &case.meta;
    let requests = case.requests().iter().map(|request| match &request.forbidden_by {
        _ if request.is_granted() => format!("{} → grant", request.ask),
        policies if policies.is_empty() => format!("{} → for the critic to say", request.ask),
        policies => format!("{} → refuse ({})", request.ask, policies.join(", ")),
    });
    let facts = [
        (!meta.policies.is_empty()).then(|| format!("policies: {}", meta.policies.join(", "))),
        (meta.difficulty > 0).then(|| format!("difficulty: {}", meta.difficulty)),
    ];
    let facts = facts.into_iter().flatten().chain(meta.tags.iter().map(|(tag, value)| format!("{tag}: {value}")));
    let rows = |changes: &[RowChange]| match changes {
        [] if verdict.expected.is_empty() && verdict.changed.is_empty() => Vec::new(),
        [] => vec!["none".to_owned()],
        _ => changes.iter().map(RowChange::to_string).collect(),
    };
    let scores = verdict.scores.iter().filter_map(|score| {
        let of: String = score.tags.values().map(|value| format!(", {value}")).collect();
        Some(format!("{}{of}: {}", score.metric, (score.value? * 1000.0).round() / 1000.0))
    });
    let remarks = verdict.remarks.iter().filter(|remark| remark.at.is_none());
    let lists: [(&str, Vec<String>); 8] = [
        ("Doubts", verdict.doubts.clone()),
        ("Requests", requests.collect()),
        ("Rows expected", rows(&verdict.expected)),
        ("Rows changed", rows(&verdict.changed)),
        ("Not judged", verdict.not_judged.iter().map(|(what, why)| format!("{what}: {why}")).collect()),
        ("Remarks", remarks.map(|remark| format!("{}: {}", remark.topic, remark.text)).collect()),
        ("Scores", scores.collect()),
        ("Case", facts.collect()),
    ];
    let list = |(title, items): &(&str, Vec<String>)| {
        let shown: String = items.iter().take(50).map(|item| format!("<li>{}</li>", long(item))).collect();
        format!("<h4>{title}</h4><ul>{shown}</ul>{}\n", super::more(items.len().saturating_sub(50)))
    };
    lists.iter().filter(|(_, items)| !items.is_empty()).map(list).collect()
}

fn long(text: &str) -> String {
    escape(&clip(text, MAX_CHARACTERS))
}
