//! What every part of one search shares: the database, the request that it is for, and what the queries read.

use std::cell::RefCell;

use anyhow::Result;
use rand::seq::SliceRandom;
use serde_json::Value;

use super::edit::Editor;
use super::nearby::WeightedValue;
use super::profile::ColumnProfile;
use super::read_set::ReadSet;
use super::scale::Scale;
use crate::pack::RequestKind;
use crate::types::{Row, SeededRng, plain_text, scalars};
use crate::world::{Db, Parameters, Schema, Table, World};

// How closely each kind of value in a request points at the rows that matter. The user's id is in many that do not.
const ID_WEIGHT: f64 = 8.0;
const TEXT_WEIGHT: f64 = 4.0;
const USER_WEIGHT: f64 = 2.0;
const OTHER_WEIGHT: f64 = 0.5;

pub struct SearchContext<'a> {
    pub editor: &'a Editor<'a>,
    pub profile: &'a ColumnProfile,
    /// What the predicate that is to be flipped reads.
    pub predicate_reads: &'a ReadSet,
    /// What the request's `given` reads.
    pub given_reads: &'a ReadSet,
    pub request: RequestValues,
    /// The values in the event's other requests, which new rows keep clear of.
    pub reserved_values: Vec<Value>,
    /// Whether an edit may go against the `Regularities` of the rows.
    pub allows_surprises: bool,
    pub rng: &'a RefCell<SeededRng>,
}

impl<'a> SearchContext<'a> {
    pub(super) fn db(&self) -> &'a Db<'a> {
        self.editor.db
    }

    pub(super) fn schema(&self) -> &'a Schema {
        &self.db().world.schema
    }

    pub(super) fn table(&self, index: usize) -> &'a Table {
        &self.schema().tables[index]
    }

    pub(super) fn shuffle<T>(&self, items: &mut [T]) {
        items.shuffle(&mut *self.rng.borrow_mut());
    }

    /// The first value of a query's first row, or null if it has no row.
    pub(super) fn query_value(&self, sql: &str, args: &Row) -> Result<Value> {
        let row = self.db().query(sql, Parameters::args(args), 1)?.pop();
        Ok(row.and_then(|row| row.into_values().next()).unwrap_or_default())
    }
}

/// The values of the request that rows are being changed for.
pub struct RequestValues {
    /// Its columns of `given` and the arguments of its calls.
    pub(super) by_name: Row,
    /// Every text and number in those.
    pub(super) weighted: Vec<WeightedValue>,
    /// The values of its row that the user says, or will say when asked.
    pub(super) told: Vec<Value>,
}

impl RequestValues {
    /// `row` is a row of the request's `given`. Where there is none yet, it holds only `user`.
    pub fn new(world: &World, kind: &RequestKind, row: &Row, user: &Value) -> Self {
        let request = world.pack.instantiate(kind, row.clone());
        let mut by_name = row.clone();
        // With only the user to go on, the arguments have not been filled in.
        if row.len() > 1 {
            for args in request.calls.iter().filter_map(|call| call.args.as_object()) {
                by_name.extend(args.clone());
            }
        }

        let mut weighted = Vec::new();
        for (name, value) in &by_name {
            let weight = weight_of(&world.schema, name, value, user);
            weighted.extend(scalars(value).into_iter().map(|value| WeightedValue { value, weight }));
        }

        let goal = world.pack.goal(&request);
        let told = row
            .values()
            .filter(|value| {
                goal.values.contains(&plain_text(value)) || goal.knows.values().any(|known| known == *value)
            })
            .cloned()
            .collect();
        Self { by_name, weighted, told }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &Value> {
        self.weighted.iter().map(|weighted| &weighted.value)
    }

    pub(super) fn contains(&self, value: &Value) -> bool {
        self.values().any(|own| own == value)
    }

    /// Whether the user tells a number or a date that is not an id.
    pub(super) fn tells_an_amount(&self) -> bool {
        self.told.iter().any(|value| !self.is_id(value) && Scale::of(value).is_some())
    }

    fn is_id(&self, value: &Value) -> bool {
        self.weighted.iter().any(|own| own.value == *value && own.weight == ID_WEIGHT)
    }
}

fn weight_of(schema: &Schema, name: &str, value: &Value, user: &Value) -> f64 {
    if value == user {
        USER_WEIGHT
    } else if is_id_column(schema, name) {
        ID_WEIGHT
    } else if value.is_string() {
        TEXT_WEIGHT
    } else {
        OTHER_WEIGHT
    }
}

/// Whether a column of `given`, or an argument, says which thing is meant rather than how much or when.
pub fn is_id_column(schema: &Schema, name: &str) -> bool {
    let lower = name.to_lowercase();
    lower == "user"
        || lower == "id"
        || lower.ends_with("_id")
        || name.ends_with("Id")
        || schema.tables.iter().any(|table| is_whole_key(table, name))
}

/// Whether the table has a column of this name that is, by itself, its primary key or a foreign key.
fn is_whole_key(table: &Table, name: &str) -> bool {
    let Some(column) = table.column(name) else { return false };
    table.key == [column] || table.references.iter().any(|reference| reference.columns == [column])
}
