//! Writes one step's tokens, within a grammar.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use llguidance::toktrie::{InferenceCapabilities, SimpleVob, TokEnv};
use llguidance::{Matcher, ParserFactory};
use rand::RngExt;
use tokio_util::sync::CancellationToken;

use super::files::ModelFiles;
use super::llama::Llama;
use super::prefixes::{Prefixes, Reading};
use super::threads::{BATCH, Pace};
use super::vocabulary::Vocabulary;
use crate::lock::locked;
use crate::types::SeededRng;

const CACHE_BYTES: usize = 1500 << 20;
/// A token under this share of the likeliest one's probability is never drawn.
const LEAST_SHARE: f64 = 0.05;

pub struct Generator {
    pub vocabulary: Arc<Vocabulary>,
    pub grammars: ParserFactory,
    pub llama: Llama,
    memory: Mutex<(Prefixes, Pace)>,
}

/// How one request's tokens are drawn.
pub struct Sampler {
    pub temperature: f64,
    pub rng: SeededRng,
    pub abandoned: CancellationToken,
}

pub struct Written {
    pub text: String,
    pub tokens: usize,
    /// The model ended it, and was not stopped.
    pub is_whole: bool,
}

impl Generator {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let llama = Llama::load(files)?;
        let vocabulary = Arc::new(Vocabulary::load(files)?);
        let tokens: TokEnv = vocabulary.clone();
        let slices = llguidance::earley::SlicedBiasComputer::general_slices();
        let mut grammars = ParserFactory::new(&tokens, InferenceCapabilities::default(), &slices)?;
        grammars.quiet();
        Ok(Self { vocabulary, grammars, llama, memory: Mutex::new((Prefixes::new(CACHE_BYTES), Pace::default())) })
    }

    /// Continues `prompt` until the grammar or the model ends it, or `is_enough` says so of the text and its tokens.
    pub fn write(
        &self,
        prompt: &[u32],
        mut grammar: Matcher,
        sampler: &mut Sampler,
        is_enough: impl Fn(&str, usize) -> bool,
    ) -> Result<Written> {
        let (prefixes, pace) = &mut *locked(&self.memory);
        let mut reading = prefixes.resume(prompt);
        let (cached, start) = (reading.tokens.len(), Instant::now());
        let mut prefill = None;
        let mut tokens = prompt.to_vec();
        let mut write = || loop {
            // What the grammar leaves no choice in is read in one batch, not drawn token by token.
            tokens.extend(grammar.consume_ff_tokens());
            let (text, count) = (self.vocabulary.decode(&tokens[prompt.len()..]), tokens.len() - prompt.len());
            let written = |is_whole| Ok(Written { text: text.clone(), tokens: count, is_whole });
            if let Some(cause) = grammar.get_error() {
                anyhow::bail!("the grammar failed: {cause}");
            } else if grammar.is_stopped() {
                return written(true);
            } else if is_enough(&text, count) || tokens.len() >= self.llama.window() {
                return written(false);
            }
            let logits = self.catch_up(&mut reading, &tokens, pace, &sampler.abandoned)?;
            prefill.get_or_insert_with(|| start.elapsed());
            let token = sampler.draw(&logits, &grammar.compute_mask_or_eos()?)?;
            if token == self.vocabulary.end {
                return written(true);
            }
            grammar.consume_token(token)?;
            tokens.push(token);
        };
        let written = write();
        prefixes.keep(reading);
        let prefill = prefill.unwrap_or_default();
        tracing::info!(
            cached,
            read = prompt.len() - cached,
            read_ms = prefill.as_millis(),
            wrote = tokens.len() - prompt.len(),
            wrote_ms = (start.elapsed() - prefill).as_millis(),
            "embedded step"
        );
        written
    }

    /// Reads the part of `tokens` that `reading` lacks, and returns the logits that follow.
    fn catch_up(
        &self,
        reading: &mut Reading,
        tokens: &[u32],
        pace: &mut Pace,
        abandoned: &CancellationToken,
    ) -> Result<Vec<f32>> {
        let mut logits = Vec::new();
        for batch in tokens[reading.tokens.len()..].chunks(BATCH) {
            ensure!(!abandoned.is_cancelled(), "nobody is waiting for the reply");
            logits = pace.step(batch.len(), || self.llama.read(reading, batch))?;
        }
        Ok(logits)
    }
}

impl Sampler {
    fn draw(&mut self, logits: &[f32], allowed: &SimpleVob) -> Result<u32> {
        let mut choices = Vec::new();
        allowed.iter_set_entries(|token| choices.extend(logits.get(token).map(|logit| (token as u32, *logit))));
        let (likeliest, highest) = *choices.iter().max_by(|a, b| a.1.total_cmp(&b.1)).context("no token may follow")?;
        if self.temperature <= 0.0 {
            return Ok(likeliest);
        }
        let (mut drawn, mut total, least) = (likeliest, 0.0, LEAST_SHARE.ln());
        for (token, logit) in choices {
            let gap = f64::from(logit - highest) / self.temperature;
            if gap >= least {
                total += gap.exp();
                if self.rng.random::<f64>() * total < gap.exp() {
                    drawn = token;
                }
            }
        }
        Ok(drawn)
    }
}
