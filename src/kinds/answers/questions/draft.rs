//! Drafts questions and answers from documents and recorded conversations, each with its source.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::data::{Documents, ending};
use crate::kinds::audit::each_recording;
use crate::llm::Author;
use crate::llm::items;
use crate::llm::schema;
use crate::meaning::{figures, holds};
use crate::text::{clip, words};
use crate::types::Passage;
use crate::types::{Message, Speaker};
use crate::world::World;

/// Neighbouring paragraphs are drafted from together, up to this many bytes.
const SECTION: usize = 1500;
const LONGEST_CONVERSATION: usize = 6000;
const PAIRS_A_SECTION: usize = 3;

#[derive(Debug, Clone)]
pub struct Pair {
    pub question: String,
    pub answer: String,
    pub source: Passage,
}

impl Pair {
    pub fn category(&self) -> String {
        let stem = || Path::new(&self.source.file).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if self.source.heading.is_empty() { stem() } else { self.source.heading.clone() }
    }
}

#[derive(Default)]
pub struct Sources {
    sections: Vec<Passage>,
    /// What customers asked and were told, word for word. It takes no author.
    exchanges: Vec<Pair>,
    has_documents: bool,
    pub skipped: Vec<String>,
}

impl Sources {
    /// A JSON or JSON Lines file holds conversations.
    pub fn read(paths: &[PathBuf], world: &World) -> Result<Self> {
        let is_log = |path: &PathBuf| ["json", "jsonl", "ndjson"].contains(&ending(path).as_str());
        let (logs, documents): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(is_log);
        let Documents { passages, skipped } = Documents::read(&documents)?;
        let mut sources = Self { has_documents: !passages.is_empty(), skipped, ..Self::default() };
        for passage in passages {
            match sources.sections.last_mut() {
                Some(last)
                    if (&last.file, &last.heading) == (&passage.file, &passage.heading)
                        && last.text.len() + passage.text.len() < SECTION =>
                {
                    last.text += &format!("\n{}", passage.text);
                }
                _ => sources.sections.push(passage),
            }
        }
        each_recording(world, &logs, |recording| {
            match recording.messages {
                Ok(messages) => sources.add_conversation(&recording.case.meta.title, &messages),
                Err(fault) => sources.skipped.push(fault),
            }
            Ok(())
        })?;
        Ok(sources)
    }

    fn add_conversation(&mut self, place: &str, messages: &[Message]) {
        let is_said =
            |message: &&Message| (message.role == Speaker::User || message.is_reply()) && !message.text.is_empty();
        let said: Vec<_> = messages.iter().filter(is_said).collect();
        let passage = |messages: &[&Message]| {
            let line = |message: &&Message| {
                format!("{}: {}\n", if message.is_reply() { "Agent" } else { "Customer" }, message.text.trim())
            };
            let text =
                clip(messages.iter().map(line).collect::<String>().trim_end(), LONGEST_CONVERSATION).into_owned();
            Passage { file: place.to_owned(), heading: "conversations".to_owned(), text, ..Passage::default() }
        };
        self.sections.push(passage(&said));
        for pair in said.windows(2) {
            let (question, answer) = (pair[0].text.trim().to_owned(), pair[1].text.trim().to_owned());
            if !pair[0].is_reply() && pair[1].is_reply() && question.contains(['?', '？']) {
                self.exchanges.push(Pair { question, answer, source: passage(pair) });
            }
        }
    }

    /// At most `most` pairs, from sections spread evenly over the sources, and how many drafts were dropped.
    pub async fn draft(self, author: Option<&Author>, most: usize) -> Result<(Vec<Pair>, usize)> {
        let mut pairs = match author {
            None => {
                ensure!(!self.has_documents, "drafting from documents needs an author. Name one with --author MODEL");
                self.exchanges
            }
            Some(author) => {
                let sections = spread(self.sections, most);
                let each = most.div_ceil(sections.len().max(1)).min(PAIRS_A_SECTION);
                author.all(sections.iter().map(|section| draft_from(author, section, each))).await?.concat()
            }
        };
        let (drafted, mut asked) = (pairs.len(), HashSet::new());
        pairs.retain(|pair| is_grounded(pair) && asked.insert(words(&pair.question).collect::<Vec<_>>()));
        let dropped = drafted - pairs.len();
        Ok((spread(pairs, most), dropped))
    }
}

async fn draft_from(author: &Author, section: &Passage, most: usize) -> Result<Vec<Pair>> {
    let brief =
        format!("How many pairs at most: {most}\nThe heading: {}\nThe passage:\n{}", section.heading, section.text);
    let form = schema::list(schema::object([("question", schema::text()), ("answer", schema::text())]));
    let drafts = author.ask(include_str!("draft.md"), &brief, "pairs", form).await?;
    let text =
        |value: &Value| if value.is_null() { String::new() } else { crate::types::plain(value).trim().to_owned() };
    let pair = |draft: &Value| Pair {
        question: text(&draft["question"]),
        answer: text(&draft["answer"]),
        source: section.clone(),
    };
    Ok(items(&drafts).iter().take(most).map(pair).collect())
}

/// Whether it is whole, and each figure of its answer is in its source.
fn is_grounded(pair: &Pair) -> bool {
    let known = format!("{}\n{}\n{}", pair.source.heading, pair.source.text, pair.question);
    !pair.question.is_empty()
        && !pair.answer.is_empty()
        && figures(&pair.answer).iter().all(|figure| holds(&known, figure))
}

fn spread<T>(all: Vec<T>, most: usize) -> Vec<T> {
    let total = all.len();
    all.into_iter().enumerate().filter(|(i, _)| i * most % total < most).map(|(_, item)| item).collect()
}
