//! The trait that each check's grader implements, and what a grader is given.

use async_trait::async_trait;

use super::critic::Critic;
use super::findings::Grade;
use super::obligations::Obligations;
use super::trial_state::TrialState;
use crate::types::{CheckData, ModelError, Remark, Score};

/// Grades one check of one trial.
///
/// Grading has three stages, and every grader finishes a stage before any starts the next: `settle`, `grade` and
/// `annotate`. No grader can change what another found, and none sees it before the outcome is decided.
#[async_trait]
pub trait Grader: Send + Sync {
    /// Whether the pack's rules must be run on each call and reply as the conversation goes.
    fn needs_live_rules(&self) -> bool {
        false
    }

    /// Whether grading is heavy work for the processor, which should wait its turn behind the conversations.
    fn is_cpu_bound(&self) -> bool {
        false
    }

    /// Amends what the agent owed, before anything is graded. If this fails, grading still goes ahead, and the trial
    /// cannot pass.
    async fn settle(&mut self, _trial: &FinishedTrial<'_>, _obligations: &mut Obligations) -> Result<(), ModelError> {
        Ok(())
    }

    /// Fills in `grade`, which starts empty and is this grader's alone. It is not a return value, so that what was
    /// found before an error still stands.
    async fn grade(
        &self,
        trial: &FinishedTrial<'_>,
        obligations: &Obligations,
        grade: &mut Grade,
    ) -> Result<(), GradeError>;

    /// Gives the scores and remarks that depend on all the grades together.
    fn annotate(&self, _trial: &FinishedTrial<'_>, _combined: &Grade) -> Annotations {
        Annotations::default()
    }
}

/// Ties a grader to the check that it grades.
pub trait FromCheck: Grader + 'static {
    type Check: CheckData;

    fn from_check(check: Self::Check) -> Self;
}

/// A trial whose conversation is over, and the means to grade it.
pub struct FinishedTrial<'a> {
    pub played: &'a TrialState<'a>,
    pub critic: Option<&'a Critic>,
    /// Which of its case's trials this is. See `ChatRequest::trial`.
    pub number: u32,
}

/// What a grader adds to a verdict without changing its outcome.
#[derive(Debug, Default)]
pub struct Annotations {
    pub scores: Vec<Score>,
    pub remarks: Vec<Remark>,
}

/// Why a grader could not finish.
#[derive(Debug, thiserror::Error)]
pub enum GradeError {
    /// The critic's server returned an error.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The pack's database or one of its tools failed.
    #[error(transparent)]
    Pack(#[from] anyhow::Error),
}
