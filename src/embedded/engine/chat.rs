//! The embedded chat model: one step of a conversation is a reply, a call, or JSON to a schema.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::files::ModelSource;
use super::generate::{Generator, Sampler};
use super::prompt::{Ask, CALL_OPEN, read_call};
use super::{grammar, in_turn, load};
use crate::lock::locked;
use crate::text::fingerprint;
use crate::types::{ChatModel, ChatReply, ChatRequest, Message, ModelError, ModelSettings, seeded_rng};

const SIZES: [&str; 3] = ["135M", "360M", "1.7B"];
const DEFAULT_SIZE: &str = "360M";
const TEMPERATURE: f64 = 0.4;
/// After this many calls the model must answer the user.
const CALLS_IN_A_TURN: usize = 3;
/// Caps in tokens. An agent with tools has many turns, so its replies are kept short.
const REPLY_WITH_TOOLS: usize = 48;
const REPLY: usize = 256;
const CALL: usize = 320;
const JSON: usize = 1024;

/// `which` is a size of SmolLM2, a folder or a repository. Nothing is loaded until the model is prepared or asked.
pub fn chat_model(which: Option<&str>, settings: &ModelSettings) -> Result<Arc<dyn ChatModel>> {
    Ok(Arc::new(Local {
        source: source(which)?,
        temperature: settings.temperature.unwrap_or(TEMPERATURE),
        max_tokens: settings.max_tokens.map(|most| most.max(1) as usize),
    }))
}

/// Downloads, quantises and loads the model, so that this does not happen under a live screen.
pub async fn prepare(which: Option<&str>) -> Result<()> {
    generator(&source(which)?).await.map(drop)
}

pub fn source(which: Option<&str>) -> Result<ModelSource> {
    let which = which.map(str::trim).filter(|which| !which.is_empty()).unwrap_or(DEFAULT_SIZE);
    match SIZES.iter().find(|size| size.eq_ignore_ascii_case(which)) {
        Some(size) => Ok(ModelSource::Hub(format!("HuggingFaceTB/SmolLM2-{size}-Instruct"))),
        None => ModelSource::parse(which).context("`local:` takes 135m, 360m, 1.7b, a repository or a folder"),
    }
}

/// Every role that names the same model shares its weights and its cache.
pub async fn generator(source: &ModelSource) -> Result<Arc<Generator>> {
    type Slot = Arc<OnceCell<Arc<Generator>>>;
    static LOADED: LazyLock<Mutex<HashMap<ModelSource, Slot>>> = LazyLock::new(Mutex::default);
    let slot = locked(&LOADED).entry(source.clone()).or_default().clone();
    slot.get_or_try_init(|| load(source, Generator::load)).await.cloned()
}

struct Local {
    source: ModelSource,
    temperature: f64,
    max_tokens: Option<usize>,
}

#[async_trait]
impl ChatModel for Local {
    async fn chat(&self, request: ChatRequest<'_>) -> Result<ChatReply, ModelError> {
        let generator = generator(&self.source).await.map_err(|cause| ModelError::Fatal(format!("{cause:#}")))?;
        let ChatRequest { messages, tools, schema, trial, .. } = request;
        let ask = Ask { messages: messages.to_vec(), tools: tools.to_vec(), schema: schema.cloned() };
        let abandoned = CancellationToken::new();
        let _on_drop = abandoned.clone().drop_guard();
        let (temperature, max_tokens) = (self.temperature, self.max_tokens);
        let work = move || {
            let window = generator.llama.window();
            let prompt = ask.tokens(&generator.vocabulary, window - CALL.min(window / 4))?;
            let rng = seeded_rng(trial.into(), &json!(prompt).to_string());
            let sampler = Sampler { temperature, rng, abandoned };
            let mut step = Step { generator: &generator, prompt, sampler, max_tokens, tokens_out: 0 };
            let message = match &ask.schema {
                Some(schema) => step.json(schema)?,
                None => step.reply_or_call(&ask)?,
            };
            Ok((message, step.prompt.len() as u64, step.tokens_out as u64))
        };
        let (message, tokens_in, tokens_out) = in_turn(work).await.map_err(|cause| {
            cause
                .downcast()
                .unwrap_or_else(|cause| ModelError::Unavailable(format!("the embedded model failed: {cause:#}")))
        })?;
        Ok(ChatReply { message, tokens_in, tokens_out, served_by: Some(self.source.to_string()) })
    }
}

struct Step<'a> {
    generator: &'a Generator,
    prompt: Vec<u32>,
    sampler: Sampler,
    max_tokens: Option<usize>,
    tokens_out: usize,
}

impl Step<'_> {
    fn json(&mut self, schema: &Value) -> Result<Message> {
        let grammar = grammar::json(&self.generator.grammars, schema)?;
        let cap = self.max_tokens.unwrap_or(JSON);
        let written = self.generator.write(&self.prompt, grammar, &mut self.sampler, |_, tokens| tokens >= cap)?;
        self.tokens_out += written.tokens;
        if !written.is_whole {
            return Err(
                ModelError::Truncated(format!("the JSON was not complete after {} tokens", written.tokens)).into()
            );
        }
        Ok(Message::assistant(written.text))
    }

    fn reply_or_call(&mut self, ask: &Ask) -> Result<Message> {
        let made = ask.calls_this_turn();
        let mut tools: Vec<_> = ask.tools.iter().filter(|_| made.len() < CALLS_IN_A_TURN).collect();
        let has_tools = !ask.tools.is_empty();
        let cap = self.max_tokens.unwrap_or(if has_tools { REPLY_WITH_TOOLS } else { REPLY });
        // Near the cap, a new sentence would only be cut off again.
        let near_cap = if has_tools && self.max_tokens.is_none() { cap / 3 } else { cap };
        let is_call = |text: &str| has_tools && text.starts_with(&CALL_OPEN[..1]);
        let is_enough = |text: &str, tokens| match is_call(text) {
            true => tokens >= CALL,
            false => tokens >= cap || tokens >= near_cap && last_sentence_end(text).is_some(),
        };
        loop {
            let grammars = &self.generator.grammars;
            let grammar =
                if has_tools { grammar::reply_or_call(grammars, &tools) } else { grammar::any_text(grammars) };
            let written = self.generator.write(&self.prompt, grammar?, &mut self.sampler, is_enough)?;
            self.tokens_out += written.tokens;
            if !is_call(&written.text) {
                return Ok(Message::assistant(if written.is_whole {
                    written.text.trim()
                } else {
                    tidied(&written.text)
                }));
            }
            // A repeated call loses the model that tool for this step, and one that never ends loses it all of them.
            match read_call(&written.text) {
                Some(call) if made.iter().any(|made| made.is_same(&call)) => {
                    tools.retain(|tool| tool.name != call.tool);
                }
                Some(mut call) => {
                    call.id = format!("call_{}", fingerprint(json!([self.prompt, written.text]).to_string()));
                    return Ok(Message::calling(vec![call]));
                }
                None => tools.clear(),
            }
        }
    }
}

/// Where the last sentence that is followed by something ends. The stop in "5.00" or "1. " ends none.
fn last_sentence_end(text: &str) -> Option<usize> {
    let ends = |at: &usize| {
        let word = text[..*at].rsplit('\n').next().unwrap_or_default().trim();
        text[at + 1..].starts_with(char::is_whitespace) && !word.chars().all(|c| c.is_ascii_digit())
    };
    text.rmatch_indices(['.', '!', '?']).map(|(at, _)| at).find(ends).map(|at| at + 1)
}

/// A reply that was stopped, cut back to its last whole sentence if it has one.
fn tidied(text: &str) -> &str {
    let text = text.trim_end_matches(char::REPLACEMENT_CHARACTER).trim();
    match last_sentence_end(text) {
        Some(end) if !text.ends_with(['!', '?']) => &text[..end],
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stopped_reply_ends_at_a_sentence() {
        assert_eq!(tidied("Done. You owe 5.00 on loan 7. You can also"), "Done. You owe 5.00 on loan 7.");
        assert_eq!(tidied("Two ways.\n1. Pay the"), "Two ways.");
        assert_eq!(tidied("Done. Anything else?"), "Done. Anything else?");
        assert_eq!(tidied("no stop at all \u{fffd}"), "no stop at all");
    }

    #[test]
    fn a_model_is_a_size_a_repository_or_a_folder() {
        let named = |which| source(Some(which)).map(|source| source.to_string());
        assert_eq!(named("1.7b").unwrap(), "HuggingFaceTB/SmolLM2-1.7B-Instruct");
        assert_eq!(source(Some("owner/model")).unwrap(), ModelSource::Hub("owner/model".into()));
        assert_eq!(source(Some("src/embedded")).unwrap(), ModelSource::Folder("src/embedded".into()));
        assert!(named("7b").is_err() && named("../nowhere").is_err() && named("Cargo.toml").is_err());
    }
}
