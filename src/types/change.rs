//! Changes to the database: as a trial stores them, and as a person reads them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Row, describe_row, plain_text};

/// All that a trial holds of the database: the writes that lead from the shared base to its state, in order.
pub type Patch = Vec<RowWrite>;

/// One row written. Rows are addressed as SQLite stores them: by row id, or by primary key where there is none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowWrite {
    pub table: String,
    /// The row as it was, which an insert lacks: its row id where it has one, then each stored column.
    pub old: Option<Vec<Value>>,
    /// The row as it became, which a delete lacks.
    pub new: Option<Vec<Value>>,
}

/// How one row differs between two states.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowChange {
    pub table: String,
    /// The columns that name the row.
    pub key: Row,
    /// None for an added row. For a changed one, only the cells that differ.
    pub before: Option<Row>,
    /// None for a removed row. For a changed one, only the cells that differ.
    pub after: Option<Row>,
}

impl std::fmt::Display for RowChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => {
                let mut cells = Vec::new();
                for (column, new) in after {
                    let old = before.get(column).map(plain_text).unwrap_or_default();
                    cells.push(format!("{column}: {old} → {}", plain_text(new)));
                }
                write!(f, "{} ({}) {}", self.table, describe_row(&self.key), cells.join(", "))
            }
            (None, Some(after)) => write!(f, "{} gains ({})", self.table, describe_row(after)),
            (_, None) => write!(f, "{} loses ({})", self.table, describe_row(&self.key)),
        }
    }
}
