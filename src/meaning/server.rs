//! Sentence embeddings from an OpenAI-style server.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::llm::http::{self, Peer};
use crate::llm::{RequestError, secrets};
use crate::types::ModelError;

const KEY: &str = "REDTAPE_EMBEDDINGS_KEY";
const TIMEOUT: Duration = Duration::from_secs(60);
const TRIES: u32 = 3;

#[derive(Deserialize)]
struct Embedding {
    embedding: Vec<f32>,
}

/// The model and the endpoint that `NAME@URL` names.
pub fn address(server: &str) -> Result<(&str, Url)> {
    let at = server.find("@http").filter(|at| *at > 0);
    let at = at.context("`similar` names its server as NAME@URL, as in similar:nomic@http://localhost:11434/v1")?;
    let mut url = http::parse_url(&server[at + 1..])?;
    url.set_path(&format!("{}/embeddings", url.path().trim_end_matches('/').trim_end_matches("/embeddings")));
    Ok((&server[..at], url))
}

/// A vector for each text, all of one length, in no promised order.
pub async fn embed(server: &str, texts: &[String]) -> Result<Vec<Vec<f32>>> {
    let (model, url) = address(server)?;
    let reply = ask(&url, &json!({"model": model, "input": texts})).await?;
    let data = Vec::<Embedding>::deserialize(&reply["data"]).unwrap_or_default();
    let width = data.first().map_or(0, |first| first.embedding.len());
    if data.len() != texts.len() || width == 0 || data.iter().any(|item| item.embedding.len() != width) {
        bail!("{url} did not answer with an embedding for each text: check that `{model}` is an embedding model");
    }
    Ok(data.into_iter().map(|item| item.embedding).collect())
}

async fn ask(url: &Url, body: &Value) -> Result<Value> {
    let key = secrets::from_env(KEY)?;
    let mut headers = HeaderMap::new();
    if let Some(key) = &key {
        let mut bearer = HeaderValue::from_str(&format!("Bearer {key}"))?;
        bearer.set_sensitive(true);
        headers.insert(AUTHORIZATION, bearer);
    }
    let peer = Peer { headers, secrets: Vec::from_iter(key), key_hint: format!("Put a valid key in {KEY}") };
    let mut tries = 1;
    loop {
        let once = peer.post_json(url, body.to_string());
        let reply = tokio::time::timeout(TIMEOUT, once).await.unwrap_or_else(|_| Err(RequestError::timed_out(TIMEOUT)));
        match reply.map_err(|error| error.into_model_error(url.as_str())) {
            Err(ModelError::Unavailable(_)) if tries < TRIES => {
                tokio::time::sleep(Duration::from_secs(tries.into())).await
            }
            reply => return Ok(reply?),
        }
        tries += 1;
    }
}
