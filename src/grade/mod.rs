//! Grades a conversation. Where a verdict is in doubt the trial is inconclusive, never failed.

pub mod calibrate;
mod critic;
pub mod request_status;
pub mod trial_state;

use anyhow::Result;

use crate::kinds::events::grade::{changes, policies};
use crate::kinds::{
    answers::grade as answer, audit::grade as record, memory::grade as recall, probes::grade as probe,
    steps::grade as step,
};
use crate::text::{clip, one_line};
use crate::types::Check;
use crate::types::{Ending, Kind, ModelError, Outcome, Verdict, Violation};

pub use critic::{Answer, Critic, Question, Ruling, Whose};
pub use request_status::Duties;
pub use trial_state::TrialState;

#[derive(Clone)]
pub struct Judge {
    pub critic: Option<Critic>,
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

impl Judge {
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
        let checks = &played.case.checks;
        let mut duties = Duties::of(played, ending);
        // The critic goes first, since it may find that the user strayed, which changes what the agent owed.
        let opinion = match checks.contains(&Check::Policies) {
            true => policies::ask(self.critic.as_ref(), played, &mut duties, trial, findings).await,
            false => Ok(()),
        };
        let grading = Grading { judge: self, played, trial };
        for check in checks {
            match check {
                Check::Rules => played.judge_ending(&duties, findings)?,
                Check::Changes => changes::grade(played, &duties, findings)?,
                Check::Policies => {}
                Check::Answer(check) => answer::grade(check, grading, findings).await?,
                Check::Probe(check) => probe::grade(check, grading, findings).await?,
                Check::Recall(check) => recall::grade(check, grading, findings).await?,
                Check::Record(check) => record::grade(check, grading, findings).await?,
                Check::Step(check) => step::grade(check, grading, findings).await?,
            }
        }
        opinion
    }
}

/// What the grader of one check is given.
#[derive(Clone, Copy)]
pub struct Grading<'a> {
    pub judge: &'a Judge,
    pub played: &'a TrialState<'a>,
    /// For `ChatRequest::trial`.
    pub trial: u32,
}

/// Somebody's words, as evidence shows them.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", clip(&one_line(text), 300))
}
