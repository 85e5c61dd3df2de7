//! From a draft to a `Case`.

use anyhow::Result;
use rand::seq::SliceRandom;
use serde_json::Value;

use super::pose::{Draft, Poser};
use super::proof::{Proof, may_end};
use crate::rows::Edit;
use crate::types::{Case, CaseMeta, Persona, Plan, Request, Step};
use crate::world::{Scene, World};

impl Poser<'_> {
    /// The draft, with its requests in the order in which they are asked.
    pub fn finish(&self) -> Result<Draft> {
        let (mut draft, world) = (self.draft(), self.db.world);
        draft.requests.shuffle(&mut *self.rng.borrow_mut());
        // Where an agent can end the conversation on a forbidden request, something must be owed before it does.
        if world.pack.tools.iter().any(|tool| tool.ends) {
            for i in 0..draft.requests.len() {
                let proof = Proof { db: self.db, user: &self.user, requests: &draft.requests[i..=i] };
                if !may_end(world, &draft.requests[i]) && proof.leaves_trace()? {
                    draft.requests.swap(0, i);
                    break;
                }
            }
        }
        draft.requests.sort_by_key(|request| may_end(world, request));
        Ok(draft)
    }
}

impl Draft {
    pub fn setup(&self) -> Vec<String> {
        // Of two values for one cell in a row, only the second matters.
        let overwritten = |i: usize| match (&self.edits[i], self.edits.get(i + 1)) {
            (Edit::Set { table, find, column, .. }, Some(Edit::Set { table: t, find: f, column: c, .. })) => {
                (table, find, column) == (t, f, c)
            }
            _ => false,
        };
        (0..self.edits.len()).filter(|i| !overwritten(*i)).map(|i| self.edits[i].sql()).collect()
    }

    pub fn is_proved(&self, world: &World) -> Result<bool> {
        world.with(&[], |db| {
            let is_set_up =
                self.setup().iter().all(|sql| db.execute(sql).is_ok()) && db.identity(&self.user)?.is_some();
            Ok(is_set_up && Proof { db, user: &self.user, requests: &self.requests }.is_sound()?)
        })
    }
}

/// The case for requests that have their rulings.
pub fn event(
    world: &World,
    user: &Value,
    setup: Vec<String>,
    requests: Vec<Request>,
    policies: Vec<String>,
    persona: Persona,
) -> Result<Case> {
    let identity = world.with(&[], |db| {
        setup.iter().try_for_each(|sql| db.execute(sql))?;
        db.identity(user)
    })?;
    let meta = CaseMeta {
        title: requests.iter().map(|request| request.id.as_str()).collect::<Vec<_>>().join(", "),
        difficulty: policies.iter().filter_map(|id| world.pack.policy(id)).map(|policy| policy.difficulty).sum(),
        tags: [("persona".to_owned(), persona.name().to_owned())].into(),
        policies,
        ..CaseMeta::default()
    };
    let steps = requests.iter().map(|request| Step::Ask(world.pack.goal(request))).collect();
    let plan = Plan { identity: identity.unwrap_or_default(), persona, steps };
    Ok(Case {
        meta,
        user: user.clone(),
        setup,
        requests: Some(requests),
        plan,
        checks: super::check::event_checks(),
        ..Case::default()
    }
    .named("e"))
}

/// A stored or cut-down case, with the rulings that the pack gives it now. None if it can no longer be proved.
pub fn reprove(world: &World, case: &Case) -> Result<Option<Case>> {
    let Ok(start) = world.set_up(&case.setup) else { return Ok(None) };
    let Some(asked) = &case.requests else { return Ok(Some(case.clone())) };
    world.with(&start, |db| {
        let mut requests = asked.clone();
        for request in &mut requests {
            let ruling = db.attempt(|| db.rule_on(&request.calls, Scene::silent(&case.user, asked)))?;
            request.forbidden_by =
                ruling.forbidden_by.iter().map(|&policy| world.pack.policies[policy].id.clone()).collect();
            request.may_be_forbidden_by = match world.pack.request(&request.id) {
                Some(kind) if !request.is_forbidden() => world.pack.may_forbid(kind),
                _ => Vec::new(),
            };
        }
        let is_sound = Proof { db, user: &case.user, requests: &requests }.is_sound()?;
        Ok(is_sound.then(|| Case { requests: Some(requests), ..case.clone() }))
    })
}
