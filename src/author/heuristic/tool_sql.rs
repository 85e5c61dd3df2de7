//! Writes the SQL for what a tool is guessed to do.

use super::columns::{column_identifier, identifier, row_noun};
use super::tool_guess::{Action, ColumnArgument, StatusChange, ToolGuess, is_transfer};
use crate::author::parts::{stub_tool, with_tools};
use crate::author::work::DraftLog;
use crate::pack::Tool;
use crate::types::Row;
use crate::world::World;
use crate::world::sql::literal;

/// The most rows that a tool which lists them returns.
const MAX_LISTED_ROWS: usize = 50;

/// `spec` with SQL guessed from its name and its arguments, or with a stub where no guess compiles.
pub fn guess_sql(world: &World, spec: &Tool, log: &mut DraftLog) -> Tool {
    if let Some(guess) = ToolGuess::new(world, spec)
        && let Some(tool) = tool_with_sql(&guess, spec)
        && with_tools(world, [tool.clone()]).is_ok()
    {
        return tool;
    }
    // A transfer has nothing to change, so a stub is all that it needs.
    let ends = is_transfer(&spec.name);
    if !ends {
        log.notes.push(format!("tool `{}` only answers ok, and changes nothing. Write its SQL", spec.name));
    }
    Tool { ends, ..stub_tool(spec) }
}

/// `spec` with SQL. None where the names do not say what it would write.
pub fn tool_with_sql(guess: &ToolGuess, spec: &Tool) -> Option<Tool> {
    let writer = SqlWriter::new(guess, spec);
    let sql = match &guess.action {
        Action::Read => writer.select(),
        Action::Create => writer.insert(),
        Action::Update(_) | Action::Delete if !guess.has_key() => return None,
        Action::Update(status_change) => writer.update(status_change.as_ref())?,
        Action::Delete => writer.delete(),
    };
    Some(Tool { sql: vec![sql], error: writer.missing_row_error(), lets: Row::new(), drafted: true, ..spec.clone() })
}

struct SqlWriter<'a> {
    guess: &'a ToolGuess<'a>,
    spec: &'a Tool,
    /// The table's name, as SQL needs it.
    table: String,
    /// The condition that finds a row by the arguments that are part of the key.
    key_condition: String,
}

impl<'a> SqlWriter<'a> {
    fn new(guess: &'a ToolGuess<'a>, spec: &'a Tool) -> Self {
        let conditions: Vec<_> = guess
            .arguments
            .iter()
            .filter(|argument| guess.is_key(argument))
            .map(|argument| format!("{} = :{}", column_identifier(guess.table, argument.column), argument.name))
            .collect();
        Self { guess, spec, table: identifier(&guess.table.name), key_condition: conditions.join(" AND ") }
    }

    fn column(&self, column: usize) -> String {
        column_identifier(self.guess.table, column)
    }

    fn select(&self) -> String {
        let mut sql = format!("SELECT * FROM {}", self.table);
        let conditions: Vec<_> = self.guess.arguments.iter().map(|argument| self.condition(argument)).collect();
        if !conditions.is_empty() {
            sql += &format!(" WHERE {}", conditions.join(" AND "));
        }
        if !self.guess.has_key() {
            sql += &format!(" LIMIT {MAX_LISTED_ROWS}");
        }
        sql
    }

    /// An optional argument that is left out matches every row.
    fn condition(&self, argument: &ColumnArgument) -> String {
        let column = self.column(argument.column);
        let name = &argument.name;
        if self.spec.requires(name) {
            format!("{column} = :{name}")
        } else {
            format!("(:{name} IS NULL OR {column} = :{name})")
        }
    }

    fn insert(&self) -> String {
        let mut columns = Vec::new();
        let mut values = Vec::new();
        for argument in &self.guess.arguments {
            columns.push(self.column(argument.column));
            values.push(format!(":{}", argument.name));
        }
        for column in 0..self.guess.table.columns.len() {
            if let Some(value) = self.fallback_value(column) {
                columns.push(self.column(column));
                values.push(value);
            }
        }
        format!("INSERT INTO {} ({})\nVALUES ({}) RETURNING *", self.table, columns.join(", "), values.join(", "))
    }

    /// SQL for a value, if a new row needs one in this column and no argument gives it.
    fn fallback_value(&self, index: usize) -> Option<String> {
        let column = &self.guess.table.columns[index];
        let is_whole_key = self.guess.table.key == [index];
        let has_value = self.guess.has_argument_for(index) || column.is_rowid || column.default.is_some();
        let needs_value = column.not_null || is_whole_key;
        if has_value || !needs_value {
            return None;
        }
        let table = &self.table;
        Some(if !is_whole_key {
            format!("(SELECT {} FROM {table} LIMIT 1)", self.column(index))
        } else if column.kind.contains("INT") {
            format!("(SELECT max({}) + 1 FROM {table})", self.column(index))
        } else {
            format!("(SELECT 'NEW' || (count(*) + 1) FROM {table})")
        })
    }

    /// None if there is nothing to set.
    fn update(&self, status_change: Option<&StatusChange>) -> Option<String> {
        let changed = self.guess.arguments.iter().filter(|argument| !self.guess.is_key(argument));
        let mut assignments: Vec<_> = changed.map(|argument| self.assignment(argument)).collect();
        if let Some(status) = status_change {
            assignments.push(format!("{} = {}", self.column(status.column), literal(&status.value)));
        }
        if assignments.is_empty() {
            return None;
        }
        Some(format!("UPDATE {} SET {} WHERE {} RETURNING *", self.table, assignments.join(", "), self.key_condition))
    }

    /// An optional argument that is left out changes nothing.
    fn assignment(&self, argument: &ColumnArgument) -> String {
        let column = self.column(argument.column);
        let name = &argument.name;
        if self.spec.requires(name) {
            format!("{column} = :{name}")
        } else {
            format!("{column} = coalesce(:{name}, {column})")
        }
    }

    fn delete(&self) -> String {
        format!("DELETE FROM {} WHERE {} RETURNING *", self.table, self.key_condition)
    }

    /// The tool's `error` query, if every call names a row that should exist.
    fn missing_row_error(&self) -> Option<String> {
        let guess = self.guess;
        let mut keys = guess.arguments.iter().filter(|argument| guess.is_key(argument));
        let always_names_row = guess.has_key() && keys.all(|key| self.spec.requires(&key.name));
        if guess.action == Action::Create || !always_names_row {
            return None;
        }
        let message = literal(&format!("no such {}", row_noun(guess.table)).into());
        Some(format!("SELECT {message} WHERE NOT EXISTS (SELECT 1 FROM {} WHERE {})", self.table, self.key_condition))
    }
}
