//! Why a question was answered wrongly, as far as the documents show. It never changes a verdict.

use std::fmt::{self, Write};

use serde_json::{Value, json};

use super::passages::{Quote, Sources, find_sources};
use crate::grade::Critic;
use crate::kinds::answers::check::ExpectedAnswer;
use crate::llm::{self, Model, schema};
use crate::types::{ChatRequest, Message, Passage};

// The keys of the critic's reply. Each holds a passage's number, counted from 1, or 0 for none.
const ANSWER_KEY: &str = "gives_answer";
const RIVAL_KEY: &str = "gives_another";

/// The likely cause of a wrong answer. Its `Display` gives the passages, and how to fix it.
pub enum Cause<'a> {
    /// No passage gives the answer.
    Missing { nearest: Option<Quote<'a>> },
    /// A passage gives the answer, and the agent did not use it.
    NotFound { source: Quote<'a> },
    /// One passage gives the answer, and another gives a different one.
    Contradiction { source: Quote<'a>, rival: Quote<'a> },
}

impl Cause<'_> {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Missing { .. } => "knowledge missing",
            Self::NotFound { .. } => "knowledge not found",
            Self::Contradiction { .. } => "documents contradict",
        }
    }
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing { nearest: None } => {
                write!(f, "No passage is about this. Mend: add the answer to the documents.")
            }
            Self::Missing { nearest: Some(near) } => write!(
                f,
                "No passage gives the answer; the nearest, {near}. Mend: add it to the documents, or correct the sheet."
            ),
            Self::NotFound { source } => write!(
                f,
                "{source}. Mend: see that the agent's search returns this passage, or put the question's words in it."
            ),
            Self::Contradiction { source, rival } => {
                write!(f, "{source}, but {rival}. Mend: correct or remove the one that is out of date.")
            }
        }
    }
}

/// Looks for the cause in `passages`, which come nearest first. The critic is asked if there is one.
pub async fn find_cause<'a>(
    expected: &ExpectedAnswer,
    passages: &'a [Passage],
    reply: &str,
    critic: Option<&Critic>,
) -> Cause<'a> {
    let from_critic = match critic {
        Some(critic) if !passages.is_empty() => ask_critic(&critic.model, expected, passages).await,
        _ => None,
    };
    let sources = match from_critic {
        Some(sources) => sources,
        None => find_sources(expected, passages, reply).await,
    };
    match (sources.answer, sources.rival) {
        (Some(source), Some(rival)) => Cause::Contradiction { source, rival },
        (Some(source), None) => Cause::NotFound { source },
        (None, Some(rival)) => Cause::Missing { nearest: Some(rival) },
        (None, None) => Cause::Missing { nearest: passages.first().map(Quote::whole) },
    }
}

/// None if the request fails, or the reply is of no use.
async fn ask_critic<'a>(model: &Model, expected: &ExpectedAnswer, passages: &'a [Passage]) -> Option<Sources<'a>> {
    let mut prompt = format!("The question: {}\nIts answer: {}\n", json!(expected.question), json!(expected.reference));
    for (index, passage) in passages.iter().enumerate() {
        let _ = write!(prompt, "\n[{}] {}: {}", index + 1, passage.heading, json!(passage.text));
    }
    let integer = json!({ "type": "integer" });
    let schema = schema::object([(ANSWER_KEY, integer.clone()), (RIVAL_KEY, integer)]);
    let messages = [Message::system(include_str!("cause.md")), Message::user(prompt)];
    let reply = model.chat(ChatRequest { messages: &messages, schema: Some(&schema), ..ChatRequest::default() }).await;
    let document = llm::extract_json(&reply.ok()?.message.text)?;

    let answer = passage_number(&document[ANSWER_KEY], passages)?;
    let rival = passage_number(&document[RIVAL_KEY], passages)?;
    if answer == rival && answer != 0 {
        return None;
    }
    Some(Sources { answer: numbered_passage(answer, passages), rival: numbered_passage(rival, passages) })
}

fn passage_number(value: &Value, passages: &[Passage]) -> Option<usize> {
    let number = value.as_u64()? as usize;
    (number <= passages.len()).then_some(number)
}

fn numbered_passage(number: usize, passages: &[Passage]) -> Option<Quote<'_>> {
    passages.get(number.checked_sub(1)?).map(Quote::whole)
}
