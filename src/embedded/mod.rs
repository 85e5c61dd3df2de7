//! The models that run inside this process: one that chats, one that embeds sentences, one that judges entailment.

#[cfg(not(feature = "embedded"))]
mod absent;
#[cfg(feature = "embedded")]
mod inference;
mod types;

#[cfg(not(feature = "embedded"))]
pub use absent::*;
#[cfg(feature = "embedded")]
pub use inference::*;
pub use types::{Encoder, Entailment};

use crate::types::{ChatRequest, Message, ModelSettings};

/// For the benchmark: has the chat model answer `prompt`, and returns the tokens that it was given and that it wrote.
pub async fn count_tokens(which: Option<&str>, prompt: &str, max_tokens: u32) -> anyhow::Result<(u64, u64)> {
    let model = chat_model(which, &ModelSettings { max_tokens: Some(max_tokens), ..ModelSettings::default() })?;
    let reply = model.chat(ChatRequest { messages: &[Message::user(prompt)], ..ChatRequest::default() }).await?;
    Ok((reply.tokens_in, reply.tokens_out))
}
