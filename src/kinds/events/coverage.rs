//! How often each policy has been tested so far, so that the next event can favour those that have had least.

use std::collections::HashMap;

use super::objective::{PosedPolicy, Side};
use super::random::{uniform_for, weighted_key};
use crate::pack::Policy;

/// More turns than any policy goes first for, for want of a side.
const MANY_TURNS: u32 = 1000;
/// Makes a random key a whole number of turns.
const TURNS_PER_KEY: f64 = 1e6;

#[derive(Clone)]
pub struct Coverage {
    /// For each policy, how many events have posed it or have failed to start from it.
    turns: Vec<u32>,
    /// For each policy, how many events have started from it.
    starts: Vec<u32>,
    times_posed: HashMap<PosedPolicy, u32>,
}

impl Coverage {
    pub fn new(policies: usize) -> Self {
        Self { turns: vec![0; policies], starts: vec![0; policies], times_posed: HashMap::new() }
    }

    /// Stands in for the true counts, for an event that is drawn with no knowledge of those just before it.
    /// Each policy goes first about as often as it has so far, and on either side.
    pub fn shuffled(&self, policies: &[Policy], salt: u64) -> Self {
        let mut shuffled = Self::new(policies.len());
        for (index, policy) in policies.iter().enumerate() {
            let key = weighted_key(&policy.id, salt, f64::from(1 + self.starts[index]));
            shuffled.turns[index] = MANY_TURNS + (key * TURNS_PER_KEY) as u32;
            let later_sides = if uniform_for(&policy.id, !salt) < 0.5 {
                [Side::Trap, Side::Owed]
            } else {
                [Side::NearMiss, Side::InPlay]
            };
            shuffled.times_posed.extend(later_sides.map(|side| (PosedPolicy { policy: index, side }, 1)));
        }
        shuffled
    }

    pub fn record_event(&mut self, walk: &[PosedPolicy]) {
        if let Some(first) = walk.first() {
            self.starts[first.policy] += 1;
        }
        for &posed in walk {
            self.turns[posed.policy] += 1;
            *self.times_posed.entry(posed).or_default() += 1;
        }
    }

    /// A failure counts as a turn, or a policy that is hard to pose would be tried first for every event.
    pub fn record_failed_start(&mut self, policy: usize) {
        self.turns[policy] += 1;
    }

    pub fn turns(&self, policy: usize) -> u32 {
        self.turns[policy]
    }

    pub fn times_posed(&self, posed: PosedPolicy) -> u32 {
        self.times_posed.get(&posed).copied().unwrap_or(0)
    }
}
