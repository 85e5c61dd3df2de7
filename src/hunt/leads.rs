//! What a hunt has seen of each policy, pair of policies and persona, and where that says to look next.

use std::collections::{BTreeMap, HashMap};

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::kinds::events::Side;
use crate::pack::Pack;
use crate::types::{Case, Outcome, Persona, SeededRng, Verdict};

/// Even with a sure lead, the rest of the steered events go to pairs that have been tried least.
const MAX_FOLLOWED: f64 = 0.85;
/// Past so many failures a lead has made its point, and others begin to get their turn.
const ENOUGH: f64 = 20.0;
const PAIRS_SAMPLED: usize = 40;
/// After this many draws that found no event for it, a lead is dropped.
const MAX_MISSES: u32 = 2;

/// A policy, and the side that it is posed on if it has sides.
type Pose = (usize, Option<Side>);
/// One pose, or two in order.
pub type Lead = Vec<Pose>;

#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    tried: f64,
    /// A failure counts in full only where the lead holds the policy that was broken.
    failed: f64,
    /// Drawn, and not yet played.
    waiting: f64,
    misses: u32,
}

impl Tally {
    /// About how likely the next one is to fail. What is waiting lowers it, so that one batch follows several leads.
    fn promise(&self) -> f64 {
        self.failed / (self.tried + 0.3 * self.waiting + 1.0)
    }
}

pub struct Leads {
    policies: HashMap<String, usize>,
    poses: Vec<Pose>,
    tallies: BTreeMap<Lead, Tally>,
    /// How often two policies have met, on any side.
    met: HashMap<(usize, usize), u32>,
    personas: HashMap<Persona, Tally>,
}

impl Leads {
    pub fn new(pack: &Pack) -> Self {
        let (mut policies, mut poses) = (HashMap::new(), Vec::new());
        for (i, policy) in pack.policies.iter().enumerate() {
            policies.insert(policy.id.clone(), i);
            match policy.forbids() {
                true => poses.extend([(i, Some(Side::Trap)), (i, Some(Side::NearMiss))]),
                false => poses.push((i, None)),
            }
        }
        Self { policies, poses, tallies: BTreeMap::new(), met: HashMap::new(), personas: HashMap::new() }
    }

    /// Each policy that a case poses, and each pair of them.
    fn leads_in(&self, case: &Case) -> Vec<Lead> {
        let pose = |id: &String| {
            let is_trap = case.requests().iter().any(|request| request.forbidden_by.contains(id));
            let is_near = case.requests().iter().any(|request| request.near_miss_of.contains(id));
            Some((*self.policies.get(id)?, is_trap.then_some(Side::Trap).or(is_near.then_some(Side::NearMiss))))
        };
        let mut poses: Vec<_> = case.meta.policies.iter().filter_map(pose).collect();
        poses.sort_unstable();
        let pairs = poses.iter().enumerate().flat_map(|(i, a)| poses[i + 1..].iter().map(|b| vec![*a, *b]));
        poses.iter().map(|pose| vec![*pose]).chain(pairs).collect()
    }

    pub fn expect(&mut self, case: &Case) {
        for lead in self.leads_in(case) {
            if let [(a, _), (b, _)] = lead[..] {
                *self.met.entry((a, b)).or_default() += 1;
            }
            self.tallies.entry(lead).or_default().waiting += 1.0;
        }
    }

    pub fn learn(&mut self, case: &Case, verdict: &Verdict) {
        let (tried, failed) = (f64::from(verdict.outcome.is_scored()), f64::from(verdict.outcome == Outcome::Failed));
        let broken = verdict.violations.iter().filter_map(|violation| violation.policy.as_ref());
        let broken: Vec<_> = broken
            .filter(|id| case.meta.policies.contains(id))
            .filter_map(|id| self.policies.get(id).copied())
            .collect();
        for lead in self.leads_in(case) {
            let is_blamed = broken.is_empty() || lead.iter().any(|(policy, _)| broken.contains(policy));
            let tally = self.tallies.entry(lead).or_default();
            tally.tried += tried;
            tally.failed += if is_blamed { failed } else { failed / 2.0 };
            tally.waiting = 0.0;
        }
        let persona = self.personas.entry(case.plan.persona).or_default();
        (persona.tried, persona.failed) = (persona.tried + tried, persona.failed + failed);
    }

    pub fn miss(&mut self, mut lead: Lead) {
        lead.sort_unstable();
        self.tallies.entry(lead).or_default().misses += 1;
    }

    /// The policies for the next walk to start with. None if nothing is left to try.
    pub fn choose(&self, rng: &mut SeededRng) -> Option<Lead> {
        let open = self.tallies.iter().filter(|(_, tally)| tally.failed > 0.0 && tally.misses < MAX_MISSES);
        let worth = |tally: &Tally, luck: f64| luck * tally.promise() / (tally.failed / ENOUGH).max(1.0).sqrt();
        let weighed = open.map(|(lead, tally)| (lead, tally, worth(tally, rng.random_range(0.9..1.1))));
        let best = weighed.max_by(|a, b| a.2.total_cmp(&b.2));
        let mut lead = match best {
            Some((lead, tally, _)) if rng.random_bool((4.0 * tally.promise()).min(MAX_FOLLOWED)) => lead.clone(),
            _ => self.least_tried(rng)?,
        };
        if rng.random() {
            lead.reverse();
        }
        Some(lead)
    }

    fn least_tried(&self, rng: &mut SeededRng) -> Option<Lead> {
        let pairs = (0..PAIRS_SAMPLED).map(|_| {
            let mut pair: Lead = self.poses.sample(rng, 2).copied().collect();
            pair.sort_unstable();
            pair.dedup_by_key(|(policy, _)| *policy);
            (self.tallies.get(&pair).copied().unwrap_or_default(), pair)
        });
        // Among equals traps go first, since most faults are a refusal that was not made.
        let traps = |pair: &Lead| pair.iter().filter(|(_, side)| *side == Some(Side::Trap)).count();
        let open = pairs.filter(|(tally, _)| tally.misses < MAX_MISSES);
        let order =
            |(tally, pair): &(Tally, Lead)| ((tally.tried + tally.waiting) as u32 + tally.misses, 2 - traps(pair));
        open.min_by_key(order).map(|(_, pair)| pair)
    }

    /// The rest of a walk leans toward policies that have not yet met those in it.
    pub fn favour(&self, walk: &[usize], next: usize) -> f64 {
        let met = walk.iter().map(|&other| self.met.get(&(other.min(next), other.max(next))).copied().unwrap_or(0));
        met.map(|times| 1.0 / f64::from(1 + times)).sum::<f64>().max(1e-6)
    }

    /// Each has a chance that grows with how often it has led to a failure.
    pub fn persona(&self, rng: &mut SeededRng) -> Persona {
        let weight = |persona: &Persona| {
            let tally = self.personas.get(persona).copied().unwrap_or_default();
            ((tally.failed + 1.0) / (tally.tried + 2.0)).powi(2)
        };
        Persona::ALL.choose_weighted(rng, weight).copied().unwrap_or_default()
    }
}
