//! Drafts a pack from a prompt and a database, with a model or without, and keeps it up to date.
//!
//! Nothing drafted is written until it has compiled and run. Nothing that a person wrote is ever replaced.

mod admit;
mod checks;
mod create;
mod draft;
mod edit;
mod plain;
mod record;
mod seed;
mod sentences;
mod update;
mod write;

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::llm::Author;
use crate::pack::{Policy, Tool};
use crate::world::World;

pub use create::create;
pub use update::{existing, update};

/// What `init` was given.
pub struct Brief {
    pub folder: PathBuf,
    pub prompt: Option<PathBuf>,
    pub database: Option<PathBuf>,
    pub tools: Option<PathBuf>,
    pub author: Option<Author>,
    pub seed: u64,
    /// Told of each step as it starts.
    pub progress: fn(&str),
}

/// What was made.
#[derive(Debug, Serialize)]
pub struct Report {
    pub policies: usize,
    pub policies_with_rules: usize,
    pub rules: usize,
    pub requests: usize,
    pub tools: usize,
    /// What an update found to differ, and what it did about it.
    pub changes: Vec<String>,
    /// What a person should look at.
    pub notes: Vec<String>,
}

impl Report {
    fn new(world: &World, changes: Vec<String>, notes: Vec<String>) -> Self {
        let pack = &world.pack;
        Self {
            policies: pack.policies.len(),
            policies_with_rules: pack.policies.iter().filter(|policy| !policy.rules.is_empty()).count(),
            rules: world.rules().len(),
            requests: pack.requests.len(),
            tools: pack.tools.len(),
            changes,
            notes,
        }
    }
}

/// What a pack still needs.
#[derive(Default)]
struct Work {
    /// The sentences that need policies. None for a new pack, where all of them do.
    sentences: Option<Vec<String>>,
    /// The ids of policies whose sentences are gone.
    withdrawn: Vec<String>,
    /// Policies that need their rules again.
    policies: Vec<Policy>,
    /// Tools that need SQL.
    tools: Vec<Tool>,
    /// Tables that need tools.
    tables: Vec<String>,
    /// Tools that need requests.
    unasked: Vec<String>,
}

struct Log {
    progress: fn(&str),
    notes: Vec<String>,
}

impl Work {
    /// `world` with this work done.
    async fn carry_out(self, brief: &Brief, world: World, log: &mut Log) -> Result<World> {
        match &brief.author {
            Some(author) => draft::draft(author, world, self, log).await,
            None => plain::draft(world, self, log),
        }
    }
}
