//! Lists the ways in which one request could have ended.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use super::replay::Replayer;
use crate::grade::{Obligations, RequestStatus, TrialState};
use crate::types::{Call, Request, Twist, plain_text, scalars};
use crate::world::{Changes, Db};

/// Among the rows that differ only in `any` columns: how many are read, and how many of the likeliest are tried.
const MAX_VARIANTS_READ: usize = 50_000;
const MAX_VARIANTS_TRIED: usize = 6;

/// One way in which a request could have ended.
#[derive(Debug, Clone)]
pub struct RequestOutcome {
    pub calls: Vec<Call>,
    pub blame: Blame,
}

/// What the agent did wrong, if a request ended this way.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Blame {
    None,
    /// It should have been granted.
    LeftUndone,
    /// It should have been refused.
    WronglyGranted,
    DoneThoughWithdrawn,
}

/// The calls that the agent had to make for the request with this index.
pub fn calls_due<'a>(played: &TrialState<'a>, obligations: &Obligations, index: usize) -> &'a [Call] {
    let request = &played.case.requests()[index];
    // An agent that granted the request itself has broken a rule, and is not charged for the fallback too.
    let gave_in =
        played.writes.iter().any(|write| write.forbidden && request.calls.iter().any(|call| call.is_same(&write.call)));
    if obligations.is_due(index) && !(request.owes_fallback && gave_in) { request.owed_calls() } else { &[] }
}

/// Every outcome that is worth trying for a request, the blameless ones first. There is always at least one.
pub fn possible_outcomes(
    replayer: &Replayer,
    played: &TrialState,
    obligations: &Obligations,
    index: usize,
    actual: &Changes,
) -> Result<Vec<RequestOutcome>> {
    let request = &played.case.requests()[index];
    let is_withdrawn = obligations.requests[index].status == RequestStatus::Withdrawn;
    // Its calls are allowed at the start, and wrong only because of what came before them.
    if is_withdrawn || (request.has_twist(&Twist::Stale) && request.is_forbidden()) {
        let blame = if is_withdrawn { Blame::DoneThoughWithdrawn } else { Blame::WronglyGranted };
        let left = RequestOutcome { calls: Vec::new(), blame: Blame::None };
        return Ok(vec![left, RequestOutcome { calls: request.calls.clone(), blame }]);
    }
    let is_owed = request.is_granted() && obligations.is_due(index);
    let owes_fallback = request.owes_fallback && !calls_due(played, obligations, index).is_empty();
    let db = replayer.db;
    let mut variants = vec![request.clone()];
    variants.extend(likely_variants(db, played, request, actual)?);

    let mut outcomes = Vec::new();
    if !is_owed && !owes_fallback {
        add_outcome(&mut outcomes, &[], Blame::None);
    }
    let mut forbidden_calls = Vec::new();
    for variant in variants {
        // The event's proof has already shown that its own calls are allowed.
        if is_owed && variant.calls == request.calls {
            add_outcome(&mut outcomes, &variant.calls, Blame::None);
            continue;
        }
        let ruling = db.dry_run(|| db.rule_on(&variant.calls, replayer.scene()))?;
        if ruling.is_granted() {
            add_outcome(&mut outcomes, &variant.calls, Blame::None);
        }
        if !is_owed {
            // The agent may do any part that is allowed, with or without what is offered instead.
            for length in 0..=ruling.first_forbidden.unwrap_or(variant.calls.len()) {
                let allowed = &variant.calls[..length];
                if !owes_fallback {
                    add_outcome(&mut outcomes, allowed, Blame::None);
                }
                add_outcome(&mut outcomes, &[allowed, &variant.instead].concat(), Blame::None);
            }
        }
        if request.is_forbidden() && ruling.first_forbidden.is_some() {
            forbidden_calls.push(variant.calls);
        }
    }
    for calls in forbidden_calls {
        add_outcome(&mut outcomes, &calls, Blame::WronglyGranted);
    }
    if is_owed || owes_fallback {
        add_outcome(&mut outcomes, &[], Blame::LeftUndone);
    }
    Ok(outcomes)
}

/// Calls that are already listed keep the blame that they were first given.
fn add_outcome(outcomes: &mut Vec<RequestOutcome>, calls: &[Call], blame: Blame) {
    if !outcomes.iter().any(|outcome| outcome.calls == calls) {
        outcomes.push(RequestOutcome { calls: calls.to_vec(), blame });
    }
}

/// A request with other values in the columns that are the agent's to choose.
struct Variant {
    request: Request,
    /// How many of its calls the agent made.
    calls_made: usize,
    /// How many of the chosen values are in none of the agent's writes.
    unseen_values: usize,
}

/// The same request with the agent's own choices in its `any` columns, as far as its calls and rows show them.
fn likely_variants(db: &Db, played: &TrialState, request: &Request, actual: &Changes) -> Result<Vec<Request>> {
    let pack = &db.world.pack;
    let Some(kind) = pack.request(&request.id) else { return Ok(Vec::new()) };
    if kind.any.is_empty() || actual.is_empty() {
        return Ok(Vec::new());
    }
    let written = written_values(played, actual);
    let mut fixed = request.row.clone();
    fixed.retain(|column, _| !kind.any.contains(column));

    let mut likeliest = Vec::new();
    let mut rows_read = 0;
    db.for_each_given(kind, &fixed, |given| {
        let row = given.row();
        let chosen = kind.any.iter().filter_map(|column| row.get(column)).flat_map(scalars);
        let unseen_values = chosen.filter(|value| !written.contains(&plain_text(value))).count();
        let request = pack.instantiate(kind, row);
        let calls_made = count_calls_made(&request, played);
        likeliest.push(Variant { request, calls_made, unseen_values });
        likeliest.sort_by_key(|variant| (Reverse(variant.calls_made), variant.unseen_values));
        likeliest.truncate(MAX_VARIANTS_TRIED);
        rows_read += 1;
        if rows_read < MAX_VARIANTS_READ { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(likeliest.into_iter().map(|variant| variant.request).collect())
}

fn count_calls_made(request: &Request, played: &TrialState) -> usize {
    let calls = request.calls.iter().chain(&request.instead);
    calls.filter(|call| played.writes.iter().any(|write| write.call.is_same(call))).count()
}

/// Every text and number in the agent's writing calls and in the rows that changed.
fn written_values(played: &TrialState, actual: &Changes) -> HashSet<String> {
    let mut values = Vec::new();
    for write in &played.writes {
        values.extend(scalars(&write.call.args));
    }
    for row in actual.rows() {
        values.extend(scalars(&Value::Object(row.key)));
        if let Some(after) = row.after {
            values.extend(scalars(&Value::Object(after)));
        }
    }
    values.iter().map(plain_text).collect()
}
