//! The tables, types and views that a script has defined so far, and how their names are looked up.

use std::collections::HashMap;

use super::nodes::{self, Node};
use super::table::{Reference, Table};

const DEFAULT_SCHEMA: &str = "public";

#[derive(Debug, Clone, Default)]
pub struct TableName {
    pub schema: Option<String>,
    pub table: String,
}

impl TableName {
    pub fn is_in_default_schema(&self) -> bool {
        self.schema_or_default() == DEFAULT_SCHEMA
    }

    fn is_in_schema_of(&self, other: &Self) -> bool {
        self.schema_or_default().eq_ignore_ascii_case(other.schema_or_default())
    }

    fn schema_or_default(&self) -> &str {
        self.schema.as_deref().unwrap_or(DEFAULT_SCHEMA)
    }
}

pub struct UserType {
    /// In upper case. It is empty once the type has been dropped.
    pub name: String,
    pub definition: TypeDefinition,
}

pub enum TypeDefinition {
    Enum(Vec<String>),
    /// What stands for it in a column's definition.
    Domain(Vec<Node>),
}

pub struct View {
    pub name: String,
    /// The names of its columns, if it lists them.
    pub columns: Vec<String>,
    pub query: Vec<Node>,
}

#[derive(Default)]
pub struct Catalogue<'a> {
    /// None is ever taken out, so that an index always means the same table.
    pub tables: Vec<Table<'a>>,
    pub types: Vec<UserType>,
    pub views: Vec<View>,
    /// The schemas that `USE` or the search path has named.
    pub chosen_schemas: Vec<String>,
    /// The first value of each sequence that does not start at 1, by its name in lower case.
    pub sequence_starts: HashMap<String, i64>,
}

impl<'a> Catalogue<'a> {
    /// A name with no schema may be in any, since the search path is not followed.
    pub fn find(&self, name: &TableName) -> Option<usize> {
        let fits_loosely = |&index: &usize| name.schema.is_none() || self.is_in_chosen_schema(index, name);
        self.find_exactly(name).or_else(|| self.namesakes(&name.table).find(fits_loosely))
    }

    /// Whether a table that was created with no schema may be in that of `name`.
    fn is_in_chosen_schema(&self, index: usize, name: &TableName) -> bool {
        let is_chosen = |schema: &String| schema.eq_ignore_ascii_case(name.schema_or_default());
        self.tables[index].name.schema.is_none() && self.chosen_schemas.iter().any(is_chosen)
    }

    pub fn find_exactly(&self, name: &TableName) -> Option<usize> {
        self.namesakes(&name.table).find(|&index| self.tables[index].name.is_in_schema_of(name))
    }

    fn namesakes(&self, name: &str) -> impl Iterator<Item = usize> {
        let is_named = move |table: &Table| !table.is_removed && table.name.table.eq_ignore_ascii_case(name);
        (0..self.tables.len()).filter(move |&index| is_named(&self.tables[index]))
    }

    /// The table that holds this one's rows.
    pub fn holder(&self, mut index: usize) -> usize {
        while let Some(parent) = self.tables[index].parent {
            index = parent;
        }
        index
    }

    /// The tables that hold rows of their own.
    pub fn own_tables(&self) -> impl Iterator<Item = &Table<'a>> {
        self.tables.iter().filter(|table| !table.is_removed && table.parent.is_none())
    }

    /// Its name in SQLite, which has no schemas: its own, unless a table in another schema has that too.
    pub fn sqlite_name(&self, index: usize) -> String {
        let name = &self.tables[index].name;
        let has_namesake = self.namesakes(&name.table).any(|other| other != index);
        match &name.schema {
            Some(schema) if has_namesake && schema != DEFAULT_SCHEMA => format!("{schema}_{}", name.table),
            _ => name.table.clone(),
        }
    }

    /// Renames a table, in the references and the views that name it too.
    pub fn rename_table(&mut self, index: usize, new: TableName) {
        self.change_references_to(index, |reference| reference.parent = new.clone());
        let old = std::mem::replace(&mut self.tables[index].name, new.clone());
        for view in &mut self.views {
            nodes::rename(&mut view.query, &old.table, &new.table);
        }
        self.tables[index].is_outdated = true;
    }

    pub fn change_references_to(&mut self, index: usize, change: impl Fn(&mut Reference)) {
        for child in 0..self.tables.len() {
            let parents: Vec<TableName> = self.tables[child].references_mut().map(|own| own.parent.clone()).collect();
            let leads_here: Vec<bool> = parents.iter().map(|parent| self.find(parent) == Some(index)).collect();
            let table = &mut self.tables[child];
            table.is_outdated |= leads_here.contains(&true);
            for (reference, _) in table.references_mut().zip(leads_here).filter(|(_, leads_here)| *leads_here) {
                change(reference);
            }
        }
    }

    /// `name` is in upper case.
    pub fn find_type(&self, name: &str) -> Option<usize> {
        self.types.iter().rposition(|user_type| user_type.name == name)
    }

    /// Marks each table that has a column of this enum as changed.
    pub fn outdate_users_of(&mut self, enum_index: usize) {
        for table in &mut self.tables {
            table.is_outdated |= table.columns.iter().any(|column| column.data_type.enum_index == Some(enum_index));
        }
    }
}
