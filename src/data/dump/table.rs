//! A table's columns and constraints, gathered from its CREATE and its ALTERs.

use anyhow::{Context, Result, bail};
use rusqlite::Connection;

use super::nodes::{Cursor, Node, items, translate};
use crate::data::quote;
use crate::text::clip;

/// The words that end a default's expression.
const OPTIONS: &str = "not|null|primary|unique|references|check|constraint|comment|on|collate|auto_increment|generated";

#[derive(Default)]
pub struct Table {
    pub name: String,
    pub line: usize,
    pub columns: Vec<Column>,
    key: Vec<String>,
    /// UNIQUE and FOREIGN KEY, as SQLite writes them.
    constraints: Vec<String>,
    checks: Vec<Vec<Node>>,
    /// The columns of each plain index.
    pub indexes: Vec<String>,
    /// What SQLite has no place for.
    pub lost: Vec<String>,
}

#[derive(Default, Clone)]
pub struct Column {
    pub name: String,
    pub kind: String,
    not_null: bool,
    default: Option<Vec<Node>>,
    computed: Option<Vec<Node>>,
}

/// An enum or a domain: its name in upper case, and what stands for it in a column's definition.
pub type UserType = (String, Vec<Node>);

fn names(list: &[Node]) -> Result<Vec<String>> {
    items(list).map(|item| Cursor(item).name().map(quote)).collect()
}

fn sqlite_type(name: &str, details: &[Node]) -> Result<String> {
    let sized = |kind: &str| {
        Ok(if details.is_empty() { kind.to_owned() } else { format!("{kind}({})", translate(details, &[])?) })
    };
    let kind = match name.trim_end_matches(char::is_numeric) {
        "TINYINT" if matches!(details, [one] if one.is("1")) => "BOOLEAN",
        "BOOL" | "BOOLEAN" | "BIT" => "BOOLEAN",
        "INT" | "INTEGER" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "BIGINT" | "YEAR" => "INTEGER",
        "SERIAL" | "SMALLSERIAL" | "BIGSERIAL" => "INTEGER",
        "REAL" | "FLOAT" | "DOUBLE" => "REAL",
        "NUMERIC" | "DECIMAL" | "DEC" | "MONEY" => return sized("NUMERIC"),
        "CHAR" | "CHARACTER" | "VARCHAR" | "NCHAR" | "NVARCHAR" => return sized("VARCHAR"),
        "TIMESTAMP" | "TIMESTAMPTZ" | "DATETIME" => "DATETIME",
        "DATE" => "DATE",
        "TIME" | "TIMETZ" => "TIME",
        // The word TEXT stops SQLite from reading a value as a number.
        "JSON" | "JSONB" => "JSON TEXT",
        "UUID" => "UUID TEXT",
        "BYTEA" | "BINARY" | "VARBINARY" => "BLOB",
        other if other.ends_with("BLOB") => "BLOB",
        _ => "TEXT",
    };
    Ok(kind.to_owned())
}

impl Table {
    /// Adds one item of a CREATE TABLE's list, or what an ALTER TABLE adds.
    pub fn add(&mut self, item: &[Node], types: &[UserType]) -> Result<()> {
        let mut rest = Cursor(item);
        if rest.eat("constraint") && !rest.0.first().is_some_and(|next| next.is("primary|unique|foreign|check")) {
            rest.name()?;
        }
        // PostgreSQL lets a column be called `key` or `index`, but has no brackets of names after one.
        let lists_names = rest
            .0
            .iter()
            .take(4)
            .any(|node| matches!(node, Node::Group(inside) if inside.first().and_then(Node::name).is_some()));
        if rest.eat("primary key") {
            self.key = names(rest.next_group()?)?;
        } else if rest.eat("unique") {
            self.constraints.push(format!("UNIQUE ({})", names(rest.next_group()?)?.join(", ")));
        } else if rest.eat("foreign key") {
            let columns = names(rest.next_group()?)?;
            rest.eat("references");
            self.refer(&columns, &mut rest)?;
        } else if rest.eat("check") {
            self.checks.push(rest.next_group()?.to_vec());
        } else if lists_names && rest.eat("key|index") {
            self.indexes.extend(names(rest.next_group()?).ok().map(|names| names.join(", ")));
        } else if rest.eat("fulltext|spatial|exclude|like") {
            self.lost.push(format!("`{}`", clip(&translate(item, &[]).unwrap_or_default(), 60)));
        } else {
            self.add_column(rest, types)?;
        }
        Ok(())
    }

    /// Adds a column, or defines one anew.
    fn add_column(&mut self, mut rest: Cursor, types: &[UserType]) -> Result<()> {
        let name = rest.name()?;
        let mut column = Column { name: name.to_owned(), ..Column::default() };
        self.read_definition(&mut column, rest, types)?;
        match self.column(name) {
            Ok(old) => *old = column,
            Err(_) => self.columns.push(column),
        }
        Ok(())
    }

    fn read_definition(&mut self, column: &mut Column, mut rest: Cursor, types: &[UserType]) -> Result<()> {
        let (kind, details, is_array) = rest.type_name()?;
        let own = Node::Name(column.name.clone());
        column.kind = if is_array { "ARRAY TEXT".to_owned() } else { sqlite_type(&kind, details)? };
        if let Some(place) = types.iter().position(|(name, _)| *name == kind && !is_array) {
            self.read_definition(column, Cursor(&with_value(&types[place].1, &own)), &types[..place])?;
        } else if kind == "ENUM" {
            self.checks.push(vec![own, Node::Word("IN".into()), Node::Group(details.to_vec())]);
        }
        let name = [quote(&column.name)];
        while !rest.0.is_empty() {
            if rest.eat("not null") {
                column.not_null = true;
            } else if rest.eat("primary key") {
                self.key = name.to_vec();
            } else if rest.eat("unique key") || rest.eat("unique") {
                self.constraints.push(format!("UNIQUE ({})", name[0]));
            } else if rest.eat("references") {
                self.refer(&name, &mut rest)?;
            } else if rest.eat("check") {
                self.checks.push(rest.next_group()?.to_vec());
            } else if rest.eat("default") {
                column.default = Some(rest.take().into_iter().chain(rest.until(OPTIONS)).cloned().collect());
            } else if rest.eat("generated always as identity") || rest.eat("generated by default as identity") {
                rest.group();
            } else if rest.eat("generated always as") || rest.eat("as") {
                column.computed = Some(rest.next_group()?.to_vec());
            } else if rest.eat("on update") {
                rest.until(OPTIONS);
                self.lost.push(format!("ON UPDATE of {}", column.name));
            } else if rest.eat("constraint|collate|charset|comment|after|compression|storage|srid")
                || rest.eat("character set")
            {
                while rest.take().is_some() && rest.eat(".") {}
            } else if !rest.eat("null|auto_increment|stored|virtual|visible|invisible|first|binary|enforced") {
                let stray = translate(&rest.0[..1], &[])?;
                bail!("`{stray}` is out of place after the column {}. Look for a missing comma", column.name);
            }
        }
        Ok(())
    }

    fn refer(&mut self, columns: &[String], rest: &mut Cursor) -> Result<()> {
        let mut sql = format!("FOREIGN KEY ({}) REFERENCES {}", columns.join(", "), quote(rest.name()?));
        if let Some(targets) = rest.group() {
            sql += &format!(" ({})", names(targets)?.join(", "));
        }
        rest.eat("match full|simple");
        let clauses = [
            "on delete|update cascade|restrict",
            "on delete|update set|no null|default|action",
            "deferrable",
            "not deferrable",
            "initially deferred|immediate",
        ];
        while let Some(clause) = Some(rest.0).filter(|_| clauses.iter().any(|clause| rest.eat(clause))) {
            let words = clause[..clause.len() - rest.0.len()].iter().filter_map(Node::name);
            sql.extend(words.map(|word| format!(" {}", word.to_uppercase())));
        }
        self.constraints.push(sql);
        Ok(())
    }

    fn column(&mut self, name: &str) -> Result<&mut Column> {
        let found = self.columns.iter_mut().find(|column| column.name.eq_ignore_ascii_case(name));
        found.with_context(|| format!("there is no column {name}. Mend the name"))
    }

    pub fn computed_columns(&self) -> Vec<&str> {
        self.columns.iter().filter(|column| column.computed.is_some()).map(|column| column.name.as_str()).collect()
    }

    /// Applies one action of an ALTER TABLE.
    pub fn alter(&mut self, action: &[Node], types: &[UserType]) -> Result<()> {
        let mut rest = Cursor(action);
        if rest.eat("add|modify") {
            rest.eat("column");
            rest.eat("if not exists");
            return self.add(rest.0, types);
        } else if rest.eat("alter column") || rest.eat("alter") {
            let column = self.column(rest.name()?)?;
            if rest.eat("set default") {
                column.default = Some(rest.0.to_vec());
            } else if rest.eat("drop default") {
                column.default = None;
            } else if rest.eat("set not null") || rest.eat("drop not null") {
                column.not_null = !action.iter().any(|node| node.is("drop"));
            }
        } else if !(rest.eat("owner|auto_increment|replica|cluster|drop") || rest.eat("enable|disable keys")) {
            self.lost.push(format!("`{}`", clip(&translate(action, &[]).unwrap_or_default(), 60)));
        }
        Ok(())
    }

    /// The CREATE TABLE, without each expression that `db` cannot run or would misread.
    pub fn create(&mut self, db: &Connection, schemas: &[String]) -> String {
        let nulls: Vec<_> = self.columns.iter().map(|column| format!("NULL AS {}", quote(&column.name))).collect();
        let mut express = |what: String, nodes: &[Node]| {
            let runs = |sql: &String| db.prepare(&format!("SELECT {sql} FROM (SELECT {})", nulls.join(", "))).is_ok();
            let sql = translate(nodes, schemas).ok().filter(|sql| runs(sql) && !counts_days(nodes, &self.columns));
            // SQLite allows no clock in a CHECK.
            let sql = sql.filter(|sql| what.contains("default") || !sql.to_uppercase().contains("CURRENT_"));
            self.lost.extend(sql.is_none().then_some(what));
            sql
        };
        let mut lines = Vec::new();
        for column in &self.columns {
            let mut line = format!("{} {}", quote(&column.name), column.kind);
            line += if column.not_null || self.key.contains(&quote(&column.name)) { " NOT NULL" } else { "" };
            let default =
                column.default.as_deref().filter(|nodes| !nodes.first().is_some_and(|first| first.is("nextval|null")));
            if let Some(sql) = default.and_then(|nodes| express(format!("the default of {}", column.name), nodes)) {
                line += &format!(" DEFAULT ({sql})");
            }
            if let Some(sql) =
                column.computed.as_deref().and_then(|nodes| express(format!("the formula of {}", column.name), nodes))
            {
                line += &format!(" AS ({sql})");
            }
            lines.push(line);
        }
        lines.extend((!self.key.is_empty()).then(|| format!("PRIMARY KEY ({})", self.key.join(", "))));
        lines.extend(self.constraints.iter().cloned());
        for check in &self.checks {
            let named = self.columns.iter().filter(|column| mentions(check, &|node| node.name() == Some(&column.name)));
            let what =
                format!("a CHECK on {}", named.map(|column| column.name.as_str()).collect::<Vec<_>>().join(" and "));
            lines.extend(express(what, check).map(|sql| format!("CHECK ({sql})")));
        }
        format!("CREATE TABLE {} (\n  {}\n)", quote(&self.name), lines.join(",\n  "))
    }
}

fn mentions(nodes: &[Node], test: &dyn Fn(&Node) -> bool) -> bool {
    nodes.iter().any(|node| if let Node::Group(inside) = node { mentions(inside, test) } else { test(node) })
}

/// Whether it adds to or subtracts from a date, which SQLite would take for its year.
fn counts_days(nodes: &[Node], columns: &[Column]) -> bool {
    let is_date = |node: &Node| {
        let is_column = |column: &Column| column.kind.starts_with("DATE") && node.name() == Some(&column.name);
        node.is("current_date|current_timestamp|now") || columns.iter().any(is_column)
    };
    mentions(nodes, &is_date) && mentions(nodes, &|node| node.is("+|-"))
}

/// A domain's definition, with a column in the place of `VALUE`.
fn with_value(nodes: &[Node], column: &Node) -> Vec<Node> {
    let replace = |node: &Node| match node {
        Node::Group(inside) => Node::Group(with_value(inside, column)),
        _ => if node.is("value") { column } else { node }.clone(),
    };
    nodes.iter().map(replace).collect()
}
