//! Runs a tool call.

use std::ops::ControlFlow;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::compiled::CompiledTool;
use super::db::TooMuchWork;
use super::{Bound, Changes, Db};
use crate::lock::locked;
use crate::text::{clip, fingerprint};
use crate::types::{Call, Row, plain};

pub(super) const LONGEST_RESULT: usize = 4 << 20;
const MAX_REHEARSALS: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub struct ToolResult {
    pub text: String,
    /// The tool refused, and nothing was written.
    pub failed: bool,
}

impl ToolResult {
    pub(super) fn error(cause: impl std::fmt::Display) -> Self {
        Self { text: format!("Error: {cause}"), failed: true }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Result,
    Writes,
}

impl Db<'_> {
    /// Makes a call. An `Err` is the pack's fault; whatever is the caller's fault is a failed result.
    pub fn call(&self, call: &Call, user: &Value) -> Result<ToolResult> {
        self.call_for(Wanted::Result, call, user)
    }

    /// Makes a call for its writes alone. A query that would only put its result into words is not run.
    pub fn redo(&self, call: &Call, user: &Value) -> Result<()> {
        match self.world.pack.tool(&call.tool).is_some_and(|tool| tool.command.is_empty()) {
            true => self.call_for(Wanted::Writes, call, user),
            false => self.rehearse(call, user),
        }
        .map(drop)
    }

    fn call_for(&self, wanted: Wanted, call: &Call, user: &Value) -> Result<ToolResult> {
        let (Some(tool), Some(compiled)) =
            (self.world.pack.tool(&call.tool), self.world.compiled.tools.get(&call.tool))
        else {
            return Ok(ToolResult::error(format_args!("there is no tool `{}`", clip(&call.tool, 80))));
        };
        let Some(given) = call.args.as_object() else {
            return Ok(ToolResult::error("the arguments are not a JSON object"));
        };
        if let Some(error) = compiled.validator.as_ref().and_then(|schema| schema.validate(&call.args).err()) {
            let place = error.instance_path().to_string();
            return Ok(ToolResult::error(format_args!("invalid arguments{place}: {}", clip(&error.to_string(), 300))));
        }
        let run = || {
            let args = self.with_lets(compiled, given, user)?;
            let bound = Bound { args: Some(&args), context: &[("user", user)] };
            if let Some(error) = &compiled.error
                && let Some(row) = self.query(&error.sql, bound, 1)?.pop()
            {
                bail!("{}", row.values().next().map(plain).unwrap_or_default());
            }
            match compiled.statements.iter().any(|statement| !statement.touched.writes.is_empty()) {
                true => self.all_or_nothing(|| self.run_statements(wanted, compiled, bound)),
                false => self.run_statements(wanted, compiled, bound),
            }
        };
        match run() {
            Ok(_) if !tool.command.is_empty() => self.run_program(tool, &call.args, user),
            Ok(text) => Ok(ToolResult { text, failed: false }),
            Err(error) if error.is::<TooMuchWork>() => Err(error),
            Err(error) => Ok(ToolResult::error(error)),
        }
        .with_context(|| format!("the tool `{}` is broken", tool.name))
    }

    /// Like `call`, for a proof or a comparison: a program is run only once for the same call in the same state.
    pub fn rehearse(&self, call: &Call, user: &Value) -> Result<ToolResult> {
        if self.world.pack.tool(&call.tool).is_none_or(|tool| tool.command.is_empty()) {
            return self.call(call, user);
        }
        let key = fingerprint(serde_json::to_vec(&(self.state(), &call.tool, &call.args, user))?);
        let known = locked(&self.world.rehearsed).get(&key).cloned();
        if let Some((result, writes)) = known {
            return self.apply(&writes).map(|()| result);
        }
        let mark = self.written();
        let result = self.call(call, user)?;
        let mut rehearsed = locked(&self.world.rehearsed);
        if rehearsed.len() == MAX_REHEARSALS {
            rehearsed.clear();
        }
        rehearsed.insert(key, (result.clone(), self.writes_since(mark)));
        Ok(result)
    }

    /// What some calls would change. The state is left as it is.
    pub fn effect_of<'c>(&self, calls: impl IntoIterator<Item = &'c Call>, user: &Value) -> Result<Changes> {
        self.attempt(|| {
            let mark = self.written();
            calls.into_iter().try_for_each(|call| self.rehearse(call, user).map(drop))?;
            Ok(self.changes_since(mark))
        })
    }

    pub(super) fn with_lets(&self, tool: &CompiledTool, given: &Row, user: &Value) -> Result<Row> {
        let mut args = given.clone();
        for (name, query) in &tool.lets {
            let row = self.query(&query.sql, Bound { args: Some(&args), context: &[("user", user)] }, 1)?.pop();
            args.insert(name.clone(), row.and_then(|row| row.into_values().next()).unwrap_or_default());
        }
        Ok(args)
    }

    fn run_statements(&self, wanted: Wanted, tool: &CompiledTool, bound: Bound) -> Result<String> {
        let Some((last, earlier)) = tool.statements.split_last() else { return Ok(String::new()) };
        for statement in earlier {
            self.each(&statement.sql, bound, |_| ControlFlow::Continue(()))?;
        }
        if wanted == Wanted::Writes && last.touched.writes.is_empty() {
            return Ok(String::new());
        }
        let as_it_is = last.columns == ["result"];
        let (mut rows, mut length) = (Vec::new(), 0);
        self.each(&last.sql, bound, |seen| {
            let row =
                if as_it_is { seen.cells().iter().map(plain).collect() } else { Value::Object(seen.row()).to_string() };
            length += row.len() + 1;
            rows.push(row);
            if length > LONGEST_RESULT { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if length > LONGEST_RESULT {
            bail!("the result is longer than {} MiB; ask for less", LONGEST_RESULT >> 20);
        }
        Ok(if as_it_is && !rows.is_empty() { rows.join("\n") } else { format!("[{}]", rows.join(",")) })
    }
}
