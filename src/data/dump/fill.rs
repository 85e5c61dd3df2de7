//! The second pass over a dump: adds its rows, indexes and views to the tables.

use anyhow::{Context, Result, anyhow, bail};

use super::loader::DumpLoader;
use super::nodes::{Cursor, Node, split_at_commas};
use super::table::quoted_names;
use super::translate::translate;
use crate::data::script::explain;
use crate::data::split::Statement;
use crate::data::sqlite::quote;

/// How `COPY` writes a null.
const COPY_NULL: &str = "\\N";

impl DumpLoader<'_> {
    /// Runs a statement that needed the tables.
    pub fn fill(&mut self, statement: &Statement) -> Result<()> {
        let mut nodes = self.parse(statement)?;
        if let Some(is_stored) = self.stored_columns_of_insert(&nodes) {
            keep_only_stored(&mut nodes, &is_stored);
        }
        let mut cursor = Cursor::new(&nodes);
        if cursor.eat("copy") {
            self.copy_rows(cursor, statement.rows)
        } else if cursor.eat("create") {
            self.create_index_or_view(cursor, statement.line)
        } else {
            self.write_rows(cursor)
        }
    }

    /// Runs an `INSERT`, `REPLACE`, `UPDATE` or `DELETE`.
    fn write_rows(&self, mut cursor: Cursor) -> Result<()> {
        let start = if cursor.eat("insert ignore") { "INSERT OR IGNORE" } else { "" };
        let head = translate(cursor.until("overriding"), &self.schemas)?;
        cursor.eat("overriding system|user value");
        let tail = translate(cursor.rest(), &self.schemas)?;
        self.db.execute_batch(&format!("{start} {head} {tail}")).map_err(|error| anyhow!(explain(self.db, &error)))
    }

    /// For an `INSERT` into a table with computed columns: whether each column that it lists is a stored one.
    fn stored_columns_of_insert(&self, nodes: &[Node]) -> Option<Vec<bool>> {
        let mut cursor = Cursor::new(nodes);
        if !cursor.eat("insert into") {
            return None;
        }
        let table = self.table(cursor.name().ok()?)?;
        let computed = table.computed_columns();
        if computed.is_empty() {
            return None;
        }
        let listed: Vec<&str> = match cursor.group() {
            Some(list) => split_at_commas(list).filter_map(|item| item.first()?.name()).collect(),
            None => table.columns.iter().map(|column| column.name.as_str()).collect(),
        };
        Some(listed.iter().map(|name| !computed.contains(name)).collect())
    }

    fn create_index_or_view(&mut self, mut cursor: Cursor, line: usize) -> Result<()> {
        let is_unique = cursor.until("index|view").iter().any(|node| node.is("unique"));
        let is_view = cursor.take().is_some_and(|kind| kind.is("view"));
        cursor.eat("concurrently");
        cursor.eat("if not exists");
        let name = if cursor.next_is("on") { format!("index of line {line}") } else { cursor.name()?.to_owned() };
        if is_view {
            if self.create_view(&name, cursor).is_err() {
                self.note_dropped("view", &name);
            }
        } else {
            let outcome = self.create_index(&name, is_unique, cursor);
            // A plain index changes no result, so its loss is not worth a note.
            if outcome.is_err() && is_unique {
                self.note_dropped("unique constraint", &name);
            }
        }
        Ok(())
    }

    fn create_view(&self, name: &str, mut cursor: Cursor) -> Result<()> {
        cursor.until("as");
        cursor.take();
        let query = translate(cursor.rest(), &self.schemas)?;
        let query = query.trim_end_matches("WITH NO DATA");
        // SQLite would create a view that cannot run.
        self.db.prepare(query)?;
        self.db.execute_batch(&format!("CREATE VIEW {} AS {query}", quote(name)))?;
        Ok(())
    }

    fn create_index(&self, name: &str, is_unique: bool, mut cursor: Cursor) -> Result<()> {
        cursor.until("on");
        cursor.take();
        cursor.eat("only");
        let table = quote(cursor.name()?);
        let columns = translate(cursor.next_group()?, &self.schemas)?;
        cursor.until("where");
        let filter = translate(cursor.rest(), &self.schemas)?;
        let unique = if is_unique { "UNIQUE " } else { "" };
        self.db.execute_batch(&format!("CREATE {unique}INDEX {} ON {table} ({columns}) {filter}", quote(name)))?;
        Ok(())
    }

    /// Inserts the tab-separated `rows` that follow a `COPY`.
    fn copy_rows(&self, mut cursor: Cursor, rows: &str) -> Result<()> {
        let name = cursor.name()?;
        let table = self.table(name).with_context(|| format!("there is no table {name}. Create it first"))?;
        let columns = match cursor.group() {
            Some(list) => quoted_names(list)?,
            None => table.columns.iter().map(|column| quote(&column.name)).collect(),
        };
        if !cursor.eat("from stdin") || !cursor.rest().is_empty() {
            bail!("only a plain COPY … FROM stdin can be read. Dump the rows with pg_dump");
        }
        let placeholders = vec!["?"; columns.len()].join(", ");
        let sql = format!("INSERT INTO {} ({}) VALUES ({placeholders})", quote(name), columns.join(", "));
        let mut insert = self.db.prepare(&sql).map_err(|error| anyhow!(explain(self.db, &error)))?;
        // The first line is what is left of the statement's own.
        for (number, line) in rows.lines().enumerate().skip(1) {
            let cells = line.split('\t').map(copy_cell);
            insert
                .execute(rusqlite::params_from_iter(cells))
                .map_err(|error| anyhow!("its row {number}: {}", explain(self.db, &error)))?;
        }
        Ok(())
    }

    /// Rewrites the values that SQLite's functions would not understand: `t` for true, and `+02` for a time zone.
    pub fn normalize_values(&self) {
        for table in &self.tables {
            for column in &table.columns {
                let name = quote(&column.name);
                let change = match column.sqlite_type.as_str() {
                    "BOOLEAN" => format!("{name} IN ('t', 'true') WHERE {name} IN ('t', 'f', 'true', 'false')"),
                    "DATETIME" => format!("{name} || ':00' WHERE {name} GLOB '*:*[+-][0-9][0-9]'"),
                    _ => continue,
                };
                // This fails for a computed column, which cannot be set and has no need to be.
                let _ = self.db.execute(&format!("UPDATE OR IGNORE {} SET {name} = {change}", quote(&table.name)), []);
            }
        }
    }
}

/// A dump's `INSERT` gives `DEFAULT` for a computed column, where SQLite wants nothing. This takes such columns out of
/// the list of names and out of each row.
fn keep_only_stored(insert: &mut [Node], is_stored: &[bool]) {
    for node in insert {
        if let Node::Group(list) = node
            && split_at_commas(list).count() == is_stored.len()
        {
            let kept: Vec<&[Node]> = split_at_commas(list)
                .zip(is_stored)
                .filter(|(_, is_stored)| **is_stored)
                .map(|(item, _)| item)
                .collect();
            *list = kept.join(&Node::Symbol(",".to_owned()));
        }
    }
}

/// The value of a cell of `COPY`, without its escapes.
fn copy_cell(cell: &str) -> Option<String> {
    if cell == COPY_NULL {
        return None;
    }
    let mut text = String::with_capacity(cell.len());
    let mut chars = cell.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            text.push(c);
        } else if let Some(code) = chars.next() {
            text.push(unescape(code));
        }
    }
    Some(text)
}

fn unescape(code: char) -> char {
    match code {
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        'b' => '\x08',
        'f' => '\x0c',
        'v' => '\x0b',
        itself => itself,
    }
}
