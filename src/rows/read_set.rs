//! Which tables, columns and constants some queries use.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::world::sql::constants;
use crate::world::{Query, Schema};

/// A column, as indexes into the schema's tables and that table's columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnId {
    pub table: usize,
    pub column: usize,
}

impl ColumnId {
    pub fn named(schema: &Schema, table: &str, column: &str) -> Option<Self> {
        let table = schema.position(table)?;
        Some(Self { table, column: schema.tables[table].column(column)? })
    }
}

/// How queries add rows up, which decides how many rows it may take to change their answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Aggregation {
    #[default]
    None,
    /// They use `sum`, `total` or `avg`, but not `count`.
    Sum,
    Count,
}

impl Aggregation {
    fn of(sql: &str) -> Self {
        let packed = sql.to_lowercase().replace(' ', "");
        if packed.contains("count(") {
            Self::Count
        } else if ["sum(", "total(", "avg("].iter().any(|call| packed.contains(call)) {
            Self::Sum
        } else {
            Self::None
        }
    }
}

/// What some queries read.
#[derive(Debug, Clone, Default)]
pub struct ReadSet {
    pub tables: BTreeSet<usize>,
    pub columns: BTreeSet<ColumnId>,
    /// Their SQL, followed by that of the views which they name.
    pub sql: String,
    /// The numbers and texts written in that SQL.
    pub constants: Vec<Value>,
    pub aggregation: Aggregation,
}

impl ReadSet {
    pub fn of<'a>(schema: &Schema, queries: impl IntoIterator<Item = &'a Query>) -> Self {
        let mut reads = Self::default();
        for query in queries {
            reads.sql.push_str(&query.sql);
            reads.sql.push('\n');
            for (table, column) in &query.access.reads {
                reads.add_column(schema, table, column);
            }
        }
        let views = views_named_in(schema, &reads.sql);
        reads.sql.push_str(&views);
        reads.constants = constants(&reads.sql).collect();
        reads.aggregation = Aggregation::of(&reads.sql);
        reads
    }

    fn add_column(&mut self, schema: &Schema, table_name: &str, column_name: &str) {
        let Some(table) = schema.position(table_name) else { return };
        let definition = &schema.tables[table];
        self.tables.insert(table);
        if let Some(column) = definition.column(column_name) {
            self.columns.insert(ColumnId { table, column });
        }
        // A computed column is read through the columns that it may be computed from.
        if definition.computed.iter().any(|computed| computed == column_name) {
            self.columns.extend((0..definition.columns.len()).map(|column| ColumnId { table, column }));
        }
    }
}

/// The definitions of the views whose names occur in `sql`, each ending in a newline.
fn views_named_in(schema: &Schema, sql: &str) -> String {
    let mut definitions = String::new();
    for (name, definition) in &schema.views {
        if sql.contains(name) {
            definitions.push_str(definition);
            definitions.push('\n');
        }
    }
    definitions
}
