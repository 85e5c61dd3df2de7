//! The embedded chat model: one step of a conversation is a reply, a call, or JSON to a schema.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result};
use async_trait::async_trait;
use llguidance::Matcher;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::files::ModelSource;
use super::generate::{Generation, Generator, Sampler};
use super::grammar;
use super::prompt::{CALL_OPEN, Prompt, parse_call};
use super::queue::{load_model, run_queued};
use crate::lock::locked;
use crate::text::fingerprint;
use crate::types::{ChatModel, ChatReply, ChatRequest, Message, ModelError, ModelSettings, ToolSpec, seeded_rng};

const SIZES: [&str; 3] = ["135M", "360M", "1.7B"];
const DEFAULT_SIZE: &str = "360M";
const DEFAULT_TEMPERATURE: f64 = 0.4;
/// After this many calls the model must answer the user.
const MAX_CALLS_IN_A_TURN: usize = 3;
const MAX_REPLY_TOKENS: usize = 256;
/// An agent with tools has many turns, so its replies are kept short.
const MAX_REPLY_TOKENS_WITH_TOOLS: usize = 48;
/// Past this, such a reply stops at the end of a sentence, since a new one would only be cut off.
const USUAL_REPLY_TOKENS_WITH_TOOLS: usize = 16;
const MAX_CALL_TOKENS: usize = 320;
const MAX_JSON_TOKENS: usize = 1024;

/// `which` is a size of SmolLM2, a folder or a repository. Nothing is loaded until the model is prepared or asked.
pub fn chat_model(which: Option<&str>, settings: &ModelSettings) -> Result<Arc<dyn ChatModel>> {
    Ok(Arc::new(EmbeddedChatModel {
        source: source(which)?,
        temperature: settings.temperature.unwrap_or(DEFAULT_TEMPERATURE),
        max_tokens: settings.max_tokens.map(|max_tokens| max_tokens.max(1) as usize),
    }))
}

/// Downloads, quantises and loads the model, so that this does not happen under a live screen.
pub async fn prepare(which: Option<&str>) -> Result<()> {
    generator(&source(which)?).await?;
    Ok(())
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
    slot.get_or_try_init(|| load_model(source, Generator::load)).await.cloned()
}

#[derive(Clone)]
struct EmbeddedChatModel {
    source: ModelSource,
    temperature: f64,
    max_tokens: Option<usize>,
}

#[async_trait]
impl ChatModel for EmbeddedChatModel {
    async fn chat(&self, request: ChatRequest<'_>) -> Result<ChatReply, ModelError> {
        let generator = generator(&self.source).await.map_err(|cause| ModelError::Fatal(format!("{cause:#}")))?;
        let prompt = Prompt {
            messages: request.messages.to_vec(),
            tools: request.tools.to_vec(),
            schema: request.schema.cloned(),
        };
        let trial = request.trial;
        let model = self.clone();
        let abandoned = CancellationToken::new();
        let _cancel_on_drop = abandoned.clone().drop_guard();
        run_queued(move || Ok(model.answer(&generator, &prompt, trial, abandoned))).await.map_err(unavailable)?
    }
}

impl EmbeddedChatModel {
    /// Blocks until the answer is written, or `abandoned` is cancelled.
    fn answer(
        &self,
        generator: &Generator,
        prompt: &Prompt,
        trial: u32,
        abandoned: CancellationToken,
    ) -> Result<ChatReply, ModelError> {
        let window = generator.llama.window();
        let room_for_answer = MAX_CALL_TOKENS.min(window / 4);
        let prompt_tokens = prompt.tokens(&generator.vocabulary, window - room_for_answer)?;
        let rng = seeded_rng(trial.into(), &json!(prompt_tokens).to_string());
        let sampler = Sampler { temperature: self.temperature, rng, abandoned };
        let mut step = Step { generator, prompt_tokens, sampler, max_tokens: self.max_tokens, tokens_out: 0 };
        let message = match &prompt.schema {
            Some(schema) => step.json(schema)?,
            None => step.reply_or_call(prompt).map_err(unavailable)?,
        };
        Ok(ChatReply {
            message,
            tokens_in: step.prompt_tokens.len() as u64,
            tokens_out: step.tokens_out as u64,
            served_by: Some(self.source.to_string()),
        })
    }
}

fn unavailable(cause: anyhow::Error) -> ModelError {
    ModelError::Unavailable(format!("the embedded model failed: {cause:#}"))
}

/// The writing of one message, which may take several generations.
struct Step<'a> {
    generator: &'a Generator,
    prompt_tokens: Vec<u32>,
    sampler: Sampler,
    max_tokens: Option<usize>,
    tokens_out: usize,
}

impl Step<'_> {
    fn json(&mut self, schema: &Value) -> Result<Message, ModelError> {
        let grammar = grammar::json(&self.generator.grammars, schema).map_err(unavailable)?;
        let max_tokens = self.max_tokens.unwrap_or(MAX_JSON_TOKENS);
        let output = self.generate(grammar, |_, tokens| tokens >= max_tokens).map_err(unavailable)?;
        if !output.is_complete {
            return Err(ModelError::Truncated(format!("the JSON was not complete after {} tokens", output.tokens)));
        }
        Ok(Message::assistant(output.text))
    }

    fn reply_or_call(&mut self, prompt: &Prompt) -> Result<Message> {
        let earlier_calls = prompt.calls_this_turn();
        let mut allowed_tools: Vec<&ToolSpec> = Vec::new();
        if earlier_calls.len() < MAX_CALLS_IN_A_TURN {
            allowed_tools.extend(&prompt.tools);
        }
        let limits = ReplyLimits::new(!prompt.tools.is_empty(), self.max_tokens);
        loop {
            let grammar = if limits.has_tools {
                grammar::reply_or_call(&self.generator.grammars, &allowed_tools)?
            } else {
                grammar::any_text(&self.generator.grammars)?
            };
            let output = self.generate(grammar, |text, tokens| limits.should_stop(text, tokens))?;
            if !limits.is_call(&output.text) {
                let text = if output.is_complete { output.text.trim() } else { cut_to_sentence(&output.text) };
                return Ok(Message::assistant(text));
            }
            // A repeated call loses the model that tool for this step, and one that never ends loses it all of them.
            match parse_call(&output.text) {
                Some(call) if earlier_calls.iter().any(|earlier| earlier.is_same(&call)) => {
                    allowed_tools.retain(|tool| tool.name != call.tool);
                }
                Some(mut call) => {
                    call.id = format!("call_{}", fingerprint(json!([self.prompt_tokens, output.text]).to_string()));
                    return Ok(Message::calling(vec![call]));
                }
                None => allowed_tools.clear(),
            }
        }
    }

    fn generate(&mut self, grammar: Matcher, should_stop: impl Fn(&str, usize) -> bool) -> Result<Generation> {
        let output = self.generator.generate(&self.prompt_tokens, grammar, &mut self.sampler, &should_stop)?;
        self.tokens_out += output.tokens;
        Ok(output)
    }
}

/// When to stop a reply or a call that the model has not ended.
struct ReplyLimits {
    has_tools: bool,
    /// From this many tokens on, a reply stops once it has a whole sentence.
    usual_tokens: usize,
    max_tokens: usize,
}

impl ReplyLimits {
    fn new(has_tools: bool, max_tokens: Option<usize>) -> Self {
        if has_tools && max_tokens.is_none() {
            return Self {
                has_tools,
                usual_tokens: USUAL_REPLY_TOKENS_WITH_TOOLS,
                max_tokens: MAX_REPLY_TOKENS_WITH_TOOLS,
            };
        }
        let max_tokens = max_tokens.unwrap_or(MAX_REPLY_TOKENS);
        Self { has_tools, usual_tokens: max_tokens, max_tokens }
    }

    /// The grammar lets only a call start with this character.
    fn is_call(&self, text: &str) -> bool {
        self.has_tools && text.starts_with(&CALL_OPEN[..1])
    }

    fn should_stop(&self, text: &str, tokens: usize) -> bool {
        if self.is_call(text) {
            return tokens >= MAX_CALL_TOKENS;
        }
        tokens >= self.max_tokens || (tokens >= self.usual_tokens && last_sentence_end(text).is_some())
    }
}

/// Where the last sentence that is followed by something ends. The stop in "5.00" or "1. " ends none.
fn last_sentence_end(text: &str) -> Option<usize> {
    for (stop, _) in text.rmatch_indices(['.', '!', '?']) {
        let line_so_far = text[..stop].rsplit('\n').next().unwrap_or_default().trim();
        let is_list_number = line_so_far.chars().all(|c| c.is_ascii_digit());
        if text[stop + 1..].starts_with(char::is_whitespace) && !is_list_number {
            return Some(stop + 1);
        }
    }
    None
}

/// Cuts a reply that was stopped back to its last whole sentence, if it has one.
fn cut_to_sentence(text: &str) -> &str {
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
        assert_eq!(cut_to_sentence("Done. You owe 5.00 on loan 7. You can also"), "Done. You owe 5.00 on loan 7.");
        assert_eq!(cut_to_sentence("Two ways.\n1. Pay the"), "Two ways.");
        assert_eq!(cut_to_sentence("Done. Anything else?"), "Done. Anything else?");
        assert_eq!(cut_to_sentence("no stop at all \u{fffd}"), "no stop at all");
    }

    fn named(which: &str) -> Result<String> {
        Ok(source(Some(which))?.to_string())
    }

    #[test]
    fn a_model_is_a_size_a_repository_or_a_folder() {
        assert_eq!(named("1.7b").unwrap(), "HuggingFaceTB/SmolLM2-1.7B-Instruct");
        assert_eq!(source(Some("owner/model")).unwrap(), ModelSource::Hub("owner/model".into()));
        assert_eq!(source(Some("src/embedded")).unwrap(), ModelSource::Folder("src/embedded".into()));
        assert!(named("7b").is_err() && named("../nowhere").is_err() && named("Cargo.toml").is_err());
    }
}
