//! Where a trial's tools run, and how its changes are read back.
//!
//! Events are drawn, and rules are run, on the world's own SQLite database, where a trial's state is a `Patch`. The
//! tools of a trial may act on some other database, so long as what they did comes back as such a patch. To support
//! one, implement these traits and return the implementation from `choose_sandbox`.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::db::Db;
use super::tool_result::ToolResult;
use crate::pack::Tool;
use crate::types::{Call, Patch, RowWrite};

/// Gives each trial of a run a database of its own. A trial asks for it in one of two forms, by who runs the tools.
pub trait Sandbox: Send + Sync {
    /// For an agent whose calls redtape runs. Every conversation asks for one, so any costly work should wait for the
    /// first call.
    fn tool_runner(&self) -> Box<dyn ToolRunner>;

    /// For an agent that runs its own tools: a real database that holds `state`. This may block.
    fn create_copy(&self, state: &[RowWrite]) -> Result<Arc<dyn DatabaseCopy>>;
}

/// Runs the tool calls of one trial. It is dropped when the conversation ends.
pub trait ToolRunner: Send {
    /// Makes a call. An `Err` is the tool's fault; whatever is the caller's fault is a failed result.
    ///
    /// `db` holds the trial's state before the call, and the rules have just been run on it. It must hold the state
    /// after the call on return, so a runner that writes elsewhere passes its writes to `Db::apply`.
    fn run(&mut self, db: &Db, call: &Call, user: &Value) -> Result<ToolResult>;

    /// Whether this tool runs outside our process. Such a call may block, and may not do the same twice, so the state
    /// that it leads to is recorded with its result.
    fn is_external(&self, tool: &Tool) -> bool;
}

/// One trial's database, for another program to open. Dropping it gives the database up.
pub trait DatabaseCopy: Send + Sync {
    /// Where that program finds it: a path or a URL.
    fn address(&self) -> String;

    /// The patch that leads from the base database to what the copy holds. The same rows must always give the same
    /// patch. This may block.
    fn read_state(&self) -> Result<Patch>;
}
