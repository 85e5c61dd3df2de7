//! What the model has already read, so that each turn pays only for its new tokens.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use super::attention::{PAGE, Page};

/// Tokens that have been read, with their keys and values. A copy shares the pages until it writes to one.
#[derive(Clone, Default)]
pub struct Reading {
    pub tokens: Vec<u32>,
    pub pages: Vec<Page>,
}

/// Recent readings, the oldest first.
pub struct Prefixes {
    readings: VecDeque<Reading>,
    most_bytes: usize,
}

impl Prefixes {
    const MAX_READINGS: usize = 256;

    pub fn new(most_bytes: usize) -> Self {
        Self { readings: VecDeque::new(), most_bytes }
    }

    /// The longest start of `prompt` that has been read, short of its last token, whose logits are wanted.
    pub fn resume(&self, prompt: &[u32]) -> Reading {
        let prompt = &prompt[..prompt.len().saturating_sub(1)];
        let shared = |reading: &Reading| reading.tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count();
        let Some(best) = self.readings.iter().max_by_key(|reading| shared(reading)) else {
            return Reading::default();
        };
        let length = shared(best);
        Reading { tokens: prompt[..length].to_vec(), pages: best.pages[..length.div_ceil(PAGE)].to_vec() }
    }

    pub fn keep(&mut self, reading: Reading) {
        self.readings.retain(|older| !reading.tokens.starts_with(&older.tokens));
        self.readings.push_back(reading);
        while self.readings.len() > Self::MAX_READINGS || self.readings.len() > 1 && self.bytes() > self.most_bytes {
            self.readings.pop_front();
        }
    }

    fn bytes(&self) -> usize {
        let mut seen = HashSet::new();
        let pages = self.readings.iter().flat_map(|reading| &reading.pages);
        pages.filter(|page| seen.insert(Arc::as_ptr(page))).map(|page| size_of_val(page.as_slice())).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(prefixes: &mut Prefixes, tokens: &[u32]) {
        let mut reading = prefixes.resume(tokens);
        reading.tokens = tokens.to_vec();
        reading.pages.resize_with(tokens.len().div_ceil(PAGE), || Arc::new(vec![0.0]));
        prefixes.keep(reading);
    }

    #[test]
    fn interleaved_trials_each_resume_and_the_oldest_goes_first() {
        let trial = |own: u32| [[0; PAGE], [own; PAGE]].concat();
        let resumed = |prefixes: &Prefixes, own| prefixes.resume(&[trial(own), vec![9]].concat()).tokens.len();
        // Room for the shared page and two more.
        let mut prefixes = Prefixes::new(3 * size_of::<f32>());
        read(&mut prefixes, &trial(1));
        read(&mut prefixes, &trial(2));
        assert_eq!([1, 2, 3].map(|own| resumed(&prefixes, own)), [2 * PAGE, 2 * PAGE, PAGE]);
        read(&mut prefixes, &trial(3));
        assert_eq!([1, 2, 3].map(|own| resumed(&prefixes, own)), [PAGE, 2 * PAGE, 2 * PAGE]);
        assert_eq!(prefixes.resume(&trial(3)).tokens.len(), 2 * PAGE - 1);
    }
}
