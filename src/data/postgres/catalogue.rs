//! The tables on a server's search path, and the statements that define them.

use anyhow::Result;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::text::truncate;

/// Defines `readable`, the tables that are read, for each of the queries below.
const READABLE: &str = include_str!("readable.sql");
const MAX_NOTE_CHARS: usize = 200;

pub struct Catalogue {
    pub definitions: Vec<String>,
    pub tables: Vec<ServerTable>,
    pub references: Vec<ServerReference>,
    pub notes: Vec<String>,
}

/// All but `name` is SQL that the server has quoted.
pub struct ServerTable {
    pub name: String,
    /// What follows `FROM`.
    pub source: String,
    /// Its stored columns.
    pub columns: String,
    /// Its primary key, or else the whole row, for the alias `t`.
    pub sort_key: String,
    pub bytes: i64,
}

/// A foreign key. Its tables are indexes into the catalogue's.
pub struct ServerReference {
    pub child: usize,
    pub parent: usize,
    /// Joins the two under the aliases `child` and `parent`.
    pub condition: String,
}

impl Catalogue {
    pub async fn read(server: &mut PgConnection) -> Result<Self> {
        let query = |sql: &str| AssertSqlSafe(format!("{READABLE} {sql}"));
        let definitions = sqlx::query_scalar(query(include_str!("definitions.sql"))).fetch_all(&mut *server).await?;

        let rows = sqlx::query_as(query(include_str!("tables.sql"))).fetch_all(&mut *server).await?;
        let table = |(name, source, columns, sort_key, bytes)| ServerTable { name, source, columns, sort_key, bytes };
        let tables: Vec<_> = rows.into_iter().map(table).collect();

        let rows: Vec<(String, String, String)> =
            sqlx::query_as(query(include_str!("references.sql"))).fetch_all(&mut *server).await?;
        let position = |name: &str| tables.iter().position(|table| table.name == name);
        let references = rows
            .into_iter()
            .filter_map(|(child, parent, condition)| {
                Some(ServerReference { child: position(&child)?, parent: position(&parent)?, condition })
            })
            .collect();

        let unread: Vec<String> = sqlx::query_scalar(query(include_str!("unread.sql"))).fetch_all(server).await?;
        let mut notes = Vec::new();
        if !unread.is_empty() {
            notes.push(format!(
                "did not read {}. Grant SELECT on them, or add ?schema=one,two to the URL",
                truncate(&unread.join(", "), MAX_NOTE_CHARS)
            ));
        }
        Ok(Self { definitions, tables, references, notes })
    }
}
