//! What the model has already read, so that each turn pays only for its new tokens.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use super::attention::{PAGE_TOKENS, Page};

const MAX_SEQUENCES: usize = 256;

/// Tokens that have been read, with their keys and values. A copy shares the pages until it writes to one.
#[derive(Clone, Default)]
pub struct Sequence {
    pub tokens: Vec<u32>,
    pub pages: Vec<Page>,
}

impl Sequence {
    fn common_prefix_length(&self, tokens: &[u32]) -> usize {
        self.tokens.iter().zip(tokens).take_while(|(a, b)| a == b).count()
    }
}

pub struct PrefixCache {
    /// The oldest is first.
    sequences: VecDeque<Sequence>,
    max_bytes: usize,
}

impl PrefixCache {
    pub fn new(max_bytes: usize) -> Self {
        Self { sequences: VecDeque::new(), max_bytes }
    }

    /// The longest start of `prompt` that has been read, short of its last token, whose logits are wanted.
    pub fn longest_prefix(&self, prompt: &[u32]) -> Sequence {
        let prompt = &prompt[..prompt.len().saturating_sub(1)];
        let Some(best) = self.sequences.iter().max_by_key(|sequence| sequence.common_prefix_length(prompt)) else {
            return Sequence::default();
        };
        let length = best.common_prefix_length(prompt);
        Sequence { tokens: prompt[..length].to_vec(), pages: best.pages[..length.div_ceil(PAGE_TOKENS)].to_vec() }
    }

    /// Keeps `sequence` in place of any that it continues, and drops the oldest others to make room.
    pub fn insert(&mut self, sequence: Sequence) {
        self.sequences.retain(|older| !sequence.tokens.starts_with(&older.tokens));
        self.sequences.push_back(sequence);
        while self.sequences.len() > MAX_SEQUENCES || (self.sequences.len() > 1 && self.bytes() > self.max_bytes) {
            self.sequences.pop_front();
        }
    }

    /// A page that sequences share is counted once.
    fn bytes(&self) -> usize {
        let mut counted = HashSet::new();
        let mut bytes = 0;
        for page in self.sequences.iter().flat_map(|sequence| &sequence.pages) {
            if counted.insert(Arc::as_ptr(page)) {
                bytes += size_of_val(page.as_slice());
            }
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A page that every trial shares, and one of the trial's own.
    fn trial(own: u32) -> Vec<u32> {
        [[0; PAGE_TOKENS], [own; PAGE_TOKENS]].concat()
    }

    fn read(cache: &mut PrefixCache, tokens: &[u32]) {
        let mut sequence = cache.longest_prefix(tokens);
        sequence.tokens = tokens.to_vec();
        sequence.pages.resize_with(tokens.len().div_ceil(PAGE_TOKENS), || Arc::new(vec![0.0]));
        cache.insert(sequence);
    }

    fn resumed(cache: &PrefixCache, own: u32) -> usize {
        cache.longest_prefix(&[trial(own), vec![9]].concat()).tokens.len()
    }

    #[test]
    fn interleaved_trials_each_resume_and_the_oldest_goes_first() {
        // Room for the shared page and two more.
        let mut cache = PrefixCache::new(3 * size_of::<f32>());
        read(&mut cache, &trial(1));
        read(&mut cache, &trial(2));
        assert_eq!([1, 2, 3].map(|own| resumed(&cache, own)), [2 * PAGE_TOKENS, 2 * PAGE_TOKENS, PAGE_TOKENS]);
        read(&mut cache, &trial(3));
        assert_eq!([1, 2, 3].map(|own| resumed(&cache, own)), [PAGE_TOKENS, 2 * PAGE_TOKENS, 2 * PAGE_TOKENS]);
        assert_eq!(cache.longest_prefix(&trial(3)).tokens.len(), 2 * PAGE_TOKENS - 1);
    }
}
