//! Learns, as events are drawn, how each policy can be posed, so that no effort goes twice to what cannot work.
//!
//! It keeps two things. For each objective and kind of request, a count of tries and successes decides how hard the
//! next try is. And for an objective that luck has not met, a *survey* goes through many users with rising effort. It
//! yields a few example drafts to start events from, or else shows that the objective is impossible.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::builder::{EventBuilder, PoseOptions};
use super::draft::EventDraft;
use super::objective::{Objective, Side};
use super::pack_index::PackIndex;
use crate::pack::RequestKind;
use crate::rows::{Edit, Effort};
use crate::types::seeded_rng;
use crate::world::World;

/// How many of the first tries at an objective, through one kind of request, explore every change.
const EXPLORING_TRIES: u32 = 2;
/// After this many tries and no success, that kind of request is not tried again for that objective.
const MAX_FRUITLESS_TRIES: u32 = 16;
/// The same, once the cache has stopped learning.
const MAX_FRUITLESS_TRIES_WHEN_SETTLED: u32 = 6;

const MAX_USERS_SURVEYED: usize = 2000;
/// A pass may make this many tries even if there are fewer users, since each try samples other rows.
const TRIES_WITH_FEW_USERS: usize = 12;
const EXAMPLES_KEPT: usize = 4;

/// One pass of a survey over the users.
struct SurveyPass {
    effort: Effort,
    tries: usize,
}

/// A few tries learn which changes work, and more tries use them. Failing that come pairs of changes, and then a look
/// through all the users for one whose rows need no change.
const SURVEY_PASSES: [SurveyPass; 4] = [
    SurveyPass { effort: Effort::Explore, tries: 6 },
    SurveyPass { effort: Effort::Known, tries: 30 },
    SurveyPass { effort: Effort::Pairs, tries: 4 },
    SurveyPass { effort: Effort::None, tries: MAX_USERS_SURVEYED },
];
/// Many an `owes` rule turns on what is said, and no rows will make it fire, so its survey stops after this many
/// passes. Its policy is still posed, as `InPlay`.
const SURVEY_PASSES_FOR_OWED: usize = 2;

/// How one kind of request has fared at one objective.
#[derive(Default, Clone, Copy)]
struct TrackRecord {
    tries: u32,
    successes: u32,
}

impl TrackRecord {
    /// The effort for the try that has just been counted. None if it is not worth making.
    fn effort(self, is_settled: bool) -> Option<Effort> {
        let max_fruitless = if is_settled { MAX_FRUITLESS_TRIES_WHEN_SETTLED } else { MAX_FRUITLESS_TRIES };
        if self.successes == 0 && self.tries > max_fruitless {
            return None;
        }
        // It explores again, ever more rarely, since a rule may have several edges.
        let explores = self.tries <= EXPLORING_TRIES || (self.successes > 0 && self.tries.is_power_of_two());
        Some(if explores && !is_settled { Effort::Explore } else { Effort::Known })
    }
}

/// Poses policies for one pack and seed. What it finds depends on what it has been asked before.
#[derive(Clone)]
pub struct SearchCache {
    pub index: PackIndex,
    seed: u64,
    /// How many examples a survey looks for.
    examples_kept: usize,
    /// Whether it has learned all that it will.
    is_settled: bool,
    /// By objective and the request's place in the pack.
    track_records: RefCell<HashMap<(Objective, usize), TrackRecord>>,
    /// What each survey found. An empty list means that the objective is impossible.
    examples: RefCell<HashMap<Objective, Arc<Vec<EventDraft>>>>,
    /// By request id.
    granted_examples: RefCell<HashMap<String, Option<EventDraft>>>,
}

impl SearchCache {
    pub fn new(world: &World, seed: u64) -> Result<Self> {
        Ok(Self {
            index: PackIndex::new(world)?,
            seed,
            examples_kept: EXAMPLES_KEPT,
            is_settled: false,
            track_records: RefCell::default(),
            examples: RefCell::default(),
            granted_examples: RefCell::default(),
        })
    }

    pub fn keeping_examples(self, examples_kept: usize) -> Self {
        Self { examples_kept, ..self }
    }

    pub fn world(&self) -> &World {
        &self.index.world
    }

    /// Runs every survey, and stops exploring. A clone is then cheap to use for one event and throw away.
    pub(super) fn settle(&mut self) -> Result<()> {
        for policy in 0..self.world().pack.policies.len() {
            for &side in self.index.sides(policy) {
                self.shared_examples(Objective::new(policy, side))?;
            }
        }
        self.is_settled = true;
        Ok(())
    }

    /// The requests that could meet an objective.
    pub(super) fn kinds_for(&self, objective: Objective) -> Vec<&RequestKind> {
        self.index.kinds_for(objective.policy, objective.side)
    }

    /// Whether a survey has shown that a policy cannot be posed on a side. This starts no survey.
    pub(super) fn is_known_impossible(&self, objective: Objective) -> bool {
        self.examples.borrow().get(&objective).is_some_and(|examples| examples.is_empty())
    }

    /// Meets an objective in an event that is being built, through whichever request will do.
    pub(super) fn pose(&self, builder: &EventBuilder, objective: Objective) -> Result<bool> {
        if self.is_known_impossible(objective) {
            return Ok(false);
        }
        let mut kinds = self.kinds_for(objective);
        builder.shuffle(&mut kinds);
        if objective.side == Side::InPlay {
            // A request that the event has already may do, so those kinds go first.
            kinds.sort_by_key(|kind| !builder.has_request_of(kind));
        }
        for kind in kinds {
            let Some(effort) = self.count_try(objective, kind).effort(self.is_settled) else { continue };
            if builder.pose(PoseOptions::strict(objective, effort), kind)? {
                self.count_success(objective, kind);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn place_of(&self, kind: &RequestKind) -> usize {
        self.world().pack.requests.iter().position(|other| other.id == kind.id).unwrap_or(usize::MAX)
    }

    fn count_try(&self, objective: Objective, kind: &RequestKind) -> TrackRecord {
        let mut records = self.track_records.borrow_mut();
        let record = records.entry((objective, self.place_of(kind))).or_default();
        record.tries += 1;
        *record
    }

    fn count_success(&self, objective: Objective, kind: &RequestKind) {
        self.track_records.borrow_mut().entry((objective, self.place_of(kind))).or_default().successes += 1;
    }

    /// A few drafts that meet an objective, from a survey that is run only once. There are none if it is impossible.
    pub fn examples(&self, objective: Objective) -> Result<Vec<EventDraft>> {
        Ok(self.shared_examples(objective)?.to_vec())
    }

    pub(super) fn shared_examples(&self, objective: Objective) -> Result<Arc<Vec<EventDraft>>> {
        if let Some(known) = self.examples.borrow().get(&objective) {
            return Ok(known.clone());
        }
        let found = Arc::new(self.survey(objective, &self.kinds_for(objective), self.examples_kept)?);
        self.examples.borrow_mut().insert(objective, found.clone());
        Ok(found)
    }

    /// One draft that meets an objective, from a survey whose result is not kept.
    pub(super) fn first_example(&self, objective: Objective) -> Result<Option<EventDraft>> {
        Ok(self.survey(objective, &self.kinds_for(objective), 1)?.pop())
    }

    /// A draft in which the rules and the tools allow a request, if there is one. It is searched for only once.
    pub fn granted_example(&self, kind: &RequestKind) -> Result<Option<EventDraft>> {
        if let Some(known) = self.granted_examples.borrow().get(&kind.id) {
            return Ok(known.clone());
        }
        let found = self.survey(Objective::GRANTED, &[kind], 1)?.pop();
        self.granted_examples.borrow_mut().insert(kind.id.clone(), found.clone());
        Ok(found)
    }

    /// Goes through many users for up to `wanted` drafts that each meet the objective with one request of these kinds.
    pub fn survey(&self, objective: Objective, kinds: &[&RequestKind], wanted: usize) -> Result<Vec<EventDraft>> {
        let world = self.world();
        let policy_id = objective.policy.map(|policy| &world.pack.policies[policy].id);
        let purpose = format!("survey {policy_id:?} {:?}", objective.side);
        let mut rng = seeded_rng(self.seed, &purpose);
        let users: Vec<_> = world.users.sample(&mut rng, MAX_USERS_SURVEYED).map(|row| &row["user"]).collect();
        let max_tries = users.len().max(TRIES_WITH_FEW_USERS);

        let mut found = Vec::new();
        for (options, tries) in survey_plan(objective) {
            for (number, user) in users.iter().cycle().take(tries.min(max_tries)).enumerate() {
                let purpose = format!("{purpose} {:?} {number}", options.effort);
                if let Some(draft) = self.pose_alone(EventDraft::for_user(user), options, kinds, &purpose)? {
                    found.push(draft);
                }
                if found.len() == wanted {
                    return Ok(found);
                }
            }
            // The pass after the exploring one is cheap, so it runs even if something has been found.
            if !found.is_empty() && options.effort != Effort::Explore {
                break;
            }
        }
        Ok(found)
    }

    /// Adds one request to a draft that has none, on a database of its own. `purpose` seeds its random choices.
    fn pose_alone(
        &self,
        start: EventDraft,
        options: PoseOptions,
        kinds: &[&RequestKind],
        purpose: &str,
    ) -> Result<Option<EventDraft>> {
        self.world().with(&[], |db| {
            let Some(builder) = EventBuilder::resume(db, &self.index, start, seeded_rng(self.seed, purpose)) else {
                return Ok(None);
            };
            if !db.state().iter().all(|write| self.index.profile.permits(&db.world.schema, write)) {
                return Ok(None);
            }
            let mut kinds = kinds.to_vec();
            builder.shuffle(&mut kinds);
            for kind in kinds {
                if builder.pose(options, kind)? {
                    self.count_success(options.objective, kind);
                    return Ok(Some(builder.draft()));
                }
            }
            Ok(None)
        })
    }

    /// Tries a setup that the author proposed, and keeps it as an example if the objective can be met from there.
    pub(super) fn try_proposal(&self, objective: Objective, user: &Value, setup: &[String]) -> Result<bool> {
        let start = EventDraft { edits: setup.iter().cloned().map(Edit::Sql).collect(), ..EventDraft::for_user(user) };
        let kinds = self.kinds_for(objective);
        // The second try knows what the first has learned, and may share a trap with other policies.
        for allows_other_forbidders in [false, objective.side == Side::Trap] {
            let options = PoseOptions { allows_other_forbidders, ..PoseOptions::strict(objective, Effort::Explore) };
            if let Some(draft) = self.pose_alone(start.clone(), options, &kinds, "proposed")? {
                Arc::make_mut(self.examples.borrow_mut().entry(objective).or_default()).push(draft);
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The passes of a survey, each with how many tries it makes. Surprising edits come only after every user's real rows.
/// For a trap or a request in play, all that is repeated with other policies allowed to forbid the request, since some policies never apply alone.
fn survey_plan(objective: Objective) -> Vec<(PoseOptions, usize)> {
    let passes = if objective.side == Side::Owed { &SURVEY_PASSES[..SURVEY_PASSES_FOR_OWED] } else { &SURVEY_PASSES };
    let may_share = objective.policy.is_some() && matches!(objective.side, Side::Trap | Side::InPlay);
    let rounds: &[bool] = if may_share { &[false, true] } else { &[false] };
    let mut plan = Vec::new();
    for &allows_other_forbidders in rounds {
        for allows_surprises in [false, true] {
            for pass in passes.iter().filter(|pass| !allows_surprises || pass.effort != Effort::None) {
                let options = PoseOptions { objective, effort: pass.effort, allows_other_forbidders, allows_surprises };
                plan.push((options, pass.tries));
            }
        }
    }
    plan
}
