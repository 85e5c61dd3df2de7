//! What a build without the `embedded` feature says when it is asked for a model.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::types::{Encoder, Entailment};
use crate::setting::Setting;
use crate::types::{ChatModel, ModelSettings};

const REBUILD: &str = "this build has no embedded models: build it again without `--no-default-features`";

fn no_chat() -> anyhow::Error {
    anyhow!("{REBUILD}, or name a server's model, as in `{} NAME@URL`", Setting::Model)
}

fn no_encoder() -> anyhow::Error {
    anyhow!("{REBUILD}, or use a check that needs none: equals, contains, regex, number, similar:NAME@URL or critic")
}

pub fn chat_model(_which: Option<&str>, _settings: &ModelSettings) -> Result<Arc<dyn ChatModel>> {
    Err(no_chat())
}

pub async fn prepare(_which: Option<&str>) -> Result<()> {
    Err(no_chat())
}

pub async fn prepare_encoder(_encoder: Encoder) -> Result<()> {
    Err(no_encoder())
}

pub async fn sentence_vectors(_texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
    Err(no_encoder())
}

pub async fn word_vectors(_texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
    Err(no_encoder())
}

pub async fn entailment(_premise: String, _hypothesis: String) -> Result<Entailment> {
    Err(no_encoder())
}
