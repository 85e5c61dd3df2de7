//! Real databases for trials, and the real tools that may act on them.
//!
//! Events are drawn, and rules are run, on the world's own SQLite database, where a trial's state is a `Patch`. Another
//! program may act on some other database, so long as what it did comes back as such a patch.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::loaded_pack::World;
use super::tool_result::ToolResult;
use crate::types::{Call, Patch, RowWrite, ToolSpec};

/// Gives each trial that needs one a database of its own. Its methods may block.
pub trait Sandbox: Send + Sync {
    /// A real database that holds `state`.
    fn create_copy(&self, state: &[RowWrite]) -> Result<Arc<dyn DatabaseCopy>>;

    /// Whether such a database can hold `state`. It may have types and constraints that SQLite lacks.
    fn accepts(&self, _state: &[RowWrite]) -> Result<bool> {
        Ok(true)
    }

    /// How many copies may be in use at once, if there is a limit.
    fn max_copies(&self) -> Option<usize> {
        None
    }
}

/// One trial's database, for another program to open. Dropping it gives the database up.
pub trait DatabaseCopy: Send + Sync {
    /// Where that program finds it: a path or a URL.
    fn address(&self) -> String;

    /// The patch that leads from the base database to what the copy holds. The same rows must always give the same
    /// patch. This may block.
    fn read_state(&self) -> Result<Patch>;
}

/// The team's own code for the pack's tools. Its methods may block.
pub trait RealTools: Send + Sync {
    fn list(&self) -> Result<Vec<ToolSpec>>;

    /// `context` is an object with the `database` that the calls are to act on, the `user` and the time `now`.
    fn open(&self, context: Value) -> Result<Box<dyn ToolSession>>;
}

/// The real tools, on one database.
pub trait ToolSession: Send {
    /// An `Err` is the tools' fault; whatever is the caller's fault is a failed result.
    fn call(&mut self, call: &Call) -> Result<ToolResult>;
}

/// The real tools on a copy of their own. Never use it inside `World::with`, since it borrows connections too.
pub struct RealTrial {
    session: Box<dyn ToolSession>,
    copy: Arc<dyn DatabaseCopy>,
}

impl RealTrial {
    pub fn open(world: &World, tools: &dyn RealTools, state: &[RowWrite], user: &Value) -> Result<Self> {
        let copy = world.sandbox().create_copy(state)?;
        let context = json!({ "database": copy.address(), "user": user, "now": world.time_for_agent() });
        Ok(Self { session: tools.open(context)?, copy })
    }

    pub fn call(&mut self, call: &Call) -> Result<ToolResult> {
        self.session.call(call)
    }

    pub fn read_state(&self) -> Result<Patch> {
        self.copy.read_state()
    }
}
