//! What commands print: results on stdout, and all else on stderr.

use std::io::{IsTerminal, Write};

use anyhow::Result;

use crate::journal::{Journal, Store};
use crate::report::{self, Screen, Summary};
use crate::text::inert;
use crate::types::Spend;

/// Writes to stdout. A reader that stops early, as `head` does, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let is_closed_pipe = |cause: &(dyn std::error::Error + 'static)| {
        let direct = cause.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
        let kind = direct.or_else(|| cause.downcast_ref::<serde_json::Error>()?.io_error_kind());
        kind == Some(std::io::ErrorKind::BrokenPipe)
    };
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    match write(&mut out).and_then(|()| Ok(out.flush()?)) {
        Err(error) if error.chain().any(is_closed_pipe) => Ok(()),
        other => other,
    }
}

/// Prints text for a person on stdout.
pub fn print_text(text: &str) -> Result<()> {
    print(|out| Ok(writeln!(out, "{}", inert(text.trim_end()))?))
}

pub fn print_json(document: &impl serde::Serialize) -> Result<()> {
    print(|out| {
        serde_json::to_writer(&mut *out, document)?;
        Ok(writeln!(out)?)
    })
}

/// Tells the user something on stderr.
pub fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{}", inert(&line.to_string()));
}

/// Prints a run on stdout: as JSON, or as its summary, wrapped and in colour where that is a terminal.
/// `model_calls` is what this process sent; with None, the JSON gives what all that worked on the run did.
pub fn show_run(journal: &Journal, as_json: bool, model_calls: Option<&Spend>) -> Result<Summary> {
    let summary = Summary::of(journal, &Store::default())?;
    print(|out| match as_json {
        true => report::write_json(journal, &summary, model_calls, out),
        false => Ok(out.write_all(report::summary_text(&summary, screen()).as_bytes())?),
    })?;
    Ok(summary)
}

pub fn screen() -> Screen {
    if !std::io::stdout().is_terminal() {
        return Screen::default();
    }
    let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let columns = crossterm::terminal::size().ok().map(|(columns, _)| usize::from(columns));
    Screen { colour: !refused && !is_dumb, width: columns.filter(|&columns| columns > 0).map(|n| n.min(120)) }
}
