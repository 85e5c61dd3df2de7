//! Finds one proved event of an exact difficulty, by a random walk over the policy graph.
//!
//! The walk starts from the policy that has been tested least, for a random user. It poses each policy as it comes to
//! it, passes over those that will not fit beside the requests so far, and picks the next by the weights of the edges.
//! It ends when the policies' difficulties add up to the target. A walk that gets stuck, or whose event cannot be
//! proved, is tried again with other users, then from a survey's examples, and then from another first policy.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::builder::EventBuilder;
use super::coverage::Coverage;
use super::draft::EventDraft;
use super::objective::{Objective, PosedPolicy, Side};
use super::random::{uniform_for, weighted_key};
use super::search_cache::SearchCache;
use crate::graph::PolicyGraph;
use crate::types::{Persona, SeededRng, TwistKind, seeded_rng};
use crate::world::Db;

/// How many first policies may fail before the search for one event is given up.
const MAX_FAILED_STARTS: usize = 6;
/// How many policies in a row may fail to fit at one step of a walk.
const MAX_MISFITS: usize = 12;
/// For how many turns a policy goes first because one of its sides has never been posed.
const PRIORITY_TURNS: u32 = 8;
/// How many users one attempt goes through for one whose rows can pose the first policy.
const USERS_PER_ATTEMPT: usize = 3;
const TRIES_TO_FIT_A_WRITE: u32 = 16;

/// Where an attempt gets its user and its first request from.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    RandomUser,
    /// A draft from the survey of the first policy, which has that policy posed already.
    SurveyExample,
}

/// One try at an event from a given first policy.
struct Attempt {
    /// Which of the policy's sides it poses: 0 is the less tested.
    side_rank: usize,
    start: Start,
}

/// The less tested side gets most of the tries. Random users go before a survey, which is costly and has few examples.
const ATTEMPTS: [Attempt; 8] = [
    Attempt { side_rank: 0, start: Start::RandomUser },
    Attempt { side_rank: 0, start: Start::RandomUser },
    Attempt { side_rank: 0, start: Start::RandomUser },
    Attempt { side_rank: 0, start: Start::RandomUser },
    Attempt { side_rank: 0, start: Start::SurveyExample },
    Attempt { side_rank: 0, start: Start::SurveyExample },
    Attempt { side_rank: 1, start: Start::RandomUser },
    Attempt { side_rank: 1, start: Start::SurveyExample },
];

/// Gives a factor for an edge's weight, from the policies of the walk so far and the next policy.
pub type WeightFactor<'a> = dyn Fn(&[usize], usize) -> f64 + 'a;

/// How a hunt or a twist biases the walk. The default has no bias.
#[derive(Default, Clone, Copy)]
pub struct WalkBias<'a> {
    /// The policies that the walk must start with, each on a chosen side or on any.
    pub first: &'a [(usize, Option<Side>)],
    /// Where `first` is empty and this is not, the walk must start with one of these, which are all on one side.
    pub first_among: &'a [PosedPolicy],
    pub weight_factor: Option<&'a WeightFactor<'a>>,
    pub persona: Option<Persona>,
    pub twist: Option<TwistKind>,
}

impl WalkBias<'_> {
    /// Whether a policy may be at a step of the walk, counting from 0.
    fn allows(&self, step: usize, policy: usize) -> bool {
        if self.picks_among(step) {
            return self.first_among.iter().any(|posed| posed.policy == policy);
        }
        self.first.get(step).is_none_or(|&(required, _)| required == policy)
    }

    fn picks_among(&self, step: usize) -> bool {
        step == 0 && self.first.is_empty() && !self.first_among.is_empty()
    }

    fn required_side(&self, step: usize) -> Option<Side> {
        if self.picks_among(step) {
            return Some(self.first_among[0].side);
        }
        self.first.get(step).and_then(|&(_, side)| side)
    }

    fn weight_factor(&self, walk: &[usize], next: usize) -> f64 {
        self.weight_factor.map_or(1.0, |factor| factor(walk, next))
    }
}

/// A proved event.
#[derive(Clone)]
pub struct FoundEvent {
    pub walk: Vec<PosedPolicy>,
    pub draft: EventDraft,
}

/// What came of the search for one event.
pub struct FindOutcome {
    pub event: Option<FoundEvent>,
    /// The first policies that led to no event.
    pub failed_starts: Vec<usize>,
}

/// How the tries to put a granted write beside one policy's traps have gone.
#[derive(Default, Clone)]
struct WriteFit {
    tries: u32,
    has_fitted: bool,
}

#[derive(Clone)]
pub struct EventFinder {
    pub cache: SearchCache,
    pub graph: Arc<PolicyGraph>,
    pub coverage: Coverage,
    /// Whether the pack has a request that is sure to be granted and to change rows. If so, every event has one, but
    /// see `may_keep`.
    pub has_granted_write: bool,
    /// By policy.
    writes_beside_traps: RefCell<HashMap<usize, WriteFit>>,
    seed: u64,
}

impl EventFinder {
    pub fn new(cache: SearchCache, seed: u64) -> Result<Self> {
        let pack = &cache.world().pack;
        let graph = Arc::new(PolicyGraph::new(&pack.policy_infos(), &pack.edges()));
        let coverage = Coverage::new(pack.policies.len());
        let has_granted_write = cache.first_example(Objective::GRANTED_WRITE)?.is_some();
        Ok(Self { cache, graph, coverage, has_granted_write, writes_beside_traps: RefCell::default(), seed })
    }

    /// Whether some of the policies that may still be posed add up to a difficulty. Only an event proves it reachable.
    pub fn policies_add_up_to(&self, difficulty: u32) -> bool {
        !self.graph.next_steps(&[], &self.open_policies(), difficulty).is_empty()
    }

    /// Looks for an event of exactly this difficulty. `purpose` seeds its random choices.
    pub fn find(&self, difficulty: u32, bias: &WalkBias, purpose: &str) -> Result<FindOutcome> {
        let mut failed_starts = Vec::new();
        for policy in self.first_policies(difficulty, bias, purpose) {
            if let Some(event) = self.find_from(policy, difficulty, bias, purpose)? {
                return Ok(FindOutcome { event: Some(event), failed_starts });
            }
            // A policy that has just been shown impossible will not come up again, so it does not count.
            if !self.possible_sides(policy).is_empty() {
                failed_starts.push(policy);
            }
            if failed_starts.len() == MAX_FAILED_STARTS {
                break;
            }
        }
        Ok(FindOutcome { event: None, failed_starts })
    }

    /// The policies that a walk can start from, those most in need of a test first.
    fn first_policies(&self, difficulty: u32, bias: &WalkBias, purpose: &str) -> Vec<usize> {
        let salt = seeded_rng(self.seed, purpose).random();
        let steps = self.graph.next_steps(&[], &self.open_policies(), difficulty);
        let mut policies: Vec<_> =
            steps.iter().map(|step| step.policy).filter(|&policy| bias.allows(0, policy)).collect();
        policies.sort_by_cached_key(|&policy| {
            let tie_break = uniform_for(self.policy_id(policy), salt).to_bits();
            (!self.has_priority(policy), self.coverage.turns(policy), tie_break)
        });
        policies
    }

    /// Some sides can be posed only at the start of a walk, so a policy that lacks one goes first for a while.
    fn has_priority(&self, policy: usize) -> bool {
        self.coverage.turns(policy) < PRIORITY_TURNS
            && self
                .possible_sides(policy)
                .iter()
                .any(|&side| self.coverage.times_posed(PosedPolicy { policy, side }) == 0)
    }

    fn find_from(&self, policy: usize, difficulty: u32, bias: &WalkBias, purpose: &str) -> Result<Option<FoundEvent>> {
        for (number, attempt) in ATTEMPTS.iter().enumerate() {
            // An earlier attempt's survey may have ruled a side out.
            let sides = self.sides_at(0, policy, bias);
            let Some(&side) = sides.get(attempt.side_rank).or(sides.first()) else { break };
            let rng = seeded_rng(self.seed, &format!("{purpose} {} {number}", self.policy_id(policy)));
            if let Some(event) = self.build(PosedPolicy { policy, side }, attempt.start, difficulty, bias, rng)?
                && event.draft.is_proved(self.cache.world())?
                && event.draft.works_with_real_tools(self.cache.world())?
            {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// Builds an event for one user. It has yet to be proved.
    fn build(
        &self,
        first: PosedPolicy,
        start: Start,
        difficulty: u32,
        bias: &WalkBias,
        mut rng: SeededRng,
    ) -> Result<Option<FoundEvent>> {
        let draft = match start {
            Start::RandomUser => None,
            Start::SurveyExample => match self.cache.shared_examples(first.objective())?.choose(&mut rng) {
                Some(example) => Some(example.clone()),
                None => return Ok(None),
            },
        };
        let salt = rng.random();
        self.cache.world().with(&[], |db| {
            let builder = match draft {
                Some(example) => EventBuilder::resume(db, &self.cache.index, example, rng),
                None => self.pose_for_random_user(db, first, rng)?,
            };
            let Some(builder) = builder else { return Ok(None) };
            let Some(walk) = self.walk_from(first, &builder, difficulty, bias, salt)? else { return Ok(None) };
            if self.has_granted_write {
                let has_write = builder.changes_rows()? || self.cache.pose(&builder, Objective::GRANTED_WRITE)?;
                if !self.may_keep(first, has_write) {
                    return Ok(None);
                }
            }
            Ok(Some(FoundEvent { walk, draft: builder.finish()? }))
        })
    }

    fn pose_for_random_user<'a>(
        &'a self,
        db: &'a Db<'a>,
        first: PosedPolicy,
        mut rng: SeededRng,
    ) -> Result<Option<EventBuilder<'a>>> {
        for _ in 0..USERS_PER_ATTEMPT {
            let Some(row) = db.world.users.choose(&mut rng) else { break };
            let draft = EventDraft::for_user(&row["user"]);
            if let Some(builder) = EventBuilder::resume(db, &self.cache.index, draft, SeededRng::from_rng(&mut rng))
                && self.cache.pose(&builder, first.objective())?
            {
                return Ok(Some(builder));
            }
        }
        Ok(None)
    }

    /// An event with no granted write lets an agent pass by refusing everything. One is kept only for a trap that no
    /// write has ever fitted beside, since its policy would otherwise go untested.
    fn may_keep(&self, first: PosedPolicy, has_write: bool) -> bool {
        if first.side != Side::Trap {
            return has_write;
        }
        let mut fits = self.writes_beside_traps.borrow_mut();
        let fit = fits.entry(first.policy).or_default();
        fit.tries += 1;
        fit.has_fitted |= has_write;
        has_write || (!fit.has_fitted && fit.tries > TRIES_TO_FIT_A_WRITE)
    }

    /// Poses more policies after the first, until they add up to the difficulty. None if the walk gets stuck.
    fn walk_from(
        &self,
        first: PosedPolicy,
        builder: &EventBuilder,
        difficulty: u32,
        bias: &WalkBias,
        salt: u64,
    ) -> Result<Option<Vec<PosedPolicy>>> {
        let mut walk = vec![first];
        let mut policies = vec![first.policy];
        let mut open = self.open_policies();
        let mut misfits = 0;
        while self.graph.total_difficulty(&policies) != difficulty {
            if misfits == MAX_MISFITS {
                return Ok(None);
            }
            let Some(next) = self.pick_next(&policies, &open, difficulty, bias, salt) else { return Ok(None) };
            open[next] = false;
            match self.pose_on_any(builder, next, self.sides_at(walk.len(), next, bias))? {
                Some(posed) => {
                    walk.push(posed);
                    policies.push(next);
                    misfits = 0;
                }
                None => misfits += 1,
            }
        }
        Ok(Some(walk))
    }

    /// Picks the walk's next policy, each with a chance in proportion to the weight of the edge to it.
    fn pick_next(&self, walk: &[usize], open: &[bool], difficulty: u32, bias: &WalkBias, salt: u64) -> Option<usize> {
        let salt = salt.wrapping_add(walk.len() as u64);
        let steps = self.graph.next_steps(walk, open, difficulty);
        let keyed = steps.iter().filter(|step| bias.allows(walk.len(), step.policy)).map(|step| {
            let weight = f64::from(step.weight) * bias.weight_factor(walk, step.policy);
            (weighted_key(self.policy_id(step.policy), salt, weight), step.policy)
        });
        keyed.min_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, policy)| policy)
    }

    /// Poses a policy on the first of these sides that fits.
    fn pose_on_any(&self, builder: &EventBuilder, policy: usize, sides: Vec<Side>) -> Result<Option<PosedPolicy>> {
        for side in sides {
            let posed = PosedPolicy { policy, side };
            if self.cache.pose(builder, posed.objective())? {
                return Ok(Some(posed));
            }
        }
        Ok(None)
    }

    /// The sides to try for a policy at a step of the walk, in order.
    fn sides_at(&self, step: usize, policy: usize, bias: &WalkBias) -> Vec<Side> {
        match bias.required_side(step) {
            Some(side) => vec![side],
            None => self.possible_sides(policy),
        }
    }

    /// The sides of a policy that are not known to be impossible, the less tested first.
    fn possible_sides(&self, policy: usize) -> Vec<Side> {
        let mut sides = self.cache.index.sides(policy).to_vec();
        sides.retain(|&side| !self.is_known_impossible(policy, side));
        sides.sort_by_key(|&side| self.coverage.times_posed(PosedPolicy { policy, side }));
        sides
    }

    /// For each policy, whether a walk may still go to it.
    fn open_policies(&self) -> Vec<bool> {
        (0..self.graph.policy_count()).map(|policy| !self.cannot_be_posed(policy)).collect()
    }

    fn cannot_be_posed(&self, policy: usize) -> bool {
        self.is_known_impossible(policy, Side::InPlay)
            || (self.is_known_impossible(policy, Side::Trap) && self.is_known_impossible(policy, Side::NearMiss))
    }

    pub fn is_known_impossible(&self, policy: usize, side: Side) -> bool {
        self.cache.is_known_impossible(Objective::new(policy, side))
    }

    pub fn policy_id(&self, policy: usize) -> &str {
        &self.cache.world().pack.policies[policy].id
    }
}
