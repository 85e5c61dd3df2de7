//! The tables of a database, with their keys and what the pack says of their columns.

use crate::data;
use crate::pack::{Manifest, Problems, did_you_mean};

#[derive(Debug, Clone, Default)]
pub struct Schema {
    /// In the order in which they were created.
    pub tables: Vec<Table>,
    /// Each view's name and definition.
    pub views: Vec<(String, String)>,
    pub has_triggers: bool,
}

/// A table of the world's database. Wherever it lists columns by number, they are indexes into `columns`.
#[derive(Debug, Clone, Default)]
pub struct Table {
    pub name: String,
    /// Its `CREATE TABLE`.
    pub sql: String,
    /// The stored columns.
    pub columns: Vec<Column>,
    /// The names of the columns that SQLite computes.
    pub computed: Vec<String>,
    /// The primary key, or an inferred one where none is declared. It may be empty.
    pub key: Vec<usize>,
    pub key_is_declared: bool,
    /// Each set of columns that is unique, the key included.
    pub uniques: Vec<Vec<usize>>,
    /// The columns that come first in some index.
    pub indexed: Vec<usize>,
    /// Whether it has too many rows to be read through for every event.
    pub is_large: bool,
    pub references: Vec<Reference>,
    /// What its row id is called, unless it is `WITHOUT ROWID`.
    pub rowid: Option<&'static str>,
}

#[derive(Debug, Clone, Default)]
pub struct Column {
    pub name: String,
    /// Its declared type, in upper case.
    pub kind: String,
    pub not_null: bool,
    /// Its default, as SQL.
    pub default: Option<String>,
    /// Whether it is an `INTEGER PRIMARY KEY`.
    pub is_rowid: bool,
    /// The pack lists it as `frozen`: it is not edited to make an event.
    pub frozen: bool,
    /// Tools invent its values: the pack lists it as `generated`, or it is a row id that refers to no other table.
    pub generated: bool,
    /// The pack lists it as `sensitive`.
    pub sensitive: bool,
}

/// A foreign key, declared or inferred.
#[derive(Debug, Clone, Default)]
pub struct Reference {
    pub columns: Vec<usize>,
    /// An index into `Schema::tables`.
    pub parent: usize,
    pub parent_columns: Vec<usize>,
}

impl Table {
    /// The index of the column with this name, in any case.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// The first foreign key that the column is part of.
    pub fn reference_from(&self, column: usize) -> Option<&Reference> {
        self.references.iter().find(|reference| reference.columns.contains(&column))
    }

    /// Whether the column names a row, here or in another table.
    pub fn is_key_or_reference(&self, column: usize) -> bool {
        self.key.contains(&column) || self.reference_from(column).is_some()
    }

    /// The quoted names of the cells of a stored row, as a `RowWrite` holds it: the row id, then the columns.
    pub fn stored_names(&self) -> Vec<String> {
        let columns = self.columns.iter().map(|column| data::quote(&column.name));
        self.rowid.map(str::to_owned).into_iter().chain(columns).collect()
    }

    /// Where the columns start in a stored row.
    pub fn first_cell(&self) -> usize {
        usize::from(self.rowid.is_some())
    }

    /// The cells of a stored row that SQLite finds it by: its row id, or else its primary key.
    pub(super) fn address_cells(&self) -> Vec<usize> {
        if self.rowid.is_some() { vec![0] } else { self.key.clone() }
    }

    /// `table.column`, as a pack names it.
    fn qualified_name(&self, column: &Column) -> String {
        format!("{}.{}", self.name, column.name)
    }
}

impl Schema {
    /// The table with this name, in any case.
    pub fn table(&self, name: &str) -> Option<&Table> {
        self.position(name).map(|i| &self.tables[i])
    }

    pub fn position(&self, table: &str) -> Option<usize> {
        self.tables.iter().position(|other| other.name.eq_ignore_ascii_case(table))
    }

    pub(super) fn view_names(&self) -> impl Iterator<Item = &str> {
        self.views.iter().map(|(name, _)| name.as_str())
    }

    /// Marks the columns that the pack lists as frozen, generated or sensitive.
    pub(super) fn mark_columns(&mut self, manifest: &Manifest, problems: &mut Problems) {
        self.report_unknown_columns(manifest, problems);
        for table in &mut self.tables {
            for i in 0..table.columns.len() {
                let name = table.qualified_name(&table.columns[i]);
                let is_own_rowid = table.columns[i].is_rowid && table.reference_from(i).is_none();
                let column = &mut table.columns[i];
                column.frozen = is_listed(&manifest.frozen, &name);
                column.generated = is_listed(&manifest.generated, &name) || is_own_rowid;
                column.sensitive = is_listed(&manifest.sensitive, &name);
            }
        }
    }

    fn report_unknown_columns(&self, manifest: &Manifest, problems: &mut Problems) {
        let mut known = Vec::new();
        for table in &self.tables {
            known.extend(table.columns.iter().map(|column| table.qualified_name(column)));
        }
        let lists =
            [("frozen", &manifest.frozen), ("generated", &manifest.generated), ("sensitive", &manifest.sensitive)];
        for (key, names) in lists {
            for name in names.iter().filter(|name| !is_listed(&known, name)) {
                let fix = did_you_mean(name, known.iter().map(String::as_str));
                problems.add(&manifest.place.at(key), format!("`{key}` names the unknown column `{name}`. {fix}"));
            }
        }
    }
}

fn is_listed(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(name))
}
