//! Keys and references for tables that declare none, from names and values.

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::types::Value as Cell;

use super::{quote, table_names};

/// How many of a column's first values stand for it.
const SAMPLE_ROWS: usize = 200;
/// The words that end an identifying column's name, likeliest first.
const ID_WORDS: [&str; 9] = ["id", "key", "uuid", "number", "no", "code", "ref", "sku", "username"];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct InferredKeys {
    pub table: String,
    /// The declared key where there is one. Empty where nothing names a row.
    pub key: Vec<String>,
    /// Column, parent table, parent column. Empty where the table declares references of its own.
    pub references: Vec<(String, String, String)>,
}

struct Table {
    name: String,
    columns: Vec<String>,
    declared_key: Vec<String>,
    declares_references: bool,
    /// The one column that names a row.
    id: Option<String>,
}

/// One entry for each table that has a key or a reference which it does not declare.
pub fn infer_keys(db: &Connection) -> Result<Vec<InferredKeys>> {
    let names = table_names(db)?;
    let tables: Vec<Table> = names.iter().map(|name| Table::read(db, name, &names)).collect::<Result<_>>()?;
    // Where a schema declares references, a likeness of values alone is more likely chance.
    let trusts_values = !tables.iter().any(|table| table.declares_references);
    let mut inferred = Vec::new();
    for table in &tables {
        let mut references = Vec::new();
        for column in table.columns.iter().filter(|_| !table.declares_references) {
            references.extend(table.reference(db, column, &tables, trusts_values)?);
        }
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

/// The lower-case words of a name such as `orderItems`, `order_items` or `Order ID`.
pub fn name_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    crate::text::words(&spaced).collect()
}

/// `order_item` for `OrderItems`.
pub fn singular(name: &str) -> String {
    crate::text::singular(&name_words(name).join("_"))
}

/// What an identifying column is named after: `user` for `user_id`, and nothing for `id`.
fn id_subject(column: &str) -> Option<String> {
    let words = name_words(column);
    let (last, subject) = words.split_last()?;
    ID_WORDS.contains(&last.as_str()).then(|| subject.join("_"))
}

impl Table {
    fn read(db: &Connection, name: &str, all: &[String]) -> Result<Self> {
        let list = |sql: &str| -> Result<Vec<String>> {
            Ok(db.prepare(sql)?.query_map([name], |row| row.get(0))?.collect::<Result<_, _>>()?)
        };
        let mut table = Self {
            name: name.to_owned(),
            columns: list("SELECT name FROM pragma_table_info(?)")?,
            declared_key: list("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk")?,
            declares_references: !list("SELECT \"from\" FROM pragma_foreign_key_list(?)")?.is_empty(),
            id: None,
        };
        table.id = match &table.declared_key[..] {
            [] => table.likely_id(db, all)?,
            [only] => Some(only.clone()),
            _ => None,
        };
        Ok(table)
    }

    fn likely_id(&self, db: &Connection, all: &[String]) -> Result<Option<String>> {
        let own = singular(&self.name);
        let names_a_table = |subject: &str| all.iter().any(|table| singular(table) == subject);
        let rank = |(place, column): (usize, &String)| {
            let subject = id_subject(column)?;
            let is_own = subject.is_empty() || subject == own;
            let word = ID_WORDS.iter().position(|word| name_words(column).last().is_some_and(|last| last == word));
            (is_own || place == 0 && !names_a_table(&subject)).then(|| (!is_own, word, column.clone()))
        };
        let mut candidates: Vec<_> = self.columns.iter().enumerate().filter_map(rank).collect();
        candidates.sort();
        let emails = self.columns.iter().filter(|column| name_words(column) == ["email"]).cloned();
        for column in candidates.into_iter().map(|(.., column)| column).chain(emails) {
            if self.is_unique(db, std::slice::from_ref(&column))? {
                return Ok(Some(column));
            }
        }
        Ok(None)
    }

    fn is_unique(&self, db: &Connection, columns: &[String]) -> Result<bool> {
        let columns: Vec<_> = columns.iter().map(|column| quote(column)).collect();
        let (table, list, filled) = (quote(&self.name), columns.join(", "), columns.join(" NOT NULL AND "));
        let sql = format!(
            "SELECT count(*) = (SELECT count(*) FROM {table})
             FROM (SELECT DISTINCT {list} FROM {table} WHERE {filled} NOT NULL)"
        );
        Ok(db.query_row(&sql, [], |row| row.get(0))?)
    }

    /// A table that links others is keyed by its links, where no two rows share them.
    fn key_of_references(&self, db: &Connection, references: &[(String, String, String)]) -> Result<Vec<String>> {
        let links: Vec<String> = references.iter().map(|(column, ..)| column.clone()).collect();
        Ok(if links.len() > 1 && self.is_unique(db, &links)? { links } else { Vec::new() })
    }

    fn reference(
        &self,
        db: &Connection,
        column: &str,
        tables: &[Table],
        trusts_values: bool,
    ) -> Result<Option<(String, String, String)>> {
        let name = name_words(column).join("_");
        let subject = id_subject(column).unwrap_or_else(|| name.clone());
        if subject.is_empty() || subject == singular(&self.name) {
            return Ok(None);
        }
        let sql = format!("SELECT {0} FROM {1} WHERE {0} <> '' LIMIT {SAMPLE_ROWS}", quote(column), quote(&self.name));
        let sample: Vec<Cell> = db.prepare(&sql)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let is_own_id = self.id.as_deref() == Some(column);
        // Small integers are found in every table's key, so only a code such as `M17` speaks for itself.
        let is_code = |cell: &Cell| matches!(cell, Cell::Text(text) if text.len() < 65 && !text.contains(' ') && text.contains(char::is_alphabetic));
        let speaks = trusts_values && !is_own_id && !sample.is_empty() && sample.iter().all(is_code);
        let is_named = |parent: &Table| {
            let one = singular(&parent.name);
            let shares_name = !is_own_id && parent.name != self.name && parent.id.as_deref() == Some(column);
            let is_above = parent.name == self.name && ["parent", "manager"].contains(&subject.as_str());
            shares_name || is_above || subject == one || subject.ends_with(&format!("_{one}"))
        };
        let by_value = tables.iter().filter(|parent| speaks && !is_named(parent) && parent.name != self.name);
        for parent in tables.iter().filter(|parent| is_named(parent)).chain(by_value) {
            let Some(id) = &parent.id else { continue };
            let twin = parent.columns.iter().find(|other| *other == column && parent.name != self.name);
            for target in [id].into_iter().chain(twin.filter(|twin| *twin != id && is_named(parent))) {
                let holds = if sample.is_empty() { subject != name } else { parent.holds(db, target, &sample)? };
                if holds && (target == id || parent.is_unique(db, std::slice::from_ref(target))?) {
                    return Ok(Some((column.to_owned(), parent.name.clone(), target.clone())));
                }
            }
        }
        Ok(None)
    }

    /// Whether `column` holds nearly all of `sample`: exported data often has a few orphans.
    fn holds(&self, db: &Connection, column: &str, sample: &[Cell]) -> Result<bool> {
        let values: Vec<_> = sample.iter().map(|_| "(?)").collect();
        let sql = format!(
            "SELECT sum(column1 IN (SELECT {} FROM {})) * 10 >= count(*) * 9 FROM (VALUES {})",
            quote(column),
            quote(&self.name),
            values.join(", ")
        );
        let holds: Option<bool> = db.query_row(&sql, rusqlite::params_from_iter(sample), |row| row.get(0))?;
        Ok(holds.unwrap_or(false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let found: Vec<_> = infer_keys(&db).unwrap();
        let found: Vec<_> = found.iter().map(|k| format!("{} {:?} {:?}", k.table, k.key, k.references)).collect();
        let expected = [
            r#"people ["code"] []"#,
            r#"Boxes ["BoxID"] [("owner", "people", "code")]"#,
            r#"loans ["person_id", "box_id"] [("person_id", "people", "code"), ("box_id", "Boxes", "BoxID")]"#,
        ];
        assert_eq!(found, expected);
    }
}
