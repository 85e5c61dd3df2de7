//! Finds the rows that a request is about: those that its values name, then those that they name in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use crate::data::quote;
use crate::types::{Row, scalars};
use crate::world::{Bound, Db, Table};

const HOPS: usize = 3;
const NAMES_A_HOP: usize = 6;
const ROWS_READ: usize = 200;
const ROWS_KEPT: usize = 12;

/// A stored row.
#[derive(Debug, Clone)]
pub struct Found {
    pub table: usize,
    /// What an `Edit` finds it by.
    pub find: Row,
    pub cells: Vec<Value>,
    pub closeness: f64,
}

impl Found {
    pub fn read(db: &Db, t: usize, condition: &str, args: &Row) -> Result<Vec<Self>> {
        let table = &db.world.schema.tables[t];
        let sql = format!("SELECT {} FROM {} {condition}", table.stored_names().join(", "), quote(&table.name));
        let mut rows = Vec::new();
        db.each(&sql, Bound::args(args), |seen| {
            let mut stored = seen.cells();
            let cells = stored.split_off(table.first_cell());
            let find = match table.rowid.filter(|_| table.key.is_empty()) {
                Some(rowid) => stored.into_iter().map(|id| (rowid.to_owned(), id)).collect(),
                None => table.key.iter().map(|&c| (table.columns[c].name.clone(), cells[c].clone())).collect(),
            };
            rows.push(Self { table: t, find, cells, closeness: 0.0 });
            if rows.len() < ROWS_READ { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(rows)
    }
}

/// The rows of `tables` near some weighted values, closest first.
pub fn nearby(db: &Db, tables: &BTreeSet<usize>, values: &[(Value, f64)]) -> Result<Vec<Found>> {
    let mut weights = BTreeMap::<String, f64>::new();
    for (value, weight) in values {
        weights.entry(value.to_string()).or_insert(*weight);
    }
    let (mut asked, mut rows) = (BTreeSet::new(), Vec::<Found>::new());
    for hop in 0..HOPS {
        let mut fresh: Vec<_> = weights.iter().filter(|(name, _)| !asked.contains(*name)).collect();
        fresh.sort_by(|a, b| b.1.total_cmp(a.1));
        let fresh: Vec<_> = fresh
            .into_iter()
            .take(if hop == 0 { 2 * NAMES_A_HOP } else { NAMES_A_HOP })
            .map(|(name, _)| name.clone())
            .collect();
        for &t in tables {
            // The last hop is only for tables that nothing has reached.
            if fresh.is_empty() || hop + 1 == HOPS && rows.iter().any(|row| row.table == t) {
                continue;
            }
            let table = &db.world.schema.tables[t];
            let columns = entrances(table).into_iter().filter(|c| !table.is_large || table.indexed.contains(c));
            let known: Vec<_> = rows.iter().filter(|row| row.table == t).map(|row| row.find.clone()).collect();
            let found = look_up(db, t, columns, &fresh)?;
            rows.extend(found.into_iter().filter(|row| !known.contains(&row.find)));
        }
        asked.extend(fresh);
        rank(db, &mut rows, &weights);
        for row in &rows {
            for name in names_in(&db.world.schema.tables[row.table], row) {
                weights.entry(name.to_string()).or_insert(row.closeness / 4.0);
            }
        }
    }
    // A large table is read through only where its indexes led to nothing.
    for &t in tables {
        let table = &db.world.schema.tables[t];
        if table.is_large && !rows.iter().any(|row| row.table == t) {
            let unindexed = entrances(table).into_iter().filter(|c| !table.indexed.contains(c));
            rows.extend(look_up(db, t, unindexed, &Vec::from_iter(asked.clone()))?);
            rank(db, &mut rows, &weights);
        }
    }
    Ok(rows)
}

/// The rows that have one of `names`, which are JSON, in one of `columns`.
fn look_up(db: &Db, t: usize, columns: impl Iterator<Item = usize>, names: &[String]) -> Result<Vec<Found>> {
    let table = &db.world.schema.tables[t];
    let test = |c: usize| format!("{} IN (SELECT value FROM json_each(:names))", quote(&table.columns[c].name));
    let tests: Vec<_> = columns.map(test).collect();
    if tests.is_empty() {
        return Ok(Vec::new());
    }
    let args = Row::from_iter([("names".to_owned(), format!("[{}]", names.join(",")).into())]);
    Found::read(db, t, &format!("WHERE {}", tests.join(" OR ")), &args)
}

/// The columns that rows are looked up by.
fn entrances(table: &Table) -> BTreeSet<usize> {
    let leads = table.references.iter().map(|reference| &reference.columns).chain([&table.key]);
    let mut columns: BTreeSet<_> = leads.filter_map(|columns| columns.first().copied()).collect();
    columns.extend(table.uniques.iter().filter_map(|unique| unique.first()));
    columns.extend((0..table.columns.len()).filter(|&c| table.columns[c].name.to_lowercase().ends_with("_id")));
    if columns.is_empty() { (0..table.columns.len()).collect() } else { columns }
}

/// The values by which a row names itself or another, those inside JSON included.
fn names_in(table: &Table, row: &Found) -> Vec<Value> {
    let entrances = entrances(table);
    let names = |(c, cell): (usize, &Value)| match scalars(cell) {
        inner if table.is_link(c) || entrances.contains(&c) => inner,
        inner if inner.first() != Some(cell) => inner.into_iter().filter(Value::is_string).take(NAMES_A_HOP).collect(),
        _ => Vec::new(),
    };
    row.cells.iter().enumerate().flat_map(names).collect()
}

fn rank(db: &Db, rows: &mut Vec<Found>, weights: &BTreeMap<String, f64>) {
    // A row is scored once, before its own values have joined the weights.
    for row in rows.iter_mut().filter(|row| row.closeness == 0.0) {
        let names = names_in(&db.world.schema.tables[row.table], row);
        row.closeness = names.iter().filter_map(|name| weights.get(&name.to_string())).sum::<f64>().max(1e-6);
    }
    rows.sort_by(|a, b| b.closeness.total_cmp(&a.closeness));
    let mut kept = BTreeMap::<usize, usize>::new();
    rows.retain(|row| *kept.entry(row.table).and_modify(|n| *n += 1).or_insert(1) <= ROWS_KEPT);
}

#[cfg(test)]
#[test]
fn a_large_table_is_read_through_only_where_its_indexes_lead_to_nothing() {
    use crate::pack::{Pack, Script, Source};
    let sql = "CREATE TABLE fines (id INTEGER PRIMARY KEY, member_id TEXT);
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000)
            INSERT INTO fines SELECT i, 'M' || i FROM n";
    let database = Some(Source::Script(Script { name: "seed.sql".into(), sql: sql.into() }));
    let world = crate::world::World::new(Pack { database, ..Pack::default() }).unwrap();
    let near = |values: &[(Value, f64)]| {
        let found = world.with(&[], |db| nearby(db, &[0].into(), values)).unwrap();
        Vec::from_iter(found.iter().map(|row| row.cells[0].clone()))
    };
    assert_eq!(near(&[("M7".into(), 1.0)]), [7]);
    assert_eq!(near(&[("M7".into(), 1.0), (9.into(), 1.0)]), [9]);
}
