//! Small jobs for the author, many at once.

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::llm::{self, Model, schema};
use crate::types::{ChatRequest, Message, ModelError};

pub struct Author {
    pub model: Model,
    pub jobs: usize,
}

impl Author {
    /// The value of `key` in the author's answer, or null where it gave none that can be read.
    pub async fn ask(&self, prompt: &str, brief: &str, key: &str, form: Value) -> Result<Value> {
        let (messages, schema) =
            ([Message::system(prompt.trim()), Message::user(brief)], schema::object([(key, form.clone())]));
        let request = ChatRequest { messages: &messages, schema: Some(&schema), ..ChatRequest::default() };
        match self.model.chat(request).await {
            Ok(reply) => Ok(match llm::json_in(&reply.message.text) {
                Some(Value::Object(mut fields)) => fields.remove(key).unwrap_or_default(),
                Some(bare) if form["type"] == "array" => bare,
                _ if form["type"] == "string" => reply.message.text.into(),
                _ => Value::Null,
            }),
            Err(ModelError::Blocked(_) | ModelError::Truncated(_) | ModelError::ContextOverflow(_)) => Ok(Value::Null),
            Err(fault) => Err(anyhow::Error::new(fault).context("the author failed")),
        }
    }

    /// The results, in the order of the jobs.
    pub async fn all<T>(&self, jobs: impl IntoIterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
        stream::iter(jobs).buffered(if self.model.is_local() { 1 } else { self.jobs }).try_collect().await
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
