//! The summary as a pull request comment.

use super::outline::{self, Finding};
use super::section::{Cell, Section};
use super::text::bar;
use super::{Summary, breakdown};
use crate::text::{clip, count, inert, one_line};
use crate::types::Outcome;

/// GitHub takes 65,536 characters in a comment.
const MAX_BYTES: usize = 60_000;
const MAX_FINDINGS: usize = 10;
const MAX_ROWS: usize = 40;

pub fn markdown(summary: &Summary) -> String {
    let header = &summary.header;
    let mark = match summary.counts.overall() {
        Outcome::Passed => '✅',
        Outcome::Failed => '❌',
        _ => '❔',
    };
    let mut blocks = vec![
        format!("## {mark} redtape {}", escape(&outline::title(header))),
        format!("**{}**", escape(&outline::headline(summary))),
        bullets(outline::qualifiers(summary).iter()),
        format!("<sub>{} · {}</sub>", escape(&header.id), escape(&outline::cast(header))),
    ];
    let findings = outline::findings(summary);
    blocks.extend(findings.iter().take(MAX_FINDINGS).map(finding));
    if let Some(more @ 1..) = findings.len().checked_sub(MAX_FINDINGS) {
        blocks.push(format!("… and {}.", count(more, "more cause")));
    }
    blocks.extend(breakdown::breakdowns(summary).iter().chain(&breakdown::asides(summary)).map(folded));

    let mut text = String::new();
    for block in blocks.iter().filter(|block| !block.is_empty()) {
        if text.len() + block.len() > MAX_BYTES {
            return text + "The rest does not fit in a comment. The HTML report has it.\n";
        }
        text.extend([block, "\n\n"]);
    }
    text
}

fn finding(finding: &Finding) -> String {
    let mut parts = vec![format!("### {} · {}", escape(finding.name), finding.facts)];
    parts.extend(finding.sentence.map(|sentence| format!("> {}", escape(sentence))));
    let examples = finding.examples.iter();
    parts.push(bullets(examples.map(|example| format!("{}: {}", example.place(), example.proof()))));
    // No line can close the fence, for the only one inside it starts with the program's name.
    parts.push(format!("```sh\n{}\n```", inert(&one_line(&finding.replay))));
    parts.join("\n\n")
}

fn folded(section: &Section) -> String {
    let (title, body, hidden) = match section {
        Section::List(list) => {
            (&*list.title, bullets(list.items.iter().take(MAX_ROWS)), list.count - list.items.len().min(MAX_ROWS))
        }
        Section::Table(table) => {
            let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
            let rule = |cell: &Cell| if matches!(cell, Cell::Number(_)) { "--:".into() } else { "---".into() };
            let cell = |cell: &Cell| match cell {
                Cell::Text(text) | Cell::Number(text) => escape(&clip(text, 80)),
                Cell::Bar(share) => share.map(bar).map(|(full, empty)| full + &empty).unwrap_or_default(),
            };
            let mut body = row(table.head.iter().map(|name| escape(name)).collect());
            body += &row(table.rows.iter().take(1).flatten().map(rule).collect());
            body.extend(table.rows.iter().take(MAX_ROWS).map(|cells| row(cells.iter().map(cell).collect())));
            body.extend(table.foot.iter().map(|foot| format!("\n{}\n", escape(foot))));
            (table.head.first().map_or("", String::as_str), body, table.rows.len().saturating_sub(MAX_ROWS))
        }
    };
    let more = if hidden > 0 { format!("\n\n… and {hidden} more") } else { String::new() };
    let title = super::markup::escape(&one_line(&clip(title, 200)));
    format!("<details><summary>{title}</summary>\n\n{}{more}\n\n</details>", body.trim_end())
}

fn bullets(items: impl Iterator<Item = impl AsRef<str>>) -> String {
    items.map(|item| format!("- {}", escape(item.as_ref()))).collect::<Vec<_>>().join("\n")
}

/// One line that makes no markup, no link and no mention.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in inert(&clip(&one_line(text), 400)).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' | '#' => escaped.extend(['\\', c, '\u{200b}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", ":\\/\\/").replace("www.", "www\\.")
}
