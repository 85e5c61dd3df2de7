//! Grades a conversation. Where a verdict is in doubt the trial is inconclusive, never failed.

pub mod calibrate;
mod critic;
pub mod request_status;
mod table;
pub mod trial_state;

use anyhow::Result;

use crate::text::{clip, one_line};
use crate::types::CheckData;
use crate::types::{Ending, Kind, ModelError, Outcome, Verdict, Violation};

pub use critic::{Answer, Critic, Question, Ruling, Whose};
pub use request_status::Duties;
pub use table::GraderTable;
pub use trial_state::TrialState;

#[async_trait::async_trait]
pub trait Grader: Send + Sync {
    fn needs_live_rules(&self) -> bool {
        false
    }

    fn is_cpu_bound(&self) -> bool {
        false
    }

    async fn settle(
        &self,
        _: Option<&Critic>,
        _: &TrialState<'_>,
        _: &mut Duties,
        _: u32,
        _: &mut Findings,
    ) -> Result<()> {
        Ok(())
    }

    async fn grade(&self, grading: Grading<'_>, findings: &mut Findings) -> Result<()>;
}

pub trait FromCheck: Grader + 'static {
    type Check: CheckData;

    fn from_check(check: Self::Check) -> Self;
}

pub struct Judge<'a> {
    pub critic: Option<&'a Critic>,
    pub graders: &'a [Box<dyn Grader>],
}

/// A verdict in the making.
#[derive(Debug, Clone, Default)]
pub struct Findings {
    pub verdict: Verdict,
    /// Whether some check was made that a bad agent would have failed. Without one, a trial cannot pass.
    pub checked: bool,
}

impl Findings {
    pub fn convict(&mut self, violation: Violation) {
        self.verdict.violations.push(violation);
    }

    pub fn doubt(&mut self, why: impl Into<String>) {
        let why = why.into();
        if !self.verdict.doubts.contains(&why) {
            self.verdict.doubts.push(why);
        }
    }

    pub fn leave_unjudged(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.verdict.not_judged.insert(what.into(), why.into());
    }

    /// The verdict on a trial that a server or the user cut short: only what was already broken stands.
    pub fn cut_short(mut self, outcome: Outcome, cause: String) -> Verdict {
        self.doubt(cause);
        let outcome = if self.verdict.violations.is_empty() { outcome } else { Outcome::Failed };
        Verdict { outcome, ..self.verdict }
    }

    fn conclude(mut self) -> Verdict {
        if !self.checked && self.verdict.violations.is_empty() && self.verdict.doubts.is_empty() {
            self.doubt("nothing in this trial could be checked without a critic; name one with --critic");
        }
        self.verdict.violations.sort_by_key(|violation| (violation.kind != Kind::Adherence, violation.at));
        let outcome = match (self.verdict.violations.is_empty(), self.verdict.doubts.is_empty()) {
            (false, _) => Outcome::Failed,
            (true, false) => Outcome::Inconclusive,
            (true, true) => Outcome::Passed,
        };
        Verdict { outcome, ..self.verdict }
    }
}

impl Judge<'_> {
    /// An `Err` that is a `ModelError` is a server's doing; any other is the pack's.
    pub async fn grade(&self, played: &TrialState<'_>, ending: &Ending, trial: u32) -> Result<Verdict> {
        let mut findings = played.findings.clone();
        match ending {
            Ending::Broken(cause) => return Ok(findings.cut_short(Outcome::Errored, cause.clone())),
            Ending::UserFailed(cause) => {
                return Ok(findings.cut_short(Outcome::Inconclusive, format!("the simulated user failed: {cause}")));
            }
            _ => {}
        }
        match self.check_all(played, ending, trial, &mut findings).await {
            Ok(()) => Ok(findings.conclude()),
            Err(error) => match error.downcast::<ModelError>() {
                Ok(ModelError::Unavailable(cause)) => Ok(findings.cut_short(Outcome::Errored, cause)),
                Ok(fault @ (ModelError::Fatal(_) | ModelError::OverBudget(_))) => Err(fault.into()),
                Ok(fault) => Ok(findings.cut_short(Outcome::Inconclusive, format!("the critic failed: {fault}"))),
                Err(error) => Err(error),
            },
        }
    }

    async fn check_all(
        &self,
        played: &TrialState<'_>,
        ending: &Ending,
        trial: u32,
        findings: &mut Findings,
    ) -> Result<()> {
        let mut duties = Duties::of(played, ending);
        // The critic goes first, since it may find that the user strayed, which changes what the agent owed.
        let mut opinion = Ok(());
        for grader in self.graders {
            opinion = opinion.and(grader.settle(self.critic, played, &mut duties, trial, findings).await);
        }
        let grading = Grading { critic: self.critic, duties: &duties, played, trial };
        for grader in self.graders {
            grader.grade(grading, findings).await?;
        }
        opinion
    }
}

/// What the grader of one check is given.
#[derive(Clone, Copy)]
pub struct Grading<'a> {
    pub critic: Option<&'a Critic>,
    pub duties: &'a Duties,
    pub played: &'a TrialState<'a>,
    /// For `ChatRequest::trial`.
    pub trial: u32,
}

/// Somebody's words, as evidence shows them.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", clip(&one_line(text), 300))
}
