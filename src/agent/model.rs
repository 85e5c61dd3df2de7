//! An agent that is a chat model, given the pack's prompt and tools.

use async_trait::async_trait;

use super::interface::{Agent, Turn, visible};
use crate::llm::{self, Model, ModelWithTools};
use crate::types::{ChatRequest, Message, ModelError};

pub struct ModelAgent {
    model: Model,
    trial: u32,
    /// Made at the first step, when the trial's tools become known.
    with_tools: Option<ModelWithTools>,
}

impl ModelAgent {
    pub fn new(model: Model, trial: u32) -> Self {
        Self { model, trial, with_tools: None }
    }
}

#[async_trait]
impl Agent for ModelAgent {
    async fn step(&mut self, turn: Turn<'_>) -> Result<Vec<Message>, ModelError> {
        let model = self.with_tools.get_or_insert_with(|| self.model.with_tools(turn.tools));
        let request = ChatRequest { messages: turn.messages, tools: turn.tools, schema: None, trial: self.trial };
        let (system, session) = visible(turn.messages);
        let has_earlier_sessions = system.len() + session.len() < turn.messages.len();
        if !has_earlier_sessions {
            return Ok(vec![model.chat(request).await?.message]);
        }
        let messages = [system, session].concat();
        let mut message = model.chat(ChatRequest { messages: &messages, ..request }).await?.message;
        // The model has not seen the ids that earlier sessions used.
        llm::make_ids_unique(&mut message.calls, turn.messages);
        Ok(vec![message])
    }
}
