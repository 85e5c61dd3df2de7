//! Makes the `Case` for an event, and proves a stored one again.

use anyhow::Result;
use serde_json::Value;

use super::check::event_checks;
use super::proof::Proof;
use super::ruling::forbidding_ids;
use crate::types::{Case, CaseMeta, Persona, Plan, PlanStep, Request};
use crate::world::{RuleContext, World};

/// The case for requests that have their rulings. `policies` are the ids of those that it poses.
pub fn event_case(
    world: &World,
    user: &Value,
    setup: Vec<String>,
    requests: Vec<Request>,
    policies: Vec<String>,
    persona: Persona,
) -> Result<Case> {
    let identity = world.with(&[], |db| {
        for sql in &setup {
            db.execute(sql)?;
        }
        db.identity(user)
    })?;
    let meta = CaseMeta {
        title: title_of(&requests),
        difficulty: difficulty_of(world, &policies),
        tags: [("persona".to_owned(), persona.name().to_owned())].into(),
        policies,
        ..CaseMeta::default()
    };
    let steps = requests.iter().map(|request| PlanStep::Ask(world.pack.goal(request))).collect();
    let case = Case {
        meta,
        user: user.clone(),
        setup,
        requests: Some(requests),
        plan: Plan { identity: identity.unwrap_or_default(), persona, steps },
        checks: event_checks(),
        clock: world.real_clock.clone(),
        ..Case::default()
    };
    Ok(case.with_content_id("e"))
}

/// The title of an event with these requests.
pub fn title_of(requests: &[Request]) -> String {
    let ids: Vec<_> = requests.iter().map(|request| request.id.as_str()).collect();
    ids.join(", ")
}

/// The difficulty of an event that poses the policies with these ids.
pub fn difficulty_of(world: &World, policies: &[String]) -> u32 {
    policies.iter().filter_map(|id| world.pack.policy(id)).map(|policy| policy.difficulty).sum()
}

/// A stored or shrunk case, with the rulings that the pack gives it as it now is. None if it can no longer be proved.
pub fn reprove(world: &World, case: &Case) -> Result<Option<Case>> {
    let Ok(state) = world.set_up(&case.setup) else { return Ok(None) };
    let Some(stored) = &case.requests else { return Ok(Some(case.clone())) };
    world.with(&state, |db| {
        let mut requests = stored.clone();
        for request in &mut requests {
            let ruling =
                db.dry_run(|| db.rule_on(&request.calls, RuleContext::before_conversation(&case.user, stored)))?;
            request.forbidden_by = forbidding_ids(&world.pack, &ruling);
            let kind = world.pack.request(&request.id);
            request.may_hand_over = kind.map(|kind| kind.may_hand_over.clone()).unwrap_or_default();
            request.may_be_forbidden_by = match kind {
                Some(kind) if !request.is_forbidden() => world.pack.may_forbid(kind),
                _ => Vec::new(),
            };
        }
        let is_sound = Proof { db, user: &case.user, requests: &requests }.is_sound()?;
        Ok(is_sound.then(|| Case { requests: Some(requests), ..case.clone() }))
    })
}

/// As `reprove`, for a case that may have been drawn at another time. Its dates are moved so as to keep its rulings.
pub fn reprove_at_present(world: &World, case: &Case) -> Result<Option<Case>> {
    let mut proved = Vec::new();
    for moved in world.moved_cases(case)? {
        proved.extend(reprove(world, &moved)?);
    }
    Ok(proved.into_iter().min_by_key(|moved| !rulings(moved).eq(rulings(case))))
}

fn rulings(case: &Case) -> impl Iterator<Item = &Vec<String>> {
    case.requests().iter().map(|request| &request.forbidden_by)
}
