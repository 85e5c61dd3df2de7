//! Finds the tables in a JSON, JSON Lines or TOML file. A table is an array of objects, or an object of objects.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::types::Value as Cell;
use serde_json::value::RawValue;

use super::imported_table::ImportedTable;
use super::json::{self, Field, Fields, fields_of, is_object};
use super::json_wrappers::{unwrap_records, unwrap_tables};
use super::sheet_rows::distinct_names;
use super::text::{extension, file_stem, read_text};
use super::toml_data::toml_as_json;
use crate::text::line_at;

/// The column that holds the keys of an object of objects.
pub const KEY_COLUMN: &str = "key";
/// SQLite's own limit.
const MAX_COLUMNS: usize = 2000;

/// What becomes one row.
pub struct Record<'a> {
    /// Its key, where it is a field of an object.
    key: Option<String>,
    pub value: &'a RawValue,
}

/// One field of a file's outermost object.
struct TopField<'a> {
    name: String,
    /// None where it is not a table.
    records: Option<Vec<Record<'a>>>,
}

/// A file's tables. Among other files it is one table if it can be; alone, it is many if it can be.
pub fn read(path: &Path, is_alone: bool, notes: &mut Vec<String>) -> Result<Vec<ImportedTable>> {
    let file = JsonFile::read(path)?;
    let documents = json::documents(&file.name, &file.text)?;
    let top = match documents[..] {
        [only] if file.is_toml || extension(path) == "json" => only,
        _ => return Ok(vec![file.table(file_stem(path), unkeyed(documents))?]),
    };
    if !is_alone && let Some(records) = unwrap_records(top).and_then(records_of) {
        return Ok(vec![file.table(file_stem(path), records)?]);
    }
    if let Some(fields) = unwrap_tables(&file.name, top, notes) {
        return file.tables(top_fields(fields), notes);
    }
    let as_one_table = records_of(top);
    let may_be_many = as_one_table.is_none() || (is_alone && is_object(top));
    let fields = if may_be_many { top_fields(fields_of(top)) } else { Vec::new() };
    let table_count = fields.iter().filter(|field| field.records.is_some()).count();
    let is_mostly_tables = table_count * 2 >= fields.len();
    if let Some(records) = as_one_table
        && !(may_be_many && is_mostly_tables)
    {
        return Ok(vec![file.table(file_stem(path), records)?]);
    }
    file.tables(fields, notes)
}

fn unkeyed(values: Vec<&RawValue>) -> Vec<Record<'_>> {
    values.into_iter().map(|value| Record { key: None, value }).collect()
}

/// The records of a value, if it is a table.
pub fn records_of(value: &RawValue) -> Option<Vec<Record<'_>>> {
    let records = if is_object(value) {
        let Fields(fields) = serde_json::from_str(value.get()).ok()?;
        fields.into_iter().map(|(key, value)| Record { key: Some(key.into_owned()), value }).collect()
    } else {
        unkeyed(serde_json::from_str(value.get()).ok()?)
    };
    records.iter().all(|record| is_object(record.value)).then_some(records)
}

fn top_fields(fields: Vec<Field<'_>>) -> Vec<TopField<'_>> {
    fields.into_iter().map(|(name, value)| TopField { name: name.into_owned(), records: records_of(value) }).collect()
}

struct JsonFile {
    name: String,
    text: String,
    /// Whether `text` was converted from TOML, so that its lines are not the file's.
    is_toml: bool,
}

impl JsonFile {
    fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let is_toml = extension(path) == "toml";
        let text = read_text(path)?;
        let text = if is_toml { toml_as_json(&name, &text)? } else { text };
        Ok(Self { name, text, is_toml })
    }

    fn tables(&self, fields: Vec<TopField>, notes: &mut Vec<String>) -> Result<Vec<ImportedTable>> {
        let file = &self.name;
        let mut tables = Vec::new();
        for TopField { name, records } in fields {
            match records {
                Some(records) => tables.push(self.table(name, records)?),
                None => notes.push(format!("{file}: dropped {name}, which is not an array or an object of objects")),
            }
        }
        ensure!(!tables.is_empty(), "{file} holds no table. A table is an array of objects, or an object of objects");
        Ok(tables)
    }

    fn table(&self, name: String, records: Vec<Record>) -> Result<ImportedTable> {
        let is_keyed = records.first().is_some_and(|record| record.key.is_some());
        let mut builder = TableBuilder::default();
        if is_keyed {
            builder.columns.push(KEY_COLUMN.to_owned());
        }
        for record in records {
            let value = record.value;
            builder.add(record).with_context(|| self.place_of(&name, value))?;
        }
        Ok(ImportedTable { name, columns: distinct_names(builder.columns), is_keyed, rows: builder.rows })
    }

    fn place_of(&self, table: &str, value: &RawValue) -> String {
        if self.is_toml {
            return format!("{}: the table {table}", self.name);
        }
        format!("{}:{}", self.name, line_at(&self.text, json::offset_in(&self.text, value)))
    }
}

/// Gathers rows, and gives each field a column when it is first seen.
#[derive(Default)]
struct TableBuilder {
    columns: Vec<String>,
    column_of_field: HashMap<String, usize>,
    keys_seen: HashSet<String>,
    rows: Vec<Vec<Cell>>,
}

impl TableBuilder {
    fn add(&mut self, record: Record) -> Result<()> {
        let mut row = Vec::new();
        if let Some(key) = record.key {
            if !self.keys_seen.insert(key.clone()) {
                bail!("the key {key} comes twice. Remove one");
            }
            row.push(Cell::Text(key));
        }
        ensure!(is_object(record.value), "a record must be an object, as in {{\"id\": 1}}");
        let Fields(fields) = serde_json::from_str(record.value.get())?;
        for (field, value) in fields {
            let column = self.column_for(&field)?;
            if row.len() <= column {
                row.resize(column + 1, Cell::Null);
            }
            row[column] = cell_of(value)?;
        }
        self.rows.push(row);
        Ok(())
    }

    fn column_for(&mut self, field: &str) -> Result<usize> {
        if let Some(&column) = self.column_of_field.get(field) {
            return Ok(column);
        }
        let column = self.columns.len();
        ensure!(column < MAX_COLUMNS, "the records have more than {MAX_COLUMNS} different fields");
        self.column_of_field.insert(field.to_owned(), column);
        self.columns.push(field.to_owned());
        Ok(column)
    }
}

/// The JSON is known to be valid, so a value's first character tells its type.
fn cell_of(value: &RawValue) -> Result<Cell> {
    let text = value.get();
    let cell = match text.chars().next() {
        Some('"') => Cell::Text(serde_json::from_str(text)?),
        Some('[' | '{') => Cell::Text(json::compact(text)?),
        Some('n') => Cell::Null,
        Some('t') => Cell::Integer(1),
        Some('f') => Cell::Integer(0),
        _ if text.contains(['.', 'e', 'E']) => Cell::Real(text.parse()?),
        // An integer that is too long for SQLite is an id, and every digit of it matters.
        _ => text.parse().map_or_else(|_| Cell::Text(text.to_owned()), Cell::Integer),
    };
    Ok(cell)
}
