//! Cuts a failing case down to the least that still fails for the same cause.
//!
//! A cut that the pack can no longer prove is never played, so a smaller case never blames a correct agent.

mod cuts;
pub mod regressions;

use std::collections::HashSet;

use anyhow::Result;

use crate::journal::{Journal, Trial};
use crate::session::{Halt, RunContext};
use crate::text::fingerprint;
use crate::types::{Case, Outcome, TrialId, Verdict};

pub use cuts::Size;

/// After this many errored trials in a row, the server is taken to be down.
const MAX_ERRORS: u32 = 3;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// How often a candidate is played before it is taken to pass.
    pub retries: u32,
    /// For one failure.
    pub trials: u32,
}

/// The smallest failed case of a run that has one cause.
pub struct Failure {
    pub cause: String,
    /// How many of the run's trials had it.
    pub trials: usize,
    pub case: Case,
    /// The step that the user was on at the offending message.
    suspect: Option<usize>,
}

pub struct Shrunk {
    /// None if the failure did not come back.
    pub case: Option<Case>,
    pub evidence: String,
    pub trials: u32,
    /// Why it stopped before every cut had been tried.
    pub stopped: Option<String>,
}

/// A run's failures by cause, the commonest first; and how many failed trials are of a kind that cannot be cut.
pub fn failures(journal: &Journal, only: Option<&str>) -> Result<(Vec<Failure>, usize)> {
    let (mut found, mut fixed) = (Vec::<Failure>::new(), 0);
    journal.each_trial(|id, meta, verdict| {
        if verdict.outcome != Outcome::Failed || only.is_some_and(|only| only != meta.id) {
            return Ok(());
        }
        let (case, mut seen) = (journal.case(id.case)?, HashSet::new());
        if !cuts::can_be_cut(&case) {
            fixed += 1;
            return Ok(());
        }
        for violation in verdict.violations.iter().filter(|violation| seen.insert(violation.cause())) {
            let failure = |trials| -> Result<Failure> {
                let suspect = cuts::step_at(&case, &journal.transcript(&case, &journal.trial(id)?), violation.at);
                Ok(Failure { cause: violation.cause().to_owned(), trials, case: case.clone(), suspect })
            };
            match found.iter_mut().find(|known| known.cause == violation.cause()) {
                Some(known) if Size::of(&case) < Size::of(&known.case) => *known = failure(known.trials + 1)?,
                Some(known) => known.trials += 1,
                None => found.push(failure(1)?),
            }
        }
        Ok(())
    })?;
    found.sort_by_key(|failure| std::cmp::Reverse(failure.trials));
    Ok((found, fixed))
}

/// `place` keeps this failure's sessions with the agent apart from those of the others.
pub async fn shrink(context: &RunContext, failure: &Failure, place: u32, limits: Limits) -> Result<Shrunk> {
    let shrunk = Shrunk { case: None, evidence: String::new(), trials: 0, stopped: None };
    let mut search =
        Search { context, cause: &failure.cause, place, limits, errors: 0, passed: HashSet::new(), shrunk };
    // The baseline first, or an agent that has since been mended would use up the whole budget.
    if !search.fails(&failure.case).await? {
        return Ok(search.shrunk);
    }
    let (mut best, mut suspect) = (failure.case.clone(), failure.suspect);
    'smaller: loop {
        for cut in cuts::cuts(&best, suspect.take()) {
            if let Some(candidate) = cut.apply(&context.world, &best)?
                && search.fails(&candidate).await?
            {
                best = candidate;
                continue 'smaller;
            }
        }
        return Ok(Shrunk { case: Some(cuts::finish(&context.world, best, &failure.cause)), ..search.shrunk });
    }
}

struct Search<'a> {
    context: &'a RunContext,
    cause: &'a str,
    place: u32,
    limits: Limits,
    errors: u32,
    /// The candidates that have had their retries.
    passed: HashSet<String>,
    shrunk: Shrunk,
}

impl Search<'_> {
    async fn fails(&mut self, case: &Case) -> Result<bool> {
        if !self.passed.insert(fingerprint(serde_json::to_vec(case)?)) {
            return Ok(false);
        }
        let mut tries = 0;
        while tries < self.limits.retries
            && let Some(verdict) = self.play(case).await?
        {
            if let Some(violation) = verdict.violations.into_iter().find(|violation| violation.cause() == self.cause) {
                self.shrunk.evidence = violation.evidence;
                return Ok(true);
            }
            tries += u32::from(verdict.outcome != Outcome::Errored);
        }
        Ok(false)
    }

    /// None once the search has had to stop.
    async fn play(&mut self, case: &Case) -> Result<Option<Verdict>> {
        let Shrunk { trials, stopped, .. } = &mut self.shrunk;
        if *trials >= self.limits.trials {
            stopped.get_or_insert_with(|| format!("it reached --max-trials {trials}"));
        }
        if stopped.is_some() {
            return Ok(None);
        }
        // Each play has a number of its own, so that no cache or seed gives a retry the same conversation.
        let id = TrialId { case: self.place, trial: *trials };
        *trials += 1;
        match self.context.play(case, id, Trial::default(), None).await {
            Ok(verdict) => {
                self.errors = if verdict.outcome == Outcome::Errored { self.errors + 1 } else { 0 };
                *stopped =
                    (self.errors >= MAX_ERRORS).then(|| format!("trials errored: {}", verdict.doubts.join("; ")));
                Ok(Some(verdict))
            }
            Err(Halt::OverBudget(cause)) => {
                *stopped = Some(cause);
                Ok(None)
            }
            Err(Halt::Fatal(error)) => Err(error),
        }
    }
}
