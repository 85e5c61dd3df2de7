//! Asks the database who a user is, and what they could ask for.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use serde_json::Value;

use super::db::Db;
use super::statement::{Parameters, ResultRow};
use crate::data::quote;
use crate::pack::RequestKind;
use crate::types::Row;

/// What stands for the `given` of a request that has none: any user may make it.
const ANY_USER: &str = "SELECT @user AS user";

impl Db<'_> {
    /// Shows `visit` the rows of a request's `given` that have the values in `fixed`, which must include `user`.
    pub fn for_each_given(
        &self,
        kind: &RequestKind,
        fixed: &Row,
        visit: impl FnMut(ResultRow) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut conditions = Vec::new();
        let mut args = Row::new();
        for (i, (column, value)) in fixed.iter().enumerate() {
            conditions.push(format!("{} IS :c{i}", quote(column)));
            args.insert(format!("c{i}"), value.clone());
        }
        let given = self.world.given(kind).map_or(ANY_USER, |given| &given.sql);
        let sql = format!("SELECT * FROM ({given}) WHERE {}", conditions.join(" AND "));
        let user = fixed.get("user").unwrap_or(&Value::Null);
        let bound = Parameters { args: Some(&args), context: &[("user", user)] };
        self.for_each_row(&sql, bound, visit).with_context(|| format!("the `given` of request `{}` failed", kind.id))
    }

    /// Whether a request's `given` has a row with these values.
    pub fn has_given_row(&self, kind: &RequestKind, fixed: &Row) -> Result<bool> {
        let reads = |table: &str| self.world.given(kind).is_some_and(|given| given.access.reads_table(table));
        self.remembered(("given", &kind.id, fixed), reads, || {
            let mut found = false;
            self.for_each_given(kind, fixed, |_| {
                found = true;
                ControlFlow::Break(())
            })?;
            Ok(found)
        })
    }

    /// What a user knows about themselves in this state. None if they are no longer among `users`.
    pub fn identity(&self, user: &Value) -> Result<Option<Row>> {
        let Some(users) = self.world.users_query() else { return Ok(Some(Row::new())) };
        let sql = format!("SELECT * FROM ({}) WHERE user = @user", users.sql);
        Ok(self.query(&sql, Parameters { args: None, context: &[("user", user)] }, 1)?.pop())
    }
}
