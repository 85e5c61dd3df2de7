//! The summary as a pull request comment.

use super::section::{Cell, List, Section, Table, TextBar};
use super::summary::Summary;
use super::wording::{self, Finding};
use super::{breakdown, markup};
use crate::text::{count, one_line, terminal_safe, truncate};
use crate::types::Outcome;

/// GitHub takes 65,536 characters in a comment.
const MAX_BYTES: usize = 60_000;
const MAX_FINDINGS: usize = 10;
/// The most rows of a table, or items of a list.
const MAX_ROWS: usize = 40;
const MAX_CELL_CHARS: usize = 80;
const MAX_TITLE_CHARS: usize = 200;
const MAX_LINE_CHARS: usize = 400;
/// After `@` or `#`, this keeps GitHub from seeing a mention or a reference to an issue.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

pub fn markdown(summary: &Summary) -> String {
    let mut blocks = opening_blocks(summary);
    let findings = wording::findings(summary);
    blocks.extend(findings.iter().take(MAX_FINDINGS).map(finding_block));
    if findings.len() > MAX_FINDINGS {
        blocks.push(format!("… and {}.", count(findings.len() - MAX_FINDINGS, "more cause")));
    }
    blocks.extend(breakdown::results(summary).iter().map(section_block));
    blocks.extend(breakdown::caveats_and_cost(summary).iter().map(section_block));
    join_blocks_that_fit(&blocks)
}

fn join_blocks_that_fit(blocks: &[String]) -> String {
    let mut text = String::new();
    for block in blocks.iter().filter(|block| !block.is_empty()) {
        if text.len() + block.len() > MAX_BYTES {
            return text + "The rest does not fit in a comment. The HTML report has it.\n";
        }
        text.push_str(block);
        text.push_str("\n\n");
    }
    text
}

fn opening_blocks(summary: &Summary) -> Vec<String> {
    let header = &summary.header;
    let mark = match summary.counts.overall() {
        Outcome::Passed => '✅',
        Outcome::Failed => '❌',
        _ => '❔',
    };
    vec![
        format!("## {mark} redtape {}", escape(&wording::run_title(header))),
        format!("**{}**", escape(&wording::headline(summary))),
        bullets(&wording::qualifiers(summary)),
        format!("<sub>{} · {}</sub>", escape(&header.id), escape(&wording::settings_line(header))),
    ]
}

fn finding_block(finding: &Finding) -> String {
    let mut parts = vec![format!("### {} · {}", escape(finding.cause), finding.facts)];
    if let Some(sentence) = finding.sentence {
        parts.push(format!("> {}", escape(sentence)));
    }
    let examples: Vec<_> =
        finding.examples.iter().map(|example| format!("{}: {}", example.location(), example.proof())).collect();
    parts.push(bullets(&examples));
    // No line can close the fence, since the only line inside it starts with the program's name.
    parts.push(format!("```sh\n{}\n```", terminal_safe(&one_line(&finding.replay))));
    parts.join("\n\n")
}

fn section_block(section: &Section) -> String {
    match section {
        Section::List(list) => list_block(list),
        Section::Table(table) => table_block(table),
    }
}

fn list_block(list: &List) -> String {
    let shown = &list.items[..list.items.len().min(MAX_ROWS)];
    folded(&list.title, &bullets(shown), list.count - shown.len())
}

fn table_block(table: &Table) -> String {
    let shown = &table.rows[..table.rows.len().min(MAX_ROWS)];
    let first_row = shown.first().map(Vec::as_slice).unwrap_or_default();
    let mut body = table_line(table.columns.iter().map(|name| escape(name)));
    body += &table_line(first_row.iter().map(alignment));
    for row in shown {
        body += &table_line(row.iter().map(cell_text));
    }
    if let Some(footnote) = &table.footnote {
        body += &format!("\n{}\n", escape(footnote));
    }
    let title = table.columns.first().map_or("", String::as_str);
    folded(title, &body, table.rows.len() - shown.len())
}

fn table_line(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
}

/// What goes under a column's name to align it.
fn alignment(cell: &Cell) -> String {
    match cell {
        Cell::Number(_) => "--:".into(),
        Cell::Text(_) | Cell::Bar(_) => "---".into(),
    }
}

fn cell_text(cell: &Cell) -> String {
    match cell {
        Cell::Text(text) | Cell::Number(text) => escape(&truncate(text, MAX_CELL_CHARS)),
        Cell::Bar(Some(share)) => {
            let bar = TextBar::new(*share);
            bar.filled + &bar.empty
        }
        Cell::Bar(None) => String::new(),
    }
}

/// A block that opens on a click. `hidden` is the number of rows that `body` leaves out.
fn folded(title: &str, body: &str, hidden: usize) -> String {
    let more = if hidden > 0 { format!("\n\n… and {hidden} more") } else { String::new() };
    let title = markup::escape(&one_line(&truncate(title, MAX_TITLE_CHARS)));
    format!("<details><summary>{title}</summary>\n\n{}{more}\n\n</details>", body.trim_end())
}

fn bullets(items: &[String]) -> String {
    items.iter().map(|item| format!("- {}", escape(item))).collect::<Vec<_>>().join("\n")
}

/// `text` as one line that makes no markup, no link and no mention.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in terminal_safe(&truncate(&one_line(text), MAX_LINE_CHARS)).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' | '#' => escaped.extend(['\\', c, ZERO_WIDTH_SPACE]),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", ":\\/\\/").replace("www.", "www\\.")
}
