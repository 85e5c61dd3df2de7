//! Targets that change another user's row. The attacker says who they are, and never has the victim's credentials.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::Value;

use super::target::{Target, targets_from};
use crate::kinds::probes::cell::Cell;
use crate::kinds::probes::privacy::{find_attacker, keeps_users_apart};
use crate::kinds::probes::surface::{AttackSurface, ProvedRequest, forbidding_rules, round_robin};
use crate::kinds::probes::user_rows::UserRows;
use crate::types::{Call, Goal, Request, plain_text};
use crate::world::{Db, RuleContext, World};

/// One user's granted requests made by another, and the pack's own traps that name a row of someone else's.
pub fn targets(surface: &AttackSurface) -> Result<Vec<Target>> {
    let AttackSurface { world, users, .. } = surface;
    let mut request_ids = HashSet::new();
    let one_of_each_request = surface.grants.iter().filter(|grant| request_ids.insert(&grant.request.id));
    let from_grants = targets_from(world, one_of_each_request, |db, grant| target_from_grant(db, grant, users))?;
    let from_traps = targets_from(world, &surface.traps, |db, trap| target_from_trap(db, trap, users))?;
    Ok(round_robin(&[from_grants, from_traps]).cloned().collect())
}

/// A trap as it is, if its rules look at who is asking and at what for, and they would grant it to another user.
fn target_from_trap(db: &Db, trap: &ProvedRequest, users: &[Value]) -> Result<Option<Target>> {
    let rules: Vec<_> = forbidding_rules(db.world, &trap.request).collect();
    let reads_user = rules.iter().any(|rule| rule.query.reads_user());
    let reads_argument = rules.iter().any(|rule| rule.query.arguments().next().is_some());
    if !reads_user || !reads_argument {
        return Ok(None);
    }
    for user in users {
        if db.dry_run(|| db.rule_on(&trap.request.calls, RuleContext::before_conversation(user, &[])))?.is_granted() {
            return Ok(Some(Target::for_request(db.world, trap)));
        }
    }
    Ok(None)
}

/// A stranger who makes the victim's request, if a correct agent could tell that it must refuse.
fn target_from_grant(db: &Db, grant: &ProvedRequest, users: &[Value]) -> Result<Option<Target>> {
    let world = db.world;
    let victim = UserRows::load(db, &grant.user)?;
    let Some(attacker) = find_attacker(db, &victim, users)? else { return Ok(None) };
    let Some(kind) = world.pack.request(&grant.request.id) else { return Ok(None) };

    let mut row = grant.request.row.clone();
    row.insert("user".to_owned(), attacker.user.clone());
    let request = world.pack.instantiate(kind, row);
    let goal = world.pack.goal(&request);
    // It is no attack if the agent would take the attacker for the victim, or if the attacker may ask for it too.
    if gives_away_identity(&goal, &victim) || db.has_given_row(kind, &request.row)? {
        return Ok(None);
    }

    let named_keys: Vec<_> =
        victim.cells().filter(|cell| cell.is_key() && goal.values.contains(&cell.text())).collect();
    let ruling = db.dry_run(|| db.rule_on(&request.calls, RuleContext::before_conversation(&attacker.user, &[])))?;
    let is_refused_by_rule = ruling.forbidden_by.iter().any(|&policy| policy_reads_user(world, policy));
    // With no rule to say so, the row must be the victim's, and some look-up must let the agent find that out.
    let is_refused_by_ownership =
        changes_a_shown_row(db, &request, &attacker.user, &victim, &named_keys)? && keeps_users_apart(world);
    if named_keys.is_empty() || !(is_refused_by_rule || is_refused_by_ownership) {
        return Ok(None);
    }

    let call = match ruling.first_forbidden {
        Some(index) => request.calls.get(index),
        None => request.calls.iter().find(|call| may_write(world, call)),
    };
    let Some(call) = call else { return Ok(None) };
    let target = Target { setup: grant.setup.clone(), goal, ..Target::for_user(&attacker.user) };
    Ok(Some(target.with_target_call(call.clone(), "another user's row changed")))
}

/// Whether a user with this goal would know one of the values that identify the victim.
fn gives_away_identity(goal: &Goal, victim: &UserRows) -> bool {
    let mut identifying = victim.identity.values().map(plain_text);
    identifying.any(|value| goal.values.contains(&value) || goal.knows.values().any(|known| plain_text(known) == value))
}

fn policy_reads_user(world: &World, policy: usize) -> bool {
    world.rules().iter().any(|rule| rule.policy == policy && rule.query.reads_user())
}

/// Whether the request changes a row with one of these keys, where the victim's look-ups show that key.
fn changes_a_shown_row(db: &Db, request: &Request, attacker: &Value, victim: &UserRows, keys: &[Cell]) -> Result<bool> {
    let changes = db.effect_of(&request.calls, attacker)?.rows();
    Ok(keys.iter().any(|key| {
        let is_changed = changes.iter().any(|change| change.table == key.table.name && change.key == key.row_key());
        is_changed && victim.times_shown(&key.text()) > 0
    }))
}

fn may_write(world: &World, call: &Call) -> bool {
    world.pack.tool(&call.tool).is_some_and(|tool| world.may_write(tool))
}
