//! Finds passages by their words.

use std::collections::{BTreeSet, HashMap};

use crate::text::{PREFIX_LETTERS, prefix, stem, words};
use crate::types::Passage;

const COMMON: &str = "a about after all also an and any are as at be been but by can cannot could did do does don doesn \
    for from get had has have how i if in is isn it its long many may me much must my never no not of on or our per s \
    should so t that the their then there these they this to up us was we were what when where which who why will with \
    would yes you your";

/// The words that carry a text's subject, in order, cut so that "returned" meets "returns".
pub fn terms(text: &str) -> impl Iterator<Item = String> {
    let telling = words(text).filter(|word| !COMMON.split(' ').any(|common| common == word));
    telling.map(|word| prefix(&stem(&word), PREFIX_LETTERS))
}

/// Whether `text` denies something.
pub fn denies(text: &str) -> bool {
    words(text).any(|word| ["no", "not", "never", "cannot", "t", "without", "nobody"].contains(&word.as_str()))
}

pub struct Index<'a> {
    passages: &'a [Passage],
    holders: HashMap<String, Vec<usize>>,
}

impl<'a> Index<'a> {
    pub fn new(passages: &'a [Passage]) -> Self {
        let mut holders: HashMap<_, Vec<_>> = HashMap::new();
        for (i, passage) in passages.iter().enumerate() {
            let own: BTreeSet<_> = terms(&passage.heading).chain(terms(&passage.text)).collect();
            own.into_iter().for_each(|term| holders.entry(term).or_default().push(i));
        }
        Self { passages, holders }
    }

    /// The passages that share most with `query`, best first. A rare word counts for more.
    pub fn nearest(&self, query: &str, most: usize) -> Vec<&'a Passage> {
        let mut scores: HashMap<usize, f64> = HashMap::new();
        for holders in terms(query).collect::<BTreeSet<_>>().iter().filter_map(|term| self.holders.get(term)) {
            let weight = (self.passages.len() as f64 / holders.len() as f64).ln_1p();
            holders.iter().for_each(|i| *scores.entry(*i).or_default() += weight);
        }
        let mut ranked: Vec<_> = scores.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        ranked.into_iter().take(most).map(|(i, _)| &self.passages[i]).collect()
    }
}
