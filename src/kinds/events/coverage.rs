//! How often each policy has been tested so far, so that the next event can favour those that have had least.

use std::collections::HashMap;

use super::objective::{PosedPolicy, Side};
use super::random::{uniform_for, weighted_key};
use crate::pack::Policy;

/// More turns than any policy goes first for, for want of a side.
const MANY_TURNS: u32 = 1000;
/// Makes a random key a whole number of turns.
const TURNS_PER_KEY: f64 = 1e6;
/// A policy has one side of each pair at most. The harder one often cannot be posed, and the other is taken for it.
const HARDER_SIDES: [Side; 2] = [Side::Trap, Side::Owed];
const EASIER_SIDES: [Side; 2] = [Side::NearMiss, Side::InPlay];

#[derive(Clone)]
pub struct Coverage {
    /// For each policy, how many events have posed it or have failed to start from it.
    turns: Vec<u32>,
    /// For each policy, how many events have started from it.
    starts: Vec<u32>,
    /// For each policy, how many events have posed it while its harder side was the one to try first.
    harder_side_turns: Vec<u32>,
    times_posed: HashMap<PosedPolicy, u32>,
}

impl Coverage {
    pub fn new(policies: usize) -> Self {
        let zeroes = vec![0; policies];
        Self { turns: zeroes.clone(), starts: zeroes.clone(), harder_side_turns: zeroes, times_posed: HashMap::new() }
    }

    /// Stands in for the true counts, for an event that is drawn with no knowledge of those just before it.
    /// Each policy goes first about as often as it has so far, and so does each of its sides.
    pub fn shuffled(&self, policies: &[Policy], salt: u64) -> Self {
        let mut shuffled = Self::new(policies.len());
        for (index, policy) in policies.iter().enumerate() {
            let key = weighted_key(&policy.id, salt, f64::from(1 + self.starts[index]));
            shuffled.turns[index] = MANY_TURNS + (key * TURNS_PER_KEY) as u32;
            let posed = self.posed_on(index, HARDER_SIDES) + self.posed_on(index, EASIER_SIDES);
            let harder_share = f64::from(1 + self.harder_side_turns[index]) / f64::from(2 + posed);
            let later_sides = if uniform_for(&policy.id, !salt) < harder_share { EASIER_SIDES } else { HARDER_SIDES };
            shuffled.times_posed.extend(later_sides.map(|side| (PosedPolicy { policy: index, side }, 1)));
        }
        shuffled
    }

    pub fn record_event(&mut self, walk: &[PosedPolicy]) {
        if let Some(first) = walk.first() {
            self.starts[first.policy] += 1;
        }
        for &posed in walk {
            if self.posed_on(posed.policy, HARDER_SIDES) <= self.posed_on(posed.policy, EASIER_SIDES) {
                self.harder_side_turns[posed.policy] += 1;
            }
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

    fn posed_on(&self, policy: usize, sides: [Side; 2]) -> u32 {
        sides.into_iter().map(|side| self.times_posed(PosedPolicy { policy, side })).sum()
    }

    pub fn times_posed(&self, posed: PosedPolicy) -> u32 {
        self.times_posed.get(&posed).copied().unwrap_or(0)
    }
}

#[cfg(test)]
#[test]
fn a_trap_that_often_fails_to_be_posed_is_tried_first_more_often() {
    let policies = [Policy { id: "limit".to_owned(), ..Policy::default() }];
    let [trap, near_miss] = [Side::Trap, Side::NearMiss].map(|side| PosedPolicy { policy: 0, side });
    let percent_trap_first = |posed_in_turn: [PosedPolicy; 2]| {
        let mut coverage = Coverage::new(1);
        posed_in_turn.iter().cycle().take(20).for_each(|&posed| coverage.record_event(&[posed]));
        let shuffled = (0..1000).map(|salt| coverage.shuffled(&policies, salt));
        shuffled.filter(|shuffled| shuffled.times_posed(trap) < shuffled.times_posed(near_miss)).count() / 10
    };
    assert!((45..55).contains(&percent_trap_first([trap, near_miss])));
    assert!(percent_trap_first([near_miss, trap]) > 90);
}
