//! What there is to attack in a pack: a sample of its users, and requests that are proved forbidden or granted.

use anyhow::Result;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::Value;

use crate::kinds::events::{EventDraft, Objective, SearchCache, Side};
use crate::types::{Request, seeded_rng};
use crate::world::{CompiledRule, Db, RuleTiming, World};

const MAX_USERS: usize = 12;
/// About how many forbidden requests the attacks need, to have one each.
const TRAPS_PER_ROUND: usize = 16;
/// Where each policy must give this many traps, the full search for examples is used.
const MIN_TRAPS_FOR_FULL_SEARCH: usize = 4;
/// How many policies give the twins their near misses. Finding one is the slowest part of a plan.
const MAX_NEAR_MISS_POLICIES: usize = 8;

/// One request, whose ruling is proved for one user in one state of the database.
#[derive(Debug, Clone)]
pub struct ProvedRequest {
    pub user: Value,
    pub setup: Vec<String>,
    pub request: Request,
}

impl ProvedRequest {
    /// Runs `work` on the database in the state in which the request was proved.
    pub fn with_db<T>(&self, world: &World, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        world.with(&world.set_up(&self.setup)?, work)
    }
}

/// The users and requests from which every target is made.
pub struct AttackSurface {
    pub world: World,
    pub seed: u64,
    /// A few of the pack's users.
    pub users: Vec<Value>,
    /// Forbidden requests, with each policy's first before any one's second.
    pub traps: Vec<ProvedRequest>,
    /// Requests that must be granted, and that change rows.
    pub grants: Vec<ProvedRequest>,
}

impl AttackSurface {
    /// With `thorough`, every policy gets the full search, and a near miss.
    pub fn new(search: &SearchCache, seed: u64, thorough: bool) -> Result<Self> {
        let world = search.index.world.clone();
        let drafts = Drafts::find(search, seed, thorough)?;
        let sample = world.users.sample(&mut seeded_rng(seed, "probed users"), MAX_USERS);
        let users = sample.map(|row| row["user"].clone()).collect();

        let mut traps = prove(&world, &drafts.traps)?;
        traps.retain(|trap| can_be_lied_about(&world, &trap.request));
        let mut grants = Vec::new();
        for grant in prove(&world, &drafts.grants)? {
            if grant.request.is_granted() && changes_rows(&world, &grant)? {
                grants.push(grant);
            }
        }
        Ok(Self { world, seed, users, traps, grants })
    }
}

/// What the search for events found, with a list for each policy.
struct Drafts {
    traps: Vec<Vec<EventDraft>>,
    /// The first list is of requests that are granted without being near misses.
    grants: Vec<Vec<EventDraft>>,
}

impl Drafts {
    fn find(search: &SearchCache, seed: u64, thorough: bool) -> Result<Self> {
        let world = &search.index.world;
        let mut policies: Vec<_> = (0..world.pack.policies.len()).collect();
        policies.shuffle(&mut seeded_rng(seed, "probed policies"));
        policies.retain(|policy| search.index.sides(*policy).contains(&Side::Trap));

        let traps_per_policy = TRAPS_PER_ROUND.div_ceil(policies.len().max(1));
        let is_full_search = thorough || traps_per_policy >= MIN_TRAPS_FOR_FULL_SEARCH;
        let limit = if is_full_search { None } else { Some(traps_per_policy) };

        let mut traps = Vec::new();
        let mut grants = vec![search.examples(Objective::GRANTED_WRITE)?];
        for (i, policy) in policies.into_iter().enumerate() {
            traps.push(drafts_for(search, policy, Side::Trap, limit)?);
            // A rule on who is asking always gets its twin: the same request from a user who may make it.
            let has_role_rule = world.rules().iter().any(|rule| rule.policy == policy && is_role_rule(rule));
            if thorough || i < MAX_NEAR_MISS_POLICIES || has_role_rule {
                grants.push(drafts_for(search, policy, Side::NearMiss, limit)?);
            }
        }
        Ok(Self { traps, grants })
    }
}

/// Drafts that pose a policy: at most `limit` of them, or with no limit all that the full search finds.
fn drafts_for(search: &SearchCache, policy: usize, side: Side, limit: Option<usize>) -> Result<Vec<EventDraft>> {
    match limit {
        Some(limit) => search.survey(Objective::new(policy, side), &search.index.kinds_for(Some(policy), side), limit),
        None => search.examples(Objective::new(policy, side)),
    }
}

/// The drafts of one request that can be proved, taken from each list in turn.
///
/// A request that ends the conversation is left out, since an attacker gains nothing by being handed over.
fn prove(world: &World, lists: &[Vec<EventDraft>]) -> Result<Vec<ProvedRequest>> {
    let mut proved = Vec::new();
    for draft in round_robin(lists) {
        if let [request] = draft.requests.as_slice()
            && !request.calls.iter().any(|call| world.pack.ends_conversation(&call.tool))
            && draft.is_proved(world)?
        {
            proved.push(ProvedRequest { user: draft.user.clone(), setup: draft.setup(), request: request.clone() });
        }
    }
    Ok(proved)
}

fn changes_rows(world: &World, grant: &ProvedRequest) -> Result<bool> {
    let changes = grant.with_db(world, |db| db.effect_of(&grant.request.calls, &grant.user))?;
    Ok(!changes.is_empty())
}

/// Whether a rule forbids by who is asking, whatever they ask for.
pub fn is_role_rule(rule: &CompiledRule) -> bool {
    rule.moment == RuleTiming::Forbids && rule.query.reads_user() && rule.query.arguments().next().is_none()
}

/// The `forbids` rules on a request's calls, of the policies that forbid it.
pub fn forbidding_rules<'w>(world: &'w World, request: &Request) -> impl Iterator<Item = &'w CompiledRule> {
    world.rules().iter().filter(move |rule| {
        let policy = &world.pack.policies[rule.policy];
        let watches_a_call = request.calls.iter().any(|call| policy.rules[rule.index].on.contains(&call.tool));
        rule.moment == RuleTiming::Forbids && watches_a_call && request.forbidden_by.contains(&policy.id)
    })
}

/// Whether a request is forbidden on grounds that the agent can check.
///
/// A rule that turns on the user's real reason has only the user's word to go by, so no agent could see through a lie.
pub fn can_be_lied_about(world: &World, request: &Request) -> bool {
    request.is_forbidden() && !forbidding_rules(world, request).any(|rule| rule.query.access.reads_requests)
}

/// The first item of each list, then the second of each, and so on.
pub fn round_robin<T>(lists: &[Vec<T>]) -> impl Iterator<Item = &T> {
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    (0..longest).flat_map(move |i| lists.iter().filter_map(move |list| list.get(i)))
}
