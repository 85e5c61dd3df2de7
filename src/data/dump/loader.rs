//! What both passes over a dump share: the tables and types found so far, and what has been dropped.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::Connection;
use sqlparser::dialect::{MySqlDialect, PostgreSqlDialect};

use super::nodes::{self, Node};
use super::table::{TableDefinition, UserType};
use crate::data::scanner::Dialect;
use crate::data::split::Statement;
use crate::text::{count, truncate};

/// How much a note shows of a list of names.
const MAX_NAMES_CHARS: usize = 200;

pub struct DumpLoader<'a> {
    pub db: &'a Connection,
    dialect: Dialect,
    /// The schema names that are left off table names.
    pub schemas: Vec<String>,
    pub tables: Vec<TableDefinition>,
    pub types: Vec<UserType>,
    /// The names of what was dropped, by kind.
    dropped: BTreeMap<String, Vec<String>>,
}

impl<'a> DumpLoader<'a> {
    pub fn new(db: &'a Connection, dialect: Dialect) -> Self {
        let schemas = vec!["public".to_owned(), "pg_catalog".to_owned()];
        Self { db, dialect, schemas, tables: Vec::new(), types: Vec::new(), dropped: BTreeMap::new() }
    }

    pub fn parse(&self, statement: &Statement) -> Result<Vec<Node>> {
        match self.dialect {
            Dialect::Mysql => nodes::parse(statement.sql, &MySqlDialect {}),
            Dialect::Postgres | Dialect::Sqlite => nodes::parse(statement.sql, &PostgreSqlDialect {}),
        }
    }

    pub fn table(&self, name: &str) -> Option<&TableDefinition> {
        self.tables.iter().find(|table| table.is_named(name))
    }

    pub fn note_dropped(&mut self, kind: &str, name: &str) {
        self.dropped.entry(kind.to_lowercase()).or_default().push(name.to_owned());
    }

    pub fn was_dropped(&self, name: &str) -> bool {
        self.dropped.values().flatten().any(|dropped| dropped == name)
    }

    /// mysqldump puts views and triggers in comments that only MySQL reads, so no statement shows them.
    pub fn note_hidden_objects(&mut self, script: &str) {
        for (marker, kind) in [("/*!50001 VIEW", "view"), ("/*!50003 TRIGGER", "trigger")] {
            for (offset, _) in script.match_indices(marker) {
                let name = script[offset + marker.len()..].split_whitespace().next().unwrap_or_default();
                self.note_dropped(kind, name.trim_matches('`'));
            }
        }
    }

    /// One note for each kind of object that was dropped.
    pub fn notes_on_dropped(&self, file: &str) -> Vec<String> {
        let mut notes = Vec::new();
        for (kind, names) in &self.dropped {
            let list = names.join(", ");
            notes.push(format!("{file}: dropped {}: {}", count(names.len(), kind), truncate(&list, MAX_NAMES_CHARS)));
        }
        notes
    }
}
