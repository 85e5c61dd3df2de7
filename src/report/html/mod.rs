//! The report as one HTML file. All of it reads without a script, which only filters the trials.
//!
//! The markup is in `templates/`. The Rust files work out the values that the templates show.

mod charts;
mod overview;
mod templates;
mod trial;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::summary::Summary;
use super::wording;
use crate::journal::Journal;
use crate::types::{Outcome, TrialId};
use overview::Overview;
use templates::Templates;
use trial::TrialView;

const MAX_FINDINGS: usize = 100;
/// The room for trials, in a page that can still be mailed and that opens at once.
const MAX_TRIAL_BYTES: usize = 20_000_000;
/// The order in which trials are listed, and so get that room.
const OUTCOME_ORDER: [&[Outcome]; 4] =
    [&[Outcome::Failed], &[Outcome::Inconclusive, Outcome::Errored], &[Outcome::Passed], &[Outcome::Cancelled]];

/// The values for `page_end.html`.
#[derive(Serialize)]
struct PageEnd<'a> {
    trials_left_out: usize,
    prompt: &'a str,
    version: &'static str,
}

/// Writes the page in three parts, so that only one trial is in memory at a time.
pub fn write(journal: &Journal, summary: &Summary, out: &mut dyn Write) -> Result<()> {
    let templates = Templates::load()?;
    let mut findings = wording::findings(summary);
    let findings_left_out = findings.len().saturating_sub(MAX_FINDINGS);
    findings.truncate(MAX_FINDINGS);
    let overview = Overview::new(journal, summary, &findings, findings_left_out)?;
    writeln!(out, "{}", templates.render("page_start.html", &overview)?)?;

    let linked = findings.iter().flat_map(|finding| finding.examples).map(|example| example.id).collect();
    let trials_left_out = write_trials(journal, summary, &templates, &linked, out)?;

    let end = PageEnd { trials_left_out, prompt: &summary.header.prompt, version: env!("CARGO_PKG_VERSION") };
    writeln!(out, "{}", templates.render("page_end.html", &end)?)?;
    Ok(())
}

/// Writes the trials that fit, and returns how many did not. Those that a finding links to are always written.
fn write_trials(
    journal: &Journal,
    summary: &Summary,
    templates: &Templates,
    linked: &BTreeSet<TrialId>,
    out: &mut dyn Write,
) -> Result<usize> {
    let mut bytes_written = 0;
    let mut left_out = 0;
    for outcomes in OUTCOME_ORDER {
        journal.each_trial(|id, meta, verdict| {
            if !outcomes.contains(&verdict.outcome) {
                return Ok(());
            }
            if bytes_written >= MAX_TRIAL_BYTES && !linked.contains(&id) {
                left_out += 1;
                return Ok(());
            }
            let html = templates.render("trial.html", &TrialView::read(journal, summary, id, meta, verdict)?)?;
            bytes_written += html.len();
            writeln!(out, "{html}")?;
            Ok(())
        })?;
    }
    Ok(left_out)
}
