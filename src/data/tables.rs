//! Loads sheets, JSON and TOML files as tables. They gain no constraint that they did not declare, only indexes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::Value;

use super::imported_table::ImportedTable;
use super::json_tables::{self, KEY_COLUMN};
use super::keys::infer_keys;
use super::sheet::{AmbiguousNumber, Sheet};
use super::sqlite::quote;
use super::text::{extension, file_stem, is_hidden};

const RECORD_ENDINGS: [&str; 4] = ["json", "jsonl", "ndjson", "toml"];
const SHEET_ENDINGS: [&str; 5] = ["csv", "tsv", "xlsx", "xls", "ods"];

pub fn is_table_file(path: &Path) -> bool {
    is_record_file(path) || SHEET_ENDINGS.contains(&extension(path).as_str())
}

fn is_record_file(path: &Path) -> bool {
    RECORD_ENDINGS.contains(&extension(path).as_str())
}

/// Loads each table file in a folder. Returns notes for the user.
pub fn load_folder(db: &mut Connection, folder: &Path) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
        let path = entry?.path();
        if is_table_file(&path) && path.is_file() && !is_hidden(&path) {
            paths.push(path);
        }
    }
    // Beside other data, a TOML file is most likely settings.
    if paths.iter().any(|path| extension(path) != "toml") {
        paths.retain(|path| extension(path) != "toml");
    }
    paths.sort();
    load(db, &paths)
}

/// Loads one table file. Returns notes for the user.
pub fn load_file(db: &mut Connection, path: &Path) -> Result<Vec<String>> {
    load(db, &[path.to_owned()])
}

fn load(db: &mut Connection, paths: &[PathBuf]) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    let mut file_of_table: HashMap<String, &Path> = HashMap::new();
    let transaction = db.savepoint()?;
    for path in paths {
        let tables = if is_record_file(path) {
            json_tables::read(path, paths.len() == 1, &mut notes)?
        } else {
            vec![read_sheet(path, &mut notes)?]
        };
        for table in tables {
            if let Some(other) = file_of_table.insert(table.name.to_lowercase(), path) {
                bail!(
                    "{} and {} both give a table named {}. Rename or remove one",
                    other.display(),
                    path.display(),
                    table.name
                );
            }
            store(&transaction, &table, path, &mut notes)?;
        }
    }
    index_keys(&transaction)?;
    transaction.commit()?;
    Ok(notes)
}

fn store(db: &Connection, table: &ImportedTable, path: &Path, notes: &mut Vec<String>) -> Result<()> {
    let file = path.display();
    if table.columns.is_empty() {
        notes.push(format!("{file}: dropped the table {}, which has no record to show its columns", table.name));
        return Ok(());
    }
    for column in table.columns_with_unreadable_dates() {
        notes.push(format!(
            "{file}: SQLite's date functions cannot read {column}. Save it as 2026-03-02, or convert it in `prepare`"
        ));
    }
    for column in table.columns_with_numbers_as_text() {
        notes.push(format!(
            "{file}: {}.{column} holds numbers as text, by which '9' > 10. Save them as plain numbers, or convert them in \
             `prepare` or in each rule",
            table.name
        ));
    }
    table.store(db).with_context(|| format!("{file}: cannot store the table {}", table.name))
}

fn read_sheet(path: &Path, notes: &mut Vec<String>) -> Result<ImportedTable> {
    let sheet = Sheet::read(path, &[])?;
    for AmbiguousNumber { column, cell } in sheet.ambiguous_numbers() {
        notes.push(format!(
            "{}: the point in {cell}, in the column {column}, was read as a decimal point. If it groups thousands, \
             save the column without it",
            path.display()
        ));
    }
    sheet.ensure_full_rows(path)?;
    let rows = sheet.typed_cells().into_iter().map(|row| row.into_iter().map(cell_of).collect()).collect();
    Ok(ImportedTable { name: file_stem(path), columns: sheet.columns, is_keyed: false, rows })
}

fn cell_of(value: Value) -> Cell {
    match value {
        Value::Null => Cell::Null,
        Value::Bool(truth) => Cell::Integer(truth.into()),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Cell::Integer),
        Value::String(text) => Cell::Text(text),
        nested => Cell::Text(nested.to_string()),
    }
}

/// Indexes each inferred key, and both ends of each inferred reference.
fn index_keys(db: &Connection) -> Result<()> {
    for keys in infer_keys(db)? {
        // The key column of a JSON object is a primary key, and has an index already.
        if let Some(column) = keys.key.first()
            && column != KEY_COLUMN
        {
            create_index(db, &keys.table, column)?;
        }
        for reference in &keys.references {
            create_index(db, &keys.table, &reference.column)?;
            create_index(db, &reference.parent, &reference.parent_column)?;
        }
    }
    Ok(())
}

fn create_index(db: &Connection, table: &str, column: &str) -> Result<()> {
    let index = quote(&format!("{table} by {column}"));
    db.execute(&format!("CREATE INDEX IF NOT EXISTS {index} ON {} ({})", quote(table), quote(column)), [])?;
    Ok(())
}
