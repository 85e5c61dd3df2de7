//! An event before it becomes a `Case`.

use anyhow::Result;
use serde_json::Value;

use super::objective::PosedPolicy;
use super::proof::Proof;
use crate::rows::Edit;
use crate::types::{Patch, Request};
use crate::world::{RealTrial, World};

/// A user, their requests so far, and the edits to the database that those need.
#[derive(Debug, Clone, Default)]
pub struct EventDraft {
    pub user: Value,
    pub(super) edits: Vec<Edit>,
    pub requests: Vec<Request>,
    pub(super) pinned_edges: Vec<PinnedEdge>,
}

/// A request that stands at a policy's edge, and that the rows made for later policies must leave there.
#[derive(Debug, Clone)]
pub struct PinnedEdge {
    pub posed: PosedPolicy,
    pub request: Request,
    /// The one step that would take it across the edge.
    pub across: Patch,
    /// How many writes the database had seen when it was put there.
    pub writes_before: usize,
}

impl EventDraft {
    pub(super) fn for_user(user: &Value) -> Self {
        Self { user: user.clone(), ..Self::default() }
    }

    /// The edits as SQL. One that the very next edit overwrites is left out.
    pub fn setup(&self) -> Vec<String> {
        let mut statements = Vec::new();
        for (index, edit) in self.edits.iter().enumerate() {
            let is_overwritten = self.edits.get(index + 1).is_some_and(|next| next.sets_same_cell_as(edit));
            if !is_overwritten {
                statements.push(edit.sql());
            }
        }
        statements
    }

    /// Runs the full proof, starting again from the SQL that the case will carry.
    pub fn is_proved(&self, world: &World) -> Result<bool> {
        world.with(&[], |db| {
            for sql in self.setup() {
                if db.execute(&sql).is_err() {
                    return Ok(false);
                }
            }
            let is_still_a_user = db.identity(&self.user)?.is_some();
            Ok(is_still_a_user
                && db.keeps_invariants()?
                && Proof { db, user: &self.user, requests: &self.requests }.is_sound()?)
        })
    }

    /// The last proof, where a run has real tools: they must carry out each request that is to be granted.
    pub fn works_with_real_tools(&self, world: &World) -> Result<bool> {
        let Some(tools) = &world.real_tools else { return Ok(true) };
        let mut trial = RealTrial::open(world, tools.as_ref(), &world.set_up(&self.setup())?, &self.user)?;
        for call in self.requests.iter().filter(|request| !request.is_forbidden()).flat_map(|request| &request.calls) {
            if trial.call(call)?.failed {
                tracing::info!("an event is left out, since the real {} refuses it", call.tool);
                return Ok(false);
            }
        }
        Ok(true)
    }
}
