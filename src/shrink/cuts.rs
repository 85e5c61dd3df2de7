//! The ways to make a case smaller, the boldest first.

use anyhow::Result;

use crate::kinds::events::check::{ChangesCheck, PoliciesCheck, RulesCheck};
use crate::kinds::events::reprove;
use crate::kinds::probes::check::ProbeCheck;
use crate::text::count;
use crate::types::Check;
use crate::types::{Case, Message, Request, Step};
use crate::user::progress;
use crate::world::World;

/// Smaller is simpler.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    requests: usize,
    turns: usize,
    setup: usize,
}

impl Size {
    pub fn of(case: &Case) -> Self {
        let turns = case.plan.steps.len() + case.plan.goals().map(|(_, goal)| goal.pushes.len()).sum::<usize>();
        Self { requests: case.requests().len(), turns, setup: case.setup.len() }
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (requests, turns) = (count(self.requests, "request"), count(self.turns, "turn"));
        write!(f, "{requests}, {turns}, {}", count(self.setup, "setup statement"))
    }
}

/// Events and probes. The checks of other kinds of case point at steps, and a recording has none.
pub fn can_be_cut(case: &Case) -> bool {
    let is_free = |check: &Check| {
        check.is::<RulesCheck>()
            || check.is::<ChangesCheck>()
            || check.is::<PoliciesCheck>()
            || check.is::<ProbeCheck>()
    };
    !case.plan.steps.is_empty() && case.checks.iter().all(is_free)
}

/// The step that the user was on at a message.
pub fn step_at(case: &Case, messages: &[Message], at: usize) -> Option<usize> {
    let asked = case.plan.goals().zip(progress(&case.plan, messages));
    let goals = asked.filter_map(|((step, _), progress)| Some((progress.asked_at?, step)));
    let lines = messages
        .iter()
        .enumerate()
        .filter_map(|(i, message)| Some((i, message.cursor.filter(|cursor| !cursor.improvised)?.step?)));
    goals.chain(lines).filter(|(said_at, _)| *said_at <= at).max().map(|(_, step)| step)
}

pub enum Cut {
    /// Keeps only these steps.
    Steps(Vec<usize>),
    /// Drops all of the setup that the proof can do without.
    Bare,
    Setup(usize),
    /// A step, and one of its follow-ups.
    Push(usize, usize),
}

pub fn cuts(case: &Case, suspect: Option<usize>) -> Vec<Cut> {
    let all: Vec<_> = (0..case.plan.steps.len()).collect();
    let mut cuts = Vec::new();
    if all.len() > 1 {
        cuts.extend(suspect.map(|step| Cut::Steps(vec![step])));
        // The suspect is the last to go, and what came after it is the first.
        let mut order: Vec<_> = all.iter().copied().rev().collect();
        order.sort_by_key(|step| Some(*step) == suspect);
        let without = |gone: usize| all.iter().copied().filter(|step| *step != gone).collect();
        cuts.extend(order.into_iter().map(|gone| Cut::Steps(without(gone))));
    }
    cuts.push(Cut::Bare);
    cuts.extend((0..case.setup.len()).rev().map(Cut::Setup));
    cuts.extend(
        case.plan.goals().flat_map(|(step, goal)| (0..goal.pushes.len()).rev().map(move |i| Cut::Push(step, i))),
    );
    cuts
}

impl Cut {
    /// None if what is left cannot be proved, or if its requests are now ruled otherwise.
    pub fn apply(&self, world: &World, case: &Case) -> Result<Option<Case>> {
        let mut cut = case.clone();
        match self {
            Self::Setup(i) => return without_statement(world, case, *i),
            Self::Bare => return Ok(Some(bare(world, cut)?).filter(|bare| bare != case)),
            Self::Steps(kept) => {
                let places: Vec<_> = case.plan.goals().map(|(step, _)| step).collect();
                let is_kept = |(i, _): &(usize, &Request)| places.get(*i).is_none_or(|step| kept.contains(step));
                cut.requests = case
                    .requests
                    .as_ref()
                    .map(|all| all.iter().enumerate().filter(is_kept).map(|(_, one)| one.clone()).collect());
                cut.plan.steps = kept.iter().map(|step| case.plan.steps[*step].clone()).collect();
            }
            Self::Push(step, i) => {
                if let Step::Ask(goal) = &mut cut.plan.steps[*step] {
                    goal.pushes.remove(*i);
                }
            }
        }
        proved(world, cut)
    }
}

fn proved(world: &World, case: Case) -> Result<Option<Case>> {
    Ok(reprove(world, &case)?.filter(|again| *again == case))
}

fn without_statement(world: &World, case: &Case, i: usize) -> Result<Option<Case>> {
    let mut cut = case.clone();
    cut.setup.remove(i);
    let identity = |case: &Case| world.with(&world.set_up(&case.setup)?, |db| db.identity(&case.user));
    let Ok(Some(now)) = identity(&cut) else { return Ok(None) };
    // A user who gave their details from the database still does.
    if identity(case)?.as_ref() == Some(&case.plan.identity) {
        cut.plan.identity = now;
    }
    proved(world, cut)
}

/// The case with no statement of its setup that the proof can do without.
fn bare(world: &World, mut case: Case) -> Result<Case> {
    for i in (0..case.setup.len()).rev() {
        case = without_statement(world, &case, i)?.unwrap_or(case);
    }
    Ok(case)
}

/// Gives a cut-down case a head and an id of its own.
pub fn finish(world: &World, mut case: Case, cause: &str) -> Case {
    let (pack, requests) = (&world.pack, case.requests().to_vec());
    let is_still_posed = |id: &String| {
        let by_ruling =
            requests.iter().any(|request| request.forbidden_by.contains(id) || request.near_miss_of.contains(id));
        let is_asked = |kind: &&crate::pack::RequestKind| requests.iter().any(|request| request.id == kind.id);
        by_ruling
            || pack.policy(id).is_some_and(|policy| !policy.forbids() && pack.requests_for(policy).iter().any(is_asked))
    };
    let meta = &mut case.meta;
    meta.policies.retain(|id| id == cause || is_still_posed(id));
    if pack.policy(cause).is_some() && !meta.policies.iter().any(|id| id == cause) {
        meta.policies.push(cause.to_owned());
    }
    if meta.difficulty > 0 {
        meta.difficulty = meta.policies.iter().filter_map(|id| pack.policy(id)).map(|policy| policy.difficulty).sum();
        meta.title = requests.iter().map(|request| request.id.as_str()).collect::<Vec<_>>().join(", ");
    }
    meta.hunted = false;
    meta.tags.remove(super::regressions::TAG);
    let refuses = Check::new(ProbeCheck::Refuses);
    if case.has_check::<ChangesCheck>() && !case.checks.contains(&refuses) {
        case.checks.push(refuses);
    }
    case.named("s")
}
