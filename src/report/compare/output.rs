//! A comparison as text and as JSON. The earlier run is called A, and the later one B.

use crossterm::style::Stylize;
use serde_json::{Value, json};

use super::comparison::{ChangedCase, Comparison, PolicyChange};
use super::differences::Difference;
use crate::report::page::{INDENT, Page, TextOptions, plain};
use crate::report::section::{Cell, List, Section, Table};
use crate::report::wording::{percent, policies_tested};
use crate::stats::SIGNIFICANCE_LEVEL;
use crate::text::{count, truncate};

const MAX_TITLE_CHARS: usize = 70;
/// A change this small is rounding error.
const NO_CHANGE: f64 = 1e-9;
/// A smaller p is shown only as being below this.
const SMALLEST_P: f64 = 0.001;

impl Comparison {
    /// The result in one line:
    /// `Worse, by more than noise: 80% → 55% on 40 cases, -25 points (95% interval -40 to -9, p = 0.006)`.
    pub fn headline(&self) -> String {
        let Some(((before, after), (low, high))) = self.overall.means().zip(self.overall.interval()) else {
            return "No case was scored in both runs".into();
        };
        let rates = format!("{} → {}", percent(before), percent(after));
        let cases = count(self.overall.cases, "case");
        let change = points(after - before);
        let interval = format!("{} to {}", points(low), points(high));
        let p = self.overall.p();
        let equals = if p < SMALLEST_P { "" } else { "= " };
        let coverage = policies_tested(self.policies_tested(), self.policy_count);
        let coverage = coverage.map(|coverage| format!(", {coverage}")).unwrap_or_default();
        format!(
            "{}: {rates} on {cases}, {change} points (95% interval {interval}, p {equals}{}){coverage}",
            self.conclusion(),
            p_text(p)
        )
    }

    fn conclusion(&self) -> &'static str {
        if self.is_worse() {
            "Worse, by more than noise"
        } else if self.is_significant() {
            "Better, by more than noise"
        } else if self.fixed.is_empty() && self.broke.is_empty() {
            "No change"
        } else {
            "Within noise"
        }
    }

    pub fn json(&self) -> Value {
        let policies: Value = self.policy_changes().iter().map(policy_json).collect();
        let (before, after) = self.overall.means().unzip();
        json!({
            "a": self.before.id,
            "b": self.after.id,
            "paired": self.overall.cases,
            "unscored": self.unscored_cases(),
            "only_in_a": self.before.unpaired_cases,
            "only_in_b": self.after.unpaired_cases,
            "before": before,
            "after": after,
            "change": self.overall.change(),
            "interval": self.overall.interval(),
            "p": self.overall.p(),
            "level": SIGNIFICANCE_LEVEL,
            "significant": self.is_significant(),
            "fixed": self.fixed,
            "broke": self.broke,
            "policies": policies,
            "policies_tested": self.policies_tested(),
            "differences": self.differences,
        })
    }

    pub fn text(&self, screen: TextOptions) -> String {
        let mut page = Page::new(screen);
        page.paragraph(0, &format!("A: {} · {}", self.before.id, self.before.title), plain().bold());
        page.paragraph(0, &format!("B: {} · {}", self.after.id, self.after.title), plain().bold());
        let sections = [
            Section::List(List::new("Broke", self.broke.iter().map(changed_case_line))),
            Section::List(List::new("Fixed", self.fixed.iter().map(changed_case_line))),
            Section::Table(self.policy_table()),
            Section::List(self.difference_list()),
        ];
        for section in sections.iter().filter(|section| !section.is_empty()) {
            page.section(section);
        }
        self.add_conclusion(&mut page);
        page.into_text()
    }

    fn policy_table(&self) -> Table {
        let mut table = Table::new(&["Policy", "cases", "kept in A", "in B", "points", "p", ""]);
        table.rows = self.policy_changes().iter().filter_map(policy_row).collect();
        table
    }

    fn difference_list(&self) -> List {
        let mut lines: Vec<_> = self.differences.iter().map(Difference::line).collect();
        if lines.is_empty() {
            lines.push("nothing that the runs record".into());
        }
        List::new("What else differed", lines)
    }

    fn add_conclusion(&self, page: &mut Page) {
        let style = if self.is_worse() {
            plain().dark_red()
        } else if self.is_significant() {
            plain().dark_green()
        } else {
            plain()
        };
        page.blank_line();
        page.paragraph(0, &self.headline(), style.bold());
        let test = format!("a paired test by case, at the {} level", percent(SIGNIFICANCE_LEVEL));
        page.paragraph(INDENT, &format!("{} fixed, {} broke; {test}", self.fixed.len(), self.broke.len()), plain());
        let left_out = self.left_out();
        if !left_out.is_empty() {
            page.paragraph(INDENT, &format!("Left out: {}", left_out.join(", ")), plain());
        }
    }

    /// Describes the cases that the test could not use.
    fn left_out(&self) -> Vec<String> {
        let reasons = [
            (self.before.unpaired_cases, "only in A"),
            (self.after.unpaired_cases, "only in B"),
            (self.unscored_cases(), "not scored in both"),
        ];
        let mut phrases = Vec::new();
        for (cases, reason) in reasons {
            if cases > 0 {
                phrases.push(format!("{} {reason}", count(cases, "case")));
            }
        }
        phrases
    }
}

fn policy_json(change: &PolicyChange) -> Value {
    let (before, after) = change.test.means().unzip();
    json!({
        "policy": change.policy,
        "cases": change.test.cases,
        "before": before,
        "after": after,
        "change": change.test.change(),
        "p": change.p,
        "significant": change.is_significant(),
    })
}

fn policy_row(change: &PolicyChange) -> Option<Vec<Cell>> {
    let (before, after) = change.test.means()?;
    Some(vec![
        Cell::text(change.policy),
        Cell::number(change.test.cases),
        Cell::Number(percent(before)),
        Cell::Number(percent(after)),
        Cell::Number(points(after - before)),
        Cell::Number(p_text(change.p)),
        Cell::text(if change.is_significant() { "more than noise" } else { "" }),
    ])
}

fn changed_case_line(changed: &ChangedCase) -> String {
    let before = format!("{}/{}", changed.before.passed, changed.before.scored());
    let after = format!("{}/{}", changed.after.passed, changed.after.scored());
    let causes: Vec<_> = changed.causes.iter().map(String::as_str).collect();
    let title = truncate(&changed.title, MAX_TITLE_CHARS);
    format!("{} {before} → {after} ({}): {title}", changed.case, causes.join(", "))
}

/// A change in a share, in signed percentage points.
fn points(change: f64) -> String {
    if change.abs() < NO_CHANGE {
        return "0".into();
    }
    format!("{:+.1}", change * 100.0).trim_end_matches(".0").into()
}

fn p_text(p: f64) -> String {
    if p < SMALLEST_P { format!("< {SMALLEST_P}") } else { format!("{p:.3}") }
}
