//! Moves a request to a rule's edge, by asking for more or less, or by changing rows.

use anyhow::Result;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::Value;

use super::offers;
use super::pose::{Aim, Candidate, Poser, Side};
use super::stock::Question;
use crate::pack::RequestKind;
use crate::rows::{Effort, Goal, Search, nearest_flip};
use crate::types::{Row, scalars};

impl Poser<'_> {
    /// Changes rows until no other policy forbids the request.
    pub(super) fn unblock(&self, aim: Aim, candidate: &Candidate) -> Result<bool> {
        for other in self.other_forbidders(aim, candidate)?.unwrap_or_default() {
            let ask = || self.fires(other, Side::Trap, candidate.kind, &candidate.row);
            let goal = Goal { ask: &ask, want: false, accept: &|_| Ok(true) };
            if ask()? != Some(false)
                && !self.search(
                    self.stock.question(other, Side::Trap),
                    aim.effort.min(Effort::Explore),
                    candidate.kind,
                    &candidate.row,
                    &goal,
                    false,
                )?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn to_edge(&self, aim: Aim, candidate: &Candidate) -> Result<bool> {
        let Some(policy) = aim.policy else { return Ok(false) };
        let (want, kind) = (aim.side != Side::NearMiss, candidate.kind);
        let mut rung = None;
        if candidate.place.is_none() {
            rung = self.climb(policy, aim.side, candidate)?;
        }
        let candidate = rung.as_ref().map_or(candidate, |(moved, _)| moved);
        // A rung right next to the edge will do. Now and then the rule's other edges get their turn first.
        let coarse_first = self.rng.borrow_mut().random_ratio(1, 5);
        if rung.as_ref().is_some_and(|(_, gap)| *gap == 1) && !coarse_first && self.admit(aim, candidate, None)? {
            return Ok(true);
        }
        let goal = Goal {
            ask: &|| self.fires(policy, aim.side, kind, &candidate.row),
            want,
            accept: &|across| self.admit(aim, candidate, Some(across)),
        };
        Ok(self.search(
            self.stock.question(policy, aim.side),
            aim.effort,
            kind,
            &candidate.row,
            &goal,
            coarse_first && rung.is_none(),
        )? || rung.is_some() && self.admit(aim, candidate, None)?)
    }

    /// Among the rows that ask for more or less of the same thing, the one next to the edge, and the width of the gap.
    fn climb<'k>(&self, policy: usize, side: Side, candidate: &Candidate<'k>) -> Result<Option<(Candidate<'k>, i64)>> {
        let mut ladders = offers::ladders(self.db, candidate.kind, &candidate.row)?;
        ladders.shuffle(&mut *self.rng.borrow_mut());
        for rungs in ladders {
            let fires = |i: i64| self.fires_as_is(policy, side, candidate.kind, rungs[i as usize].1.clone());
            let from = rungs.iter().position(|(_, row)| *row == candidate.row).unwrap_or(0) as i64;
            let (start, mut ends) = (fires(from)?, [0, rungs.len() as i64 - 1]);
            ends.shuffle(&mut *self.rng.borrow_mut());
            if let Some((same, other)) = nearest_flip(from, &ends, &|i| Ok(Some(fires(i)? != start)))? {
                let (same, other) = (&rungs[same as usize], &rungs[other as usize]);
                let row = if start == (side != Side::NearMiss) { same.1.clone() } else { other.1.clone() };
                return Ok(Some((Candidate { kind: candidate.kind, row, place: None }, (same.0 - other.0).abs())));
            }
        }
        Ok(None)
    }

    /// Makes rows until `given` offers this user something.
    pub(super) fn make_offer(&self, kind: &RequestKind, effort: Effort) -> Result<bool> {
        let row = Row::from_iter([("user".to_owned(), self.user.clone())]);
        let goal = Goal { ask: &|| self.db.offers(kind, &row).map(Some), want: true, accept: &|_| Ok(true) };
        Ok(!self.db.offers(kind, &row)? && self.search(self.stock.offered(kind), effort, kind, &row, &goal, true)?)
    }

    fn search(
        &self,
        question: &Question,
        effort: Effort,
        kind: &RequestKind,
        row: &Row,
        goal: &Goal,
        coarse_first: bool,
    ) -> Result<bool> {
        let request = self.db.world.pack.instantiate(kind, row.clone());
        let mut named = row.clone();
        if row.len() > 1 {
            named.extend(
                request
                    .calls
                    .iter()
                    .filter_map(|call| call.args.as_object())
                    .flatten()
                    .map(|(name, value)| (name.clone(), value.clone())),
            );
        }
        let weighted = |(name, value): (&String, &Value)| {
            let weight = if *value == self.user {
                2.0
            } else if offers::names_a_row(&self.db.world.schema, name) {
                8.0
            } else if value.is_string() {
                4.0
            } else {
                0.5
            };
            scalars(value).into_iter().map(move |value| (value, weight))
        };
        let told = self.db.world.pack.goal(&request);
        let is_told = |value: &&Value| {
            told.values.contains(&crate::types::plain(value)) || told.knows.values().any(|known| known == *value)
        };
        let spoken_for: Vec<_> =
            self.requests.borrow().iter().flat_map(|other| other.row.values()).flat_map(scalars).collect();
        let search = Search {
            db: self.db,
            lore: &self.stock.lore,
            judged: &question.reach,
            offered: &self.stock.offered(kind).reach,
            effort,
            levers: &question.levers,
            values: named.iter().flat_map(weighted).collect(),
            told: row.values().filter(is_told).cloned().collect(),
            named: named.clone(),
            spoken_for: &spoken_for,
            rng: &self.rng,
            edits: &self.edits,
            budget: &self.budget,
        };
        search.reach(goal, coarse_first)
    }
}
