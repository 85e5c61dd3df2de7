//! One row a trial, as CSV or as an Excel workbook.

use std::io::Write;

use anyhow::{Context, Result};
use rust_xlsxwriter::{Format, FormatAlign, Workbook, Worksheet};

use super::Summary;
use super::metric::Metrics;
use super::outline::reason;
use crate::journal::{Journal, Store};
use crate::stats::Rate;
use crate::text::{clip, inert};
use crate::types::{Case, Step, TrialId};

/// An Excel cell holds 32,767 UTF-16 units, and a character may take two.
const MAX_CHARACTERS: usize = 16_000;

/// The columns that every run has, with their widths in a workbook. Its tags and metrics follow them.
const COLUMNS: [(&str, u16); 13] = [
    ("case", 20),
    ("trial", 7),
    ("outcome", 13),
    ("question", 50),
    ("expected", 36),
    ("answer", 50),
    ("reason", 50),
    ("causes", 22),
    ("policies", 26),
    ("not judged", 22),
    ("difficulty", 11),
    ("hunted", 9),
    ("seconds", 10),
];

enum Field {
    Text(String),
    Number(Option<f64>),
}

fn text(text: &str) -> Field {
    Field::Text(clip(&inert(text), MAX_CHARACTERS).into_owned())
}

/// The tags of cases, as against those that only scores carry.
fn case_tags(summary: &Summary) -> Vec<&str> {
    let tags = summary.tags.in_order().into_iter();
    tags.filter(|(_, values)| values.in_order().iter().any(|(_, slice)| slice.of_cases)).map(|(tag, _)| tag).collect()
}

/// The row of column names, and then each trial's, in plan order.
fn each_row(journal: &Journal, summary: &Summary, mut visit: impl FnMut(Vec<Field>) -> Result<()>) -> Result<()> {
    let tags = case_tags(summary);
    let metrics = || summary.metrics.0.iter().map(|(name, _)| name.as_str());
    visit(COLUMNS.iter().map(|column| column.0).chain(tags.iter().copied()).chain(metrics()).map(text).collect())?;
    journal.each_case_meta(|position, meta| {
        let case = journal.case(position)?;
        (0..journal.header.settings.trials).try_for_each(|trial| {
            let played = journal.trial(TrialId { case: position, trial })?;
            let verdict = played.verdict.unwrap_or_default();
            let answer = played.messages.iter().rfind(|message| message.is_reply());
            let mut scores = Metrics::default();
            verdict.scores.iter().for_each(|score| scores.add(score, trial));
            let row = [
                text(&meta.id),
                Field::Number(Some(trial.into())),
                text(verdict.outcome.name()),
                text(question(&case)),
                text(case.reference().unwrap_or_default()),
                text(answer.map_or("", |message| &message.text)),
                text(&reason(&verdict)),
                text(&verdict.causes().join(", ")),
                text(&meta.policies.join(", ")),
                text(&verdict.not_judged.keys().cloned().collect::<Vec<_>>().join(", ")),
                Field::Number((meta.difficulty > 0).then(|| meta.difficulty.into())),
                text(if meta.hunted { "yes" } else { "" }),
                Field::Number(Some(verdict.millis as f64 / 1000.0)),
            ];
            let tags = tags.iter().map(|&tag| text(meta.tags.get(tag).map_or("", String::as_str)));
            let scores = metrics().map(|name| Field::Number(scores.get(name).and_then(|metric| metric.value())));
            visit(row.into_iter().chain(tags).chain(scores).collect())
        })
    })
}

/// The one thing that the user says, whole; where there is more to a case than that, its title.
fn question(case: &Case) -> &str {
    match case.plan.steps.as_slice() {
        [Step::Say(question)] => question,
        _ => &case.meta.title,
    }
}

pub fn write_csv(journal: &Journal, store: &Store, out: &mut dyn Write) -> Result<()> {
    let summary = Summary::of(journal, store)?;
    // Without this mark, Excel reads UTF-8 as the local code page.
    out.write_all("\u{feff}".as_bytes())?;
    let mut quoting = csv::QuoteStyle::Necessary;
    each_row(journal, &summary, |row| {
        // Below the header all text is quoted, so that a reader who splits at semicolons finds no formula either.
        let style = std::mem::replace(&mut quoting, csv::QuoteStyle::NonNumeric);
        let mut line =
            csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).quote_style(style).from_writer(vec![]);
        line.write_record(row.into_iter().map(|field| match field {
            Field::Text(text) => without_formula(text),
            Field::Number(number) => number.map(|number| number.to_string()).unwrap_or_default(),
        }))?;
        Ok(out.write_all(&line.into_inner()?)?)
    })
}

fn without_formula(text: String) -> String {
    let is_live =
        text.starts_with(['\t', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_live { format!("'{text}") } else { text }
}

pub fn write_xlsx(journal: &Journal, store: &Store, out: &mut dyn Write) -> Result<()> {
    let summary = Summary::of(journal, store)?;
    let mut book = Workbook::new();
    trials_sheet(book.add_worksheet(), journal, &summary)?;
    category_sheet(book.add_worksheet(), &summary)?;
    Ok(out.write_all(&book.save_to_buffer()?)?)
}

fn trials_sheet(sheet: &mut Worksheet, journal: &Journal, summary: &Summary) -> Result<()> {
    let body = Format::new().set_text_wrap().set_align(FormatAlign::Top);
    let (bold, passed, failed) =
        (Format::new().set_bold(), body.clone().set_font_color("#0B7A6B"), body.clone().set_font_color("#C4262E"));
    sheet.set_name("Trials")?.set_freeze_panes(1, 0)?;
    for (column, (_, width)) in (0..).zip(COLUMNS) {
        sheet.set_column_width(column, width)?;
    }
    let (mut rows, mut last_column) = (0, 0);
    each_row(journal, summary, |row| {
        for (column, field) in (0..).zip(row) {
            last_column = column;
            let format = match &field {
                _ if rows == 0 => &bold,
                Field::Text(outcome) if column == 2 && outcome == "passed" => &passed,
                Field::Text(outcome) if column == 2 && outcome == "failed" => &failed,
                _ => &body,
            };
            let written = match field {
                Field::Text(text) => sheet.write_string_with_format(rows, column, text, format),
                Field::Number(Some(number)) => sheet.write_number_with_format(rows, column, number, format),
                Field::Number(None) => continue,
            };
            written.context("the run does not fit in a workbook. Use --format csv")?;
        }
        rows += 1;
        Ok(())
    })?;
    sheet.autofilter(0, 0, rows - 1, last_column)?;
    Ok(())
}

/// By the cases' own categories, or where they have none, by those of the policies.
fn category_sheet(sheet: &mut Worksheet, summary: &Summary) -> Result<()> {
    let of_cases = summary.tags.in_order().into_iter().find(|(tag, _)| *tag == "category");
    let mut rates: Vec<(&str, &Rate)> = match of_cases {
        Some((_, values)) => values.in_order().into_iter().map(|(name, slice)| (name, &slice.rate)).collect(),
        None => summary.categories.in_order(),
    };
    rates.push(("All trials", &summary.rate));
    let (name, passed) = if of_cases.is_some() { ("category", "passed") } else { ("policy category", "kept") };
    let (bold, percent) = (Format::new().set_bold(), Format::new().set_num_format("0%"));
    sheet.set_name("By category")?.set_column_width(0, 28)?.set_column_range_width(1, 5, 13)?;
    sheet.write_row_with_format(0, 0, [name, passed, "scored", "rate", "interval from", "interval to"], &bold)?;
    for (row, (category, rate)) in (1..).zip(rates) {
        sheet.write_string(row, 0, clip(&inert(category), MAX_CHARACTERS))?;
        sheet.write_row(row, 1, [rate.passed as f64, rate.scored as f64])?;
        if let Some((share, (low, high))) = rate.share().zip(rate.interval()) {
            sheet.write_row_with_format(row, 3, [share, low, high], &percent)?;
        }
    }
    Ok(())
}
