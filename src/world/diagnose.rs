//! Says what is wrong with one statement of a pack, and how to fix it.

use super::compiled::Query;
use super::schema::Schema;
use super::sql::{constants, literal};
use crate::pack::{Tool, did_you_mean};
use crate::setting::Setting;

/// What a statement may use, which depends on where in the pack it stands.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// What a message calls the statement, such as "a rule".
    pub label: &'a str,
    /// The tools whose arguments it may use as `:name`.
    pub tools: &'a [&'a Tool],
    /// The `let` values that it may use as `:name`.
    pub lets: &'a [&'a str],
    /// What it may use as `@name`.
    pub context: &'a [&'a str],
    pub may_write: bool,
    pub may_read_conversation: bool,
    pub may_read_requests: bool,
}

pub struct SqlProblem {
    /// Where in the statement it is, in bytes.
    pub offset: usize,
    pub message: String,
}

impl SqlProblem {
    fn at_start(message: String) -> Self {
        Self { offset: 0, message }
    }

    /// A problem at the first place where `sql` has `part`.
    fn at(sql: &str, part: &str, message: impl Into<String>) -> Self {
        Self { offset: sql.find(part).unwrap_or(0), message: message.into() }
    }
}

/// The faults of a statement that SQLite has accepted.
pub fn find_problems(schema: &Schema, query: &Query, is_read_only: bool, scope: Scope) -> Vec<SqlProblem> {
    let sql = &query.sql;
    let access = &query.access;
    let mut problems = Vec::new();
    for parameter in &query.parameters {
        if let Some(message) = check_parameter(parameter, scope) {
            problems.push(SqlProblem::at(sql, parameter, message));
        }
    }
    if !scope.may_write && !is_read_only {
        problems.push(SqlProblem::at_start(format!("{} only reads, and this writes. Make it a SELECT.", scope.label)));
    }
    if schema.triggers.is_empty()
        && let Some(name) = access.writes.iter().find(|name| is_virtual_table(schema, name))
    {
        let message = format!("writes to the virtual table `{name}` cannot be tracked. Use an ordinary table.");
        problems.push(SqlProblem::at_start(message));
    }
    if (access.reads_messages || access.reads_calls) && !scope.may_read_conversation {
        let message = "only `conduct` and `owes` rules may read the conversation. Make this one of those.";
        problems.push(SqlProblem::at(sql, "rt.", message));
    }
    if access.reads_requests && !scope.may_read_requests {
        problems.push(SqlProblem::at(sql, "rt.", "only a rule may read `rt.requests`. Use an argument."));
    }
    if let Some(problem) = find_invalid_pattern(sql) {
        problems.push(problem);
    }
    problems
}

fn is_virtual_table(schema: &Schema, name: &str) -> bool {
    schema.table(name).is_none() && !schema.view_names().any(|view| view == name)
}

/// The complaint about a parameter that nothing in `scope` would bind.
fn check_parameter(parameter: &str, scope: Scope) -> Option<String> {
    if let Some(name) = parameter.strip_prefix('@') {
        if scope.context.contains(&name) {
            return None;
        }
        return Some(format!("`{parameter}` is not known here. Use @{}.", scope.context.join(", @")));
    }
    let Some(name) = parameter.strip_prefix(':') else {
        return Some(format!("`{parameter}` is never bound. Write an argument as :name."));
    };
    if scope.lets.contains(&name) || scope.tools.iter().any(|tool| tool.takes(name)) {
        return None;
    }
    if scope.tools.is_empty() {
        return Some(format!("unknown argument `{parameter}`: no call is at hand here. Remove it."));
    }
    let known = scope.tools.iter().flat_map(|tool| tool.arguments()).chain(scope.lets.iter().copied());
    Some(format!("unknown argument `{parameter}`. {}", did_you_mean(name, known)))
}

/// The first pattern after `REGEXP` that does not compile. It would otherwise fail only once some row reached it.
fn find_invalid_pattern(sql: &str) -> Option<SqlProblem> {
    for (offset, keyword) in sql.to_ascii_lowercase().match_indices("regexp") {
        if let Some(pattern) = leading_pattern(&sql[offset + keyword.len()..])
            && let Err(error) = regex::Regex::new(&pattern)
        {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default();
            return Some(SqlProblem { offset, message: format!("this pattern is not valid: {cause}. Fix it.") });
        }
    }
    None
}

/// The quoted text that `sql` starts with, unless more is joined to it by `||`.
fn leading_pattern(sql: &str) -> Option<String> {
    let sql = sql.trim_start_matches(|c: char| c == '(' || c.is_whitespace());
    if !sql.starts_with('\'') {
        return None;
    }
    let pattern = constants(sql).next()?;
    let after_pattern = sql.get(literal(&pattern).len()..)?;
    if after_pattern.trim_start().starts_with("||") {
        return None;
    }
    pattern.as_str().map(str::to_owned)
}

/// SQLite's reason for refusing a statement, with advice.
pub fn explain_error(schema: &Schema, sql: &str, error: &rusqlite::Error) -> SqlProblem {
    let (cause, offset) = match error {
        rusqlite::Error::SqlInputError { msg, offset, .. } => (msg.clone(), usize::try_from(*offset).ok()),
        other => (other.to_string(), None),
    };
    // Where SQLite complains of a name, its message ends with it.
    let name = cause.rsplit([' ', '.']).next().unwrap_or_default();
    SqlProblem {
        offset: offset.or_else(|| sql.find(name)).unwrap_or(0),
        message: format!("{cause}. {}", suggest_fix(schema, sql, &cause, name)),
    }
}

fn suggest_fix(schema: &Schema, sql: &str, cause: &str, name: &str) -> String {
    if cause.starts_with("no such table") && schema.tables.is_empty() {
        format!("The pack has no database: set `database`, or give {}.", Setting::Database)
    } else if cause.starts_with("no such table") {
        let tables = schema.tables.iter().map(|table| table.name.as_str());
        did_you_mean(name, tables.chain(schema.view_names()).chain(["rt.messages", "rt.calls", "rt.requests"]))
    } else if cause.contains("no such column") || cause.contains("no column named") {
        let tables_used = schema.tables.iter().filter(|table| sql.contains(&table.name));
        let columns = tables_used.flat_map(|table| &table.columns).map(|column| column.name.as_str());
        did_you_mean(name, columns.filter(|column| *column != name))
    } else if cause.contains("not authorized") {
        "Pack SQL may only query and change rows: remove it, or move tables and indexes to `prepare`.".to_owned()
    } else {
        "Fix the SQL; it is SQLite's dialect.".to_owned()
    }
}
