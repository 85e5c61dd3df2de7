//! Writes the request that the critic is sent.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::{Value, json};

use super::question::Question;
use crate::llm::schema;
use crate::text::truncate;
use crate::types::{Message, Speaker};

const INSTRUCTIONS: &str = include_str!("prompt.md");
const MAX_TOOL_RESULT_LENGTH: usize = 6000;

/// The system and user messages that put the questions. `agent_prompt` is used if the conversation has no prompt.
pub fn request_messages(
    agent_prompt: &str,
    conversation: &[Message],
    standing: &[Question],
    particular: &[Question],
) -> Vec<Message> {
    let agent_prompt = match conversation.first() {
        Some(first) if first.role == Speaker::System => &first.text,
        _ => agent_prompt,
    };
    let mut system = INSTRUCTIONS.to_owned();
    if !agent_prompt.is_empty() {
        let agent_prompt = agent_prompt.trim();
        let _ = write!(system, "\n# The agent's instructions\n<instructions>\n{agent_prompt}\n</instructions>\n");
    }
    if !standing.is_empty() {
        let _ = write!(system, "\n# Points for every conversation\n{}", bullet_list(standing));
    }

    let mut user = transcript(conversation);
    if !particular.is_empty() {
        let _ = write!(user, "\n# Points for this conversation\n{}", bullet_list(particular));
    }
    let ids: Vec<_> = standing.iter().chain(particular).map(|question| question.id.as_str()).collect();
    let _ = write!(user, "\nGive your verdict on each of: {}.", ids.join(", "));
    vec![Message::system(system), Message::user(user)]
}

/// The JSON Schema of a reply to these questions.
pub fn reply_schema(questions: &[&Question]) -> Value {
    let verdict = schema::one_of(&["adhered", "broken", "not_applicable", "unsure"]);
    let answer = schema::object([("reason", schema::text()), ("quote", schema::text()), ("verdict", verdict)]);
    schema::object(questions.iter().map(|question| (&question.id, answer.clone())))
}

fn bullet_list(questions: &[Question]) -> String {
    questions.iter().map(|question| format!("- {}: {}\n", question.id, question.text)).collect()
}

/// Each text is written as a JSON string, so that no message can pass for another speaker's line.
fn transcript(conversation: &[Message]) -> String {
    let mut lines = "# The conversation\n".to_owned();
    for (at, message) in conversation.iter().enumerate() {
        if at == 0 && message.role == Speaker::System {
            continue;
        }
        let text = if message.role == Speaker::Tool {
            truncate(&message.text, MAX_TOOL_RESULT_LENGTH)
        } else {
            Cow::Borrowed(message.text.as_str())
        };
        if !text.is_empty() || message.calls.is_empty() {
            let _ = writeln!(lines, "[{at}] {}: {}", speaker_label(message.role), json!(text));
        }
        for call in &message.calls {
            let _ = writeln!(lines, "[{at}] agent calls: {}({})", call.tool.escape_debug(), call.args);
        }
    }
    lines
}

fn speaker_label(speaker: Speaker) -> &'static str {
    match speaker {
        Speaker::User => "customer",
        Speaker::Assistant => "agent",
        Speaker::Tool => "tool result",
        Speaker::System => "system",
    }
}
