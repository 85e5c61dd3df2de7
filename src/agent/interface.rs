//! What every kind of agent implements, and what it is given at each step.

use async_trait::async_trait;

use crate::types::{Message, ModelError, Patch, Speaker, ToolSpec};
use crate::world::World;

/// One trial's agent.
#[async_trait]
pub trait Agent: Send {
    /// What the agent does next. This is usually one message, whose calls the caller runs before it asks again.
    ///
    /// An agent that ran its own calls returns them with their results, and then its reply, which holds the new state.
    async fn step(&mut self, turn: Turn<'_>) -> Result<Vec<Message>, ModelError>;

    /// The conversation is over, however it ended.
    async fn end_trial(&mut self) {}
}

/// What an agent is given when it is its turn to act.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    /// The whole transcript, with the system message first. It includes earlier sessions: see [`visible`].
    pub messages: &'a [Message],
    /// The tools that it may call, which are the same throughout a trial.
    pub tools: &'a [ToolSpec],
    /// An agent with its own tools gets a copy of this world's database, which starts in `state`.
    pub world: &'a World,
    pub state: &'a Patch,
}

/// The part of a transcript that an agent may see: the system message, if any, and the present session's messages.
pub fn visible(messages: &[Message]) -> (&[Message], &[Message]) {
    let system_end = messages.iter().take_while(|message| message.role == Speaker::System).count();
    let session_start = messages.iter().rposition(Message::starts_session).unwrap_or(system_end);
    (&messages[..system_end], &messages[session_start..])
}
