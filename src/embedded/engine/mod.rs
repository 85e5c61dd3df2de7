//! The embedded models, on candle. Each is loaded once for the process, and works off the async threads.

mod attention;
mod bert;
mod chat;
mod deberta;
mod download;
mod files;
mod generate;
mod grammar;
mod hub_cache;
mod llama;
mod prefixes;
mod progress;
mod prompt;
mod sentences;
#[cfg(test)]
mod tests;
mod threads;
mod vocabulary;
mod weights;

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::{Mutex, OnceCell};

use super::{Encoder, Entailment};
pub use chat::{chat_model, prepare};
use deberta::Deberta;
use files::{ModelFiles, ModelSource};
use sentences::SentenceEncoder;

/// Runs `work` on a blocking thread, after all that was asked for earlier. One job keeps every core busy.
async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    static TURN: Mutex<()> = Mutex::const_new(());
    let turn = TURN.lock().await;
    let job = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    job.await.context("the embedded model stopped")?
}

async fn load<T: Send + 'static>(source: &ModelSource, read: fn(&ModelFiles) -> Result<T>) -> Result<Arc<T>> {
    let files = source.fetch().await?;
    let folder = files.folder();
    let model = in_turn(move || read(&files)).await;
    model.map(Arc::new).with_context(|| format!("cannot load the model {source} from {}", folder.display()))
}

/// The repository or folder that `variable` names, or else `default`.
fn chosen(variable: &str, default: &str) -> Result<ModelSource> {
    match std::env::var(variable) {
        Ok(name) if !name.is_empty() => ModelSource::parse(&name).context(variable.to_owned()),
        _ => Ok(ModelSource::Hub(default.to_owned())),
    }
}

async fn sentences() -> Result<Arc<SentenceEncoder>> {
    static MODEL: OnceCell<Arc<SentenceEncoder>> = OnceCell::const_new();
    let source = chosen("REDTAPE_SENTENCE_MODEL", "sentence-transformers/all-MiniLM-L6-v2")?;
    MODEL.get_or_try_init(|| load(&source, SentenceEncoder::load)).await.cloned()
}

async fn deberta() -> Result<Arc<Deberta>> {
    static MODEL: OnceCell<Arc<Deberta>> = OnceCell::const_new();
    let source = chosen("REDTAPE_ENTAILMENT_MODEL", "cross-encoder/nli-deberta-v3-small")?;
    MODEL.get_or_try_init(|| load(&source, Deberta::load)).await.cloned()
}

pub async fn prepare_encoder(encoder: Encoder) -> Result<()> {
    match encoder {
        Encoder::Sentences => sentences().await.map(drop),
        Encoder::Entailment => deberta().await.map(drop),
    }
}

/// A sentence embedding of length 1 for each text.
pub async fn sentence_vectors(texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
    let mut vectors = Vec::new();
    // A turn for each, so that a long list can be abandoned, and holds nobody up.
    for text in texts {
        let model = sentences().await?;
        vectors.push(in_turn(move || model.embed(&text)).await?);
    }
    Ok(vectors)
}

/// The mean of the static vectors of each text's tokens.
pub async fn word_vectors(texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
    let model = sentences().await?;
    in_turn(move || texts.iter().map(|text| model.average_words(text)).collect()).await
}

pub async fn entailment(premise: String, hypothesis: String) -> Result<Entailment> {
    let model = deberta().await?;
    in_turn(move || model.classify(&premise, &hypothesis)).await
}
