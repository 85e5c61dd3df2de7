//! The first pass over a dump: gathers the definitions of its tables and types.

use anyhow::{Result, bail};

use super::loader::DumpLoader;
use super::nodes::{Cursor, Node, split_at_commas};
use super::table::{TableDefinition, UserType};
use crate::data::split::Statement;

/// Statements that say nothing of what the rows are or may be.
const IGNORED_STATEMENTS: &str =
    "set|select|use|lock|unlock|begin|start|commit|end|drop|grant|revoke|comment|analyze|vacuum|refresh";
const ROW_STATEMENTS: &str = "insert|replace|copy|update|delete";
/// Kinds of object that SQLite cannot run. Each is dropped with a note.
const CODE_OBJECTS: &str =
    "function|procedure|trigger|policy|rule|event|aggregate|operator|cast|collation|publication|statistics|server";
/// Kinds of object that wait for the tables.
const INDEXES_AND_VIEWS: &str = "index|view|materialized";
/// Kinds of object whose loss changes nothing.
const IGNORED_OBJECTS: &str = "sequence|schema|database|extension|role|user|default|domain|type";

/// Which pass deals with a statement.
#[derive(PartialEq)]
pub enum Pass {
    First,
    Second,
}

impl DumpLoader<'_> {
    /// Takes in a statement about tables or types. Any that needs the tables to exist is left for the second pass.
    pub fn define(&mut self, statement: &Statement) -> Result<Pass> {
        // Statements of rows can be huge, so they are told by their first word, without being parsed.
        let first_word = Node::Word(statement.opening().split(' ').next().unwrap_or_default().to_owned());
        if first_word.is(IGNORED_STATEMENTS) {
            return Ok(Pass::First);
        }
        if first_word.is(ROW_STATEMENTS) {
            return Ok(Pass::Second);
        }
        let nodes = self.parse(statement)?;
        let mut cursor = Cursor::new(&nodes);
        if cursor.eat("create table") || cursor.eat("create unlogged|temporary|temp table") {
            self.define_table(cursor, statement.line)?;
        } else if cursor.eat("alter table") {
            self.alter_table(cursor)?;
        } else if cursor.eat("create type|domain") {
            self.define_type(cursor)?;
        } else if cursor.eat("create") {
            return self.define_other(cursor);
        } else if cursor.eat("do|call|truncate") {
            self.note_dropped("statement", &format!("line {}", statement.line));
        } else if !cursor.eat("alter") {
            bail!("this is not a statement that is known. Fix or remove it");
        }
        Ok(Pass::First)
    }

    fn define_table(&mut self, mut cursor: Cursor, line: usize) -> Result<()> {
        cursor.eat("if not exists");
        if let [schema, dot, ..] = cursor.rest()
            && dot.is(".")
            && let Some(schema) = schema.name()
        {
            self.schemas.push(schema.to_owned());
        }
        let mut table = TableDefinition::new(cursor.name()?, line);
        match cursor.group() {
            Some(list) if !list.is_empty() => {
                for item in split_at_commas(list) {
                    table.add(item, &self.types)?;
                }
            }
            _ => self.note_dropped("derived table", &table.name),
        }
        if cursor.rest().iter().any(|node| node.is("create|insert")) {
            bail!("the next statement runs into this one. Add a semicolon");
        }
        if cursor.eat("inherits") {
            table.dropped.push("the columns that it inherits".to_owned());
        }
        if !table.columns.is_empty() {
            self.tables.push(table);
        }
        Ok(())
    }

    fn alter_table(&mut self, mut cursor: Cursor) -> Result<()> {
        cursor.eat("if exists");
        cursor.eat("only");
        let name = cursor.name()?;
        if let Some(table) = self.tables.iter_mut().find(|table| table.is_named(name)) {
            for action in split_at_commas(cursor.rest()) {
                table.alter(action, &self.types)?;
            }
        } else if cursor.eat("add") && !self.was_dropped(name) {
            // Any other action may be on a view or a sequence, which PostgreSQL also alters as a table.
            bail!("there is no table {name}. Create it first");
        }
        Ok(())
    }

    /// Keeps an enum or a domain. A column of any other type that the dump defines becomes text.
    fn define_type(&mut self, mut cursor: Cursor) -> Result<()> {
        let name = cursor.name()?.to_uppercase();
        cursor.eat("as");
        let is_composite = matches!(cursor.rest(), [] | [Node::Group(_), ..]) || cursor.eat("range");
        if !is_composite {
            self.types.push(UserType { name, definition: cursor.rest().to_vec() });
        }
        Ok(())
    }

    /// Deals with a `CREATE` of anything but a table or a type.
    fn define_other(&mut self, mut cursor: Cursor) -> Result<Pass> {
        // Words such as `OR REPLACE` and `UNIQUE` may come before the kind.
        cursor.until(&format!("{CODE_OBJECTS}|{INDEXES_AND_VIEWS}|{IGNORED_OBJECTS}"));
        let Some(kind) = cursor.take() else { bail!("this creates nothing that is known. Fix or remove it") };
        if kind.is(INDEXES_AND_VIEWS) {
            return Ok(Pass::Second);
        }
        if kind.is(CODE_OBJECTS) {
            self.note_dropped(kind.name().unwrap_or_default(), cursor.name().unwrap_or_default());
        }
        Ok(Pass::First)
    }
}
