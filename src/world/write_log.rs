//! Records every row that is written on a connection, by means of temporary triggers.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use rusqlite::Connection;
use rusqlite::functions::{self, FunctionFlags};

use super::schema::{Schema, Table};
use super::sql::from_sql;
use crate::data::quote;
use crate::lock::locked;
use crate::types::{Patch, RowWrite};

/// The SQL function that the triggers call. Their own names start with it too.
pub const CAPTURE_FUNCTION: &str = "rt_capture";

// That function's arguments are the index of a table, one of these three, and the cells of a row.
const OLD_ROW: u8 = 0;
const UPDATED_ROW: u8 = 1;
const INSERTED_ROW: u8 = 2;
const FIRST_CELL_ARGUMENT: usize = 2;

/// The writes made on one connection, in order. It holds None while nothing is being recorded.
#[derive(Clone, Default)]
pub struct WriteLog(Arc<Mutex<Option<Patch>>>);

impl WriteLog {
    /// Makes every write to the tables of `schema` reach this log.
    pub fn attach(&self, connection: &Connection, schema: &Schema) -> Result<()> {
        let log = self.clone();
        let table_names: Vec<String> = schema.tables.iter().map(|table| table.name.clone()).collect();
        connection.create_scalar_function(CAPTURE_FUNCTION, -1, FunctionFlags::SQLITE_UTF8, move |arguments| {
            log.capture(&table_names, arguments)?;
            Ok(0)
        })?;
        for (index, table) in schema.tables.iter().enumerate() {
            create_triggers(connection, index, table)?;
        }
        Ok(())
    }

    fn capture(&self, table_names: &[String], arguments: &functions::Context) -> rusqlite::Result<()> {
        let table = table_names.get(arguments.get::<u32>(0)? as usize);
        let mut log = locked(&self.0);
        let (Some(writes), Some(table)) = (log.as_mut(), table) else { return Ok(()) };
        let row = Some((FIRST_CELL_ARGUMENT..arguments.len()).map(|i| from_sql(arguments.get_raw(i))).collect());
        match (arguments.get::<u8>(1)?, writes.last_mut()) {
            (OLD_ROW, _) => writes.push(RowWrite { table: table.clone(), old: row, new: None }),
            // An update reports its old row and then its new one.
            (UPDATED_ROW, Some(update)) => update.new = row,
            _ => writes.push(RowWrite { table: table.clone(), old: None, new: row }),
        }
        Ok(())
    }

    /// Forgets what was recorded, and starts recording.
    pub fn restart(&self) {
        *locked(&self.0) = Some(Patch::new());
    }

    /// Runs `work`, and records none of its writes.
    pub fn without_recording<T>(&self, work: impl FnOnce() -> T) -> T {
        let recorded = locked(&self.0).take();
        let outcome = work();
        *locked(&self.0) = recorded;
        outcome
    }

    pub fn count(&self) -> usize {
        locked(&self.0).as_ref().map_or(0, Vec::len)
    }

    /// The writes after the first `count`.
    pub fn after(&self, count: usize) -> Patch {
        locked(&self.0).iter().flatten().skip(count).cloned().collect()
    }

    /// `earlier`, followed by all the writes.
    pub fn appended_to(&self, earlier: &[RowWrite]) -> Patch {
        earlier.iter().chain(locked(&self.0).iter().flatten()).cloned().collect()
    }

    pub fn extend(&self, more: &[RowWrite]) {
        if let Some(writes) = locked(&self.0).as_mut() {
            writes.extend_from_slice(more);
        }
    }

    pub fn truncate(&self, count: usize) {
        if let Some(writes) = locked(&self.0).as_mut() {
            writes.truncate(count);
        }
    }
}

fn create_triggers(connection: &Connection, index: usize, table: &Table) -> Result<()> {
    let name = quote(&table.name);
    let capture_old = capture_statement(index, table, OLD_ROW);
    let bodies = [
        ("DELETE", capture_old.clone()),
        ("UPDATE", capture_old + &capture_statement(index, table, UPDATED_ROW)),
        ("INSERT", capture_statement(index, table, INSERTED_ROW)),
    ];
    for (event, body) in bodies {
        let trigger = format!(
            "CREATE TEMP TRIGGER {CAPTURE_FUNCTION}_{index}_{event} AFTER {event} ON main.{name} BEGIN {body} END"
        );
        connection.execute_batch(&trigger).with_context(|| format!("cannot watch the table {name}"))?;
    }
    Ok(())
}

fn capture_statement(index: usize, table: &Table, which_row: u8) -> String {
    let row = if which_row == OLD_ROW { "OLD" } else { "NEW" };
    let cells: Vec<String> = table.stored_names().iter().map(|name| format!("{row}.{name}")).collect();
    format!("SELECT {CAPTURE_FUNCTION}({index}, {which_row}, {});", cells.join(", "))
}
