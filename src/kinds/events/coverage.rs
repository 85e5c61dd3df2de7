//! How often each policy has been tested so far, so that the next event can favour those that have had least.

use std::collections::HashMap;

use super::objective::PosedPolicy;

pub struct Coverage {
    /// For each policy, how many events have posed it or have failed to start from it.
    turns: Vec<u32>,
    times_posed: HashMap<PosedPolicy, u32>,
}

impl Coverage {
    pub fn new(policies: usize) -> Self {
        Self { turns: vec![0; policies], times_posed: HashMap::new() }
    }

    pub fn record_event(&mut self, walk: &[PosedPolicy]) {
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
