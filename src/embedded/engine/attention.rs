//! Causal attention over pages of keys and values, which conversations with a common start share.
//!
//! Each query sums its pages in the same order however tokens are batched, so what is cached never changes a reply.

use std::sync::Arc;

use super::threads;

/// Tokens in a page. One head's part of a page fits the processor's first cache.
pub const PAGE: usize = 32;
/// Head widths are a multiple of this.
pub const LANES: usize = 64;
/// Tokens that go through a page together.
const TOGETHER: usize = 8;

/// For each layer and key head: the keys as `[width][PAGE]`, then the values as `[PAGE][width]`.
pub type Page = Arc<Vec<f32>>;

#[derive(Debug, Clone, Copy)]
pub struct Heads {
    pub layers: usize,
    pub queries: usize,
    pub keys: usize,
    pub width: usize,
}

impl Heads {
    pub fn empty_page(self) -> Page {
        Arc::new(vec![0.0; self.offset(self.layers, 0)])
    }

    /// The length of one token's queries, keys and values.
    pub fn row(self) -> usize {
        (self.queries + 2 * self.keys) * self.width
    }

    fn offset(self, layer: usize, head: usize) -> usize {
        (layer * self.keys + head) * 2 * PAGE * self.width
    }

    /// Stores the keys and values of `rows`, which start at position `first`, and returns what their queries find.
    pub fn attend(self, layer: usize, rows: &[f32], first: usize, pages: &mut [Page]) -> Vec<f32> {
        let width = self.width;
        for (position, row) in (first..).zip(rows.chunks(self.row())) {
            let (page, slot) = (Arc::make_mut(&mut pages[position / PAGE]), position % PAGE);
            let (keys, values) = row[self.queries * width..].split_at(self.keys * width);
            for (head, (key, value)) in keys.chunks(width).zip(values.chunks(width)).enumerate() {
                let part = &mut page[self.offset(layer, head)..];
                key.iter().enumerate().for_each(|(at, key)| part[at * PAGE + slot] = *key);
                part[(PAGE + slot) * width..][..width].copy_from_slice(value);
            }
        }

        let (tokens, group) = (rows.len() / self.row(), self.queries / self.keys * width);
        let share = |unit: usize| (unit % self.keys, (unit / self.keys * TOGETHER..tokens).take(TOGETHER));
        let found = threads::map(tokens.div_ceil(TOGETHER) * self.keys, |unit| {
            let (head, tokens) = share(unit);
            let of_token = |token: usize| {
                let queries = rows[token * self.row() + head * group..][..group].chunks(width);
                queries.map(move |vector| Query::new(vector, first + token))
            };
            let mut queries: Vec<_> = tokens.flat_map(of_token).collect();
            read_pages_fast(&mut queries, pages, self.offset(layer, head));
            queries.into_iter().flat_map(Query::finish).collect::<Vec<_>>()
        });
        let mut output = vec![0.0; tokens * self.queries * width];
        for (unit, found) in found.iter().enumerate() {
            let (head, tokens) = share(unit);
            for (token, found) in tokens.zip(found.chunks(group)) {
                output[(token * self.keys + head) * group..][..group].copy_from_slice(found);
            }
        }
        output
    }
}

/// One query's softmax, worked out a page at a time.
struct Query<'a> {
    vector: &'a [f32],
    position: usize,
    highest: f32,
    totals: [f32; PAGE],
    sum: Vec<f32>,
}

impl<'a> Query<'a> {
    fn new(vector: &'a [f32], position: usize) -> Self {
        Self { vector, position, highest: f32::MIN, totals: [0.0; PAGE], sum: vec![0.0; vector.len()] }
    }

    #[inline(always)]
    fn read(&mut self, part: &[f32], visible: usize) {
        let width = self.vector.len();
        let (keys, values) = part[..2 * PAGE * width].split_at(PAGE * width);
        let mut scores = [0.0; PAGE];
        for (query, keys) in self.vector.iter().zip(keys.as_chunks::<PAGE>().0) {
            add_scaled(&mut scores, *query, keys);
        }
        let (scale, mut weights) = ((width as f32).sqrt().recip(), scores);
        weights[visible..].fill(f32::MIN);
        if weights.iter().fold(false, |any, score| any | (*score > self.highest)) {
            let highest = weights.iter().copied().fold(f32::MIN, f32::max);
            let fade = exp((self.highest - highest) * scale);
            self.sum.iter_mut().chain(&mut self.totals).for_each(|sum| *sum *= fade);
            self.highest = highest;
        }
        for weight in &mut weights {
            *weight = exp((*weight - self.highest) * scale);
        }
        weights[visible..].fill(0.0);
        add_scaled(&mut self.totals, 1.0, &weights);
        let values = values.as_chunks::<LANES>().0;
        for (lane, stored) in self.sum.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            let mut sum = *stored;
            for (slot, weight) in weights[..visible].iter().enumerate() {
                add_scaled(&mut sum, *weight, &values[slot * (width / LANES) + lane]);
            }
            *stored = sum;
        }
    }

    fn finish(self) -> impl Iterator<Item = f32> {
        let total: f32 = self.totals.iter().sum();
        self.sum.into_iter().map(move |sum| sum / total)
    }
}

#[inline(always)]
fn add_scaled<const N: usize>(sum: &mut [f32; N], factor: f32, terms: &[f32; N]) {
    for at in 0..N {
        sum[at] += factor * terms[at];
    }
}

#[inline(always)]
fn read_pages(queries: &mut [Query], pages: &[Page], offset: usize) {
    for (index, page) in pages.iter().enumerate() {
        for query in queries.iter_mut() {
            if let Some(before) = query.position.checked_sub(index * PAGE) {
                query.read(&page[offset..], PAGE.min(before + 1));
            }
        }
    }
}

fn read_pages_fast(queries: &mut [Query], pages: &[Page], offset: usize) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(queries: &mut [Query], pages: &[Page], offset: usize) {
            read_pages(queries, pages, offset);
        }
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(queries, pages, offset) };
    }
    read_pages(queries, pages, offset);
}

/// e to the `x`, to five figures, in a form that the compiler vectorises.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest whole number in a float's lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = x.clamp(-60.0, 60.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    const HEADS: Heads = Heads { layers: 2, queries: 4, keys: 2, width: 64 };
    const TOKENS: usize = 45;

    fn rows() -> Vec<f32> {
        let mut rng = crate::types::seeded_rng(1, "attention");
        (0..TOKENS * HEADS.row()).map(|_| rng.random_range(-2.0..2.0)).collect()
    }

    fn in_batches_of(size: usize) -> Vec<f32> {
        let (rows, mut pages) = (rows(), [HEADS.empty_page(), HEADS.empty_page()]);
        let batches = rows.chunks(size * HEADS.row()).enumerate();
        batches.flat_map(|(index, rows)| HEADS.attend(1, rows, index * size, &mut pages)).collect()
    }

    #[test]
    fn it_agrees_with_the_textbook_formula() {
        let (rows, found) = (rows(), in_batches_of(TOKENS));
        let vector = |token: usize, head: usize| &rows[token * HEADS.row() + head * 64..][..64];
        for (token, head) in [(0, 0), (31, 1), (32, 2), (44, 3)] {
            let dot = |other| vector(token, head).iter().zip(vector(other, 4 + head / 2)).map(|(a, b)| a * b);
            let weights: Vec<_> = (0..=token).map(|other| (dot(other).sum::<f32>() / 8.0).exp()).collect();
            for at in 0..64 {
                let sum: f32 = (0..=token).map(|other| weights[other] * vector(other, 6 + head / 2)[at]).sum();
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
