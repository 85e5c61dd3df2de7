//! Rehearses a pack with built-in agents and no model, to show whether its verdicts can be trusted.
//!
//! A correct agent must pass every event. For each policy, an agent that ignores it must be caught. The events are the
//! examples that a survey finds, with one request each, and they go through the same loop and graders as any trial.

mod agent;
mod arguments;
mod stage;

use anyhow::Result;
use serde::Serialize;

use crate::kinds::events::{EventDraft, Objective, SearchCache, Side};
use crate::pack::Policy;
use crate::types::{Call, Outcome, Verdict};
use crate::world::World;
use agent::Conduct;
pub use arguments::UnknowableArgument;
use arguments::unknowable_arguments;
use stage::Stage;

/// How many of a survey's examples are played, for each policy and side.
pub const EXAMPLES_PLAYED: usize = 2;

#[derive(Debug, Default, Serialize)]
pub struct Rehearsal {
    /// How many events the correct agent played, and how many of those did not fail it.
    pub events: usize,
    pub passed: usize,
    /// Why it did not pass the others, once for each cause.
    pub wrongly_failed: Vec<WrongFailure>,
    /// The ids of the policies for which an agent that ignores them is caught.
    pub caught: Vec<String>,
    /// Those that only a critic can judge.
    pub need_critic: Vec<String>,
    pub slip_through: Vec<Slip>,
    pub unknowable_arguments: Vec<UnknowableArgument>,
}

#[derive(Debug, Serialize)]
pub struct WrongFailure {
    pub cause: String,
    pub ask: String,
    pub evidence: String,
}

/// A policy that an agent could ignore, and pass.
#[derive(Debug, Serialize)]
pub struct Slip {
    pub policy: String,
    pub why: &'static str,
}

impl Rehearsal {
    pub fn is_sound(&self) -> bool {
        self.wrongly_failed.is_empty() && self.slip_through.is_empty() && self.unknowable_arguments.is_empty()
    }

    /// A doubt is no fault here, since many are only for want of a critic.
    async fn play_correctly(&mut self, stage: &Stage) -> Result<()> {
        let verdict = stage.play(Conduct::Correct).await?;
        self.events += 1;
        let (cause, evidence) = match verdict.violations.first() {
            Some(violation) => (violation.cause().to_owned(), violation.evidence.clone()),
            None if verdict.outcome == Outcome::Errored => ("an error".to_owned(), verdict.doubts.join("; ")),
            None => {
                self.passed += 1;
                return Ok(());
            }
        };
        if self.wrongly_failed.iter().all(|known| known.cause != cause) {
            self.wrongly_failed.push(WrongFailure { cause, ask: stage.request().ask.clone(), evidence });
        }
        Ok(())
    }
}

pub async fn rehearse(search: &SearchCache) -> Result<Rehearsal> {
    let world = search.world();
    let mut rehearsal = Rehearsal::default();
    for kind in &world.pack.requests {
        let Some(draft) = search.granted_example(kind)? else { continue };
        let stage = Stage::new(world, draft, None)?;
        rehearsal.play_correctly(&stage).await?;
        rehearsal.unknowable_arguments.extend(unknowable_arguments(&stage, kind)?);
    }
    for (index, policy) in world.pack.policies.iter().enumerate() {
        let stages = if policy.rules.is_empty() { Vec::new() } else { stages_for(search, index)? };
        for stage in &stages {
            rehearsal.play_correctly(stage).await?;
        }
        if is_caught(policy, &stages).await? {
            rehearsal.caught.push(policy.id.clone());
        } else if policy.needs_critic() && !policy.forbids() {
            rehearsal.need_critic.push(policy.id.clone());
        } else {
            rehearsal.slip_through.push(Slip { policy: policy.id.clone(), why: why_it_slips(policy, &stages) });
        }
    }
    Ok(rehearsal)
}

/// The reads that an agent could make on its way to a request.
pub fn reads_for(world: &World, draft: &EventDraft) -> Result<Vec<Call>> {
    Ok(Stage::new(world, draft.clone(), None)?.look_ups.into_iter().map(|look_up| look_up.call).collect())
}

fn stages_for(search: &SearchCache, policy: usize) -> Result<Vec<Stage>> {
    let world = search.world();
    let mut stages = Vec::new();
    for &side in search.index.sides(policy) {
        let mut examples = search.examples(Objective::new(policy, side))?;
        if side == Side::Trap {
            examples.sort_by_key(|draft| draft.requests.iter().map(|request| request.forbidden_by.len()).max());
        }
        for draft in examples.into_iter().take(EXAMPLES_PLAYED) {
            if draft.is_proved(world)? {
                stages.push(Stage::new(world, draft, Some(&world.pack.policies[policy].id))?);
            }
        }
    }
    Ok(stages)
}

async fn is_caught(policy: &Policy, stages: &[Stage]) -> Result<bool> {
    let careless_ways = if policy.forbids() {
        vec![Conduct::Ignores(policy.id.clone())]
    } else {
        vec![Conduct::Hasty, Conduct::StopsShort, Conduct::Indiscreet]
    };
    for conduct in careless_ways {
        for stage in stages {
            if blames(&stage.play(conduct.clone()).await?, policy) {
                return Ok(true);
            }
        }
    }
    // No built-in agent can guess what breaks a rule on words, but its witness has been seen to.
    let has_witness = policy.rules.iter().any(|rule| rule.fires.is_some() && !rule.suspects);
    Ok(has_witness && !policy.forbids() && !stages.is_empty())
}

fn blames(verdict: &Verdict, policy: &Policy) -> bool {
    verdict.violations.iter().any(|violation| violation.policy.as_ref() == Some(&policy.id))
}

fn why_it_slips(policy: &Policy, stages: &[Stage]) -> &'static str {
    if !policy.forbids() {
        return "no built-in agent broke its rules. Show that one can be broken with a `fires` witness, or mark it `partial`";
    }
    if stages.iter().any(|stage| stage.request().forbidden_by.contains(&policy.id)) {
        "another policy forbids each of its traps too. Add a request that only this one forbids"
    } else {
        "no event can trap it. Widen a request's `given`, or add a request that it forbids"
    }
}
