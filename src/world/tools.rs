//! Runs a tool call as the pack defines it.

use std::ops::ControlFlow;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::changes::Changes;
use super::compiled::{CompiledTool, Query};
use super::db::Db;
use super::program;
use super::statement::{Parameters, SqlError};
use super::tool_result::{MAX_RESULT_BYTES, ProgramRun, ToolResult};
use crate::text::{fingerprint, truncate};
use crate::types::{Call, Row, plain_text};

/// How much an error repeats of a tool's name, and of what is wrong with its arguments.
const MAX_NAME_CHARS: usize = 80;
const MAX_COMPLAINT_CHARS: usize = 300;

/// What the caller needs from a call.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    ResultAndWrites,
    WritesOnly,
}

impl Db<'_> {
    /// Makes a call. An `Err` is the pack's fault; whatever is the caller's fault is a failed result.
    pub fn call(&self, call: &Call, user: &Value) -> Result<ToolResult> {
        self.run_call(call, user, Needs::ResultAndWrites)
    }

    /// Like `call`, for a proof or a comparison: a program is run only once for the same call in the same state.
    pub fn call_cached(&self, call: &Call, user: &Value) -> Result<ToolResult> {
        if !self.runs_a_program(call) {
            return self.call(call, user);
        }
        let key = fingerprint(serde_json::to_vec(&(self.state(), &call.tool, &call.args, user))?);
        if let Some(cached) = self.world.program_cache.get(&key) {
            self.apply(&cached.writes)?;
            return Ok(cached.result);
        }
        let mark = self.write_count();
        let result = self.call(call, user)?;
        self.world.program_cache.insert(key, ProgramRun { result: result.clone(), writes: self.writes_since(mark) });
        Ok(result)
    }

    /// Like `call_cached`, for the call's writes and whether it fails. A query that would only make its result is not run.
    pub fn call_for_writes(&self, call: &Call, user: &Value) -> Result<ToolResult> {
        if self.runs_a_program(call) {
            self.call_cached(call, user)
        } else {
            self.run_call(call, user, Needs::WritesOnly)
        }
    }

    /// What some calls would change. The state is left as it is.
    pub fn effect_of<'c>(&self, calls: impl IntoIterator<Item = &'c Call>, user: &Value) -> Result<Changes> {
        self.dry_run(|| {
            let mark = self.write_count();
            for call in calls {
                self.call_for_writes(call, user)?;
            }
            Ok(self.changes_since(mark))
        })
    }

    fn runs_a_program(&self, call: &Call) -> bool {
        self.world.pack.tool(&call.tool).is_some_and(|tool| !tool.command.is_empty())
    }

    fn run_call(&self, call: &Call, user: &Value, needs: Needs) -> Result<ToolResult> {
        let (Some(tool), Some(compiled)) =
            (self.world.pack.tool(&call.tool), self.world.compiled.tools.get(&call.tool))
        else {
            return Ok(ToolResult::error(format_args!("there is no tool `{}`", truncate(&call.tool, MAX_NAME_CHARS))));
        };
        let Some(args) = call.args.as_object() else {
            return Ok(ToolResult::error("the arguments are not a JSON object"));
        };
        if let Some(validator) = &compiled.validator
            && let Err(error) = validator.validate(&call.args)
        {
            let path = error.instance_path().to_string();
            let complaint = error.to_string();
            let complaint = truncate(&complaint, MAX_COMPLAINT_CHARS);
            return Ok(ToolResult::error(format_args!("invalid arguments{path}: {complaint}")));
        }
        let result = match self.run_sql(compiled, args, user, needs) {
            // A `command` tool's only SQL is its `let` and `error`, which may refuse the call before the program runs.
            Ok(_) if !tool.command.is_empty() => program::run(self, tool, &call.args, user),
            Ok(text) => Ok(ToolResult { text, failed: false }),
            Err(SqlError::Failed(cause)) => Ok(ToolResult::error(cause)),
            Err(error @ SqlError::WorkLimit) => Err(error.into()),
        };
        result.with_context(|| format!("the tool `{}` is broken", tool.name))
    }

    /// Runs a tool's `let`, `error` and `sql`, in that order, and returns the text of its result.
    fn run_sql(&self, tool: &CompiledTool, args: &Row, user: &Value, needs: Needs) -> Result<String, SqlError> {
        let args = self.with_lets(tool, args, user)?;
        let bound = Parameters { args: Some(&args), context: &[("user", user)] };
        if let Some(error) = &tool.error
            && let Some(refusal) = self.connection.query(&error.sql, bound, 1)?.pop()
        {
            let message = refusal.values().next().map(plain_text).unwrap_or_default();
            return Err(SqlError::Failed(anyhow!(message)));
        }
        if tool.statements.iter().any(Query::writes_rows) {
            self.transaction(|| self.run_statements(&tool.statements, bound, needs))
        } else {
            self.run_statements(&tool.statements, bound, needs)
        }
    }

    /// A call's arguments, with the value of each of the tool's `let` queries added.
    pub(super) fn with_lets(&self, tool: &CompiledTool, args: &Row, user: &Value) -> Result<Row, SqlError> {
        let mut args = args.clone();
        for binding in &tool.lets {
            let bound = Parameters { args: Some(&args), context: &[("user", user)] };
            let first_row = self.connection.query(&binding.query.sql, bound, 1)?.pop();
            let value = first_row.and_then(|row| row.into_values().next()).unwrap_or_default();
            args.insert(binding.name.clone(), value);
        }
        Ok(args)
    }

    /// The rows of the last statement are the result.
    fn run_statements(&self, statements: &[Query], bound: Parameters, needs: Needs) -> Result<String, SqlError> {
        let Some((last, earlier)) = statements.split_last() else { return Ok(String::new()) };
        for statement in earlier {
            self.connection.for_each_row(&statement.sql, bound, |_| ControlFlow::Continue(()))?;
        }
        if needs == Needs::WritesOnly && !last.writes_rows() {
            return Ok(String::new());
        }
        self.result_text(last, bound)
    }

    /// A query's rows as a JSON array. Where its one column is named `result`, they are lines of text instead.
    fn result_text(&self, query: &Query, bound: Parameters) -> Result<String, SqlError> {
        let is_text = query.columns == ["result"];
        let mut rows: Vec<String> = Vec::new();
        let mut length = 0;
        self.connection.for_each_row(&query.sql, bound, |result| {
            let row: String = if is_text {
                result.cells().iter().map(plain_text).collect()
            } else {
                Value::Object(result.row()).to_string()
            };
            length += row.len() + 1;
            rows.push(row);
            if length > MAX_RESULT_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if length > MAX_RESULT_BYTES {
            return Err(anyhow!("the result is longer than {} MiB; ask for less", MAX_RESULT_BYTES >> 20).into());
        }
        Ok(if is_text && !rows.is_empty() { rows.join("\n") } else { format!("[{}]", rows.join(",")) })
    }
}
