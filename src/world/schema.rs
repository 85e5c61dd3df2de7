//! The tables of a database, as SQLite describes them.

use anyhow::Result;
use rusqlite::Connection;

use crate::data;
use crate::pack::{Manifest, Problems, did_you_mean};

/// In rows.
const LARGE: usize = 50_000;

#[derive(Debug, Clone, Default)]
pub struct Schema {
    pub tables: Vec<Table>,
    /// Each view's name and definition.
    pub views: Vec<(String, String)>,
    pub has_triggers: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub name: String,
    /// Its `CREATE TABLE`.
    pub sql: String,
    /// The stored columns. Those that SQLite computes are left out.
    pub columns: Vec<Column>,
    pub computed: Vec<String>,
    /// The primary key, or where none is declared an inferred one, as indexes into `columns`. It may be empty.
    pub key: Vec<usize>,
    pub key_is_declared: bool,
    /// Each set of columns that is unique, the key included.
    pub uniques: Vec<Vec<usize>>,
    /// The columns that lead an index.
    pub indexed: Vec<usize>,
    /// It has too many rows to be read through for every event.
    pub is_large: bool,
    pub references: Vec<Reference>,
    /// What its row id is called, unless it is `WITHOUT ROWID`.
    pub rowid: Option<&'static str>,
}

#[derive(Debug, Clone, Default)]
pub struct Column {
    pub name: String,
    /// As declared, in upper case.
    pub kind: String,
    pub not_null: bool,
    pub default: Option<String>,
    /// An `INTEGER PRIMARY KEY`.
    pub is_rowid: bool,
    pub frozen: bool,
    pub generated: bool,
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
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
    }

    pub fn reference_from(&self, column: usize) -> Option<&Reference> {
        self.references.iter().find(|reference| reference.columns.contains(&column))
    }

    /// Whether the column names a row, here or in another table.
    pub fn is_link(&self, column: usize) -> bool {
        self.key.contains(&column) || self.reference_from(column).is_some()
    }

    /// What a `RowWrite` holds of each row, quoted: the row id, then the columns.
    pub fn stored_names(&self) -> Vec<String> {
        let columns = self.columns.iter().map(|column| data::quote(&column.name));
        self.rowid.map(str::to_owned).into_iter().chain(columns).collect()
    }

    /// Where the columns start in such a row.
    pub fn first_cell(&self) -> usize {
        usize::from(self.rowid.is_some())
    }
}

impl Schema {
    pub fn table(&self, name: &str) -> Option<&Table> {
        self.position(name).map(|i| &self.tables[i])
    }

    pub fn position(&self, table: &str) -> Option<usize> {
        self.tables.iter().position(|other| other.name.eq_ignore_ascii_case(table))
    }

    pub fn read(db: &Connection) -> Result<Self> {
        let listed = "SELECT s.name, s.sql, l.wr FROM sqlite_schema s JOIN pragma_table_list l ON l.name = s.name
                      WHERE l.schema = 'main' AND l.type = 'table' AND s.type = 'table' AND s.name NOT GLOB 'sqlite_*'
                      ORDER BY s.rowid";
        let mut schema = Self {
            views: select(db, "SELECT name, sql FROM sqlite_schema WHERE type = 'view'", [])?,
            has_triggers: db.prepare("SELECT 1 FROM sqlite_schema WHERE type = 'trigger'")?.exists([])?,
            tables: Vec::new(),
        };
        for (name, sql, without_rowid) in select::<(String, String, bool)>(db, listed, [])? {
            schema.tables.push(read_table(db, name, sql, without_rowid)?);
        }
        for i in 0..schema.tables.len() {
            schema.tables[i].references = schema.read_references(db, &schema.tables[i])?;
        }
        data::infer_keys(db)?.iter().for_each(|inferred| _ = schema.adopt(inferred));
        Ok(schema)
    }

    fn read_references(&self, db: &Connection, table: &Table) -> Result<Vec<Reference>> {
        let sql = r#"SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq"#;
        let parts = select::<(i64, String, String, Option<String>)>(db, sql, [&table.name])?;
        let reference = |parts: &[(i64, String, String, Option<String>)]| {
            let parent = self.position(&parts.first()?.1)?;
            let to = |(i, part): (usize, &(_, _, _, Option<String>))| match &part.3 {
                Some(name) => self.tables[parent].column(name),
                None => self.tables[parent].key.get(i).copied(),
            };
            let columns = parts.iter().map(|part| table.column(&part.2)).collect::<Option<_>>()?;
            Some(Reference {
                columns,
                parent,
                parent_columns: parts.iter().enumerate().map(to).collect::<Option<_>>()?,
            })
        };
        Ok(parts.chunk_by(|a, b| a.0 == b.0).filter_map(reference).collect())
    }

    fn adopt(&mut self, inferred: &data::InferredKeys) -> Option<()> {
        let i = self.position(&inferred.table)?;
        for (column, parent, parent_column) in &inferred.references {
            let (column, parent) = (self.tables[i].column(column)?, self.position(parent)?);
            let parent_columns = vec![self.tables[parent].column(parent_column)?];
            if self.tables[i].reference_from(column).is_none() {
                self.tables[i].references.push(Reference { columns: vec![column], parent, parent_columns });
            }
        }
        let table = &mut self.tables[i];
        if table.key.is_empty() && !inferred.key.is_empty() {
            table.key = inferred.key.iter().map(|name| table.column(name)).collect::<Option<_>>()?;
            table.uniques.push(table.key.clone());
        }
        Some(())
    }

    /// Marks the columns that the pack lists as frozen, generated or sensitive.
    pub(super) fn mark(&mut self, manifest: &Manifest, problems: &mut Problems) {
        let full_name = |table: &Table, column: &Column| format!("{}.{}", table.name, column.name);
        let known: Vec<_> = self.tables.iter().flat_map(|t| t.columns.iter().map(move |c| full_name(t, c))).collect();
        let lists =
            [("frozen", &manifest.frozen), ("generated", &manifest.generated), ("sensitive", &manifest.sensitive)];
        for (key, names) in lists {
            for name in names.iter().filter(|name| !known.iter().any(|known| known.eq_ignore_ascii_case(name))) {
                let mend = did_you_mean(name, known.iter().map(String::as_str));
                problems.add(&manifest.place.at(key), format!("`{key}` names the unknown column `{name}`. {mend}"));
            }
        }
        for table in &mut self.tables {
            for i in 0..table.columns.len() {
                let name = full_name(table, &table.columns[i]);
                let [frozen, generated, sensitive] =
                    lists.map(|(_, names)| names.iter().any(|listed| listed.eq_ignore_ascii_case(&name)));
                let invented = table.columns[i].is_rowid && table.reference_from(i).is_none();
                let column = &mut table.columns[i];
                (column.frozen, column.generated, column.sensitive) = (frozen, generated || invented, sensitive);
            }
        }
    }
}

fn select<T>(db: &Connection, sql: &str, params: impl rusqlite::Params) -> rusqlite::Result<Vec<T>>
where
    T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
{
    db.prepare_cached(sql)?.query_map(params, |row| T::try_from(row))?.collect()
}

fn read_table(db: &Connection, name: String, sql: String, without_rowid: bool) -> Result<Table> {
    let is_large = db.prepare(&format!("SELECT 1 FROM {} LIMIT 1 OFFSET {LARGE}", data::quote(&name)))?.exists([])?;
    let mut table = Table { name, sql, is_large, ..Table::default() };
    let mut key = Vec::new();
    let columns = r#"SELECT name, upper(type), "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?)"#;
    for (name, kind, not_null, default, place, hidden) in select::<(_, _, _, _, i64, i64)>(db, columns, [&table.name])?
    {
        if hidden != 0 {
            table.computed.push(name);
            continue;
        }
        key.extend((place > 0).then_some((place, table.columns.len())));
        table.columns.push(Column { name, kind, not_null, default, ..Column::default() });
    }
    key.sort_unstable();
    table.key = key.into_iter().map(|(_, column)| column).collect();
    table.key_is_declared = !table.key.is_empty();
    table.rowid = ["rowid", "_rowid_", "oid"].into_iter().find(|name| !without_rowid && table.column(name).is_none());

    let mut key_has_index = false;
    let indexes = r#"SELECT name, "unique" AND NOT partial, origin = 'pk' FROM pragma_index_list(?)"#;
    for (index, unique, is_key) in select::<(String, bool, bool)>(db, indexes, [&table.name])? {
        let names = select::<(Option<String>,)>(db, "SELECT name FROM pragma_index_info(?) ORDER BY seqno", [&index])?;
        let columns: Vec<_> = names.iter().map(|(name,)| table.column(name.as_deref()?)).collect();
        table.indexed.extend(columns.first().copied().flatten());
        table.uniques.extend(columns.into_iter().collect::<Option<Vec<_>>>().filter(|_| unique));
        key_has_index |= is_key;
    }
    // The one kind of primary key that needs no index is another name for the row id.
    if let ([column], false) = (table.key.as_slice(), key_has_index) {
        table.columns[*column].is_rowid = true;
        table.indexed.push(*column);
        table.uniques.push(vec![*column]);
    }
    Ok(table)
}
