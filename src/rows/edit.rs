use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use crate::data::quote;
use crate::types::Row;
use crate::world::sql::literal;
use crate::world::{Bound, Db};

/// One statement of a case's `setup`.
#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    Set {
        table: String,
        find: Row,
        column: String,
        value: Value,
    },
    Insert {
        table: String,
        row: Row,
    },
    Delete {
        table: String,
        find: Row,
    },
    /// A statement that the author proposed.
    Written(String),
}

impl Edit {
    pub fn sql(&self) -> String {
        self.render(&mut literal)
    }

    /// False if the database refuses it, as a constraint may.
    pub fn apply(&self, db: &Db) -> Result<bool> {
        if let Self::Written(sql) = self {
            return Ok(db.execute(sql).is_ok());
        }
        // Bound, so that one compiled statement serves every value that the search tries.
        let mut args = Row::new();
        let sql = self.render(&mut |value| {
            args.insert(format!("v{}", args.len()), value.clone());
            format!(":v{}", args.len() - 1)
        });
        Ok(db.all_or_nothing(|| db.each(&sql, Bound::args(&args), |_| ControlFlow::Continue(()))).is_ok())
    }

    fn render(&self, value: &mut dyn FnMut(&Value) -> String) -> String {
        let tests = |find: &Row, value: &mut dyn FnMut(&Value) -> String| {
            let test = |(name, cell): (&String, &Value)| {
                format!("{} {} {}", quote(name), if cell.is_null() { "IS" } else { "=" }, value(cell))
            };
            find.iter().map(test).collect::<Vec<_>>().join(" AND ")
        };
        match self {
            Self::Set { table, find, column, value: new } => {
                format!("UPDATE {} SET {} = {} WHERE {}", quote(table), quote(column), value(new), tests(find, value))
            }
            Self::Insert { table, row } => {
                let names = row.keys().map(|name| quote(name)).collect::<Vec<_>>().join(", ");
                format!(
                    "INSERT INTO {} ({names}) VALUES ({})",
                    quote(table),
                    row.values().map(value).collect::<Vec<_>>().join(", ")
                )
            }
            Self::Delete { table, find } => format!("DELETE FROM {} WHERE {}", quote(table), tests(find, value)),
            Self::Written(sql) => sql.clone(),
        }
    }
}
