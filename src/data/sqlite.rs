//! Spells names and values as SQLite wants them, and lists a database's tables.

use anyhow::Result;
use rusqlite::Connection;

/// `name` as a quoted SQL identifier.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// `text` in single quotes. It must hold no NUL.
pub fn text_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn blob_literal(bytes: &[u8]) -> String {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("X'{hex}'")
}

/// The ordinary tables, in the order in which they were made.
pub fn table_names(db: &Connection) -> Result<Vec<String>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage AND substr(name, 1, 7) <> 'sqlite_'";
    Ok(db.prepare(sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// The first column of a query whose one parameter is a table's name.
pub fn list_for_table(db: &Connection, sql: &str, table: &str) -> Result<Vec<String>> {
    Ok(db.prepare(sql)?.query_map([table], |row| row.get(0))?.collect::<Result<_, _>>()?)
}
