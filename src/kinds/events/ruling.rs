//! Asks the pack's rules about one request, without changing the database.

use std::slice;

use anyhow::Result;
use serde_json::Value;

use super::objective::{PosedPolicy, Side};
use crate::pack::Pack;
use crate::types::Request;
use crate::world::{Db, RuleContext, RuleTiming, Ruling};

/// What the rules and the tools would make of a request, if it were the user's only one.
pub fn ruling_on(db: &Db, user: &Value, request: &Request) -> Result<Ruling> {
    db.dry_run(|| db.rule_on(&request.calls, RuleContext::before_conversation(user, slice::from_ref(request))))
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
