//! Why a question was answered wrongly, as far as the documents show. It never changes a verdict.

use std::collections::HashSet;
use std::mem::discriminant;

use serde_json::json;

use super::quoted;
use crate::data::{denies, terms};
use crate::grade::Grading;
use crate::kinds::answers::check::ExpectedAnswer;
use crate::llm::{self, Model, schema};
use crate::meaning::{self, Figure, figures, holds, mentions};
use crate::text::sentence_texts;
use crate::types::Passage;
use crate::types::{ChatRequest, Message, TextCheck};

/// How many sentences are put to the entailment model, where none has the answer's own words.
const READ_FOR_MEANING: usize = 6;
const SURELY_CONTRADICTS: f64 = 0.9;

#[derive(Clone)]
pub struct Quote<'a> {
    passage: &'a Passage,
    text: String,
}

pub enum Cause<'a> {
    /// With the nearest passage, if any is near.
    Missing(Option<Quote<'a>>),
    NotFound(Quote<'a>),
    /// What gives the answer, and what gives another.
    Contradiction(Quote<'a>, Quote<'a>),
}

impl Cause<'_> {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Missing(_) => "knowledge missing",
            Self::NotFound(_) => "knowledge not found",
            Self::Contradiction(..) => "documents contradict",
        }
    }
}

impl std::fmt::Display for Quote<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} says {}", self.passage.place(), quoted(&self.text))
    }
}

/// The passages, and the mend.
impl std::fmt::Display for Cause<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Missing(None) => write!(f, "No passage is about this. Mend: add the answer to the documents."),
            Self::Missing(Some(near)) => write!(
                f,
                "No passage gives the answer; the nearest, {near}. Mend: add it to the documents, or correct the sheet."
            ),
            Self::NotFound(source) => write!(
                f,
                "{source}. Mend: see that the agent's search returns this passage, or put the question's words in it."
            ),
            Self::Contradiction(source, rival) => {
                write!(f, "{source}, but {rival}. Mend: correct or remove the one that is out of date.")
            }
        }
    }
}

pub async fn find<'a>(
    expected: &ExpectedAnswer,
    passages: &'a [Passage],
    reply: &str,
    grading: Grading<'_>,
) -> Cause<'a> {
    let whole = |passage: &'a Passage| Quote { passage, text: passage.text.clone() };
    let ruled = match grading.critic {
        Some(critic) if !passages.is_empty() => ask_critic(&critic.model, expected, passages).await,
        _ => None,
    };
    let (source, rival) = match ruled {
        Some([source, rival]) => (source.map(whole), rival.map(whole)),
        None => {
            // The entailment model is asked only where the run has loaded it anyway.
            let has_model =
                expected.check == TextCheck::Meaning && meaning::needs_model(&expected.check, &expected.reference);
            Reader { expected, reply, has_model }.read(passages).await
        }
    };
    match (source, rival) {
        (Some(source), Some(rival)) => Cause::Contradiction(source, rival),
        (Some(source), None) => Cause::NotFound(source),
        (None, rival) => Cause::Missing(rival.or(passages.first().map(whole))),
    }
}

/// None where its answer is of no use.
async fn ask_critic<'a>(
    model: &Model,
    expected: &ExpectedAnswer,
    passages: &'a [Passage],
) -> Option<[Option<&'a Passage>; 2]> {
    let mut brief = format!("The question: {}\nIts answer: {}\n", json!(expected.question), json!(expected.reference));
    brief.extend(
        passages.iter().zip(1..).map(|(passage, n)| format!("\n[{n}] {}: {}", passage.heading, json!(passage.text))),
    );
    let (keys, number) = (["gives_answer", "gives_another"], json!({ "type": "integer" }));
    let schema = schema::object(keys.map(|key| (key, number.clone())));
    let messages = [Message::system(include_str!("cause.md")), Message::user(brief)];
    let reply = model.chat(ChatRequest { messages: &messages, schema: Some(&schema), ..ChatRequest::default() }).await;
    let answer = llm::json_in(&reply.ok()?.message.text)?;
    let [source, rival] = keys.map(|key| answer[key].as_u64().map(|n| n as usize).filter(|n| *n <= passages.len()));
    let numbers = [source?, rival?];
    (source != rival || source == Some(0)).then(|| numbers.map(|n| passages.get(n.checked_sub(1)?)))
}

struct Reader<'a> {
    expected: &'a ExpectedAnswer,
    reply: &'a str,
    has_model: bool,
}

fn term_set(text: &str) -> HashSet<String> {
    terms(text).collect()
}

impl Quote<'_> {
    fn terms(&self) -> HashSet<String> {
        terms(&self.text).chain(terms(&self.passage.heading)).collect()
    }
}

impl Reader<'_> {
    /// The sentence that gives the answer, and one that gives another.
    async fn read<'p>(&self, passages: &'p [Passage]) -> (Option<Quote<'p>>, Option<Quote<'p>>) {
        let split = |passage: &'p Passage| sentence_texts(&passage.text).map(move |text| Quote { passage, text });
        let mut quotes: Vec<_> = passages.iter().flat_map(split).filter(|quote| !quote.text.ends_with('?')).collect();
        let wanted = term_set(&format!("{} {}", self.expected.question, self.expected.reference));
        quotes.sort_by_cached_key(|quote| std::cmp::Reverse(quote.terms().intersection(&wanted).count()));

        let whole = passages.iter().map(|passage| Quote { passage, text: passage.text.clone() });
        let mut source = quotes.iter().cloned().chain(whole).find(|quote| self.states_answer(quote));
        for quote in quotes.iter().take(READ_FOR_MEANING) {
            if source.is_none() && self.implies_answer(quote).await {
                source = Some(quote.clone());
            }
        }
        let Some(source) = source else { return (None, None) };
        for quote in quotes.iter().filter(|quote| quote.passage != source.passage && !self.states_answer(quote)) {
            if self.has_subject_of(&source, quote) && self.disagrees(&source, quote).await {
                return (Some(source), Some(quote.clone()));
            }
        }
        (Some(source), None)
    }

    /// Whether it is about the question, and has the answer's figures or else its words.
    fn states_answer(&self, quote: &Quote) -> bool {
        let ExpectedAnswer { question, reference, .. } = self.expected;
        let (asked, around) = (term_set(question), &term_set(&quote.passage.text) | &quote.terms());
        let (own, news) = (quote.terms(), &term_set(reference) - &asked);
        let (shared, held) = (asked.intersection(&around).count(), news.intersection(&own).count());
        let is_about_it = 2 * shared >= asked.len() || shared > 0 && held >= 2 || shared >= 2;
        let wanted: Vec<_> = figures(reference).into_iter().filter(|figure| !holds(question, figure)).collect();
        is_about_it
            && match wanted.as_slice() {
                [] if news.is_empty() => {
                    asked.intersection(&own).count() * 3 >= asked.len() * 2 && denies(reference) == denies(&quote.text)
                }
                [] => 3 * held >= 2 * news.len() && denies(reference) == denies(&quote.text),
                wanted => wanted.iter().all(|figure| holds(&quote.text, figure)),
            }
    }

    async fn implies_answer(&self, quote: &Quote<'_>) -> bool {
        let ExpectedAnswer { question, reference, check, .. } = self.expected;
        // Read after the question, any sentence with the right figure would seem to answer it.
        if !self.has_model || term_set(question).is_disjoint(&quote.terms()) {
            return false;
        }
        meaning::check(check, Some(question), reference, &quote.text).await.is_ok_and(|found| found.accepted)
    }

    /// "Express shipping" is no rival to "standard shipping": it must have each word that ties the source to the question.
    /// Half of them will do in another document, if the agent took its figure.
    fn has_subject_of(&self, source: &Quote, other: &Quote) -> bool {
        let ties = &term_set(&self.expected.question) & &term_set(&source.text);
        let shared = ties.intersection(&other.terms()).count();
        let was_taken = other.passage.file != source.passage.file
            && figures(&other.text).iter().any(|figure| holds(self.reply, figure) && !holds(&source.text, figure));
        shared > 0 && (shared == ties.len() || was_taken && 2 * shared >= ties.len())
    }

    async fn disagrees(&self, source: &Quote<'_>, other: &Quote<'_>) -> bool {
        let mut answered = measures(&source.text);
        answered
            .retain(|(figure, _)| holds(&self.expected.reference, figure) && !holds(&self.expected.question, figure));
        if !answered.is_empty() {
            let differs = |(figure, unit): &(Figure, String)| {
                let is_alike = |(own, own_unit): &(Figure, String)| {
                    discriminant(own) == discriminant(figure) && (own_unit == unit || holds(self.reply, own))
                };
                !holds(&other.text, figure) && measures(&other.text).iter().any(is_alike)
            };
            return answered.iter().any(differs);
        }
        // The same sentence, with something else in the answer's place.
        let (own, others) = (term_set(&source.text), term_set(&other.text));
        let answer = &term_set(&self.expected.reference) - &term_set(&self.expected.question);
        let is_replaced = !answer.is_empty() && answer.is_disjoint(&others) && !others.is_subset(&own);
        if is_replaced && (&own - &answer).is_subset(&others) && others.len() <= own.len() + 1 {
            return true;
        }
        if self.has_model
            && let Ok(weight) = meaning::entailment(&other.text, &source.text).await
        {
            return weight.contradicts >= SURELY_CONTRADICTS;
        }
        let strayed = &(&term_set(self.reply) - &term_set(&self.expected.question)) - &source.terms();
        denies(&source.text) != denies(&other.text) || !strayed.is_empty() && strayed.is_subset(&other.terms())
    }
}

/// Each figure with its unit: a currency sign before it, or else the word after a number.
fn measures(text: &str) -> Vec<(Figure, String)> {
    let measure = |mention: meaning::Mention| {
        let sign = text[..mention.span.end]
            .trim_end_matches(|c: char| c.is_ascii_digit() || ".,".contains(c))
            .chars()
            .next_back();
        let unit = match (sign.filter(|sign| "$€£".contains(*sign)), &mention.figure) {
            (Some(sign), _) => sign.to_string(),
            (None, Figure::Number(_)) => terms(&text[mention.span.end..]).next().unwrap_or_default(),
            (None, _) => String::new(),
        };
        (mention.figure, unit)
    };
    mentions(text).into_iter().map(measure).collect()
}
