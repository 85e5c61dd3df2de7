//! Has an exported file note which rows of its large tables are written, so that they need not be read through.

use anyhow::Result;
use rusqlite::Connection;

use super::schema::{Schema, Table};
use crate::data::{quote, text_literal};
use crate::types::RowWrite;

const LOG: &str = "redtape_written";
/// Each kind of write, with the versions of its row whose ids are noted.
const EVENTS: [(&str, &[&str]); 3] = [("INSERT", &["NEW"]), ("UPDATE", &["OLD", "NEW"]), ("DELETE", &["OLD"])];

/// `state` holds the writes that the file has had already.
pub fn install(file: &Connection, schema: &Schema, state: &[RowWrite]) -> Result<()> {
    for table in &schema.tables {
        let Some(rowid) = logged_rowid(table) else { continue };
        // It has no key, since a trigger's own way with a conflict gives way to that of the statement that fired it.
        file.execute_batch(&format!("CREATE TABLE IF NOT EXISTS {LOG} (name, id)"))?;
        let name = text_literal(&table.name);
        for (event, versions) in EVENTS {
            let rows: Vec<_> = versions.iter().map(|version| format!("({name}, {version}.{rowid})")).collect();
            file.execute_batch(&format!(
                "CREATE TRIGGER {} AFTER {event} ON {} BEGIN INSERT INTO {LOG} VALUES {}; END",
                quote(&format!("{LOG} {event} {}", table.name)),
                quote(&table.name),
                rows.join(", ")
            ))?;
        }
        let writes = state.iter().filter(|write| write.table == table.name);
        for row in writes.flat_map(|write| write.old.iter().chain(&write.new)) {
            file.execute(&format!("INSERT INTO {LOG} VALUES ({name}, ?)"), [row[0].as_i64()])?;
        }
    }
    Ok(())
}

/// A `WHERE` clause for the rows that may have changed. None if any may have.
pub fn written_rows(file: &Connection, table: &Table) -> Result<Option<String>> {
    let Some(rowid) = logged_rowid(table) else { return Ok(None) };
    // A table that was dropped and made again has lost its triggers.
    let triggers = format!("SELECT count(*) FROM sqlite_schema WHERE tbl_name = ? AND name GLOB '{LOG} *'");
    if file.query_row(&triggers, [&table.name], |row| row.get::<_, i64>(0))? != EVENTS.len() as i64 {
        return Ok(None);
    }
    let ids = format!("SELECT coalesce(group_concat(DISTINCT CAST(id AS INTEGER)), '') FROM {LOG} WHERE name = ?");
    let ids: String = file.query_row(&ids, [&table.name], |row| row.get(0))?;
    Ok(Some(format!("WHERE {rowid} IN ({ids})")))
}

pub fn has_unique_index(file: &Connection, table: &Table) -> Result<bool> {
    Ok(file.prepare("SELECT 1 FROM pragma_index_list(?) WHERE \"unique\"")?.exists([&table.name])?)
}

fn logged_rowid(table: &Table) -> Option<&'static str> {
    table.rowid.filter(|_| table.is_large)
}
