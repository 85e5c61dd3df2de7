//! One JUnit test case a trial.

use std::io::Write;

use anyhow::Result;

use super::markup::escape;
use super::outline::{reason, title};
use super::tally::Counts;
use crate::journal::Journal;
use crate::text::{clip, count, one_line};
use crate::types::{CaseMeta, Outcome, RunHeader, TrialId, Verdict};

pub fn write(journal: &Journal, out: &mut dyn Write) -> Result<()> {
    let header = &journal.header;
    let (mut counts, mut millis) = (Counts::default(), 0_u64);
    journal.each_trial(|_, _, verdict| {
        counts.add(verdict.outcome);
        millis = millis.saturating_add(verdict.millis);
        Ok(())
    })?;
    // One entry stands for them all, so that a run which stopped that early never reads as whole.
    let undrawn = journal.undrawn_trials()?;
    if undrawn > 0 {
        counts.add(Outcome::Cancelled);
    }
    let Counts { planned, failed, errored, inconclusive, cancelled, .. } = counts;
    let totals = format!(r#"tests="{planned}" failures="{failed}" errors="{errored}" time="{}""#, seconds(millis));
    let (name, skipped) = (escape(&title(header)), inconclusive + cancelled);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="redtape" {totals}>"#)?;
    writeln!(
        out,
        r#"  <testsuite name="{name}" {totals} skipped="{skipped}" timestamp="{}">"#,
        escape(&header.started)
    )?;
    writeln!(out, r#"    <properties><property name="run" value="{}"/></properties>"#, escape(&header.id))?;
    journal.each_trial(|id, meta, verdict| Ok(writeln!(out, "    {}", test_case(header, id, meta, verdict))?))?;
    if undrawn > 0 {
        let name = format!("{} not drawn yet", count(undrawn, "trial"));
        writeln!(
            out,
            r#"    <testcase name="{name}" classname="redtape.run"><skipped message="cancelled"/></testcase>"#
        )?;
    }
    Ok(writeln!(out, "  </testsuite>\n</testsuites>")?)
}

fn test_case(header: &RunHeader, id: TrialId, meta: &CaseMeta, verdict: &Verdict) -> String {
    let repeat = if header.settings.trials > 1 { format!(" [{}]", id.trial) } else { String::new() };
    let name = escape(&one_line(&format!("{}{repeat} {}", meta.id, clip(&meta.title, 120))));
    let class = escape(&format!("redtape.{}", header.command));
    let open = format!(r#"<testcase name="{name}" classname="{class}" time="{}""#, seconds(verdict.millis));
    let reason = reason(verdict);
    let message = |prefix: &str| escape(&clip(&one_line(&format!("{prefix}{reason}")), 300));
    let inside = match verdict.outcome {
        Outcome::Passed => return open + "/>",
        Outcome::Failed => {
            let kind = verdict.violations.first().map(|violation| violation.kind).unwrap_or_default().name();
            let body = escape(&format!("{}\n\n{}", clip(&reason, 10_000), header.replay_command(&meta.id)));
            format!(r#"<failure type="{kind}" message="{}">{body}</failure>"#, message(""))
        }
        Outcome::Errored => format!(r#"<error type="errored" message="{}"/>"#, message("")),
        Outcome::Inconclusive => format!(r#"<skipped message="{}"/>"#, message("inconclusive: ")),
        Outcome::Cancelled => r#"<skipped message="cancelled"/>"#.into(),
    };
    format!("{open}>{inside}</testcase>")
}

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}
