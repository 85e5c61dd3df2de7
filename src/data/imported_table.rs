//! A table that was read from a sheet or from JSON, and how it is stored in SQLite.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use rusqlite::Connection;
use rusqlite::types::Value as Cell;

use super::names::name_words;
use super::sqlite::quote;
use crate::text::{MONTHS, static_regex};

const ROWS_CHECKED: usize = 200;
/// The last words of the names of columns whose digits are not a quantity.
const CODE_WORDS: [&str; 10] = ["id", "key", "code", "number", "no", "zip", "phone", "pin", "sku", "version"];

/// Dates such as `31/01/2024`, `1/31/24`, `31 Jan 2024`, `January 31, 2024` and `2024/01/31`.
static NON_ISO_DATE: LazyLock<Regex> = LazyLock::new(|| {
    let month = format!("(?i:{})[a-z]*", MONTHS.join("|"));
    let year_last = "[0-9]{1,2}[-./ ]([0-9]{1,2}|[A-Z][a-z]{2,8})[-./ ][0-9]{4}";
    let short_year = format!("[0-9]{{1,2}}(/[0-9]{{1,2}}/|-{month}-)[0-9]{{2}}");
    let month_first = format!("{month} [0-9]{{1,2}},? [0-9]{{4}}");
    let year_first = "[0-9]{4}(/[0-9]{1,2}/[0-9]{1,2}|-[0-9]-[0-9]{1,2}|-[0-9]{2}-[0-9])";
    static_regex(&format!("^({year_last}|{short_year}|{month_first}|{year_first})(,? |$)"))
});
/// Numbers such as `12`, `-0.50`, `$1,234.50`, `7,50 €` and `15%`, but not `007`.
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"^-?(\p{Sc} ?-?)?(0|[1-9][0-9]{0,2}([,.][0-9]{3})+|[1-9][0-9]*)([.,][0-9]+)?( ?[\p{Sc}%])?$")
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
    /// The columns with a date that SQLite cannot read. Such dates are kept as they are written, since day and month
    /// may be either way round.
    pub fn columns_with_unreadable_dates(&self) -> Vec<&str> {
        self.columns_whose_texts(|_, texts| texts.iter().any(|text| NON_ISO_DATE.is_match(text)))
    }

    /// The columns of quantities that are saved as text. They stay text, since the agent's tools must show them so.
    pub fn columns_with_numbers_as_text(&self) -> Vec<&str> {
        self.columns_whose_texts(|name, texts| {
            let is_named_like_code = name_words(name).last().is_some_and(|word| CODE_WORDS.contains(&word.as_str()));
            let is_code = |text: &&str| text.len() == texts[0].len() && text.bytes().all(|byte| byte.is_ascii_digit());
            !is_named_like_code && texts.iter().all(|text| AMOUNT.is_match(text)) && !texts.iter().all(is_code)
        })
    }

    /// `fits` is given each column's name, and the texts in its first rows that are not empty.
    fn columns_whose_texts(&self, fits: impl Fn(&str, &[&str]) -> bool) -> Vec<&str> {
        let mut columns = Vec::new();
        for (position, name) in self.columns.iter().enumerate() {
            let texts = self.rows.iter().take(ROWS_CHECKED).filter_map(|row| match row.get(position)? {
                Cell::Text(text) if !text.is_empty() => Some(text.as_str()),
                _ => None,
            });
            if fits(name, &texts.collect::<Vec<_>>()) {
                columns.push(name.as_str());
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
