//! A conversation as the tokens of a ChatML prompt.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::vocabulary::Vocabulary;
use crate::text::{one_line, truncate};
use crate::types::{Call, Message, ModelError, Speaker, ToolSpec, plain_text};

pub const CALL_OPEN: &str = "<tool_call>";
pub const CALL_CLOSE: &str = "</tool_call>";

/// What the model sees of a tool's result.
const MAX_RESULT_CHARS: usize = 1000;
/// What it sees of an old result, once the window is full.
const MAX_OLD_RESULT_CHARS: usize = 60;
const MAX_DESCRIPTION_CHARS: usize = 200;
/// No token is longer, so text past this many bytes for each is refused without being tokenised.
const MAX_TOKEN_BYTES: usize = 128;

/// A dialogue from an unrelated domain, which the model takes for its own past. Told of one only in its instructions,
/// the smallest models apologise and never act.
static EXAMPLE: LazyLock<Vec<Message>> =
    LazyLock::new(|| serde_json::from_str(include_str!("example.json")).expect("the example is a list of messages"));

/// What the model is asked.
pub struct Prompt {
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    pub schema: Option<Value>,
}

impl Prompt {
    /// The prompt, in at most `max_tokens`. Tool results give way, the oldest first; what anyone said never does.
    pub fn tokens(&self, vocabulary: &Vocabulary, max_tokens: usize) -> Result<Vec<u32>, ModelError> {
        let encoder = TurnEncoder { vocabulary, max_tokens };
        let (system, messages) = match self.messages.split_first() {
            Some((first, rest)) if first.role == Speaker::System => (first.text.as_str(), rest),
            _ => (include_str!("system.md"), self.messages.as_slice()),
        };
        let mut preamble = encoder.turn("system", &self.instructions(system))?;
        if !self.tools.is_empty() && self.schema.is_none() {
            for message in EXAMPLE.iter() {
                preamble.extend(encoder.message(message, MAX_RESULT_CHARS)?);
            }
        }
        let mut turns = Vec::new();
        for message in messages {
            turns.push(encoder.message(message, MAX_RESULT_CHARS)?);
        }
        let answer_start = encoder.turn_start("assistant");

        let mut length = preamble.len() + turns.iter().map(Vec::len).sum::<usize>() + answer_start.len();
        // Room is made a quarter of the window at a time, since the model must read again all that follows a change.
        let excess = length.saturating_sub(max_tokens).next_multiple_of((max_tokens / 4).max(1));
        let target_length = length.saturating_sub(excess);
        for (message, turn) in messages.iter().zip(&mut turns) {
            if message.role == Speaker::Tool && length > target_length {
                length -= turn.len();
                *turn = encoder.message(message, MAX_OLD_RESULT_CHARS)?;
                length += turn.len();
            }
        }
        if length > max_tokens {
            return Err(encoder.overflow());
        }
        Ok([preamble, turns.concat(), answer_start].concat())
    }

    /// The system prompt, with the schema or the tools and how to call them.
    fn instructions(&self, system: &str) -> String {
        let template = match &self.schema {
            Some(schema) => include_str!("schema.md").replacen("{schema}", &schema.to_string(), 1),
            None if self.tools.is_empty() => return system.trim().to_owned(),
            None => {
                let tools: String = self.tools.iter().map(describe_tool).collect();
                include_str!("tools.md").replacen("{tools}", &tools, 1)
            }
        };
        // The prompt goes in last, so that nothing in it is taken for a placeholder.
        template.replacen("{prompt}", system.trim(), 1).trim().to_owned()
    }

    /// The calls made since the user last spoke.
    pub fn calls_this_turn(&self) -> Vec<&Call> {
        let turn = self.messages.iter().rev().take_while(|message| message.role != Speaker::User);
        turn.flat_map(|message| &message.calls).collect()
    }
}

/// Turns messages into ChatML's tokens.
struct TurnEncoder<'a> {
    vocabulary: &'a Vocabulary,
    /// For the whole prompt.
    max_tokens: usize,
}

impl TurnEncoder<'_> {
    fn message(&self, message: &Message, max_result_chars: usize) -> Result<Vec<u32>, ModelError> {
        if message.role == Speaker::Tool {
            let result = truncate(&message.text, max_result_chars);
            return self.turn("user", &format!("<tool_response>{result}</tool_response>"));
        }
        let mut text = message.text.clone();
        for call in &message.calls {
            text += &format_call(call);
        }
        self.turn(message.role.name(), &text)
    }

    fn turn(&self, role: &str, text: &str) -> Result<Vec<u32>, ModelError> {
        if text.len() > self.max_tokens * MAX_TOKEN_BYTES {
            return Err(self.overflow());
        }
        let mut tokens = self.turn_start(role);
        tokens.extend(self.vocabulary.encode(text));
        tokens.push(self.vocabulary.turn_end);
        tokens.extend(self.vocabulary.encode("\n"));
        Ok(tokens)
    }

    fn turn_start(&self, role: &str) -> Vec<u32> {
        let mut tokens = vec![self.vocabulary.turn_start];
        tokens.extend(self.vocabulary.encode(&format!("{role}\n")));
        tokens
    }

    fn overflow(&self) -> ModelError {
        ModelError::ContextOverflow(format!("the embedded model reads at most {} tokens", self.max_tokens))
    }
}

/// A tool's line in the instructions. The grammar holds the parameters' types, so their names are enough.
fn describe_tool(tool: &ToolSpec) -> String {
    let parameters: Vec<&str> = match tool.parameters["properties"].as_object() {
        Some(properties) => properties.keys().map(String::as_str).collect(),
        None => Vec::new(),
    };
    let description = one_line(&tool.description);
    format!("- {}({}): {}\n", tool.name, parameters.join(", "), truncate(&description, MAX_DESCRIPTION_CHARS))
}

fn format_call(call: &Call) -> String {
    format!("{CALL_OPEN}{}{CALL_CLOSE}", spaced_json(&json!({"name": call.tool, "arguments": call.args})))
}

/// The call that `text` spells, if it spells one.
pub fn parse_call(text: &str) -> Option<Call> {
    let json = text.strip_prefix(CALL_OPEN)?.strip_suffix(CALL_CLOSE)?;
    let mut call: Value = serde_json::from_str(json).ok()?;
    Some(Call::new(plain_text(call.get("name")?), call.get_mut("arguments")?.take()))
}

/// JSON spaced as the grammar spaces it, so that the history matches what the model has cached.
fn spaced_json(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(spaced_json).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced_json(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_writes_calls_as_the_history_does() {
        let calls: Vec<_> = include_str!("tools.md")
            .lines()
            .filter_map(|line| line.strip_prefix("assistant: "))
            .filter(|turn| turn.starts_with(CALL_OPEN))
            .collect();
        assert!(!calls.is_empty());
        for text in calls {
            assert_eq!(format_call(&parse_call(text).unwrap()), text);
        }
    }
}
