//! The models that run inside this process: one that chats, one that embeds sentences, one that judges entailment.

#[cfg(not(feature = "embedded"))]
mod absent;
#[cfg(feature = "embedded")]
mod engine;

#[cfg(not(feature = "embedded"))]
pub use absent::*;
#[cfg(feature = "embedded")]
pub use engine::*;

use crate::types::{ChatRequest, Message, ModelSettings};

/// One of the two models behind the text checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoder {
    Sentences,
    Entailment,
}

/// How a premise bears on a hypothesis. The three probabilities sum to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Entailment {
    pub entails: f64,
    pub neutral: f64,
    pub contradicts: f64,
}

/// For the benchmark: has the chat model answer `prompt`, and returns the tokens that it was given and that it wrote.
pub async fn count_tokens(which: Option<&str>, prompt: &str, most: u32) -> anyhow::Result<(u64, u64)> {
    let model = chat_model(which, &ModelSettings { max_tokens: Some(most), ..ModelSettings::default() })?;
    let reply = model.chat(ChatRequest { messages: &[Message::user(prompt)], ..ChatRequest::default() }).await?;
    Ok((reply.tokens_in, reply.tokens_out))
}
