//! Readers of the files that people bring: text, sheets and databases, however they were saved.
//!
//! Nothing here knows what a pack is, and only `edit` writes to a user's file.

mod cells;
mod documents;
mod dump;
mod edit;
mod json;
mod keys;
mod script;
mod search;
mod sheet;
mod split;
mod tables;
mod text;
mod tools;
mod workbook;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

pub use documents::{Documents, ending};
pub use edit::{Grid, HeldFile, SheetFile, unguarded};
pub use keys::*;
pub use script::load_script;
pub use search::{Index, denies, terms};
pub use sheet::*;
pub use text::{decode, read_text};
pub use tools::read_tools;

/// Fills an empty database from a script, a dump, a SQLite file, a CSV or JSON file, or a folder of those.
/// Returns notes for the user, such as what a dump lost.
pub fn load_database(db: &mut Connection, path: &Path) -> Result<Vec<String>> {
    let name = path.display().to_string();
    let notes = if path.is_dir() {
        tables::load_folder(db, path)?
    } else if is_sqlite_file(path)? {
        copy_sqlite_file(db, path).with_context(|| format!("{name}: cannot read this SQLite file"))?;
        Vec::new()
    } else if tables::is_table_file(path) {
        tables::load_file(db, path)?
    } else {
        let script = read_text(path)?;
        match dump::dialect_of(&script) {
            split::Dialect::Sqlite => load_script(db, &name, &script)?,
            other => dump::load(db, &name, &script, other)?,
        }
    };
    if table_names(db)?.is_empty() {
        bail!("{name} holds no table. Give a SQL script, a SQLite file, or a folder of CSV or JSON files");
    }
    Ok(notes)
}

/// `name` as a quoted SQL identifier.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The ordinary tables, in the order in which they were made.
pub fn table_names(db: &Connection) -> Result<Vec<String>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage AND substr(name, 1, 7) <> 'sqlite_'";
    Ok(db.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn is_sqlite_file(path: &Path) -> Result<bool> {
    // Peeking into a pipe would eat its first bytes.
    if !path.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    text::open(path)?.take(16).read_to_end(&mut start)?;
    Ok(start == b"SQLite format 3\0")
}

fn copy_sqlite_file(db: &mut Connection, path: &Path) -> Result<()> {
    let path = path.canonicalize()?;
    let beside = |path: &Path, suffix: &str| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        std::path::PathBuf::from(name)
    };
    let mut header = [0; 19];
    text::open(&path)?.read_exact(&mut header)?;
    let is_wal = header[18] == 2;
    let is_in_use = beside(&path, "-wal").exists() && beside(&path, "-shm").exists();
    // Even a reader of a WAL database makes files beside it, unless they are there already. So read a copy.
    let scratch = (is_wal && !is_in_use).then(tempfile::tempdir).transpose()?;
    let copy = scratch.as_ref().map(|folder| folder.path().join("copy.db"));
    if let Some(copy) = &copy {
        for suffix in ["", "-wal"].into_iter().filter(|suffix| beside(&path, suffix).exists()) {
            std::io::copy(&mut text::open(&beside(&path, suffix))?, &mut std::fs::File::create(beside(copy, suffix))?)?;
        }
    }
    let source = Connection::open_with_flags(copy.unwrap_or(path), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let page_size: i64 = source.query_row("PRAGMA page_size", [], |row| row.get(0))?;
    db.pragma_update(None, "page_size", page_size)?;
    if Backup::new(&source, db)?.step(-1)? != StepResult::Done {
        bail!("another program has it locked. Try again when that has finished");
    }
    Ok(())
}
