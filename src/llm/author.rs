//! Asks the author model for small pieces of text, many at once.

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::model::Model;
use super::parse::extract_json;
use super::schema;
use crate::types::{ChatRequest, Message};

/// The model that writes test material.
pub struct Author {
    pub model: Model,
    /// How many requests may be in flight at once.
    pub jobs: usize,
}

impl Author {
    /// Asks for an object with the one field `key`, and returns its value, or null if there is none that can be read.
    pub async fn ask(&self, prompt: &str, brief: &str, key: &str, value_schema: Value) -> Result<Value> {
        let messages = [Message::system(prompt.trim()), Message::user(brief)];
        let schema = schema::object([(key, value_schema.clone())]);
        let request = ChatRequest { messages: &messages, schema: Some(&schema), ..ChatRequest::default() };
        match self.model.chat(request).await {
            Ok(reply) => Ok(read_value(reply.message.text, key, &value_schema)),
            Err(error) if error.is_caused_by_request() => Ok(Value::Null),
            Err(error) => Err(anyhow::Error::new(error).context("the author failed")),
        }
    }

    /// Runs the jobs, several at once, and returns their results in order.
    pub async fn run_all<T>(&self, jobs: impl IntoIterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
        let at_once = if self.model.is_local() { 1 } else { self.jobs };
        stream::iter(jobs).buffered(at_once).try_collect().await
    }
}

/// Small models often give the list or the text itself, without the object around it.
fn read_value(answer: String, key: &str, value_schema: &Value) -> Value {
    match extract_json(&answer) {
        Some(Value::Object(mut fields)) => fields.remove(key).unwrap_or_default(),
        Some(list) if value_schema["type"] == "array" => list,
        _ if value_schema["type"] == "string" => answer.into(),
        _ => Value::Null,
    }
}

/// The items of a JSON array. Any other value has none.
pub fn array_items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
