//! An agent behind an HTTP endpoint, which answers in JSON, JSON Lines or server-sent events.

use anyhow::{Context, Result};
use eventsource_stream::{Event, EventStreamError, Eventsource};
use futures_util::{StreamExt, stream};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Response, Url};
use serde_json::{Value, json};

use super::answer::Answer;
use super::template::{self, percent_encoded};
use crate::llm::RequestError;
use crate::llm::http::{self, Peer};
use crate::llm::secrets::ApiKey;
use crate::text::truncate;
use crate::types::{ExternalAgentConfig, Row, plain_text};

/// The names of events whose words are not part of the reply.
const SIDE_EVENTS: [&str; 6] = ["ping", "heartbeat", "reasoning", "thinking", "thought", "status"];

/// The URL and the headers of one request, with their templates filled in.
pub struct HttpEndpoint {
    pub url: Url,
    pub peer: Peer,
}

impl HttpEndpoint {
    /// The role's key goes as a bearer token, unless a header takes its place.
    pub fn new(config: &ExternalAgentConfig, key: &ApiKey, secrets: &[String], fields: &Row) -> Result<Self> {
        let url = config.url.as_ref().or(config.a2a.as_ref()).map_or("", String::as_str);
        let url = http::parse_url_allowing_secrets(&template::fill_text(url, fields, percent_encoded))?;
        let mut headers = HeaderMap::new();
        if let Some(key) = &key.value {
            headers.insert(AUTHORIZATION, format!("Bearer {key}").parse()?);
        }
        for (name, value) in &config.headers {
            let value = template::fill_text(value, fields, escaped_for_header);
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) =
                header.with_context(|| format!("the header `{name}` holds a character that HTTP bars"))?;
            headers.insert(name, value);
        }
        let key_hint = format!("Check `headers`, or put a bearer token in {}", key.variable);
        Ok(Self { url, peer: Peer { headers, secrets: secrets.to_vec(), key_hint } })
    }

    pub async fn ask(&self, body: &Value, config: &ExternalAgentConfig) -> Result<Answer, RequestError> {
        let response = http::send(self.peer.post(&self.url, body.to_string())?).await?;
        let response = self.peer.accept(response).await?;
        let content_type = content_type(&response);
        if content_type.contains("event-stream") {
            return self.read_event_stream(response, config).await;
        }
        match self.peer.read(response).await? {
            Value::String(lines) if content_type.contains("ndjson") || content_type.contains("jsonl") => {
                self.read_json_lines(lines, config)
            }
            Value::String(text) if !could_be_reply(&text, &content_type) => {
                Err(RequestError::transient(format!("its answer is not JSON: {}", truncate(&text, 200))))
            }
            document => Answer::from_document(&document, config),
        }
    }

    fn read_json_lines(&self, lines: String, config: &ExternalAgentConfig) -> Result<Answer, RequestError> {
        let mut answer = Answer::default();
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            answer.add(&self.peer.decode(line), config)?;
        }
        answer.require_content(&lines.into(), config)
    }

    async fn read_event_stream(
        &self,
        response: Response,
        config: &ExternalAgentConfig,
    ) -> Result<Answer, RequestError> {
        let mut bytes_read = 0;
        let chunks = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(http::transport_error)?;
            bytes_read += chunk.len();
            if bytes_read > http::MAX_REPLY_BYTES { Err(http::reply_too_large()) } else { Ok(chunk) }
        });
        // Some servers close the stream without ending their last event.
        let mut events = chunks.chain(stream::iter([Ok("\n\n".into())])).eventsource();

        let mut answer = Answer::default();
        let mut longest_document = Value::Null;
        while let Some(event) = events.next().await {
            let event = event.map_err(stream_error)?;
            if event.data.trim() == "[DONE]" {
                break;
            }
            let document = self.document_of(&event);
            if is_part_of_reply(&event, config) {
                answer.add(&document, config)?;
            } else {
                answer.add_all_but_text(&document, config)?;
            }
            if plain_text(&document).len() > plain_text(&longest_document).len() {
                longest_document = document;
            }
        }
        answer.require_content(&longest_document, config)
    }

    fn document_of(&self, event: &Event) -> Value {
        let document = match self.peer.decode(&event.data) {
            // A bare `42` is a piece of the reply, spaces and all.
            Value::Number(_) | Value::Bool(_) | Value::Null => Value::from(event.data.as_str()),
            document => document,
        };
        if event.event == "error" && document.get("error").is_none() {
            return json!({ "error": { "message": plain_text(&document) } });
        }
        document
    }
}

fn escaped_for_header(text: String) -> String {
    if HeaderValue::from_str(&text).is_ok() { text } else { percent_encoded(text) }
}

fn content_type(response: &Response) -> String {
    let header = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    header.unwrap_or_default().to_lowercase()
}

/// An empty body, a login page or half a JSON document is not something that the agent said.
fn could_be_reply(text: &str, content_type: &str) -> bool {
    let is_web_page = text.trim_start().starts_with('<') && content_type.contains("html");
    let is_broken_json = text.starts_with(['{', '[']) && content_type.contains("json");
    !text.trim().is_empty() && !is_web_page && !is_broken_json
}

fn is_part_of_reply(event: &Event, config: &ExternalAgentConfig) -> bool {
    match &config.event {
        Some(name) => *name == event.event,
        None => !SIDE_EVENTS.contains(&event.event.as_str()),
    }
}

fn stream_error(error: EventStreamError<RequestError>) -> RequestError {
    match error {
        EventStreamError::Transport(error) => error,
        other => RequestError::transient(format!("its stream cannot be read: {other}")),
    }
}
