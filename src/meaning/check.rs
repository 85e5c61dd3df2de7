//! Runs each kind of text check, and says what it needs beforehand.

use anyhow::{Result, bail};

use super::figures::figure;
use super::outcome::Match;
use super::{literal, server, similarity, support};
use crate::embedded::{self, Encoder};
use crate::setting::Setting;
use crate::types::TextCheck;

/// An error means that the reply was not checked: the reference does not suit the check, or a model is missing.
pub async fn check(check: &TextCheck, question: Option<&str>, reference: &str, reply: &str) -> Result<Match> {
    match check {
        TextCheck::Equals => Ok(literal::equals(reference, reply)),
        TextCheck::Contains => literal::contains(reference, reply),
        TextCheck::Regex { pattern } => literal::regex(pattern.as_deref().unwrap_or(reference), reply),
        TextCheck::Number { tolerance } => literal::number(*tolerance, reference, reply),
        TextCheck::Meaning => support::check(question, reference, reply).await,
        TextCheck::Critic { .. } => {
            bail!("the check `critic` needs a critic: name one with `{} MODEL`", Setting::Critic)
        }
        TextCheck::Similar { threshold, server: Some(server) } if !reply.trim().is_empty() => {
            similarity::by_server(server, reference, reply, *threshold).await
        }
        TextCheck::Similar { threshold, .. } => similarity::by_sentences(reference, reply, *threshold).await,
        TextCheck::Words { threshold } => similarity::by_words(reference, reply, *threshold).await,
    }
}

/// Refuses a reference that `check` could never be run on, so that a bad sheet is caught before any agent is paid.
pub fn validate(check: &TextCheck, reference: &str) -> Result<()> {
    match check {
        TextCheck::Contains => {
            literal::wanted_text(reference)?;
        }
        TextCheck::Regex { pattern } => {
            literal::compile(pattern.as_deref().unwrap_or(reference))?;
        }
        TextCheck::Number { .. } => {
            literal::wanted_numbers(reference)?;
        }
        TextCheck::Similar { server: Some(server), .. } => {
            server::EmbeddingServer::parse(server)?;
        }
        _ => {}
    }
    Ok(())
}

/// Downloads and loads the model that `check` may need, so that this does not happen under a live screen.
pub async fn prepare(check: &TextCheck) -> Result<()> {
    match encoder_for(check) {
        Some(encoder) => embedded::prepare_encoder(encoder).await,
        None => Ok(()),
    }
}

/// Whether `check` may need an embedded model for this reference. A bare number, date or id needs none.
pub fn needs_model(check: &TextCheck, reference: &str) -> bool {
    encoder_for(check).is_some() && figure(reference).is_none()
}

fn encoder_for(check: &TextCheck) -> Option<Encoder> {
    match check {
        TextCheck::Words { .. } | TextCheck::Similar { server: None, .. } => Some(Encoder::Sentences),
        TextCheck::Meaning => Some(Encoder::Entailment),
        _ => None,
    }
}
