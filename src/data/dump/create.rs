//! Creates a dump's tables in SQLite, without the expressions that it cannot run or would misread.

use anyhow::{Result, anyhow};
use rusqlite::Connection;

use super::loader::DumpLoader;
use super::nodes::Node;
use super::table::{ColumnDefinition, TableDefinition};
use super::translate::translate;
use crate::data::script::explain;
use crate::data::sqlite::quote;

impl DumpLoader<'_> {
    /// Creates each table with its plain indexes. Returns a note for each table that something was dropped from.
    pub fn create_tables(&self, file: &str) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for table in &self.tables {
            let mut writer = TableWriter { db: self.db, schemas: &self.schemas, table, dropped: table.dropped.clone() };
            let mut statements = vec![writer.create_table()];
            statements.extend(table.indexes.iter().map(|columns| create_index(&table.name, columns)));
            for sql in statements {
                self.db
                    .execute(&sql, [])
                    .map_err(|error| anyhow!("{file}:{}: {}", table.line, explain(self.db, &error)))?;
            }
            if !writer.dropped.is_empty() {
                notes.push(format!(
                    "{file}:{}: dropped from {}: {}",
                    table.line,
                    table.name,
                    writer.dropped.join("; ")
                ));
            }
        }
        Ok(notes)
    }
}

fn create_index(table: &str, quoted_columns: &str) -> String {
    let name = format!("{table} by {}", quoted_columns.replace('"', ""));
    format!("CREATE INDEX IF NOT EXISTS {} ON {} ({quoted_columns})", quote(&name), quote(table))
}

/// Writes one table's `CREATE TABLE`.
struct TableWriter<'a> {
    db: &'a Connection,
    schemas: &'a [String],
    table: &'a TableDefinition,
    /// What has been left out of the table, in words.
    dropped: Vec<String>,
}

impl TableWriter<'_> {
    fn create_table(&mut self) -> String {
        let table = self.table;
        let mut lines: Vec<String> = table.columns.iter().map(|column| self.column(column)).collect();
        if !table.key.is_empty() {
            lines.push(format!("PRIMARY KEY ({})", table.key.join(", ")));
        }
        lines.extend(table.constraints.iter().cloned());
        for check in &table.checks {
            if let Some(sql) = self.expression(check, describe_check(table, check)) {
                lines.push(format!("CHECK ({sql})"));
            }
        }
        format!("CREATE TABLE {} (\n  {}\n)", quote(&table.name), lines.join(",\n  "))
    }

    fn column(&mut self, column: &ColumnDefinition) -> String {
        let name = quote(&column.name);
        let mut line = format!("{name} {}", column.sqlite_type);
        // SQLite lets a primary key be null unless it is told otherwise.
        if column.not_null || self.table.key.contains(&name) {
            line += " NOT NULL";
        }
        if let Some(default) = &column.default
            && !default.first().is_some_and(|first| first.is("nextval|null"))
            && let Some(sql) = self.expression(default, format!("the default of {}", column.name))
        {
            line += &format!(" DEFAULT ({sql})");
        }
        if let Some(formula) = &column.formula
            && let Some(sql) = self.expression(formula, format!("the formula of {}", column.name))
        {
            line += &format!(" AS ({sql})");
        }
        line
    }

    /// An expression in SQLite's spelling. If it has none, `description` is added to what was dropped.
    fn expression(&mut self, nodes: &[Node], description: String) -> Option<String> {
        // SQLite allows the clock in a default, but not in a CHECK or a formula.
        let may_read_clock = description.contains("default");
        if let Ok(sql) = translate(nodes, self.schemas)
            && self.compiles(&sql)
            && !does_date_arithmetic(nodes, &self.table.columns)
            && (may_read_clock || !sql.to_uppercase().contains("CURRENT_"))
        {
            return Some(sql);
        }
        self.dropped.push(description);
        None
    }

    /// Whether SQLite accepts an expression over this table's columns.
    fn compiles(&self, expression: &str) -> bool {
        let nulls: Vec<String> =
            self.table.columns.iter().map(|column| format!("NULL AS {}", quote(&column.name))).collect();
        self.db.prepare(&format!("SELECT {expression} FROM (SELECT {})", nulls.join(", "))).is_ok()
    }
}

fn describe_check(table: &TableDefinition, check: &[Node]) -> String {
    let names = table.columns.iter().map(|column| column.name.as_str());
    let checked: Vec<&str> = names.filter(|name| any_node(check, &|node| node.name() == Some(name))).collect();
    format!("a CHECK on {}", checked.join(" and "))
}

/// Whether an expression adds to or subtracts from a date, which SQLite would take for its year.
fn does_date_arithmetic(nodes: &[Node], columns: &[ColumnDefinition]) -> bool {
    any_node(nodes, &|node| is_date(node, columns)) && any_node(nodes, &|node| node.is("+|-"))
}

fn is_date(node: &Node, columns: &[ColumnDefinition]) -> bool {
    node.is("current_date|current_timestamp|now")
        || columns.iter().any(|column| column.sqlite_type.starts_with("DATE") && node.name() == Some(&column.name))
}

/// Whether any node passes `test`, however deep in round brackets it is.
fn any_node(nodes: &[Node], test: &dyn Fn(&Node) -> bool) -> bool {
    nodes.iter().any(|node| match node {
        Node::Group(inside) => any_node(inside, test),
        other => test(other),
    })
}
