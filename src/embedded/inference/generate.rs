//! Generates tokens from a prompt, within a grammar.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use llguidance::toktrie::{InferenceCapabilities, SimpleVob, TokEnv};
use llguidance::{Matcher, ParserFactory};
use rand::RngExt;
use tokio_util::sync::CancellationToken;

use super::files::ModelFiles;
use super::llama::Llama;
use super::prefix_cache::{PrefixCache, Sequence};
use super::threads::{BATCH_TOKENS, ThreadTuner};
use super::vocabulary::Vocabulary;
use crate::lock::locked;
use crate::types::SeededRng;

const PREFIX_CACHE_BYTES: usize = 1500 << 20;
/// A token under this share of the likeliest one's probability is never drawn.
const MIN_P: f64 = 0.05;

/// Says, of the text so far and its number of tokens, whether to stop there.
pub type StopRule<'a> = &'a dyn Fn(&str, usize) -> bool;

/// A loaded chat model.
pub struct Generator {
    pub vocabulary: Arc<Vocabulary>,
    pub grammars: ParserFactory,
    pub llama: Llama,
    state: Mutex<GeneratorState>,
}

/// What one request leaves for the next, to make it faster.
struct GeneratorState {
    prefixes: PrefixCache,
    tuner: ThreadTuner,
}

/// What the model wrote.
pub struct Generation {
    pub text: String,
    pub tokens: usize,
    /// The model or the grammar ended it, and it was not cut short.
    pub is_complete: bool,
}

impl Generator {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let llama = Llama::load(files)?;
        let vocabulary = Arc::new(Vocabulary::load(files)?);
        let token_env: TokEnv = vocabulary.clone();
        let slices = llguidance::earley::SlicedBiasComputer::general_slices();
        let mut grammars = ParserFactory::new(&token_env, InferenceCapabilities::default(), &slices)?;
        grammars.quiet();
        let state = GeneratorState { prefixes: PrefixCache::new(PREFIX_CACHE_BYTES), tuner: ThreadTuner::default() };
        Ok(Self { vocabulary, grammars, llama, state: Mutex::new(state) })
    }

    /// Continues `prompt` until the grammar, the model or `should_stop` ends it.
    pub fn generate(
        &self,
        prompt: &[u32],
        grammar: Matcher,
        sampler: &mut Sampler,
        should_stop: StopRule<'_>,
    ) -> Result<Generation> {
        let state = &mut *locked(&self.state);
        let sequence = state.prefixes.longest_prefix(prompt);
        let cached = sequence.tokens.len();
        let mut decoder = Decoder {
            generator: self,
            tuner: &mut state.tuner,
            sampler,
            sequence,
            tokens: prompt.to_vec(),
            prompt_length: prompt.len(),
            started: Instant::now(),
            prefill_time: None,
        };
        let generation = decoder.run(grammar, should_stop);
        let prefill_time = decoder.prefill_time.unwrap_or_default();
        // Kept even after a failure, since what was read is still right.
        state.prefixes.insert(decoder.sequence);
        tracing::info!(
            cached,
            read = prompt.len() - cached,
            read_ms = prefill_time.as_millis(),
            wrote = decoder.tokens.len() - prompt.len(),
            wrote_ms = (decoder.started.elapsed() - prefill_time).as_millis(),
            "embedded step"
        );
        generation
    }
}

/// One generation in progress.
struct Decoder<'a> {
    generator: &'a Generator,
    tuner: &'a mut ThreadTuner,
    sampler: &'a mut Sampler,
    /// The start of `tokens` that the network has read.
    sequence: Sequence,
    /// The prompt, then what has been written.
    tokens: Vec<u32>,
    prompt_length: usize,
    started: Instant,
    prefill_time: Option<Duration>,
}

impl Decoder<'_> {
    fn run(&mut self, mut grammar: Matcher, should_stop: StopRule<'_>) -> Result<Generation> {
        let vocabulary = &self.generator.vocabulary;
        loop {
            // What the grammar leaves no choice in is read in one batch, not drawn token by token.
            self.tokens.extend(grammar.consume_ff_tokens());
            let written = &self.tokens[self.prompt_length..];
            let so_far = Generation { text: vocabulary.decode(written), tokens: written.len(), is_complete: true };
            if let Some(cause) = grammar.get_error() {
                bail!("the grammar failed: {cause}");
            }
            if grammar.is_stopped() {
                return Ok(so_far);
            }
            if should_stop(&so_far.text, so_far.tokens) || self.tokens.len() >= self.generator.llama.window() {
                return Ok(Generation { is_complete: false, ..so_far });
            }
            let logits = self.read_new_tokens()?;
            self.prefill_time.get_or_insert(self.started.elapsed());
            let token = self.sampler.draw(&logits, &grammar.compute_mask_or_eos()?)?;
            if token == vocabulary.turn_end {
                return Ok(so_far);
            }
            grammar.consume_token(token)?;
            self.tokens.push(token);
        }
    }

    /// Runs the network on the tokens that it has not read, and returns the logits of the next.
    fn read_new_tokens(&mut self) -> Result<Vec<f32>> {
        let mut logits = Vec::new();
        for batch in self.tokens[self.sequence.tokens.len()..].chunks(BATCH_TOKENS) {
            ensure!(!self.sampler.abandoned.is_cancelled(), "nobody is waiting for the reply");
            logits = self.tuner.run(batch.len(), || self.generator.llama.forward(&mut self.sequence, batch))?;
        }
        Ok(logits)
    }
}

/// How one request's tokens are drawn.
pub struct Sampler {
    pub temperature: f64,
    pub rng: SeededRng,
    /// Cancelled when the request is dropped.
    pub abandoned: CancellationToken,
}

/// A token that the grammar allows next.
#[derive(Clone, Copy)]
struct Candidate {
    token: u32,
    logit: f32,
}

impl Sampler {
    fn draw(&mut self, logits: &[f32], allowed: &SimpleVob) -> Result<u32> {
        let mut candidates = Vec::new();
        allowed.iter_set_entries(|token| {
            if let Some(&logit) = logits.get(token) {
                candidates.push(Candidate { token: token as u32, logit });
            }
        });
        let likeliest = *candidates.iter().max_by(|a, b| a.logit.total_cmp(&b.logit)).context("no token may follow")?;
        if self.temperature <= 0.0 {
            return Ok(likeliest.token);
        }
        // In one pass: each candidate replaces the one drawn so far, by its share of the weight so far.
        let min_log_weight = MIN_P.ln();
        let mut drawn = likeliest.token;
        let mut total_weight = 0.0;
        for candidate in candidates {
            let log_weight = f64::from(candidate.logit - likeliest.logit) / self.temperature;
            if log_weight >= min_log_weight {
                let weight = log_weight.exp();
                total_weight += weight;
                if self.rng.random::<f64>() * total_weight < weight {
                    drawn = candidate.token;
                }
            }
        }
        Ok(drawn)
    }
}
