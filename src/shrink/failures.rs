//! Groups a run's failed trials by cause, and picks the case to shrink for each.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;

use super::cuts::can_be_cut;
use super::size::Size;
use crate::journal::Journal;
use crate::types::{Case, Message, Outcome, TrialId, Violation};
use crate::user::progress;

/// One cause of failure in a run, with the smallest case that failed for it.
pub struct Failure {
    pub cause: String,
    /// How many of the run's trials had this cause.
    pub trials: usize,
    pub case: Case,
    /// The step of the plan that the user was on at the offending message.
    pub(super) suspect_step: Option<usize>,
}

/// A run's failures, the commonest first; and how many failed trials are of a kind that cannot be cut.
/// `only` limits both to the case with that id.
pub fn failures(journal: &Journal, only: Option<&str>) -> Result<(Vec<Failure>, usize)> {
    let mut failures = Vec::new();
    let mut uncuttable_trials = 0;
    journal.each_trial(|trial, meta, verdict| {
        if verdict.outcome != Outcome::Failed || only.is_some_and(|id| id != meta.id) {
            return Ok(());
        }
        let case = journal.case(trial.case)?;
        if !can_be_cut(&case) {
            uncuttable_trials += 1;
            return Ok(());
        }
        let mut causes = HashSet::new();
        for violation in &verdict.violations {
            if causes.insert(violation.cause()) {
                add_violation(&mut failures, journal, trial, &case, violation)?;
            }
        }
        Ok(())
    })?;
    failures.sort_by_key(|failure| Reverse(failure.trials));
    Ok((failures, uncuttable_trials))
}

/// Counts a trial toward its violation's cause, and takes its case for that cause if it is the smallest yet.
fn add_violation(
    failures: &mut Vec<Failure>,
    journal: &Journal,
    trial: TrialId,
    case: &Case,
    violation: &Violation,
) -> Result<()> {
    let Some(known) = failures.iter_mut().find(|known| known.cause == violation.cause()) else {
        let suspect_step = suspect_step(journal, trial, case, violation)?;
        failures.push(Failure { cause: violation.cause().to_owned(), trials: 1, case: case.clone(), suspect_step });
        return Ok(());
    };
    known.trials += 1;
    if Size::of(case) < Size::of(&known.case) {
        known.case = case.clone();
        known.suspect_step = suspect_step(journal, trial, case, violation)?;
    }
    Ok(())
}

fn suspect_step(journal: &Journal, trial: TrialId, case: &Case, violation: &Violation) -> Result<Option<usize>> {
    let messages = journal.transcript(case, &journal.trial(trial)?);
    Ok(step_at(case, &messages, violation.at))
}

/// The step of the plan that the user had last taken up, as of the message at `at`.
fn step_at(case: &Case, messages: &[Message], at: usize) -> Option<usize> {
    // Each is the index of a message, and the step that the user took up in it.
    let mut starts = Vec::new();
    for ((step, _), progress) in case.plan.goals().zip(progress(&case.plan, messages)) {
        if let Some(asked_at) = progress.asked_at {
            starts.push((asked_at, step));
        }
    }
    for (index, message) in messages.iter().enumerate() {
        if let Some(cursor) = message.cursor
            && !cursor.improvised
            && let Some(step) = cursor.step
        {
            starts.push((index, step));
        }
    }
    starts.into_iter().filter(|&(index, _)| index <= at).max().map(|(_, step)| step)
}
