//! Finds the rows that a request is about.
//!
//! It looks the request's values up in each table's key columns. The ids in the rows that it finds are looked up in
//! turn, with a lower weight, for a few hops. A row's *closeness* is the total weight of the ids that it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use crate::data::quote;
use crate::types::{Row, parse_nested_json, scalars};
use crate::world::{Db, Parameters, Table};

const HOPS: usize = 3;
const IDS_IN_FIRST_HOP: usize = 12;
const IDS_IN_LATER_HOP: usize = 6;
/// How many texts inside one cell of JSON are taken for ids.
const MAX_IDS_IN_JSON: usize = 6;
const MAX_ROWS_READ: usize = 200;
const MAX_ROWS_PER_TABLE: usize = 12;
/// An id that a row holds weighs this many times less than the row's closeness.
const WEIGHT_DIVISOR_PER_HOP: f64 = 4.0;
const UNSCORED: f64 = 0.0;
const MIN_CLOSENESS: f64 = 1e-6;

/// A value to look rows up by, with how closely it points at the rows that matter.
#[derive(Debug, Clone)]
pub struct WeightedValue {
    pub value: Value,
    pub weight: f64,
}

/// A row that was read from a table.
#[derive(Debug, Clone)]
pub struct StoredRow {
    pub table: usize,
    /// What an `Edit` finds it by: its primary key, or failing that its row id.
    pub key: Row,
    pub cells: Vec<Value>,
    pub closeness: f64,
}

impl StoredRow {
    /// Reads rows of a table. `clauses` is the SQL that follows `FROM table`.
    pub fn read(db: &Db, table: usize, clauses: &str, args: &Row) -> Result<Vec<Self>> {
        let definition = &db.world.schema.tables[table];
        let columns = definition.stored_names().join(", ");
        let sql = format!("SELECT {columns} FROM {} {clauses}", quote(&definition.name));
        let mut rows = Vec::new();
        db.for_each_row(&sql, Parameters::args(args), |row| {
            let mut row_id = row.cells();
            let cells = row_id.split_off(definition.first_cell());
            rows.push(Self { table, key: key_of(definition, row_id, &cells), cells, closeness: UNSCORED });
            if rows.len() < MAX_ROWS_READ { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(rows)
    }

    pub fn is_table_empty(db: &Db, table: usize) -> Result<bool> {
        Ok(Self::read(db, table, "LIMIT 1", &Row::new())?.is_empty())
    }

    /// The weight of an id that this row holds.
    pub fn weight_of_its_ids(&self) -> f64 {
        self.closeness / WEIGHT_DIVISOR_PER_HOP
    }
}

/// `row_id` holds one value, or none if the table is `WITHOUT ROWID`.
fn key_of(table: &Table, row_id: Vec<Value>, cells: &[Value]) -> Row {
    match table.rowid {
        Some(name) if table.key.is_empty() => row_id.into_iter().map(|id| (name.to_owned(), id)).collect(),
        _ => table.key.iter().map(|&column| (table.columns[column].name.clone(), cells[column].clone())).collect(),
    }
}

/// The rows of `tables` that are near some values, the closest first.
pub fn nearby_rows(db: &Db, tables: &BTreeSet<usize>, values: &[WeightedValue]) -> Result<Vec<StoredRow>> {
    let weights: Vec<_> = values.iter().map(|weighted| (&weighted.value, weighted.weight.to_bits())).collect();
    let reads = |name: &str| tables.iter().any(|&table| db.world.schema.tables[table].name == name);
    db.remembered((tables, weights), reads, || find_nearby_rows(db, tables, values))
}

fn find_nearby_rows(db: &Db, tables: &BTreeSet<usize>, values: &[WeightedValue]) -> Result<Vec<StoredRow>> {
    let lookup_columns = tables.iter().map(|&table| (table, lookup_columns(&db.world.schema.tables[table]))).collect();
    let mut search =
        NearbySearch { db, lookup_columns, weights: BTreeMap::new(), looked_up: BTreeSet::new(), rows: Vec::new() };
    for WeightedValue { value, weight } in values {
        search.weights.entry(value.to_string()).or_insert(*weight);
    }
    for hop in 0..HOPS {
        search.hop(hop, tables)?;
    }
    for &table in tables {
        // A large table is scanned only where its indexes led to nothing.
        if db.world.schema.tables[table].is_large && !search.has_rows_of(table) {
            search.scan(table)?;
        }
    }
    Ok(search.rows)
}

/// The state of `nearby_rows`. Ids are held as JSON text.
struct NearbySearch<'a> {
    db: &'a Db<'a>,
    /// By table.
    lookup_columns: BTreeMap<usize, BTreeSet<usize>>,
    /// Every id met so far, with the weight that it had when it was first met.
    weights: BTreeMap<String, f64>,
    looked_up: BTreeSet<String>,
    rows: Vec<StoredRow>,
}

impl NearbySearch<'_> {
    /// Looks up the heaviest ids that have not been looked up yet, and notes the ids in the rows that they lead to.
    fn hop(&mut self, hop: usize, tables: &BTreeSet<usize>) -> Result<()> {
        let ids = self.heaviest_new_ids(if hop == 0 { IDS_IN_FIRST_HOP } else { IDS_IN_LATER_HOP });
        let is_last_hop = hop + 1 == HOPS;
        for &table in tables {
            // The last hop is only for tables that nothing has reached.
            if ids.is_empty() || (is_last_hop && self.has_rows_of(table)) {
                continue;
            }
            let definition = &self.db.world.schema.tables[table];
            let mut columns = self.lookup_columns[&table].clone();
            columns.retain(|column| !definition.is_large || definition.indexed.contains(column));
            let mut found = look_up(self.db, table, &columns, &ids)?;
            found.retain(|row| !self.rows.iter().any(|known| known.table == table && known.key == row.key));
            self.rows.extend(found);
        }
        self.looked_up.extend(ids);
        self.rank();
        for row in self.rows.iter().filter(|_| !is_last_hop) {
            for id in ids_in(&self.db.world.schema.tables[row.table], &self.lookup_columns[&row.table], row) {
                self.weights.entry(id.to_string()).or_insert(row.weight_of_its_ids());
            }
        }
        Ok(())
    }

    /// Looks for all the ids of the hops in those of a table's lookup columns that have no index.
    fn scan(&mut self, table: usize) -> Result<()> {
        let definition = &self.db.world.schema.tables[table];
        let mut columns = self.lookup_columns[&table].clone();
        columns.retain(|column| !definition.indexed.contains(column));
        let ids: Vec<_> = self.looked_up.iter().cloned().collect();
        self.rows.extend(look_up(self.db, table, &columns, &ids)?);
        self.rank();
        Ok(())
    }

    fn heaviest_new_ids(&self, count: usize) -> Vec<String> {
        let mut new: Vec<_> = self.weights.iter().filter(|(id, _)| !self.looked_up.contains(*id)).collect();
        new.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        new.into_iter().take(count).map(|(id, _)| id.clone()).collect()
    }

    fn has_rows_of(&self, table: usize) -> bool {
        self.rows.iter().any(|row| row.table == table)
    }

    /// Scores the new rows, sorts all rows by closeness, and keeps the closest of each table.
    fn rank(&mut self) {
        // A row is scored only once, before its own ids have joined the weights.
        for row in self.rows.iter_mut().filter(|row| row.closeness == UNSCORED) {
            let ids = ids_in(&self.db.world.schema.tables[row.table], &self.lookup_columns[&row.table], row);
            let total: f64 = ids.iter().filter_map(|id| self.weights.get(&id.to_string())).sum();
            row.closeness = total.max(MIN_CLOSENESS);
        }
        sort_closest_first(&mut self.rows);
        let mut counts = BTreeMap::<usize, usize>::new();
        self.rows.retain(|row| {
            let count = counts.entry(row.table).or_default();
            *count += 1;
            *count <= MAX_ROWS_PER_TABLE
        });
    }
}

/// Rows that are equally close keep their order.
pub fn sort_closest_first(rows: &mut [StoredRow]) {
    rows.sort_by(|a, b| b.closeness.total_cmp(&a.closeness));
}

/// The rows that have one of `ids`, which are JSON text, in one of `columns`.
fn look_up(db: &Db, table: usize, columns: &BTreeSet<usize>, ids: &[String]) -> Result<Vec<StoredRow>> {
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let definition = &db.world.schema.tables[table];
    let tests: Vec<_> = columns
        .iter()
        .map(|&column| format!("{} IN (SELECT value FROM json_each(:ids))", quote(&definition.columns[column].name)))
        .collect();
    let args = Row::from_iter([("ids".to_owned(), format!("[{}]", ids.join(",")).into())]);
    StoredRow::read(db, table, &format!("WHERE {}", tests.join(" OR ")), &args)
}

/// The columns that rows are looked up by: the first of each key, and any named `…_id`. Failing those, all of them.
fn lookup_columns(table: &Table) -> BTreeSet<usize> {
    let columns: BTreeSet<_> = (0..table.columns.len()).filter(|&column| table.is_looked_up_by(column)).collect();
    if columns.is_empty() { (0..table.columns.len()).collect() } else { columns }
}

/// The values by which a row names itself or another, those inside JSON included.
fn ids_in(table: &Table, lookup_columns: &BTreeSet<usize>, row: &StoredRow) -> Vec<Value> {
    let mut ids = Vec::new();
    for (column, cell) in row.cells.iter().enumerate() {
        if table.is_key_or_reference(column) || lookup_columns.contains(&column) {
            ids.extend(scalars(cell));
        } else if let Some(json) = cell.as_str().and_then(parse_nested_json) {
            ids.extend(scalars(&json).into_iter().filter(Value::is_string).take(MAX_IDS_IN_JSON));
        }
    }
    ids
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pack::{DatabaseSource, Pack, Script};
    use crate::world::World;

    /// The ids of the first table's rows that are near these values.
    fn near(world: &World, values: &[Value]) -> Vec<Value> {
        let values: Vec<_> = values.iter().map(|value| WeightedValue { value: value.clone(), weight: 1.0 }).collect();
        let found = world.with(&[], |db| nearby_rows(db, &[0].into(), &values)).unwrap();
        found.iter().map(|row| row.cells[0].clone()).collect()
    }

    #[test]
    fn a_large_table_is_read_through_only_where_its_indexes_lead_to_nothing() {
        let sql = "CREATE TABLE fines (id INTEGER PRIMARY KEY, member_id TEXT);
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000)
            INSERT INTO fines SELECT i, 'M' || i FROM n";
        let database = Some(DatabaseSource::Script(Script { name: "seed.sql".into(), sql: sql.into() }));
        let world = World::new(Pack { database, ..Pack::default() }).unwrap();
        assert_eq!(near(&world, &["M7".into()]), [7]);
        assert_eq!(near(&world, &["M7".into(), 9.into()]), [9]);
    }
}
