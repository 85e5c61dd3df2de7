//! How a step test is listed.

use serde_json::{Value, json};

use super::check::ExpectedStep;
use super::step_check_of;
use crate::kinds::list::{JsonLayout, ListFormat};
use crate::llm::{openai_messages, openai_tools};
use crate::text::{one_line, truncate};
use crate::types::Case;

pub const LIST_FORMAT: ListFormat = ListFormat { text, json, layout: JsonLayout::WithNotes };

const MAX_CONTEXT_CHARACTERS: usize = 100;

fn json(case: &Case) -> Value {
    let step = step_check_of(case);
    json!({
        "id": case.meta.id,
        "intent": case.meta.tags.get("intent"),
        "conversations": step.as_ref().map(|step| &step.conversations),
        "user": case.user,
        "setup": case.setup,
        "system": case.system,
        "tools": case.tools.as_deref().map(openai_tools),
        "context": openai_messages(case.context.iter()),
        "expected": step.as_ref().map(|step| &step.expected),
    })
}

fn text(case: &Case) -> String {
    let Some((step, last)) = step_check_of(case).zip(case.context.last()) else { return String::new() };
    let conversations = match step.conversations.as_slice() {
        [first, rest @ ..] if !rest.is_empty() => format!("{first} and {} more", rest.len()),
        one_or_none => one_or_none.concat(),
    };
    let after = format!("after   {}: {}", last.role.name(), truncate(&one_line(&last.text), MAX_CONTEXT_CHARACTERS));
    let expected = match &step.expected {
        ExpectedStep::Call(expected) => format!("call    {}", expected.call),
        ExpectedStep::Reply(expected) => format!("say     {}", one_line(&expected.text)),
    };
    format!("{}  {conversations}\n  {after}\n  {expected}\n", case.meta.id)
}
