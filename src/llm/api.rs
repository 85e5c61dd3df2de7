//! What one wire API, such as OpenAI's Chat Completions, has to provide.
//!
//! An API only translates. Sending, retries, the meter and the cache are the same for all of them. To add one,
//! implement [`WireApi`] and choose it in `pool::choose_api`.

use reqwest::Url;
use reqwest::header::HeaderMap;
use serde_json::value::RawValue;

use super::error::RequestError;
use super::http::JsonResponse;
use super::usage::CallUsage;
use crate::types::{ChatRequest, Message, ToolSpec};

/// One API of one server, set up for one model.
pub trait WireApi: Send + Sync {
    /// Where each request is posted.
    fn url(&self) -> &Url;

    /// The headers of each request, the key among them.
    fn headers(&self) -> HeaderMap;

    fn encode_tools(&self, tools: &[ToolSpec]) -> EncodedTools;

    /// The body of a request. The cache knows a request by these bytes, so a change to them empties it.
    fn encode_request(&self, request: ChatRequest<'_>, tools: &EncodedTools, mode: SchemaMode) -> Vec<u8>;

    /// Reads a response of any status. An `Err` is a failure that was not paid for.
    ///
    /// `bytes_sent` is for estimating tokens, and `key_hint` says how to give this server another key.
    fn decode_response(
        &self,
        response: &JsonResponse,
        bytes_sent: usize,
        key_hint: &str,
    ) -> Result<Completion, RequestError>;
}

/// A request's tools, as the JSON that one API sends. None if there is nothing to send.
#[derive(Default)]
pub struct EncodedTools(pub Option<Box<RawValue>>);

/// A response that has to be paid for.
pub struct Completion {
    /// An error if the reply cannot be used, as when it was cut short.
    pub message: Result<Message, RequestError>,
    pub usage: CallUsage,
    /// The name that the server gave the model that answered.
    pub served_by: Option<String>,
}

/// How a reply is made to meet a JSON Schema, from the strongest way to the one that every server takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SchemaMode {
    /// The server enforces the schema.
    Schema,
    /// The server enforces only that the reply is JSON.
    JsonMode,
    /// The prompt alone asks for it.
    Instructions,
}

impl SchemaMode {
    pub const STRONGEST: Self = Self::Schema;

    pub fn weaker(self) -> Option<Self> {
        match self {
            Self::Schema => Some(Self::JsonMode),
            Self::JsonMode => Some(Self::Instructions),
            Self::Instructions => None,
        }
    }
}
