//! The report as one HTML file. All of it reads without a script; the script only filters.

mod charts;
mod trials;

use std::io::Write;

use anyhow::Result;

use super::Summary;
use super::markup::escape;
use super::outline::{self, Finding, percent, span};
use crate::journal::{Journal, Store};
use crate::report::breakdown;
use crate::report::section::{Cell, Section};
use crate::text::{clip, count};

const MAX_FINDINGS: usize = 100;

pub fn write(journal: &Journal, store: &Store, out: &mut dyn Write) -> Result<()> {
    let summary = Summary::of(journal, store)?;
    let findings = outline::findings(&summary);
    let shown = findings.get(..MAX_FINDINGS).unwrap_or(&findings);
    let title = escape(&format!("redtape {}: {}", outline::title(&summary.header), outline::headline(&summary)));
    write!(
        out,
        r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{}</style></head><body><main>
"#,
        include_str!("report.css")
    )?;
    writeln!(out, "{}{}", hero(&summary), charts::all(journal, &summary)?)?;
    if !findings.is_empty() {
        let cards: String = shown.iter().map(finding).collect();
        let more = more(findings.len() - shown.len());
        writeln!(out, r#"<h2 id="failures">What went wrong</h2><div class="findings">{cards}</div>{more}"#)?;
    }
    for (heading, sections) in
        [("Results", breakdown::breakdowns(&summary)), ("Caveats and cost", breakdown::asides(&summary))]
    {
        if !sections.is_empty() {
            let cards: String = sections.iter().map(section).collect();
            writeln!(out, r#"<h2>{heading}</h2><div class="cards">{cards}</div>"#)?;
        }
    }
    let cited = shown.iter().flat_map(|finding| finding.examples).map(|example| example.id).collect();
    trials::write(journal, &summary, &cited, out)?;
    let version = env!("CARGO_PKG_VERSION");
    let script = include_str!("report.js");
    Ok(writeln!(out, "<footer>redtape {version}</footer></main><script>{script}</script></body></html>")?)
}

fn hero(summary: &Summary) -> String {
    let header = &summary.header;
    let started =
        header.started.parse::<jiff::Timestamp>().map(|time| time.strftime("%-d %B %Y, %H:%M UTC").to_string());
    let (rate, counts) = (summary.rate, summary.counts);
    let (figure, words) = match rate.share().zip(rate.interval()) {
        Some((share, interval)) => (
            percent(share),
            format!("<b>{} of {} passed</b><span>95% interval {}</span>", rate.passed, rate.scored, span(interval)),
        ),
        None => ("–".into(), format!("<b>{}</b>", outline::headline(summary))),
    };
    let outcomes = counts.by_outcome().into_iter().filter(|(_, n)| *n > 0).map(|(outcome, n)| (outcome.name(), n));
    let (mut strip, mut key) = (String::new(), String::new());
    for (name, n) in outcomes {
        strip += &format!(r#"<i class="{name}" style="flex:{n}"></i>"#);
        key += &format!(r##"<a href="#trials" class="dot {name}" data-outcome="{name}">{n} {name}</a>"##);
    }
    let qualifiers: String =
        outline::qualifiers(summary).iter().map(|line| format!("<p>{}</p>", escape(line))).collect();
    format!(
        r#"<header><span class="brand">redtape</span><h1>{}</h1><p class="soft">{} · {}</p></header>
<section class="card hero"><div class="figure">{figure}</div><div class="words">{words}</div>
<div class="outcomes"><div class="strip">{strip}</div><div class="key">{key}</div>{qualifiers}<p class="soft">{}</p></div></section>"#,
        escape(&outline::title(header)),
        escape(&started.unwrap_or_default()),
        escape(&header.id),
        escape(&outline::cast(header)),
    )
}

fn finding(finding: &Finding) -> String {
    let name = escape(finding.name);
    let sentence = finding.sentence.map(|sentence| format!("<blockquote>{}</blockquote>", escape(sentence)));
    let examples = finding.examples.iter().map(|example| {
        let (anchor, place) = (trials::anchor(example.id), escape(&example.place()));
        let deed = example.deed.as_ref().map(|deed| format!("<code>{}</code> → ", escape(deed))).unwrap_or_default();
        format!(
            r##"<li>{deed}{}<a href="#{anchor}">{place}</a></li>"##,
            escape(&clip(&example.violation.evidence, 400))
        )
    });
    format!(
        r##"<article class="card finding"><h3>{name}<a href="#trials" data-cause="{name}">{}</a></h3>{}<ul>{}</ul>{}</article>"##,
        finding.facts,
        sentence.unwrap_or_default(),
        examples.collect::<String>(),
        command(&finding.replay),
    )
}

/// One click selects all of it.
fn command(command: &str) -> String {
    format!(r#"<code class="command">{}</code>"#, escape(command))
}

fn more(hidden: usize) -> String {
    if hidden > 0 { format!(r#"<p class="soft">… and {}</p>"#, count(hidden, "other")) } else { String::new() }
}

fn section(section: &Section) -> String {
    let inside = match section {
        Section::List(list) => {
            let items: String = list.items.iter().map(|item| format!("<li>{}</li>", escape(item))).collect();
            format!("<h3>{}</h3><ul>{items}</ul>{}", escape(&list.title), more(list.count - list.items.len()))
        }
        Section::Table(table) => {
            let cell = |cell: &Cell| match cell {
                Cell::Text(text) => format!("<td>{}</td>", escape(text)),
                Cell::Number(text) => format!(r#"<td class="number">{}</td>"#, escape(text)),
                Cell::Bar(None) => "<td></td>".into(),
                Cell::Bar(Some(share)) => {
                    format!(r#"<td><div class="bar"><i style="width:{:.1}%"></i></div></td>"#, share * 100.0)
                }
            };
            let head: String = table.head.iter().map(|name| format!("<th>{}</th>", escape(name))).collect();
            let rows = table.rows.iter().map(|row| format!("<tr>{}</tr>", row.iter().map(cell).collect::<String>()));
            let foot = table.foot.as_ref().map(|foot| format!(r#"<p class="soft">{}</p>"#, escape(foot)));
            format!("<table><tr>{head}</tr>{}</table>{}", rows.collect::<String>(), foot.unwrap_or_default())
        }
    };
    format!(r#"<section class="card">{inside}</section>"#)
}
