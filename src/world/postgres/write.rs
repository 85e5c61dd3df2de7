//! Writes rows to a copy exactly as they are given, with its triggers off.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use sqlx::{AssertSqlSafe, PgConnection};

use super::tables::{Cells, ServerTable, ServerWrite};
use crate::data::{quote, text_literal};

/// Runs statements whose every name and value has been quoted. Returns how many rows they wrote.
pub async fn execute(server: &mut PgConnection, sql: impl Into<String>) -> Result<u64> {
    Ok(sqlx::raw_sql(AssertSqlSafe(sql.into())).execute(server).await?.rows_affected())
}

/// Call it inside a transaction.
pub async fn write_rows(server: &mut PgConnection, tables: &[ServerTable], writes: &[ServerWrite]) -> Result<()> {
    let touched: BTreeSet<usize> = writes.iter().map(|write| write.table).collect();
    let touched: Vec<_> = touched.into_iter().map(|index| &tables[index]).collect();
    execute(server, triggers_off(&touched)).await?;
    for write in writes {
        let table = &tables[write.table];
        let Some(sql) = statement(table, write) else { continue };
        // A cascade may have deleted a row already.
        let is_written = execute(server, sql).await? == 1 || write.new.is_none();
        ensure!(is_written, "a row of {} is not there to be changed", table.sql_name);
    }
    execute(server, triggers_on(&touched)).await?;
    Ok(())
}

/// It also puts off the check of foreign keys until `triggers_on`.
pub fn triggers_off(tables: &[&ServerTable]) -> String {
    let each = tables.iter().map(|table| format!("ALTER TABLE {} DISABLE TRIGGER USER;", table.sql_name));
    each.collect::<String>() + "SET LOCAL standard_conforming_strings = on; SET CONSTRAINTS ALL DEFERRED"
}

pub fn triggers_on(tables: &[&ServerTable]) -> String {
    let each = tables.iter().map(|table| format!("ALTER TABLE {} ENABLE TRIGGER USER;", table.sql_name));
    "SET CONSTRAINTS ALL IMMEDIATE;".to_owned() + &each.collect::<String>()
}

pub fn column_list(table: &ServerTable) -> String {
    table.columns.iter().map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ")
}

/// None if the write changes nothing.
fn statement(table: &ServerTable, write: &ServerWrite) -> Option<String> {
    let name = &table.sql_name;
    match (&write.old, &write.new) {
        (None, Some(new)) => {
            let values = new.iter().map(literal).collect::<Vec<_>>().join(", ");
            Some(format!("INSERT INTO {name} ({}) OVERRIDING SYSTEM VALUE VALUES ({values})", column_list(table)))
        }
        (Some(old), Some(new)) if old != new => {
            let changed = (0..new.len()).filter(|&index| old[index] != new[index]);
            let assignments: Vec<_> = changed
                .map(|index| format!("{} = {}", quote(&table.columns[index].name), literal(&new[index])))
                .collect();
            Some(format!("UPDATE {name} SET {} WHERE {}", assignments.join(", "), condition(table, old)))
        }
        (Some(old), None) => Some(format!("DELETE FROM {name} WHERE {}", condition(table, old))),
        _ => None,
    }
}

/// Picks out one row.
fn condition(table: &ServerTable, row: &Cells) -> String {
    let mut tests = Vec::new();
    for index in table.key_columns() {
        let column = &table.columns[index];
        let name = quote(&column.name);
        let value = literal(&row[index]);
        tests.push(if column.is_key {
            format!("{name} = {value}")
        } else {
            // Some types, such as json, have no equality.
            format!("{name}::text IS NOT DISTINCT FROM {value}::{}::text", column.sql_type)
        });
    }
    let tests = tests.join(" AND ");
    if table.has_key() {
        return tests;
    }
    format!("(tableoid, ctid) = (SELECT tableoid, ctid FROM {} WHERE {tests} LIMIT 1)", table.sql_name)
}

/// It has no type, so the server reads it as its column's.
fn literal(cell: &Option<String>) -> String {
    cell.as_deref().map_or("NULL".to_owned(), text_literal)
}
