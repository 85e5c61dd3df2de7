//! A pack's statements, once each is known to compile.

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::connection::{Link, Touched};
use super::{Bound, World};
use crate::pack::{Pack, Problems, RequestKind, Tool};
use crate::types::Row;

const MAX_USERS: usize = 100_000;

/// One statement that compiles, with what it touches.
#[derive(Debug, Clone, Default)]
pub struct Query {
    pub sql: String,
    /// As written: `:loan_id`, `@user`.
    pub parameters: Vec<String>,
    pub columns: Vec<String>,
    pub touched: Touched,
}

impl Query {
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().filter_map(|name| name.strip_prefix(':'))
    }

    pub fn reads_user(&self) -> bool {
        self.parameters.iter().any(|name| name == "@user")
    }
}

/// When a rule runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// Before a call, deciding whether it may be made.
    Forbids,
    /// Before a call, on how the agent got there.
    BeforeCall,
    Reply,
    End,
}

#[derive(Debug, Clone)]
pub struct CompiledRule {
    /// Indexes into the pack's policies, and that policy's rules.
    pub policy: usize,
    pub index: usize,
    pub moment: Moment,
    pub query: Query,
}

pub struct CompiledTool {
    pub validator: Option<jsonschema::Validator>,
    pub lets: Vec<(String, Query)>,
    pub error: Option<Query>,
    pub statements: Vec<Query>,
    /// The rules that run before it, as indexes into all rules.
    pub rules: Vec<usize>,
}

#[derive(Default)]
pub struct Compiled {
    pub users: Option<Query>,
    pub tools: HashMap<String, CompiledTool>,
    pub given: HashMap<String, Query>,
    pub rules: Vec<CompiledRule>,
}

impl World {
    pub fn given(&self, request: &RequestKind) -> Option<&Query> {
        self.compiled.given.get(&request.id)
    }

    pub fn users_query(&self) -> Option<&Query> {
        self.compiled.users.as_ref()
    }

    /// Every statement of a tool. A `command` tool has only its `let` and `error`.
    pub fn tool_queries(&self, tool: &str) -> impl Iterator<Item = &Query> {
        let tool = self.compiled.tools.get(tool).into_iter();
        tool.flat_map(|tool| tool.lets.iter().map(|(_, query)| query).chain(&tool.error).chain(&tool.statements))
    }

    /// Whether a call can change rows. A program might.
    pub fn may_write(&self, tool: &Tool) -> bool {
        !tool.command.is_empty() || self.tool_queries(&tool.name).any(|query| !query.touched.writes.is_empty())
    }
}

impl Compiled {
    pub fn read_users(&self, pack: &Pack, link: &Link, problems: &mut Problems) -> Vec<Row> {
        // With no `users` there is one, who knows nothing.
        let Some(query) = &self.users else { return vec![Row::from_iter([("user".to_owned(), "customer".into())])] };
        let (mut users, place) = (Vec::new(), pack.manifest.place.at("users"));
        let read = link.each(pack, &query.sql, Bound::default(), |seen| {
            users.extend(Some(seen.row()).filter(|row| row.get("user").is_some_and(|user| !user.is_null())));
            if users.len() < MAX_USERS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        if let Err(error) = read {
            problems.add(&place, format!("`users` fails: {error}."));
        }
        users
    }
}
