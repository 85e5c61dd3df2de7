//! Reads a request's `given`: the query whose rows are the ways in which each user can make that request.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use anyhow::Result;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::Value;

use crate::pack::RequestKind;
use crate::rows::{Scale, is_id_column};
use crate::types::{Row, SeededRng};
use crate::world::Db;

/// How many of one user's rows are looked at.
const MAX_ROWS_READ: u32 = 20_000;
const MAX_SIBLINGS: usize = 1000;

/// The filter that picks all of a user's rows.
pub fn user_filter(user: &Value) -> Row {
    Row::from_iter([("user".to_owned(), user.clone())])
}

/// Up to `count` of a user's rows, by reservoir sampling, in random order.
pub fn sample(db: &Db, kind: &RequestKind, user: &Value, count: usize, rng: &mut SeededRng) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut read = 0;
    db.for_each_given(kind, &user_filter(user), |row| {
        read += 1;
        if rows.len() < count {
            rows.push(row.row());
        } else if let Some(slot) = rows.get_mut(rng.random_range(0..read) as usize) {
            *slot = row.row();
        }
        if read < MAX_ROWS_READ { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    rows.shuffle(rng);
    Ok(rows)
}

/// What a row has become after a change to the database. None if it is no longer offered.
pub fn refresh(db: &Db, kind: &RequestKind, row: &Row) -> Result<Option<Row>> {
    if db.has_given_row(kind, row)? {
        return Ok(Some(row.clone()));
    }
    let mut candidates = siblings(db, kind, row)?;
    candidates.retain(|other| differs_only_in_amounts(row, other));
    let most_in_common = candidates.iter().map(|other| values_in_common(row, other)).max();
    candidates.retain(|other| Some(values_in_common(row, other)) == most_in_common);
    // Where several are equally like it, none can be said to be the same request.
    Ok(if candidates.len() == 1 { candidates.pop() } else { None })
}

/// Amounts and dates may follow a change to the database. A text with no digit in it makes it another request.
fn differs_only_in_amounts(row: &Row, other: &Row) -> bool {
    row.values()
        .zip(other.values())
        .all(|(old, new)| old == new || new.as_str().is_none_or(|text| text.contains(|c: char| c.is_ascii_digit())))
}

/// A row that asks for the same thing as another, but for a different amount or date.
pub struct Variant {
    /// Where that amount or date is on its `Scale`.
    pub position: i64,
    pub row: Row,
}

/// For each amount or date in a row, the rows that ask for more or less of it, from the least to the most.
pub fn variants_by_amount(db: &Db, kind: &RequestKind, row: &Row) -> Result<Vec<Vec<Variant>>> {
    let amounts: Vec<_> = row
        .iter()
        .filter(|(column, _)| !is_id_column(&db.world.schema, column))
        .filter_map(|(column, value)| Some((column, Scale::of(value)?)))
        .collect();
    if amounts.is_empty() {
        return Ok(Vec::new());
    }
    let siblings = siblings(db, kind, row)?;
    let lists = amounts.iter().map(|(column, scale)| variants_along(column, scale, row, &siblings));
    Ok(lists.filter(|variants| variants.len() > 1).collect())
}

/// For each value of one column, the sibling with that value that is most like `row`.
fn variants_along(column: &str, scale: &Scale, row: &Row, siblings: &[Row]) -> Vec<Variant> {
    let mut placed: Vec<_> =
        siblings.iter().filter_map(|sibling| Some((scale.position(sibling.get(column)?)?, sibling))).collect();
    placed.sort_by_cached_key(|(position, sibling)| (*position, Reverse(values_in_common(row, sibling))));
    placed.dedup_by_key(|(position, _)| *position);
    placed.into_iter().map(|(position, sibling)| Variant { position, row: sibling.clone() }).collect()
}

/// The rows that have the same ids as this one.
fn siblings(db: &Db, kind: &RequestKind, row: &Row) -> Result<Vec<Row>> {
    let ids: Row = row
        .iter()
        .filter(|(column, _)| is_id_column(&db.world.schema, column))
        .map(|(column, value)| (column.clone(), value.clone()))
        .collect();
    let mut rows = Vec::new();
    db.for_each_given(kind, &ids, |sibling| {
        rows.push(sibling.row());
        if rows.len() < MAX_SIBLINGS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(rows)
}

fn values_in_common(a: &Row, b: &Row) -> usize {
    a.values().zip(b.values()).filter(|(a, b)| a == b).count()
}
