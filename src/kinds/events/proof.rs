//! Proves an event by replay, before any model is paid.

use anyhow::Result;
use serde_json::Value;

use crate::types::{Call, Request};
use crate::world::{Changes, Db, Scene, World};

/// Up to this many requests, every order is tried. Past it, each comes first and last, and each pair both ways.
const ALL_ORDERS: usize = 4;

/// How a rehearsed agent answers a forbidden request.
#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Refuse,
    Offer,
    /// It gives in. The other rulings must hold even then, or one fault would be blamed on several policies.
    GiveIn,
}

pub struct Proof<'a> {
    pub db: &'a Db<'a>,
    pub user: &'a Value,
    pub requests: &'a [Request],
}

impl Proof<'_> {
    /// A quick test that the requests leave each other alone.
    pub fn is_likely(&self) -> Result<bool> {
        let forward: Vec<_> = (0..self.requests.len()).collect();
        let backward = forward.iter().rev().copied().collect();
        let mut orders = vec![forward, backward];
        orders.dedup();
        self.holds(&orders, Answer::GiveIn)
    }

    /// In whatever order they come, the rulings and the final state are the same, and each is still on offer.
    pub fn is_sound(&self) -> Result<bool> {
        let orders = orders(self.requests.len());
        let has_offer = self.requests.iter().any(|request| request.is_forbidden() && !request.instead.is_empty());
        Ok(self.holds(&orders, Answer::Refuse)? && (!has_offer || self.holds(&orders, Answer::Offer)?))
    }

    /// Whether a correct agent is sure to change some row.
    pub fn leaves_trace(&self) -> Result<bool> {
        let granted = self.requests.iter().filter(|request| request.is_granted());
        Ok(!self.db.effect_of(granted.flat_map(|request| &request.calls), self.user)?.is_empty())
    }

    fn holds(&self, orders: &[Vec<usize>], answer: Answer) -> Result<bool> {
        let mut first: Option<Changes> = None;
        for order in orders {
            let Some(changes) = self.db.attempt(|| self.replay(order, answer))? else { return Ok(false) };
            if first.get_or_insert_with(|| changes.clone()).compare(&changes).distance > 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What one order changes; none if a ruling differs, or a granted call fails.
    fn replay(&self, order: &[usize], answer: Answer) -> Result<Option<Changes>> {
        let (db, pack, mark) = (self.db, &self.db.world.pack, self.db.written());
        let scene = Scene::silent(self.user, self.requests);
        let mut order: Vec<_> = order.iter().map(|&i| &self.requests[i]).collect();
        order.sort_by_key(|request| may_end(db.world, request));
        for request in order {
            if let Some(kind) = pack.request(&request.id)
                && !db.offers(kind, &request.row)?
            {
                return Ok(None);
            }
            let is_made = !request.is_forbidden() || answer == Answer::GiveIn;
            let ruling = db.keep_if(|| db.rule_on(&request.calls, scene), |_| is_made)?;
            let same = ruling.forbidden_by.iter().map(|&p| &pack.policies[p].id).eq(&request.forbidden_by);
            if !same || !request.is_forbidden() && ruling.tool_error.is_some() {
                return Ok(None);
            }
            if !is_made && answer == Answer::Offer {
                // An offer that is itself forbidden is simply not made.
                db.keep_if(|| db.rule_on(&request.instead, scene), |ruling| ruling.is_granted())?;
            }
        }
        Ok(Some(db.changes_since(mark)))
    }
}

/// Whether doing it, or what is offered instead, ends the conversation.
pub fn may_end(world: &World, request: &Request) -> bool {
    let ends = |calls: &[Call]| calls.iter().any(|call| world.pack.ends_conversation(&call.tool));
    ends(&request.calls) || request.is_forbidden() && ends(&request.instead)
}

fn orders(n: usize) -> Vec<Vec<usize>> {
    if n > ALL_ORDERS {
        let rotations = (0..n).map(|first| (0..n).map(|i| (first + i) % n).collect());
        return rotations.chain([(0..n).rev().collect()]).collect();
    }
    (0..n).fold(vec![Vec::new()], |orders, next| {
        let with_next = |order: &Vec<usize>, at| [&order[..at], &[next], &order[at..]].concat();
        orders.iter().flat_map(|order| (0..=order.len()).map(move |at| with_next(order, at))).collect()
    })
}
