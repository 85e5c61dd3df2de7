//! Rows for a bare schema: plausible, the same for one seed, and true to every constraint.
//!
//! SQLite is the judge. A row is offered, and each complaint changes one of the columns that it is about.

mod edges;
mod values;

use std::path::Path;

use anyhow::{Context, Result, bail};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, params_from_iter};
use serde_json::Value;

use super::checks::{Check, after, checks};
use crate::data;
use crate::data::quote;
use crate::types::{SeededRng, seeded_rng};
use crate::world::sql::{from_sql, literal, to_sql};
use crate::world::{Schema, Table, World, install_functions};
use values::Values;

/// The rows of a table that refers to no other. The rest get twice as many.
const ROWS: u32 = 24;
/// A longer table holds real data, which is not to be copied into a pack.
const LOOK_UP_ROWS: usize = 300;
const TRIES_A_ROW: usize = 400;
/// After this many rows in a run could not be made, the table is as full as it can be.
const MAX_MISSES: usize = 6;

type Cells = Vec<Value>;

/// Whether the database is a schema with at most a few look-up tables filled.
pub fn is_bare(world: &World) -> Result<bool> {
    let size = |table: &Table| {
        let sql = format!("SELECT 1 FROM {}", quote(&table.name));
        world.with(&[], |db| Ok(db.query(&sql, Default::default(), LOOK_UP_ROWS + 1)?.len()))
    };
    let sizes: Vec<usize> = world.schema.tables.iter().map(size).collect::<Result<_>>()?;
    let lacks_users = super::plain::user_table(&world.schema).is_some_and(|users| sizes[users] == 0);
    let is_mostly_empty = sizes.iter().filter(|size| **size == 0).count() * 2 > sizes.len();
    Ok(lacks_users || is_mostly_empty && sizes.iter().all(|size| *size <= LOOK_UP_ROWS))
}

/// A script of the schema at `path`, with rows in each empty table. Rows of the script at `earlier` are kept.
/// The caller has loaded both through `World`, which refuses a script that touches files or never ends.
pub fn script(path: &Path, earlier: Option<&Path>, now: &str, seed: u64) -> Result<String> {
    let db = open(path)?;
    let schema = Schema::read(&db)?;
    if let Some(earlier) = earlier {
        carry_over(&open(earlier)?, &db, &schema, Values::new(now, seed))?;
    }
    let seeder = Seeder { db: &db, schema: &schema, values: Values::new(now, seed), seed };
    let mut filled = Vec::new();
    for table in parents_first(&schema) {
        if rows(&db, table)?.is_empty() {
            seeder.fill(table).with_context(|| path.display().to_string())?;
            filled.push(table);
        } else if earlier.is_some() {
            filled.push(table);
        }
    }
    seeder.mend_references(&filled).with_context(|| path.display().to_string())?;
    dump(&db, &schema)
}

fn open(path: &Path) -> Result<Connection> {
    let mut db = Connection::open_in_memory()?;
    install_functions(&db)?;
    db.pragma_update(None, "foreign_keys", false)?;
    data::load_database(&mut db, path)?;
    // The script makes its triggers last, so they will not see these rows either.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    Ok(db)
}

/// The tables, each after those that it refers to, as far as cycles allow.
fn parents_first(schema: &Schema) -> Vec<&Table> {
    let (mut left, mut order): (Vec<usize>, _) = ((0..schema.tables.len()).collect(), Vec::new());
    while !left.is_empty() {
        let waits = |&table: &usize| {
            let open =
                schema.tables[table].references.iter().filter(|to| to.parent != table && left.contains(&to.parent));
            let is_key = |column: &usize| schema.tables[table].key.contains(column);
            open.map(|to| if to.columns.iter().any(is_key) { 100 } else { 1 }).sum::<usize>()
        };
        let next = (0..left.len()).min_by_key(|&place| waits(&left[place])).unwrap_or(0);
        order.push(&schema.tables[left.remove(next)]);
    }
    order
}

fn column_list(table: &Table) -> String {
    table.columns.iter().map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ")
}

fn rows(db: &Connection, table: &Table) -> Result<Vec<Cells>> {
    let mut select = db.prepare(&format!("SELECT {} FROM {}", column_list(table), quote(&table.name)))?;
    let cells = |row: &rusqlite::Row| (0..table.columns.len()).map(|i| row.get_ref(i).map(from_sql)).collect();
    Ok(select.query_map([], cells)?.collect::<Result<_, _>>()?)
}

fn insert(db: &Connection, table: &Table, row: &Cells) -> rusqlite::Result<usize> {
    let marks = vec!["?"; row.len()].join(", ");
    let sql = format!("INSERT OR ABORT INTO {} ({}) VALUES ({marks})", quote(&table.name), column_list(table));
    db.prepare_cached(&sql)?.execute(params_from_iter(row.iter().map(to_sql)))
}

/// Copies each old row that the new schema accepts, making up the cells of new columns.
fn carry_over(from: &Connection, to: &Connection, schema: &Schema, values: Values) -> Result<()> {
    for old in &Schema::read(from)?.tables {
        let Some(table) = schema.table(&old.name) else { continue };
        let checks = checks(table);
        for (index, cells) in (0..).zip(rows(from, old)?) {
            let cell = |place: usize| match old.column(&table.columns[place].name) {
                Some(known) => cells[known].clone(),
                None => values.plausible(table, &checks, place, index),
            };
            _ = insert(to, table, &(0..table.columns.len()).map(cell).collect());
        }
    }
    Ok(())
}

struct Seeder<'a> {
    db: &'a Connection,
    schema: &'a Schema,
    values: Values,
    seed: u64,
}

impl Seeder<'_> {
    fn fill(&self, table: &Table) -> Result<()> {
        let (checks, mut rng) = (checks(table), seeded_rng(self.seed, &table.name));
        let parents = table.references.iter().map(|to| self.parent_rows(to.parent)).collect::<Result<Vec<_>>>()?;
        let has_parent = table.references.iter().any(|to| self.schema.tables[to.parent].name != table.name);
        let (mut made, mut misses, mut complaint) = (0, 0, String::new());
        while made < ROWS * (1 + u32::from(has_parent)) && misses < MAX_MISSES {
            match self.add_row(table, &checks, &parents, made + misses as u32, &mut rng) {
                Ok(()) => (made, misses) = (made + 1, 0),
                Err(cause) => (misses, complaint) = (misses + 1, cause),
            }
        }
        if made == 0 {
            let name = &table.name;
            bail!(
                "no row was found for the table {name}: {complaint}. If its constraints contradict one another, mend them; if not, add a row or two of your own"
            );
        }
        Ok(())
    }

    /// A parent's rows or, in a cycle, those that it is likely to get.
    fn parent_rows(&self, parent: usize) -> Result<Vec<Cells>> {
        let table = &self.schema.tables[parent];
        let found = rows(self.db, table)?;
        let checks = checks(table);
        Ok(if found.is_empty() {
            (0..ROWS).map(|index| self.values.row(table, &checks, index)).collect()
        } else {
            found
        })
    }

    fn add_row(
        &self,
        table: &Table,
        checks: &[Check],
        parents: &[Vec<Cells>],
        index: u32,
        rng: &mut SeededRng,
    ) -> Result<(), String> {
        let mut row = self.values.row(table, checks, index);
        self.link(table, parents, &mut row, true, rng);
        let mut complaint = String::new();
        for attempt in 0..TRIES_A_ROW {
            let Err(error) = insert(self.db, table, &row) else { return Ok(()) };
            complaint = error.to_string();
            let about = complaint.split_once(": ").map_or("", |(_, about)| about);
            let about = checks.iter().find(|check| check.name == about).map_or(about, |check| &check.expression);
            let all = 0..table.columns.len();
            let named: Vec<_> =
                all.clone().filter(|&place| !after(about, &table.columns[place].name).is_empty()).collect();
            let place = named.choose(rng).copied().unwrap_or_else(|| rng.random_range(0..all.end as u32) as usize);
            if table.reference_from(place).is_none() {
                let fresh = self.values.plausible(table, checks, place, index + ROWS * 2 * (attempt as u32 + 1));
                let is_check = complaint.starts_with("CHECK") && rng.random_ratio(3, 4);
                let edge = is_check.then(|| edges::suggest(self.db, table, about, place, &row, rng)).flatten();
                row[place] = edge.unwrap_or(fresh);
            } else if table.columns[place].not_null || table.key.contains(&place) || attempt < 10 || rng.random() {
                self.link(table, parents, &mut row, attempt < 10, rng);
            } else {
                row[place] = Value::Null;
            }
        }
        Err(complaint)
    }

    /// Points each reference at a parent. If `agreeing`, a row and its parent share their own parents, so that a
    /// refund's customer is its order's customer.
    fn link(&self, table: &Table, parents: &[Vec<Cells>], row: &mut Cells, agreeing: bool, rng: &mut SeededRng) {
        let mut order: Vec<_> = table.references.iter().zip(parents).collect();
        order.sort_by_key(|(to, _)| {
            std::cmp::Reverse((to.columns.len(), self.schema.tables[to.parent].references.len()))
        });
        let mut set: Vec<usize> = Vec::new();
        for (to, candidates) in order {
            let pairs = || to.columns.iter().copied().zip(to.parent_columns.iter().copied());
            let fits = |parent: &&Cells| pairs().all(|(own, its)| !set.contains(&own) || row[own] == parent[its]);
            let fitting: Vec<_> = candidates.iter().filter(fits).collect();
            let Some(parent) = fitting.choose(rng).copied().or(candidates.first()) else { continue };
            pairs().for_each(|(own, its)| row[own] = parent[its].clone());
            set.extend(&to.columns);
            for above in
                self.schema.tables[to.parent].references.iter().filter(|above| agreeing && above.parent != to.parent)
            {
                let shared = table
                    .references
                    .iter()
                    .find(|own| own.parent == above.parent && own.parent_columns == above.parent_columns);
                for (&own, &its) in shared.into_iter().flat_map(|shared| shared.columns.iter().zip(&above.columns)) {
                    if !set.contains(&own) && !parent[its].is_null() {
                        row[own] = parent[its].clone();
                        set.push(own);
                    }
                }
            }
        }
    }

    /// In a cycle, a parent may not have got the row that was expected. Such a reference moves, or its row goes.
    fn mend_references(&self, tables: &[&Table]) -> Result<()> {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (table, to) in tables.iter().flat_map(|table| table.references.iter().map(move |to| (table, to))) {
                let parent = &self.schema.tables[to.parent];
                let list = |table: &Table, places: &[usize]| {
                    places.iter().map(|&place| quote(&table.columns[place].name)).collect::<Vec<_>>()
                };
                let (own, its) = (list(table, &to.columns), list(parent, &to.parent_columns).join(", "));
                let (name, parent_name, columns) = (quote(&table.name), quote(&parent.name), own.join(", "));
                let dangles = format!(
                    "{} NOT NULL AND (({columns}) IN (SELECT {its} FROM {parent_name})) IS NOT 1",
                    own.join(" NOT NULL AND ")
                );
                for offset in 0..ROWS * 2 {
                    let target = format!("SELECT {its} FROM {parent_name} LIMIT 1 OFFSET {offset}");
                    let sql = format!(
                        "UPDATE OR IGNORE {name} SET ({columns}) = ({target}) WHERE {dangles} AND EXISTS ({target})"
                    );
                    self.db.execute(&sql, [])?;
                }
                changed |= self.db.execute(&format!("DELETE FROM {name} WHERE {dangles}"), [])? > 0;
                if rows(self.db, table)?.is_empty() {
                    bail!(
                        "no row of {} can refer to a row of {}. Look for constraints that contradict one another",
                        table.name,
                        parent.name
                    );
                }
            }
        }
        Ok(())
    }
}

fn dump(db: &Connection, schema: &Schema) -> Result<String> {
    let mut script = "-- The schema, with invented rows in each table that had none. Edit them freely.\n".to_owned();
    for table in parents_first(schema) {
        script += &format!("\n{};\n", table.sql);
        let row = |row: &Cells| format!("  ({})", row.iter().map(literal).collect::<Vec<_>>().join(", "));
        for rows in rows(db, table)?.chunks(500) {
            let rows: Vec<_> = rows.iter().map(row).collect();
            script +=
                &format!("INSERT INTO {} ({}) VALUES\n{};\n", quote(&table.name), column_list(table), rows.join(",\n"));
        }
    }
    let mut rest =
        db.prepare("SELECT sql FROM sqlite_schema WHERE (type <> 'table' OR NOT rootpage) AND sql NOT NULL")?;
    for sql in rest.query_map([], |row| row.get::<_, String>(0))? {
        script += &format!("\n{};\n", sql?);
    }
    Ok(script)
}
