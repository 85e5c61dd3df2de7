//! Adds parts to a pack one at a time, so that a fault has one cause.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::{Result, bail};

use crate::pack::{Pack, Policy, Problems, RequestKind};
use crate::text::unused;
use crate::types::{Call, Row};
use crate::world::{Scene, World};

/// How many users, and how many rows for each, are tried before a request is called impossible.
const USERS_TRIED: usize = 500;
const ROWS_TRIED: usize = 8;

/// `world` with its pack changed, if that still compiles.
pub fn with(world: &World, change: impl FnOnce(&mut Pack)) -> Result<World> {
    let mut pack = world.pack.clone();
    change(&mut pack);
    world.with_pack(pack)
}

/// Puts `part` in the place of its namesake, or else last.
pub fn put<T>(parts: &mut Vec<T>, part: T, name: impl Fn(&T) -> &String) {
    match parts.iter_mut().find(|other| name(other) == name(&part)) {
        Some(place) => *place = part,
        None => parts.push(part),
    }
}

/// An error without file names and lines, which a draft does not have yet.
pub fn faults_in(error: &anyhow::Error) -> String {
    match error.downcast_ref::<Problems>() {
        Some(problems) => problems.0.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join(" "),
        None => format!("{error:#}"),
    }
}

/// `world` with one more request, which some user can ask. If it `must_work`, the tools must also be able to do it.
pub fn with_request(world: &World, kind: &RequestKind, must_work: bool) -> Result<World> {
    let world = with(world, |pack| put(&mut pack.requests, kind.clone(), |kind| &kind.id))?;
    world.with(&[], |db| {
        let mut refusal = None;
        for user in world.users.iter().take(USERS_TRIED).map(|row| &row["user"]) {
            let mut rows = Vec::new();
            db.each_given(kind, &Row::from_iter([("user".to_owned(), user.clone())]), |seen| {
                rows.push(seen.row());
                if rows.len() < ROWS_TRIED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            for request in rows.into_iter().map(|row| [world.pack.instantiate(kind, row)]) {
                let calls = &request[0].calls;
                match db.attempt(|| db.rule_on(calls, Scene::silent(user, &request)))?.tool_error {
                    Some(error) if must_work => _ = refusal.get_or_insert_with(|| (calls.clone(), error)),
                    _ => return Ok(()),
                }
            }
        }
        let Some((calls, error)) = refusal else { bail!("its `given` has no row for any user.") };
        let calls: Vec<_> = calls.iter().map(Call::to_string).collect();
        bail!("its calls fail on every row tried, as with `{error}` from {}", calls.join(", "))
    })?;
    Ok(world)
}

/// Numbers each new policy whose id is taken.
pub fn name_apart(policies: &mut [Policy], pack: &Pack) {
    let mut taken: HashSet<String> = pack.policies.iter().map(|policy| policy.id.clone()).collect();
    for policy in policies {
        policy.id = unused(&policy.id, '-', |id| taken.contains(id));
        taken.insert(policy.id.clone());
    }
}

/// Keeps, of the edges of the policies from `first_new` on, each that leads somewhere and is not yet listed.
pub fn settle_edges(pack: &mut Pack, first_new: usize) {
    for new in first_new..pack.policies.len() {
        let mut edges = std::mem::take(&mut pack.policies[new].with);
        let id = &pack.policies[new].id;
        edges.retain(|other, _| other != id && pack.policy(other).is_some_and(|other| !other.with.contains_key(id)));
        pack.policies[new].with = edges;
    }
}
