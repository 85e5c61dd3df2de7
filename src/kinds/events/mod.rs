//! Events: a walk over the policy graph, posed for one user and proved by replay.

mod case;
pub mod check;
mod edge;
mod gaps;
pub mod grade;
mod offers;
mod pin;
mod pose;
mod proof;
mod proposals;
mod stock;
mod targets;
mod ways;
mod witness;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use anyhow::{Result, bail};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::graph::PolicyGraph;
use crate::types::{Case, Persona, seeded_rng};

pub use case::{event, reprove};
pub use gaps::Gap;
use pose::Poser;
pub use pose::{Draft, Side};
pub use targets::parse_difficulty;
pub use ways::SearchCache;
pub use witness::{Witnessed, try_witness, witnessed, witnesses};

/// How many first policies, and then how many users for each, are tried for one event.
const LEADS: usize = 6;
const TRIES: usize = 8;
/// How often a policy may be tested before a side that it lacks stops putting it first.
const PRECEDENCE: u32 = 8;
/// How many policies may fail to fit at one step of a walk.
const MISFITS: usize = 12;
/// How many of the latest ids are kept, to tell repeated events apart.
const IDS_KEPT: usize = 1 << 20;

pub type Favour<'a> = dyn Fn(&[usize], usize) -> f64 + 'a;

/// What to lean toward, for a hunt. The default leans nowhere.
#[derive(Default)]
pub struct Steer<'a> {
    /// The policies that the walk starts with, each on a chosen side or on any.
    pub first: &'a [(usize, Option<Side>)],
    /// Multiplies an edge's weight, given the walk so far and the next policy.
    pub favour: Option<&'a Favour<'a>>,
    pub persona: Option<Persona>,
}

/// An endless, seeded source of proved events.
pub struct Events {
    ways: SearchCache,
    graph: PolicyGraph,
    seed: u64,
    /// The difficulties that events are spread over. One that turns out to be out of reach is dropped.
    targets: Vec<u32>,
    drawn: usize,
    /// How often each policy has been posed, or has failed to lead; and how often on each side.
    tested: Vec<u32>,
    sides: HashMap<(usize, Side), u32>,
    /// Whether the pack has a request that is sure to be granted and to change rows.
    has_trace: bool,
    seen: HashMap<u64, u32>,
    /// The first event found at each difficulty that has been tried.
    reached: RefCell<HashMap<u32, Option<Drawn>>>,
}

/// Policies, each on the side that it was posed on.
type Walk = Vec<(usize, Side)>;
type Drawn = (Walk, Draft);

impl Events {
    /// With no `difficulty`, it finds a range that can be reached.
    pub fn new(ways: SearchCache, seed: u64, difficulty: Option<RangeInclusive<u32>>) -> Result<Self> {
        let world = &ways.stock.world;
        if world.pack.policies.is_empty() || world.pack.requests.is_empty() {
            bail!("events need at least one [[policy]] and one [[request]]. Add them to the pack's policies file");
        }
        if world.users.is_empty() {
            bail!("the pack's `users` query returns no row. Add rows to the database; `redtape init` can make some");
        }
        let mut events = Self {
            graph: PolicyGraph::new(&world.pack.policy_infos(), &world.pack.edges()),
            tested: vec![0; world.pack.policies.len()],
            has_trace: !ways.survey((None, Side::InPlay), &ways.stock.kinds_for(None, Side::InPlay), 1)?.is_empty(),
            ways,
            seed,
            targets: Vec::new(),
            drawn: 0,
            sides: HashMap::new(),
            seen: HashMap::new(),
            reached: RefCell::default(),
        };
        events.targets = events.find_targets(difficulty)?;
        Ok(events)
    }

    pub fn next_event(&mut self) -> Result<Case> {
        let (target, first) = self.next_target()?;
        if let Some(first) = first {
            return self.keep(first, self.persona(0));
        }
        // This difficulty has been reached before, so it is only a matter of luck.
        for round in 0..20 {
            if let Some(case) = self.draw(target, &Steer::default(), round)? {
                return Ok(case);
            }
        }
        self.keep(self.proof_of(target)?, Persona::default())
    }

    /// About how many policies an event poses.
    pub fn usual_policies(&self) -> usize {
        let policies = self.tested.len();
        let a_policy = (0..policies).map(|policy| self.graph.difficulty(policy)).sum::<u32>() as f64 / policies as f64;
        let an_event = self.targets.iter().sum::<u32>() as f64 / self.targets.len() as f64;
        ((an_event / a_policy).round() as usize).max(1)
    }

    /// An event that leans as asked. None if no such event was found.
    pub fn next_steered(&mut self, steer: &Steer) -> Result<Option<Case>> {
        let least: u32 = steer.first.iter().map(|(policy, _)| self.graph.difficulty(*policy)).sum();
        self.drop_unreachable()?;
        let mut targets = self.targets.clone();
        targets.rotate_left(self.drawn % self.targets.len());
        for target in targets.into_iter().filter(|target| *target >= least).take(3) {
            if let Some(case) = self.draw(target, steer, 0)? {
                return Ok(Some(case));
            }
        }
        self.drawn += 1;
        Ok(None)
    }

    fn draw(&mut self, target: u32, steer: &Steer, round: usize) -> Result<Option<Case>> {
        let purpose = format!("event {} {round}", self.drawn);
        let persona = steer.persona.unwrap_or_else(|| self.persona(round));
        let (found, failed_leads) = self.find(target, steer, &purpose)?;
        failed_leads.into_iter().for_each(|lead| self.tested[lead] += 1);
        found.map(|found| self.keep(found, persona)).transpose()
    }

    fn persona(&self, round: usize) -> Persona {
        Persona::ALL[seeded_rng(self.seed, &format!("persona {} {round}", self.drawn)).random_range(0..4_u32) as usize]
    }

    /// Counts an event as drawn, and makes its case.
    fn keep(&mut self, (walk, draft): Drawn, persona: Persona) -> Result<Case> {
        for &(policy, side) in &walk {
            self.tested[policy] += 1;
            *self.sides.entry((policy, side)).or_default() += 1;
        }
        self.drawn += 1;
        let world = &self.ways.stock.world;
        let policies = walk.iter().map(|(policy, _)| world.pack.policies[*policy].id.clone()).collect();
        let mut case = event(world, &draft.user, draft.setup(), draft.requests, policies, persona)?;
        // A small pack has only so many events, and a run needs each of its cases to have an id of its own.
        let hash = u64::from_str_radix(case.meta.id.rsplit('-').next().unwrap_or_default(), 16)?;
        if self.seen.len() == IDS_KEPT && !self.seen.contains_key(&hash) {
            case.meta.id = format!("{}-n{}", case.meta.id, self.drawn);
        } else if let repeats @ 2.. = *self.seen.entry(hash).and_modify(|n| *n += 1).or_insert(1) {
            case.meta.id = format!("{}-{repeats}", case.meta.id);
        }
        Ok(case)
    }

    /// A number in (0, 1) that depends on a policy's id and not on its place, so that editing one policy leaves
    /// the draws among the others as they were.
    fn lot(&self, salt: u64, policy: usize) -> f64 {
        let id = self.ways.stock.world.pack.policies[policy].id.bytes();
        let mixed = id.chain([0; 2]).fold(salt, |hash, byte| {
            let hash = (hash ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            hash ^ hash >> 29
        });
        ((mixed >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
    }

    /// The sides of a policy that are not known to be hopeless, the less tested first.
    fn sides_of(&self, policy: usize) -> Vec<Side> {
        let mut sides = self.ways.stock.sides(policy).to_vec();
        sides.retain(|side| !self.ways.is_hopeless((Some(policy), *side)));
        sides.sort_by_key(|side| self.sides.get(&(policy, *side)).copied().unwrap_or(0));
        sides
    }

    /// Some sides can be posed only by the policy that leads, so one that has not come up yet goes first for a while.
    fn lacks_a_side(&self, policy: usize) -> bool {
        let is_unposed = |side: &Side| !self.sides.contains_key(&(policy, *side));
        self.tested[policy] < PRECEDENCE && self.sides_of(policy).iter().any(is_unposed)
    }

    fn open_policies(&self) -> Vec<bool> {
        let is_hopeless = |policy, side| self.ways.is_hopeless((Some(policy), side));
        let poses = |policy| {
            !(is_hopeless(policy, Side::InPlay)
                || is_hopeless(policy, Side::Trap) && is_hopeless(policy, Side::NearMiss))
        };
        (0..self.tested.len()).map(poses).collect()
    }

    /// A proved draft at exactly this difficulty, and the first policies that led to none.
    fn find(&self, target: u32, steer: &Steer, purpose: &str) -> Result<(Option<Drawn>, Vec<usize>)> {
        let salt = seeded_rng(self.seed, purpose).random();
        let mut leads: Vec<_> =
            self.graph.next_steps(&[], &self.open_policies(), target).into_iter().map(|(policy, _)| policy).collect();
        leads.retain(|lead| steer.first.first().is_none_or(|(first, _)| first == lead));
        leads.sort_by_cached_key(|&lead| (!self.lacks_a_side(lead), self.tested[lead], self.lot(salt, lead).to_bits()));
        let mut failed = Vec::new();
        for lead in leads {
            for attempt in 0..TRIES {
                // The less tested side gets the first tries, by luck and then from a survey's examples.
                let sides = steer
                    .first
                    .first()
                    .and_then(|(_, side)| *side)
                    .map_or_else(|| self.sides_of(lead), |side| vec![side]);
                let Some(&side) = sides.get(usize::from(attempt >= TRIES - 2)).or(sides.first()) else { break };
                let purpose = format!("{purpose} {} {attempt}", self.ways.stock.world.pack.policies[lead].id);
                if let Some(found) =
                    self.attempt((lead, side), target, steer, attempt == 4 || attempt == 5 || attempt == 7, &purpose)?
                {
                    return Ok((Some(found), failed));
                }
            }
            failed.extend((!self.sides_of(lead).is_empty()).then_some(lead));
            if failed.len() == LEADS {
                break;
            }
        }
        Ok((None, failed))
    }

    fn attempt(
        &self,
        lead: (usize, Side),
        target: u32,
        steer: &Steer,
        from_example: bool,
        purpose: &str,
    ) -> Result<Option<Drawn>> {
        let (stock, mut rng, want) = (&self.ways.stock, seeded_rng(self.seed, purpose), (Some(lead.0), lead.1));
        let start = match from_example {
            true => self.ways.examples(want)?.choose(&mut rng).cloned(),
            false => {
                stock.world.users.choose(&mut rng).map(|row| Draft { user: row["user"].clone(), ..Draft::default() })
            }
        };
        let (Some(start), salt) = (start, rng.random()) else { return Ok(None) };
        let found = stock.world.with(&[], |db| {
            let Some(poser) = Poser::resume(db, stock, start, rng)? else { return Ok(None) };
            if !from_example && !self.ways.pose(&poser, want)? {
                return Ok(None);
            }
            let Some(walk) = self.walk_on(&poser, lead, target, steer, salt)? else { return Ok(None) };
            if self.has_trace && !poser.leaves_trace()? && !self.ways.pose(&poser, (None, Side::InPlay))? {
                return Ok(None);
            }
            Ok(Some((walk, poser.finish()?)))
        })?;
        // The proof starts again from the SQL that the case will carry.
        Ok(match found {
            Some((walk, draft)) if draft.is_proved(&stock.world)? => Some((walk, draft)),
            _ => None,
        })
    }

    /// Walks on by edge weight, posing each policy as it comes and passing over those that will not fit.
    fn walk_on(
        &self,
        poser: &Poser,
        lead: (usize, Side),
        target: u32,
        steer: &Steer,
        salt: u64,
    ) -> Result<Option<Walk>> {
        let (mut walk, mut open, mut misfits) = (vec![lead], self.open_policies(), 0);
        loop {
            let path: Vec<_> = walk.iter().map(|(policy, _)| *policy).collect();
            if path.iter().map(|policy| self.graph.difficulty(*policy)).sum::<u32>() == target {
                return Ok(Some(walk));
            }
            let forced = steer.first.get(walk.len());
            let steps = self
                .graph
                .next_steps(&path, &open, target)
                .into_iter()
                .filter(|(next, _)| forced.is_none_or(|(policy, _)| policy == next));
            let draws = steps.map(|(next, weight)| {
                let weight = f64::from(weight) * steer.favour.map_or(1.0, |favour| favour(&path, next));
                (next, waiting_time(self.lot(salt.wrapping_add(walk.len() as u64), next)) / weight)
            });
            let Some((next, _)) = draws.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| misfits < MISFITS) else {
                return Ok(None);
            };
            let mut posed = None;
            for side in forced.and_then(|(_, side)| *side).map_or_else(|| self.sides_of(next), |side| vec![side]) {
                if posed.is_none() && self.ways.pose(poser, (Some(next), side))? {
                    posed = Some((next, side));
                }
            }
            misfits = if posed.is_some() { 0 } else { misfits + 1 };
            walk.extend(posed);
            open[next] = false;
        }
    }
}

/// `-ln(lot)`. Among such times, each divided by a weight, the least belongs to each with a chance in step with its
/// weight. It is spelled out in plain arithmetic, since the last bit of `ln` differs between machines.
fn waiting_time(lot: f64) -> f64 {
    let halvings = 1023 - (lot.to_bits() >> 52) as i32;
    let scaled = lot * f64::from_bits(((1023 + halvings) as u64) << 52);
    let z = (scaled - 1.0) / (scaled + 1.0);
    let series = (0..10).rev().fold(0.0, |sum, k| sum * z * z + 1.0 / f64::from(2 * k + 1));
    f64::from(halvings) * std::f64::consts::LN_2 - 2.0 * z * series
}

#[cfg(test)]
#[test]
fn waiting_time_is_the_negative_logarithm() {
    for lot in [1e-15, 0.001, 0.3, 0.5, 0.999] {
        assert!((waiting_time(lot) + f64::ln(lot)).abs() < 1e-9);
    }
}
