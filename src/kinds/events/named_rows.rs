//! Which rows of the database a request names, as its `given` shows.

use crate::pack::RequestKind;
use crate::rows::ColumnId;
use crate::world::{Query, Schema, World};

/// A column of `given` that holds the key of a row.
#[derive(Debug, Clone)]
pub struct NamedRow {
    pub column: String,
    /// The key that it holds.
    pub key: ColumnId,
    /// The column of that table which says whose row it is, if there is one.
    pub owner: Option<usize>,
}

/// The user is not among them.
pub fn named_rows(world: &World, kind: &RequestKind) -> Vec<NamedRow> {
    let Some(given) = world.given(kind) else { return Vec::new() };
    let schema = &world.schema;
    let mut user_sources = [Some(given), world.users_query()].into_iter().flatten();
    let users_table = user_sources.find_map(|query| key_held_by(schema, query, "user")).map(|key| key.table);

    let mut named = Vec::new();
    for column in given.columns.iter().filter(|column| *column != "user") {
        if let Some(key) = key_held_by(schema, given, column).filter(|key| Some(key.table) != users_table) {
            let mut references = schema.tables[key.table].references.iter();
            let owner = references.find(|reference| Some(reference.parent) == users_table).map(|key| key.columns[0]);
            named.push(NamedRow { column: column.clone(), key, owner });
        }
    }
    named
}

/// The primary key that a query's column is read from, itself or by way of a foreign key.
fn key_held_by(schema: &Schema, query: &Query, name: &str) -> Option<ColumnId> {
    let (table, column) = query.origins[query.columns.iter().position(|column| column == name)?].as_ref()?;
    let mut id = ColumnId::named(schema, table, column)?;
    // The limit is for keys that refer to each other.
    for _ in 0..schema.tables.len() {
        let table = &schema.tables[id.table];
        if table.key == [id.column] {
            return Some(id);
        }
        let reference = table.reference_from(id.column)?;
        let place = reference.columns.iter().position(|&column| column == id.column)?;
        id = ColumnId { table: reference.parent, column: reference.parent_columns[place] };
    }
    None
}
