//! What can go wrong in a trial, and which of those things stop the run.

use crate::grade::GradeError;
use crate::types::ModelError;

/// Why a trial has no verdict, and the run must stop.
#[derive(Debug)]
pub enum Halt {
    OverBudget(String),
    Fatal(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

/// Why a trial could not be played or graded to its end.
#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The journal could not be written.
    #[error(transparent)]
    Journal(anyhow::Error),
    /// The pack's database or one of its tools failed.
    #[error(transparent)]
    Pack(anyhow::Error),
    #[error("the conversation was never finished, and there is no agent to finish it")]
    NoAgent,
}

impl From<GradeError> for TrialError {
    fn from(error: GradeError) -> Self {
        match error {
            GradeError::Model(error) => Self::Model(error),
            GradeError::Pack(error) => Self::Pack(error),
        }
    }
}

impl TrialError {
    /// The cause to put in an errored trial's verdict, or a halt if every other trial would meet the same error.
    pub fn into_cause(self) -> Result<String, Halt> {
        match self {
            Self::Model(ModelError::OverBudget(cause)) => Err(Halt::OverBudget(cause)),
            Self::Model(error @ ModelError::Fatal(_)) => Err(Halt::Fatal(error.into())),
            Self::Journal(error) => Err(Halt::Fatal(error)),
            Self::Pack(error) => Ok(format!("{error:#}")),
            Self::Model(_) | Self::NoAgent => Ok(self.to_string()),
        }
    }
}
