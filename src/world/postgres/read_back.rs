//! Reads what was written to a copy from its log, at a cost that follows the writes and not the size of the tables.

use std::collections::HashMap;
use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sqlx::PgConnection;

use super::tables::{Cells, ServerTable, ServerWrite, to_world_value};
use crate::data::quote;
use crate::types::{Patch, Row, RowWrite};
use crate::world::{Db, Parameters, Table};

/// An updated row counts twice.
const MAX_CHANGED_ROWS: i64 = 100_000;
/// A row that came and went again cancels out.
const NET_ROWS: &str = "SELECT name, cells, sum(sign) FROM redtape.written GROUP BY name, cells HAVING sum(sign) <> 0 \
                        ORDER BY min(seq) LIMIT $1";

/// The net effect of the log: at most one write for each row, in the order in which they began.
pub async fn net_writes(server: &mut PgConnection, tables: &[ServerTable]) -> Result<Vec<ServerWrite>> {
    let rows: Vec<(String, Cells, i64)> = sqlx::query_as(NET_ROWS).bind(MAX_CHANGED_ROWS).fetch_all(server).await?;
    ensure!((rows.len() as i64) < MAX_CHANGED_ROWS, "the changes pass the limit of {MAX_CHANGED_ROWS} rows");
    let mut writes: Vec<ServerWrite> = Vec::new();
    let mut places = HashMap::new();
    for (name, cells, copies) in rows {
        let Some(table) = tables.iter().position(|table| table.sql_name == name) else { continue };
        ensure!(cells.len() == tables[table].columns.len(), "the log of {name} was changed");
        for copy in 0..copies.unsigned_abs() {
            let key: Cells = tables[table].key_columns().into_iter().map(|index| cells[index].clone()).collect();
            let place = *places.entry((table, key, copy)).or_insert(writes.len());
            if place == writes.len() {
                writes.push(ServerWrite { table, old: None, new: None });
            }
            let side = if copies < 0 { &mut writes[place].old } else { &mut writes[place].new };
            *side = Some(cells.clone());
        }
    }
    Ok(writes)
}

/// The same writes in the world's terms. `db` holds the state that they started from.
pub fn to_patch(db: &Db, tables: &[ServerTable], writes: &[ServerWrite]) -> Result<Patch> {
    let mut patch = Patch::new();
    for write in writes {
        let theirs = &tables[write.table];
        let Some(index) = theirs.world_table else { continue };
        let translator = RowTranslator { db, ours: &db.world.schema.tables[index], theirs, earlier: &patch };
        let translated = translator.translate(write).with_context(|| format!("in {}", theirs.sql_name))?;
        patch.push(translated);
    }
    // Deletes come first and inserts last, so that a key that was freed can be taken again.
    patch.sort_by_key(|write| (write.new.is_some(), write.old.is_none()));
    Ok(patch)
}

struct RowTranslator<'a> {
    db: &'a Db<'a>,
    ours: &'a Table,
    theirs: &'a ServerTable,
    /// The writes that have been translated so far.
    earlier: &'a [RowWrite],
}

impl RowTranslator<'_> {
    fn translate(&self, write: &ServerWrite) -> Result<RowWrite> {
        let old = write.old.as_ref().map(|cells| self.find(cells)).transpose()?;
        let mut new = None;
        if let Some(cells) = &write.new {
            // A cell that did not change keeps the world's spelling of it.
            let mut row = old.clone().unwrap_or_else(|| vec![Value::Null; self.ours.stored_names().len()]);
            for (index, column) in self.theirs.columns.iter().enumerate() {
                if write.old.as_ref().is_none_or(|before| before[index] != cells[index]) {
                    row[self.ours.first_cell() + column.world_column] = self.value(cells, index);
                }
            }
            if old.is_none() && self.ours.rowid.is_some() {
                row[0] = self.row_id_for(&row)?;
            }
            new = Some(row);
        }
        Ok(RowWrite { table: self.ours.name.clone(), old, new })
    }

    fn value(&self, cells: &Cells, index: usize) -> Value {
        to_world_value(cells[index].as_deref(), &self.ours.columns[self.theirs.columns[index].world_column])
    }

    fn earlier_writes(&self) -> impl DoubleEndedIterator<Item = &RowWrite> {
        self.earlier.iter().filter(|write| write.table == self.ours.name)
    }

    /// The world's stored row for one of the server's.
    fn find(&self, cells: &Cells) -> Result<Vec<Value>> {
        let mut tests = vec!["true".to_owned()];
        let mut args = Row::new();
        for index in self.theirs.key_columns() {
            let column = &self.ours.columns[self.theirs.columns[index].world_column];
            let name = quote(&column.name);
            match column.kind.as_str() {
                // The server respells these.
                "JSON TEXT" | "ARRAY TEXT" => continue,
                "DATETIME" | "TIME" => tests.push(format!("julianday({name}) IS julianday(:v{index})")),
                _ => tests.push(format!("{name} IS :v{index}")),
            }
            args.insert(format!("v{index}"), self.value(cells, index));
        }
        let columns = self.ours.stored_names().join(", ");
        let sql = format!("SELECT {columns} FROM main.{} WHERE {}", quote(&self.ours.name), tests.join(" AND "));
        let mut found = None;
        self.db.for_each_row(&sql, Parameters::args(&args), |row| {
            let row = Some(row.cells());
            // With no key, several rows may be alike.
            if !self.theirs.has_key() && self.earlier_writes().any(|write| write.old == row) {
                return ControlFlow::Continue(());
            }
            found = row;
            ControlFlow::Break(())
        })?;
        found.context("a row was changed that the pack's database does not have")
    }

    fn row_id_for(&self, row: &[Value]) -> Result<Value> {
        if let Some(column) = self.ours.columns.iter().position(|column| column.is_rowid) {
            return Ok(row[self.ours.first_cell() + column].clone());
        }
        let last_inserted = self.earlier_writes().rfind(|write| write.old.is_none());
        let highest = match last_inserted.and_then(|write| write.new.as_ref()) {
            Some(inserted) => inserted[0].as_i64(),
            None => {
                let rowid = self.ours.rowid.unwrap_or_default();
                let sql = format!("SELECT max({rowid}) AS id FROM main.{}", quote(&self.ours.name));
                self.db.query(&sql, Parameters::default(), 1)?.pop().and_then(|row| row["id"].as_i64())
            }
        };
        Ok((highest.unwrap_or(0) + 1).into())
    }
}
