//! What an outside agent sent back, whichever way it came.

use serde_json::Value;

use crate::llm::{self, Trouble};
use crate::text::{clip, one_line};
use crate::types::{Call, Message, OutsideAgent, Row, plain};

/// Where the words are looked for when no pointer is given.
const USUAL_REPLIES: [&str; 11] = [
    "/reply",
    "/content",
    "/text",
    "/response",
    "/answer",
    "/output",
    "/message/content",
    "/message",
    "/delta",
    "/choices/0/message/content",
    "/choices/0/delta/content",
];
const USUAL_CALLS: [&str; 4] = ["/calls", "/tool_calls", "/message/tool_calls", "/choices/0/message/tool_calls"];

#[derive(Default)]
pub struct Answer {
    /// None where no words were found, which differs from an empty reply.
    pub text: Option<String>,
    /// Each with its result, where the agent ran it.
    pub calls: Vec<(Call, Option<Message>)>,
    /// What the next request in this session needs, such as an id that the agent chose.
    pub memo: Row,
    pub usage: Value,
}

impl Answer {
    /// An answer that came as one document.
    pub fn whole(document: &Value, table: &OutsideAgent) -> Result<Self, Trouble> {
        let mut answer = Self::default();
        answer.add(document, table, true)?;
        answer.found(document, table)
    }

    /// Takes in a document, or one event of a stream.
    pub fn add(&mut self, document: &Value, table: &OutsideAgent, has_words: bool) -> Result<(), Trouble> {
        if let Some(error) = llm::complaint_in(document) {
            return Err(error);
        }
        let at = |given: &Option<String>, usual: &[&str], fits: fn(&Value) -> bool| match given {
            Some(pointer) => document.pointer(pointer).filter(|value| !value.is_null()),
            None => usual.iter().filter_map(|pointer| document.pointer(pointer)).find(|value| fits(value)),
        };
        let words = at(&table.reply, &USUAL_REPLIES, Value::is_string);
        let bare = Some(document).filter(|document| document.is_string() && table.reply.is_none());
        if let Some(words) = words.or(bare).filter(|_| has_words) {
            let text = self.text.get_or_insert_default();
            if table.cumulative {
                text.clear();
            }
            text.push_str(&words_of(words));
        }
        let calls = at(&table.calls, &USUAL_CALLS, Value::is_array);
        let calls = calls.map_or(&[][..], |calls| calls.as_array().map_or(std::slice::from_ref(calls), Vec::as_slice));
        self.calls.extend(calls.iter().map(|wire| (llm::read_call(wire), result_of(wire))));
        self.memo.extend(at(&table.session, &[], Value::is_string).map(|id| ("session".into(), id.clone())));
        if document["usage"].is_object() {
            self.usage = document["usage"].clone();
        }
        Ok(())
    }

    /// Fails where the pointers found nothing, since an empty reply would be held against the agent.
    pub fn found(self, sample: &Value, table: &OutsideAgent) -> Result<Self, Trouble> {
        if self.text.is_some() || !self.calls.is_empty() {
            return Ok(self);
        }
        let (pointer, sample) = (table.reply.as_deref().unwrap_or(USUAL_REPLIES[0]), one_line(&plain(sample)));
        let sample = clip(&sample, 300);
        Err(Trouble::Rejected(format!("its answer has nothing at {pointer}: {sample}. Point `reply` at the words")))
    }
}

/// A list of parts or of messages reads as their words; any other structure is the reply itself.
fn words_of(value: &Value) -> String {
    let part = |part: &Value| part.as_str().or(part["text"].as_str()).map(str::to_owned);
    let parts = value.as_array().and_then(|parts| parts.iter().map(part).collect::<Option<Vec<_>>>());
    parts.map_or_else(|| plain(value), |parts| parts.join("\n"))
}

fn result_of(call: &Value) -> Option<Message> {
    let error = call.get("error").filter(|error| !error.is_null() && **error != false);
    let text = call.get("result").or(call.get("output")).or(error)?;
    Some(Message::result("", plain(text), error.is_some() || call["failed"] == true || call["ok"] == false))
}
