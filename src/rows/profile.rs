//! What is known of a pack's columns before any row is changed: which ones the agent can see, and their usual values.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::read_set::{ColumnId, ReadSet};
use super::regularities::Regularities;
use super::scale::Scale;
use crate::data::quote;
use crate::pack::Pack;
use crate::types::RowWrite;
use crate::world::{Db, Parameters, Schema, World};

/// How many rows of a table are read to learn a column's values.
const ROWS_SAMPLED: usize = 2000;
/// A column with more distinct values than this is not an enumeration.
const MAX_EXAMPLES: usize = 12;
/// Parts of a declared type that allow fractions. The comma is that of `DECIMAL(10, 2)`.
const FRACTIONAL_TYPES: [&str; 4] = ["REAL", "FLOA", "DOUB", ","];

/// The values that one column has in the pack's database.
#[derive(Debug, Default)]
pub struct ColumnStats {
    /// The first few distinct values, without null.
    pub examples: Vec<Value>,
    /// Whether there are more distinct values than the examples.
    pub has_more: bool,
    pub has_null: bool,
    pub scale: Option<Scale>,
    /// The lowest and highest positions on that scale.
    pub range: Option<PositionRange>,
}

/// Positions on a `Scale`, with both ends included.
#[derive(Debug, Clone, Copy)]
pub struct PositionRange {
    pub low: i64,
    pub high: i64,
}

impl PositionRange {
    pub fn span(self) -> i64 {
        self.high - self.low
    }

    /// How far a position lies outside it.
    pub fn distance_to(self, position: i64) -> i64 {
        (self.low - position).max(position - self.high).max(0)
    }
}

impl ColumnStats {
    fn read(db: &Db, id: ColumnId) -> Result<Self> {
        let mut values = distinct_values(db, id)?;
        let has_null = values.contains(&Value::Null);
        values.retain(|value| !value.is_null());

        let declared_type = &db.world.schema.tables[id.table].columns[id.column].kind;
        let allows_fractions = FRACTIONAL_TYPES.iter().any(|part| declared_type.contains(part));
        let scale = match values.first().and_then(Scale::of) {
            Some(Scale::Whole) if allows_fractions || values.iter().any(Value::is_f64) => Some(Scale::Cents),
            scale => scale,
        };
        let range = scale.as_ref().and_then(|scale| range_of(&values, scale));

        let has_more = values.len() > MAX_EXAMPLES;
        values.truncate(MAX_EXAMPLES);
        Ok(Self { examples: values, has_more, has_null, scale, range })
    }
}

fn distinct_values(db: &Db, id: ColumnId) -> Result<Vec<Value>> {
    let table = &db.world.schema.tables[id.table];
    let sql = format!(
        "SELECT DISTINCT v FROM (SELECT {} AS v FROM {} LIMIT {ROWS_SAMPLED})",
        quote(&table.columns[id.column].name),
        quote(&table.name)
    );
    let mut values = Vec::new();
    db.for_each_row(&sql, Parameters::default(), |row| {
        values.extend(row.cells());
        ControlFlow::Continue(())
    })?;
    Ok(values)
}

fn range_of(values: &[Value], scale: &Scale) -> Option<PositionRange> {
    let positions: Vec<_> = values.iter().filter_map(|value| scale.position(value)).collect();
    Some(PositionRange { low: *positions.iter().min()?, high: *positions.iter().max()? })
}

/// What the search needs to know about all of a pack's columns.
///
/// An event may turn only on data that the agent can see, or it would blame the agent for what it could not know.
pub struct ColumnProfile {
    /// What an agent can look up, or hear from the user.
    visible: ReadSet,
    /// Set if some tool is a program that reads the database, since that may show anything.
    all_is_visible: bool,
    /// For each column that a rule or a `given` reads.
    stats: HashMap<ColumnId, ColumnStats>,
    pub regularities: Regularities,
    /// The pack's clock, as `YYYY-MM-DD HH:MM:SS`.
    pub now: Value,
}

impl ColumnProfile {
    pub fn of(world: &World) -> Result<Arc<Self>> {
        world.derived.get_or_make(|| Self::read(world))
    }

    fn read(world: &World) -> Result<Self> {
        let lookups = world.pack.tools.iter().filter(|tool| !world.may_write(tool));
        let shown = lookups.flat_map(|tool| world.tool_queries(&tool.name)).chain(world.users_query());
        let visible = ReadSet::of(&world.schema, shown);

        let rules = world.rules().iter().map(|rule| &rule.query);
        let givens = world.pack.requests.iter().filter_map(|kind| world.given(kind));
        let searched = ReadSet::of(&world.schema, rules.chain(givens));

        world.with(&[], |db| {
            let mut stats = HashMap::new();
            for &id in &searched.columns {
                stats.insert(id, ColumnStats::read(db, id)?);
            }
            let regularities = Regularities::learn(db, &searched.tables)?;
            let all_is_visible = has_lookup_program(&world.pack);
            Ok(Self { visible, all_is_visible, stats, regularities, now: read_clock(db)? })
        })
    }

    pub fn is_visible(&self, column: ColumnId) -> bool {
        self.all_is_visible || self.visible.columns.contains(&column)
    }

    /// Whether the agent can see a row of the table come or go, along with all that `reads` reads of it.
    pub fn shows_rows(&self, schema: &Schema, table: usize, reads: &ReadSet) -> bool {
        let mut read =
            reads.columns.iter().filter(|id| id.table == table && !schema.tables[table].is_key_or_reference(id.column));
        self.is_table_visible(table) && read.all(|id| self.is_visible(*id))
    }

    pub fn stats(&self, column: ColumnId) -> Option<&ColumnStats> {
        self.stats.get(&column)
    }

    /// Whether an event may make a write that the author proposed: it must be visible, and leave frozen values alone.
    pub fn permits(&self, schema: &Schema, write: &RowWrite) -> bool {
        let Some(table) = schema.position(&write.table) else { return false };
        let definition = &schema.tables[table];
        match (&write.old, &write.new) {
            (Some(old), Some(new)) => {
                let first = definition.first_cell();
                (0..definition.columns.len())
                    .filter(|column| old.get(first + column) != new.get(first + column))
                    .all(|column| !definition.columns[column].frozen && self.is_visible(ColumnId { table, column }))
            }
            (Some(_), None) if definition.columns.iter().any(|column| column.frozen) => false,
            _ => self.is_table_visible(table),
        }
    }

    fn is_table_visible(&self, table: usize) -> bool {
        self.all_is_visible || self.visible.tables.contains(&table)
    }
}

/// Whether some `command` tool is called by no request, which makes it one that the agent looks things up with.
fn has_lookup_program(pack: &Pack) -> bool {
    let mut programs = pack.tools.iter().filter(|tool| !tool.command.is_empty());
    programs.any(|tool| !pack.requests.iter().flat_map(|kind| &kind.calls).any(|call| call.tool == tool.name))
}

fn read_clock(db: &Db) -> Result<Value> {
    let row = db.query("SELECT datetime(@now) AS now", Parameters::default(), 1)?.pop();
    Ok(row.and_then(|mut row| row.remove("now")).unwrap_or_default())
}
