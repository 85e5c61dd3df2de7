//! A chat reply, read as its server meant it.

use serde_json::{Value, json};

use super::Trouble;
use crate::text::{clip, one_line};
use crate::types::{Call, Message, ModelError, Row, plain};

/// What servers want back with the message or the call that it came on.
const ECHOED: [&str; 6] =
    ["reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "extra_content", "thought_signature"];

const REASONING_TAGS: [(&str, &str); 7] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
];

/// The message in a completion that holds no error.
pub fn read_completion(body: &Value) -> Result<Message, Trouble> {
    let choice = &body["choices"][0];
    let finish = choice["finish_reason"].as_str().unwrap_or_default().to_lowercase();
    let native = choice["native_finish_reason"].as_str().unwrap_or_default().to_lowercase();
    if finish.contains("malformed_function_call") || native == "malformed_function_call" {
        return Ok(botched_call(""));
    }
    let cause = || format!("the server ended the reply with `{}`", clip(&finish, 80));
    match finish.split(':').next().unwrap_or_default() {
        "length" | "max_tokens" | "max_output_tokens" | "model_length" => {
            Err(ModelError::Truncated(format!("{}. Raise `max_tokens`, or the server's own limit", cause())).into())
        }
        "model_context_window_exceeded" => Err(ModelError::ContextOverflow(cause()).into()),
        "content_filter"
        | "content_filtered"
        | "safety"
        | "recitation"
        | "prohibited_content"
        | "blocklist"
        | "spii"
        | "guardrail_intervened"
        | "sensitive" => Err(ModelError::Blocked(cause()).into()),
        "error" | "abort" | "insufficient_system_resource" | "network_error" => Err(Trouble::passing(cause())),
        _ if choice["message"].is_object() => Ok(read_message(&choice["message"])),
        _ => Err(Trouble::passing(format!("the reply holds no message: {}", clip(&one_line(&plain(body)), 200)))),
    }
}

/// An assistant's message in OpenAI's form.
pub fn read_message(wire: &Value) -> Message {
    let mut text = without_reasoning(&spoken(&wire["content"]));
    if text.is_empty() {
        text = spoken(&wire["refusal"]);
    }
    let calls = match (&wire["tool_calls"], &wire["function_call"]) {
        (Value::Array(calls), _) if !calls.is_empty() => calls.iter().map(read_call).collect(),
        (call @ Value::Object(_), _) | (_, call @ Value::Object(_)) => vec![read_call(call)],
        _ => Vec::new(),
    };
    Message { calls, echo: echo(wire), ..Message::assistant(text) }
}

/// The words of a `content`, which is a string or a list of parts.
pub fn spoken(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::Array(parts) => parts.iter().map(spoken).collect(),
        Value::Object(part) => match part.get("type").and_then(Value::as_str) {
            _ if content["thought"] == true => String::new(),
            None | Some("text" | "output_text") => spoken(&content["text"]),
            Some("refusal") => spoken(&content["refusal"]),
            Some(_) => String::new(),
        },
        other => plain(other),
    }
}

/// `text` without the blocks in which a model thinks aloud.
pub fn without_reasoning(text: &str) -> String {
    let mut text = text.to_owned();
    for (open, close) in REASONING_TAGS {
        // A chat template may have opened the block before the model began.
        let opens = text.trim_start().starts_with(open);
        if !opens && !text.contains(close) {
            continue;
        }
        let mut pieces: Vec<_> = text.split(close).collect();
        let last = pieces.pop().unwrap_or_default();
        let before = pieces.iter().map(|piece| piece.split_once(open).map_or("", |(said, _)| said));
        let kept: String = before.chain(last.split(open).next()).collect();
        text = kept.trim().to_owned();
    }
    text
}

/// A call in OpenAI's form, or with its name and arguments at the top.
pub fn read_call(wire: &Value) -> Call {
    let function = wire.get("function").filter(|function| function.is_object()).unwrap_or(wire);
    let field = |names: &[&str]| names.iter().find_map(|name| function.get(name)).unwrap_or(&Value::Null);
    Call {
        id: wire.get("id").filter(|id| !id.is_null()).map(plain).unwrap_or_default(),
        tool: field(&["name", "tool"]).as_str().unwrap_or_default().trim().to_owned(),
        args: read_arguments(field(&["arguments", "args", "input", "parameters"])),
        echo: echo(wire),
    }
}

/// An object, or else a string with what the agent wrote.
fn read_arguments(wire: &Value) -> Value {
    match wire {
        Value::Object(_) => wire.clone(),
        Value::Null => json!({}),
        Value::String(text) if text.trim().is_empty() => json!({}),
        Value::String(text) => match serde_json::from_str(text) {
            Ok(object @ Value::Object(_)) => object,
            // Some servers encode them twice.
            Ok(inner @ (Value::String(_) | Value::Null)) => read_arguments(&inner),
            _ => wire.clone(),
        },
        other => other.to_string().into(),
    }
}

fn echo(wire: &Value) -> Option<Box<Row>> {
    let fields = wire.as_object()?.iter().filter(|(name, value)| ECHOED.contains(&name.as_str()) && !value.is_null());
    let fields: Row = fields.map(|(name, value)| (name.clone(), value.clone())).collect();
    (!fields.is_empty()).then(|| Box::new(fields))
}

/// A call that the server itself could not read. It names no tool, so that nothing is run or held against the agent.
pub fn botched_call(written: &str) -> Message {
    Message::calling(vec![Call::new("unreadable_call", clip(written, 2000).as_ref().into())])
}

/// Gives a new id to each call that has none, or one that is taken. The same conversation gets the same ids.
pub fn make_ids_unique(calls: &mut [Call], earlier: &[Message]) {
    if calls.is_empty() {
        return;
    }
    let ids = earlier.iter().flat_map(|message| &message.calls).map(|call| call.id.as_str());
    let mut taken: std::collections::HashSet<&str> = ids.collect();
    for call in calls {
        let mut number = taken.len();
        while call.id.is_empty() || taken.contains(call.id.as_str()) {
            number += 1;
            // Nine letters and digits, which is all that Mistral takes.
            call.id = format!("call{number:05}");
        }
        taken.insert(&call.id);
    }
}
