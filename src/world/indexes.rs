//! Adds the indexes that a pack's queries lack, to the copies of the database that redtape itself uses.
//!
//! Every column that a query reads is a candidate. They are all indexed in an empty copy of the schema, and those that
//! SQLite's plans then search by are indexed for real. Each index has one column, and is marked as good for equality
//! only. So it gives rows in the order in which a scan would have, and a query with no `ORDER BY` keeps its result.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::Connection;

use super::compiled::{CompiledPack, Query};
use super::connection::{CONVERSATION_TABLES, PooledConnection};
use super::functions;
use super::schema::{Schema, Table};
use crate::data::quote;

/// A table with fewer rows is quick to scan.
const MIN_ROWS: i64 = 200;
/// How many rows are read to tell how many share a value.
const ROWS_SAMPLED: i64 = 1000;
const MIN_DISTINCT_VALUES: i64 = 4;
/// A column in which a value comes up this often in the sample is taken to have no other values.
const REPEATS_OF_AN_ENUMERATION: i64 = 20;
/// What SQLite takes any table to hold. Giving the true number for only some tables would change its other choices.
const ASSUMED_ROWS: i64 = 1 << 20;

struct Candidate {
    name: String,
    table: String,
    /// A column, or an expression over one.
    term: String,
    rows_per_value: i64,
    /// The search for an event's rows looks it up, whatever the pack's queries do.
    is_for_search: bool,
}

impl Candidate {
    fn create(&self, sqlite: &Connection) -> Result<()> {
        sqlite.execute_batch(&format!("CREATE INDEX main.{} ON {} ({})", self.name, quote(&self.table), self.term))?;
        let statistics = format!("{ASSUMED_ROWS} {} unordered", self.rows_per_value);
        sqlite.execute("INSERT INTO main.sqlite_stat1 VALUES (?, ?, ?)", (&self.table, &self.name, statistics))?;
        Ok(())
    }
}

/// Returns whether it added any.
pub fn add_missing_indexes(connection: &PooledConnection, schema: &Schema, compiled: &CompiledPack) -> Result<bool> {
    connection.set_budget(i64::MAX);
    let sqlite = &connection.sqlite;
    let statements = statements_as_run(compiled);
    let mut candidates = Vec::new();
    for table in &schema.tables {
        add_candidates(sqlite, table, compiled, &mut candidates)?;
    }
    if candidates.is_empty() {
        return Ok(false);
    }
    let plans = plans_with(&candidates, sqlite, &statements)?;
    candidates.retain(|candidate| candidate.is_for_search || plans.contains(&format!("INDEX {} (", candidate.name)));
    create_all(&candidates, sqlite)?;
    Ok(!candidates.is_empty())
}

fn queries(compiled: &CompiledPack) -> impl Iterator<Item = &Query> {
    let of_tools = compiled.tools.values().flat_map(|tool| tool.queries());
    let of_rules = compiled.rules.iter().map(|rule| &rule.query);
    of_tools.chain(of_rules).chain(compiled.given.values()).chain(&compiled.users)
}

/// `given` and `users` are run for one user at a time.
fn statements_as_run(compiled: &CompiledPack) -> BTreeSet<String> {
    let by_user = compiled.given.values().chain(&compiled.users);
    let by_user = by_user.map(|query| format!("SELECT * FROM ({}) WHERE user IS :user", query.sql));
    let of_tools = compiled.tools.values().flat_map(|tool| tool.queries());
    let others = of_tools.chain(compiled.rules.iter().map(|rule| &rule.query));
    by_user.chain(others.map(|query| query.sql.clone())).filter(|sql| !sql.is_empty()).collect()
}

fn add_candidates(
    sqlite: &Connection,
    table: &Table,
    compiled: &CompiledPack,
    candidates: &mut Vec<Candidate>,
) -> Result<()> {
    let name = quote(&table.name);
    let rows: i64 = sqlite.query_row(&format!("SELECT count(*) FROM main.{name}"), [], |row| row.get(0))?;
    if rows < MIN_ROWS {
        return Ok(());
    }
    for (index, column) in table.columns.iter().enumerate() {
        let read = (table.name.clone(), column.name.clone());
        let readers: Vec<_> = queries(compiled).filter(|query| query.access.reads.contains(&read)).collect();
        if readers.is_empty() {
            continue;
        }
        let quoted = quote(&column.name);
        let mut terms = Vec::new();
        if !table.indexed.contains(&index) {
            terms.push((quoted.clone(), !table.is_large && table.is_looked_up_by(index)));
        }
        if readers.iter().any(|query| query.sql.to_lowercase().contains("lower(")) {
            terms.push((format!("lower({quoted})"), false));
        }
        for (term, is_for_search) in terms {
            if let Some(rows_per_value) = rows_per_value(sqlite, &name, &term, rows) {
                let name = format!("rt_index_{}", candidates.len());
                candidates.push(Candidate { name, table: table.name.clone(), term, rows_per_value, is_for_search });
            }
        }
    }
    Ok(())
}

/// None if there are too few values for an index to help, or they cannot be compared.
fn rows_per_value(sqlite: &Connection, table: &str, term: &str, rows: i64) -> Option<i64> {
    let sql = format!("SELECT count(DISTINCT v) FROM (SELECT {term} AS v FROM main.{table} LIMIT {ROWS_SAMPLED})");
    let distinct: i64 = sqlite.query_row(&sql, [], |row| row.get(0)).ok().filter(|&n| n >= MIN_DISTINCT_VALUES)?;
    let repeats = rows.min(ROWS_SAMPLED) / distinct;
    Some(if repeats >= REPEATS_OF_AN_ENUMERATION { rows / distinct } else { repeats })
}

fn create_all(candidates: &[Candidate], sqlite: &Connection) -> Result<()> {
    // The first of these makes the table of statistics, and the second has SQLite read it.
    sqlite.execute_batch("ANALYZE main.sqlite_schema")?;
    for candidate in candidates {
        candidate.create(sqlite)?;
    }
    Ok(sqlite.execute_batch("ANALYZE main.sqlite_schema")?)
}

/// The plans of all the statements, as one text, for a database that has every candidate.
fn plans_with(candidates: &[Candidate], real: &Connection, statements: &BTreeSet<String>) -> Result<String> {
    let empty = Connection::open_in_memory()?;
    functions::install(&empty)?;
    empty.execute_batch(CONVERSATION_TABLES)?;
    let mut definitions =
        real.prepare("SELECT sql FROM main.sqlite_schema WHERE sql NOT NULL AND type <> 'trigger' ORDER BY rowid")?;
    for definition in definitions.query_map([], |row| row.get::<_, String>(0))? {
        // SQLite refuses the tables that it makes for itself.
        let _ = empty.execute_batch(&definition?);
    }
    create_all(candidates, &empty)?;

    let mut plans = String::new();
    for sql in statements {
        let Ok(mut explained) = empty.prepare(&format!("EXPLAIN QUERY PLAN {sql}")) else { continue };
        let mut steps = explained.raw_query();
        while let Some(step) = steps.next()? {
            plans += &step.get::<_, String>("detail")?;
            plans.push('\n');
        }
    }
    Ok(plans)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::pack::{DatabaseSource, Pack, Script};
    use crate::types::Call;
    use crate::world::{Parameters, World};

    fn parcels(tool_sql: &str) -> World {
        let sql = "CREATE TABLE parcels (id INTEGER PRIMARY KEY, code TEXT, town TEXT, note TEXT);
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
            INSERT INTO parcels SELECT i, 'C' || (999 - i), 'T' || (i % 50), 'note ' || i FROM n";
        let database = Some(DatabaseSource::Script(Script { name: "seed.sql".into(), sql: sql.into() }));
        let mut pack = Pack { database, ..Pack::default() };
        let tool = format!("[[tool]]\nname = 'find'\nparameters.properties.code = {{}}\nsql = '{tool_sql}'");
        pack.set_tools("tools.toml", &tool).unwrap();
        World::new(pack).unwrap()
    }

    fn indexes(world: &World) -> Vec<String> {
        let sql = "SELECT sql FROM sqlite_schema WHERE type = 'index'";
        // While the first connection is lent, a second is opened.
        let rows = world.with(&[], |_| world.with(&[], |db| db.query(sql, Parameters::default(), 9))).unwrap();
        rows.iter().map(|row| row["sql"].as_str().unwrap().split(" ON ").last().unwrap().replace('"', "")).collect()
    }

    #[test]
    fn only_what_a_plan_searches_by_is_indexed() {
        assert_eq!(indexes(&parcels("SELECT note FROM parcels WHERE code = :code")), ["parcels (code)"]);
        assert_eq!(indexes(&parcels("SELECT id FROM parcels WHERE lower(code) = :code")), ["parcels (lower(code))"]);
        assert_eq!(indexes(&parcels("SELECT note, town FROM parcels WHERE id = :code")), [""; 0]);
    }

    #[test]
    fn a_query_with_no_order_keeps_its_rows() {
        let world = parcels("SELECT 1 FROM parcels WHERE code = :code; SELECT code AS result FROM parcels LIMIT 2");
        assert_eq!(indexes(&world).len(), 1);
        let result = world.with(&[], |db| db.call(&Call::new("find", json!({})), &json!(null))).unwrap();
        assert_eq!(result.text, "C998\nC997");
    }
}
