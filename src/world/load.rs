//! Makes the base database from a pack's files.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, MAIN_DB};

use super::connection::PooledConnection;
use super::schema::Schema;
use super::statement::WORK_LIMIT;
use crate::data;
use crate::pack::{DatabaseSource, Pack};

/// Each stage of loading may take this many steps, and this many more for each byte of its data.
const STEPS_PER_STAGE: i64 = 3 * WORK_LIMIT;
const STEPS_PER_BYTE: i64 = 100;
const MAX_DATABASE_BYTES: i64 = 1 << 30;
/// SQLite's default.
const PAGE_BYTES: i64 = 4096;
/// The bytes of a SQLite file's header that say how it is journalled, and their value for "without a write-ahead log".
const JOURNAL_FORMAT_BYTES: std::ops::Range<usize> = 18..20;
const ROLLBACK_JOURNAL: u8 = 1;

/// The database that every trial starts from.
pub struct BaseDatabase {
    /// As a SQLite file would hold it.
    pub bytes: Arc<Vec<u8>>,
    /// The same with the indexes that redtape adds, if those have been chosen already.
    pub indexed: Option<Arc<Vec<u8>>>,
    pub schema: Schema,
    /// Notes for the user, such as what was dropped from a dump.
    pub notes: Vec<String>,
}

/// Loads the pack's `database`, and runs its `prepare`.
pub fn load(pack: &Pack) -> Result<BaseDatabase> {
    let mut connection = PooledConnection::empty(pack)?;
    restrict(&mut connection.sqlite)?;
    let mut notes = match &pack.database {
        Some(DatabaseSource::Path(path)) => {
            let bytes = if data::is_server_url(path) { MAX_DATABASE_BYTES } else { size_on_disk(path) };
            connection.set_budget(budget_for(bytes));
            data::load_database(&mut connection.sqlite, path)?
        }
        Some(DatabaseSource::Script(script)) => {
            connection.set_budget(budget_for(script.sql.len() as i64));
            data::load_script(&mut connection.sqlite, &script.name, &script.sql)?
        }
        None => Vec::new(),
    };
    if let Some(script) = &pack.prepare {
        connection.set_budget(budget_for(size_in_memory(&connection.sqlite)?));
        notes.extend(data::load_script(&mut connection.sqlite, &script.name, &script.sql)?);
    }
    connection.set_budget(budget_for(size_in_memory(&connection.sqlite)?));
    let schema = Schema::read(&connection.sqlite)?;
    let bytes = serialize(&mut connection.sqlite)?;
    Ok(BaseDatabase { bytes: Arc::new(bytes), indexed: None, schema, notes })
}

/// A user's script may build what it likes, but may not touch a file or lift a limit.
fn restrict(sqlite: &mut Connection) -> Result<()> {
    let max_pages = MAX_DATABASE_BYTES / PAGE_BYTES;
    sqlite.execute_batch(&format!("PRAGMA foreign_keys = OFF; PRAGMA max_page_count = {max_pages}"))?;
    sqlite.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    sqlite.authorizer(Some(|context: AuthContext| match context.action {
        AuthAction::Attach { .. } | AuthAction::Function { function_name: "load_extension" } => Authorization::Deny,
        AuthAction::Pragma { pragma_name, .. } if lifts_a_limit(pragma_name) => Authorization::Ignore,
        _ => Authorization::Allow,
    }))?;
    Ok(())
}

fn lifts_a_limit(pragma: &str) -> bool {
    let pragma = pragma.to_lowercase();
    ["temp_store", "directory", "heap_limit", "max_page_count"].iter().any(|part| pragma.contains(part))
}

fn budget_for(bytes: i64) -> i64 {
    STEPS_PER_STAGE + bytes * STEPS_PER_BYTE
}

/// The size of a file, or of a folder and the files directly in it.
fn size_on_disk(path: &Path) -> i64 {
    let mut paths = vec![path.to_owned()];
    if let Ok(entries) = std::fs::read_dir(path) {
        paths.extend(entries.flatten().map(|entry| entry.path()));
    }
    paths.iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len() as i64).sum()
}

fn size_in_memory(sqlite: &Connection) -> Result<i64> {
    let pages: i64 = sqlite.query_row("SELECT page_count FROM pragma_page_count", [], |row| row.get(0))?;
    Ok(pages * PAGE_BYTES)
}

fn serialize(sqlite: &mut Connection) -> Result<Vec<u8>> {
    // This write also gives an empty database its first page.
    sqlite.execute_batch("PRAGMA application_id = 0")?;
    let mut bytes = sqlite.serialize(MAIN_DB)?.to_vec();
    // A copy of a database with a write-ahead log says so in its header, and SQLite would then look for that log.
    if let Some(format) = bytes.get_mut(JOURNAL_FORMAT_BYTES) {
        format.fill(ROLLBACK_JOURNAL);
    }
    Ok(bytes)
}
