//! Writes captured rows back to a connection, as they were stored.

use anyhow::{Context, Result, bail};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, params_from_iter};
use serde_json::Value;

use super::sql::to_sql;
use super::{Db, Schema, Table};
use crate::data::quote;
use crate::lock::locked;
use crate::types::RowWrite;

impl Db<'_> {
    /// Makes writes that were captured elsewhere.
    pub fn apply(&self, writes: &[RowWrite]) -> Result<()> {
        self.write_rows(writes)?;
        locked(&self.link.captured).iter_mut().for_each(|captured| captured.extend_from_slice(writes));
        Ok(())
    }

    pub(super) fn write_rows(&self, writes: &[RowWrite]) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        let captured = locked(&self.link.captured).take();
        // A patch already holds what triggers and cascades did, so they must not act again. Turning them off makes
        // SQLite recompile every statement, so that is done only when it has to be.
        let mut rest = writes;
        while let [write, after @ ..] = rest
            && !self.world.schema.has_triggers
            && self.write_row(write).is_ok()
        {
            rest = after;
        }
        let outcome = if rest.is_empty() { Ok(()) } else { self.write_unguarded(rest) };
        *locked(&self.link.captured) = captured;
        outcome.context("cannot restore a trial's rows; has the database changed since the run was made?")
    }

    fn write_unguarded(&self, writes: &[RowWrite]) -> Result<()> {
        let guards = |on| {
            self.link.sql.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, on)?;
            self.link.sql.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, on)
        };
        guards(false)?;
        let outcome = writes.iter().try_for_each(|write| self.write_row(write));
        guards(true)?;
        outcome
    }

    fn write_row(&self, write: &RowWrite) -> Result<()> {
        self.link.wind_up();
        write_row(&self.link.sql, &self.world.schema, write)
    }
}

pub(super) fn write_row(connection: &Connection, schema: &Schema, write: &RowWrite) -> Result<()> {
    let table = schema.table(&write.table).with_context(|| format!("there is no table {}", write.table))?;
    let (name, names) = (quote(&table.name), table.stored_names());
    if write.old.iter().chain(&write.new).any(|row| row.len() != names.len()) {
        bail!("the table {name} has other columns");
    }
    let list = |cells: &[usize], form: &str, glue| {
        cells.iter().map(|&i| format!("{}{form}", names[i])).collect::<Vec<_>>().join(glue)
    };
    let address = address(table);
    let (sql, values): (_, Vec<&Value>) = match (&write.old, &write.new) {
        (Some(old), Some(new)) => {
            let changed: Vec<_> = (0..names.len()).filter(|&i| old[i] != new[i]).collect();
            if changed.is_empty() {
                return Ok(());
            }
            let (set, find) = (list(&changed, " = ?", ", "), list(&address, " = ?", " AND "));
            let values = changed.iter().map(|&i| &new[i]).chain(address.iter().map(|&i| &old[i]));
            (format!("UPDATE OR REPLACE main.{name} SET {set} WHERE {find}"), values.collect())
        }
        (None, Some(new)) => {
            let (columns, marks) = (names.join(", "), vec!["?"; names.len()].join(", "));
            (format!("INSERT OR REPLACE INTO main.{name} ({columns}) VALUES ({marks})"), new.iter().collect())
        }
        (Some(old), None) => {
            let find = list(&address, " = ?", " AND ");
            (format!("DELETE FROM main.{name} WHERE {find}"), address.iter().map(|&i| &old[i]).collect())
        }
        (None, None) => return Ok(()),
    };
    connection.prepare_cached(&sql)?.execute(params_from_iter(values.into_iter().map(to_sql)))?;
    Ok(())
}

/// The cells of a stored row that SQLite finds it by.
pub(super) fn address(table: &Table) -> Vec<usize> {
    if table.rowid.is_some() { vec![0] } else { table.key.clone() }
}
