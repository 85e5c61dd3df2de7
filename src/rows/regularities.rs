//! What always holds in a pack's rows, learned from a sample, so that an event's edits can keep to it.
//!
//! An edit that goes against one of these is *surprising*. It is made only where nothing else will test a policy.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use super::read_set::ColumnId;
use super::scale::Scale;
use crate::data::quote;
use crate::world::{Db, Parameters, Reference, Table};

const ROWS_SAMPLED: usize = 1000;
/// A longer text is read only as being there.
const MAX_TEXT_CHARS: usize = 60;
/// A column with more distinct values than this is not an enumeration.
const MAX_STATES: usize = 12;
/// Two states do not go together if chance alone would have put them in this many rows, and none has both.
const MIN_EXPECTED_ROWS: usize = 4;
/// How many rows must agree before an order of dates, or a kind of child, counts as a rule.
const MIN_WITNESSES: usize = 8;
const PARENTS_SAMPLED: usize = 200;

/// What a cell says about the state of its row: its value in an enumeration, and otherwise whether it is filled in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum State {
    Empty,
    Filled,
    Value(Value),
}

#[derive(Default)]
struct ColumnStates {
    is_enumeration: bool,
    /// How many rows of the sample are in each state.
    counts: HashMap<State, usize>,
}

impl ColumnStates {
    fn of(table: &Table, column: usize, rows: &[Vec<Value>]) -> Self {
        let mut distinct = HashSet::new();
        let mut values = rows.iter().map(|row| &row[column]).filter(|value| !is_empty(value));
        let is_enumeration = !table.is_key_or_reference(column)
            && values.all(|value| {
                let is_new = distinct.insert(value);
                !is_new || (distinct.len() <= MAX_STATES && is_label(value))
            });
        let mut states = Self { is_enumeration, counts: HashMap::new() };
        for row in rows {
            *states.counts.entry(states.state_of(&row[column])).or_default() += 1;
        }
        states
    }

    fn state_of(&self, value: &Value) -> State {
        if is_empty(value) {
            State::Empty
        } else if self.is_enumeration {
            State::Value(value.clone())
        } else {
            State::Filled
        }
    }

    fn count(&self, state: &State) -> usize {
        self.counts.get(state).copied().unwrap_or(0)
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || matches!(value.as_str(), Some("" | "[]" | "{}"))
}

/// A word or a truth value, as opposed to an amount, a date or JSON.
fn is_label(value: &Value) -> bool {
    match value.as_str() {
        Some(text) => Scale::of(value).is_none() && !text.starts_with(['[', '{']),
        None => matches!(value.as_i64(), Some(0 | 1)),
    }
}

struct TableRegularities {
    rows: usize,
    columns: Vec<ColumnStates>,
    /// The states of each row of the sample, without repeats.
    seen: HashSet<Vec<State>>,
    /// Pairs of columns of dates, in which the first is never after the second.
    date_orders: Vec<(usize, usize)>,
}

impl TableRegularities {
    fn learn(db: &Db, table: &Table) -> Result<Self> {
        let rows = sample(db, table)?;
        let columns: Vec<_> = (0..table.columns.len()).map(|column| ColumnStates::of(table, column, &rows)).collect();
        let seen = rows.iter().map(|row| columns.iter().zip(row).map(|(states, cell)| states.state_of(cell)).collect());
        Ok(Self { rows: rows.len(), seen: seen.collect(), date_orders: date_orders(&rows, columns.len()), columns })
    }

    /// Whether no row has this state in this column together with one of the states that `row` has elsewhere.
    fn never_goes_with(&self, column: usize, state: &State, row: &[Value]) -> bool {
        let rows_in_state = self.columns[column].count(state);
        self.columns.iter().zip(row).enumerate().any(|(other, (states, cell))| {
            let other_state = states.state_of(cell);
            other != column
                && rows_in_state * states.count(&other_state) >= MIN_EXPECTED_ROWS * self.rows.max(1)
                && !self.seen.iter().any(|seen| seen[column] == *state && seen[other] == other_state)
        })
    }

    fn breaks_date_order(&self, column: usize, value: &Value, row: &[Value]) -> bool {
        self.date_orders.iter().any(|&(earlier, later)| {
            (earlier == column && is_after(value, &row[later]) == Some(true))
                || (later == column && is_after(&row[earlier], value) == Some(true))
        })
    }
}

fn sample(db: &Db, table: &Table) -> Result<Vec<Vec<Value>>> {
    let names = table.columns.iter().map(|column| quote(&column.name));
    let cells: Vec<_> = names.map(|name| format!("iif(length({name}) > {MAX_TEXT_CHARS}, '{{…', {name})")).collect();
    let sql = format!("SELECT {} FROM {} NOT INDEXED LIMIT {ROWS_SAMPLED}", cells.join(", "), quote(&table.name));
    let mut rows = Vec::new();
    db.for_each_row(&sql, Parameters::default(), |row| {
        rows.push(row.cells());
        ControlFlow::Continue(())
    })?;
    Ok(rows)
}

fn date_orders(rows: &[Vec<Value>], width: usize) -> Vec<(usize, usize)> {
    let holds_dates = |&column: &usize| {
        let first = rows.iter().map(|row| &row[column]).find(|value| !value.is_null());
        first.and_then(Scale::of).is_some_and(|scale| scale.steps_per_day().is_some())
    };
    let dates: Vec<_> = (0..width).filter(holds_dates).collect();
    let mut orders = Vec::new();
    for &earlier in &dates {
        for &later in dates.iter().filter(|&&later| later != earlier) {
            let compared: Vec<_> = rows.iter().filter_map(|row| is_after(&row[earlier], &row[later])).collect();
            if compared.len() >= MIN_WITNESSES && !compared.contains(&true) {
                orders.push((earlier, later));
            }
        }
    }
    orders
}

/// Compares two dates as far as the shorter goes. None unless both are text.
fn is_after(one: &Value, other: &Value) -> Option<bool> {
    let pairs = one.as_str()?.bytes().zip(other.as_str()?.bytes());
    let mut digits = pairs.filter(|(one, other)| one.is_ascii_digit() && one != other);
    Some(digits.next().is_some_and(|(one, other)| one > other))
}

/// A foreign key by which every parent has at least one child.
pub struct RequiredChild {
    pub table: usize,
    pub reference: Reference,
}

pub struct Regularities {
    tables: HashMap<usize, TableRegularities>,
    /// The columns that tools set. A row's history has brought it to the state that it has in one of these.
    set_by_tools: BTreeSet<ColumnId>,
    pub required_children: Vec<RequiredChild>,
}

impl Regularities {
    /// `editable` holds the tables that a search may change.
    pub fn learn(db: &Db, editable: &BTreeSet<usize>) -> Result<Self> {
        let schema = &db.world.schema;
        let mut tables = HashMap::new();
        for &table in editable {
            tables.insert(table, TableRegularities::learn(db, &schema.tables[table])?);
        }
        let mut required_children = Vec::new();
        for (table, child) in schema.tables.iter().enumerate() {
            for reference in &child.references {
                let matters = editable.contains(&table) || editable.contains(&reference.parent);
                if matters && reference.parent != table && is_required(db, child, reference)? {
                    required_children.push(RequiredChild { table, reference: reference.clone() });
                }
            }
        }
        let of_tools = db.world.pack.tools.iter().flat_map(|tool| db.world.tool_queries(&tool.name));
        let updates = of_tools.flat_map(|query| &query.access.updates);
        let set_by_tools = updates.filter_map(|(table, column)| ColumnId::named(schema, table, column)).collect();
        Ok(Self { tables, set_by_tools, required_children })
    }

    pub fn is_set_by_tools(&self, column: ColumnId) -> bool {
        self.set_by_tools.contains(&column)
    }

    /// Whether it would be surprising to give one of a row's cells this value.
    pub fn is_surprising(&self, id: ColumnId, value: &Value, row: &[Value]) -> bool {
        let Some(table) = self.tables.get(&id.table) else { return false };
        if table.breaks_date_order(id.column, value, row) {
            return true;
        }
        let states = &table.columns[id.column];
        let state = states.state_of(value);
        if state == states.state_of(&row[id.column]) {
            return false;
        }
        // Some real row is in that state, with all that belongs to it in other tables, and should be taken instead.
        let has_real_rows = self.is_set_by_tools(id) && states.count(&state) > 0;
        has_real_rows || table.never_goes_with(id.column, &state, row)
    }
}

fn is_required(db: &Db, child: &Table, reference: &Reference) -> Result<bool> {
    if child.is_large && !child.indexed.contains(&reference.columns[0]) {
        return Ok(false);
    }
    let parent = &db.world.schema.tables[reference.parent];
    let pairs = reference.columns.iter().zip(&reference.parent_columns);
    let tests: Vec<_> = pairs
        .map(|(&own, &theirs)| {
            format!("c.{} = p.{}", quote(&child.columns[own].name), quote(&parent.columns[theirs].name))
        })
        .collect();
    let sql = format!(
        "SELECT EXISTS (SELECT 1 FROM {} c WHERE {}) FROM {} p LIMIT {PARENTS_SAMPLED}",
        quote(&child.name),
        tests.join(" AND "),
        quote(&parent.name)
    );
    let mut with_child = 0;
    db.for_each_row(&sql, Parameters::default(), |row| {
        with_child = if row.cells() == [1] { with_child + 1 } else { 0 };
        if with_child > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(with_child >= MIN_WITNESSES)
}
