//! Causal attention over pages of keys and values, which conversations with a common start share.
//!
//! Each query sums its pages in the same order however tokens are batched, so what is cached never changes a reply.

use std::ops::Range;
use std::sync::Arc;

use super::threads::parallel_map;

/// Few enough that one head's part of a page fits the processor's first cache.
pub const PAGE_TOKENS: usize = 32;
/// Head widths are a multiple of this.
pub const LANES: usize = 64;
/// Tokens that go through a page together, while it is in that cache.
const TOKENS_IN_A_JOB: usize = 8;

/// For each layer and key head: the keys as `[width][PAGE_TOKENS]`, then the values as `[PAGE_TOKENS][width]`.
pub type Page = Arc<Vec<f32>>;

/// The sizes of a model's attention. Each key head serves an equal group of query heads.
#[derive(Debug, Clone, Copy)]
pub struct AttentionShape {
    pub layers: usize,
    pub query_heads: usize,
    pub key_heads: usize,
    pub head_width: usize,
}

/// What one thread does at a time: one key head, for a few tokens of the batch.
struct Job {
    key_head: usize,
    tokens: Range<usize>,
}

impl AttentionShape {
    pub fn empty_page(self) -> Page {
        Arc::new(vec![0.0; self.page_offset(self.layers, 0)])
    }

    /// The length of one token's queries, keys and values together.
    pub fn row_length(self) -> usize {
        (self.query_heads + 2 * self.key_heads) * self.head_width
    }

    /// Stores the keys and values of `rows`, which start at `first_position`, and returns what their queries find.
    pub fn attend(self, layer: usize, rows: &[f32], first_position: usize, pages: &mut [Page]) -> Vec<f32> {
        for (position, row) in (first_position..).zip(rows.chunks(self.row_length())) {
            self.store(layer, row, position, pages);
        }

        let token_count = rows.len() / self.row_length();
        let group_width = self.query_heads / self.key_heads * self.head_width;
        let jobs = self.jobs(token_count);
        let results = parallel_map(jobs.len(), |index| {
            let job = &jobs[index];
            let mut queries = Vec::new();
            for token in job.tokens.clone() {
                let group = &rows[token * self.row_length() + job.key_head * group_width..][..group_width];
                queries.extend(group.chunks(self.head_width).map(|vector| Query::new(vector, first_position + token)));
            }
            read_pages(&mut queries, pages, self.page_offset(layer, job.key_head));
            queries.into_iter().flat_map(Query::finish).collect::<Vec<f32>>()
        });

        let mut output = vec![0.0; token_count * self.query_heads * self.head_width];
        for (job, result) in jobs.into_iter().zip(results) {
            for (token, group) in job.tokens.zip(result.chunks(group_width)) {
                let start = (token * self.key_heads + job.key_head) * group_width;
                output[start..][..group_width].copy_from_slice(group);
            }
        }
        output
    }

    /// Where one head's part of a page starts.
    fn page_offset(self, layer: usize, key_head: usize) -> usize {
        (layer * self.key_heads + key_head) * 2 * PAGE_TOKENS * self.head_width
    }

    /// Writes one token's keys and values to its page, after copying the page if it is shared.
    fn store(self, layer: usize, row: &[f32], position: usize, pages: &mut [Page]) {
        let width = self.head_width;
        let page = Arc::make_mut(&mut pages[position / PAGE_TOKENS]);
        let slot = position % PAGE_TOKENS;
        let (keys, values) = row[self.query_heads * width..].split_at(self.key_heads * width);
        for (head, (key, value)) in keys.chunks(width).zip(values.chunks(width)).enumerate() {
            let part = &mut page[self.page_offset(layer, head)..];
            for (index, element) in key.iter().enumerate() {
                part[index * PAGE_TOKENS + slot] = *element;
            }
            part[(PAGE_TOKENS + slot) * width..][..width].copy_from_slice(value);
        }
    }

    fn jobs(self, token_count: usize) -> Vec<Job> {
        let mut jobs = Vec::new();
        for first in (0..token_count).step_by(TOKENS_IN_A_JOB) {
            for key_head in 0..self.key_heads {
                jobs.push(Job { key_head, tokens: first..token_count.min(first + TOKENS_IN_A_JOB) });
            }
        }
        jobs
    }
}

/// One query's softmax, worked out a page at a time.
struct Query<'a> {
    vector: &'a [f32],
    position: usize,
    /// Weights are relative to the highest score so far, so that none overflows.
    max_score: f32,
    /// The weights so far, summed over the pages for each slot.
    weight_sums: [f32; PAGE_TOKENS],
    weighted_values: Vec<f32>,
}

impl<'a> Query<'a> {
    fn new(vector: &'a [f32], position: usize) -> Self {
        let weighted_values = vec![0.0; vector.len()];
        Self { vector, position, max_score: f32::MIN, weight_sums: [0.0; PAGE_TOKENS], weighted_values }
    }

    /// Takes in the first `visible` tokens of one head's `part` of a page.
    #[inline(always)]
    fn read_page(&mut self, part: &[f32], visible: usize) {
        let width = self.vector.len();
        let (keys, values) = part[..2 * PAGE_TOKENS * width].split_at(PAGE_TOKENS * width);
        let mut scores = [0.0; PAGE_TOKENS];
        for (query, keys) in self.vector.iter().zip(keys.as_chunks::<PAGE_TOKENS>().0) {
            add_scaled(&mut scores, *query, keys);
        }
        let weights = self.weigh(scores, visible);
        add_scaled(&mut self.weight_sums, 1.0, &weights);

        let values = values.as_chunks::<LANES>().0;
        for (chunk, stored) in self.weighted_values.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            // A copy stays in registers.
            let mut sum = *stored;
            for (slot, weight) in weights[..visible].iter().enumerate() {
                add_scaled(&mut sum, *weight, &values[slot * (width / LANES) + chunk]);
            }
            *stored = sum;
        }
    }

    /// Turns scores into weights. A new highest score scales down all that has been summed.
    #[inline(always)]
    fn weigh(&mut self, scores: [f32; PAGE_TOKENS], visible: usize) -> [f32; PAGE_TOKENS] {
        let scale = (self.vector.len() as f32).sqrt().recip();
        let mut weights = scores;
        weights[visible..].fill(f32::MIN);
        // Unlike `any`, a fold does not stop early, so it is vectorised.
        let has_new_max = weights.iter().fold(false, |found, score| found | (*score > self.max_score));
        if has_new_max {
            let max_score = weights.iter().copied().fold(f32::MIN, f32::max);
            let correction = fast_exp((self.max_score - max_score) * scale);
            multiply(&mut self.weighted_values, correction);
            multiply(&mut self.weight_sums, correction);
            self.max_score = max_score;
        }
        for weight in &mut weights {
            *weight = fast_exp((*weight - self.max_score) * scale);
        }
        weights[visible..].fill(0.0);
        weights
    }

    fn finish(self) -> impl Iterator<Item = f32> {
        let total_weight: f32 = self.weight_sums.iter().sum();
        self.weighted_values.into_iter().map(move |sum| sum / total_weight)
    }
}

#[inline(always)]
fn add_scaled<const N: usize>(sum: &mut [f32; N], factor: f32, terms: &[f32; N]) {
    for index in 0..N {
        sum[index] += factor * terms[index];
    }
}

#[inline(always)]
fn multiply(numbers: &mut [f32], factor: f32) {
    for number in numbers {
        *number *= factor;
    }
}

/// Takes each query through the pages up to its own position. `offset` picks one head's part of each page.
fn read_pages(queries: &mut [Query], pages: &[Page], offset: usize) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { read_pages_avx2(queries, pages, offset) };
    }
    read_pages_inline(queries, pages, offset);
}

/// The same code, compiled for wider registers. All that it calls must be inlined to get them too.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn read_pages_avx2(queries: &mut [Query], pages: &[Page], offset: usize) {
    read_pages_inline(queries, pages, offset);
}

#[inline(always)]
fn read_pages_inline(queries: &mut [Query], pages: &[Page], offset: usize) {
    for (index, page) in pages.iter().enumerate() {
        for query in queries.iter_mut() {
            if let Some(tokens_before) = query.position.checked_sub(index * PAGE_TOKENS) {
                query.read_page(&page[offset..], PAGE_TOKENS.min(tokens_before + 1));
            }
        }
    }
}

/// e to the `x`, to five figures, in a form that the compiler vectorises.
#[inline(always)]
pub fn fast_exp(x: f32) -> f32 {
    /// Adding this leaves the nearest whole number in a float's lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    const EXPONENT_BIAS: u32 = 127;
    const MANTISSA_BITS: u32 = 23;

    // With x = n ln 2 + rest, the result is 2 to the n, times a short series for e to the rest.
    let x = x.clamp(-60.0, 60.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    series * f32::from_bits(rounded.to_bits().wrapping_add(EXPONENT_BIAS) << MANTISSA_BITS)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    const SHAPE: AttentionShape = AttentionShape { layers: 2, query_heads: 4, key_heads: 2, head_width: 64 };
    const TOKENS: usize = 45;

    fn rows() -> Vec<f32> {
        let mut rng = crate::types::seeded_rng(1, "attention");
        (0..TOKENS * SHAPE.row_length()).map(|_| rng.random_range(-2.0..2.0)).collect()
    }

    fn in_batches_of(size: usize) -> Vec<f32> {
        let mut pages = [SHAPE.empty_page(), SHAPE.empty_page()];
        let mut output = Vec::new();
        for (index, batch) in rows().chunks(size * SHAPE.row_length()).enumerate() {
            output.extend(SHAPE.attend(1, batch, index * size, &mut pages));
        }
        output
    }

    /// Heads 0 to 3 of a row are its queries, 4 and 5 its keys, and 6 and 7 its values.
    fn vector(rows: &[f32], token: usize, head: usize) -> &[f32] {
        &rows[token * SHAPE.row_length() + head * 64..][..64]
    }

    fn dot(a: &[f32], b: &[f32]) -> f32 {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    }

    #[test]
    fn it_agrees_with_the_textbook_formula() {
        let rows = rows();
        let found = in_batches_of(TOKENS);
        for (token, head) in [(0, 0), (31, 1), (32, 2), (44, 3)] {
            let query = vector(&rows, token, head);
            let weights: Vec<_> =
                (0..=token).map(|other| (dot(query, vector(&rows, other, 4 + head / 2)) / 8.0).exp()).collect();
            for at in 0..64 {
                let sum: f32 = (0..=token).map(|other| weights[other] * vector(&rows, other, 6 + head / 2)[at]).sum();
                assert!((found[(token * 4 + head) * 64 + at] - sum / weights.iter().sum::<f32>()).abs() < 1e-4);
            }
        }
    }

    #[test]
    fn batching_changes_no_bit() {
        assert_eq!(in_batches_of(1), in_batches_of(TOKENS));
        assert_eq!(in_batches_of(7), in_batches_of(TOKENS));
    }
}
