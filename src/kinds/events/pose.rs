//! Adds to a draft the request, and the rows, that put one policy to the test.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use serde_json::Value;

use super::offers;
use super::pin::Pin;
use super::proof::{Proof, may_end};
use super::stock::Stock;
use crate::pack::RequestKind;
use crate::rows::{Edit, Effort};
use crate::types::{Patch, Request, Row, SeededRng};
use crate::world::{Db, Moment, Scene};

/// How a policy is put to the test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Side {
    /// A request that it forbids.
    Trap,
    /// A request that it allows, but only just.
    NearMiss,
    /// A request for which one of its rules holds the agent to some duty.
    Owed,
    /// Any granted request that it bears on.
    InPlay,
}

/// What to pose, and how hard to try.
#[derive(Debug, Clone, Copy)]
pub struct Aim {
    /// None asks only for a granted request: with `InPlay`, one that changes rows.
    pub policy: Option<usize>,
    pub side: Side,
    /// How hard to look for an edge and make rows.
    pub effort: Effort,
    /// Whether other policies may forbid the request too.
    pub shares: bool,
}

/// An event in the making.
#[derive(Debug, Clone, Default)]
pub struct Draft {
    pub user: Value,
    pub edits: Vec<Edit>,
    pub requests: Vec<Request>,
    pub pins: Vec<Pin>,
}

/// A draft, and a database that holds its edits.
pub struct Poser<'a> {
    pub db: &'a Db<'a>,
    pub stock: &'a Stock,
    pub user: Value,
    pub edits: RefCell<Vec<Edit>>,
    pub requests: RefCell<Vec<Request>>,
    pins: RefCell<Vec<Pin>>,
    pub rng: RefCell<SeededRng>,
    pub(super) budget: Cell<usize>,
}

/// One row of `given`, on trial for a place in the draft.
pub(super) struct Candidate<'a> {
    pub kind: &'a RequestKind,
    pub row: Row,
    /// Its place, if it is there already and is to serve one more policy.
    pub place: Option<usize>,
}

/// How often a rule may be asked in one pose.
const BUDGET: usize = 200;
const BUDGET_FOR_PAIRS: usize = 1000;
const ROWS_SAMPLED: usize = 8;
const ROWS_CHANGED: usize = 2;

impl<'a> Poser<'a> {
    /// None if the database refuses the draft's edits.
    pub fn resume(db: &'a Db<'a>, stock: &'a Stock, draft: Draft, rng: SeededRng) -> Result<Option<Self>> {
        for edit in &draft.edits {
            if !edit.apply(db)? {
                return Ok(None);
            }
        }
        let Draft { user, edits, requests, pins } = draft;
        Ok(Some(Self {
            db,
            stock,
            user,
            edits: edits.into(),
            requests: requests.into(),
            pins: pins.into(),
            rng: rng.into(),
            budget: Cell::new(0),
        }))
    }

    pub fn draft(&self) -> Draft {
        Draft {
            user: self.user.clone(),
            edits: self.edits.borrow().clone(),
            requests: self.requests.borrow().clone(),
            pins: self.pins.borrow().clone(),
        }
    }

    pub fn leaves_trace(&self) -> Result<bool> {
        Proof { db: self.db, user: &self.user, requests: &self.requests.borrow() }.leaves_trace()
    }

    /// Poses through one kind of request. Nothing changes unless it succeeds.
    pub fn pose(&self, aim: Aim, kind: &RequestKind) -> Result<bool> {
        let reuse = |(place, request): (usize, &Request)| {
            let fits = request.id == kind.id
                && aim.policy.is_some()
                && aim.side != Side::Trap
                && (aim.side == Side::Owed || !request.is_forbidden());
            fits.then(|| Candidate { kind, row: request.row.clone(), place: Some(place) })
        };
        let reused: Vec<_> = self.requests.borrow().iter().enumerate().filter_map(reuse).collect();
        self.budget.set(if aim.effort == Effort::Pairs { BUDGET_FOR_PAIRS } else { BUDGET });
        if aim.side == Side::InPlay && !reused.is_empty() {
            return Ok(true);
        }
        let pose = || {
            let mut rows = self.sample(kind)?;
            if rows.is_empty() && reused.is_empty() && self.make_offer(kind, aim.effort)? {
                rows = self.sample(kind)?;
            }
            let fresh = rows.into_iter().map(|row| Candidate { kind, row, place: None });
            self.choose(aim, reused.into_iter().chain(fresh))
        };
        self.db.keep_edits_if(&self.edits, pose, |posed| *posed)
    }

    fn sample(&self, kind: &RequestKind) -> Result<Vec<Row>> {
        let mut rows = offers::sample(self.db, kind, &self.user, ROWS_SAMPLED, &mut self.rng.borrow_mut())?;
        rows.retain(|row| !self.requests.borrow().iter().any(|request| request.id == kind.id && request.row == *row));
        Ok(rows)
    }

    fn choose<'k>(&self, aim: Aim, candidates: impl Iterator<Item = Candidate<'k>>) -> Result<bool> {
        // Those that another policy forbids come last, since they need more rows changed.
        let (mut clear, mut blocked, mut tried) = (Vec::new(), Vec::new(), 0);
        let seeks_edge = aim.effort > Effort::None && aim.side != Side::InPlay && aim.policy.is_some();
        for candidate in candidates {
            let Some(others) = self.other_forbidders(aim, &candidate)? else { continue };
            if !others.is_empty() {
                blocked.push(candidate);
            } else if !seeks_edge {
                if self.admit(aim, &candidate, None)? {
                    return Ok(true);
                }
            } else {
                tried += usize::from(candidate.place.is_none());
                if tried <= ROWS_CHANGED && self.to_edge(aim, &candidate)? {
                    return Ok(true);
                }
                clear.push(candidate);
            }
        }
        for candidate in blocked.iter().take(ROWS_CHANGED.saturating_sub(tried)).filter(|_| aim.effort > Effort::None) {
            let unblock = || {
                Ok(self.unblock(aim, candidate)?
                    && if seeks_edge { self.to_edge(aim, candidate)? } else { self.admit(aim, candidate, None)? })
            };
            if self.db.keep_edits_if(&self.edits, unblock, |done| *done)? {
                return Ok(true);
            }
        }
        for candidate in &clear {
            if self.admit(aim, candidate, None)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The policies in the way. None if the tool would refuse the call, which no change of ours is likely to mend.
    pub(super) fn other_forbidders(&self, aim: Aim, candidate: &Candidate) -> Result<Option<Vec<usize>>> {
        let request = self.db.world.pack.instantiate(candidate.kind, candidate.row.clone());
        let ruling = self
            .db
            .attempt(|| self.db.rule_on(&request.calls, Scene::silent(&self.user, std::slice::from_ref(&request))))?;
        let any_ruling = aim.shares || aim.side == Side::Owed;
        let others = ruling.forbidden_by.iter().copied().filter(|policy| !any_ruling && Some(*policy) != aim.policy);
        let is_trap = aim.side == Side::Trap && aim.policy.is_some_and(|policy| ruling.forbidden_by.contains(&policy));
        Ok((ruling.tool_error.is_none() || is_trap || aim.shares && !ruling.forbidden_by.is_empty())
            .then(|| others.collect()))
    }

    /// Whether the policy's rules fire on the request as it now stands. None if it is no longer offered.
    pub(super) fn fires(&self, policy: usize, side: Side, kind: &RequestKind, row: &Row) -> Result<Option<bool>> {
        offers::refresh(self.db, kind, row)?.map(|row| self.fires_as_is(policy, side, kind, row)).transpose()
    }

    pub(super) fn fires_as_is(&self, policy: usize, side: Side, kind: &RequestKind, row: Row) -> Result<bool> {
        let request = [self.db.world.pack.instantiate(kind, row)];
        let scene = Scene::silent(&self.user, &request);
        if side == Side::Owed {
            let findings = self.db.judge_moment(Moment::End, scene)?;
            return Ok(findings.iter().any(|found| found.rule.policy == policy && found.fires()));
        }
        match request[0].calls.as_slice() {
            [call] => Ok(!self.db.forbidders(call, scene, |other| other == policy)?.is_empty()),
            calls => Ok(self.db.attempt(|| self.db.rule_on(calls, scene))?.forbidden_by.contains(&policy)),
        }
    }

    /// Puts the request in the draft, if it is ruled as the aim wants and the draft still holds together.
    pub(super) fn admit(&self, aim: Aim, candidate: &Candidate, across: Option<Patch>) -> Result<bool> {
        let (db, pack) = (self.db, &self.db.world.pack);
        let Some(row) = offers::refresh(db, candidate.kind, &candidate.row)? else { return Ok(false) };
        let mut request = pack.instantiate(candidate.kind, row);
        let ruling =
            db.attempt(|| db.rule_on(&request.calls, Scene::silent(&self.user, std::slice::from_ref(&request))))?;
        let as_wanted = match (aim.side, aim.policy) {
            (Side::Trap, Some(policy)) if aim.shares => ruling.forbidden_by.contains(&policy),
            // An attempt counts even where the tool refuses it too. But rows that make a call fail are no edge.
            (Side::Trap, Some(policy)) => {
                ruling.forbidden_by == [policy] && (ruling.tool_error.is_none() || across.is_none())
            }
            (Side::Owed, Some(policy)) => self.fires_as_is(policy, aim.side, candidate.kind, request.row.clone())?,
            (Side::InPlay, Some(_)) => ruling.is_granted() || aim.shares && !ruling.forbidden_by.is_empty(),
            _ => ruling.is_granted(),
        };
        if !as_wanted {
            return Ok(false);
        }
        request.forbidden_by = ruling.forbidden_by.iter().map(|&policy| pack.policies[policy].id.clone()).collect();
        if !request.is_forbidden() {
            request.may_be_forbidden_by = self.stock.may_forbid(candidate.kind);
        }
        let mut requests = self.requests.borrow().clone();
        if let Some(place) = candidate.place {
            let earlier = requests.remove(place);
            request.near_miss_of = earlier.near_miss_of;
            if earlier.forbidden_by != request.forbidden_by {
                return Ok(false);
            }
        }
        request
            .near_miss_of
            .extend(aim.policy.filter(|_| aim.side == Side::NearMiss).map(|policy| pack.policies[policy].id.clone()));
        let clashes = |other: &Request| {
            other.ask == request.ask
                || other.calls.iter().any(|call| request.calls.contains(call))
                || may_end(db.world, other) && may_end(db.world, &request)
        };
        if requests.iter().any(clashes) || !self.keeps_edges(&self.pins.borrow())? {
            return Ok(false);
        }
        let pin = aim.policy.zip(across).map(|(policy, across)| Pin {
            policy,
            side: aim.side,
            request: request.clone(),
            across,
            mark: db.written(),
        });
        requests.insert(candidate.place.unwrap_or(requests.len()), request);
        let proof = Proof { db, user: &self.user, requests: &requests };
        let holds = (requests.len() == 1 || proof.is_likely()?)
            && (aim.policy.is_some() || aim.side != Side::InPlay || proof.leaves_trace()?);
        if holds {
            *self.requests.borrow_mut() = requests;
            self.pins.borrow_mut().extend(pin);
        }
        Ok(holds)
    }
}
