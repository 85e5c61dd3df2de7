//! CSV and JSON files as tables. They gain no constraint that they did not declare, only indexes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::{self, Fields, is_object};
use super::{Sheet, infer_keys, quote, read_text};
use crate::text::pattern;

const JSON_ENDINGS: [&str; 3] = ["json", "jsonl", "ndjson"];
const SHEET_ENDINGS: [&str; 5] = ["csv", "tsv", "xlsx", "xls", "ods"];
/// SQLite's own limit.
const MAX_COLUMNS: usize = 2000;

#[derive(Default)]
struct Table {
    name: String,
    columns: Vec<String>,
    /// Whether the first column holds the keys of a JSON object.
    is_keyed: bool,
    /// A row may stop short of the columns that later rows brought.
    rows: Vec<Vec<Cell>>,
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    endings.contains(&super::ending(path).as_str())
}

pub fn is_table_file(path: &Path) -> bool {
    ends_in(path, &JSON_ENDINGS) || ends_in(path, &SHEET_ENDINGS)
}

pub fn load_folder(db: &mut Connection, folder: &Path) -> Result<Vec<String>> {
    let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths: Vec<PathBuf> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    // Editors and archivers leave hidden and lock files beside the real ones.
    paths.retain(|path| is_table_file(path) && path.is_file() && !stem(path).starts_with(['.', '~']));
    paths.sort();
    load(db, &paths)
}

pub fn load_file(db: &mut Connection, path: &Path) -> Result<Vec<String>> {
    load(db, &[path.to_owned()])
}

fn load(db: &mut Connection, paths: &[PathBuf]) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    let mut sources: HashMap<String, &Path> = HashMap::new();
    let transaction = db.savepoint()?;
    for path in paths {
        let file = path.display();
        let is_json = ends_in(path, &JSON_ENDINGS);
        for table in if is_json {
            json_tables(path, paths.len() == 1, &mut notes)?
        } else {
            vec![sheet_table(path, &mut notes)?]
        } {
            if let Some(other) = sources.insert(table.name.to_lowercase(), path) {
                bail!("{} and {file} both give a table named {}. Rename or remove one", other.display(), table.name);
            } else if table.columns.is_empty() {
                notes
                    .push(format!("{file}: dropped the table {}, which has no record to show its columns", table.name));
            } else {
                notes.extend(table.odd_dates().map(|column| {
                    format!("{file}: SQLite's date functions cannot read {column}. Save it as 2026-03-02, or convert it in `prepare`")
                }));
                table.store(&transaction).with_context(|| format!("{file}: cannot store the table {}", table.name))?;
            }
        }
    }
    index_keys(&transaction)?;
    transaction.commit()?;
    Ok(notes)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn sheet_table(path: &Path, notes: &mut Vec<String>) -> Result<Table> {
    let sheet = Sheet::read(path, &[])?;
    for (column, cell) in sheet.doubtful_points() {
        notes.push(format!(
            "{}: the point in {cell}, in the column {column}, was read as a decimal point. If it groups thousands, \
             save the column without it",
            path.display()
        ));
    }
    sheet.ensure_full_rows(path)?;
    let cell = |value: Value| match value {
        Value::Null => Cell::Null,
        Value::Bool(truth) => Cell::Integer(truth.into()),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Cell::Integer),
        Value::String(text) => Cell::Text(text),
        nested => Cell::Text(nested.to_string()),
    };
    let rows = sheet.typed_cells().into_iter().map(|row| row.into_iter().map(cell).collect()).collect();
    Ok(Table { name: stem(path), columns: sheet.columns, is_keyed: false, rows })
}

/// A record, with its key where it came from an object.
type Record<'a> = (Option<String>, &'a RawValue);

/// The records of an array of objects or of an object of objects.
fn records(value: &RawValue) -> Option<Vec<Record<'_>>> {
    let records: Vec<Record> = if is_object(value) {
        let Fields(fields) = serde_json::from_str(value.get()).ok()?;
        fields.into_iter().map(|(key, record)| (Some(key.into_owned()), record)).collect()
    } else {
        serde_json::from_str::<Vec<&RawValue>>(value.get()).ok()?.into_iter().map(|record| (None, record)).collect()
    };
    records.iter().all(|(_, record)| is_object(record)).then_some(records)
}

/// A file's tables. Among other files it is one table if it can be; alone, it is many if it can be.
fn json_tables(path: &Path, is_alone: bool, notes: &mut Vec<String>) -> Result<Vec<Table>> {
    let (file, text) = (path.display().to_string(), read_text(path)?);
    let documents = json::documents(&file, &text)?;
    let table = |name: String, records| Table::from_records(name, records, &file, &text);
    let top = match documents[..] {
        [only] if ends_in(path, &["json"]) => only,
        _ => return Ok(vec![table(stem(path), documents.into_iter().map(|record| (None, record)).collect())?]),
    };
    let whole = match records(top) {
        Some(whole) if !is_alone || !is_object(top) => return Ok(vec![table(stem(path), whole)?]),
        whole => whole,
    };
    let parts = serde_json::from_str(top.get()).map_or_else(|_| Vec::new(), |Fields(fields)| fields);
    let parts: Vec<_> = parts.into_iter().map(|(name, value)| (name.into_owned(), records(value))).collect();
    let table_count = parts.iter().filter(|(_, records)| records.is_some()).count();
    if let Some(whole) = whole.filter(|_| table_count * 2 < parts.len()) {
        return Ok(vec![table(stem(path), whole)?]);
    }
    ensure!(table_count > 0, "{file} holds no table. A table is an array of objects, or an object of objects");
    let mut tables = Vec::new();
    for (name, records) in parts {
        match records {
            Some(records) => tables.push(table(name, records)?),
            None => notes.push(format!("{file}: dropped {name}, which is not an array or an object of objects")),
        }
    }
    Ok(tables)
}

fn json_cell(value: &RawValue) -> Result<Cell> {
    let text = value.get();
    Ok(match text.chars().next() {
        Some('"') => Cell::Text(serde_json::from_str(text)?),
        Some('[' | '{') => Cell::Text(json::compact(text)?),
        Some('n') => Cell::Null,
        Some(initial @ ('t' | 'f')) => Cell::Integer((initial == 't').into()),
        _ if text.contains(['.', 'e', 'E']) => Cell::Real(text.parse()?),
        // An integer too long for SQLite is an id, and every digit of it matters.
        _ => text.parse().map_or_else(|_| Cell::Text(text.to_owned()), Cell::Integer),
    })
}

impl Table {
    fn from_records(name: String, records: Vec<Record>, file: &str, text: &str) -> Result<Self> {
        let is_keyed = records.first().is_some_and(|(key, _)| key.is_some());
        let columns = is_keyed.then(|| "key".to_owned()).into_iter().collect();
        let mut table = Self { name, columns, is_keyed, rows: Vec::new() };
        let (mut places, mut keys) = (HashMap::new(), HashSet::new());
        for (key, record) in records {
            let added = match key {
                Some(key) if !keys.insert(key.clone()) => Err(anyhow::anyhow!("the key {key} comes twice. Remove one")),
                key => table.add(key, record, &mut places),
            };
            added.with_context(|| {
                let before = text.get(..json::offset_in(text, record)).unwrap_or_default();
                format!("{file}:{}", before.matches('\n').count() + 1)
            })?;
        }
        table.columns = super::sheet::distinct_names(table.columns);
        Ok(table)
    }

    fn add(&mut self, key: Option<String>, record: &RawValue, places: &mut HashMap<String, usize>) -> Result<()> {
        ensure!(is_object(record), "a record must be an object, as in {{\"id\": 1}}");
        let Fields(fields) = serde_json::from_str(record.get())?;
        let mut row: Vec<Cell> = key.map(Cell::Text).into_iter().collect();
        for (field, value) in fields {
            let place = places.get(field.as_ref()).copied().unwrap_or(self.columns.len());
            if place == self.columns.len() {
                ensure!(place < MAX_COLUMNS, "the records have more than {MAX_COLUMNS} different fields");
                places.insert(field.to_string(), place);
                self.columns.push(field.into_owned());
            }
            row.resize(row.len().max(place + 1), Cell::Null);
            row[place] = json_cell(value)?;
        }
        self.rows.push(row);
        Ok(())
    }

    /// The columns that hold dates such as `31/01/2024`, which are kept as written: day and month may be either way round.
    fn odd_dates(&self) -> impl Iterator<Item = &String> {
        static ODD: LazyLock<Regex> = LazyLock::new(|| {
            let forms = "[0-9]{1,2}[-./ ]([0-9]{1,2}|[A-Z][a-z]{2,8})[-./ ][0-9]{4}|[0-9]{4}/[0-9]{1,2}/[0-9]{1,2}";
            pattern(&format!("^({forms})( |$)"))
        });
        let first = self.columns.iter().zip(self.rows.first().into_iter().flatten());
        first.filter(|(_, cell)| matches!(cell, Cell::Text(text) if ODD.is_match(text))).map(|(column, _)| column)
    }

    /// A column of mixed types has no declared one, since SQLite would convert its values to it.
    fn declared_type(&self, column: usize) -> &'static str {
        let mut types = self.rows.iter().filter_map(|row| match row.get(column)? {
            Cell::Integer(_) => Some("INTEGER"),
            Cell::Real(_) => Some("REAL"),
            Cell::Text(_) => Some("TEXT"),
            Cell::Null | Cell::Blob(_) => None,
        });
        types.next().filter(|first| types.all(|other| other == *first)).unwrap_or_default()
    }

    fn store(&self, db: &Connection) -> Result<()> {
        let column = |(place, name): (usize, &String)| {
            let key = if self.is_keyed && place == 0 { " PRIMARY KEY" } else { "" };
            format!("{} {}{key}", quote(name), self.declared_type(place)).trim_end().to_owned()
        };
        let (name, width) = (quote(&self.name), self.columns.len());
        let columns: Vec<_> = self.columns.iter().enumerate().map(column).collect();
        db.execute(&format!("CREATE TABLE {name} ({})", columns.join(", ")), [])?;
        let mut insert = db.prepare(&format!("INSERT INTO {name} VALUES ({})", vec!["?"; width].join(", ")))?;
        for row in &self.rows {
            insert.execute(rusqlite::params_from_iter(row.iter().chain(std::iter::repeat(&Cell::Null)).take(width)))?;
        }
        Ok(())
    }
}

fn index_keys(db: &Connection) -> Result<()> {
    for keys in infer_keys(db)? {
        let own = keys.key.first().filter(|column| *column != "key").map(|column| (&keys.table, column));
        let ends = keys.references.iter().flat_map(|(column, parent, to)| [(&keys.table, column), (parent, to)]);
        for (table, column) in own.into_iter().chain(ends) {
            let index = quote(&format!("{table} by {column}"));
            db.execute(&format!("CREATE INDEX IF NOT EXISTS {index} ON {} ({})", quote(table), quote(column)), [])?;
        }
    }
    Ok(())
}
