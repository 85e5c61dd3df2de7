//! Respells the expressions and types of PostgreSQL and MySQL for SQLite.

use anyhow::{Result, bail};

use super::nodes::{Cursor, DeclaredType, Node, split_at_commas};
use crate::data::sqlite::{blob_literal, quote, text_literal};

/// `nodes` as SQLite's SQL, without the names of `schemas`. Whether SQLite accepts it is for the caller to find out.
pub fn translate(nodes: &[Node], schemas: &[String]) -> Result<String> {
    let mut translator = Translator { cursor: Cursor::new(nodes), schemas, parts: Vec::new() };
    loop {
        translator.array_comparison()?;
        let Some(node) = translator.cursor.take() else { break };
        if let Some(part) = translator.node(node)? {
            translator.parts.push(part);
        }
    }
    Ok(join_with_spaces(&translator.parts))
}

/// Translates the nodes at one level of brackets.
struct Translator<'a> {
    cursor: Cursor<'a>,
    schemas: &'a [String],
    /// The SQL so far.
    parts: Vec<String>,
}

impl Translator<'_> {
    /// Turns `= ANY (ARRAY[…])` into `IN (…)`, and `<> ALL` into `NOT IN`, if one of them comes next.
    fn array_comparison(&mut self) -> Result<()> {
        let operator = if self.cursor.eat("= ANY") {
            "IN"
        } else if self.cursor.eat("<> ALL") {
            "NOT IN"
        } else {
            return Ok(());
        };
        let list = translate(array_items(self.cursor.next_group()?), self.schemas)?;
        self.parts.push(format!("{operator} ({list})"));
        Ok(())
    }

    /// The SQL for a node that has just been taken, or None where it is left out.
    fn node(&mut self, node: &Node) -> Result<Option<String>> {
        if node.is("interval") {
            bail!("SQLite has no intervals");
        }
        if node.is("::") {
            return self.cast();
        }
        if self.is_schema(node) && self.cursor.eat(".") {
            return Ok(None);
        }
        let sql = match node {
            Node::Word(_) if self.introduces_text(node) => return Ok(None),
            Node::Word(word) => self.word(word)?,
            Node::QuotedName(name) => quote(name),
            Node::Text(text) if text.contains('\0') => blob_literal(text.as_bytes()),
            Node::Text(text) => text_literal(text),
            Node::Symbol(symbol) => sqlite_operator(symbol).to_owned(),
            Node::Group(inside) if self.is_only_for_cast(inside) => translate(inside, self.schemas)?,
            Node::Group(inside) | Node::List(inside) => format!("({})", translate(inside, self.schemas)?),
        };
        Ok(Some(sql))
    }

    /// Reads the type after `::`. Only a cast to a date changes the value in SQLite, and any other is left out.
    fn cast(&mut self) -> Result<Option<String>> {
        match self.cursor.declared_type()?.name.as_str() {
            "INTERVAL" => bail!("SQLite has no intervals"),
            "DATE" => Ok(Some(format!("date({})", self.parts.pop().unwrap_or_default()))),
            _ => Ok(None),
        }
    }

    fn is_schema(&self, node: &Node) -> bool {
        node.name().is_some_and(|name| self.schemas.iter().any(|schema| schema == name))
    }

    /// Whether a word names the character set or the type of the text that follows it, as in `_utf8mb4'a'`.
    fn introduces_text(&self, word: &Node) -> bool {
        let is_character_set = word.name().is_some_and(|name| name.starts_with('_'));
        matches!(self.cursor.rest(), [Node::Text(_), ..]) && (is_character_set || word.is("date|timestamp"))
    }

    /// Whether brackets are there only for a cast, as in `(status)::text`, and do not hold a function's argument.
    fn is_only_for_cast(&self, inside: &[Node]) -> bool {
        let follows_function = self.parts.last().is_some_and(|last| last.ends_with(char::is_lowercase));
        inside.len() == 1 && self.cursor.next_is("::") && !follows_function
    }

    /// SQLite's word for a keyword or a function.
    fn word(&mut self, word: &str) -> Result<String> {
        let is_call = matches!(self.cursor.rest(), [Node::Group(_) | Node::List(_), ..]);
        let sql = match word.to_lowercase().as_str() {
            "current_timestamp" | "localtimestamp" => self.replace_call("CURRENT_TIMESTAMP"),
            "now" | "utc_timestamp" | "clock_timestamp" if is_call => self.replace_call("CURRENT_TIMESTAMP"),
            "curdate" if is_call => self.replace_call("CURRENT_DATE"),
            "gen_random_uuid" | "uuid_generate_v4" | "uuid" if is_call => {
                self.replace_call("lower(hex(randomblob(16)))")
            }
            "regexp_like" if is_call => return self.regexp_like(),
            "char_length" | "character_length" if is_call => "length",
            "btrim" if is_call => "trim",
            "greatest" if is_call => "max",
            "least" if is_call => "min",
            "array" if is_call => "json_array",
            "ilike" => "LIKE",
            "default" if !is_call => "NULL",
            _ => word,
        };
        Ok(sql.to_owned())
    }

    /// Passes over a function's arguments, for `sql` to stand for the whole call.
    fn replace_call(&mut self, sql: &'static str) -> &'static str {
        self.cursor.group();
        sql
    }

    fn regexp_like(&mut self) -> Result<String> {
        let mut arguments = Vec::new();
        for argument in split_at_commas(self.cursor.next_group()?) {
            arguments.push(translate(argument, self.schemas)?);
        }
        Ok(arguments.join(" REGEXP "))
    }
}

fn sqlite_operator(symbol: &str) -> &str {
    match symbol {
        "~" => "REGEXP",
        "!~" => "NOT REGEXP",
        "~*" => "REGEXP '(?i)' ||",
        "~~" | "~~*" => "LIKE",
        "!~~" | "!~~*" => "NOT LIKE",
        same => same,
    }
}

/// The items of `ARRAY[…]`, inside however many brackets and casts.
fn array_items(nodes: &[Node]) -> &[Node] {
    match nodes {
        [Node::Group(inside), ..] => array_items(inside),
        [array, Node::List(items), ..] if array.is("array") => items,
        other => other,
    }
}

/// No space is put before a comma, or around a point.
fn join_with_spaces(parts: &[String]) -> String {
    let mut sql = String::new();
    for part in parts {
        let is_attached = sql.is_empty() || sql.ends_with('.') || part == "," || part == ".";
        if !is_attached {
            sql.push(' ');
        }
        sql.push_str(part);
    }
    sql
}

/// The type to declare for a column in SQLite.
pub fn sqlite_type(declared: &DeclaredType) -> Result<String> {
    // In the types that end in TEXT, that word stops SQLite from reading a value as a number.
    let name = match declared.name.trim_end_matches(char::is_numeric) {
        _ if declared.is_array => "ARRAY TEXT",
        "TINYINT" if matches!(declared.arguments, [width] if width.is("1")) => "BOOLEAN",
        "BOOL" | "BOOLEAN" | "BIT" => "BOOLEAN",
        "INT" | "INTEGER" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "BIGINT" | "YEAR" => "INTEGER",
        "SERIAL" | "SMALLSERIAL" | "BIGSERIAL" => "INTEGER",
        "REAL" | "FLOAT" | "DOUBLE" => "REAL",
        "NUMERIC" | "DECIMAL" | "DEC" | "MONEY" => return with_size("NUMERIC", declared.arguments),
        "CHAR" | "CHARACTER" | "VARCHAR" | "NCHAR" | "NVARCHAR" => return with_size("VARCHAR", declared.arguments),
        "TIMESTAMP" | "TIMESTAMPTZ" | "DATETIME" => "DATETIME",
        "DATE" => "DATE",
        "TIME" | "TIMETZ" => "TIME",
        "JSON" | "JSONB" => "JSON TEXT",
        "UUID" => "UUID TEXT",
        "BYTEA" | "BINARY" | "VARBINARY" => "BLOB",
        other if other.ends_with("BLOB") => "BLOB",
        _ => "TEXT",
    };
    Ok(name.to_owned())
}

fn with_size(name: &str, size: &[Node]) -> Result<String> {
    if size.is_empty() {
        return Ok(name.to_owned());
    }
    Ok(format!("{name}({})", translate(size, &[])?))
}
