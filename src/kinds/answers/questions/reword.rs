//! Has the author reword questions.
//!
//! A rewording that might have another answer would fail a correct agent, so any doubt drops it.

use anyhow::Result;
use serde_json::Value;

use super::sheet::Question;
use crate::data::has_negation;
use crate::llm::{Author, array_items, schema};
use crate::meaning::{self, figures, holds};
use crate::text::{count, words};
use crate::types::TextCheck;

/// The probability from which the entailment model's verdict is believed.
const ENTAILMENT_THRESHOLD: f64 = 0.5;

/// What came of rewording one question.
struct Rewordings {
    kept: Vec<String>,
    /// How many the author drafted, kept or not.
    drafted: usize,
}

/// Gives each question up to `limit` rewordings, and returns a note that says how many were kept.
pub async fn reword_all(author: &Author, questions: &mut [Question], limit: usize) -> Result<String> {
    let results = author.run_all(questions.iter().map(|question| reword(author, question, limit))).await?;
    let mut kept = 0;
    let mut drafted = 0;
    for (question, rewordings) in questions.iter_mut().zip(results) {
        kept += rewordings.kept.len();
        drafted += rewordings.drafted;
        question.rewordings = rewordings.kept;
    }
    if drafted == 0 {
        return Ok("The author gave no rewording that could be read.".to_owned());
    }
    Ok(format!("{} kept; {} dropped for a repeat or a change of meaning.", count(kept, "rewording"), drafted - kept))
}

async fn reword(author: &Author, question: &Question, limit: usize) -> Result<Rewordings> {
    let brief = format!("How many rewordings: {limit}\nThe question: {}", question.text);
    let answer = author.ask(include_str!("reword.md"), &brief, "rewordings", schema::list(schema::text())).await?;
    let drafts: Vec<_> = array_items(&answer).iter().filter_map(Value::as_str).map(str::trim).take(limit).collect();

    let mut kept: Vec<String> = Vec::new();
    for &draft in &drafts {
        let is_repeat = kept.iter().chain([&question.text]).any(|other| words(other).eq(words(draft)));
        if !is_repeat && keeps_details(&question.text, draft) && means_the_same(author, question, draft).await? {
            kept.push(draft.to_owned());
        }
    }
    Ok(Rewordings { kept, drafted: drafts.len() })
}

/// Whether a draft has the same figures and the same negation as the original, and every name.
fn keeps_details(original: &str, draft: &str) -> bool {
    draft.contains(char::is_alphanumeric)
        && has_figures_of(draft, original)
        && has_figures_of(original, draft)
        && has_negation(original) == has_negation(draft)
        && names_in(original).iter().all(|name| words(draft).any(|word| word == *name))
}

fn has_figures_of(text: &str, other: &str) -> bool {
    figures(other).iter().all(|figure| holds(text, figure))
}

/// The capitalised words that do not open a sentence, in lower case. "I" is no name.
fn names_in(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut opens_sentence = true;
    for token in text.split_whitespace() {
        if !opens_sentence
            && token.starts_with(char::is_uppercase)
            && let Some(name) = words(token).next()
            && name != "i"
        {
            names.push(name);
        }
        opens_sentence = token.ends_with(['.', '?', '!', ':']);
    }
    names
}

async fn means_the_same(author: &Author, question: &Question, draft: &str) -> Result<bool> {
    // The entailment model is asked only where the run loads it anyway.
    let is_model_loaded =
        question.check == TextCheck::Meaning && meaning::needs_model(&question.check, &question.answer);
    if is_model_loaded && entailment_model_objects(&question.text, draft).await {
        return Ok(false);
    }
    let brief = format!("First question: {}\nIts answer: {}\nSecond question: {draft}", question.text, question.answer);
    let answer = author.ask(include_str!("same.md"), &brief, "same", schema::boolean()).await?;
    Ok(answer == Value::Bool(true))
}

/// Whether either text contradicts the other, or neither entails the other. A model that fails has no objection.
async fn entailment_model_objects(original: &str, draft: &str) -> bool {
    let forward = meaning::entailment(original, draft).await;
    let backward = meaning::entailment(draft, original).await;
    let Ok(forward) = forward else { return false };
    let Ok(backward) = backward else { return false };
    forward.contradicts.max(backward.contradicts) >= ENTAILMENT_THRESHOLD
        || forward.entails.max(backward.entails) < ENTAILMENT_THRESHOLD
}

#[cfg(test)]
#[test]
fn a_rewording_keeps_figures_names_and_negation() {
    let original = "Can I borrow 3 books at the Leeds branch?";
    assert!(keeps_details(original, "At Leeds, is taking out three books allowed?"));
    for changed in ["Can I borrow 4 books at Leeds?", "Can I borrow 3 books at York?", "Can't I borrow 3 at Leeds?", ""]
    {
        assert!(!keeps_details(original, changed), "{changed}");
    }
}
