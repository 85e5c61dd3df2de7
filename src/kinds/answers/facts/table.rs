//! The table of facts that cases are made from.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, bail};

use crate::text::{nearest_name, words};

/// A column with no more distinct values than this is taken for a column of categories.
pub const MAX_CATEGORIES: usize = 20;

/// Rows of text under named columns.
#[derive(Debug, Clone, Default)]
pub struct FactTable {
    pub columns: Vec<String>,
    pub records: Vec<Record>,
    /// A sentence on how much has been reviewed, where the contexts were written ahead of the run.
    pub reviewed: Option<String>,
}

/// One row of a table.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record {
    /// There is one for each column. None is a blank.
    pub cells: Vec<Option<String>>,
    /// The prose that describes the row to the agent. With none, a template is used.
    pub context: Option<String>,
}

impl FactTable {
    /// The indexes of the columns with these names, each once. With no name, it is all of them.
    pub fn column_indexes(&self, names: &[String]) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Ok((0..self.columns.len()).collect());
        }
        let mut chosen = Vec::new();
        let mut seen = HashSet::new();
        for name in names {
            let column = self.find_column(name.trim())?;
            if seen.insert(column) {
                chosen.push(column);
            }
        }
        Ok(chosen)
    }

    /// Finds a column by its exact name, or else by the same words in another case or with other separators.
    fn find_column(&self, name: &str) -> Result<usize> {
        if let Some(exact) = self.columns.iter().position(|column| column == name) {
            return Ok(exact);
        }
        if let Some(alike) = self.columns.iter().position(|column| words(column).eq(words(name))) {
            return Ok(alike);
        }
        let meant = nearest_name(name, self.columns.iter().map(String::as_str)).unwrap_or_default();
        bail!("there is no column `{name}`. Did you mean `{meant}`? They are: {}", self.columns.join(", "))
    }

    /// A column's values in the order of the rows, without the blanks.
    pub(super) fn values(&self, column: usize) -> impl Iterator<Item = &str> {
        self.records.iter().filter_map(move |record| record.cells[column].as_deref())
    }

    pub(super) fn distinct_values(&self, column: usize) -> BTreeSet<&str> {
        self.values(column).collect()
    }
}
