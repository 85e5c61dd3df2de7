//! PostgreSQL and MySQL scripts and dumps, translated to SQLite. What cannot be translated is dropped, with a note.

mod nodes;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail};
use regex::{Regex, RegexSet};
use rusqlite::Connection;
use sqlparser::dialect::{MySqlDialect, PostgreSqlDialect};

use super::quote;
use super::script::mend;
use super::split::{Dialect, Statement, statements};
use crate::text::{clip, count, pattern};
use nodes::{Cursor, Node, items, translate};
use table::{Table, UserType};

/// Statements, and kinds of object, that say nothing of what the rows are or may be.
const HOUSEKEEPING: &str =
    "set|select|use|lock|unlock|begin|start|commit|end|drop|grant|revoke|comment|analyze|vacuum|refresh";
const BOOKKEEPING: &str =
    "sequence|schema|database|extension|role|user|default|index|view|materialized|function|procedure|domain|type";
/// Kinds of object that SQLite cannot run.
const CODE: &str =
    "function|procedure|trigger|policy|rule|event|aggregate|operator|cast|collation|publication|statistics|server";

/// Whose SQL this is, by a dump's own header or else by words that only one dialect has.
pub fn dialect_of(script: &str) -> Dialect {
    static SIGNS: LazyLock<RegexSet> = LazyLock::new(|| {
        let signs = [
            r"(?i-u)\bAUTOINCREMENT\b|^PRAGMA\b|\bWITHOUT ROWID\b|\)\s*STRICT$",
            r"(?i-u)\bAUTO_INCREMENT\b|\bENGINE\s*=|^CREATE TABLE(?su:.*)\bENUM\s*\(|\bINT(\(\d+\))? UNSIGNED\b|\bUNIQUE KEY\b|^USE\b|^ALTER TABLE `(?su:.*)ADD (CONSTRAINT|PRIMARY|FOREIGN)",
            concat!(
                r#"(?i-u)[\w"]\s+(BIG|SMALL)?SERIAL\b\s*(PRIMARY|NOT|UNIQUE|,|\))|::|\bAS IDENTITY\b|\bDEFAULT (now|gen_random_uuid)\(|^SET\b|"#,
                r"^CREATE (TYPE|DOMAIN|SEQUENCE|SCHEMA|DATABASE|EXTENSION|FUNCTION|OR REPLACE)\b|^COPY\b|\bTABLE public\.|",
                r"\bADD (CONSTRAINT|PRIMARY KEY|FOREIGN KEY|UNIQUE)\b|^COMMENT ON\b|^DROP TABLE (?u:.*) CASCADE$|\) WITH(OUT)? TIME ZONE",
            ),
        ];
        RegexSet::new(signs).expect("valid patterns")
    });
    static NOT_CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"'[^']*'|--.*|/\*(?s:.*?)\*/"));
    let header: String = script.lines().take(12).filter(|line| line.starts_with("--")).collect();
    if header.contains("PostgreSQL database dump") {
        return Dialect::Postgres;
    } else if ["MySQL dump", "MariaDB dump", "phpMyAdmin"].iter().any(|sign| header.contains(sign)) {
        return Dialect::Mysql;
    }
    let definitions =
        statements(script, Dialect::Sqlite).filter(|statement| !statement.opening().starts_with("INSERT "));
    let found =
        definitions.filter_map(|statement| SIGNS.matches(&NOT_CODE.replace_all(statement.sql, " ")).into_iter().next());
    match found.min() {
        Some(1) => Dialect::Mysql,
        Some(2) => Dialect::Postgres,
        _ => Dialect::Sqlite,
    }
}

/// Loads `script`, which came from the file `name`. Returns notes on what was dropped.
pub fn load(db: &mut Connection, name: &str, script: &str, dialect: Dialect) -> Result<Vec<String>> {
    let transaction = db.savepoint()?;
    let schemas = vec!["public".to_owned(), "pg_catalog".to_owned()];
    let mut dump =
        Dump { db: &transaction, dialect, schemas, tables: Vec::new(), types: Vec::new(), dropped: BTreeMap::new() };
    let place = |statement: &Statement, error: anyhow::Error| {
        let cause = error.downcast_ref().map_or_else(|| format!("{error:#}"), |error| explain(&transaction, error));
        anyhow!(
            "{name}:{}: {cause}\n    {}",
            statement.line,
            clip(statement.sql.lines().next().unwrap_or_default(), 100)
        )
    };
    // A dump adds its constraints last, and SQLite takes them only with the table. So rows wait for a second pass.
    let mut later = Vec::new();
    for statement in statements(script, dialect) {
        if !dump.define(&statement).map_err(|error| place(&statement, error))? {
            later.push(statement);
        }
    }
    let mut notes = dump.create_tables(name)?;
    later.iter().try_for_each(|statement| dump.fill(statement).map_err(|error| place(statement, error)))?;
    dump.tables.iter().for_each(|table| respell_values(&transaction, table));
    // mysqldump hides these in comments that only MySQL reads.
    for (sign, kind) in [("/*!50001 VIEW", "view"), ("/*!50003 TRIGGER", "trigger")] {
        for (at, _) in script.match_indices(sign) {
            dump.note_dropped(
                kind,
                script[at + sign.len()..].split_whitespace().next().unwrap_or_default().trim_matches('`'),
            );
        }
    }
    let list = |(kind, names): (&String, &Vec<String>)| {
        format!("{name}: dropped {}: {}", count(names.len(), kind), clip(&names.join(", "), 200))
    };
    notes.extend(dump.dropped.iter().map(list));
    transaction.commit()?;
    Ok(notes)
}

fn explain(db: &Connection, error: &rusqlite::Error) -> String {
    let cause = if let rusqlite::Error::SqlInputError { msg, .. } = error { msg.clone() } else { error.to_string() };
    format!("{}. {}", clip(&cause, 200), mend(db, &cause))
}

struct Dump<'a> {
    db: &'a Connection,
    dialect: Dialect,
    /// The schema names that are left off table names.
    schemas: Vec<String>,
    tables: Vec<Table>,
    types: Vec<UserType>,
    /// The names of what was dropped, by kind.
    dropped: BTreeMap<String, Vec<String>>,
}

impl Dump<'_> {
    fn read(&self, statement: &Statement) -> Result<Vec<Node>> {
        match self.dialect {
            Dialect::Mysql => nodes::read(statement.sql, &MySqlDialect {}),
            _ => nodes::read(statement.sql, &PostgreSqlDialect {}),
        }
    }

    fn note_dropped(&mut self, kind: &str, name: &str) {
        self.dropped.entry(kind.to_lowercase()).or_default().push(name.to_owned());
    }

    /// Takes in a statement about tables or types. False if it must wait until the tables exist.
    fn define(&mut self, statement: &Statement) -> Result<bool> {
        let first = Node::Word(statement.opening().split(' ').next().unwrap_or_default().to_owned());
        if first.is(HOUSEKEEPING) || first.is("insert|replace|copy|update|delete") {
            return Ok(first.is(HOUSEKEEPING));
        }
        let nodes = self.read(statement)?;
        let mut rest = Cursor(&nodes);
        if rest.eat("create table") || rest.eat("create unlogged|temporary|temp table") {
            self.define_table(rest, statement.line)?;
        } else if rest.eat("alter table") {
            rest.eat("if exists");
            rest.eat("only");
            let name = rest.name()?;
            match self.tables.iter_mut().find(|table| table.name.eq_ignore_ascii_case(name)) {
                Some(table) => items(rest.0).try_for_each(|action| table.alter(action, &self.types))?,
                None if rest.eat("add") && !self.dropped.values().flatten().any(|gone| gone == name) => {
                    bail!("there is no table {name}. Create it first")
                }
                None => {}
            }
        } else if rest.eat("create type|domain") {
            let name = rest.name()?.to_uppercase();
            rest.eat("as");
            let is_composite = matches!(rest.0, [] | [Node::Group(_), ..]) || rest.eat("range");
            self.types.extend((!is_composite).then(|| (name, rest.0.to_vec())));
        } else if rest.eat("create") {
            rest.until(&format!("{CODE}|{BOOKKEEPING}"));
            match rest.take() {
                Some(kind) if kind.is("index|view|materialized") => return Ok(false),
                Some(kind) if kind.is(CODE) => {
                    self.note_dropped(kind.name().unwrap_or_default(), rest.name().unwrap_or_default())
                }
                Some(_) => {}
                None => bail!("this creates nothing that is known. Mend or remove it"),
            }
        } else if rest.eat("do|call|truncate") {
            self.note_dropped("statement", &format!("line {}", statement.line));
        } else if !rest.eat("alter") {
            bail!("this is not a statement that is known. Mend or remove it");
        }
        Ok(true)
    }

    fn define_table(&mut self, mut rest: Cursor, line: usize) -> Result<()> {
        rest.eat("if not exists");
        if let [schema, dot, ..] = rest.0 {
            self.schemas.extend(schema.name().filter(|_| dot.is(".")).map(str::to_owned));
        }
        let mut table = Table::default();
        (table.name, table.line) = (rest.name()?.to_owned(), line);
        match rest.group().filter(|list| !list.is_empty()) {
            Some(list) => items(list).try_for_each(|item| table.add(item, &self.types))?,
            None => self.note_dropped("derived table", &table.name),
        }
        if rest.0.iter().any(|node| node.is("create|insert")) {
            bail!("the next statement runs into this one. Add a semicolon");
        }
        table.lost.extend(rest.eat("inherits").then(|| "the columns that it inherits".to_owned()));
        self.tables.extend((!table.columns.is_empty()).then_some(table));
        Ok(())
    }

    fn create_tables(&mut self, file: &str) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for table in &mut self.tables {
            let (sql, name, line) = (table.create(self.db, &self.schemas), &table.name, table.line);
            let index = |columns: &String| {
                format!(
                    "CREATE INDEX IF NOT EXISTS {} ON {} ({columns})",
                    quote(&format!("{name} by {}", columns.replace('"', ""))),
                    quote(name)
                )
            };
            for sql in [sql].into_iter().chain(table.indexes.iter().map(index)) {
                self.db.execute(&sql, []).map_err(|error| anyhow!("{file}:{line}: {}", explain(self.db, &error)))?;
            }
            notes.extend(
                (!table.lost.is_empty())
                    .then(|| format!("{file}:{line}: dropped from {name}: {}", table.lost.join("; "))),
            );
        }
        Ok(notes)
    }

    /// Runs a statement that needed the tables: rows, an index or a view.
    fn fill(&mut self, statement: &Statement) -> Result<()> {
        let mut nodes = self.read(statement)?;
        self.leave_out_computed(&mut nodes);
        let mut rest = Cursor(&nodes);
        if rest.eat("copy") {
            return self.copy(rest, statement.rows);
        } else if rest.eat("create") {
            return self.index_or_view(rest, statement.line);
        }
        let start = if rest.eat("insert ignore") { "INSERT OR IGNORE" } else { "" };
        let head = translate(rest.until("overriding"), &self.schemas)?;
        rest.eat("overriding system|user value");
        Ok(self.db.execute_batch(&format!("{start} {head} {}", translate(rest.0, &self.schemas)?))?)
    }

    /// A dump's INSERT gives `DEFAULT` for a computed column, where SQLite wants nothing.
    fn leave_out_computed(&self, nodes: &mut [Node]) -> Option<()> {
        let mut rest = Cursor(nodes);
        let name = rest.eat("insert into").then(|| rest.name().ok())??;
        let table = self.tables.iter().find(|table| table.name.eq_ignore_ascii_case(name))?;
        let computed = table.computed_columns();
        let listed: Vec<&str> = match rest.group() {
            Some(list) => items(list).filter_map(|item| item.first()?.name()).collect(),
            None => table.columns.iter().map(|column| column.name.as_str()).collect(),
        };
        let stays: Vec<bool> = listed.iter().map(|name| !computed.iter().any(|other| other == name)).collect();
        for node in nodes.iter_mut().filter(|_| !computed.is_empty()) {
            if let Node::Group(list) = node
                && items(list).count() == stays.len()
            {
                let kept: Vec<_> = items(list).zip(&stays).filter(|(_, stays)| **stays).map(|(item, _)| item).collect();
                *list = kept.join(&Node::Symbol(",".to_owned()));
            }
        }
        Some(())
    }

    fn index_or_view(&mut self, mut rest: Cursor, line: usize) -> Result<()> {
        let unique = if rest.until("index|view").iter().any(|node| node.is("unique")) { "UNIQUE " } else { "" };
        let is_view = rest.take().is_some_and(|kind| kind.is("view"));
        rest.eat("concurrently");
        rest.eat("if not exists");
        let name = if rest.0.first().is_some_and(|next| next.is("on")) {
            format!("index of line {line}")
        } else {
            rest.name()?.to_owned()
        };
        let mut run = || -> Result<()> {
            if is_view {
                rest.until("as");
                let query = translate(rest.0.get(1..).unwrap_or_default(), &self.schemas)?;
                let query = query.trim_end_matches("WITH NO DATA");
                self.db.prepare(query)?;
                return Ok(self.db.execute_batch(&format!("CREATE VIEW {} AS {query}", quote(&name)))?);
            }
            rest.until("on");
            let _ = rest.eat("on only") || rest.eat("on");
            let (table, columns) = (quote(rest.name()?), translate(rest.next_group()?, &self.schemas)?);
            rest.until("where");
            let filter = translate(rest.0, &self.schemas)?;
            Ok(self
                .db
                .execute_batch(&format!("CREATE {unique}INDEX {} ON {table} ({columns}) {filter}", quote(&name)))?)
        };
        // A plain index changes no result, so its loss is not worth a note.
        if run().is_err() && (is_view || !unique.is_empty()) {
            self.note_dropped(if is_view { "view" } else { "unique constraint" }, &name);
        }
        Ok(())
    }

    fn copy(&mut self, mut rest: Cursor, rows: &str) -> Result<()> {
        let name = rest.name()?;
        let table = self
            .tables
            .iter()
            .find(|table| table.name.eq_ignore_ascii_case(name))
            .with_context(|| format!("there is no table {name}. Create it first"))?;
        let columns: Vec<String> = match rest.group() {
            Some(list) => items(list).map(|item| Cursor(item).name().map(quote)).collect::<Result<_>>()?,
            None => table.columns.iter().map(|column| quote(&column.name)).collect(),
        };
        if !rest.eat("from stdin") || !rest.0.is_empty() {
            bail!("only a plain COPY … FROM stdin can be read. Dump the rows with pg_dump");
        }
        let marks = vec!["?"; columns.len()].join(", ");
        let mut insert =
            self.db.prepare(&format!("INSERT INTO {} ({}) VALUES ({marks})", quote(name), columns.join(", ")))?;
        for (number, line) in rows.lines().enumerate().skip(1) {
            let cells = line.split('\t').map(|cell| (cell != "\\N").then(|| unescape(cell)));
            insert
                .execute(rusqlite::params_from_iter(cells))
                .map_err(|error| anyhow!("its row {number}: {}", explain(self.db, &error)))?;
        }
        Ok(())
    }
}

fn unescape(cell: &str) -> String {
    let mut rest = cell.chars();
    let next = || match rest.next()? {
        '\\' => rest.next().map(|code| "ntrbfv".find(code).map_or(code, |at| char::from(b"\n\t\r\x08\x0c\x0b"[at]))),
        plain => Some(plain),
    };
    std::iter::from_fn(next).collect()
}

/// Rewrites the values that SQLite's functions would not understand: `t` for true, and `+02` for a time zone.
fn respell_values(db: &Connection, table: &Table) {
    for column in &table.columns {
        let name = quote(&column.name);
        let change = match column.kind.as_str() {
            "BOOLEAN" => format!("{name} IN ('t', 'true') WHERE {name} IN ('t', 'f', 'true', 'false')"),
            "DATETIME" => format!("{name} || ':00' WHERE {name} GLOB '*:*[+-][0-9][0-9]'"),
            _ => continue,
        };
        // A computed column cannot be set, and has no need to be.
        _ = db.execute(&format!("UPDATE OR IGNORE {} SET {name} = {change}", quote(&table.name)), []);
    }
}
