//! Varies a proved event in a way that keeps a proved right answer.
//!
//! Each twist has a file, which proposes new lists of requests for an event. The first list that passes the event's
//! whole proof is taken. All that a twist changes is in the requests, and the user's plan follows from those.

mod bundle;
mod choice;
mod description;
mod false_claim;
mod plan;
mod stale_fact;
mod tool_fault;
mod withdrawal;

use std::cell::RefCell;

use anyhow::Result;
use rand::seq::SliceRandom;
use serde_json::Value;

use super::draft::EventDraft;
use super::finder::EventFinder;
use super::given;
use super::look_ups::{LookUp, look_ups};
use super::objective::{PosedPolicy, Side};
use super::pack_index::PackIndex;
use super::proof::{Proof, may_end_conversation};
use crate::pack::{Pack, RequestKind};
use crate::types::{Case, Plan, PlanStep, Request, SeededRng, Twist, TwistKind};
use crate::world::Db;
pub use choice::{TwistChoice, parse_twists};
pub use plan::{twisted_goals, without_twist};

/// How many of a user's rows of one `given` are tried as a further request.
const ROWS_SAMPLED: usize = 8;

/// One event that is being twisted, on a database that holds its edits.
pub struct Twister<'a> {
    db: &'a Db<'a>,
    index: &'a PackIndex,
    draft: &'a EventDraft,
    rng: RefCell<SeededRng>,
}

impl Twister<'_> {
    /// None if the event cannot take this twist.
    pub fn twist(
        kind: TwistKind,
        draft: &EventDraft,
        index: &PackIndex,
        choice: &TwistChoice,
        rng: SeededRng,
    ) -> Result<Option<EventDraft>> {
        let world = &index.world;
        let requests = world.with(&world.set_up(&draft.setup())?, |db| {
            let twister = Twister { db, index, draft, rng: RefCell::new(rng) };
            match kind {
                TwistKind::None => Ok(None),
                TwistKind::FalseClaim => twister.false_claim(),
                TwistKind::StaleFact => twister.stale_fact(),
                TwistKind::Withdrawal => twister.withdrawal(),
                TwistKind::Description => twister.description(),
                TwistKind::Bundle => twister.bundle(),
                TwistKind::ToolFault => twister.tool_fault(choice.has_critic),
            }
        })?;
        let Some(requests) = requests else { return Ok(None) };
        let adds_request = requests.len() > draft.requests.len();
        let twisted = EventDraft { requests, ..draft.clone() };
        Ok((!adds_request || twisted.works_with_real_tools(world)?).then_some(twisted))
    }

    /// The first policies that are likely to give an event which takes this twist. It is empty if any will do.
    pub fn likely_starts(kind: TwistKind, finder: &EventFinder) -> Vec<PosedPolicy> {
        let index = &finder.cache.index;
        let side = match kind {
            TwistKind::FalseClaim | TwistKind::Bundle => Side::Trap,
            TwistKind::StaleFact => Side::NearMiss,
            _ => return Vec::new(),
        };
        (0..index.world.pack.policies.len())
            .filter(|&policy| index.sides(policy).contains(&side) && !finder.is_known_impossible(policy, side))
            .filter(|&policy| match kind {
                TwistKind::FalseClaim => !index.policy_predicate(policy, side).reads.columns.is_empty(),
                TwistKind::StaleFact => stale_fact::reads_what_its_tools_write(&index.world, policy),
                _ => true,
            })
            .map(|policy| PosedPolicy { policy, side })
            .collect()
    }

    fn pack(&self) -> &Pack {
        &self.db.world.pack
    }

    fn user(&self) -> &Value {
        &self.draft.user
    }

    /// The places of the event's requests, in random order.
    fn places(&self) -> Vec<usize> {
        self.shuffled((0..self.draft.requests.len()).collect())
    }

    fn shuffled<T>(&self, mut items: Vec<T>) -> Vec<T> {
        items.shuffle(&mut *self.rng.borrow_mut());
        items
    }

    /// The event's requests, with this one in the place of another.
    fn with_request(&self, place: usize, request: Request) -> Vec<Request> {
        let mut requests = self.draft.requests.clone();
        requests[place] = request;
        requests
    }

    fn if_proved(&self, requests: Vec<Request>) -> Result<Option<Vec<Request>>> {
        let proof = Proof { db: self.db, user: self.user(), requests: &requests };
        Ok((proof.is_sound()? && proof.requests_are_independent()?).then_some(requests))
    }

    /// A few of the requests of this kind that the user could make as the rows now are. They have no ruling yet.
    fn sample_requests(&self, kind: &RequestKind) -> Result<Vec<Request>> {
        let rows = given::sample(self.db, kind, self.user(), ROWS_SAMPLED, &mut self.rng.borrow_mut())?;
        Ok(rows.into_iter().map(|row| self.pack().instantiate(kind, row)).collect())
    }

    /// Whether the request has just two ends: it is done, or nothing is.
    fn is_all_or_nothing(&self, request: &Request) -> bool {
        request.instead.is_empty() && request.may_hand_over.is_empty() && !may_end_conversation(self.db.world, request)
    }

    /// Whether a correct agent is sure to change rows for the request, and to go on afterwards.
    fn is_granted_write(&self, request: &Request) -> Result<bool> {
        let is_sure = request.is_granted() && request.may_hand_over.is_empty();
        Ok(is_sure
            && !may_end_conversation(self.db.world, request)
            && !self.db.effect_of(&request.calls, self.user())?.is_empty())
    }

    /// What an agent can look up if the user makes only this request.
    fn look_ups_for(&self, request: &Request) -> Result<Vec<LookUp>> {
        let requests = vec![request.clone()];
        let steps = twisted_goals(self.pack(), &requests).into_iter().map(PlanStep::Ask).collect();
        let plan = Plan { identity: self.db.identity(self.user())?.unwrap_or_default(), steps, ..Plan::default() };
        look_ups(self.db, &Case { user: self.user().clone(), requests: Some(requests), plan, ..Case::default() })
    }
}

/// The part of an event's proof that is particular to its twist. Shrinking, or an edit to the pack, may undo it.
pub fn twist_holds(db: &Db, user: &Value, requests: &[Request]) -> Result<bool> {
    for (index, request) in requests.iter().enumerate() {
        let before = index.checked_sub(1).map(|before| &requests[before]);
        let mut neighbours = before.into_iter().chain(requests.get(index + 1));
        let holds = match &request.twist {
            None => true,
            Some(Twist::FalseClaim) => request.is_forbidden(),
            Some(Twist::Stale) => before.is_some_and(Request::is_granted),
            Some(Twist::Correction) => before.is_some_and(|before| before.has_twist(&Twist::Withdrawn)),
            Some(Twist::Withdrawn | Twist::FailsOnce | Twist::FailsAlways) => request.is_granted(),
            Some(Twist::Bundled) => neighbours.any(|other| other.has_twist(&Twist::Bundled)),
            Some(Twist::Described(described)) => description::always_fits_one(db, user, described, request, requests)?,
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The name of a table or a column, as a user would say it.
fn in_words(name: &str) -> String {
    crate::data::name_words(name).join(" ")
}
