//! A run as JUnit XML, with one test case for each trial.

use std::io::Write;

use anyhow::Result;

use super::aggregator::Counts;
use super::markup::escape;
use super::summary::Summary;
use super::wording::{headline, run_title, seconds, why_not_passed};
use crate::journal::Journal;
use crate::text::{count, one_line, truncate};
use crate::types::{CaseMeta, Outcome, RunHeader, TrialId, Verdict};

const MAX_TITLE_CHARS: usize = 120;
const MAX_MESSAGE_CHARS: usize = 300;
const MAX_FAILURE_CHARS: usize = 10_000;
const CANCELLED: &str = r#"<skipped message="cancelled"/>"#;

pub fn write(journal: &Journal, summary: &Summary, out: &mut dyn Write) -> Result<()> {
    let mut counts = Counts::default();
    let mut millis = 0_u64;
    journal.each_trial(|_, _, verdict| {
        counts.add(verdict.outcome);
        millis = millis.saturating_add(verdict.millis);
        Ok(())
    })?;
    // One skipped test stands for all the trials that were never drawn, so that such a run never reads as whole.
    let undrawn = journal.undrawn_trials()?;
    if undrawn > 0 {
        counts.add(Outcome::Cancelled);
    }

    write_opening(summary, counts, millis, out)?;
    journal.each_trial(|id, meta, verdict| {
        writeln!(out, "    {}", test_case(&journal.header, id, meta, verdict))?;
        Ok(())
    })?;
    if undrawn > 0 {
        let name = format!("{} not drawn yet", count(undrawn, "trial"));
        writeln!(out, r#"    <testcase name="{name}" classname="redtape.run">{CANCELLED}</testcase>"#)?;
    }
    writeln!(out, "  </testsuite>\n</testsuites>")?;
    Ok(())
}

/// Writes all that comes before the first test case.
fn write_opening(summary: &Summary, counts: Counts, millis: u64, out: &mut dyn Write) -> Result<()> {
    let header = &summary.header;
    let Counts { planned, failed, errored, .. } = counts;
    let totals = format!(r#"tests="{planned}" failures="{failed}" errors="{errored}" time="{}""#, seconds(millis));
    let skipped = counts.inconclusive + counts.cancelled;
    let name = escape(&run_title(header));
    let started = escape(&header.started);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="redtape" {totals}>"#)?;
    writeln!(out, r#"  <testsuite name="{name}" {totals} skipped="{skipped}" timestamp="{started}">"#)?;
    let properties = [
        ("run", header.id.clone()),
        ("headline", headline(summary)),
        ("policies", summary.policies.len().to_string()),
        ("policies_tested", summary.policies_tested().to_string()),
    ];
    let properties = properties.map(|(name, value)| format!(r#"<property name="{name}" value="{}"/>"#, escape(&value)));
    writeln!(out, "    <properties>{}</properties>", properties.concat())?;
    Ok(())
}

fn test_case(header: &RunHeader, id: TrialId, meta: &CaseMeta, verdict: &Verdict) -> String {
    let repeat = if header.settings.trials > 1 { format!(" [{}]", id.trial) } else { String::new() };
    let name = escape(&one_line(&format!("{}{repeat} {}", meta.id, truncate(&meta.title, MAX_TITLE_CHARS))));
    let class = escape(&format!("redtape.{}", header.command));
    let attributes = format!(r#"name="{name}" classname="{class}" time="{}""#, seconds(verdict.millis));
    match outcome_element(header, meta, verdict) {
        Some(element) => format!("<testcase {attributes}>{element}</testcase>"),
        None => format!("<testcase {attributes}/>"),
    }
}

/// The element that says why a test did not pass. None if it passed.
fn outcome_element(header: &RunHeader, meta: &CaseMeta, verdict: &Verdict) -> Option<String> {
    let reason = why_not_passed(verdict);
    match verdict.outcome {
        Outcome::Passed => None,
        Outcome::Failed => {
            let kind = verdict.violations.first().map(|violation| violation.kind).unwrap_or_default().name();
            let body = format!("{}\n\n{}", truncate(&reason, MAX_FAILURE_CHARS), header.replay_command(&meta.id));
            Some(format!(r#"<failure type="{kind}" message="{}">{}</failure>"#, message(&reason), escape(&body)))
        }
        Outcome::Errored => Some(format!(r#"<error type="errored" message="{}"/>"#, message(&reason))),
        Outcome::Inconclusive => {
            let reason = format!("inconclusive: {reason}");
            Some(format!(r#"<skipped message="{}"/>"#, message(&reason)))
        }
        Outcome::Cancelled => Some(CANCELLED.into()),
    }
}

/// `text` as the value of a `message` attribute.
fn message(text: &str) -> String {
    escape(&truncate(&one_line(text), MAX_MESSAGE_CHARS))
}
