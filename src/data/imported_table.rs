//! A table that was read from a sheet or from JSON, and how it is stored in SQLite.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use rusqlite::Connection;
use rusqlite::types::Value as Cell;

use super::sqlite::quote;
use crate::text::static_regex;

/// Dates such as `31/01/2024`, `31 Jan 2024` and `2024/01/31`.
static NON_ISO_DATE: LazyLock<Regex> = LazyLock::new(|| {
    let year_last = "[0-9]{1,2}[-./ ]([0-9]{1,2}|[A-Z][a-z]{2,8})[-./ ][0-9]{4}";
    let year_first = "[0-9]{4}/[0-9]{1,2}/[0-9]{1,2}";
    static_regex(&format!("^({year_last}|{year_first})( |$)"))
});

pub struct ImportedTable {
    pub name: String,
    pub columns: Vec<String>,
    /// Whether the first column holds the keys of a JSON object.
    pub is_keyed: bool,
    /// A row may stop short of the columns that later rows brought.
    pub rows: Vec<Vec<Cell>>,
}

impl ImportedTable {
    /// The columns whose first cell is a date that SQLite cannot read. Such dates are kept as they are written, since
    /// day and month may be either way round.
    pub fn columns_with_unreadable_dates(&self) -> Vec<&str> {
        let Some(first_row) = self.rows.first() else { return Vec::new() };
        let mut columns = Vec::new();
        for (column, cell) in self.columns.iter().zip(first_row) {
            if matches!(cell, Cell::Text(text) if NON_ISO_DATE.is_match(text)) {
                columns.push(column.as_str());
            }
        }
        columns
    }

    /// Creates the table, and inserts its rows.
    pub fn store(&self, db: &Connection) -> Result<()> {
        let name = quote(&self.name);
        let width = self.columns.len();
        let definitions: Vec<String> = (0..width).map(|column| self.column_definition(column)).collect();
        db.execute(&format!("CREATE TABLE {name} ({})", definitions.join(", ")), [])?;
        let mut insert = db.prepare(&format!("INSERT INTO {name} VALUES ({})", vec!["?"; width].join(", ")))?;
        for row in &self.rows {
            let padded = row.iter().chain(std::iter::repeat(&Cell::Null)).take(width);
            insert.execute(rusqlite::params_from_iter(padded))?;
        }
        Ok(())
    }

    fn column_definition(&self, column: usize) -> String {
        let key = if self.is_keyed && column == 0 { " PRIMARY KEY" } else { "" };
        let definition = format!("{} {}{key}", quote(&self.columns[column]), self.declared_type(column));
        definition.trim_end().to_owned()
    }

    /// A column of mixed types has no declared one, since SQLite would convert its values to it.
    fn declared_type(&self, column: usize) -> &'static str {
        let mut types = self.rows.iter().filter_map(|row| type_name(row.get(column)?));
        match types.next() {
            Some(first) if types.all(|other| other == first) => first,
            _ => "",
        }
    }
}

fn type_name(cell: &Cell) -> Option<&'static str> {
    match cell {
        Cell::Integer(_) => Some("INTEGER"),
        Cell::Real(_) => Some("REAL"),
        Cell::Text(_) => Some("TEXT"),
        Cell::Null | Cell::Blob(_) => None,
    }
}
