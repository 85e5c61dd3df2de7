//! Finds passages by their words.

use std::collections::{BTreeSet, HashMap};

use crate::text::{PREFIX_LETTERS, prefix, stem, words};
use crate::types::Passage;

/// Words that say nothing of a text's subject.
const STOP_WORDS: &str = "a about after all also an and any are as at be been but by can cannot could did do does don \
    doesn for from get had has have how i if in is isn it its long many may me much must my never no not of on or our \
    per s should so t that the their then there these they this to up us was we were what when where which who why \
    will with would yes you your";
/// The `t` is what is left of "n't".
const NEGATIONS: [&str; 7] = ["no", "not", "never", "cannot", "t", "without", "nobody"];

/// The words that carry a text's subject, in order. They are shortened, so that "returned" matches "returns".
pub fn terms(text: &str) -> impl Iterator<Item = String> {
    words(text).filter(|word| !is_stop_word(word)).map(|word| prefix(&stem(&word), PREFIX_LETTERS))
}

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop_word| stop_word == word)
}

/// Whether `text` has a negation.
pub fn has_negation(text: &str) -> bool {
    words(text).any(|word| NEGATIONS.contains(&word.as_str()))
}

/// An inverted index of passages.
pub struct PassageIndex<'a> {
    passages: &'a [Passage],
    /// For each term, the indexes of the passages that have it.
    postings: HashMap<String, Vec<usize>>,
}

impl<'a> PassageIndex<'a> {
    pub fn new(passages: &'a [Passage]) -> Self {
        let mut postings: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, passage) in passages.iter().enumerate() {
            let distinct_terms: BTreeSet<String> = terms(&passage.heading).chain(terms(&passage.text)).collect();
            for term in distinct_terms {
                postings.entry(term).or_default().push(index);
            }
        }
        Self { passages, postings }
    }

    /// Up to `limit` passages that share the most with `query`, best first. A rare word counts for more.
    pub fn nearest(&self, query: &str, limit: usize) -> Vec<&'a Passage> {
        let mut scores: HashMap<usize, f64> = HashMap::new();
        let distinct_terms: BTreeSet<String> = terms(query).collect();
        for term in &distinct_terms {
            let Some(indexes) = self.postings.get(term) else { continue };
            let rarity = (self.passages.len() as f64 / indexes.len() as f64).ln_1p();
            for &index in indexes {
                *scores.entry(index).or_default() += rarity;
            }
        }
        let mut ranked: Vec<(usize, f64)> = scores.into_iter().collect();
        ranked.sort_by(|(a, a_score), (b, b_score)| b_score.total_cmp(a_score).then(a.cmp(b)));
        ranked.into_iter().take(limit).map(|(index, _)| &self.passages[index]).collect()
    }
}
