//! The two models behind the text checks, each loaded when it is first needed.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::OnceCell;

use super::deberta::Deberta;
use super::files::ModelSource;
use super::hub_cache::variable;
use super::queue::{load_model, run_queued};
use super::sentences::SentenceEncoder;
use crate::embedded::types::{Encoder, Entailment};

/// Downloads and loads the model, so that this does not happen under a live screen.
pub async fn prepare_encoder(encoder: Encoder) -> Result<()> {
    match encoder {
        Encoder::Sentences => {
            sentence_model().await?;
        }
        Encoder::Entailment => {
            entailment_model().await?;
        }
    }
    Ok(())
}

/// A sentence embedding of length 1 for each text.
pub async fn sentence_vectors(texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
    let mut vectors = Vec::new();
    // A job for each, so that a long list can be abandoned, and holds nobody up.
    for text in texts {
        let model = sentence_model().await?;
        vectors.push(run_queued(move || model.embed(&text)).await?);
    }
    Ok(vectors)
}

/// The mean of the static vectors of each text's tokens.
pub async fn word_vectors(texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
    let model = sentence_model().await?;
    run_queued(move || texts.iter().map(|text| model.average_words(text)).collect()).await
}

pub async fn entailment(premise: String, hypothesis: String) -> Result<Entailment> {
    let model = entailment_model().await?;
    run_queued(move || model.classify(&premise, &hypothesis)).await
}

async fn sentence_model() -> Result<Arc<SentenceEncoder>> {
    static MODEL: OnceCell<Arc<SentenceEncoder>> = OnceCell::const_new();
    let source = source_from_env("REDTAPE_SENTENCE_MODEL", "sentence-transformers/all-MiniLM-L6-v2")?;
    MODEL.get_or_try_init(|| load_model(&source, SentenceEncoder::load)).await.cloned()
}

async fn entailment_model() -> Result<Arc<Deberta>> {
    static MODEL: OnceCell<Arc<Deberta>> = OnceCell::const_new();
    let source = source_from_env("REDTAPE_ENTAILMENT_MODEL", "cross-encoder/nli-deberta-v3-small")?;
    MODEL.get_or_try_init(|| load_model(&source, Deberta::load)).await.cloned()
}

/// The repository or folder that the environment variable names, or else `default_repo`.
fn source_from_env(variable_name: &'static str, default_repo: &str) -> Result<ModelSource> {
    match variable(variable_name) {
        Some(name) => ModelSource::parse(&name).context(variable_name),
        None => Ok(ModelSource::Hub(default_repo.to_owned())),
    }
}
