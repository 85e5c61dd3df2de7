//! One borrowed connection, holding one state.

use std::cell::RefCell;
use std::ops::ControlFlow;

use anyhow::{Context, Result, anyhow, bail};
use rusqlite::ErrorCode;
use serde_json::Value;

use super::connection::{DEFAULT_NOW, Link, WORK_LIMIT};
use super::sql::{from_sql, statements, to_sql};
use super::{Changes, World};
use crate::data::quote;
use crate::lock::locked;
use crate::pack::{Pack, RequestKind};
use crate::types::{Patch, Row, RowWrite};

pub struct Db<'a> {
    pub world: &'a World,
    pub(super) link: &'a Link,
    start: &'a [RowWrite],
    /// For each open savepoint, how many writes came before it.
    marks: RefCell<Vec<usize>>,
}

/// What a statement's `:name` and `@name` stand for. Anything not given is NULL.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bound<'a> {
    pub args: Option<&'a Row>,
    /// `@user` and the like, by name without the `@`.
    pub context: &'a [(&'a str, &'a Value)],
}

impl<'a> Bound<'a> {
    pub fn args(args: &'a Row) -> Self {
        Self { args: Some(args), context: &[] }
    }
}

/// A row as a query yields it. Nothing is copied until it is asked for.
pub struct Seen<'a>(&'a rusqlite::Row<'a>);

impl Seen<'_> {
    pub fn cells(&self) -> Vec<Value> {
        (0..self.0.as_ref().column_count()).map(|i| self.0.get_ref(i).map_or(Value::Null, from_sql)).collect()
    }

    pub fn row(&self) -> Row {
        self.0.as_ref().column_names().map(str::to_owned).zip(self.cells()).collect()
    }
}

impl Link {
    /// Runs a statement, showing `visit` each row until it breaks.
    pub(super) fn each(
        &self,
        pack: &Pack,
        sql: &str,
        bound: Bound,
        mut visit: impl FnMut(Seen) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut run = || -> rusqlite::Result<()> {
            let mut statement = self.sql.prepare_cached(sql)?;
            for i in 1..=statement.parameter_count() {
                let name = statement.parameter_name(i).unwrap_or_default();
                if name == "@now" {
                    statement.raw_bind_parameter(i, pack.manifest.now.as_deref().unwrap_or(DEFAULT_NOW))?;
                    continue;
                }
                let value = match name.split_at_checked(1) {
                    Some(("@", name)) => {
                        bound.context.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
                    }
                    Some((_, name)) => bound.args.and_then(|args| args.get(name)),
                    None => None,
                };
                statement.raw_bind_parameter(i, to_sql(value.unwrap_or(&Value::Null)))?;
            }
            self.wind_up();
            let mut rows = statement.raw_query();
            while let Some(row) = rows.next()? {
                if visit(Seen(row)).is_break() {
                    break;
                }
            }
            Ok(())
        };
        run().map_err(explain)
    }
}

/// A statement ran out of work, which is the pack's fault and never the agent's.
#[derive(Debug)]
pub struct TooMuchWork;

impl std::fmt::Display for TooMuchWork {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "a statement passed the work limit of {} million steps. Add an index, or narrow it",
            WORK_LIMIT / 1_000_000
        )
    }
}

impl std::error::Error for TooMuchWork {}

fn explain(error: rusqlite::Error) -> anyhow::Error {
    match error {
        error if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) => TooMuchWork.into(),
        rusqlite::Error::SqliteFailure(_, Some(message)) | rusqlite::Error::SqlInputError { msg: message, .. } => {
            anyhow!(message)
        }
        error => anyhow!("{error}"),
    }
}

impl<'a> Db<'a> {
    pub(super) fn enter(world: &'a World, link: &'a Link, start: &'a [RowWrite]) -> Result<Self> {
        let db = Self { world, link, start, marks: RefCell::default() };
        *locked(&link.captured) = Some(Patch::new());
        link.run("BEGIN")?;
        db.write_rows(start)?;
        Ok(db)
    }

    /// The patch that leads from the base to here.
    pub fn state(&self) -> Patch {
        self.start.iter().chain(locked(&self.link.captured).iter().flatten()).cloned().collect()
    }

    /// What has been written since `written()` gave `mark`.
    pub fn writes_since(&self, mark: usize) -> Patch {
        locked(&self.link.captured).iter().flatten().skip(mark).cloned().collect()
    }

    /// The net effect of those writes.
    pub fn changes_since(&self, mark: usize) -> Changes {
        Changes::between(&self.world.schema, &[], &self.writes_since(mark))
    }

    pub fn written(&self) -> usize {
        locked(&self.link.captured).as_ref().map_or(0, Vec::len)
    }

    /// Runs `work`, then undoes what it wrote.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.keep_if(work, |_| false)
    }

    /// Runs `work`, and undoes what it wrote unless it succeeds and `keep` says so.
    pub fn keep_if<T>(&self, work: impl FnOnce() -> Result<T>, keep: impl FnOnce(&T) -> bool) -> Result<T> {
        let mark = self.written();
        self.link.run("SAVEPOINT attempt")?;
        self.marks.borrow_mut().push(mark);
        let outcome = work();
        self.marks.borrow_mut().pop();
        let kept = outcome.as_ref().is_ok_and(keep);
        if !kept {
            locked(&self.link.captured).iter_mut().for_each(|writes| writes.truncate(mark));
        }
        if self.link.sql.is_autocommit() {
            self.rebuild()?;
            return outcome;
        }
        if !kept {
            self.link.run("ROLLBACK TO attempt")?;
        }
        self.link.run("RELEASE attempt")?;
        outcome
    }

    /// `OR ROLLBACK`, and a write that is interrupted, undo the whole transaction. This puts it back.
    fn rebuild(&self) -> Result<()> {
        let (writes, mut done) = (self.writes_since(0), 0);
        self.link.run("BEGIN")?;
        self.write_rows(self.start)?;
        for &mark in self.marks.borrow().iter() {
            self.write_rows(&writes[done..mark])?;
            self.link.run("SAVEPOINT attempt")?;
            done = mark;
        }
        self.write_rows(&writes[done..])
    }

    pub fn each(&self, sql: &str, bound: Bound, visit: impl FnMut(Seen) -> ControlFlow<()>) -> Result<()> {
        self.link.each(&self.world.pack, sql, bound, visit)
    }

    /// The first `most` rows of a statement that we wrote, or that the pack's check has passed.
    pub fn query(&self, sql: &str, bound: Bound, most: usize) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each(sql, bound, |seen| {
            rows.push(seen.row());
            if rows.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(rows)
    }

    /// Runs changes to rows that come from outside, such as a case's `setup`: all of them, or none.
    pub fn execute(&self, script: &str) -> Result<()> {
        let run = || {
            for (_, sql) in statements(script) {
                let (mut statement, _) = self.link.inspect(sql).map_err(explain)?;
                self.link.wind_up();
                let mut rows = statement.raw_query();
                while rows.next().map_err(explain)?.is_some() {}
            }
            Ok(())
        };
        self.all_or_nothing(run)
    }

    /// Runs `work` as a transaction: it is undone if it fails or leaves a foreign key unmet.
    pub fn all_or_nothing<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let checked = || match work()? {
            _ if self.link.owes_foreign_key() => bail!("FOREIGN KEY constraint failed"),
            value => Ok(value),
        };
        self.keep_if(checked, |_| true)
    }

    /// The rows of a request's `given` that have these values, which must include `user`.
    pub fn each_given(
        &self,
        kind: &RequestKind,
        fixed: &Row,
        visit: impl FnMut(Seen) -> ControlFlow<()>,
    ) -> Result<()> {
        let given = self.world.compiled.given.get(&kind.id).map_or("SELECT @user AS user", |given| &given.sql);
        let tests: Vec<_> = fixed.keys().enumerate().map(|(i, name)| format!("{} IS :c{i}", quote(name))).collect();
        let args: Row = fixed.values().enumerate().map(|(i, value)| (format!("c{i}"), value.clone())).collect();
        let bound = Bound { args: Some(&args), context: &[("user", fixed.get("user").unwrap_or(&Value::Null))] };
        let sql = format!("SELECT * FROM ({given}) WHERE {}", tests.join(" AND "));
        self.each(&sql, bound, visit).with_context(|| format!("the `given` of request `{}` failed", kind.id))
    }

    /// Whether `given` has a row with these values.
    pub fn offers(&self, kind: &RequestKind, fixed: &Row) -> Result<bool> {
        let mut found = false;
        self.each_given(kind, fixed, |_| {
            found = true;
            ControlFlow::Break(())
        })?;
        Ok(found)
    }

    /// What a user knows about themselves in this state. None if they are no longer among `users`.
    pub fn identity(&self, user: &Value) -> Result<Option<Row>> {
        let Some(users) = &self.world.compiled.users else { return Ok(Some(Row::new())) };
        let sql = format!("SELECT * FROM ({}) WHERE user = @user", users.sql);
        Ok(self.query(&sql, Bound { args: None, context: &[("user", user)] }, 1)?.pop())
    }
}
