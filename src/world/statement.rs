//! What goes into a statement and what comes out: its parameters, its rows and its errors.

use anyhow::anyhow;
use rusqlite::ErrorCode;
use serde_json::Value;

use super::sql::from_sql;
use crate::types::Row;

/// The steps of SQLite's virtual machine that one statement may take, which is a second or two.
pub const WORK_LIMIT: i64 = 100_000_000;

/// What a statement's `:name` and `@name` stand for. Anything that is not given is NULL.
#[derive(Debug, Clone, Copy, Default)]
pub struct Parameters<'a> {
    /// The values of `:name`.
    pub args: Option<&'a Row>,
    /// The values of `@user` and the like, by name without the `@`.
    pub context: &'a [(&'a str, &'a Value)],
}

impl<'a> Parameters<'a> {
    pub fn args(args: &'a Row) -> Self {
        Self { args: Some(args), context: &[] }
    }

    /// The value of a parameter, which is named with its `:` or `@`.
    pub(super) fn value_of(&self, parameter: &str) -> Option<&'a Value> {
        let (prefix, name) = parameter.split_at_checked(1)?;
        if prefix == "@" {
            self.context.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
        } else {
            self.args?.get(name)
        }
    }
}

/// A row as a query yields it. Nothing is copied until it is asked for.
pub struct ResultRow<'a>(pub(super) &'a rusqlite::Row<'a>);

impl ResultRow<'_> {
    pub fn cells(&self) -> Vec<Value> {
        let width = self.0.as_ref().column_count();
        (0..width).map(|column| self.0.get_ref(column).map_or(Value::Null, from_sql)).collect()
    }

    /// The cells, with the names of their columns.
    pub fn row(&self) -> Row {
        self.0.as_ref().column_names().map(str::to_owned).zip(self.cells()).collect()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SqlError {
    /// This is always the pack's fault, and never the agent's.
    #[error("a statement passed the work limit of {} million steps. Add an index, or narrow it", WORK_LIMIT / 1_000_000)]
    WorkLimit,
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl From<rusqlite::Error> for SqlError {
    /// Keeps only SQLite's own message, which an agent may be shown.
    fn from(error: rusqlite::Error) -> Self {
        if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) {
            return Self::WorkLimit;
        }
        match error {
            rusqlite::Error::SqliteFailure(_, Some(message)) | rusqlite::Error::SqlInputError { msg: message, .. } => {
                Self::Failed(anyhow!(message))
            }
            other => Self::Failed(anyhow!("{other}")),
        }
    }
}
