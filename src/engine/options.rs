//! How a run is played and where it is kept, whatever its cases are.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::agent::{RUST_AGENT, RustAgent};
use super::models::ModelOptions;
use super::real_system::SystemOptions;
use crate::agent::AgentSource;
use crate::journal::Store;
use crate::kinds;
use crate::llm::ModelPool;
use crate::notices::Notices;
use crate::runner::VerdictListener;
use crate::session::RunContext;
use crate::setting::Setting;
use crate::types::{RunSettings, Shard};
use crate::world::World;

#[derive(Clone)]
pub struct RunOptions {
    pub store: Store,
    pub models: ModelOptions,
    pub system: SystemOptions,
    /// Plays the agent wherever the settings name [`RUST_AGENT`].
    pub rust_agent: Option<RustAgent>,
    pub trials: Option<u32>,
    pub max_steps: Option<usize>,
    pub shard: Option<Shard>,
    /// The journal's file, in place of one in the store.
    pub out: Option<PathBuf>,
    pub notices: Notices,
    pub on_verdict: Option<VerdictListener>,
}

impl RunOptions {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            models: ModelOptions::default(),
            system: SystemOptions::default(),
            rust_agent: None,
            trials: None,
            max_steps: None,
            shard: None,
            out: None,
            notices: Notices::default(),
            on_verdict: None,
        }
    }

    /// Brings together the agent, the user and the graders that a run's trials share.
    pub fn run_context(
        &self,
        world: World,
        models: &ModelPool,
        settings: &RunSettings,
        run: &str,
    ) -> Result<RunContext> {
        RunContext::new(world, self.agents(models, settings)?, models, settings, run, kinds::graders())
    }

    fn agents(&self, models: &ModelPool, settings: &RunSettings) -> Result<Option<AgentSource>> {
        if settings.models.agent.model != RUST_AGENT {
            return AgentSource::from_settings(models, settings);
        }
        let Some(agent) = &self.rust_agent else {
            bail!(
                "the agent `{RUST_AGENT}` lives in a Rust program, and only that program can play it. \
                 Go on from there, or name another with {}",
                Setting::Agent
            );
        };
        Ok(Some(agent.source(Duration::try_from_secs_f64(settings.timeout_seconds).unwrap_or(Duration::MAX))))
    }
}
