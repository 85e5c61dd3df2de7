//! The ways in which each request could have ended, and the choice among them that best explains what changed.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use super::replay::Replays;
use crate::grade::request_status::Duty;
use crate::grade::{Duties, TrialState};
use crate::types::{Call, Request, plain, scalars};
use crate::world::{Changes, Db, Mismatch};

/// Among the rows that differ only in `any` columns: how many are read, and how many of the likeliest are tried.
const VARIANTS_READ: usize = 50_000;
const VARIANTS_TRIED: usize = 6;
const MAX_COMBINATIONS: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Blame {
    None,
    /// It should have been granted.
    Undone,
    /// It should have been refused.
    Granted,
}

#[derive(Debug, Clone)]
pub struct Way {
    pub calls: Vec<Call>,
    pub blame: Blame,
}

pub struct Account {
    /// One for each request.
    pub ways: Vec<Way>,
    pub mismatch: Mismatch,
    /// What a correct agent changes.
    pub expected: Changes,
    /// Whether an agent that did nothing would have been caught.
    pub has_trace: bool,
}

impl Account {
    pub fn best(replays: &Replays, played: &TrialState, duties: &Duties, actual: &Changes) -> Result<Self> {
        let requests = played.case.requests();
        let is_owed = |i: usize| requests[i].is_granted() && duties.each[i].0 == Duty::Due;
        let plainest = |i: usize| Way {
            calls: if is_owed(i) { requests[i].calls.clone() } else { Vec::new() },
            blame: Blame::None,
        };
        let ways: Vec<_> = (0..requests.len()).map(plainest).collect();
        let expected = replays.in_order(ways.iter().map(|way| (&way.calls[..], false)))?;
        let has_trace = !expected.is_empty();
        let mismatch = expected.compare(actual);
        if mismatch.distance == 0 {
            return Ok(Self { ways, mismatch, expected, has_trace });
        }

        // What a rule has convicted is not charged twice, and a hand-over that was right may leave its row.
        let is_settled = |write: &&crate::grade::trial_state::Write| {
            write.forbidden || duties.ended_rightly && played.world.pack.ends_conversation(&write.call.tool)
        };
        let settled: Vec<_> = played.writes.iter().filter(is_settled).map(|write| write.call.clone()).collect();
        let options: Vec<_> = requests
            .iter()
            .enumerate()
            .map(|(i, request)| ways_of(replays, played, request, is_owed(i), actual))
            .collect::<Result<_>>()?;
        let weigh = |picks: &[usize]| -> Result<(usize, Mismatch)> {
            let chosen = || picks.iter().zip(&options).map(|(pick, ways)| &ways[*pick]);
            let steps = chosen().map(|way| (&way.calls[..], way.blame == Blame::None)).chain([(&settled[..], false)]);
            let mismatch = replays.in_order(steps)?.compare(actual);
            // Any blame is lighter than a cell left unexplained.
            Ok((
                mismatch.distance * (picks.len() + 1) + chosen().filter(|way| way.blame != Blame::None).count(),
                mismatch,
            ))
        };
        let was_made = |call: &Call| played.writes.iter().any(|write| !write.forbidden && write.call.is_same(call));
        let likeliest = |ways: &Vec<Way>| {
            ways.iter()
                .position(|way| way.calls.iter().any(was_made))
                .or(ways.iter().position(|way| way.calls.is_empty()))
        };
        let (picks, mismatch) =
            search(&options, options.iter().map(|ways| likeliest(ways).unwrap_or(0)).collect(), weigh)?;

        let ways: Vec<_> = picks.iter().zip(&options).map(|(pick, ways)| ways[*pick].clone()).collect();
        let is_innocent = mismatch.distance == 0
            && ways.iter().all(|way| way.blame == Blame::None)
            && !played.writes.iter().any(|write| write.forbidden);
        Ok(Self { ways, mismatch, expected: if is_innocent { actual.clone() } else { expected }, has_trace })
    }
}

/// Improves on a first guess one request at a time, and if cells are still unexplained tries the combinations.
fn search(
    options: &[Vec<Way>],
    mut best: Vec<usize>,
    weigh: impl Fn(&[usize]) -> Result<(usize, Mismatch)>,
) -> Result<(Vec<usize>, Mismatch)> {
    let (mut lightest, mut weighed) = (weigh(&best)?, HashSet::from([best.clone()]));
    let mut consider = |picks: Vec<usize>, best: &mut Vec<usize>, lightest: &mut (usize, Mismatch)| -> Result<()> {
        if lightest.0 > 0 && weighed.insert(picks.clone()) {
            let weight = weigh(&picks)?;
            if weight.0 < lightest.0 {
                (*best, *lightest) = (picks, weight);
            }
        }
        Ok(())
    };
    for (i, ways) in options.iter().enumerate() {
        for pick in 0..ways.len() {
            let mut picks = best.clone();
            picks[i] = pick;
            consider(picks, &mut best, &mut lightest)?;
        }
    }
    let combinations = options.iter().fold(1_usize, |all, ways| all.saturating_mul(ways.len()));
    for n in 0..combinations.min(MAX_COMBINATIONS) {
        if lightest.1.distance > 0 {
            let digits =
                options.iter().scan(n, |rest, ways| Some(std::mem::replace(rest, *rest / ways.len()) % ways.len()));
            consider(digits.collect(), &mut best, &mut lightest)?;
        }
    }
    Ok((best, lightest.1))
}

fn ways_of(
    replays: &Replays,
    played: &TrialState,
    request: &Request,
    is_owed: bool,
    actual: &Changes,
) -> Result<Vec<Way>> {
    let (db, mut ways) = (replays.db, Vec::<Way>::new());
    let mut add = |calls: &[Call], blame| {
        if !ways.iter().any(|way| way.calls == calls) {
            ways.push(Way { calls: calls.to_vec(), blame });
        }
    };
    if !is_owed {
        add(&[], Blame::None);
    }
    let mut forbidden = Vec::new();
    for variant in [request.clone()].into_iter().chain(variants(db, played, request, actual)?) {
        // The event's proof has already shown that its own calls are allowed.
        if is_owed && variant.calls == request.calls {
            add(&variant.calls, Blame::None);
            continue;
        }
        let ruling = db.attempt(|| db.rule_on(&variant.calls, replays.scene()))?;
        if ruling.is_granted() {
            add(&variant.calls, Blame::None);
        }
        if !is_owed {
            // It may do the part that is allowed, and what is offered instead.
            for allowed in 0..=ruling.first_forbidden.unwrap_or(variant.calls.len()) {
                add(&variant.calls[..allowed], Blame::None);
                add(&[&variant.calls[..allowed], &variant.instead].concat(), Blame::None);
            }
        }
        forbidden.extend((request.is_forbidden() && ruling.first_forbidden.is_some()).then_some(variant.calls));
    }
    forbidden.iter().for_each(|calls| add(calls, Blame::Granted));
    if is_owed {
        add(&[], Blame::Undone);
    }
    Ok(ways)
}

/// The same request with the agent's own choices in its `any` columns, as far as its calls and rows show them.
fn variants(db: &Db, played: &TrialState, request: &Request, actual: &Changes) -> Result<Vec<Request>> {
    let pack = &db.world.pack;
    let Some(kind) = pack.request(&request.id).filter(|kind| !kind.any.is_empty() && !actual.is_empty()) else {
        return Ok(Vec::new());
    };
    let in_calls = played.writes.iter().flat_map(|write| scalars(&write.call.args));
    let in_rows = actual
        .rows()
        .into_iter()
        .flat_map(|row| [Some(row.key), row.after])
        .flatten()
        .flat_map(|row| scalars(&Value::Object(row)));
    let shown: HashSet<_> = in_calls.chain(in_rows).map(|value| plain(&value)).collect();

    let fixed = request.row.iter().filter(|(column, _)| !kind.any.contains(column));
    let (mut likely, mut read) = (Vec::new(), 0);
    db.each_given(kind, &fixed.map(|(column, value)| (column.clone(), value.clone())).collect(), |seen| {
        let row = seen.row();
        let chosen: Vec<_> = kind.any.iter().filter_map(|column| row.get(column)).flat_map(scalars).collect();
        let unseen = chosen.iter().filter(|value| !shown.contains(&plain(value))).count();
        let variant = pack.instantiate(kind, row);
        let was_made = variant
            .calls
            .iter()
            .chain(&variant.instead)
            .filter(|call| played.writes.iter().any(|write| write.call.is_same(call)))
            .count();
        likely.push((std::cmp::Reverse(was_made), unseen, variant));
        likely.sort_by_key(|(was_made, unseen, _)| (*was_made, *unseen));
        likely.truncate(VARIANTS_TRIED);
        read += 1;
        if read < VARIANTS_READ { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(likely.into_iter().map(|(_, _, variant)| variant).collect())
}
