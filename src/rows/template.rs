//! Templates for the rows that a search may insert.
//!
//! A template starts as a copy of an existing row. Some of its columns are then *tied* to the request, by giving them
//! the request's values or the key of a row near it. Nothing says which columns a rule joins on, so there is a template
//! for each of several guesses.

use anyhow::Result;
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::cell_values::{constants_compared_with, placeholder};
use super::context::SearchContext;
use super::nearby::{StoredRow, WeightedValue, nearby_rows};
use super::scale::Scale;
use crate::types::{Row, plain_text};
use crate::world::{Column, Reference, Table};

const MAX_TEMPLATES: usize = 8;
/// Each foreign key multiplies the templates, so they are cut to this many after each.
const MAX_TEMPLATES_CONSIDERED: usize = 32;
const PARENTS_PER_FOREIGN_KEY: usize = 2;
/// The row to copy is one of a table's closest few, or failing those one of its first few.
const CLOSE_ROWS_TO_COPY: usize = 3;
const OTHER_ROWS_TO_COPY: usize = 30;
/// How many of the closest rows lend their ids to the search for parents.
const ROWS_LENDING_IDS: usize = 6;

/// A row to insert copies of.
#[derive(Debug, Clone)]
pub struct RowTemplate {
    pub table: usize,
    pub cells: Vec<Value>,
    /// The cells of the row that it was copied from.
    pub original: Vec<Value>,
    /// The columns that tie a copy to the request, and so must not be changed to make it unique.
    pub tied_columns: Vec<usize>,
}

impl RowTemplate {
    /// A template with no ties. It copies one of `close_rows`, or any row, or is made up if the table is empty.
    pub fn untied(context: &SearchContext, table: usize, close_rows: &[&StoredRow]) -> Result<Self> {
        Ok(Self::copy_of(table, example_cells(context, table, close_rows)?))
    }

    pub fn copy_of(table: usize, cells: Vec<Value>) -> Self {
        Self { table, original: cells.clone(), cells, tied_columns: Vec::new() }
    }

    /// A bit for each tied column.
    pub fn tied_column_bits(&self) -> u64 {
        self.tied_columns.iter().fold(0, |bits, column| bits | (1 << (column % u64::BITS as usize)))
    }

    pub fn tie(&mut self, column: usize, value: &Value) {
        self.cells[column] = value.clone();
        self.tied_columns.push(column);
    }

    fn tied_to_parent(&self, reference: &Reference, parent: &StoredRow) -> Self {
        let mut template = self.clone();
        for (&column, &parent_column) in reference.columns.iter().zip(&reference.parent_columns) {
            template.tie(column, &parent.cells[parent_column]);
        }
        template
    }

    fn changes_frozen_column(&self, table: &Table, original: &Self) -> bool {
        self.tied_columns
            .iter()
            .any(|&column| table.columns[column].frozen && self.cells[column] != original.cells[column])
    }
}

/// Templates for a row of the table that concerns the request, those with the fewest ties first.
/// `nearby` holds the rows near the request, the closest first.
pub fn templates_for(context: &SearchContext, table: usize, nearby: &[StoredRow]) -> Result<Vec<RowTemplate>> {
    let definition = context.table(table);
    let close_rows: Vec<_> = nearby.iter().filter(|row| row.table == table).take(CLOSE_ROWS_TO_COPY).collect();
    // Each step adds tied versions of what is there, so the untied template stays first until it is taken out.
    let mut templates = vec![RowTemplate::untied(context, table, &close_rows)?];
    add_ties_by_foreign_key(context, definition, nearby, &mut templates)?;
    add_ties_by_name(context, definition, &mut templates);
    let untied = templates.remove(0);
    if definition.references.is_empty() {
        templates.extend(ties_by_first_column(context, &untied)?);
    }

    templates.retain(|template| !template.changes_frozen_column(definition, &untied));
    context.shuffle(&mut templates);
    templates.sort_by_key(|template| template.tied_columns.len());
    templates.truncate(MAX_TEMPLATES);
    Ok(templates)
}

/// Ties each foreign key to the parents that are closest to the request.
fn add_ties_by_foreign_key(
    context: &SearchContext,
    table: &Table,
    nearby: &[StoredRow],
    templates: &mut Vec<RowTemplate>,
) -> Result<()> {
    let parent_tables = table.references.iter().map(|reference| reference.parent).collect();
    let mut ids = context.request.weighted.clone();
    ids.extend(ids_of_closest(context, nearby));
    let parents = nearby_rows(context.db(), &parent_tables, &ids)?;
    for reference in &table.references {
        let mut tied = Vec::new();
        for parent in parents.iter().filter(|row| row.table == reference.parent).take(PARENTS_PER_FOREIGN_KEY) {
            tied.extend(templates.iter().map(|template| template.tied_to_parent(reference, parent)));
        }
        templates.extend(tied);
        templates.truncate(MAX_TEMPLATES_CONSIDERED);
    }
    Ok(())
}

/// The primary and foreign keys of the closest rows.
fn ids_of_closest(context: &SearchContext, nearby: &[StoredRow]) -> Vec<WeightedValue> {
    let mut ids = Vec::new();
    for row in nearby.iter().take(ROWS_LENDING_IDS) {
        for (column, value) in row.cells.iter().enumerate() {
            if context.table(row.table).is_key_or_reference(column) {
                ids.push(WeightedValue { value: value.clone(), weight: row.weight_of_its_ids() });
            }
        }
    }
    ids
}

/// Ties, all at once, the columns that are no foreign key but have the name of one of the request's values.
fn add_ties_by_name(context: &SearchContext, table: &Table, templates: &mut Vec<RowTemplate>) {
    let mut tied = templates.clone();
    let mut has_match = false;
    for (index, column) in table.columns.iter().enumerate() {
        if table.reference_from(index).is_none()
            && !column.is_rowid
            && let Some(value) = context.request.by_name.get(&column.name)
        {
            has_match = true;
            for template in &mut tied {
                template.tie(index, value);
            }
        }
    }
    if has_match {
        templates.extend(tied);
    }
}

/// In a table with no foreign key, the first column most likely says what a row is about. This ties it to each of the
/// request's values that looks as if it could go there.
fn ties_by_first_column(context: &SearchContext, untied: &RowTemplate) -> Result<Vec<RowTemplate>> {
    let Some(column) = context.table(untied.table).columns.iter().position(|column| !column.is_rowid) else {
        return Ok(Vec::new());
    };
    let example = &untied.cells[column];
    let example_is_made_up = StoredRow::is_table_empty(context.db(), untied.table)?;
    let mut templates = Vec::new();
    for value in context.request.values() {
        if Scale::of(value) == Scale::of(example) && (example_is_made_up || shape(value) == shape(example)) {
            let mut template = untied.clone();
            template.tie(column, value);
            templates.push(template);
        }
    }
    Ok(templates)
}

fn example_cells(context: &SearchContext, table: usize, close_rows: &[&StoredRow]) -> Result<Vec<Value>> {
    if let Some(row) = close_rows.choose(&mut *context.rng.borrow_mut()) {
        return Ok(row.cells.clone());
    }
    let other_rows = StoredRow::read(context.db(), table, &format!("LIMIT {OTHER_ROWS_TO_COPY}"), &Row::new())?;
    if let Some(row) = other_rows.choose(&mut *context.rng.borrow_mut()) {
        return Ok(row.cells.clone());
    }
    let definition = context.table(table);
    Ok(definition.columns.iter().map(|column| made_up_value(context, definition, column)).collect())
}

/// The column's default, or a text that a constraint lists for it, or a placeholder.
fn made_up_value(context: &SearchContext, table: &Table, column: &Column) -> Value {
    if let Some(expression) = &column.default
        && let Ok(default) = context.query_value(&format!("SELECT {expression}"), &Row::new())
    {
        return default;
    }
    let listed = constants_compared_with(&table.sql, &column.name).into_iter().find(Value::is_string);
    listed.unwrap_or_else(|| placeholder(context, &column.name, &column.kind))
}

/// The classes of character in a value, in order. `ORD-007` and `X-12` both have the shape `A-9`.
fn shape(value: &Value) -> Vec<char> {
    let mut classes: Vec<_> = plain_text(value).chars().map(character_class).collect();
    classes.dedup();
    classes
}

fn character_class(c: char) -> char {
    if c.is_numeric() {
        '9'
    } else if c.is_uppercase() {
        'A'
    } else if c.is_alphabetic() {
        'a'
    } else {
        c
    }
}
