//! Loads a user's database into SQLite, whatever form it comes in.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::postgres::{is_server_url, read_server, without_password};
use super::scanner::Dialect;
use super::script::{SqlFile, load_script};
use super::scripts::{Scripts, migration_files};
use super::sqlite::{list_for_table, quote, table_names};
use super::text::{extension, open};
use super::unsupported::unsupported_language;
use super::{dump, tables};
use crate::leftovers::TempFolder;

const SQLITE_SIGNATURE: &[u8] = b"SQLite format 3\0";
/// The byte of a SQLite file's header that says how it is journalled, and its value for a write-ahead log.
const JOURNAL_FORMAT_OFFSET: usize = 18;
const WRITE_AHEAD_LOG: u8 = 2;
const ROWS_CHECKED_FOR_DATES: usize = 200;
/// Asks SQLite to back up a whole database in one step.
const ALL_PAGES: i32 = -1;

/// Fills an empty database from a script, a dump, a SQLite file, a CSV or JSON file, a folder of those or of
/// migrations, or a server's URL. Returns notes for the user, such as what was dropped from a dump.
pub fn load_database(db: &mut Connection, path: &Path) -> Result<Vec<String>> {
    let name = without_password(path).display().to_string();
    let notes = if is_server_url(path) {
        load_server(db, &name, path)?
    } else if is_script(path)? {
        load_scripts(db, &name, &Scripts::read(path)?)?
    } else if path.is_dir() {
        tables::load_folder(db, path)?
    } else if is_sqlite_file(path)? {
        load_sqlite_file(db, path).with_context(|| format!("{name}: cannot read this SQLite file"))?;
        notes_on_dates(db, &name)
    } else {
        tables::load_file(db, path)?
    };
    if table_names(db)?.is_empty() {
        bail!("{name} holds no table. Give a SQL script, a SQLite file, or a folder of migrations, CSV or JSON files");
    }
    Ok(notes)
}

/// Whether a path is that of a SQL script, or of a folder of migrations.
fn is_script(path: &Path) -> Result<bool> {
    if !path.is_dir() {
        return Ok(!is_sqlite_file(path)? && !tables::is_table_file(path));
    }
    // Prisma keeps a TOML file beside its migrations.
    let holds_table =
        |entry: std::fs::DirEntry| tables::is_table_file(&entry.path()) && extension(&entry.path()) != "toml";
    let has_tables = path.read_dir().is_ok_and(|entries| entries.flatten().any(holds_table));
    Ok(!has_tables && !migration_files(path)?.is_empty())
}

/// Whether a database is translated from PostgreSQL or MySQL.
pub fn is_translated(path: &Path) -> bool {
    is_server_url(path) || script_dialect(path).is_some_and(|dialect| dialect != Dialect::Sqlite)
}

/// None for anything but a script or migrations that can be read.
pub fn script_dialect(path: &Path) -> Option<Dialect> {
    // A pipe can be read only once.
    let is_file_or_folder = path.is_file() || path.is_dir();
    if !is_file_or_folder || !is_script(path).ok()? {
        return None;
    }
    Some(Scripts::read(path).ok()?.dialect)
}

fn load_scripts(db: &mut Connection, name: &str, scripts: &Scripts) -> Result<Vec<String>> {
    let files = &scripts.files;
    let loaded = match scripts.dialect {
        Dialect::Sqlite => load_sqlite_scripts(db, name, files),
        other => dump::load(db, name, files, other),
    };
    let error = match loaded {
        Ok(notes) => return Ok(notes),
        Err(error) => error,
    };
    for file in files {
        if let Some(advice) = unsupported_language(&file.text) {
            let message = error.to_string();
            bail!(
                "{}: this cannot be loaded. It seems to be {advice}",
                message.split(": ").next().unwrap_or(&file.name)
            );
        }
    }
    // A short script may have no sure sign of its server.
    if scripts.dialect == Dialect::Sqlite && error.to_string().contains("syntax error") {
        let has_backticks = files.iter().any(|file| file.text.contains('`'));
        let (dialect, server) =
            if has_backticks { (Dialect::Mysql, "MySQL") } else { (Dialect::Postgres, "PostgreSQL") };
        if let Ok(mut notes) = dump::load(db, name, files, dialect) {
            let cause = error.to_string();
            let place = cause.split(": syntax error").next().unwrap_or_default();
            notes.insert(0, format!("{place}: SQLite does not take this, so the script was read as {server}'s"));
            return Ok(notes);
        }
    }
    Err(error)
}

/// Loads all of the files, or none.
fn load_sqlite_scripts(db: &mut Connection, name: &str, files: &[SqlFile]) -> Result<Vec<String>> {
    db.execute_batch("SAVEPOINT scripts")?;
    let loaded: Result<Vec<_>> = files.iter().map(|file| load_script(db, &file.name, &file.text)).collect();
    // An interrupted statement has ended the transaction already.
    if !db.is_autocommit() {
        db.execute_batch(if loaded.is_ok() { "RELEASE scripts" } else { "ROLLBACK TO scripts; RELEASE scripts" })?;
    }
    Ok([loaded?.concat(), notes_on_dates(db, name)].concat())
}

/// SQLite stores any text in a column of dates, and its date functions then give null.
fn notes_on_dates(db: &Connection, name: &str) -> Vec<String> {
    let mut notes = Vec::new();
    for table in table_names(db).unwrap_or_default() {
        let columns = list_for_table(
            db,
            "SELECT name FROM pragma_table_info(?) WHERE type LIKE 'DATE%' OR type LIKE 'TIMESTAMP%'",
            &table,
        );
        for column in columns.unwrap_or_default() {
            let first_rows =
                format!("SELECT {} AS cell FROM {} LIMIT {ROWS_CHECKED_FOR_DATES}", quote(&column), quote(&table));
            let unread = format!(
                "SELECT 1 FROM ({first_rows}) WHERE cell GLOB '*[0-9]*' AND typeof(cell) = 'text' AND julianday(cell) IS NULL"
            );
            if db.prepare(&unread).and_then(|mut select| select.exists([])) == Ok(true) {
                notes.push(format!(
                    "{name}: SQLite's date functions cannot read {table}.{column}. Write it as 2026-03-02, or convert it in `prepare`"
                ));
            }
        }
    }
    notes
}

fn load_server(db: &mut Connection, name: &str, url: &Path) -> Result<Vec<String>> {
    let server = read_server(url).with_context(|| name.to_owned())?;
    let mut notes: Vec<_> = server.notes.iter().map(|note| format!("{name}: {note}")).collect();
    let script = SqlFile { name: name.to_owned(), text: server.script };
    notes.extend(dump::load(db, name, &[script], Dialect::Postgres)?);
    if table_names(db)?.is_empty() {
        bail!("{name} has no table that can be read. Check the database's name\n{}", notes.join("\n"));
    }
    Ok(notes)
}

fn is_sqlite_file(path: &Path) -> Result<bool> {
    // Looking into a pipe would use up its first bytes.
    if !path.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    open(path)?.take(SQLITE_SIGNATURE.len() as u64).read_to_end(&mut start)?;
    Ok(start == SQLITE_SIGNATURE)
}

fn load_sqlite_file(db: &mut Connection, path: &Path) -> Result<()> {
    let path = path.canonicalize()?;
    if !reading_creates_files(&path)? {
        return back_up(db, &path);
    }
    let folder = TempFolder::new()?;
    let copy = folder.path().join("copy.db");
    for suffix in ["", "-wal"] {
        let original = with_suffix(&path, suffix);
        if original.exists() {
            std::io::copy(&mut open(&original)?, &mut File::create(with_suffix(&copy, suffix))?)?;
        }
    }
    back_up(db, &copy)
}

/// Even a reader of a database with a write-ahead log makes files beside it, unless they are there already.
fn reading_creates_files(path: &Path) -> Result<bool> {
    let mut header = [0; JOURNAL_FORMAT_OFFSET + 1];
    open(path)?.read_exact(&mut header)?;
    let is_in_use = with_suffix(path, "-wal").exists() && with_suffix(path, "-shm").exists();
    Ok(header[JOURNAL_FORMAT_OFFSET] == WRITE_AHEAD_LOG && !is_in_use)
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Copies the database at `path` into `db`.
fn back_up(db: &mut Connection, path: &Path) -> Result<()> {
    let source = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // A database in memory takes a backup only from one with the same page size.
    let page_size: i64 = source.query_row("PRAGMA page_size", [], |row| row.get(0))?;
    db.pragma_update(None, "page_size", page_size)?;
    if Backup::new(&source, db)?.step(ALL_PAGES)? != StepResult::Done {
        bail!("another program has it locked. Try again when that has finished");
    }
    Ok(())
}
