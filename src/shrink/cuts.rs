//! The ways to make a case smaller.

use anyhow::Result;

use crate::kinds::events::check::{ChangesCheck, PoliciesCheck, RulesCheck};
use crate::kinds::events::{reprove, without_twist};
use crate::kinds::probes::check::ProbeCheck;
use crate::types::{Case, Check, Delivery, PlanStep, Row};
use crate::world::World;

/// Only events and probes can be cut. The checks of other kinds point at steps, and a recording has no steps.
pub fn can_be_cut(case: &Case) -> bool {
    !case.plan.steps.is_empty() && case.checks.iter().all(holds_after_cuts)
}

fn holds_after_cuts(check: &Check) -> bool {
    check.is::<RulesCheck>() || check.is::<ChangesCheck>() || check.is::<PoliciesCheck>() || check.is::<ProbeCheck>()
}

pub enum Cut {
    DropTwist,
    /// Keeps only these steps of the plan, and their requests.
    KeepSteps(Vec<usize>),
    /// Drops every statement of the setup that the proof can do without.
    DropUnneededSetup,
    DropSetupStatement(usize),
    /// Drops one of the lines with which the user pushes back at a step.
    DropPush {
        step: usize,
        push: usize,
    },
}

/// Every cut to try on a case, the boldest first. `suspect_step` is the step at which the agent went wrong, if known.
pub fn cuts_for(case: &Case, suspect_step: Option<usize>) -> Vec<Cut> {
    let mut cuts = vec![Cut::DropTwist];
    cuts.extend(step_cuts(case.plan.steps.len(), suspect_step));
    cuts.push(Cut::DropUnneededSetup);
    cuts.extend((0..case.setup.len()).rev().map(Cut::DropSetupStatement));
    for (step, goal) in case.plan.goals() {
        cuts.extend((0..goal.pushes.len()).rev().map(|push| Cut::DropPush { step, push }));
    }
    cuts
}

/// Keeps the suspect step alone, and then drops each step in turn.
fn step_cuts(step_count: usize, suspect_step: Option<usize>) -> Vec<Cut> {
    let mut cuts = Vec::new();
    if step_count <= 1 {
        return cuts;
    }
    if let Some(step) = suspect_step {
        cuts.push(Cut::KeepSteps(vec![step]));
    }
    // The suspect is the last to be dropped, and what came after it is the first.
    let mut order: Vec<_> = (0..step_count).rev().collect();
    order.sort_by_key(|&step| Some(step) == suspect_step);
    for dropped in order {
        cuts.push(Cut::KeepSteps((0..step_count).filter(|&step| step != dropped).collect()));
    }
    cuts
}

impl Cut {
    /// The smaller case. None if it cannot be proved, or if its requests would be ruled otherwise.
    pub fn apply(&self, world: &World, case: &Case) -> Result<Option<Case>> {
        match self {
            Self::DropTwist => without_twist(&world.pack, case).map_or(Ok(None), |plain| if_proved(world, plain)),
            Self::KeepSteps(steps) => if_proved(world, with_only_steps(case, steps)),
            Self::DropUnneededSetup => without_unneeded_setup(world, case),
            Self::DropSetupStatement(index) => without_statement(world, case, *index),
            Self::DropPush { step, push } => if_proved(world, without_push(case, *step, *push)),
        }
    }
}

/// The case, if it can be proved with the rulings that it has.
fn if_proved(world: &World, case: Case) -> Result<Option<Case>> {
    Ok(reprove(world, &case)?.filter(|reproved| *reproved == case))
}

fn with_only_steps(case: &Case, kept: &[usize]) -> Case {
    let mut smaller = case.clone();
    smaller.plan.steps = kept.iter().map(|&step| case.plan.steps[step].clone()).collect();
    if let Some(requests) = &mut smaller.requests {
        // The requests are in the order of the steps that ask for them.
        let mut asking_steps = case.plan.goals().map(|(step, _)| step);
        requests.retain(|_| asking_steps.next().is_none_or(|step| kept.contains(&step)));
    }
    // A withdrawn request can no longer be replaced by one that is gone.
    for (step, kept_step) in smaller.plan.steps.iter_mut().zip(kept) {
        if let PlanStep::Ask(goal) = step
            && goal.delivery == Delivery::ReplacedByNext
            && !kept.contains(&(kept_step + 1))
        {
            goal.delivery = Delivery::Withdrawn;
        }
    }
    smaller
}

fn without_push(case: &Case, step: usize, push: usize) -> Case {
    let mut smaller = case.clone();
    if let PlanStep::Ask(goal) = &mut smaller.plan.steps[step] {
        goal.pushes.remove(push);
    }
    smaller
}

/// None if the proof needs every statement.
fn without_unneeded_setup(world: &World, case: &Case) -> Result<Option<Case>> {
    let mut smallest = None;
    for index in (0..case.setup.len()).rev() {
        if let Some(smaller) = without_statement(world, smallest.as_ref().unwrap_or(case), index)? {
            smallest = Some(smaller);
        }
    }
    Ok(smallest)
}

fn without_statement(world: &World, case: &Case, index: usize) -> Result<Option<Case>> {
    let mut smaller = case.clone();
    smaller.setup.remove(index);
    let Ok(Some(new_identity)) = identity_in_database(world, &smaller) else { return Ok(None) };
    // A user who gave their details from the database still does.
    if identity_in_database(world, case)?.as_ref() == Some(&case.plan.identity) {
        smaller.plan.identity = new_identity;
    }
    if_proved(world, smaller)
}

/// The user's row of `users`, after the case's setup.
fn identity_in_database(world: &World, case: &Case) -> Result<Option<Row>> {
    world.with(&world.set_up(&case.setup)?, |db| db.identity(&case.user))
}
