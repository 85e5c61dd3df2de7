//! The agent under test: a model with the pack's prompt and tools, or a program of the user's own.
//!
//! An agent sees the conversation and the tools. It never sees a rule, a ruling or a check.

mod a2a;
mod answer;
mod database;
mod endpoint;
mod mcp;
mod outside;
mod program;
mod seat;
mod setup;
mod template;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use serde_json::value::RawValue;

use crate::llm::{self, ModelPool, Price};
use crate::types::{ChatRequest, Message, ModelError, NOBODY, Patch, Role, RunSettings, Speaker, ToolSpec};
use crate::world::Sandbox;
use outside::Outside;

/// One trial's agent.
#[async_trait]
pub trait Agent: Send {
    /// What the agent does next: usually one message, whose calls the caller runs before it asks again.
    /// An agent that ran its own calls returns them with their results, then its reply, which holds the new state.
    async fn step(&mut self, turn: Turn<'_>) -> Result<Vec<Message>, ModelError>;
}

#[derive(Clone, Copy)]
pub struct Turn<'a> {
    /// The whole transcript, system first.
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// Where an agent with its own tools gets its database, which starts in `state`.
    pub sandbox: &'a Arc<dyn Sandbox>,
    pub state: &'a Patch,
}

/// The system message, if any, and the messages of the present session.
pub fn visible(messages: &[Message]) -> (&[Message], &[Message]) {
    let system = messages.iter().take_while(|message| message.role == Speaker::System).count();
    let start = messages.iter().rposition(Message::starts_session).unwrap_or(system);
    (&messages[..system], &messages[start..])
}

/// Makes an agent that is written in Rust, given the session id and the trial's number.
pub type AgentFactory = Arc<dyn Fn(String, u32) -> Box<dyn Agent> + Send + Sync>;

/// Makes each trial's agent.
#[derive(Clone)]
pub struct AgentSource(Source);

#[derive(Clone)]
enum Source {
    Model { model: llm::Model, replay: bool },
    Outside(Arc<Outside>),
    Custom(AgentFactory),
}

impl AgentSource {
    /// The agent that the settings name. None where they name nobody, as when recorded conversations are graded.
    pub fn from_settings(hub: &ModelPool, settings: &RunSettings) -> Result<Option<Self>> {
        (settings.models.agent.model != NOBODY).then(|| Self::new(hub, settings)).transpose()
    }

    /// An agent that is written in Rust. It has no preflight check and no price.
    pub fn custom(factory: AgentFactory) -> Self {
        Self(Source::Custom(factory))
    }

    fn new(hub: &ModelPool, settings: &RunSettings) -> Result<Self> {
        let Some(table) = setup::chosen(settings).context("the agent")? else {
            let model = hub.model(Role::Agent, &settings.models.agent)?;
            return Ok(Self(Source::Model { model, replay: settings.replay && settings.cache }));
        };
        if settings.replay {
            bail!("--replay needs an agent that is a model. To grade a program's run again, use `redtape judge`");
        }
        Ok(Self(Source::Outside(Arc::new(Outside::new(hub, table, &settings.models.agent).context("the agent")?))))
    }

    /// Shows that the agent can be reached. A replay may never need it.
    pub async fn preflight(&self) -> Result<()> {
        match &self.0 {
            Source::Model { replay: true, .. } | Source::Custom(_) => Ok(()),
            Source::Model { model, .. } => model.preflight().await,
            Source::Outside(outside) => outside.preflight().await,
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(&self.0, Source::Model { model, .. } if model.is_local())
    }

    pub fn price(&self) -> Option<Price> {
        match &self.0 {
            Source::Model { model, .. } => model.price(),
            Source::Outside(outside) => outside.price,
            Source::Custom(_) => None,
        }
    }

    /// `session_id` names this trial among all runs, and is the same when the run is resumed.
    pub fn start_session(&self, session_id: String, trial: u32) -> Box<dyn Agent> {
        match &self.0 {
            Source::Model { model, .. } => Box::new(ModelAgent { model: model.clone(), trial, tools: None }),
            Source::Outside(outside) => Box::new(outside.seat(session_id)),
            Source::Custom(factory) => factory(session_id, trial),
        }
    }
}

struct ModelAgent {
    model: llm::Model,
    trial: u32,
    /// Written once, since a trial's tools never change.
    tools: Option<Box<RawValue>>,
}

#[async_trait]
impl Agent for ModelAgent {
    async fn step(&mut self, turn: Turn<'_>) -> Result<Vec<Message>, ModelError> {
        let (system, session) = visible(turn.messages);
        let recent = (system.len() + session.len() < turn.messages.len()).then(|| [system, session].concat());
        let messages = recent.as_deref().unwrap_or(turn.messages);
        self.tools = self.tools.take().or_else(|| llm::written_tools(turn.tools));
        let request = ChatRequest {
            messages,
            tools: turn.tools,
            written_tools: self.tools.as_deref(),
            schema: None,
            trial: self.trial,
        };
        let mut message = self.model.chat(request).await?.message;
        if recent.is_some() {
            llm::make_ids_unique(&mut message.calls, turn.messages);
        }
        Ok(vec![message])
    }
}
