//! Translates PostgreSQL and MySQL scripts and dumps to SQLite. What cannot be translated is dropped, with a note.
//!
//! A dump adds its constraints last, and SQLite takes them only with the table. So it is read in two passes: `define`
//! gathers what is said of each table, and once those have been created, `fill` adds the rows, indexes and views.

mod create;
mod define;
mod dialect;
mod fill;
mod loader;
mod nodes;
mod table;
#[cfg(test)]
mod tests;
mod translate;

use anyhow::{Result, anyhow};
use rusqlite::Connection;

use super::scanner::Dialect;
use super::script::MAX_LINE_CHARS;
use super::split::{Statement, statements};
use crate::text::truncate;
use define::Pass;
pub use dialect::dialect_of;
use loader::DumpLoader;

/// Loads `script`, which came from the file `name`. Returns notes on what was dropped.
pub fn load(db: &mut Connection, name: &str, script: &str, dialect: Dialect) -> Result<Vec<String>> {
    let transaction = db.savepoint()?;
    let mut loader = DumpLoader::new(&transaction, dialect);
    let mut second_pass = Vec::new();
    for statement in statements(script, dialect) {
        if loader.define(&statement).map_err(|error| at_line(name, &statement, &error))? == Pass::Second {
            second_pass.push(statement);
        }
    }
    let mut notes = loader.create_tables(name)?;
    for statement in &second_pass {
        loader.fill(statement).map_err(|error| at_line(name, statement, &error))?;
    }
    loader.normalize_values();
    loader.note_hidden_objects(script);
    notes.extend(loader.notes_on_dropped(name));
    transaction.commit()?;
    Ok(notes)
}

fn at_line(file: &str, statement: &Statement, error: &anyhow::Error) -> anyhow::Error {
    let first_line = statement.sql.lines().next().unwrap_or_default();
    anyhow!("{file}:{}: {error:#}\n    {}", statement.line, truncate(first_line, MAX_LINE_CHARS))
}
