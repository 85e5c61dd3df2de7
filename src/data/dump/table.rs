//! A table's columns and constraints, as a script's statements have left them so far.

use anyhow::{Context, Result};

use super::catalogue::TableName;
use super::loader::Place;
use super::nodes::{self, Node};
use super::types::Kind;
use super::values::Loss;

#[derive(Default)]
pub struct Table<'a> {
    pub name: TableName,
    /// Where it was created.
    pub place: Place<'a>,
    pub columns: Vec<Column>,
    pub constraints: Vec<Constraint>,
    /// The table that holds its rows, if it is a partition or inherits.
    pub parent: Option<usize>,
    /// Whether MySQL compares its texts by case, where a column does not say.
    pub is_case_sensitive: bool,
    /// What SQLite has no place for, in words.
    pub dropped: Vec<String>,
    pub is_removed: bool,
    /// The table in SQLite that holds its rows, if one has been made.
    pub stored: Option<Stored>,
    /// Whether it has changed since then.
    pub is_outdated: bool,
}

pub struct Stored {
    pub name: String,
    /// The expressions that were left out of it, in words.
    pub dropped: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Column {
    pub name: String,
    pub data_type: ColumnType,
    pub not_null: bool,
    pub default: Option<Vec<Node>>,
    /// The expression of a computed column.
    pub formula: Option<Vec<Node>>,
    /// The least value that it is given where a row leaves it out, if it counts upward by itself.
    pub first_serial: Option<i64>,
    /// The SQL for its values in the stored table. None for a column that was added since.
    pub source: Option<String>,
    pub loss: Option<Loss>,
}

#[derive(Clone, Default)]
pub struct ColumnType {
    pub kind: Kind,
    pub in_sqlite: String,
    /// None leaves it to the table.
    pub ignores_case: Option<bool>,
    /// The values of an enum that is written out in the column.
    pub values: Vec<String>,
    /// An enum's place among the catalogue's types, since it may gain values later.
    pub enum_index: Option<usize>,
    /// A domain's checks, which call the column `VALUE`.
    pub checks: Vec<Vec<Node>>,
}

#[derive(Clone)]
pub struct Constraint {
    pub name: String,
    pub rule: Rule,
}

#[derive(Clone)]
pub enum Rule {
    Key(Vec<String>),
    Unique(Vec<String>),
    Reference(Reference),
    Check(Vec<Node>),
    /// An index that may be on expressions, and on only the rows that pass `filter`.
    Index {
        is_unique: bool,
        terms: Vec<Node>,
        filter: Vec<Node>,
    },
}

#[derive(Clone)]
pub struct Reference {
    pub columns: Vec<String>,
    pub parent: TableName,
    /// Empty for the parent's key.
    pub parent_columns: Vec<String>,
    /// Such as `ON DELETE CASCADE`, with a space in front.
    pub clauses: String,
}

impl Table<'_> {
    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|own| own.name.eq_ignore_ascii_case(column))
    }

    pub fn expect_column(&self, column: &str) -> Result<usize> {
        self.position(column).with_context(|| format!("{} has no column {column}. Fix the name", self.name.table))
    }

    pub fn key(&self) -> &[String] {
        let keys = self.constraints.iter().find_map(|constraint| match &constraint.rule {
            Rule::Key(columns) => Some(columns.as_slice()),
            _ => None,
        });
        keys.unwrap_or_default()
    }

    pub fn references_mut(&mut self) -> impl Iterator<Item = &mut Reference> {
        self.constraints.iter_mut().filter_map(|constraint| match &mut constraint.rule {
            Rule::Reference(reference) => Some(reference),
            _ => None,
        })
    }

    pub fn start_serials_at(&mut self, start: i64) {
        for first in self.columns.iter_mut().filter_map(|column| column.first_serial.as_mut()) {
            *first = start;
        }
    }

    /// Renames a column wherever this table names it.
    pub fn rename_column(&mut self, old: &str, new: &str) {
        for column in &mut self.columns {
            rename_in(std::slice::from_mut(&mut column.name), old, new);
            if let Some(formula) = &mut column.formula {
                nodes::rename(formula, old, new);
            }
        }
        for constraint in &mut self.constraints {
            match &mut constraint.rule {
                Rule::Key(columns) | Rule::Unique(columns) | Rule::Reference(Reference { columns, .. }) => {
                    rename_in(columns, old, new);
                }
                Rule::Check(check) => nodes::rename(check, old, new),
                Rule::Index { terms, filter, .. } => {
                    nodes::rename(terms, old, new);
                    nodes::rename(filter, old, new);
                }
            }
        }
    }

    /// Removes a column, with each constraint that names it.
    pub fn remove_column(&mut self, index: usize) {
        let name = self.columns.remove(index).name;
        self.constraints.retain(|constraint| !constraint.rule.mentions(&name));
    }

    /// An index counts as one.
    pub fn has_constraint(&self, name: &str) -> bool {
        self.constraints.iter().any(|own| own.name.eq_ignore_ascii_case(name))
    }

    /// Returns whether there was one of this name.
    pub fn remove_constraint(&mut self, name: &str) -> bool {
        // In MySQL a reference and its index share a name, and are dropped one at a time.
        let found = self.constraints.iter().rposition(|constraint| constraint.name.eq_ignore_ascii_case(name));
        found.map(|index| self.constraints.remove(index)).is_some()
    }
}

impl Rule {
    pub fn mentions(&self, column: &str) -> bool {
        match self {
            Self::Key(columns) | Self::Unique(columns) | Self::Reference(Reference { columns, .. }) => {
                columns.iter().any(|own| own.eq_ignore_ascii_case(column))
            }
            Self::Check(check) => nodes::mentions(check, column),
            Self::Index { terms, filter, .. } => nodes::mentions(terms, column) || nodes::mentions(filter, column),
        }
    }
}

pub fn rename_in(names: &mut [String], old: &str, new: &str) {
    for name in names.iter_mut().filter(|name| name.eq_ignore_ascii_case(old)) {
        new.clone_into(name);
    }
}
