//! The single values in a row that a search may change.

use serde_json::Value;

use super::context::SearchContext;
use super::edit::Edit;
use super::nearby::StoredRow;
use super::profile::ColumnStats;
use super::read_set::ColumnId;
use super::scale::Scale;
use crate::types::{Row, parse_nested_json};
use crate::world::Table;

/// How many of the values inside one cell of JSON may be changed.
const MAX_JSON_LEAVES: usize = 24;

/// A cell of a stored row, or one value inside a cell that holds JSON.
#[derive(Debug, Clone)]
pub struct Cell<'a> {
    pub id: ColumnId,
    pub table: &'a Table,
    row_key: Row,
    within: Option<JsonPlace>,
    pub value: Value,
    /// The values of its column. A value inside JSON has none.
    pub stats: Option<&'a ColumnStats>,
    pub is_nullable: bool,
}

/// Where a value is, inside a cell that holds JSON.
#[derive(Debug, Clone)]
struct JsonPlace {
    document: Value,
    pointer: String,
}

/// A value in a JSON document that is neither an array nor an object.
struct JsonLeaf<'a> {
    pointer: String,
    value: &'a Value,
}

impl Cell<'_> {
    /// The edit that gives the cell a new value.
    pub fn set(&self, value: Value) -> Edit {
        let value = match &self.within {
            Some(place) => place.document_with(value).to_string().into(),
            None => value,
        };
        let column = self.column_name().to_owned();
        Edit::Set { table: self.table.name.clone(), find: self.row_key.clone(), column, value }
    }

    /// The scale of its value, if that is ordered. A whole number in a column of fractions moves by cents.
    pub fn scale(&self) -> Option<Scale> {
        let own = Scale::of(&self.value)?;
        let column_has_cents = self.stats.is_some_and(|stats| stats.scale == Some(Scale::Cents));
        Some(if own == Scale::Whole && column_has_cents { Scale::Cents } else { own })
    }

    pub fn column_name(&self) -> &str {
        &self.table.columns[self.id.column].name
    }

    /// What SQL would call it: its key inside the JSON, or else its column's name.
    pub fn name(&self) -> &str {
        match &self.within {
            Some(place) => last_key(&place.pointer),
            None => self.column_name(),
        }
    }

    pub fn is_unique(&self) -> bool {
        self.table.uniques.iter().any(|unique| *unique == [self.id.column])
    }
}

impl JsonPlace {
    fn document_with(&self, value: Value) -> Value {
        let mut document = self.document.clone();
        if let Some(leaf) = document.pointer_mut(&self.pointer) {
            *leaf = value;
        }
        document
    }
}

/// The cells of a row that the queries read and an event may change, among the columns that `is_wanted` picks.
pub fn changeable_cells<'a>(
    context: &SearchContext<'a>,
    row: &StoredRow,
    is_wanted: impl Fn(ColumnId) -> bool,
) -> Vec<Cell<'a>> {
    let table = context.table(row.table);
    let mut cells = Vec::new();
    for (index, (column, value)) in table.columns.iter().zip(&row.cells).enumerate() {
        let id = ColumnId { table: row.table, column: index };
        if column.frozen || table.is_key_or_reference(index) || !is_fair_to_change(context, id, value) || !is_wanted(id)
        {
            continue;
        }
        let cell = Cell {
            id,
            table,
            row_key: row.key.clone(),
            within: None,
            value: value.clone(),
            stats: context.profile.stats(id),
            is_nullable: !column.not_null,
        };
        match value.as_str().and_then(parse_nested_json) {
            Some(document) => cells.extend(cells_inside(&cell, &document, &context.predicate_reads.sql)),
            None => cells.push(cell),
        }
    }
    cells
}

/// Whether a change to the cell could flip the answer in a way that the agent can learn of.
fn is_fair_to_change(context: &SearchContext, id: ColumnId, value: &Value) -> bool {
    let predicate_reads_it = context.predicate_reads.columns.contains(&id);
    if predicate_reads_it && context.profile.is_visible(id) {
        return true;
    }
    // What only `given` reads reaches a rule through the call, so the agent must hear it from the user.
    if !context.given_reads.columns.contains(&id) {
        return false;
    }
    if context.request.told.contains(value) {
        return true;
    }
    // An amount that the user tells may have been worked out from this one.
    !predicate_reads_it && Scale::of(value).is_some() && context.request.tells_an_amount()
}

/// The values inside a cell's JSON whose keys `sql` mentions.
fn cells_inside<'a>(cell: &Cell<'a>, document: &Value, sql: &str) -> Vec<Cell<'a>> {
    let mut leaves = Vec::new();
    collect_leaves(document, String::new(), &mut leaves);
    leaves
        .into_iter()
        .filter(|leaf| mentions_key(sql, last_key(&leaf.pointer)))
        .take(MAX_JSON_LEAVES)
        .map(|leaf| Cell {
            id: cell.id,
            table: cell.table,
            row_key: cell.row_key.clone(),
            within: Some(JsonPlace { document: document.clone(), pointer: leaf.pointer }),
            value: leaf.value.clone(),
            stats: None,
            is_nullable: false,
        })
        .collect()
}

/// Whether `sql` has the key in a path, as in `'$.price'`, or alone, as in `->> 'price'`.
fn mentions_key(sql: &str, key: &str) -> bool {
    sql.contains(&format!(".{key}")) || sql.contains(&format!("'{key}'"))
}

fn last_key(pointer: &str) -> &str {
    pointer.rsplit('/').next().unwrap_or(pointer)
}

fn collect_leaves<'a>(value: &'a Value, pointer: String, leaves: &mut Vec<JsonLeaf<'a>>) {
    match value {
        Value::Object(fields) => {
            for (key, child) in fields {
                let escaped = key.replace('~', "~0").replace('/', "~1");
                collect_leaves(child, format!("{pointer}/{escaped}"), leaves);
            }
        }
        Value::Array(items) => {
            for (index, child) in items.iter().enumerate() {
                collect_leaves(child, format!("{pointer}/{index}"), leaves);
            }
        }
        _ => leaves.push(JsonLeaf { pointer, value }),
    }
}
