//! The single values in a row that a search may change.

use std::rc::Rc;

use serde_json::Value;

use super::context::SearchContext;
use super::edit::Edit;
use super::nearby::StoredRow;
use super::profile::{ColumnStats, PositionRange};
use super::read_set::ColumnId;
use super::scale::Scale;
use crate::types::parse_nested_json;
use crate::world::Table;

/// How many of the values inside one cell of JSON may be changed.
const MAX_JSON_LEAVES: usize = 24;
/// A date may lie outside its column's range by as much as that range spans, or by this many days.
const DAYS_BEYOND_RANGE: i64 = 400;

/// A cell of a stored row, or one value inside a cell that holds JSON.
#[derive(Debug, Clone)]
pub struct Cell<'a> {
    pub id: ColumnId,
    pub table: &'a Table,
    row: Rc<StoredRow>,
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
        Edit::Set { table: self.table.name.clone(), find: self.row.key.clone(), column, value }
    }

    /// The scale of its value, if that is ordered. A whole number in a column of fractions moves by cents.
    pub fn scale(&self) -> Option<Scale> {
        let own = Scale::of(&self.value)?;
        let column_has_cents = self.stats.is_some_and(|stats| stats.scale == Some(Scale::Cents));
        Some(if own == Scale::Whole && column_has_cents { Scale::Cents } else { own })
    }

    /// The range of its column's values, if they are on this scale.
    pub fn usual_range(&self, scale: &Scale) -> Option<PositionRange> {
        self.stats.filter(|stats| stats.scale.as_ref() == Some(scale))?.range
    }

    /// Whether a search may give it this value.
    pub fn may_become(&self, context: &SearchContext, value: &Value) -> bool {
        if context.allows_surprises || self.within.is_some() {
            return true;
        }
        !context.profile.regularities.is_surprising(self.id, value, &self.row.cells)
    }

    /// As `may_become`, for a position on its scale.
    pub fn may_move_to(&self, context: &SearchContext, scale: &Scale, position: i64) -> bool {
        if !context.allows_surprises
            && let (Some(range), Some(steps_per_day)) = (self.usual_range(scale), scale.steps_per_day())
            && range.distance_to(position) > range.span().max(DAYS_BEYOND_RANGE * steps_per_day)
        {
            return false;
        }
        scale.value(position).is_none_or(|value| self.may_become(context, &value))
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
    let mut shared_row = None;
    for (index, (column, value)) in table.columns.iter().zip(&row.cells).enumerate() {
        let id = ColumnId { table: row.table, column: index };
        if column.frozen || table.is_key_or_reference(index) || !is_fair_to_change(context, id, value) || !is_wanted(id)
        {
            continue;
        }
        let cell = Cell {
            id,
            table,
            row: shared_row.get_or_insert_with(|| Rc::new(row.clone())).clone(),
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
            row: cell.row.clone(),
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
