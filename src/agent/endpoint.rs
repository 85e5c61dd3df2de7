//! An agent behind a JSON endpoint, which may stream its reply.

use anyhow::{Context, Result};
use eventsource_stream::{EventStreamError, Eventsource};
use futures_util::StreamExt;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Response, Url};
use serde_json::{Value, json};

use super::answer::Answer;
use super::template::{self, percent_encoded};
use crate::llm::http::{self, Peer};
use crate::llm::{Key, Trouble};
use crate::types::{OutsideAgent, Row, plain};

/// The URL and headers of one request. The role's key goes as a bearer token unless a header takes its place.
pub fn address(table: &OutsideAgent, key: &Key, secrets: &[String], fields: &Row) -> Result<(Url, Peer)> {
    let url = table.url.as_ref().or(table.a2a.as_ref()).map_or("", String::as_str);
    let url = http::web_url(&template::fill_text(url, fields, percent_encoded))?;
    let mut headers = HeaderMap::new();
    if let Some(key) = &key.value {
        headers.insert(AUTHORIZATION, format!("Bearer {key}").parse()?);
    }
    for (name, value) in &table.headers {
        let printable = |text: String| if HeaderValue::from_str(&text).is_ok() { text } else { percent_encoded(text) };
        let value = template::fill_text(value, fields, printable);
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) = header.with_context(|| format!("the header `{name}` holds a character that HTTP bars"))?;
        headers.insert(name, value);
    }
    let key_mend = format!("Check `headers`, or put a bearer token in {}", key.variable);
    Ok((url, Peer { headers, secrets: secrets.to_vec(), key_mend }))
}

pub async fn ask(url: &Url, peer: &Peer, body: &Value, table: &OutsideAgent) -> Result<Answer, Trouble> {
    let response = peer.accept(http::send(peer.post(url, body.to_string())?).await?).await?;
    let kind = response.headers().get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let kind = kind.to_lowercase();
    if kind.contains("event-stream") {
        return read_events(response, peer, table).await;
    }
    match peer.read(response).await? {
        Value::String(lines) if kind.contains("ndjson") || kind.contains("jsonl") => {
            let mut answer = Answer::default();
            let mut documents = lines.lines().filter(|line| !line.trim().is_empty()).map(|line| peer.decode(line));
            documents.try_for_each(|document| answer.add(&document, table, true))?;
            answer.found(&lines.into(), table)
        }
        // A login page, an empty body or half a document is not something that the agent said.
        Value::String(text) if text.trim().is_empty() || is_page_or_broken(&kind, &text) => {
            Err(Trouble::passing(format!("its answer is not JSON: {}", crate::text::clip(&text, 200))))
        }
        document => Answer::whole(&document, table),
    }
}

fn is_page_or_broken(kind: &str, text: &str) -> bool {
    text.trim_start().starts_with('<') && kind.contains("html") || text.starts_with(['{', '[']) && kind.contains("json")
}

async fn read_events(response: Response, peer: &Peer, table: &OutsideAgent) -> Result<Answer, Trouble> {
    let mut size = 0;
    let bounded = response.bytes_stream().map(|chunk| {
        let chunk = chunk.map_err(http::broken)?;
        size += chunk.len();
        if size > http::MAX_REPLY_BYTES { Err(http::too_large()) } else { Ok(chunk) }
    });
    // Some servers close the stream without ending their last event.
    let mut events = bounded.chain(futures_util::stream::iter([Ok("\n\n".into())])).eventsource();
    let (mut answer, mut sample) = (Answer::default(), Value::Null);
    while let Some(event) = events.next().await {
        let event = event.map_err(|error| match error {
            EventStreamError::Transport(trouble) => trouble,
            other => Trouble::passing(format!("its stream cannot be read: {other}")),
        })?;
        if event.data.trim() == "[DONE]" {
            break;
        }
        let document = match peer.decode(&event.data) {
            // A bare `42` is a piece of the reply, spaces and all.
            Value::Number(_) | Value::Bool(_) | Value::Null => Value::from(event.data),
            document => document,
        };
        let document = match event.event.as_str() {
            "error" if document.get("error").is_none() => json!({ "error": { "message": plain(&document) } }),
            _ => document,
        };
        let is_aside = ["ping", "heartbeat", "reasoning", "thinking", "thought", "status"].contains(&&*event.event);
        answer.add(&document, table, table.event.as_ref().map_or(!is_aside, |name| *name == event.event))?;
        if plain(&document).len() > plain(&sample).len() {
            sample = document;
        }
    }
    answer.found(&sample, table)
}
