//! Infers keys and references for tables that declare none, from their names and values.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::types::Value as Cell;

use super::names::{name_words, singular};
use super::sqlite::{list_for_table, quote, table_names};

/// How many of a column's first values stand for it.
const SAMPLE_ROWS: usize = 200;
/// The words that end the name of an identifying column, likeliest first.
const ID_WORDS: [&str; 9] = ["id", "key", "uuid", "number", "no", "code", "ref", "sku", "username"];
/// What a column is named after when it refers to another row of its own table.
const SELF_REFERENCES: [&str; 2] = ["parent", "manager"];
const MAX_CODE_BYTES: usize = 64;
/// The ids of a table with more rows than this are not read into memory.
const MAX_LISTED_IDS: usize = 2000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct InferredKeys {
    pub table: String,
    /// The declared key where there is one. It is empty where nothing names a row.
    pub key: Vec<String>,
    /// Empty where the table declares references of its own.
    pub references: Vec<InferredReference>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct InferredReference {
    pub column: String,
    pub parent: String,
    pub parent_column: String,
}

/// One entry for each table that has a key or a reference which it does not declare.
pub fn infer_keys(db: &Connection) -> Result<Vec<InferredKeys>> {
    let names = table_names(db)?;
    let tables: Vec<TableOutline> =
        names.iter().map(|name| TableOutline::read(db, name, &names)).collect::<Result<_>>()?;
    let trusts_values = !tables.iter().any(|table| table.declares_references);
    let finder = ReferenceFinder { db, tables: &tables, trusts_values, ids: OnceCell::new() };
    let mut inferred = Vec::new();
    for table in &tables {
        let references = finder.references_of(table)?;
        let key = match &table.id {
            Some(id) => vec![id.clone()],
            None if table.declared_key.is_empty() => table.key_of_references(db, &references)?,
            None => table.declared_key.clone(),
        };
        if key != table.declared_key || !references.is_empty() {
            inferred.push(InferredKeys { table: table.name.clone(), key, references });
        }
    }
    Ok(inferred)
}

/// A column's name, read as that of an identifier.
struct IdName {
    /// What it is named after: `user` for `user_id`, and nothing for `id`.
    subject: String,
    /// The place of its last word in `ID_WORDS`.
    word_rank: usize,
}

impl IdName {
    fn parse(column: &str) -> Option<Self> {
        let words = name_words(column);
        let (last, subject) = words.split_last()?;
        let word_rank = ID_WORDS.iter().position(|word| word == last)?;
        Some(Self { subject: subject.join("_"), word_rank })
    }
}

/// A column that may name the rows of its table. The likeliest sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct IdCandidate<'a> {
    is_named_after_other: bool,
    word_rank: usize,
    column: &'a String,
}

/// What inference needs to know of a table.
struct TableOutline {
    name: String,
    /// What one row is called: its name in the singular.
    subject: String,
    columns: Vec<String>,
    declared_key: Vec<String>,
    declares_references: bool,
    /// The one column that names a row, whether declared or inferred.
    id: Option<String>,
}

impl TableOutline {
    fn read(db: &Connection, name: &str, all_tables: &[String]) -> Result<Self> {
        let mut table = Self {
            name: name.to_owned(),
            subject: singular(name),
            columns: list_for_table(db, "SELECT name FROM pragma_table_info(?)", name)?,
            declared_key: list_for_table(db, "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", name)?,
            declares_references: !list_for_table(db, "SELECT \"from\" FROM pragma_foreign_key_list(?)", name)?
                .is_empty(),
            id: None,
        };
        table.id = match table.declared_key.as_slice() {
            [] => table.infer_id(db, all_tables)?,
            [only] => Some(only.clone()),
            _ => None,
        };
        Ok(table)
    }

    /// The likeliest column by its name whose values are unique. An email address is the last resort.
    fn infer_id(&self, db: &Connection, all_tables: &[String]) -> Result<Option<String>> {
        let by_name = self.id_candidates(all_tables).into_iter().map(|candidate| candidate.column);
        let emails = self.columns.iter().filter(|column| name_words(column) == ["email"]);
        for column in by_name.chain(emails) {
            if self.is_unique(db, std::slice::from_ref(column))? {
                return Ok(Some(column.clone()));
            }
        }
        Ok(None)
    }

    fn id_candidates(&self, all_tables: &[String]) -> Vec<IdCandidate<'_>> {
        let mut candidates = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            let Some(IdName { subject, word_rank }) = IdName::parse(column) else { continue };
            let is_own = subject.is_empty() || subject == self.subject;
            // The first column may be named after anything, so long as that is not some table.
            if is_own || (index == 0 && !all_tables.iter().any(|table| singular(table) == subject)) {
                candidates.push(IdCandidate { is_named_after_other: !is_own, word_rank, column });
            }
        }
        candidates.sort();
        candidates
    }

    /// Whether every row has all of these columns, and no two rows have the same.
    fn is_unique(&self, db: &Connection, columns: &[String]) -> Result<bool> {
        let table = quote(&self.name);
        let columns: Vec<String> = columns.iter().map(|column| quote(column)).collect();
        let list = columns.join(", ");
        let filled = columns.join(" NOT NULL AND ");
        let sql = format!(
            "SELECT count(*) = (SELECT count(*) FROM {table})
             FROM (SELECT DISTINCT {list} FROM {table} WHERE {filled} NOT NULL)"
        );
        Ok(db.query_row(&sql, [], |row| row.get(0))?)
    }

    /// A table that links others is keyed by its links, where no two rows share them.
    fn key_of_references(&self, db: &Connection, references: &[InferredReference]) -> Result<Vec<String>> {
        let links: Vec<String> = references.iter().map(|reference| reference.column.clone()).collect();
        Ok(if links.len() > 1 && self.is_unique(db, &links)? { links } else { Vec::new() })
    }

    /// The first values of a column that are not null or empty.
    fn sample(&self, db: &Connection, column: &str) -> Result<Vec<Cell>> {
        let sql = format!("SELECT {0} FROM {1} WHERE {0} <> '' LIMIT {SAMPLE_ROWS}", quote(column), quote(&self.name));
        Ok(db.prepare(&sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Whether `column` holds nine in ten of `sample`. Exported data often has a few orphans.
    fn holds_most(&self, db: &Connection, column: &str, sample: &[Cell]) -> Result<bool> {
        let sql = format!(
            "SELECT sum(column1 IN (SELECT {} FROM {})) * 10 >= count(*) * 9 FROM (VALUES {})",
            quote(column),
            quote(&self.name),
            vec!["(?)"; sample.len()].join(", ")
        );
        let holds: Option<bool> = db.query_row(&sql, rusqlite::params_from_iter(sample), |row| row.get(0))?;
        Ok(holds.unwrap_or(false))
    }
}

/// A column that may refer to another table.
struct ChildColumn<'a> {
    table: &'a TableOutline,
    name: &'a str,
    /// What it is named after: `user` for both `user_id` and `user`.
    subject: String,
    /// Whether its name ends in one of `ID_WORDS`.
    is_named_as_id: bool,
    sample: Vec<Cell>,
}

impl ChildColumn<'_> {
    fn is_id_of_own_table(&self) -> bool {
        self.table.id.as_deref() == Some(self.name)
    }

    /// Whether its name points to `parent`.
    fn names(&self, parent: &TableOutline) -> bool {
        if self.subject.strip_suffix(&parent.subject).is_some_and(|start| start.is_empty() || start.ends_with('_')) {
            return true;
        }
        if parent.name == self.table.name {
            SELF_REFERENCES.contains(&self.subject.as_str())
        } else {
            !self.is_id_of_own_table() && parent.id.as_deref() == Some(self.name)
        }
    }

    /// Small integers are found in every table's key, so only a code such as `M17` shows a reference by itself.
    fn holds_codes(&self) -> bool {
        !self.sample.is_empty() && self.sample.iter().all(is_code)
    }

    /// Whether its values are those of a column of `parent`. Where it has none, its name has to be that of an id.
    fn matches(&self, db: &Connection, parent: &TableOutline, parent_column: &str) -> Result<bool> {
        if self.sample.is_empty() {
            return Ok(self.is_named_as_id);
        }
        parent.holds_most(db, parent_column, &self.sample)
    }

    fn reference_to(&self, parent: &TableOutline, parent_column: &str) -> InferredReference {
        InferredReference {
            column: self.name.to_owned(),
            parent: parent.name.clone(),
            parent_column: parent_column.to_owned(),
        }
    }
}

fn is_code(cell: &Cell) -> bool {
    let Cell::Text(text) = cell else { return false };
    text.len() <= MAX_CODE_BYTES && !text.contains(' ') && text.contains(char::is_alphabetic)
}

/// Which tables have which ids, so that a column need not be compared with every table. Tables go by their indexes.
#[derive(Default)]
struct IdIndex {
    /// The ids are in lower case, since a column may compare without case.
    tables_by_id: HashMap<String, Vec<usize>>,
    /// The tables whose ids were not read, and so may be anything.
    unlisted: BTreeSet<usize>,
}

impl IdIndex {
    fn read(db: &Connection, tables: &[TableOutline]) -> Self {
        let mut index = Self::default();
        for (number, table) in tables.iter().enumerate() {
            let Some(id) = &table.id else { continue };
            match first_cells(db, &table.name, id) {
                Ok(cells) if cells.len() <= MAX_LISTED_IDS => {
                    for id in cells.iter().filter_map(lower_case_text) {
                        index.tables_by_id.entry(id).or_default().push(number);
                    }
                }
                _ => _ = index.unlisted.insert(number),
            }
        }
        index
    }

    /// A table that holds nine in ten of `sample` must hold one of any part of it that is over a tenth.
    fn tables_that_may_hold(&self, sample: &[Cell]) -> BTreeSet<usize> {
        let mut tables = self.unlisted.clone();
        for code in sample.iter().take(sample.len() / 10 + 1).filter_map(lower_case_text) {
            tables.extend(self.tables_by_id.get(&code).into_iter().flatten());
        }
        tables
    }
}

fn first_cells(db: &Connection, table: &str, column: &str) -> rusqlite::Result<Vec<Cell>> {
    let sql = format!("SELECT {} FROM {} LIMIT {}", quote(column), quote(table), MAX_LISTED_IDS + 1);
    db.prepare(&sql)?.query_map([], |row| row.get(0))?.collect()
}

fn lower_case_text(cell: &Cell) -> Option<String> {
    let Cell::Text(text) = cell else { return None };
    Some(text.trim_end().to_lowercase())
}

struct ReferenceFinder<'a> {
    db: &'a Connection,
    tables: &'a [TableOutline],
    /// Whether values alone can show a reference. In a schema that declares some, a likeness is more likely chance.
    trusts_values: bool,
    ids: OnceCell<IdIndex>,
}

impl ReferenceFinder<'_> {
    fn references_of(&self, table: &TableOutline) -> Result<Vec<InferredReference>> {
        let mut references = Vec::new();
        if table.declares_references {
            return Ok(references);
        }
        for name in &table.columns {
            let id_name = IdName::parse(name);
            let is_named_as_id = id_name.is_some();
            let subject = id_name.map_or_else(|| name_words(name).join("_"), |id_name| id_name.subject);
            if subject.is_empty() || subject == table.subject {
                continue;
            }
            let child = ChildColumn { table, name, subject, is_named_as_id, sample: table.sample(self.db, name)? };
            if let Some(reference) = self.by_name(&child)? {
                references.push(reference);
            } else if let Some(reference) = self.by_values(&child)? {
                references.push(reference);
            }
        }
        Ok(references)
    }

    /// Looks in the tables that the column's name points to: at their id, and then at a unique column of the same name.
    fn by_name(&self, child: &ChildColumn) -> Result<Option<InferredReference>> {
        for parent in self.tables.iter().filter(|parent| child.names(parent)) {
            let Some(id) = &parent.id else { continue };
            if child.matches(self.db, parent, id)? {
                return Ok(Some(child.reference_to(parent, id)));
            }
            if parent.name != child.table.name
                && let Some(namesake) = parent.columns.iter().find(|column| *column == child.name)
                && namesake != id
                && child.matches(self.db, parent, namesake)?
                && parent.is_unique(self.db, std::slice::from_ref(namesake))?
            {
                return Ok(Some(child.reference_to(parent, namesake)));
            }
        }
        Ok(None)
    }

    /// Looks at the id of every other table.
    fn by_values(&self, child: &ChildColumn) -> Result<Option<InferredReference>> {
        if !self.trusts_values || child.is_id_of_own_table() || !child.holds_codes() {
            return Ok(None);
        }
        let ids = self.ids.get_or_init(|| IdIndex::read(self.db, self.tables));
        let candidates = ids.tables_that_may_hold(&child.sample).into_iter().map(|table| &self.tables[table]);
        for parent in candidates.filter(|parent| !child.names(parent) && parent.name != child.table.name) {
            if let Some(id) = &parent.id
                && child.matches(self.db, parent, id)?
            {
                return Ok(Some(child.reference_to(parent, id)));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(keys: &InferredKeys) -> String {
        let references: Vec<_> = keys.references.iter().map(|r| (&r.column, &r.parent, &r.parent_column)).collect();
        format!("{} {:?} {references:?}", keys.table, keys.key)
    }

    #[test]
    fn keys_come_from_names_and_are_checked_against_values() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(
            "CREATE TABLE people (code, name); INSERT INTO people VALUES ('P1', 'Ana'), ('P2', 'Ana');
             CREATE TABLE Boxes (BoxID, owner, size); INSERT INTO Boxes VALUES (1, 'P2', 1), (2, 'P2', 2);
             CREATE TABLE loans (person_id, box_id); INSERT INTO loans VALUES ('P1', 1), ('P1', 2);
             CREATE TABLE notes (id, box_id); INSERT INTO notes VALUES (1, 77), (1, 78);",
        )
        .unwrap();
        let found: Vec<String> = infer_keys(&db).unwrap().iter().map(describe).collect();
        let expected = [
            r#"people ["code"] []"#,
            r#"Boxes ["BoxID"] [("owner", "people", "code")]"#,
            r#"loans ["person_id", "box_id"] [("person_id", "people", "code"), ("box_id", "Boxes", "BoxID")]"#,
        ];
        assert_eq!(found, expected);
    }
}
