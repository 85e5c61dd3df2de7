//! Spells cells so that two which mean the same are the same text.
//!
//! Two runs of a tool may invent different ids for the same new row. So each invented value is replaced by an alias
//! that is made from the rest of its row, both there and wherever another row refers to it.

use std::collections::HashMap;

use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde_json::Value;

use super::schema::{Column, Schema};
use crate::text::fingerprint;
use crate::types::parse_nested_json;

/// Each round lets an alias take in those of the rows that its row refers to.
const ALIAS_ROUNDS: usize = 4;
/// How many foreign keys are followed to find where a value came from.
const MAX_REFERENCE_HOPS: usize = 4;

/// A double has about 16 digits, and sums of money differ in the last of them with the order of the additions.
const SIGNIFICANT_DIGITS: i32 = 14;
/// A difference keeps the errors of its terms, so a small number is given no more decimals than one of four digits.
const MAX_DECIMALS: i32 = 10;
/// A number below this is not taken for such a difference, unless it is so near 0 that it can be nothing else.
const TINY: f64 = 1e-3;
const DECIMALS_IF_TINY: i32 = 13;

/// A row that was inserted.
pub struct AddedRow<'a> {
    /// An index into the schema's tables.
    pub table: usize,
    pub cells: &'a [Value],
}

/// A value in a column. The table and the column are indexes.
#[derive(PartialEq, Eq, Hash)]
struct ColumnValue {
    table: usize,
    column: usize,
    json: String,
}

/// Spells the cells of one set of changes.
pub struct Canonicalizer<'a> {
    schema: &'a Schema,
    /// The alias of each invented value.
    aliases: HashMap<ColumnValue, String>,
    /// The aliases of invented texts that are unique. These may also turn up inside JSON, or where no key is declared.
    text_aliases: HashMap<String, String>,
}

impl<'a> Canonicalizer<'a> {
    pub fn new(schema: &'a Schema, added: &[AddedRow]) -> Self {
        let mut current = Self::without_aliases(schema);
        for round in 0..ALIAS_ROUNDS {
            let mut next = Self::without_aliases(schema);
            for row in added {
                // In the first round, all the rows of a table get the same alias.
                let content = if round == 0 { String::new() } else { current.cells(row.table, row.cells).join(",") };
                let alias = format!("<{} {}>", schema.tables[row.table].name, fingerprint(content));
                next.add_aliases(row, &alias);
            }
            current = next;
            if current.aliases.is_empty() {
                break;
            }
        }
        current
    }

    fn without_aliases(schema: &'a Schema) -> Self {
        Self { schema, aliases: HashMap::new(), text_aliases: HashMap::new() }
    }

    /// Makes `alias` stand for each invented value of a row.
    fn add_aliases(&mut self, row: &AddedRow, alias: &str) {
        let table = &self.schema.tables[row.table];
        for (column, value) in row.cells.iter().enumerate() {
            if !table.columns[column].generated {
                continue;
            }
            self.aliases.insert(ColumnValue { table: row.table, column, json: value.to_string() }, alias.to_owned());
            let is_unique = table.uniques.iter().any(|unique| unique.contains(&column));
            if is_unique && let Some(text) = value.as_str() {
                self.text_aliases.insert(text.to_owned(), alias.to_owned());
            }
        }
    }

    /// Spells each cell of a row.
    pub fn cells(&self, table: usize, cells: &[Value]) -> Vec<String> {
        cells.iter().enumerate().map(|(column, value)| self.cell(table, column, value)).collect()
    }

    /// Spells one cell. An invented value is `*` in its own column, and its alias in one that refers to it. A
    /// timestamp is `*` too, and so is anything in an ignored column.
    pub fn cell(&self, table: usize, column: usize, value: &Value) -> String {
        let Column { generated, is_timestamp, ignored, .. } = self.schema.tables[table].columns[column];
        if ignored {
            "*".to_owned()
        } else if let Some(alias) = self.alias_of_referenced(table, column, value) {
            alias.clone()
        } else if (generated || is_timestamp) && !value.is_null() {
            "*".to_owned()
        } else {
            self.value(value)
        }
    }

    /// Spells a cell that was updated. A number has only as many decimals as are left after arithmetic on `before`.
    pub fn updated_cell(&self, table: usize, column: usize, before: &Value, after: &Value) -> String {
        match (before.as_f64(), after.as_f64()) {
            (Some(before), Some(number)) if after.is_f64() => rounded(number, before),
            _ => self.cell(table, column, after),
        }
    }

    /// Follows foreign keys from a column, to one in which `value` was invented.
    fn alias_of_referenced(&self, mut table: usize, mut column: usize, value: &Value) -> Option<&String> {
        for _ in 0..MAX_REFERENCE_HOPS {
            let reference = self.schema.tables[table].reference_from(column)?;
            let place_in_key = reference.columns.iter().position(|other| *other == column).unwrap_or(0);
            table = reference.parent;
            column = reference.parent_columns[place_in_key];
            if let Some(alias) = self.aliases.get(&ColumnValue { table, column, json: value.to_string() }) {
                return Some(alias);
            }
        }
        None
    }

    /// Spells a value, whatever its column. 2 is the same as 2.0, and JSON and times are the same in any spelling.
    pub fn value(&self, value: &Value) -> String {
        match value {
            Value::String(text) => {
                if let Some(alias) = self.text_aliases.get(text) {
                    alias.clone()
                } else if let Some(json) = parse_nested_json(text) {
                    self.value(&json)
                } else if let Some(moment) = in_utc(text) {
                    format!("\"{}\"", moment.to_string().trim_end_matches("T00:00:00"))
                } else {
                    value.to_string()
                }
            }
            Value::Number(number) if number.is_f64() => rounded(number.as_f64().unwrap_or_default(), 0.0),
            Value::Bool(truth) => u8::from(*truth).to_string(),
            Value::Array(items) => format!("[{}]", join_sorted(items.iter().map(|item| self.value(item)))),
            Value::Object(fields) => {
                format!("{{{}}}", join_sorted(fields.iter().map(|(key, item)| self.field(key, item))))
            }
            other => other.to_string(),
        }
    }

    fn field(&self, key: &String, value: &Value) -> String {
        format!("{:?}:{}", self.text_aliases.get(key).unwrap_or(key), self.value(value))
    }
}

/// The moment that a date and time stand for. One with no zone is taken to be in UTC.
fn in_utc(text: &str) -> Option<DateTime> {
    if text.get(4..5) != Some("-") || text.get(13..14) != Some(":") {
        return None;
    }
    text.parse().map(|instant| Offset::UTC.to_datetime(instant)).or_else(|_| text.parse()).ok()
}

/// A number without the digits that rounding errors may have changed, given another that it was worked out from.
fn rounded(number: f64, source: f64) -> String {
    let magnitude = number.abs().max(source.abs());
    let decimals = if magnitude < TINY {
        DECIMALS_IF_TINY
    } else {
        (SIGNIFICANT_DIGITS - 1 - magnitude.log10().floor() as i32).clamp(1, MAX_DECIMALS)
    };
    let text = format!("{number:.*}", decimals as usize);
    match text.trim_end_matches('0').trim_end_matches('.') {
        "-0" => "0".to_owned(),
        text => text.to_owned(),
    }
}

fn join_sorted(parts: impl Iterator<Item = String>) -> String {
    let mut parts: Vec<String> = parts.collect();
    parts.sort_unstable();
    parts.join(",")
}
