//! Finds, with no critic, the sentence of the documents that gives an answer, and one that gives another.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;
use std::mem::discriminant;

use crate::data::{has_negation, terms};
use crate::grade::quoted;
use crate::kinds::answers::check::ExpectedAnswer;
use crate::meaning::{self, Figure, figures, holds, mentions};
use crate::text::sentence_texts;
use crate::types::{Passage, TextCheck};

/// How many sentences are put to the entailment model, where none has the answer's own words.
const MAX_READ_FOR_MEANING: usize = 6;
const SURELY_CONTRADICTS: f64 = 0.9;
const CURRENCY_SIGNS: &str = "$€£";

/// A sentence of a passage, or all of it.
#[derive(Clone)]
pub struct Quote<'a> {
    passage: &'a Passage,
    text: String,
}

impl<'a> Quote<'a> {
    pub fn whole(passage: &'a Passage) -> Self {
        Self { passage, text: passage.text.clone() }
    }

    /// Its own terms, and those of its heading.
    fn terms(&self) -> HashSet<String> {
        terms(&self.text).chain(terms(&self.passage.heading)).collect()
    }
}

impl fmt::Display for Quote<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} says {}", self.passage.place(), quoted(&self.text))
    }
}

/// What the documents say on a question.
pub struct Sources<'a> {
    /// What gives the expected answer.
    pub answer: Option<Quote<'a>>,
    /// What gives another answer to the same question.
    pub rival: Option<Quote<'a>>,
}

pub async fn find_sources<'a>(expected: &ExpectedAnswer, passages: &'a [Passage], reply: &str) -> Sources<'a> {
    let search = SourceSearch::new(expected, reply);
    let statements = statements_by_relevance(expected, passages);
    let Some(answer) = search.find_answer(&statements, passages).await else {
        return Sources { answer: None, rival: None };
    };
    let rival = search.find_rival(&answer, &statements).await;
    Sources { answer: Some(answer), rival }
}

/// The sentences that are not questions, those first that share most with the question and its answer.
fn statements_by_relevance<'a>(expected: &ExpectedAnswer, passages: &'a [Passage]) -> Vec<Quote<'a>> {
    let mut statements = Vec::new();
    for passage in passages {
        for text in sentence_texts(&passage.text) {
            if !text.ends_with('?') {
                statements.push(Quote { passage, text });
            }
        }
    }
    let wanted = term_set(&format!("{} {}", expected.question, expected.reference));
    statements.sort_by_cached_key(|quote| Reverse(count_shared(&quote.terms(), &wanted)));
    statements
}

/// Compares sentences with one question, its reference answer and the agent's reply.
struct SourceSearch<'a> {
    expected: &'a ExpectedAnswer,
    reply: &'a str,
    question_terms: HashSet<String>,
    /// The reference answer's terms that are not in the question.
    answer_terms: HashSet<String>,
    /// The entailment model is asked only where the run has loaded it anyway.
    has_model: bool,
}

impl<'a> SourceSearch<'a> {
    fn new(expected: &'a ExpectedAnswer, reply: &'a str) -> Self {
        let ExpectedAnswer { question, reference, check, .. } = expected;
        let question_terms = term_set(question);
        let answer_terms = &term_set(reference) - &question_terms;
        let has_model = *check == TextCheck::Meaning && meaning::needs_model(check, reference);
        Self { expected, reply, question_terms, answer_terms, has_model }
    }

    /// Tries the words of each sentence, then those of each whole passage, and then meaning.
    async fn find_answer<'p>(&self, statements: &[Quote<'p>], passages: &'p [Passage]) -> Option<Quote<'p>> {
        if let Some(quote) = statements.iter().find(|quote| self.states_answer(quote)) {
            return Some(quote.clone());
        }
        for passage in passages {
            let quote = Quote::whole(passage);
            if self.states_answer(&quote) {
                return Some(quote);
            }
        }
        for quote in statements.iter().take(MAX_READ_FOR_MEANING) {
            if self.implies_answer(quote).await {
                return Some(quote.clone());
            }
        }
        None
    }

    async fn find_rival<'p>(&self, source: &Quote<'p>, statements: &[Quote<'p>]) -> Option<Quote<'p>> {
        for quote in statements {
            if quote.passage == source.passage || self.states_answer(quote) {
                continue;
            }
            if self.has_same_subject(source, quote) && self.disagrees(source, quote).await {
                return Some(quote.clone());
            }
        }
        None
    }

    /// Whether a quote is about the question, and has the answer's figures or else its words.
    fn states_answer(&self, quote: &Quote) -> bool {
        let ExpectedAnswer { question, reference, .. } = self.expected;
        let quote_terms = quote.terms();
        if !self.is_about_question(quote, &quote_terms) {
            return false;
        }
        let mut answer_figures = figures(reference);
        answer_figures.retain(|figure| !holds(question, figure));
        if !answer_figures.is_empty() {
            return answer_figures.iter().all(|figure| holds(&quote.text, figure));
        }
        // An answer such as "yes" adds no terms, so the question's own are looked for.
        let wanted = if self.answer_terms.is_empty() { &self.question_terms } else { &self.answer_terms };
        let has_two_thirds = 3 * count_shared(wanted, &quote_terms) >= 2 * wanted.len();
        has_two_thirds && has_negation(reference) == has_negation(&quote.text)
    }

    /// A quote's passage must have two of the question's terms, or half of them. One will do if the quote itself has
    /// two of the answer's.
    fn is_about_question(&self, quote: &Quote, quote_terms: &HashSet<String>) -> bool {
        let passage_terms = &term_set(&quote.passage.text) | quote_terms;
        let shared = count_shared(&self.question_terms, &passage_terms);
        shared >= 2
            || 2 * shared >= self.question_terms.len()
            || (shared == 1 && count_shared(&self.answer_terms, quote_terms) >= 2)
    }

    async fn implies_answer(&self, quote: &Quote<'_>) -> bool {
        let ExpectedAnswer { question, reference, check, .. } = self.expected;
        // Read after the question, any sentence with the right figure would seem to answer it.
        if !self.has_model || self.question_terms.is_disjoint(&quote.terms()) {
            return false;
        }
        meaning::check(check, Some(question), reference, &quote.text).await.is_ok_and(|found| found.accepted)
    }

    /// "Express shipping" is no rival to "standard shipping", so `other` must have each term that the source shares
    /// with the question. Half of them will do in another document, if the agent took its figure from there.
    fn has_same_subject(&self, source: &Quote, other: &Quote) -> bool {
        let subject = &self.question_terms & &term_set(&source.text);
        let shared = count_shared(&subject, &other.terms());
        let agent_used_it = other.passage.file != source.passage.file
            && figures(&other.text).iter().any(|figure| holds(self.reply, figure) && !holds(&source.text, figure));
        shared > 0 && (shared == subject.len() || (agent_used_it && 2 * shared >= subject.len()))
    }

    /// Figures decide where the answer has any. Otherwise words do, or the entailment model.
    async fn disagrees(&self, source: &Quote<'_>, other: &Quote<'_>) -> bool {
        let ExpectedAnswer { question, reference, .. } = self.expected;
        let mut answered = quantities(&source.text);
        answered.retain(|quantity| holds(reference, &quantity.figure) && !holds(question, &quantity.figure));
        if !answered.is_empty() {
            return answered.iter().any(|quantity| self.gives_another_figure(other, quantity));
        }
        if self.replaces_answer(source, other) {
            return true;
        }
        if self.has_model
            && let Ok(entailment) = meaning::entailment(&other.text, &source.text).await
        {
            return entailment.contradicts >= SURELY_CONTRADICTS;
        }
        has_negation(&source.text) != has_negation(&other.text) || self.accounts_for_reply(source, other)
    }

    /// Whether `other` lacks the right figure and has one of the same sort, in the same unit or given by the agent.
    fn gives_another_figure(&self, other: &Quote, right: &Quantity) -> bool {
        if holds(&other.text, &right.figure) {
            return false;
        }
        quantities(&other.text).iter().any(|given| {
            discriminant(&given.figure) == discriminant(&right.figure)
                && (given.unit == right.unit || holds(self.reply, &given.figure))
        })
    }

    /// Whether `other` is the same sentence as the source, with something else in the answer's place.
    fn replaces_answer(&self, source: &Quote, other: &Quote) -> bool {
        let source_terms = term_set(&source.text);
        let other_terms = term_set(&other.text);
        let lacks_answer = !self.answer_terms.is_empty() && self.answer_terms.is_disjoint(&other_terms);
        let keeps_the_rest = (&source_terms - &self.answer_terms).is_subset(&other_terms);
        let adds_a_little = !other_terms.is_subset(&source_terms) && other_terms.len() <= source_terms.len() + 1;
        lacks_answer && keeps_the_rest && adds_a_little
    }

    /// Whether `other` has every term that the agent took from neither the question nor the source.
    fn accounts_for_reply(&self, source: &Quote, other: &Quote) -> bool {
        let not_asked = &term_set(self.reply) - &self.question_terms;
        let unexplained = &not_asked - &source.terms();
        !unexplained.is_empty() && unexplained.is_subset(&other.terms())
    }
}

fn term_set(text: &str) -> HashSet<String> {
    terms(text).collect()
}

fn count_shared(a: &HashSet<String>, b: &HashSet<String>) -> usize {
    a.intersection(b).count()
}

/// A figure with its unit: a currency sign before it, or else the word after a number.
struct Quantity {
    figure: Figure,
    unit: String,
}

fn quantities(text: &str) -> Vec<Quantity> {
    let mut quantities = Vec::new();
    for mention in mentions(text) {
        let (up_to_end, after) = text.split_at(mention.span.end);
        let before_digits = up_to_end.trim_end_matches(|c: char| c.is_ascii_digit() || ".,".contains(c));
        let unit = match before_digits.chars().next_back() {
            Some(sign) if CURRENCY_SIGNS.contains(sign) => sign.to_string(),
            _ if matches!(mention.figure, Figure::Number(_)) => terms(after).next().unwrap_or_default(),
            _ => String::new(),
        };
        quantities.push(Quantity { figure: mention.figure, unit });
    }
    quantities
}
