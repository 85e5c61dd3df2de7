//! Writes a state as a SQLite file for another program to open, and reads back what that program did to it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::db::Db;
use super::loaded_pack::World;
use super::patch::{row_key, write_row};
use super::schema::Table;
use super::statement::{Parameters, ResultRow};
use super::{file_log, functions};
use crate::data::quote;
use crate::types::{Patch, RowWrite};

/// How long to wait for the other program to release its lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

impl World {
    /// Writes the database as it is in `state` to a new file.
    pub(super) fn export(&self, state: &[RowWrite], path: &Path) -> Result<()> {
        self.write_file(state, path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn write_file(&self, state: &[RowWrite], path: &Path) -> Result<()> {
        std::fs::write(path, &*self.base)?;
        let file = Connection::open(path)?;
        functions::install(&file)?;
        // The state already holds what triggers and cascades did.
        file.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
        file.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; BEGIN")?;
        for write in state {
            write_row(&file, &self.schema, write)?;
        }
        file_log::install(&file, &self.schema, state)?;
        file.execute_batch("COMMIT")?;
        Ok(())
    }

    /// The state that an exported file is in.
    pub(super) fn diff_file(&self, path: &Path) -> Result<Patch> {
        self.with(&[], |db| db.diff_with_file(path))
    }
}

impl Db<'_> {
    /// The writes that lead from this state to the file's.
    pub(super) fn diff_with_file(&self, path: &Path) -> Result<Patch> {
        let file = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        file.busy_timeout(BUSY_TIMEOUT)?;
        let mut writes = Patch::new();
        for table in &self.world.schema.tables {
            let table_writes = self
                .diff_table(table, &file)
                .with_context(|| format!("cannot read the table {} of {}", table.name, path.display()))?;
            writes.extend(table_writes);
        }
        // Deletes come first and inserts last, so that a key that was freed can be taken again.
        writes.sort_by_key(|write| (write.new.is_some(), write.old.is_none()));
        Ok(writes)
    }

    fn diff_table(&self, table: &Table, file: &Connection) -> Result<Patch> {
        if let Some(filter) = file_log::written_rows(file, table)? {
            let writes = self.diff_rows(table, file, &filter)?;
            // No trigger sees the row that `OR REPLACE` removes, but the count does.
            let may_have_replaced = !writes.is_empty() && file_log::has_unique_index(file, table)?;
            if !may_have_replaced || self.explains_row_count(table, file, &writes)? {
                return Ok(writes);
            }
        }
        self.diff_rows(table, file, "")
    }

    fn explains_row_count(&self, table: &Table, file: &Connection, writes: &[RowWrite]) -> Result<bool> {
        let sql = format!("SELECT count(*) AS n FROM main.{}", quote(&table.name));
        let in_file: i64 = file.query_row(&sql, [], |row| row.get(0))?;
        let before = self.query(&sql, Parameters::default(), 1)?.pop().and_then(|row| row["n"].as_i64());
        let added: i64 =
            writes.iter().map(|write| i64::from(write.new.is_some()) - i64::from(write.old.is_some())).sum();
        Ok(before == Some(in_file - added))
    }

    /// `filter` is a `WHERE` clause, or empty.
    fn diff_rows(&self, table: &Table, file: &Connection, filter: &str) -> Result<Patch> {
        let address = table.address_cells();
        let select = format!("SELECT {} FROM main.{} {filter}", table.stored_names().join(", "), quote(&table.name));
        let mut file_rows = rows_by_key(file, &select, &address)?;
        let mut writes = Patch::new();
        self.for_each_row(&select, Parameters::default(), |result| {
            let old = result.cells();
            let new = file_rows.remove(&row_key(&old, &address));
            if new.as_ref() != Some(&old) {
                writes.push(RowWrite { table: table.name.clone(), old: Some(old), new });
            }
            ControlFlow::Continue(())
        })?;
        for inserted in file_rows.into_values() {
            writes.push(RowWrite { table: table.name.clone(), old: None, new: Some(inserted) });
        }
        Ok(writes)
    }
}

fn rows_by_key(file: &Connection, sql: &str, key_cells: &[usize]) -> Result<BTreeMap<String, Vec<Value>>> {
    let mut by_key = BTreeMap::new();
    let mut statement = file.prepare(sql)?;
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        let cells = ResultRow(row).cells();
        by_key.insert(row_key(&cells, key_cells), cells);
    }
    Ok(by_key)
}
