//! Reads a record's messages, whether OpenAI, Anthropic, τ-bench or τ²-bench wrote them.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::llm::{read_call, read_message, spoken};
use crate::types::{Message, plain};

pub fn messages(record: &Value) -> Result<Vec<Message>> {
    let lists = [record].into_iter().chain(["messages", "traj", "conversation"].iter().map(|key| &record[key]));
    let wire = lists.filter_map(Value::as_array).next().context("it has no list of `messages`")?;
    // Anthropic keeps the system prompt beside the messages.
    let mut messages: Vec<_> =
        Some(spoken(&record["system"])).filter(|text| !text.is_empty()).map(Message::system).into_iter().collect();
    for (i, message) in wire.iter().enumerate() {
        read(message, &mut messages).with_context(|| format!("message {i}"))?;
    }
    if messages.is_empty() {
        bail!("its list of messages is empty");
    }
    Ok(messages)
}

fn read(wire: &Value, messages: &mut Vec<Message>) -> Result<()> {
    let content = &wire["content"];
    let blocks =
        |kind: &'static str| content.as_array().into_iter().flatten().filter(move |block| block["type"] == kind);
    match wire["role"].as_str().context("it has no `role`")?.to_lowercase().as_str() {
        "system" | "developer" => messages.push(Message::system(spoken(content))),
        "assistant" | "agent" | "model" | "ai" => {
            let mut message = Message { echo: None, ..read_message(wire) };
            message.calls.extend(blocks("tool_use").map(read_call));
            messages.push(message);
        }
        "user" | "human" | "customer" => {
            let (before, text) = (messages.len(), spoken(content));
            messages.extend(blocks("tool_result").map(result));
            if messages.len() == before || !text.is_empty() {
                messages.push(Message::user(text));
            }
        }
        "tool" | "function" => match wire["tool_messages"].as_array() {
            Some(several) => messages.extend(several.iter().map(result)),
            None => messages.push(result(wire)),
        },
        other => bail!("the role `{other}` is none of system, user, assistant and tool"),
    }
    Ok(())
}

fn result(wire: &Value) -> Message {
    let id = ["tool_call_id", "tool_use_id", "id"].iter().find_map(|key| wire.get(key)).map(plain).unwrap_or_default();
    // A result that is JSON itself is not a list of text parts.
    let is_parts = wire["content"]
        .as_array()
        .is_some_and(|parts| !parts.is_empty() && parts.iter().all(|part| part["type"] == "text"));
    let text = if is_parts || wire["content"].is_null() { spoken(&wire["content"]) } else { plain(&wire["content"]) };
    let failed = wire["is_error"] == true || wire["error"] == true || text.starts_with("Error");
    Message::result(id, text, failed)
}
