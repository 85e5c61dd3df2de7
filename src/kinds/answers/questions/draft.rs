//! Drafts questions and answers from documents and recorded conversations, each with its source.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::data::{Documents, extension};
use crate::kinds::audit::each_recording;
use crate::llm::{Author, array_items, schema};
use crate::meaning::{figures, holds};
use crate::setting::Setting;
use crate::text::{truncate, words};
use crate::types::{Message, Passage, Speaker, plain_text};
use crate::world::World;

/// Neighbouring paragraphs are drafted from together, up to this size.
const MAX_SECTION_BYTES: usize = 1500;
const MAX_CONVERSATION_CHARS: usize = 6000;
const MAX_QUESTIONS_PER_SECTION: usize = 3;
/// A file with one of these extensions holds conversations. Any other is a document.
const LOG_EXTENSIONS: [&str; 3] = ["json", "jsonl", "ndjson"];

/// A question and its answer, with the passage that they come from.
#[derive(Debug, Clone)]
pub struct DraftedQuestion {
    pub question: String,
    pub answer: String,
    pub source: Passage,
}

impl DraftedQuestion {
    /// The source's heading, or else the name of its file.
    pub fn category(&self) -> String {
        if self.source.heading.is_empty() {
            Path::new(&self.source.file).file_stem().unwrap_or_default().to_string_lossy().into_owned()
        } else {
            self.source.heading.clone()
        }
    }

    /// Whether it has both parts, and each figure of its answer is in its source or its question.
    fn is_grounded(&self) -> bool {
        let known = format!("{}\n{}\n{}", self.source.heading, self.source.text, self.question);
        !self.question.is_empty()
            && !self.answer.is_empty()
            && figures(&self.answer).iter().all(|figure| holds(&known, figure))
    }
}

/// The documents and conversations that questions are drafted from.
#[derive(Default)]
pub struct QuestionSources {
    /// What the author drafts from: runs of paragraphs, and whole conversations.
    sections: Vec<Passage>,
    /// What customers asked and were told, word for word. These are used where there is no author.
    exchanges: Vec<DraftedQuestion>,
    has_documents: bool,
    /// Why each file or record that could not be read was skipped.
    pub skipped: Vec<String>,
}

impl QuestionSources {
    pub fn read(paths: &[PathBuf], world: &World) -> Result<Self> {
        let (logs, documents): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| LOG_EXTENSIONS.contains(&extension(path).as_str()));
        let Documents { passages, skipped } = Documents::read(&documents)?;
        let mut sources = Self { has_documents: !passages.is_empty(), skipped, ..Self::default() };
        for passage in passages {
            sources.add_paragraph(passage);
        }
        each_recording(world, &logs, |recording| {
            match recording.messages {
                Ok(messages) => sources.add_conversation(&recording.case.meta.title, &messages),
                Err(error) => sources.skipped.push(error),
            }
            Ok(())
        })?;
        Ok(sources)
    }

    /// Joins a paragraph to the last section if it is under the same heading and fits, or else starts a section.
    fn add_paragraph(&mut self, paragraph: Passage) {
        if let Some(section) = self.sections.last_mut()
            && section.file == paragraph.file
            && section.heading == paragraph.heading
            && section.text.len() + paragraph.text.len() < MAX_SECTION_BYTES
        {
            section.text.push('\n');
            section.text.push_str(&paragraph.text);
        } else {
            self.sections.push(paragraph);
        }
    }

    fn add_conversation(&mut self, location: &str, messages: &[Message]) {
        let dialogue: Vec<_> = messages.iter().filter(|message| is_dialogue(message)).collect();
        self.sections.push(transcript(location, &dialogue));
        for exchange in dialogue.windows(2) {
            let [question, answer] = exchange else { continue };
            if !question.is_reply() && answer.is_reply() && question.text.contains(['?', '？']) {
                self.exchanges.push(DraftedQuestion {
                    question: question.text.trim().to_owned(),
                    answer: answer.text.trim().to_owned(),
                    source: transcript(location, exchange),
                });
            }
        }
    }

    /// At most `limit` questions, spread evenly over the sources, and how many drafts were dropped.
    pub async fn draft(self, author: Option<&Author>, limit: usize) -> Result<(Vec<DraftedQuestion>, usize)> {
        let mut drafts = match author {
            Some(author) => {
                let sections = spread_evenly(self.sections, limit);
                let per_section = limit.div_ceil(sections.len().max(1)).min(MAX_QUESTIONS_PER_SECTION);
                author.run_all(sections.iter().map(|section| draft_from(author, section, per_section))).await?.concat()
            }
            None => {
                ensure!(
                    !self.has_documents,
                    "drafting from documents needs an author. Name one with {} MODEL",
                    Setting::Author
                );
                self.exchanges
            }
        };
        let drafted = drafts.len();
        let mut seen = HashSet::new();
        drafts.retain(|draft| draft.is_grounded() && seen.insert(words(&draft.question).collect::<Vec<_>>()));
        let dropped = drafted - drafts.len();
        Ok((spread_evenly(drafts, limit), dropped))
    }
}

/// Whether the customer and the agent said it to each other.
fn is_dialogue(message: &Message) -> bool {
    (message.role == Speaker::User || message.is_reply()) && !message.text.is_empty()
}

fn transcript(location: &str, dialogue: &[&Message]) -> Passage {
    let mut text = String::new();
    for message in dialogue {
        let speaker = if message.is_reply() { "Agent" } else { "Customer" };
        text += &format!("{speaker}: {}\n", message.text.trim());
    }
    Passage {
        file: location.to_owned(),
        heading: "conversations".to_owned(),
        text: truncate(text.trim_end(), MAX_CONVERSATION_CHARS).into_owned(),
        ..Passage::default()
    }
}

async fn draft_from(author: &Author, section: &Passage, limit: usize) -> Result<Vec<DraftedQuestion>> {
    let brief =
        format!("How many pairs at most: {limit}\nThe heading: {}\nThe passage:\n{}", section.heading, section.text);
    let form = schema::list(schema::object([("question", schema::text()), ("answer", schema::text())]));
    let pairs = author.ask(include_str!("draft.md"), &brief, "pairs", form).await?;
    let drafts = array_items(&pairs).iter().take(limit).map(|pair| DraftedQuestion {
        question: text_or_empty(&pair["question"]),
        answer: text_or_empty(&pair["answer"]),
        source: section.clone(),
    });
    Ok(drafts.collect())
}

fn text_or_empty(value: &Value) -> String {
    if value.is_null() { String::new() } else { plain_text(value).trim().to_owned() }
}

/// At most `limit` of the items, at even steps from the first.
fn spread_evenly<T>(all: Vec<T>, limit: usize) -> Vec<T> {
    let total = all.len();
    let mut kept = Vec::new();
    for (i, item) in all.into_iter().enumerate() {
        // Counting in steps of `limit`, keep the item at which the count has just passed a multiple of `total`.
        if (i * limit) % total < limit {
            kept.push(item);
        }
    }
    kept
}
