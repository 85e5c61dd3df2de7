//! The scratch database in which rows are invented: opening it, reading and inserting rows, and dumping it as SQL.

use std::path::Path;

use anyhow::Result;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, params_from_iter};
use serde_json::Value;

use crate::data::{load_database, quote};
use crate::world::sql::{from_sql, literal, to_sql};
use crate::world::{Schema, Table, install_functions};

const ROWS_PER_INSERT: usize = 500;
/// The cost of filling a table before a parent that its key refers to, where any other parent costs 1.
const KEY_REFERENCE_COST: usize = 100;

/// A row's values, in the order of its table's columns.
pub type Cells = Vec<Value>;

/// Loads a database into memory. Foreign keys are off, since a cycle of them could never be filled otherwise.
pub fn open(path: &Path) -> Result<Connection> {
    let mut db = Connection::open_in_memory()?;
    install_functions(&db)?;
    db.pragma_update(None, "foreign_keys", false)?;
    load_database(&mut db, path)?;
    // The dump makes its triggers last, so they will not see these rows either.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    Ok(db)
}

/// The tables, each after those that it refers to, as far as cycles allow.
pub fn parents_first(schema: &Schema) -> Vec<&Table> {
    let mut remaining: Vec<usize> = (0..schema.tables.len()).collect();
    let mut ordered = Vec::new();
    while let Some(next) = remaining.iter().copied().min_by_key(|&index| cost_of_going_next(schema, index, &remaining))
    {
        remaining.retain(|&index| index != next);
        ordered.push(&schema.tables[next]);
    }
    ordered
}

/// Zero if all of the table's parents have had their turn.
fn cost_of_going_next(schema: &Schema, index: usize, remaining: &[usize]) -> usize {
    let table = &schema.tables[index];
    let mut cost = 0;
    for reference in &table.references {
        if reference.parent != index && remaining.contains(&reference.parent) {
            let is_in_key = reference.columns.iter().any(|column| table.key.contains(column));
            cost += if is_in_key { KEY_REFERENCE_COST } else { 1 };
        }
    }
    cost
}

fn column_list(table: &Table) -> String {
    table.columns.iter().map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ")
}

pub fn read_rows(db: &Connection, table: &Table) -> Result<Vec<Cells>> {
    let mut select = db.prepare(&format!("SELECT {} FROM {}", column_list(table), quote(&table.name)))?;
    let rows = select.query_map([], |row| read_cells(row, table.columns.len()))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn read_cells(row: &rusqlite::Row, count: usize) -> rusqlite::Result<Cells> {
    (0..count).map(|index| row.get_ref(index).map(from_sql)).collect()
}

/// Fails on any broken constraint, whatever the table's own `ON CONFLICT` says.
pub fn insert(db: &Connection, table: &Table, row: &[Value]) -> rusqlite::Result<()> {
    let placeholders = vec!["?"; row.len()].join(", ");
    let sql = format!("INSERT OR ABORT INTO {} ({}) VALUES ({placeholders})", quote(&table.name), column_list(table));
    db.prepare_cached(&sql)?.execute(params_from_iter(row.iter().map(to_sql)))?;
    Ok(())
}

/// The whole database, as a script for a person to edit.
pub fn dump(db: &Connection, schema: &Schema) -> Result<String> {
    let mut script = "-- The schema, with invented rows in each table that had none. Edit them freely.\n".to_owned();
    for table in parents_first(schema) {
        script += &format!("\n{};\n", table.sql);
        for rows in read_rows(db, table)?.chunks(ROWS_PER_INSERT) {
            script += &insert_statement(table, rows);
        }
    }
    // Indexes, views, triggers and virtual tables. The last are the tables that have no root page.
    let mut others =
        db.prepare("SELECT sql FROM sqlite_schema WHERE (type <> 'table' OR NOT rootpage) AND sql NOT NULL")?;
    for sql in others.query_map([], |row| row.get::<_, String>(0))? {
        script += &format!("\n{};\n", sql?);
    }
    Ok(script)
}

fn insert_statement(table: &Table, rows: &[Cells]) -> String {
    let mut lines = Vec::new();
    for row in rows {
        let literals: Vec<_> = row.iter().map(literal).collect();
        lines.push(format!("  ({})", literals.join(", ")));
    }
    format!("INSERT INTO {} ({}) VALUES\n{};\n", quote(&table.name), column_list(table), lines.join(",\n"))
}
