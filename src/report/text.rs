//! The summary for a terminal. The headline comes last, so that it is what stays on the screen.

use crossterm::style::Stylize;

use super::breakdown;
use super::page::{INDENT, Page, TextOptions, plain};
use super::summary::Summary;
use super::wording::{self, Finding};
use crate::text::{count, one_line, truncate};
use crate::types::Outcome;

const MAX_FINDINGS: usize = 10;
/// With more findings than this, each shows one example and not two.
const FEW_FINDINGS: usize = 3;
const MAX_SENTENCE_CHARS: usize = 300;
const MAX_TITLE_CHARS: usize = 70;
const MAX_PROOF_CHARS: usize = 400;

pub fn summary_text(summary: &Summary, screen: TextOptions) -> String {
    let header = &summary.header;
    let mut page = Page::new(screen);
    page.paragraph(0, &format!("redtape {} · {}", wording::run_title(header), header.id), plain().bold());
    page.paragraph(0, &wording::settings_line(header), plain().dim());
    add_findings(&mut page, &wording::findings(summary));
    for section in breakdown::results(summary).iter().chain(&breakdown::caveats_and_cost(summary)) {
        page.section(section);
    }
    add_headline(&mut page, summary);
    page.into_text()
}

fn add_findings(page: &mut Page, findings: &[Finding]) {
    let examples_each = if findings.len() > FEW_FINDINGS { 1 } else { 2 };
    for finding in findings.iter().take(MAX_FINDINGS) {
        add_finding(page, finding, examples_each);
    }
    if findings.len() > MAX_FINDINGS {
        let more = count(findings.len() - MAX_FINDINGS, "more cause");
        page.blank_line();
        page.paragraph(0, &format!("… and {more}, which the HTML report lists"), plain().dim());
    }
}

fn add_finding(page: &mut Page, finding: &Finding, max_examples: usize) {
    page.blank_line();
    let cause = format!("✗ {}", one_line(finding.cause));
    let facts = format!("  {}", finding.facts);
    page.line(0, &[(&cause, plain().dark_red().bold()), (&facts, plain().dim())]);
    if let Some(sentence) = finding.sentence {
        page.paragraph(INDENT, &format!("“{}”", truncate(sentence.trim(), MAX_SENTENCE_CHARS)), plain().italic());
    }
    for example in finding.examples.iter().take(max_examples) {
        let mut heading = example.location();
        if !example.title.is_empty() {
            heading += &format!(": {}", truncate(&example.title, MAX_TITLE_CHARS));
        }
        page.paragraph(INDENT, &heading, plain().dim());
        page.paragraph(2 * INDENT, &truncate(&example.proof(), MAX_PROOF_CHARS), plain());
    }
    // The command is never wrapped, so that it can be copied.
    page.line(INDENT, &[(&format!("$ {}", finding.replay), plain().dark_cyan())]);
}

fn add_headline(page: &mut Page, summary: &Summary) {
    let (mark, style) = match summary.counts.overall() {
        Outcome::Failed => ('✗', plain().dark_red()),
        Outcome::Passed => ('✓', plain().dark_green()),
        _ => ('?', plain().dark_yellow()),
    };
    page.blank_line();
    page.paragraph(0, &format!("{mark} {}", wording::headline(summary)), style.bold());
    for qualifier in wording::qualifiers(summary) {
        page.paragraph(INDENT, &qualifier, plain());
    }
}
