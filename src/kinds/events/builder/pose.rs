//! Chooses the request that poses a policy, among those in the event and a few new ones.
//!
//! The candidates that need the least change go first: those that no other policy forbids are moved to the edge, and
//! only then are the others unblocked and moved. If no edge is found, a candidate that is on the wanted side will do.

use anyhow::Result;

use super::{Candidate, EventBuilder, PoseOptions};
use crate::kinds::events::given;
use crate::kinds::events::objective::{PosedPolicy, Side};
use crate::kinds::events::ruling::ruling_on;
use crate::pack::RequestKind;
use crate::rows::Effort;
use crate::types::Row;

/// How many times a predicate may be evaluated to pose one policy through one kind of request.
const BUDGET: usize = 200;
const BUDGET_FOR_PAIRS: usize = 1000;
/// How many rows of `given` are sampled, and for how many of those the database may be searched.
const ROWS_SAMPLED: usize = 8;
const MAX_ROWS_SEARCHED: usize = 2;

impl EventBuilder<'_> {
    /// Meets an objective through one kind of request. Nothing changes unless it succeeds.
    pub fn pose(&self, options: PoseOptions, kind: &RequestKind) -> Result<bool> {
        self.budget.set(if options.effort == Effort::Pairs { BUDGET_FOR_PAIRS } else { BUDGET });
        let mut candidates = self.existing_candidates(options, kind);
        if options.side() == Side::InPlay && !candidates.is_empty() {
            return Ok(true);
        }
        self.editor.keep_if_true(|| {
            let mut rows = self.sample_new_rows(kind)?;
            if rows.is_empty() && candidates.is_empty() && self.make_offered(kind, options)? {
                rows = self.sample_new_rows(kind)?;
            }
            if let Some(posed) = edge_to_seek(options) {
                self.put_real_example_first(posed, kind, &mut rows)?;
            }
            candidates.extend(rows.into_iter().map(|row| Candidate { kind, row, existing: None }));
            self.admit_one_of(options, &candidates)
        })
    }

    /// A row that is on the wanted side as it stands is more believable than one that is edited to be.
    fn put_real_example_first(&self, posed: PosedPolicy, kind: &RequestKind, rows: &mut [Row]) -> Result<()> {
        for index in 0..rows.len() {
            if self.fires(posed, kind, &rows[index])? == posed.side.rule_fires() {
                rows.swap(0, index);
                break;
            }
        }
        Ok(())
    }

    /// The event's requests of this kind that could pose the policy as well. A trap always gets a request of its own.
    fn existing_candidates<'k>(&self, options: PoseOptions, kind: &'k RequestKind) -> Vec<Candidate<'k>> {
        let mut candidates = Vec::new();
        if options.objective.policy.is_none() || options.side() == Side::Trap {
            return candidates;
        }
        for (place, request) in self.requests.borrow().iter().enumerate() {
            if request.id == kind.id && (options.side() == Side::Owed || !request.is_forbidden()) {
                candidates.push(Candidate { kind, row: request.row.clone(), existing: Some(place) });
            }
        }
        candidates
    }

    /// A few of the user's rows of `given` that are not in the event yet.
    fn sample_new_rows(&self, kind: &RequestKind) -> Result<Vec<Row>> {
        let mut rows = given::sample(self.db(), kind, &self.user, ROWS_SAMPLED, &mut self.rng.borrow_mut())?;
        let requests = self.requests.borrow();
        rows.retain(|row| !requests.iter().any(|request| request.id == kind.id && request.row == *row));
        Ok(rows)
    }

    fn admit_one_of(&self, options: PoseOptions, candidates: &[Candidate]) -> Result<bool> {
        let edge = edge_to_seek(options);
        let mut blocked = Vec::new();
        let mut without_edge = Vec::new();
        let mut new_rows_tried = 0;
        for candidate in candidates {
            let Some(blockers) = self.blocking_policies(options, candidate)? else { continue };
            if !blockers.is_empty() {
                blocked.push(candidate);
            } else if let Some(posed) = edge {
                if candidate.existing.is_none() {
                    new_rows_tried += 1;
                }
                if new_rows_tried <= MAX_ROWS_SEARCHED && self.admit_at_edge(options, posed, candidate)? {
                    return Ok(true);
                }
                without_edge.push(candidate);
            } else if self.admit(options, candidate, None)? {
                return Ok(true);
            }
        }
        if options.effort > Effort::None {
            for candidate in blocked.into_iter().take(MAX_ROWS_SEARCHED.saturating_sub(new_rows_tried)) {
                if self.editor.keep_if_true(|| self.unblock_and_admit(options, candidate))? {
                    return Ok(true);
                }
            }
        }
        for candidate in without_edge {
            if self.admit(options, candidate, None)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Changes rows until no other policy forbids the candidate, and then goes on as for any other.
    fn unblock_and_admit(&self, options: PoseOptions, candidate: &Candidate) -> Result<bool> {
        let single_changes = PoseOptions { effort: options.effort.min(Effort::Explore), ..options };
        for policy in self.blocking_policies(options, candidate)?.unwrap_or_default() {
            if !self.make_allowed_by(policy, candidate, single_changes)? {
                return Ok(false);
            }
        }
        match edge_to_seek(options) {
            Some(posed) => self.admit_at_edge(options, posed, candidate),
            None => self.admit(options, candidate, None),
        }
    }

    /// The policies that forbid the candidate and should not. None if the tool itself refuses the call, which no change
    /// of ours is likely to fix.
    fn blocking_policies(&self, options: PoseOptions, candidate: &Candidate) -> Result<Option<Vec<usize>>> {
        let ruling = self.db().remembered(
            (&candidate.kind.id, &candidate.row, &self.user),
            |_| true,
            || ruling_on(self.db(), &self.user, &self.pack().instantiate(candidate.kind, candidate.row.clone())),
        )?;
        let own_policy = options.objective.policy;

        // A tool's error does not matter for a call that the agent should not make anyway.
        let is_trap =
            options.side() == Side::Trap && own_policy.is_some_and(|policy| ruling.forbidden_by.contains(&policy));
        let may_stay_forbidden = options.allows_other_forbidders && !ruling.forbidden_by.is_empty();
        if ruling.tool_error.is_some() && !is_trap && !may_stay_forbidden {
            return Ok(None);
        }
        if options.allows_other_forbidders || options.side() == Side::Owed {
            return Ok(Some(Vec::new()));
        }
        Ok(Some(ruling.forbidden_by.into_iter().filter(|&policy| Some(policy) != own_policy).collect()))
    }
}

/// The policy whose edge the request should be moved to. None if there is no edge, or no effort to spend on one.
fn edge_to_seek(options: PoseOptions) -> Option<PosedPolicy> {
    if options.effort == Effort::None || options.side() == Side::InPlay { None } else { options.posed() }
}
