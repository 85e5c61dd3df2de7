//! Builds one event, a request at a time, on a database that holds the event's edits.
//!
//! To pose a policy, `pose` samples a few of the user's rows of `given` as candidates. `edge` moves a candidate to the
//! edge of the policy's rule, by asking for more or less or by changing rows. `admit` has the last word: it adds the
//! request only if its ruling is the wanted one, and the requests that are already there keep theirs. Whatever fails is
//! undone.

mod admit;
mod edge;
mod pose;

use std::cell::{Cell, RefCell};
use std::slice;

use anyhow::Result;
use rand::seq::SliceRandom;
use serde_json::Value;

use super::draft::{EventDraft, PinnedEdge};
use super::given;
use super::objective::{Objective, PosedPolicy, Side};
use super::pack_index::PackIndex;
use super::proof::{Proof, may_end_conversation};
use super::ruling;
use crate::pack::{Pack, RequestKind};
use crate::rows::{Editor, Effort};
use crate::types::{Request, Row, SeededRng};
use crate::world::Db;

/// What to pose, and how hard to try.
#[derive(Debug, Clone, Copy)]
pub struct PoseOptions {
    pub objective: Objective,
    /// How hard to look for an edge and make rows.
    pub effort: Effort,
    /// Whether other policies may forbid the request too.
    pub allows_other_forbidders: bool,
    /// Whether edits may go against what always holds in the pack's rows.
    pub allows_surprises: bool,
}

impl PoseOptions {
    /// Options that allow neither other forbidders nor surprises.
    pub fn strict(objective: Objective, effort: Effort) -> Self {
        Self { objective, effort, allows_other_forbidders: false, allows_surprises: false }
    }

    fn side(self) -> Side {
        self.objective.side
    }

    /// The policy to pose and its side, unless any granted request will do.
    fn posed(self) -> Option<PosedPolicy> {
        Some(PosedPolicy { policy: self.objective.policy?, side: self.side() })
    }
}

/// A row of `given` that is being tried as a request.
struct Candidate<'a> {
    kind: &'a RequestKind,
    row: Row,
    /// Its place among the event's requests, if it is there already and is to pose one more policy.
    existing: Option<usize>,
}

/// An `EventDraft` that is open for more requests.
///
/// The fields are cells because a search for rows calls back into the builder, to ask the rules and to admit a request.
pub struct EventBuilder<'a> {
    editor: Editor<'a>,
    index: &'a PackIndex,
    user: Value,
    requests: RefCell<Vec<Request>>,
    pinned_edges: RefCell<Vec<PinnedEdge>>,
    rng: RefCell<SeededRng>,
    /// How many more times the searches for the current request may evaluate a predicate.
    budget: Cell<usize>,
}

impl<'a> EventBuilder<'a> {
    /// Makes a draft's edits, to go on from there. None if the database refuses one.
    pub fn resume(db: &'a Db<'a>, index: &'a PackIndex, draft: EventDraft, rng: SeededRng) -> Option<Self> {
        let editor = Editor::new(db);
        for edit in draft.edits {
            if !editor.apply(edit) {
                return None;
            }
        }
        Some(Self {
            editor,
            index,
            user: draft.user,
            requests: RefCell::new(draft.requests),
            pinned_edges: RefCell::new(draft.pinned_edges),
            rng: RefCell::new(rng),
            budget: Cell::new(0),
        })
    }

    /// The event as it stands.
    pub fn draft(&self) -> EventDraft {
        EventDraft {
            user: self.user.clone(),
            edits: self.editor.edits(),
            requests: self.requests.borrow().clone(),
            pinned_edges: self.pinned_edges.borrow().clone(),
        }
    }

    /// The event, with its requests in the order in which they are asked.
    pub fn finish(&self) -> Result<EventDraft> {
        let mut draft = self.draft();
        self.shuffle(&mut draft.requests);
        // Where an agent can end the conversation on a forbidden request, some write must be owed before it does.
        if self.pack().tools.iter().any(|tool| tool.ends)
            && let Some(write) = self.first_granted_write(&draft.requests)?
        {
            draft.requests.swap(0, write);
        }
        draft.requests.sort_by_key(|request| self.may_end_conversation(request));
        Ok(draft)
    }

    /// The first request that is sure to change rows and cannot end the conversation.
    fn first_granted_write(&self, requests: &[Request]) -> Result<Option<usize>> {
        for (index, request) in requests.iter().enumerate() {
            if !self.may_end_conversation(request) && self.proof(slice::from_ref(request)).changes_rows()? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Whether a correct agent is sure to change some row.
    pub fn changes_rows(&self) -> Result<bool> {
        self.proof(&self.requests.borrow()).changes_rows()
    }

    pub fn has_request_of(&self, kind: &RequestKind) -> bool {
        self.requests.borrow().iter().any(|request| request.id == kind.id)
    }

    /// Shuffles with the event's own random numbers.
    pub fn shuffle<T>(&self, items: &mut [T]) {
        items.shuffle(&mut *self.rng.borrow_mut());
    }

    fn db(&self) -> &'a Db<'a> {
        self.editor.db
    }

    fn pack(&self) -> &'a Pack {
        &self.db().world.pack
    }

    fn proof<'p>(&'p self, requests: &'p [Request]) -> Proof<'p> {
        Proof { db: self.db(), user: &self.user, requests }
    }

    fn may_end_conversation(&self, request: &Request) -> bool {
        may_end_conversation(self.db().world, request)
    }

    /// Whether a policy's rules fire on the request that a row of `given` makes.
    fn fires(&self, posed: PosedPolicy, kind: &RequestKind, row: &Row) -> Result<bool> {
        let question = (posed.policy, posed.side, &kind.id, row, &self.user);
        self.db().remembered(question, |_| true, || self.run_rules_of(posed, kind, row.clone()))
    }

    fn run_rules_of(&self, posed: PosedPolicy, kind: &RequestKind, row: Row) -> Result<bool> {
        let request = self.pack().instantiate(kind, row);
        let fires_now = ruling::fires(self.db(), &self.user, posed, &request)?;
        if fires_now != posed.side.rule_fires() {
            return Ok(fires_now);
        }
        // Under a real clock a request is on the wanted side only if it stays there, which puts a margin at its edge.
        Ok(self.db().after_margin(|| ruling::fires(self.db(), &self.user, posed, &request))?.unwrap_or(fires_now))
    }

    /// The same, on what the row has become since the database was changed. None if it is no longer offered.
    fn fires_after_edits(&self, posed: PosedPolicy, kind: &RequestKind, row: &Row) -> Result<Option<bool>> {
        let Some(row) = given::refresh(self.db(), kind, row)? else { return Ok(None) };
        Ok(Some(self.fires(posed, kind, &row)?))
    }
}
