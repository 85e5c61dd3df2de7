//! Finds the values of the pack's `sensitive` and `secret` columns in a text, so that they can be hidden.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use super::loaded_pack::World;
use super::schema::Table;
use super::statement::Parameters;
use crate::data::quote;
use crate::text::{ValueFinder, shape_of};
use crate::types::{Row, RowWrite, parse_nested_json, plain_text, scalars};

/// A shorter value tells little, and hiding it would hide much else.
const MIN_VALUE_CHARS: usize = 3;
const MAX_DIGITS_IN_KEY: usize = 2;

/// Values, each with its `table.column`.
type Labelled = BTreeMap<String, String>;

impl World {
    /// The sensitive values in `text`, of the base database or of these writes.
    pub fn sensitive_values_in<'a>(
        &self,
        text: &str,
        writes: impl IntoIterator<Item = &'a RowWrite>,
    ) -> Result<Labelled> {
        let mut written = Labelled::new();
        for write in writes {
            if let Some(table) = self.schema.table(&write.table)
                && let Some(row) = &write.new
            {
                add_row(&mut written, table, row);
            }
        }
        let written = ValueFinder::new(written)?;
        Ok(self.base_values()?.found_in(text).into_iter().chain(written.found_in(text)).collect())
    }

    /// `text` with only the shape of each sensitive value, for a model that is to see none.
    pub fn without_sensitive_values(&self, text: &str) -> Result<String> {
        Ok(self.base_values()?.replace(text, |value, _| shape_of(value)))
    }

    /// A row of `table` for such a model. Even a short value is hidden.
    pub fn row_without_sensitive_values(&self, table: &Table, mut row: Row) -> Result<Row> {
        for (name, cell) in &mut row {
            if table.columns.iter().any(|column| column.name == *name && column.is_private()) {
                *cell = shape_of_cell(cell);
            } else if let Value::String(text) = cell {
                *text = self.without_sensitive_values(text)?;
            }
        }
        Ok(row)
    }

    pub fn has_sensitive_columns(&self) -> bool {
        self.schema.tables.iter().any(|table| !sensitive_columns(table).is_empty())
    }

    /// The sensitive values of the base database.
    pub fn base_values(&self) -> Result<&ValueFinder> {
        if let Some(finder) = self.sensitive_values.get() {
            return Ok(finder);
        }
        let mut values = Labelled::new();
        self.with(&[], |db| {
            for table in self.schema.tables.iter().filter(|table| !sensitive_columns(table).is_empty()) {
                let sql = format!("SELECT {} FROM main.{}", table.stored_names().join(", "), quote(&table.name));
                db.for_each_row(&sql, Parameters::default(), |row| {
                    add_row(&mut values, table, &row.cells());
                    // A table may be larger than one statement is allowed to read.
                    db.connection.reset_budget();
                    ControlFlow::Continue(())
                })?;
            }
            Ok(())
        })?;
        let finder = ValueFinder::new(values)?;
        Ok(self.sensitive_values.get_or_init(|| finder))
    }
}

/// A cell of the same type and form that tells nothing of its value. JSON keeps the names of its fields.
pub fn shape_of_cell(cell: &Value) -> Value {
    match cell {
        Value::Null => Value::Null,
        Value::Bool(_) => false.into(),
        Value::Number(number) => serde_json::from_str(&shape_of(&number.to_string())).unwrap_or(9.into()),
        Value::String(text) => match parse_nested_json(text) {
            Some(json) => shape_of_cell(&json).to_string().into(),
            None => shape_of(text).into(),
        },
        Value::Array(items) => items.iter().map(shape_of_cell).collect(),
        Value::Object(fields) => {
            let name = |key: &String| if is_data_key(key) { shape_of(key) } else { key.clone() };
            fields.iter().map(|(key, field)| (name(key), shape_of_cell(field))).collect()
        }
    }
}

/// Whether a key in JSON is taken for data, such as an id or an address, and not for the name of a field.
pub fn is_data_key(key: &str) -> bool {
    key.contains(['@', ' ']) || key.chars().filter(char::is_ascii_digit).count() > MAX_DIGITS_IN_KEY
}

fn sensitive_columns(table: &Table) -> Vec<usize> {
    (0..table.columns.len()).filter(|&index| table.columns[index].is_private()).collect()
}

fn add_row(values: &mut Labelled, table: &Table, stored: &[Value]) {
    for index in sensitive_columns(table) {
        let label = table.qualified_name(&table.columns[index]);
        for value in stored.get(table.first_cell() + index).into_iter().flat_map(scalars) {
            let text = plain_text(&value);
            if text.trim().chars().count() >= MIN_VALUE_CHARS {
                values.extend(spellings(text.trim()).map(|spelling| (spelling, label.clone())));
            }
        }
    }
}

/// A value as it is, and as it stands inside SQL, inside JSON, and inside JSON that holds only ASCII.
fn spellings(text: &str) -> [String; 4] {
    let json = Value::from(text).to_string();
    let in_json = &json[1..json.len() - 1];
    let in_ascii_json = in_json.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    [text.to_owned(), text.replace('\'', "''"), in_json.to_owned(), in_ascii_json.collect()]
}
