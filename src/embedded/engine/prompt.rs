//! A conversation as the tokens of a ChatML prompt.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::vocabulary::Vocabulary;
use crate::text::{clip, one_line};
use crate::types::{Call, Message, ModelError, Speaker, ToolSpec, plain};

pub const CALL_OPEN: &str = "<tool_call>";
pub const CALL_CLOSE: &str = "</tool_call>";

/// Characters that the model sees of a tool's result, and of an old one when the window is full.
const RESULT: usize = 1000;
const OLD_RESULT: usize = 60;
const DESCRIPTION: usize = 200;
/// No token is longer, so text past this many bytes for each is refused without being tokenised.
const LONGEST_TOKEN: usize = 128;

/// A dialogue from an unrelated domain, which the model takes for its own past. Told of one only in its instructions,
/// the smallest models apologise and never act.
static EXAMPLE: LazyLock<Vec<Message>> =
    LazyLock::new(|| serde_json::from_str(include_str!("example.json")).expect("the example is a list of messages"));

/// What the model is asked.
pub struct Ask {
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    pub schema: Option<Value>,
}

impl Ask {
    /// The prompt, in at most `room` tokens. Tool results give way, the oldest first; what anyone said never does.
    pub fn tokens(&self, vocabulary: &Vocabulary, room: usize) -> Result<Vec<u32>, ModelError> {
        let overflow = || ModelError::ContextOverflow(format!("the embedded model reads at most {room} tokens"));
        let turn = |role: &str, text: &str| {
            if text.len() > room * LONGEST_TOKEN {
                return Err(overflow());
            }
            let (head, newline) = (vocabulary.encode(&format!("{role}\n")), vocabulary.encode("\n"));
            Ok([vec![vocabulary.start], head, vocabulary.encode(text), vec![vocabulary.end], newline].concat())
        };
        let (system, messages) = match self.messages.split_first() {
            Some((first, rest)) if first.role == Speaker::System => (first.text.as_str(), rest),
            _ => (include_str!("system.md"), self.messages.as_slice()),
        };
        let mut tokens = turn("system", &self.instructions(system))?;
        let cue = [vec![vocabulary.start], vocabulary.encode("assistant\n")].concat();

        let render = |message: &Message, longest_result| match message.role {
            Speaker::Tool => {
                turn("user", &format!("<tool_response>{}</tool_response>", clip(&message.text, longest_result)))
            }
            role => {
                turn(role.name(), &message.calls.iter().fold(message.text.clone(), |text, call| text + &written(call)))
            }
        };
        let example = if self.tools.is_empty() || self.schema.is_some() { &[] } else { EXAMPLE.as_slice() };
        for message in example {
            tokens.extend(render(message, RESULT)?);
        }
        let mut turns = messages.iter().map(|message| render(message, RESULT)).collect::<Result<Vec<_>, _>>()?;
        let mut length = tokens.len() + turns.iter().map(Vec::len).sum::<usize>() + cue.len();
        // In large steps: each change makes the model read all that follows it again.
        let excess = length.saturating_sub(room).next_multiple_of((room / 4).max(1));
        let goal = length.saturating_sub(excess);
        for (message, turn) in messages.iter().zip(&mut turns).filter(|(message, _)| message.role == Speaker::Tool) {
            if length > goal {
                length -= turn.len();
                *turn = render(message, OLD_RESULT)?;
                length += turn.len();
            }
        }
        if length > room {
            return Err(overflow());
        }
        Ok([tokens, turns.concat(), cue].concat())
    }

    /// The prompt, with the schema or the tools and how to call them.
    fn instructions(&self, system: &str) -> String {
        // The prompt goes in last, so that nothing in it is taken for a placeholder.
        let (template, key, value) = match &self.schema {
            Some(schema) => (include_str!("schema.md"), "{schema}", schema.to_string()),
            None if self.tools.is_empty() => return system.trim().to_owned(),
            None => (include_str!("tools.md"), "{tools}", self.tools.iter().map(listed).collect()),
        };
        template.replacen(key, &value, 1).replacen("{prompt}", system.trim(), 1).trim().to_owned()
    }

    /// The calls made since the user last spoke.
    pub fn calls_this_turn(&self) -> Vec<&Call> {
        let turn = self.messages.iter().rev().take_while(|message| message.role != Speaker::User);
        turn.flat_map(|message| &message.calls).collect()
    }
}

/// The grammar holds the types, so the list needs only names.
fn listed(tool: &ToolSpec) -> String {
    let names: Vec<_> = tool.parameters["properties"].as_object().into_iter().flat_map(|named| named.keys()).collect();
    let names = names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
    format!("- {}({names}): {}\n", tool.name, clip(&one_line(&tool.description), DESCRIPTION))
}

fn written(call: &Call) -> String {
    format!("{CALL_OPEN}{}{CALL_CLOSE}", spaced(&json!({"name": call.tool, "arguments": call.args})))
}

/// The call that `text` spells, if it spells one.
pub fn read_call(text: &str) -> Option<Call> {
    let mut call: Value = serde_json::from_str(text.strip_prefix(CALL_OPEN)?.strip_suffix(CALL_CLOSE)?).ok()?;
    Some(Call::new(plain(call.get("name")?), call.get_mut("arguments")?.take()))
}

/// JSON spaced as the grammar spaces it, so that the history matches what the model has cached.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced(value))).collect();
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
            assert_eq!(written(&read_call(text).unwrap()), text);
        }
    }
}
