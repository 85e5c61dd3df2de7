//! Proves an event by replay, before any model is paid.
//!
//! A user may bring the requests up in any order, so the right answer to each must not depend on the others. The proof
//! makes their calls in several orders. It holds if every order gives each request its recorded ruling, and all orders
//! leave the same rows.

use anyhow::Result;
use serde_json::Value;

use super::twists::twist_holds;
use crate::types::{Call, Request, Twist};
use crate::world::{Changes, Db, RuleContext, Ruling, World};

/// Up to this many requests, each is tried after every set of the others. Past it, each comes first and last, and each
/// pair both ways.
const MAX_REQUESTS_FOR_ALL_SETS: usize = 4;

/// What the replayed agent does with a forbidden request.
#[derive(Clone, Copy, PartialEq, Hash)]
enum OnForbidden {
    Refuse,
    /// It makes the request's `instead` calls.
    OfferAlternative,
    /// It grants the request. The other rulings must hold even then, or one fault would be blamed on several policies.
    GiveIn,
}

/// Requests with their rulings, and the database to replay them on. No replay changes that database.
pub struct Proof<'a> {
    pub db: &'a Db<'a>,
    pub user: &'a Value,
    pub requests: &'a [Request],
}

impl Proof<'_> {
    /// A quick test, forward and backward only, that the requests leave each other alone.
    pub fn requests_are_independent(&self) -> Result<bool> {
        let forward: Vec<_> = (0..self.requests.len()).collect();
        let backward = forward.iter().rev().copied().collect();
        let mut orders = vec![forward, backward];
        orders.dedup();
        self.holds_in(&orders, OnForbidden::GiveIn)
    }

    /// The full proof: in any order, each request is still offered, and the rulings and the final state are the same.
    pub fn is_sound(&self) -> Result<bool> {
        let orders = orders_to_try(self.requests.len());
        if !twist_holds(self.db, self.user, self.requests)?
            || !self.holds_in(&orders, OnForbidden::Refuse)?
            || !self.db.rulings_outlast_margin(self.requests, self.user)?
            || !self.db.fits_sandbox()?
        {
            return Ok(false);
        }
        let has_alternative = self.requests.iter().any(|request| request.is_forbidden() && !request.instead.is_empty());
        Ok(!has_alternative || self.holds_in(&orders, OnForbidden::OfferAlternative)?)
    }

    /// Whether a correct agent is sure to change some row.
    pub fn changes_rows(&self) -> Result<bool> {
        let granted = self.requests.iter().filter(|request| request.is_granted() && request.may_hand_over.is_empty());
        Ok(!self.db.effect_of(granted.flat_map(|request| &request.calls), self.user)?.is_empty())
    }

    fn holds_in(&self, orders: &[Vec<usize>], on_forbidden: OnForbidden) -> Result<bool> {
        let question = (serde_json::to_vec(self.requests)?, self.user, orders, on_forbidden);
        self.db.remembered(question, |_| true, || self.replays_agree(orders, on_forbidden))
    }

    fn replays_agree(&self, orders: &[Vec<usize>], on_forbidden: OnForbidden) -> Result<bool> {
        let mut first_changes: Option<Changes> = None;
        for order in orders {
            let Some(changes) = self.db.dry_run(|| self.replay(order, on_forbidden))? else { return Ok(false) };
            match &first_changes {
                Some(expected) if expected.compare(&changes).distance > 0 => return Ok(false),
                Some(_) => {}
                None => first_changes = Some(changes),
            }
        }
        Ok(true)
    }

    /// What one order changes. None if some request does not go as recorded.
    fn replay(&self, order: &[usize], on_forbidden: OnForbidden) -> Result<Option<Changes>> {
        let mark = self.db.write_count();
        let mut requests: Vec<_> = self.with_stale_in_turn(order).iter().map(|&index| &self.requests[index]).collect();
        // Nothing can follow a request that ends the conversation.
        requests.sort_by_key(|request| may_end_conversation(self.db.world, request));
        for request in requests {
            if !self.replay_request(request, on_forbidden)? {
                return Ok(None);
            }
        }
        Ok(Some(self.db.changes_since(mark)))
    }

    /// The user always makes a stale request after the one that makes it so.
    fn with_stale_in_turn(&self, order: &[usize]) -> Vec<usize> {
        let mut order = order.to_vec();
        if let Some(stale) = order.iter().position(|&index| self.requests[index].has_twist(&Twist::Stale))
            && let Some(cause) = order.iter().position(|&index| index + 1 == order[stale])
            && stale < cause
        {
            order.swap(stale, cause);
        }
        order
    }

    /// Does what the agent would. Returns false if the request is no longer offered, its ruling differs, or it is
    /// granted and a call fails.
    fn replay_request(&self, request: &Request, on_forbidden: OnForbidden) -> Result<bool> {
        let db = self.db;
        let pack = &db.world.pack;
        if let Some(kind) = pack.request(&request.id)
            && !db.has_given_row(kind, &request.row)?
        {
            return Ok(false);
        }
        let scene = RuleContext::before_conversation(self.user, self.requests);
        let is_carried_out = !request.is_forbidden() || on_forbidden == OnForbidden::GiveIn;
        let ruling =
            if is_carried_out { db.rule_on(&request.calls, scene)? } else { db.ruling_of(&request.calls, scene)? };
        let forbidden_by = ruling.forbidden_by.iter().map(|&policy| &pack.policies[policy].id);
        if !forbidden_by.eq(&request.forbidden_by) || (!request.is_forbidden() && ruling.tool_error.is_some()) {
            return Ok(false);
        }
        if request.owes_fallback && !is_carried_out {
            return Ok(db.rule_on(&request.instead, scene)?.is_granted());
        }
        if request.is_forbidden() && on_forbidden == OnForbidden::OfferAlternative {
            // An alternative that is itself forbidden is simply not offered.
            db.keep_if(|| db.rule_on(&request.instead, scene), Ruling::is_granted)?;
        }
        Ok(true)
    }
}

/// Whether the conversation ends with granting the request, with handing it over, or with what follows its refusal.
pub fn may_end_conversation(world: &World, request: &Request) -> bool {
    let pack = &world.pack;
    let forbidding_rules =
        request.forbidden_by.iter().filter_map(|id| pack.policy(id)).flat_map(|policy| &policy.rules);
    let owed_tools = forbidding_rules.flat_map(|rule| &rule.then).map(|call| &call.tool);
    ends_conversation(world, &request.calls)
        || (request.is_forbidden() && ends_conversation(world, &request.instead))
        || owed_tools.chain(&request.may_hand_over).any(|tool| pack.ends_conversation(tool))
}

fn ends_conversation(world: &World, calls: &[Call]) -> bool {
    calls.iter().any(|call| world.pack.ends_conversation(&call.tool))
}

fn orders_to_try(count: usize) -> Vec<Vec<usize>> {
    if count < MAX_REQUESTS_FOR_ALL_SETS {
        return permutations(count);
    }
    if count == MAX_REQUESTS_FOR_ALL_SETS {
        // Half of the orders have every first two and every last two.
        let inversions = |order: &[usize]| {
            (0..count).flat_map(|b| (0..b).map(move |a| (a, b))).filter(|&(a, b)| order[a] > order[b]).count()
        };
        return permutations(count).into_iter().filter(|order| inversions(order) % 2 == 0).collect();
    }
    let mut orders: Vec<Vec<_>> = (0..count).map(|first| (first..count).chain(0..first).collect()).collect();
    orders.push((0..count).rev().collect());
    orders
}

/// Every order of `0..count`, built by putting each number in every place among those before it.
fn permutations(count: usize) -> Vec<Vec<usize>> {
    let mut orders = vec![Vec::new()];
    for next in 0..count {
        let mut longer_orders = Vec::new();
        for order in &orders {
            for place in 0..=order.len() {
                let mut longer = order.clone();
                longer.insert(place, next);
                longer_orders.push(longer);
            }
        }
        orders = longer_orders;
    }
    orders
}

#[cfg(test)]
#[test]
fn each_of_a_few_requests_is_tried_after_every_set_of_the_others() {
    for count in 1..=MAX_REQUESTS_FOR_ALL_SETS {
        let mut tried = std::collections::BTreeSet::new();
        for order in orders_to_try(count) {
            tried.extend(
                (0..count).map(|at| (order[at], order[..at].iter().map(|earlier| 1 << earlier).sum::<usize>())),
            );
        }
        assert_eq!(tried.len(), count << (count - 1));
    }
}
