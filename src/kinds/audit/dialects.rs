//! Reads a record's messages, whether OpenAI, Anthropic, τ-bench or τ²-bench wrote them.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::llm::{content_text, read_openai_call, read_openai_message};
use crate::types::{Message, plain_text};

/// The keys under which a record may keep its messages.
const MESSAGE_LIST_KEYS: [&str; 3] = ["messages", "traj", "conversation"];
/// The keys under which a tool result may name its call.
const CALL_ID_KEYS: [&str; 3] = ["tool_call_id", "tool_use_id", "id"];

/// The messages of a record, which is a list of them or an object that holds one.
pub fn messages(record: &Value) -> Result<Vec<Message>> {
    let logged_messages = record
        .as_array()
        .or_else(|| MESSAGE_LIST_KEYS.iter().find_map(|key| record[key].as_array()))
        .context("it has no list of `messages`")?;

    let mut messages = Vec::new();
    // Anthropic keeps the system prompt beside the messages.
    let system = content_text(&record["system"]);
    if !system.is_empty() {
        messages.push(Message::system(system));
    }
    for (i, logged) in logged_messages.iter().enumerate() {
        messages.extend(convert(logged).with_context(|| format!("message {i}"))?);
    }
    if messages.is_empty() {
        bail!("its list of messages is empty");
    }
    Ok(messages)
}

/// One logged message may be several of ours, since each tool result is a message of its own.
fn convert(logged: &Value) -> Result<Vec<Message>> {
    let role = logged["role"].as_str().context("it has no `role`")?.to_lowercase();
    match role.as_str() {
        "system" | "developer" => Ok(vec![Message::system(content_text(&logged["content"]))]),
        "assistant" | "agent" | "model" | "ai" => Ok(vec![assistant_message(logged)]),
        "user" | "human" | "customer" => Ok(user_messages(logged)),
        "tool" | "function" => match logged["tool_messages"].as_array() {
            Some(results) => Ok(results.iter().map(tool_result).collect()),
            None => Ok(vec![tool_result(logged)]),
        },
        other => bail!("the role `{other}` is none of system, user, assistant and tool"),
    }
}

fn assistant_message(logged: &Value) -> Message {
    let mut message = Message { echo: None, ..read_openai_message(logged) };
    message.calls.extend(content_blocks(logged, "tool_use").map(read_openai_call));
    message
}

/// Anthropic sends tool results in a user's message, with or without words from the user.
fn user_messages(logged: &Value) -> Vec<Message> {
    let mut messages: Vec<_> = content_blocks(logged, "tool_result").map(tool_result).collect();
    let text = content_text(&logged["content"]);
    if messages.is_empty() || !text.is_empty() {
        messages.push(Message::user(text));
    }
    messages
}

fn content_blocks<'a>(logged: &'a Value, block_type: &'a str) -> impl Iterator<Item = &'a Value> {
    logged["content"].as_array().into_iter().flatten().filter(move |block| block["type"] == block_type)
}

fn tool_result(logged: &Value) -> Message {
    let call_id = CALL_ID_KEYS.iter().find_map(|key| logged.get(key)).map(plain_text).unwrap_or_default();
    let content = &logged["content"];
    // Any other content is the result itself, as text or as JSON.
    let text = if content.is_null() || is_text_parts(content) { content_text(content) } else { plain_text(content) };
    let failed = logged["is_error"] == true || logged["error"] == true || text.starts_with("Error");
    Message::result(call_id, text, failed)
}

fn is_text_parts(content: &Value) -> bool {
    content.as_array().is_some_and(|parts| !parts.is_empty() && parts.iter().all(|part| part["type"] == "text"))
}
