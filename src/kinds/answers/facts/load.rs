//! Reads a table of facts from a sheet or a database, and saves one with its contexts for review.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::context::ContextChecker;
use super::table::{FactTable, Record};
use crate::data::{Sheet, SheetWriter, quote, without_formula_guard};
use crate::setting::Setting;
use crate::types::{Review, Row, plain_text};
use crate::world::{Parameters, World};

/// The column of a saved set that holds each row's context.
pub const CONTEXT_COLUMN: &str = "context";
const MAX_ROWS: usize = 1_000_000;

/// The indexes of a sheet's context column and review column, if it is a saved set.
pub fn saved_columns(sheet: &Sheet) -> Option<(usize, usize)> {
    let context = sheet.column(CONTEXT_COLUMN)?;
    let review = sheet.column(Review::COLUMN)?;
    // A plain table may have columns of these names too, such as one of product reviews.
    let holds_reviews = sheet.rows.iter().all(|row| Review::of_cell(&row.cells[review]).is_some());
    holds_reviews.then_some((context, review))
}

impl FactTable {
    /// Reads a plain table, or a saved set without the rows that were rejected.
    pub fn read(path: &Path, fields: &[String]) -> Result<Self> {
        let name = path.display().to_string();
        let fields: Vec<_> = fields.iter().map(String::as_str).collect();
        let sheet = Sheet::read(path, &fields)?;
        match saved_columns(&sheet) {
            Some((context_column, review_column)) => Self::of_saved_set(&name, &sheet, context_column, review_column),
            None => Self::of_rows(&name, sheet.columns.clone(), &sheet.typed_rows()),
        }
    }

    fn of_saved_set(name: &str, sheet: &Sheet, context_column: usize, review_column: usize) -> Result<Self> {
        let mut fact_columns = Vec::new();
        for (i, column) in sheet.columns.iter().enumerate() {
            if i != context_column && i != review_column {
                fact_columns.push(column.clone());
            }
        }
        let whole = Self::of_rows(name, fact_columns, &sheet.typed_rows())?;
        let checker = ContextChecker::new(&whole);

        let mut records = Vec::new();
        let mut reviews = Vec::new();
        for (row, record) in sheet.rows.iter().zip(&whole.records) {
            let context = Some(without_formula_guard(&row.cells[context_column])).filter(|context| !context.is_empty());
            let review = Review::of_cell(&row.cells[review_column]).unwrap_or_default();
            // A reviewed context is not checked, since a person may state a fact in words that code would miss.
            if review == Review::Pending
                && let Some(context) = context
                && let Some(flaw) = checker.flaw(record, context)
            {
                bail!("{name}:{}: the context {flaw}. Fix it, or accept it in `redtape review {name}`", row.line);
            }
            if review != Review::Rejected {
                records.push(Record { cells: record.cells.clone(), context: context.map(str::to_owned) });
            }
            reviews.push(review);
        }
        ensure!(!records.is_empty(), "{name} has no row to test. Every one was rejected");
        Ok(Self { columns: whole.columns, records, reviewed: Some(Review::tally(reviews, "context")) })
    }

    /// Reads a table or a view. With no name, it is the database's only table.
    pub fn of_database(world: &World, name: Option<&str>) -> Result<Self> {
        let tables: Vec<_> = world.schema.tables.iter().map(|table| table.name.as_str()).collect();
        let name = match name {
            Some(name) => name,
            None if tables.len() == 1 => tables[0],
            None => bail!("say which table, with {}: {}", Setting::Table, tables.join(", ")),
        };
        let sql = format!("SELECT * FROM {}", quote(name));
        // One row more than the limit shows that a table is over it.
        let rows = world
            .with(&[], |db| db.query(&sql, Parameters::default(), MAX_ROWS + 1))
            .with_context(|| format!("cannot read the table `{name}`; the tables are {}", tables.join(", ")))?;
        let columns = rows.first().map(|row| row.keys().cloned().collect()).unwrap_or_default();
        Self::of_rows(name, columns, &rows)
    }

    fn of_rows(name: &str, columns: Vec<String>, rows: &[Row]) -> Result<Self> {
        ensure!(!rows.is_empty(), "{name} has no rows. Add some below the header");
        ensure!(rows.len() <= MAX_ROWS, "{name} has over {MAX_ROWS} rows. Use a part of it");
        let mut records = Vec::with_capacity(rows.len());
        for row in rows {
            let cells = columns.iter().map(|column| row.get(column).and_then(cell_text)).collect();
            records.push(Record { cells, context: None });
        }
        Ok(Self { columns, records, reviewed: None })
    }

    /// Writes the rows with their contexts, as a saved set for review.
    pub fn save(&self, mut grid: SheetWriter, path: &Path) -> Result<()> {
        if let Some(column) = self.columns.iter().find(|column| is_reserved_name(column)) {
            bail!("a saved set needs the column name `{column}` for itself. Rename the table's");
        }
        for record in &self.records {
            let cells = record.cells.iter().map(|cell| cell.as_deref().unwrap_or_default());
            let facts = self.columns.iter().map(String::as_str).zip(cells);
            let context = self.context_of(record);
            grid.push(facts.chain([(CONTEXT_COLUMN, context.as_str()), (Review::COLUMN, Review::Pending.name())]));
        }
        grid.write_new(path)
    }
}

/// Whether a column would be taken for one of the two that a saved set adds.
fn is_reserved_name(column: &str) -> bool {
    [CONTEXT_COLUMN, Review::COLUMN].contains(&column.to_lowercase().trim_end_matches('s'))
}

/// A value as a person would write it, or None for a blank.
fn cell_text(value: &Value) -> Option<String> {
    let text = match value {
        Value::Null => return None,
        Value::Number(number) if number.is_f64() => number.as_f64()?.to_string(),
        other => without_formula_guard(plain_text(other).trim()).to_owned(),
    };
    if text.is_empty() { None } else { Some(text) }
}
