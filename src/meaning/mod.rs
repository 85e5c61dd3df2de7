//! Compares a reply with a reference answer: as text, by value, or by meaning.

mod calendar;
mod figures;
mod literal;
mod numerals;
mod server;
mod support;

use anyhow::{Result, bail};

pub use crate::embedded::Entailment;
use crate::embedded::{self, Encoder};
use crate::types::TextCheck;

pub use figures::{Figure, Mention, figure, figures, holds, mentions};

const WORDS_THRESHOLD: f64 = 0.7;
const SIMILAR_THRESHOLD: f64 = 0.7;

/// What a check made of a reply.
#[derive(Debug, Clone, PartialEq)]
pub struct Match {
    /// Whether the reply passes.
    pub accepted: bool,
    /// A cosine or a probability where a model was asked, and otherwise 0 or 1.
    pub score: f64,
    /// Why, for a person.
    pub reason: String,
}

impl Match {
    /// Panics with the reason unless the reply was accepted.
    #[track_caller]
    pub fn assert(&self) {
        assert!(self.accepted, "{}", self.reason);
    }

    fn plain(accepted: bool, reason: impl Into<String>) -> Self {
        Self { accepted, score: f64::from(u8::from(accepted)), reason: reason.into() }
    }
}

/// Downloads and loads the model that `check` may need, so that this does not happen under a live screen.
pub async fn prepare(check: &TextCheck) -> Result<()> {
    match check {
        TextCheck::Words { .. } | TextCheck::Similar { server: None, .. } => {
            embedded::prepare_encoder(Encoder::Sentences).await
        }
        TextCheck::Meaning => embedded::prepare_encoder(Encoder::Entailment).await,
        _ => Ok(()),
    }
}

/// An error means that the reply was not checked: the reference does not suit the check, or a model is missing.
pub async fn check(check: &TextCheck, question: Option<&str>, reference: &str, reply: &str) -> Result<Match> {
    let pair = || vec![reference.to_owned(), reply.to_owned()];
    match check {
        TextCheck::Equals => Ok(literal::equals(reference, reply)),
        TextCheck::Contains => literal::contains(reference, reply),
        TextCheck::Regex { pattern } => literal::regex(pattern.as_deref().unwrap_or(reference), reply),
        TextCheck::Number { tolerance } => literal::number(*tolerance, reference, reply),
        TextCheck::Meaning => support::check(question, reference, reply).await,
        TextCheck::Critic { .. } => bail!("the check `critic` needs a critic: name one with `--critic MODEL`"),
        TextCheck::Similar { threshold, server: Some(server) } if !reply.trim().is_empty() => {
            Ok(closeness(&server::embed(server, &pair()).await?, threshold.unwrap_or(SIMILAR_THRESHOLD)))
        }
        _ if let Some(verdict) = support::plainly(reference, reply) => Ok(verdict),
        TextCheck::Words { threshold } => {
            Ok(closeness(&embedded::word_vectors(pair()).await?, threshold.unwrap_or(WORDS_THRESHOLD)))
        }
        TextCheck::Similar { threshold, .. } => {
            Ok(closeness(&embed(&pair()).await?, threshold.unwrap_or(SIMILAR_THRESHOLD)))
        }
    }
}

/// A sentence embedding for each text, of length 1.
pub async fn embed(texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
    embedded::sentence_vectors(texts.iter().map(|text| text.as_ref().to_owned()).collect()).await
}

pub async fn entailment(premise: &str, hypothesis: &str) -> Result<Entailment> {
    embedded::entailment(premise.to_owned(), hypothesis.to_owned()).await
}

/// Refuses a reference that `check` could never be run on, so that a bad sheet is caught before any agent is paid.
pub fn validate(check: &TextCheck, reference: &str) -> Result<()> {
    match check {
        TextCheck::Contains => literal::contains(reference, "").map(drop),
        TextCheck::Regex { pattern } => literal::compile(pattern.as_deref().unwrap_or(reference)).map(drop),
        TextCheck::Number { .. } => literal::wanted_numbers(reference).map(drop),
        TextCheck::Similar { server: Some(server), .. } => server::address(server).map(drop),
        _ => Ok(()),
    }
}

/// Whether `check` may need an embedded model for this reference. A bare number, date or id needs none.
pub fn needs_model(check: &TextCheck, reference: &str) -> bool {
    matches!(check, TextCheck::Meaning | TextCheck::Words { .. } | TextCheck::Similar { server: None, .. })
        && figure(reference).is_none()
}

/// 0 where either vector has no length.
pub fn cosine(a: &[f32], b: &[f32]) -> f64 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum::<f64>();
    let lengths = (dot(a, a) * dot(b, b)).sqrt();
    if lengths > 0.0 { dot(a, b) / lengths } else { 0.0 }
}

fn closeness(vectors: &[Vec<f32>], threshold: f64) -> Match {
    let score = if let [reference, reply] = vectors { cosine(reference, reply) } else { 0.0 };
    let accepted = score >= threshold;
    let verb = if accepted { "reaches" } else { "is below" };
    Match { accepted, score, reason: format!("a similarity of {score:.2} {verb} {threshold}") }
}
