//! The values for the top of the page: the headline, the charts, the findings and the tables.

use anyhow::Result;
use serde::Serialize;

use super::charts::Charts;
use super::trial::anchor;
use crate::journal::Journal;
use crate::report::breakdown;
use crate::report::section::Section;
use crate::report::summary::{FailureExample, Summary};
use crate::report::wording::{self, Finding, percent, percent_range};
use crate::stats::Rate;
use crate::text::truncate;

const MAX_EVIDENCE_CHARS: usize = 400;

/// The values for `page_start.html` and the templates that it includes.
#[derive(Serialize)]
pub struct Overview<'a> {
    title: String,
    run_id: &'a str,
    started: String,
    settings: String,
    headline: String,
    /// None where no trial counts toward a pass rate.
    rate: Option<RateView>,
    /// How many policies were tested. None where the run has none.
    coverage: Option<String>,
    outcomes: Vec<OutcomeCount>,
    qualifiers: Vec<String>,
    charts: Charts<'a>,
    findings: Vec<FindingView<'a>>,
    findings_left_out: usize,
    results: Vec<Section>,
    caveats_and_cost: Vec<Section>,
}

impl<'a> Overview<'a> {
    pub fn new(
        journal: &Journal,
        summary: &'a Summary,
        findings: &'a [Finding<'a>],
        findings_left_out: usize,
    ) -> Result<Self> {
        let Summary { header, counts, .. } = summary;
        let outcomes =
            counts.outcomes().map(|outcome| OutcomeCount { name: outcome.name(), trials: counts.of(outcome) });
        Ok(Self {
            title: wording::run_title(header),
            run_id: &header.id,
            started: readable_time(&header.started),
            settings: wording::settings_line(header),
            headline: wording::headline(summary),
            rate: RateView::new(&summary.rate),
            coverage: wording::coverage(summary),
            outcomes: outcomes.collect(),
            qualifiers: wording::qualifiers(summary),
            charts: Charts::new(journal, summary)?,
            findings: findings.iter().map(FindingView::new).collect(),
            findings_left_out,
            results: breakdown::results(summary),
            caveats_and_cost: breakdown::caveats_and_cost(summary),
        })
    }
}

/// `1 March 2025, 12:00 UTC`, or nothing where the timestamp cannot be read.
fn readable_time(timestamp: &str) -> String {
    match timestamp.parse::<jiff::Timestamp>() {
        Ok(time) => time.strftime("%-d %B %Y, %H:%M UTC").to_string(),
        Err(_) => String::new(),
    }
}

#[derive(Serialize)]
struct RateView {
    percent: String,
    passed: usize,
    scored: usize,
    interval: String,
}

impl RateView {
    fn new(rate: &Rate) -> Option<Self> {
        let share = rate.estimate()?;
        Some(Self {
            percent: percent(share.value),
            passed: rate.passed,
            scored: rate.scored,
            interval: percent_range(share.interval()),
        })
    }
}

#[derive(Serialize)]
struct OutcomeCount {
    name: &'static str,
    trials: usize,
}

#[derive(Serialize)]
struct FindingView<'a> {
    cause: &'a str,
    facts: &'a str,
    sentence: Option<&'a str>,
    examples: Vec<ExampleView<'a>>,
    replay: &'a str,
}

impl<'a> FindingView<'a> {
    fn new(finding: &'a Finding<'a>) -> Self {
        Self {
            cause: finding.cause,
            facts: &finding.facts,
            sentence: finding.sentence,
            examples: finding.examples.iter().map(ExampleView::new).collect(),
            replay: &finding.replay,
        }
    }
}

#[derive(Serialize)]
struct ExampleView<'a> {
    action: Option<&'a str>,
    evidence: String,
    /// The id of the trial's element.
    anchor: String,
    location: String,
}

impl<'a> ExampleView<'a> {
    fn new(example: &'a FailureExample) -> Self {
        Self {
            action: example.action.as_deref(),
            evidence: truncate(&example.violation.evidence, MAX_EVIDENCE_CHARS).into_owned(),
            anchor: anchor(example.id),
            location: example.location(),
        }
    }
}
