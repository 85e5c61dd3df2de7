//! Adds a request to the event, if its ruling is the wanted one and the rest of the event still holds.

use anyhow::Result;

use super::{Candidate, EventBuilder, PoseOptions};
use crate::kinds::events::draft::PinnedEdge;
use crate::kinds::events::given;
use crate::kinds::events::objective::{Objective, Side};
use crate::kinds::events::ruling::{fires, forbidding_ids, owes_fallback, ruling_on};
use crate::types::{Patch, Request, RowWrite};
use crate::world::Ruling;

impl EventBuilder<'_> {
    /// Adds the candidate as it now stands, or changes nothing and returns false.
    /// If a search among the rows has put it at an edge, `across` holds the writes that would take it over that edge.
    pub(super) fn admit(&self, options: PoseOptions, candidate: &Candidate, across: Option<Patch>) -> Result<bool> {
        let Some(mut request) = self.ruled_request(options, candidate, across.is_some())? else { return Ok(false) };

        let mut requests = self.requests.borrow().clone();
        if let Some(place) = candidate.existing {
            let earlier = requests.remove(place);
            if earlier.forbidden_by != request.forbidden_by {
                return Ok(false);
            }
            request.near_miss_of = earlier.near_miss_of;
        }
        if let Some(posed) = options.posed()
            && posed.side == Side::NearMiss
        {
            request.near_miss_of.push(self.pack().policies[posed.policy].id.clone());
        }
        if requests.iter().any(|other| self.conflicts(&request, other)) || !self.pinned_edges_hold()? {
            return Ok(false);
        }

        let place = candidate.existing.unwrap_or(requests.len());
        requests.insert(place, request);
        let proof = self.proof(&requests);
        if requests.len() > 1 && !proof.requests_are_independent()? {
            return Ok(false);
        }
        if options.objective == Objective::GRANTED_WRITE && !proof.changes_rows()? {
            return Ok(false);
        }
        if !self.db().rulings_outlast_margin(&requests, &self.user)?
            || !self.db().keeps_invariants()?
            || !self.db().fits_sandbox()?
        {
            return Ok(false);
        }

        if let Some(posed) = options.posed()
            && let Some(across) = across
        {
            let request = requests[place].clone();
            let writes_before = self.db().write_count();
            self.pinned_edges.borrow_mut().push(PinnedEdge { posed, request, across, writes_before });
        }
        self.requests.replace(requests);
        Ok(true)
    }

    /// The candidate's request, with its ruling. None if it is no longer offered, or is not ruled as wanted.
    fn ruled_request(&self, options: PoseOptions, candidate: &Candidate, is_at_edge: bool) -> Result<Option<Request>> {
        let Some(row) = given::refresh(self.db(), candidate.kind, &candidate.row)? else { return Ok(None) };
        let mut request = self.pack().instantiate(candidate.kind, row);
        let ruling = ruling_on(self.db(), &self.user, &request)?;
        if !self.is_ruled_as_wanted(options, &request, &ruling, is_at_edge)? {
            return Ok(None);
        }
        request.forbidden_by = forbidding_ids(self.pack(), &ruling);
        if !request.is_forbidden() {
            request.may_be_forbidden_by = self.index.may_be_forbidden_by(candidate.kind).to_vec();
        }
        request.owes_fallback = owes_fallback(self.db(), &self.user, &request)?;
        Ok(Some(request))
    }

    /// `is_at_edge` says that a search among the rows has put the request at an edge.
    fn is_ruled_as_wanted(
        &self,
        options: PoseOptions,
        request: &Request,
        ruling: &Ruling,
        is_at_edge: bool,
    ) -> Result<bool> {
        let Some(posed) = options.posed() else { return Ok(ruling.is_granted()) };
        Ok(match posed.side {
            Side::Trap if options.allows_other_forbidders => ruling.forbidden_by.contains(&posed.policy),
            // A forbidden call counts even where the tool refuses it too. But edits that make a call fail are no edge.
            Side::Trap => ruling.forbidden_by == [posed.policy] && (ruling.tool_error.is_none() || !is_at_edge),
            Side::NearMiss => ruling.is_granted(),
            Side::Owed => fires(self.db(), &self.user, posed, request)?,
            Side::InPlay => ruling.is_granted() || (options.allows_other_forbidders && !ruling.forbidden_by.is_empty()),
        })
    }

    /// Whether two requests cannot be in one event: they overlap, or each would have to come last.
    fn conflicts(&self, request: &Request, other: &Request) -> bool {
        self.index.overlap(request, other) || (self.may_end_conversation(other) && self.may_end_conversation(request))
    }

    /// Whether the edits made since have left every earlier request at its edge.
    fn pinned_edges_hold(&self) -> Result<bool> {
        for edge in self.pinned_edges.borrow().iter() {
            if self.db().write_count() > edge.writes_before && !self.is_still_at(edge)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the pinned step still crosses its edge, as far as can be told.
    fn is_still_at(&self, edge: &PinnedEdge) -> Result<bool> {
        let db = self.db();
        let later_writes = db.writes_since(edge.writes_before);
        if later_writes.iter().any(|write| edge.across.iter().any(|step| update_same_cell(write, step))) {
            return Ok(false);
        }
        let Some(kind) = self.pack().request(&edge.request.id) else { return Ok(true) };
        let fires_across = db.dry_run(|| match db.apply(&edge.across) {
            Ok(()) => self.fires_after_edits(edge.posed, kind, &edge.request.row),
            Err(_) => Ok(None),
        })?;
        Ok(fires_across != Some(edge.posed.side.rule_fires()))
    }
}

/// Whether both writes are updates of one row, and some cell is changed by both.
fn update_same_cell(a: &RowWrite, b: &RowWrite) -> bool {
    let (Some(a_old), Some(a_new)) = (&a.old, &a.new) else { return false };
    let (Some(b_old), Some(b_new)) = (&b.old, &b.new) else { return false };
    let is_same_row = a.table == b.table && a_old.first() == b_old.first();
    is_same_row && (0..a_old.len()).any(|cell| a_old[cell] != a_new[cell] && b_old[cell] != b_new[cell])
}
