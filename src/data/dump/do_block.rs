//! Runs the `DO` blocks with which migrations pass over what exists already, or no longer does.
//!
//! Such a block holds plain statements, and `IF`s that look for something by name in PostgreSQL's catalogue.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::catalogue::{Catalogue, TableName, TypeDefinition};
use super::loader::DumpLoader;
use super::nodes::Node;
use super::table::Table;
use crate::data::scanner::{Dialect, TokenKind, tokens};
use crate::data::split::{Statement, statements};
use crate::text::static_regex;

enum Step<'a> {
    If(Condition),
    Else,
    EndIf,
    Return,
    Run(Statement<'a>),
}

impl<'a> DumpLoader<'a> {
    pub fn run_do_block(&mut self, block: &Statement<'a>) -> Result<()> {
        let Some(steps) = read_steps(block) else {
            self.note("this DO block was not run, so whatever it changes is missing");
            return Ok(());
        };
        // For each IF that is open, whether its present branch is taken.
        let mut branches: Vec<bool> = Vec::new();
        for step in steps {
            match step {
                Step::If(condition) => branches.push(condition.holds(&self.catalogue)),
                Step::Else => branches.last_mut().into_iter().for_each(|is_taken| *is_taken = !*is_taken),
                Step::EndIf => _ = branches.pop(),
                _ if branches.contains(&false) => {}
                Step::Return => break,
                Step::Run(statement) => self.define(statement)?,
            }
        }
        Ok(())
    }
}

/// None if the block has anything else, such as a variable or a loop.
fn read_steps<'a>(block: &Statement<'a>) -> Option<Vec<Step<'a>>> {
    let quoted = tokens(block.sql, Dialect::Postgres).find(|token| token.text.starts_with('$'))?.text;
    let quote_length = quoted.get(1..)?.find('$')? + 2;
    let body = quoted.get(quote_length..quoted.len().checked_sub(quote_length)?)?;
    let (first_word, body) = split_first_word(body);
    if !first_word.is("begin") {
        return None;
    }
    let mut steps = Vec::new();
    for statement in statements(body, Dialect::Postgres) {
        let mut sql = statement.sql;
        // `IF … THEN` and `ELSE` have no semicolon of their own.
        loop {
            let (word, rest) = split_first_word(sql);
            if word.is("if") {
                let then = tokens(rest, Dialect::Postgres).find(|token| token.text.eq_ignore_ascii_case("then"))?;
                steps.push(Step::If(Condition::read(&rest[..then.offset])?));
                sql = &rest[then.offset + then.text.len()..];
                continue;
            } else if word.is("else") {
                steps.push(Step::Else);
                sql = rest;
                continue;
            } else if word.is("end") && split_first_word(rest).0.is("if") {
                steps.push(Step::EndIf);
            } else if word.is("return") {
                steps.push(Step::Return);
            } else if word.is("end|exception") {
                return Some(steps);
            } else if word.is("create|alter|drop|insert|update|delete") {
                steps.push(Step::Run(Statement { line: block.line, ..statements(sql, Dialect::Postgres).next()? }));
            } else if !word.is("raise|null|comment|grant|revoke") {
                return None;
            }
            break;
        }
    }
    None
}

fn split_first_word(sql: &str) -> (Node, &str) {
    let is_code = |kind| !matches!(kind, TokenKind::Space | TokenKind::Comment);
    match tokens(sql, Dialect::Postgres).find(|token| is_code(token.kind)) {
        Some(word) => (Node::keyword(word.text), &sql[word.offset + word.text.len()..]),
        None => (Node::keyword(""), ""),
    }
}

/// `[NOT] EXISTS (SELECT …)` on the catalogue, or `to_regclass(…) IS [NOT] NULL`, with the names that it looks for.
#[derive(Default)]
struct Condition {
    is_negated: bool,
    /// A table, a view or an index.
    relation: Option<String>,
    table: Option<String>,
    column: Option<String>,
    constraint: Option<String>,
    user_type: Option<String>,
    enum_value: Option<String>,
}

impl Condition {
    /// None unless every text in it is a name whose kind is known.
    fn read(sql: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            static_regex(r"(?is)^\s*(not\s+)?exists\s*\(\s*select\b.*?\bfrom\s+(?:pg_|information_schema\.)")
        });
        static OTHER_LOGIC: LazyLock<Regex> = LazyLock::new(|| static_regex(r"(?is)\bor\b|\bexists\b.*\bexists\b"));
        static TEXT: LazyLock<Regex> =
            LazyLock::new(|| static_regex(r"(?i)(?:(\w+)\s*=\s*(?:to_reg\w+\s*\(\s*)?)?'([^']*)'"));
        static RELATION: LazyLock<Regex> =
            LazyLock::new(|| static_regex(r"(?i)^\s*to_regclass\s*\(\s*'([^']*)'\s*\)\s+is\s+(not\s+)?null\s*$"));
        if let Some(test) = RELATION.captures(sql) {
            return Some(Self { is_negated: test.get(2).is_none(), relation: bare_name(&test[1]), ..Self::default() });
        }
        if OTHER_LOGIC.is_match(sql) {
            return None;
        }
        let mut condition = Self { is_negated: FORM.captures(sql)?.get(1).is_some(), ..Self::default() };
        for text in TEXT.captures_iter(sql) {
            let field = match text.get(1)?.as_str().to_lowercase().as_str() {
                "table_name" | "tablename" | "conrelid" | "attrelid" => &mut condition.table,
                "column_name" | "attname" => &mut condition.column,
                "constraint_name" | "conname" | "indexname" => &mut condition.constraint,
                "typname" | "enumtypid" => &mut condition.user_type,
                "enumlabel" => {
                    condition.enum_value = Some(text[2].to_owned());
                    continue;
                }
                "table_schema" | "constraint_schema" | "schemaname" | "nspname" => continue,
                _ => return None,
            };
            *field = bare_name(&text[2]);
        }
        // A table alone may be asked after for its triggers or its policies, which are not kept.
        let asks_for_table =
            ["information_schema.tables", "pg_tables"].iter().any(|name| sql.to_lowercase().contains(name));
        let is_known =
            [&condition.column, &condition.constraint, &condition.user_type].iter().any(|name| name.is_some());
        (is_known || (asks_for_table && condition.table.is_some())).then_some(condition)
    }

    fn holds(&self, catalogue: &Catalogue) -> bool {
        if let Some(name) = &self.relation {
            return has_relation(catalogue, name) != self.is_negated;
        }
        let exists = match (&self.user_type, &self.table) {
            (Some(name), _) => catalogue.find_type(&name.to_uppercase()).is_some_and(|index| {
                match (&catalogue.types[index].definition, &self.enum_value) {
                    (TypeDefinition::Enum(values), Some(value)) => values.contains(value),
                    _ => self.enum_value.is_none(),
                }
            }),
            (None, Some(name)) => catalogue
                .find(&TableName { schema: None, table: name.clone() })
                .is_some_and(|index| self.is_in(&catalogue.tables[index])),
            (None, None) => catalogue.tables.iter().any(|table| !table.is_removed && self.is_in(table)),
        };
        exists != self.is_negated
    }

    fn is_in(&self, table: &Table) -> bool {
        self.column.as_ref().is_none_or(|name| table.position(name).is_some())
            && self.constraint.as_ref().is_none_or(|name| table.has_constraint(name))
    }
}

fn has_relation(catalogue: &Catalogue, name: &str) -> bool {
    let mut tables = catalogue.tables.iter().filter(|table| !table.is_removed);
    tables.any(|table| table.name.table.eq_ignore_ascii_case(name) || table.has_constraint(name))
        || catalogue.views.iter().any(|view| view.name.eq_ignore_ascii_case(name))
}

/// A name without its schema and its quotes.
fn bare_name(name: &str) -> Option<String> {
    Some(name.rsplit('.').next()?.trim_matches('"').to_owned())
}
