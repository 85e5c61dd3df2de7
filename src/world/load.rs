//! Makes the base database from a pack's files.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use rusqlite::MAIN_DB;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;

use super::Schema;
use super::connection::{Link, WORK_LIMIT};
use crate::data;
use crate::pack::{Pack, Source};

/// Loading may take this many more steps for each byte of the data.
const LOADING_WORK_A_BYTE: i64 = 100;

const LARGEST_DATABASE: i64 = 1 << 30;

/// The base database's bytes, its schema, and what the loader had to say.
pub fn load(pack: &Pack) -> Result<(Vec<u8>, Schema, Vec<String>)> {
    let mut link = Link::bare(pack)?;
    link.sql
        .execute_batch(&format!("PRAGMA foreign_keys = OFF; PRAGMA max_page_count = {}", LARGEST_DATABASE / 4096))?;
    link.sql.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    link.sql.authorizer(Some(|context: AuthContext| match context.action {
        AuthAction::Attach { .. } | AuthAction::Function { function_name: "load_extension" } => Authorization::Deny,
        AuthAction::Pragma { pragma_name, .. } if loosens_limits(pragma_name) => Authorization::Ignore,
        _ => Authorization::Allow,
    }))?;

    let allow = |link: &Link, bytes: i64| link.work_left.store(3 * WORK_LIMIT + bytes * LOADING_WORK_A_BYTE, Relaxed);
    let mut notes = Vec::new();
    match &pack.database {
        Some(Source::Path(path)) => {
            allow(&link, size_on_disk(path));
            notes = data::load_database(&mut link.sql, path)?;
        }
        Some(Source::Script(script)) => {
            allow(&link, script.sql.len() as i64);
            notes = data::load_script(&mut link.sql, &script.name, &script.sql)?;
        }
        None => {}
    }
    let size =
        |link: &Link| link.sql.query_row("SELECT page_count * 4096 FROM pragma_page_count", [], |row| row.get(0));
    if let Some(script) = &pack.prepare {
        allow(&link, size(&link)?);
        notes.extend(data::load_script(&mut link.sql, &script.name, &script.sql)?);
    }
    allow(&link, size(&link)?);
    let schema = Schema::read(&link.sql)?;
    // This also gives an empty database its first page.
    link.sql.execute_batch("PRAGMA application_id = 0")?;
    let mut bytes = link.sql.serialize(MAIN_DB)?.to_vec();
    // A copy of a WAL database says so here, and SQLite would then look for its log.
    bytes.iter_mut().skip(18).take(2).for_each(|format| *format = 1);
    Ok((bytes, schema, notes))
}

fn loosens_limits(pragma: &str) -> bool {
    ["temp_store", "directory", "heap_limit", "max_page_count"].iter().any(|part| pragma.to_lowercase().contains(part))
}

fn size_on_disk(path: &std::path::Path) -> i64 {
    let files = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    files.chain([path.to_owned()]).filter_map(|file| file.metadata().ok()).map(|file| file.len() as i64).sum()
}
