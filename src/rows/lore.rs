//! What is worth knowing about a pack's columns before any row is changed.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use super::Scale;
use crate::data::quote;
use crate::types::RowWrite;
use crate::world::sql::constants;
use crate::world::{Bound, Db, Query, Schema, World};

const ROWS_SAMPLED: usize = 2000;
const MAX_CHOICES: usize = 12;

/// A table and a column, as indexes.
pub type ColumnId = (usize, usize);

/// What some queries read.
#[derive(Debug, Clone, Default)]
pub struct ReadSet {
    pub tables: BTreeSet<usize>,
    pub columns: BTreeSet<ColumnId>,
    /// Their SQL, with that of the views which they name.
    pub sql: String,
    pub constants: Vec<Value>,
    /// Which of the functions that add rows up they use.
    pub aggregates: Vec<&'static str>,
}

impl ReadSet {
    pub fn of<'a>(schema: &Schema, queries: impl IntoIterator<Item = &'a Query>) -> Self {
        let mut reach = Self::default();
        for query in queries {
            reach.sql.push_str(&query.sql);
            reach.sql.push('\n');
            for (name, column) in &query.touched.reads {
                let Some(t) = schema.position(name) else { continue };
                let table = &schema.tables[t];
                reach.tables.insert(t);
                reach.columns.extend(table.column(column).map(|c| (t, c)));
                // A computed column is read through the columns that it may be computed from.
                if table.computed.contains(column) {
                    reach.columns.extend((0..table.columns.len()).map(|c| (t, c)));
                }
            }
        }
        let views: String = schema
            .views
            .iter()
            .filter(|(name, _)| reach.sql.contains(name))
            .map(|(_, sql)| format!("{sql}\n"))
            .collect();
        reach.sql.push_str(&views);
        reach.constants = constants(&reach.sql).collect();
        let packed = reach.sql.to_lowercase().replace(' ', "");
        reach.aggregates =
            ["count", "sum", "total", "avg"].into_iter().filter(|name| packed.contains(&format!("{name}("))).collect();
        reach
    }
}

/// The values that a column has in the seed.
#[derive(Debug, Default)]
pub struct Spread {
    /// The first few that differ.
    pub choices: Vec<Value>,
    pub has_more: bool,
    pub has_null: bool,
    pub scale: Option<Scale>,
    /// The lowest and highest, on that scale.
    pub range: Option<(i64, i64)>,
}

pub struct ColumnProfile {
    /// What an agent can look up, or hear from the user.
    visible: ReadSet,
    /// A program that reads the database may show anything.
    sees_all: bool,
    spreads: HashMap<ColumnId, Spread>,
    pub now: Value,
}

impl ColumnProfile {
    pub fn new(world: &World) -> Result<Self> {
        let lookups: Vec<_> = world.pack.tools.iter().filter(|tool| !world.may_write(tool)).collect();
        let shown = lookups.iter().flat_map(|tool| world.tool_queries(&tool.name)).chain(world.users_query());
        let requested =
            |name: &String| world.pack.requests.iter().flat_map(|kind| &kind.calls).any(|call| call.tool == *name);
        let sees_all = world.pack.tools.iter().any(|tool| !tool.command.is_empty() && !requested(&tool.name));
        let givens = world.pack.requests.iter().filter_map(|kind| world.given(kind));
        let read = ReadSet::of(&world.schema, world.rules().iter().map(|rule| &rule.query).chain(givens));
        world.with(&[], |db| {
            let spreads = read.columns.iter().map(|id| Ok((*id, spread(db, *id)?))).collect::<Result<_>>()?;
            let now = db
                .query("SELECT datetime(@now) AS now", Bound::default(), 1)?
                .pop()
                .and_then(|mut row| row.remove("now"));
            Ok(Self { visible: ReadSet::of(&world.schema, shown), sees_all, spreads, now: now.unwrap_or_default() })
        })
    }

    pub fn is_visible(&self, column: ColumnId) -> bool {
        self.sees_all || self.visible.columns.contains(&column)
    }

    /// Whether the agent can see a row come or go, and all that `reach` reads of it.
    pub fn shows_rows(&self, schema: &Schema, table: usize, reach: &ReadSet) -> bool {
        let mut read = reach.columns.iter().filter(|(t, c)| *t == table && !schema.tables[table].is_link(*c));
        self.sees_all || self.visible.tables.contains(&table) && read.all(|column| self.is_visible(*column))
    }

    pub fn spread(&self, column: ColumnId) -> Option<&Spread> {
        self.spreads.get(&column)
    }

    /// Whether an event may make a write that the author proposed.
    pub fn permits(&self, schema: &Schema, write: &RowWrite) -> bool {
        let Some(t) = schema.position(&write.table) else { return false };
        let table = &schema.tables[t];
        match (&write.old, &write.new) {
            (Some(old), Some(new)) => {
                let mut changed = (0..table.columns.len())
                    .filter(|c| old.get(c + table.first_cell()) != new.get(c + table.first_cell()));
                changed.all(|c| !table.columns[c].frozen && self.is_visible((t, c)))
            }
            (Some(_), None) if table.columns.iter().any(|column| column.frozen) => false,
            _ => self.sees_all || self.visible.tables.contains(&t),
        }
    }
}

fn spread(db: &Db, (t, c): ColumnId) -> Result<Spread> {
    let table = &db.world.schema.tables[t];
    let sql = format!(
        "SELECT DISTINCT v FROM (SELECT {} AS v FROM {} LIMIT {ROWS_SAMPLED})",
        quote(&table.columns[c].name),
        quote(&table.name)
    );
    let mut values = Vec::new();
    db.each(&sql, Bound::default(), |seen| {
        values.extend(seen.cells());
        ControlFlow::Continue(())
    })?;
    let has_null = values.contains(&Value::Null);
    values.retain(|value| !value.is_null());
    let fractional = ["REAL", "FLOA", "DOUB", ","].iter().any(|kind| table.columns[c].kind.contains(kind));
    let scale = match values.first().and_then(Scale::of) {
        Some(Scale::Whole) if fractional || values.iter().any(Value::is_f64) => Some(Scale::Cents),
        scale => scale,
    };
    let positions: Vec<_> = values.iter().filter_map(|value| scale.as_ref()?.position(value)).collect();
    let range = positions.iter().min().copied().zip(positions.iter().max().copied());
    let has_more = values.len() > MAX_CHOICES;
    values.truncate(MAX_CHOICES);
    Ok(Spread { choices: values, has_more, has_null, scale, range })
}
