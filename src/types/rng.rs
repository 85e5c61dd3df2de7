//! Random numbers that a seed can repeat.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

/// Seeded randomness that is the same on every machine.
pub type SeededRng = ChaCha8Rng;

/// A generator for one purpose, so that drawing more for one purpose does not change the draws for another.
pub fn seeded_rng(seed: u64, purpose: &str) -> SeededRng {
    let hash = blake3::Hasher::new().update(&seed.to_le_bytes()).update(purpose.as_bytes()).finalize();
    SeededRng::from_seed(hash.into())
}
