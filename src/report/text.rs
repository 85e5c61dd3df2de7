//! The summary for a terminal. It ends with the headline, which is then what stays on the screen.

use crossterm::style::{ContentStyle, Stylize};
use unicode_width::UnicodeWidthStr;

use super::outline::{self, Finding};
use super::section::{Cell, List, Section, Table};
use super::{Summary, breakdown};
use crate::text::{clip, count, inert, one_line};
use crate::types::Outcome;

const MAX_FINDINGS: usize = 10;
const MAX_ROWS: usize = 40;
const MAX_ITEMS: usize = 20;
const BAR_WIDTH: usize = 10;

/// What the text is shown on.
#[derive(Debug, Clone, Copy, Default)]
pub struct Screen {
    pub colour: bool,
    /// None leaves long lines whole, for a file or a pipe.
    pub width: Option<usize>,
}

pub fn summary_text(summary: &Summary, screen: Screen) -> String {
    let mut page = Page::new(screen);
    page.wrapped(0, &format!("redtape {} · {}", outline::title(&summary.header), summary.header.id), plain().bold());
    page.wrapped(0, &outline::cast(&summary.header), plain().dim());
    let findings = outline::findings(summary);
    let examples = if findings.len() > 3 { 1 } else { 2 };
    findings.iter().take(MAX_FINDINGS).for_each(|finding| page.finding(finding, examples));
    if let Some(more @ 1..) = findings.len().checked_sub(MAX_FINDINGS) {
        page.gap();
        page.wrapped(0, &format!("… and {}, which the HTML report lists", count(more, "more cause")), plain().dim());
    }
    breakdown::breakdowns(summary).iter().chain(&breakdown::asides(summary)).for_each(|section| page.section(section));
    page.gap();
    let (mark, style) = match summary.counts.overall() {
        Outcome::Failed => ('✗', plain().dark_red()),
        Outcome::Passed => ('✓', plain().dark_green()),
        _ => ('?', plain().dark_yellow()),
    };
    page.wrapped(0, &format!("{mark} {}", outline::headline(summary)), style.bold());
    outline::qualifiers(summary).iter().for_each(|line| page.wrapped(2, line, plain()));
    page.text
}

pub fn plain() -> ContentStyle {
    ContentStyle::new()
}

/// A share as `BAR_WIDTH` blocks, full and empty. Only all or none is drawn as all or none.
pub fn bar(share: f64) -> (String, String) {
    let full = (share * BAR_WIDTH as f64).round() as usize;
    let full = full.clamp(usize::from(share > 0.0), BAR_WIDTH - usize::from(share < 1.0));
    ("█".repeat(full), "░".repeat(BAR_WIDTH - full))
}

/// Text being set. All that goes in is made inert.
pub struct Page {
    screen: Screen,
    pub text: String,
}

impl Page {
    pub fn new(screen: Screen) -> Self {
        Self { screen, text: String::new() }
    }

    pub fn gap(&mut self) {
        self.text.push('\n');
    }

    pub fn wrapped(&mut self, indent: usize, text: &str, style: ContentStyle) {
        self.hanging(indent, indent, text, style);
    }

    pub fn section(&mut self, section: &Section) {
        self.gap();
        match section {
            Section::Table(table) => self.table(table),
            Section::List(list) => self.list(list),
        }
    }

    fn hanging(&mut self, first_indent: usize, indent: usize, text: &str, style: ContentStyle) {
        let room = self.screen.width.map_or(usize::MAX, |width| width.saturating_sub(indent).max(20));
        let mut lines: Vec<String> = Vec::new();
        for word in inert(text).split_whitespace() {
            match lines.last_mut() {
                Some(line) if line.width() + 1 + word.width() <= room => line.extend([" ", word]),
                _ => lines.push(word.to_owned()),
            }
        }
        for (n, line) in lines.iter().enumerate() {
            self.line(&[" ".repeat(if n == 0 { first_indent } else { indent }), self.paint(line, style)]);
        }
    }

    fn paint(&self, text: &str, style: ContentStyle) -> String {
        let text = inert(text);
        if self.screen.colour && !text.trim().is_empty() { style.apply(text).to_string() } else { text.into_owned() }
    }

    fn line(&mut self, parts: &[String]) {
        self.text.extend([parts.concat().trim_end(), "\n"]);
    }

    fn finding(&mut self, finding: &Finding, examples: usize) {
        self.gap();
        let name = self.paint(&format!("✗ {}", one_line(finding.name)), plain().dark_red().bold());
        self.line(&[name, self.paint(&format!("  {}", finding.facts), plain().dim())]);
        if let Some(sentence) = finding.sentence {
            self.wrapped(2, &format!("“{}”", clip(sentence.trim(), 300)), plain().italic());
        }
        for example in finding.examples.iter().take(examples) {
            let title =
                if example.title.is_empty() { String::new() } else { format!(": {}", clip(&example.title, 70)) };
            self.wrapped(2, &format!("{}{title}", example.place()), plain().dim());
            self.wrapped(4, &clip(&example.proof(), 400), plain());
        }
        // Never wrapped, so that it can be copied.
        self.line(&["  ".into(), self.paint(&format!("$ {}", finding.replay), plain().dark_cyan())]);
    }

    fn list(&mut self, list: &List) {
        self.wrapped(0, &list.title, plain().bold());
        let shown = list.items.iter().take(MAX_ITEMS);
        shown.clone().for_each(|item| self.hanging(2, 4, &clip(item, 400), plain()));
        self.more(list.count - shown.len());
    }

    fn more(&mut self, hidden: usize) {
        if hidden > 0 {
            self.wrapped(2, &format!("… and {hidden} more"), plain().dim());
        }
    }

    fn table(&mut self, table: &Table) {
        let words = |cell: &Cell| match cell {
            Cell::Text(text) | Cell::Number(text) => inert(&clip(&one_line(text), 48)).into_owned(),
            Cell::Bar(_) => " ".repeat(BAR_WIDTH),
        };
        let head: Vec<_> = table.head.iter().map(|name| words(&Cell::Text(name.clone()))).collect();
        let rows = || table.rows.iter().take(MAX_ROWS);
        // The first column's cells are indented under the table's name.
        let width = |column: usize| {
            let cells = rows().filter_map(|row| row.get(column)).map(|cell| words(cell).width());
            (cells.max().unwrap_or(0) + if column == 0 { 2 } else { 0 }).max(head[column].width())
        };
        let widths: Vec<_> = (0..head.len()).map(width).collect();
        let padding = |text: &str, width: usize| " ".repeat(width.saturating_sub(text.width()));

        let names = head.iter().zip(&widths).enumerate().map(|(column, (name, &width))| match column {
            0 => self.paint(name, plain().bold()) + &padding(name, width),
            _ => padding(name, width + 2) + &self.paint(name, plain().dim()),
        });
        self.line(&names.collect::<Vec<_>>());
        for row in rows() {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| match (cell, words(cell)) {
                (Cell::Bar(Some(share)), _) => {
                    let (full, empty) = bar(*share);
                    format!("  {}{}", self.paint(&full, plain().dark_green()), self.paint(&empty, plain().dark_red()))
                }
                (Cell::Number(_), text) => padding(&text, width + 2) + &text,
                (_, text) => format!("  {text}{}", padding(&text, if column == 0 { width - 2 } else { width })),
            });
            self.line(&cells.collect::<Vec<_>>());
        }
        self.more(table.rows.len() - rows().len());
        table.foot.iter().for_each(|foot| self.wrapped(2, foot, plain().dim()));
    }
}
