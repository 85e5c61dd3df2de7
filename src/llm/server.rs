//! A model on an OpenAI-compatible server.
//!
//! async-openai's client is not used to send: it hides a failed reply's headers, and reads bodies of any size.

use std::sync::Mutex;

use axum::body::Bytes;
use serde_json::Value;

use super::endpoint::Endpoint;
use super::request::{self, Structure};
use super::trouble::{Complaint, error_in};
use super::{Line, Price, Trouble, http, reply};
use crate::lock::locked;
use crate::text::clip;
use crate::types::{ChatReply, ChatRequest, Message, ModelError, ModelSettings, Row, plain};

pub struct Server {
    endpoint: Endpoint,
    /// The model's name and settings, as they go in each body.
    fields: Row,
    line: Line,
    price: Option<Price>,
    /// The strongest that the server is not known to refuse.
    structure: Mutex<Structure>,
}

impl Server {
    pub fn new(endpoint: Endpoint, settings: &ModelSettings, line: Line, price: Option<Price>) -> Self {
        let mut fields = Row::from_iter([("model".into(), endpoint.model.as_str().into())]);
        fields.extend(settings.temperature.map(|value| ("temperature".into(), value.into())));
        fields.extend(settings.max_tokens.map(|value| (endpoint.limit_field.into(), value.into())));
        let is_ours = |name: &str| matches!(name, "messages" | "tools" | "response_format" | "stream");
        fields.extend(settings.extra.clone().into_iter().filter(|(name, _)| !is_ours(name)));
        Self { endpoint, fields, line, price, structure: Mutex::new(Structure::Schema) }
    }

    pub fn address(&self) -> &str {
        self.endpoint.url.as_str()
    }

    /// The request in its strongest form, which is also what the cache knows it by.
    pub fn body(&self, request: ChatRequest<'_>) -> Vec<u8> {
        request::body(&self.fields, request, Structure::Schema)
    }

    pub async fn greet(&self) -> Result<(), ModelError> {
        let request = ChatRequest { messages: &[greeting()], ..ChatRequest::default() };
        self.chat(request, self.body(request)).await.map(drop)
    }

    pub async fn chat(&self, request: ChatRequest<'_>, strongest: Vec<u8>) -> Result<ChatReply, ModelError> {
        let mut structure = request.schema.map_or(Structure::Schema, |_| *locked(&self.structure));
        let strongest = Bytes::from(strongest);
        loop {
            let body = match structure {
                Structure::Schema => strongest.clone(),
                _ => request::body(&self.fields, request, structure).into(),
            };
            match (self.line.call(true, || self.send(body.clone())).await, structure.weaker()) {
                (Err(Trouble::Rejected(cause)), Some(weaker)) if request.schema.is_some() => {
                    tracing::info!("{}: {cause}; asking with {weaker:?}", self.who());
                    structure = weaker;
                }
                (Err(trouble), _) => return Err(trouble.blame(&self.who())),
                (Ok(reply), _) => {
                    let mut known = locked(&self.structure);
                    *known = structure.max(*known);
                    return Ok(reply);
                }
            }
        }
    }

    fn who(&self) -> String {
        format!("the {} ({} at {})", self.line.role().name(), self.endpoint.model, self.endpoint.url)
    }

    async fn send(&self, body: Bytes) -> Result<ChatReply, Trouble> {
        let (peer, sent) = (&self.endpoint.peer, body.len());
        let response = http::send(peer.post(&self.endpoint.url, body)?).await?;
        let (status, after) = (response.status(), http::retry_after(response.headers()));
        let body = peer.read(response).await?;
        let in_choice = error_in(&body["choices"][0]).map(|_| &body["choices"][0]);
        let message = match in_choice.or_else(|| (!status.is_success() || error_in(&body).is_some()).then_some(&body)) {
            None => reply::read_completion(&body),
            Some(failure) => {
                let complaint = Complaint::new(status.as_u16(), failure);
                if !complaint.mentions(BOTCHED_CALL) {
                    return Err(complaint.sort(after, &peer.key_mend));
                }
                Ok(reply::botched_call(&failure.pointer("/error/failed_generation").map(plain).unwrap_or_default()))
            }
        };
        // A reply that cannot be used is still paid for.
        if message.is_err() && !body["usage"].is_object() {
            return message.map(|_| ChatReply::default());
        }
        let reply = self.meter(&body, sent);
        Ok(ChatReply { message: message?, ..reply })
    }

    fn meter(&self, body: &Value, sent: usize) -> ChatReply {
        let received = match body["usage"] {
            Value::Object(_) => 0,
            _ => body["choices"][0]["message"].to_string().len(),
        };
        let served_by = body["model"].as_str().map(|name| clip(name, 200).into_owned());
        self.line.count_usage(&body["usage"], (sent, received), self.price, served_by)
    }
}

/// What a server is sent to check it.
pub fn greeting() -> Message {
    Message::user(include_str!("greeting.md").trim())
}

/// Marks of an error that says only that the model wrote a call which the server could not read.
const BOTCHED_CALL: &[&str] =
    &["tool use failed", "error parsing tool call", "failed to parse tool call", "malformed function call"];
