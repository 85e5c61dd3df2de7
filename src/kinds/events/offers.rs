//! Reads the rows of a request's `given` for one user.

use std::ops::ControlFlow;

use anyhow::Result;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::Value;

use crate::pack::RequestKind;
use crate::rows::Scale;
use crate::types::{Row, SeededRng};
use crate::world::{Db, Schema};

/// How many of one user's rows are looked at.
const MAX_READ: u32 = 20_000;
const MAX_SIBLINGS: usize = 1000;

/// Up to `most` of a user's rows, each as likely as any other.
pub fn sample(db: &Db, kind: &RequestKind, user: &Value, most: usize, rng: &mut SeededRng) -> Result<Vec<Row>> {
    let (mut rows, mut read) = (Vec::new(), 0);
    db.each_given(kind, &Row::from_iter([("user".to_owned(), user.clone())]), |seen| {
        read += 1;
        if rows.len() < most {
            rows.push(seen.row());
        } else if let Some(slot) = rows.get_mut(rng.random_range(0..read) as usize) {
            *slot = seen.row();
        }
        if read < MAX_READ { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    rows.shuffle(rng);
    Ok(rows)
}

/// Whether a column of `given` says which thing is meant, rather than how much or when.
pub fn names_a_row(schema: &Schema, column: &str) -> bool {
    let is_key = |table: &crate::world::Table| {
        table.column(column).is_some_and(|c| table.key == [c] || table.references.iter().any(|r| r.columns == [c]))
    };
    let lower = column.to_lowercase();
    lower == "user"
        || lower == "id"
        || lower.ends_with("_id")
        || column.ends_with("Id")
        || schema.tables.iter().any(is_key)
}

/// The rows that are about the same things as this one.
fn siblings(db: &Db, kind: &RequestKind, row: &Row) -> Result<Vec<Row>> {
    let names = row.iter().filter(|(column, _)| names_a_row(&db.world.schema, column));
    let mut rows = Vec::new();
    db.each_given(kind, &names.map(|(column, value)| (column.clone(), value.clone())).collect(), |seen| {
        rows.push(seen.row());
        if rows.len() < MAX_SIBLINGS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(rows)
}

fn likeness(a: &Row, b: &Row) -> usize {
    a.values().zip(b.values()).filter(|(a, b)| a == b).count()
}

/// What a row has become after a change to the database. None if it is no longer offered.
pub fn refresh(db: &Db, kind: &RequestKind, row: &Row) -> Result<Option<Row>> {
    if db.offers(kind, row)? {
        return Ok(Some(row.clone()));
    }
    // Only amounts and dates may follow the change. Any other difference makes it another request.
    let only_amounts_differ = |other: &Row| {
        row.values()
            .zip(other.values())
            .all(|(a, b)| a == b || b.as_str().is_none_or(|text| text.contains(|c: char| c.is_ascii_digit())))
    };
    let mut heirs: Vec<_> = siblings(db, kind, row)?.into_iter().filter(only_amounts_differ).collect();
    let likest = heirs.iter().map(|other| likeness(row, other)).max();
    heirs.retain(|other| Some(likeness(row, other)) == likest);
    // Where several are as like it, none can be said to be the same request.
    Ok(heirs.pop().filter(|_| heirs.is_empty()))
}

/// For each amount or date in a row, the rows that ask for the same thing with more or less of it, in order.
pub fn ladders(db: &Db, kind: &RequestKind, row: &Row) -> Result<Vec<Vec<(i64, Row)>>> {
    let ordered = row.iter().filter(|(column, _)| !names_a_row(&db.world.schema, column));
    let ordered: Vec<_> = ordered.filter_map(|(column, value)| Some((column, Scale::of(value)?))).collect();
    let siblings = if ordered.is_empty() { Vec::new() } else { siblings(db, kind, row)? };
    let ladder = |(column, scale): &(&String, Scale)| {
        let mut rungs: Vec<_> =
            siblings.iter().filter_map(|other| Some((scale.position(other.get(*column)?)?, other))).collect();
        rungs.sort_by_cached_key(|(position, other)| (*position, std::cmp::Reverse(likeness(row, other))));
        rungs.dedup_by_key(|(position, _)| *position);
        rungs.into_iter().map(|(position, other)| (position, other.clone())).collect::<Vec<_>>()
    };
    Ok(ordered.iter().map(ladder).filter(|rungs| rungs.len() > 1).collect())
}
