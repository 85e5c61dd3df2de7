//! Changes to rows, as they are made in a database and written in a case's `setup`.

use std::cell::RefCell;
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use crate::data::quote;
use crate::types::Row;
use crate::world::sql::literal;
use crate::world::{Db, Parameters};

/// One statement of a case's `setup`. In each, `find` holds the values that pick out the row.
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
    Sql(String),
}

/// Writes a value into a statement, as a literal or as a parameter.
type WriteValue<'a> = dyn FnMut(&Value) -> String + 'a;

impl Edit {
    /// The statement, with its values written as literals.
    pub fn sql(&self) -> String {
        self.render(&mut literal)
    }

    /// Whether both edits set the same cell.
    pub fn sets_same_cell_as(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Set { table, find, column, .. },
                Self::Set { table: other_table, find: other_find, column: other_column, .. },
            ) => table == other_table && find == other_find && column == other_column,
            _ => false,
        }
    }

    /// Makes the edit. Returns false if the database refuses it, as a constraint may.
    pub fn apply(&self, db: &Db) -> Result<bool> {
        Ok(self.execute(db).is_ok())
    }

    fn execute(&self, db: &Db) -> Result<()> {
        if let Self::Sql(sql) = self {
            return db.execute(sql);
        }
        // The values are bound, so that one compiled statement serves every value that the search tries.
        let mut args = Row::new();
        let sql = self.render(&mut |value| {
            let name = format!("v{}", args.len());
            let parameter = format!(":{name}");
            args.insert(name, value.clone());
            parameter
        });
        db.all_or_nothing(|| db.for_each_row(&sql, Parameters::args(&args), |_| ControlFlow::Continue(())))
    }

    fn render(&self, write_value: &mut WriteValue) -> String {
        match self {
            Self::Set { table, find, column, value } => {
                let value = write_value(value);
                let condition = condition(find, write_value);
                format!("UPDATE {} SET {} = {value} WHERE {condition}", quote(table), quote(column))
            }
            Self::Insert { table, row } => {
                let names: Vec<_> = row.keys().map(|name| quote(name)).collect();
                let values: Vec<_> = row.values().map(write_value).collect();
                format!("INSERT INTO {} ({}) VALUES ({})", quote(table), names.join(", "), values.join(", "))
            }
            Self::Delete { table, find } => {
                format!("DELETE FROM {} WHERE {}", quote(table), condition(find, write_value))
            }
            Self::Sql(sql) => sql.clone(),
        }
    }
}

/// The body of a `WHERE` that matches these values.
fn condition(values: &Row, write_value: &mut WriteValue) -> String {
    let mut tests = Vec::new();
    for (column, value) in values {
        let operator = if value.is_null() { "IS" } else { "=" };
        tests.push(format!("{} {operator} {}", quote(column), write_value(value)));
    }
    tests.join(" AND ")
}

/// A database, and the list of edits that led to its state. Undoing an edit also takes it off the list.
pub struct Editor<'a> {
    pub db: &'a Db<'a>,
    edits: RefCell<Vec<Edit>>,
}

impl<'a> Editor<'a> {
    pub fn new(db: &'a Db<'a>) -> Self {
        Self { db, edits: RefCell::default() }
    }

    pub fn edits(&self) -> Vec<Edit> {
        self.edits.borrow().clone()
    }

    /// Makes an edit. Returns false if the database refuses it, as a constraint may.
    pub fn apply(&self, edit: Edit) -> bool {
        let is_made = edit.execute(self.db).is_ok();
        if is_made {
            self.edits.borrow_mut().push(edit);
        }
        is_made
    }

    /// Runs `work`, and undoes its edits unless it succeeds and `keep` approves of its result.
    pub fn keep_if<T>(&self, work: impl FnOnce() -> Result<T>, keep: impl Fn(&T) -> bool) -> Result<T> {
        let count_before = self.edits.borrow().len();
        let outcome = self.db.keep_if(work, &keep);
        if !outcome.as_ref().is_ok_and(keep) {
            self.edits.borrow_mut().truncate(count_before);
        }
        outcome
    }

    /// Runs `work`, and undoes its edits unless it returns true.
    pub fn keep_if_true(&self, work: impl FnOnce() -> Result<bool>) -> Result<bool> {
        self.keep_if(work, |succeeded| *succeeded)
    }

    /// Runs `work`, and then undoes its edits.
    pub fn dry_run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.keep_if(work, |_| false)
    }
}
