//! Seeded draws from the fixed word lists of the scenarios and the filler.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::types::SeededRng;

/// An index below `len`. It is drawn as a `u32`, which is the same on every machine.
pub fn pick_index(len: usize, rng: &mut SeededRng) -> usize {
    rng.random_range(0..len as u32) as usize
}

/// One of `options`, which must not be empty.
pub fn pick<T: Copy>(options: &[T], rng: &mut SeededRng) -> T {
    options[pick_index(options.len(), rng)]
}

/// `N` different items of `options`, which must hold at least that many.
pub fn pick_distinct<T: Copy, const N: usize>(options: &[T], rng: &mut SeededRng) -> [T; N] {
    let mut shuffled = options.to_vec();
    shuffled.shuffle(rng);
    std::array::from_fn(|i| shuffled[i])
}
