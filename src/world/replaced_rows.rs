//! The SQL that finds the rows which an `OR REPLACE` is about to remove.
//!
//! SQLite runs no delete trigger for them unless triggers are recursive, and that would change how a pack's own behave.

use super::schema::Table;
use crate::data::quote;

/// The end of a query, inside a BEFORE trigger, for the rows that share a unique value with the new row.
pub fn conflicting_rows(table: &Table, is_update: bool) -> Option<String> {
    // An inferred key, which is listed last, is no constraint.
    let has_inferred_key = !table.key_is_declared && !table.key.is_empty();
    let constraints = &table.uniques[..table.uniques.len() - usize::from(has_inferred_key)];
    if constraints.is_empty() {
        return None;
    }
    let mut clashes = Vec::new();
    for columns in constraints {
        let names: Vec<_> = columns.iter().map(|&column| quote(&table.columns[column].name)).collect();
        clashes.push(same_in(&names, "NEW"));
    }
    let mut sql = format!("FROM main.{} AS other WHERE ({})", quote(&table.name), clashes.join(" OR "));
    if is_update {
        let stored_names = table.stored_names();
        let address: Vec<_> = table.address_cells().iter().map(|&cell| stored_names[cell].clone()).collect();
        sql += &format!(" AND NOT {}", same_in(&address, "OLD"));
    }
    Some(sql)
}

fn same_in(columns: &[String], row: &str) -> String {
    let equations: Vec<_> = columns.iter().map(|name| format!("other.{name} = {row}.{name}")).collect();
    format!("({})", equations.join(" AND "))
}
