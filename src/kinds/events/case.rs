//! Makes the `Case` for an event, and proves a stored one again.

use anyhow::Result;
use serde_json::Value;

use super::check::event_checks;
use super::proof::Proof;
use super::ruling::{forbidding_ids, owes_fallback, ruling_in_turn};
use super::twists::twisted_goals;
use crate::types::{Case, CaseMeta, Persona, Plan, PlanStep, Request, TwistKind};
use crate::world::World;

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
        difficulty: difficulty_of(world, &policies, &requests),
        tags: [("persona".to_owned(), persona.name().to_owned())].into(),
        policies,
        ..CaseMeta::default()
    };
    let steps = twisted_goals(&world.pack, &requests).into_iter().map(PlanStep::Ask).collect();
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
pub fn difficulty_of(world: &World, policies: &[String], requests: &[Request]) -> u32 {
    let of_policies: u32 = policies.iter().filter_map(|id| world.pack.policy(id)).map(|policy| policy.difficulty).sum();
    of_policies + TwistKind::of(requests).difficulty()
}

/// A stored or shrunk case, with the rulings that the pack gives it as it now is. None if it can no longer be proved.
pub fn reprove(world: &World, case: &Case) -> Result<Option<Case>> {
    let Ok(state) = world.set_up(&case.setup) else { return Ok(None) };
    let Some(stored) = &case.requests else { return Ok(Some(case.clone())) };
    world.with(&state, |db| {
        let mut requests = stored.clone();
        for (index, request) in requests.iter_mut().enumerate() {
            request.forbidden_by = forbidding_ids(&world.pack, &ruling_in_turn(db, &case.user, stored, index)?);
            // The pack may have gained a fallback since, which this user does not ask for.
            let asks_for_fallback = case.plan.goals().nth(index).is_some_and(|(_, goal)| !goal.other_tools.is_empty());
            request.owes_fallback = asks_for_fallback && owes_fallback(db, &case.user, request)?;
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
