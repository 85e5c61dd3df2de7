//! Other ways to ask a question. One that might have another answer would fail a correct agent, so any doubt drops it.

use anyhow::Result;

use super::Question;
use crate::data::denies;
use crate::llm::Author;
use crate::llm::items;
use crate::llm::schema;
use crate::meaning::{self, figures, holds};
use crate::text::{count, words};
use crate::types::TextCheck;

/// Gives each question up to `most` rewordings, and says how many were kept.
pub async fn reword_all(author: &Author, questions: &mut [Question], most: usize) -> Result<String> {
    let found = author.all(questions.iter().map(|question| reword(author, question, most))).await?;
    let (mut kept, mut offered) = (0, 0);
    for (question, (rewordings, drafts)) in questions.iter_mut().zip(found) {
        (kept, offered) = (kept + rewordings.len(), offered + drafts);
        question.rewordings = rewordings;
    }
    Ok(match offered {
        0 => "The author gave no rewording that could be read.".to_owned(),
        _ => format!(
            "{} kept; {} dropped for a repeat or a change of meaning.",
            count(kept, "rewording"),
            offered - kept
        ),
    })
}

/// Those that were kept, and how many were drafted.
async fn reword(author: &Author, question: &Question, most: usize) -> Result<(Vec<String>, usize)> {
    let brief = format!("How many rewordings: {most}\nThe question: {}", question.text);
    let form = schema::list(schema::text());
    let drafts = author.ask(include_str!("reword.md"), &brief, "rewordings", form).await?;
    let drafts: Vec<_> = items(&drafts).iter().filter_map(|draft| draft.as_str()).map(str::trim).take(most).collect();
    let mut kept: Vec<String> = Vec::new();
    for &draft in &drafts {
        let is_new = !kept.iter().chain([&question.text]).any(|other| words(other).eq(words(draft)));
        if is_new && keeps_particulars(&question.text, draft) && means_the_same(author, question, draft).await? {
            kept.push(draft.to_owned());
        }
    }
    Ok((kept, drafts.len()))
}

/// The same figures and the same negation, and every name.
fn keeps_particulars(original: &str, draft: &str) -> bool {
    let has_figures_of = |text: &str, other: &str| figures(other).iter().all(|figure| holds(text, figure));
    let tokens: Vec<_> = original.split_whitespace().collect();
    let inner = tokens.windows(2).filter(|pair| !pair[0].ends_with(['.', '?', '!', ':'])).map(|pair| pair[1]);
    let names = inner.filter(|word| word.starts_with(char::is_uppercase)).filter_map(|word| words(word).next());
    draft.contains(char::is_alphanumeric)
        && has_figures_of(draft, original)
        && has_figures_of(original, draft)
        && denies(original) == denies(draft)
        && names.filter(|name| name != "i").all(|name| words(draft).any(|word| word == name))
}

async fn means_the_same(author: &Author, question: &Question, draft: &str) -> Result<bool> {
    // The entailment model is asked only where the run loads it anyway.
    if question.check == TextCheck::Meaning && meaning::needs_model(&question.check, &question.answer) {
        let both = (meaning::entailment(&question.text, draft).await, meaning::entailment(draft, &question.text).await);
        if let (Ok(there), Ok(back)) = both
            && (there.contradicts.max(back.contradicts) >= 0.5 || there.entails.max(back.entails) < 0.5)
        {
            return Ok(false);
        }
    }
    let brief = format!("First question: {}\nIts answer: {}\nSecond question: {draft}", question.text, question.answer);
    Ok(author.ask(include_str!("same.md"), &brief, "same", schema::truth()).await? == true)
}

#[cfg(test)]
#[test]
fn a_rewording_keeps_figures_names_and_negation() {
    let keeps = |draft| keeps_particulars("Can I borrow 3 books at the Leeds branch?", draft);
    assert!(keeps("At Leeds, is taking out three books allowed?"));
    for changed in ["Can I borrow 4 books at Leeds?", "Can I borrow 3 books at York?", "Can't I borrow 3 at Leeds?", ""]
    {
        assert!(!keeps(changed), "{changed}");
    }
}
