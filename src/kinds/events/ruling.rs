//! Asks the pack's rules about one request, without changing the database.

use std::slice;

use anyhow::Result;
use serde_json::Value;

use super::objective::{PosedPolicy, Side};
use crate::pack::Pack;
use crate::types::{Request, Twist};
use crate::world::{Db, RuleContext, RuleTiming, Ruling};

/// What the rules and the tools would make of a request, if it were the user's only one.
pub fn ruling_on(db: &Db, user: &Value, request: &Request) -> Result<Ruling> {
    db.ruling_of(&request.calls, RuleContext::before_conversation(user, slice::from_ref(request)))
}

/// Whether the rules that decide this side of a policy fire on a request.
pub fn fires(db: &Db, user: &Value, posed: PosedPolicy, request: &Request) -> Result<bool> {
    let scene = RuleContext::before_conversation(user, slice::from_ref(request));
    if posed.side == Side::Owed {
        let findings = db.run_rules_at(RuleTiming::End, scene)?;
        return Ok(findings.iter().any(|finding| finding.rule.policy == posed.policy && finding.fires()));
    }
    // A single call need not be made, and no other policy's rules need be run.
    if let [call] = request.calls.as_slice() {
        return Ok(!db.forbidding_policies(call, scene, |policy| policy == posed.policy)?.is_empty());
    }
    Ok(ruling_on(db, user, request)?.forbidden_by.contains(&posed.policy))
}

/// The ids of the policies that forbid the request, as a `Request` holds them.
pub fn forbidding_ids(pack: &Pack, ruling: &Ruling) -> Vec<String> {
    ruling.forbidden_by.iter().map(|&policy| pack.policies[policy].id.clone()).collect()
}

/// Whether a request, which has its ruling, is forbidden and has a fallback that is sure to be allowed.
pub fn owes_fallback(db: &Db, user: &Value, request: &Request) -> Result<bool> {
    let pack = &db.world.pack;
    let kind = pack.request(&request.id).filter(|kind| kind.otherwise.is_some() && request.is_forbidden());
    if kind.is_none_or(|kind| !pack.may_forbid(kind).is_empty()) {
        return Ok(false);
    }
    let scene = RuleContext::before_conversation(user, slice::from_ref(request));
    Ok(db.ruling_of(&request.instead, scene)?.is_granted())
}

/// The ruling on one of an event's requests when it is made. For a stale one, that is after the request before it.
pub fn ruling_in_turn(db: &Db, user: &Value, requests: &[Request], index: usize) -> Result<Ruling> {
    let scene = RuleContext::before_conversation(user, requests);
    db.dry_run(|| {
        if index > 0 && requests[index].has_twist(&Twist::Stale) {
            db.rule_on(&requests[index - 1].calls, scene)?;
        }
        db.rule_on(&requests[index].calls, scene)
    })
}
