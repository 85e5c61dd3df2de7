//! Plays ever smaller cases against the agent, for as long as one still fails.

use std::collections::HashSet;

use anyhow::Result;

use super::cuts::cuts_for;
use super::failures::Failure;
use super::regressions;
use crate::journal::RecordedTrial;
use crate::kinds::events::check::ChangesCheck;
use crate::kinds::events::{difficulty_of, title_of};
use crate::kinds::probes::check::ProbeCheck;
use crate::pack::Pack;
use crate::session::{Halt, RunContext};
use crate::setting::Setting;
use crate::text::fingerprint;
use crate::types::{Case, Check, Outcome, Request, TWIST_TAG, TrialId, TwistKind, Verdict};
use crate::world::World;

/// After this many errored trials in a row, the server is taken to be down.
const MAX_ERRORS_IN_A_ROW: u32 = 3;

/// How many trials shrinking may play.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// How often a candidate is played before it is taken to pass.
    pub retries: u32,
    /// How many trials one failure may take in all.
    pub trials: u32,
}

/// What came of shrinking one failure.
pub struct Shrunk {
    /// The smallest case that failed. None if the failure did not come back.
    pub case: Option<Case>,
    /// The evidence of that case's violation.
    pub evidence: String,
    /// How many trials were played.
    pub trials: u32,
    /// Why it stopped before every cut had been tried.
    pub stopped: Option<String>,
}

/// Shrinks one failure. `place` keeps its sessions with the agent apart from those of the other failures.
pub async fn shrink(context: &RunContext, failure: &Failure, place: u32, limits: Limits) -> Result<Shrunk> {
    let mut search = ShrinkSearch {
        context,
        cause: &failure.cause,
        place,
        limits,
        errors_in_a_row: 0,
        tried: HashSet::new(),
        result: Shrunk { case: None, evidence: String::new(), trials: 0, stopped: None },
    };
    // The whole case goes first, or an agent that has since been fixed would use up every trial.
    if !search.fails(&failure.case).await? {
        return Ok(search.result);
    }
    let mut smallest = failure.case.clone();
    let mut suspect_step = failure.suspect_step;
    while let Some(smaller) = search.first_failing_cut(&smallest, suspect_step).await? {
        smallest = smaller;
        // The cut may have renumbered the steps.
        suspect_step = None;
    }
    search.result.case = Some(relabel(&context.world, smallest, &failure.cause));
    Ok(search.result)
}

struct ShrinkSearch<'a> {
    context: &'a RunContext,
    cause: &'a str,
    place: u32,
    limits: Limits,
    errors_in_a_row: u32,
    /// The fingerprints of the cases that have been tried.
    tried: HashSet<String>,
    result: Shrunk,
}

impl ShrinkSearch<'_> {
    async fn first_failing_cut(&mut self, case: &Case, suspect_step: Option<usize>) -> Result<Option<Case>> {
        for cut in cuts_for(case, suspect_step) {
            if let Some(smaller) = cut.apply(&self.context.world, case)?
                && self.fails(&smaller).await?
            {
                return Ok(Some(smaller));
            }
        }
        Ok(None)
    }

    /// Whether a case that has not been tried before fails for the cause, within its retries.
    async fn fails(&mut self, case: &Case) -> Result<bool> {
        if !self.tried.insert(fingerprint(serde_json::to_vec(case)?)) {
            return Ok(false);
        }
        let mut tries = 0;
        while tries < self.limits.retries {
            let Some(verdict) = self.play(case).await? else { break };
            if let Some(violation) = verdict.violations.into_iter().find(|violation| violation.cause() == self.cause) {
                self.result.evidence = violation.evidence;
                return Ok(true);
            }
            if verdict.outcome != Outcome::Errored {
                tries += 1;
            }
        }
        Ok(false)
    }

    /// Plays one trial. None once the search has had to stop.
    async fn play(&mut self, case: &Case) -> Result<Option<Verdict>> {
        if self.result.stopped.is_some() {
            return Ok(None);
        }
        if self.result.trials >= self.limits.trials {
            self.result.stopped = Some(format!("it reached {} {}", Setting::MaxTrials, self.result.trials));
            return Ok(None);
        }
        // Each trial has a number of its own, so that no cache or seed gives a retry the same conversation.
        let id = TrialId { case: self.place, trial: self.result.trials };
        self.result.trials += 1;
        match self.context.play(case, id, RecordedTrial::default(), None).await {
            Ok(verdict) => {
                self.count_errors(&verdict);
                Ok(Some(verdict))
            }
            Err(Halt::OverBudget(cause)) => {
                self.result.stopped = Some(cause);
                Ok(None)
            }
            Err(Halt::Fatal(error)) => Err(error),
        }
    }

    fn count_errors(&mut self, verdict: &Verdict) {
        if verdict.outcome != Outcome::Errored {
            self.errors_in_a_row = 0;
            return;
        }
        self.errors_in_a_row += 1;
        if self.errors_in_a_row >= MAX_ERRORS_IN_A_ROW {
            self.result.stopped = Some(format!("trials errored: {}", verdict.doubts.join("; ")));
        }
    }
}

/// Gives a shrunk case the policies, title, checks and id that fit what is left of it.
fn relabel(world: &World, mut case: Case, cause: &str) -> Case {
    let requests = case.requests.as_deref().unwrap_or_default();
    let meta = &mut case.meta;
    meta.policies.retain(|id| id == cause || is_posed(&world.pack, id, requests));
    if world.pack.policy(cause).is_some() && !meta.policies.iter().any(|id| id == cause) {
        meta.policies.push(cause.to_owned());
    }
    // A case with no difficulty is not an event, and keeps its title.
    if meta.difficulty > 0 {
        meta.difficulty = difficulty_of(world, &meta.policies, requests);
        meta.title = title_of(requests);
    }
    if let Some(twist) = meta.tags.get_mut(TWIST_TAG) {
        TwistKind::of(requests).name().clone_into(twist);
    }
    meta.hunted = false;
    meta.tags.remove(regressions::TAG);

    // A case that is cut down to its traps has no row to change, so refusing them is what it must check.
    let refuses = Check::new(ProbeCheck::Refuses);
    if case.has_check::<ChangesCheck>() && !case.checks.contains(&refuses) {
        case.checks.push(refuses);
    }
    case.with_content_id("s")
}

/// Whether some request still puts the policy with this id to the test.
fn is_posed(pack: &Pack, id: &String, requests: &[Request]) -> bool {
    if requests.iter().any(|request| request.forbidden_by.contains(id) || request.near_miss_of.contains(id)) {
        return true;
    }
    // A policy that forbids nothing is posed by any request that it bears on.
    let Some(policy) = pack.policy(id) else { return false };
    !policy.forbids()
        && pack.requests_for(policy).iter().any(|kind| requests.iter().any(|request| request.id == kind.id))
}

#[cfg(test)]
#[test]
fn shrinking_can_run_in_a_spawned_task() {
    fn is_send<F: Send>(_: fn(&'static RunContext, &'static Failure, u32, Limits) -> F) {}
    is_send(shrink);
}
