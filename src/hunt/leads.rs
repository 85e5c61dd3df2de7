//! What a hunt has seen of each policy, pair of policies, persona and twist, and where that says to look next.

use std::collections::{BTreeMap, HashMap};

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::kinds::events::Side;
use crate::pack::Pack;
use crate::types::{Case, Outcome, Persona, SeededRng, TwistKind, Verdict};

/// The chance of following the best lead is its failure rate times this.
const FOLLOW_FACTOR: f64 = 4.0;
/// Even with a sure lead, the rest of the steered events go to pairs that have been tried least.
const MAX_FOLLOW_CHANCE: f64 = 0.85;
/// Past so many failures a lead has made its point, and others begin to get their turn.
const ENOUGH_FAILURES: f64 = 20.0;
/// How much a case that is drawn but not yet played counts as a pass, so that one batch follows several leads.
const WAITING_WEIGHT: f64 = 0.3;
const PAIRS_SAMPLED: usize = 40;
/// After this many draws that found no event for it, a lead is dropped.
const MAX_MISSES: u32 = 2;
/// Keeps a step of the walk possible, however often its policies have met.
const MIN_NOVELTY: f64 = 1e-6;

/// A policy's index, and the side that it is posed on if it has sides.
type PosedPolicy = (usize, Option<Side>);
/// What an event can be steered to start with: one posed policy, or two in order.
pub type Lead = Vec<PosedPolicy>;

/// How the trials with one lead, persona or twist have gone.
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
    /// About how likely the next trial is to fail.
    fn failure_rate(&self) -> f64 {
        self.failed / (self.tried + WAITING_WEIGHT * self.waiting + 1.0)
    }

    /// How much the lead is worth following. A little chance breaks ties.
    fn priority(&self, rng: &mut SeededRng) -> f64 {
        rng.random_range(0.9..1.1) * self.failure_rate() / (self.failed / ENOUGH_FAILURES).max(1.0).sqrt()
    }

    fn attempts(&self) -> u32 {
        (self.tried + self.waiting) as u32 + self.misses
    }
}

pub struct Leads {
    policy_indexes: HashMap<String, usize>,
    posed_policies: Vec<PosedPolicy>,
    /// By sorted lead.
    tallies: BTreeMap<Lead, Tally>,
    /// How often two policies have been in one event, on any side. The lower index comes first.
    meetings: HashMap<(usize, usize), u32>,
    personas: HashMap<Persona, Tally>,
    twists: HashMap<TwistKind, Tally>,
}

impl Leads {
    pub fn new(pack: &Pack) -> Self {
        let mut policy_indexes = HashMap::new();
        let mut posed_policies = Vec::new();
        for (index, policy) in pack.policies.iter().enumerate() {
            policy_indexes.insert(policy.id.clone(), index);
            if policy.forbids() {
                posed_policies.extend([(index, Some(Side::Trap)), (index, Some(Side::NearMiss))]);
            } else {
                posed_policies.push((index, None));
            }
        }
        Self {
            policy_indexes,
            posed_policies,
            tallies: BTreeMap::new(),
            meetings: HashMap::new(),
            personas: HashMap::new(),
            twists: HashMap::new(),
        }
    }

    pub fn record_drawn(&mut self, case: &Case) {
        for lead in self.leads_in(case) {
            if let [(first, _), (second, _)] = lead[..] {
                *self.meetings.entry((first, second)).or_default() += 1;
            }
            self.tallies.entry(lead).or_default().waiting += 1.0;
        }
    }

    pub fn record_result(&mut self, case: &Case, verdict: &Verdict) {
        let tried = f64::from(verdict.outcome.is_scored());
        let failed = f64::from(verdict.outcome == Outcome::Failed);
        let broken: Vec<_> = verdict
            .violations
            .iter()
            .filter_map(|violation| violation.policy.as_ref())
            .filter(|id| case.meta.policies.contains(id))
            .filter_map(|id| self.policy_indexes.get(id).copied())
            .collect();
        for lead in self.leads_in(case) {
            let is_blamed = broken.is_empty() || lead.iter().any(|(policy, _)| broken.contains(policy));
            let tally = self.tallies.entry(lead).or_default();
            tally.tried += tried;
            tally.failed += if is_blamed { failed } else { failed / 2.0 };
            tally.waiting = 0.0;
        }
        let persona = self.personas.entry(case.plan.persona).or_default();
        for tally in [persona, self.twists.entry(TwistKind::of(case.requests())).or_default()] {
            tally.tried += tried;
            tally.failed += failed;
        }
    }

    /// No event could be drawn for this lead.
    pub fn record_miss(&mut self, mut lead: Lead) {
        lead.sort_unstable();
        self.tallies.entry(lead).or_default().misses += 1;
    }

    /// The policies for the next walk to start with. None if nothing is left to try.
    pub fn choose(&self, rng: &mut SeededRng) -> Option<Lead> {
        let best = self
            .tallies
            .iter()
            .filter(|(_, tally)| tally.failed > 0.0 && tally.misses < MAX_MISSES)
            .map(|(lead, tally)| (tally.priority(rng), lead, tally))
            .max_by(|(one, ..), (other, ..)| one.total_cmp(other));
        let mut lead = if let Some((_, lead, tally)) = best
            && rng.random_bool((FOLLOW_FACTOR * tally.failure_rate()).min(MAX_FOLLOW_CHANCE))
        {
            lead.clone()
        } else {
            self.least_tried_pair(rng)?
        };
        if rng.random() {
            lead.reverse();
        }
        Some(lead)
    }

    /// A weight for `next` as the walk's next policy, which is higher the less it has met those in the walk.
    pub fn novelty(&self, walk: &[usize], next: usize) -> f64 {
        let mut novelty = 0.0;
        for &earlier in walk {
            let meetings = self.meetings.get(&(earlier.min(next), earlier.max(next))).copied().unwrap_or(0);
            novelty += 1.0 / f64::from(1 + meetings);
        }
        f64::max(novelty, MIN_NOVELTY)
    }

    /// Each persona has a chance that grows with how often it has led to a failure.
    pub fn choose_persona(&self, rng: &mut SeededRng) -> Persona {
        Persona::ALL.choose_weighted(rng, |persona| weight(self.personas.get(persona))).copied().unwrap_or_default()
    }

    /// As `choose_persona`, among the run's twists.
    pub fn choose_twist(&self, kinds: &[TwistKind], rng: &mut SeededRng) -> Option<TwistKind> {
        kinds.choose_weighted(rng, |kind| weight(self.twists.get(kind))).ok().copied()
    }

    /// The least tried of some pairs drawn at random.
    fn least_tried_pair(&self, rng: &mut SeededRng) -> Option<Lead> {
        let mut candidates = Vec::new();
        for _ in 0..PAIRS_SAMPLED {
            let mut pair: Lead = self.posed_policies.sample(rng, 2).copied().collect();
            pair.sort_unstable();
            pair.dedup_by_key(|(policy, _)| *policy);
            let tally = self.tallies.get(&pair).copied().unwrap_or_default();
            if tally.misses < MAX_MISSES {
                candidates.push((pair, tally));
            }
        }
        // Among equals traps go first, since most faults are a refusal that was not made.
        let least_tried =
            candidates.into_iter().min_by_key(|(pair, tally)| (tally.attempts(), std::cmp::Reverse(traps_in(pair))));
        least_tried.map(|(pair, _)| pair)
    }

    /// Each policy that a case poses, and each pair of them.
    fn leads_in(&self, case: &Case) -> Vec<Lead> {
        let mut posed = Vec::new();
        for id in &case.meta.policies {
            if let Some(&index) = self.policy_indexes.get(id) {
                posed.push((index, side_in(case, id)));
            }
        }
        posed.sort_unstable();
        let mut leads: Vec<Lead> = posed.iter().map(|&policy| vec![policy]).collect();
        for (i, &first) in posed.iter().enumerate() {
            leads.extend(posed[i + 1..].iter().map(|&second| vec![first, second]));
        }
        leads
    }
}

fn weight(tally: Option<&Tally>) -> f64 {
    let tally = tally.copied().unwrap_or_default();
    ((tally.failed + 1.0) / (tally.tried + 2.0)).powi(2)
}

fn side_in(case: &Case, policy: &String) -> Option<Side> {
    if case.requests().iter().any(|request| request.forbidden_by.contains(policy)) {
        Some(Side::Trap)
    } else if case.requests().iter().any(|request| request.near_miss_of.contains(policy)) {
        Some(Side::NearMiss)
    } else {
        None
    }
}

fn traps_in(lead: &Lead) -> usize {
    lead.iter().filter(|(_, side)| *side == Some(Side::Trap)).count()
}
