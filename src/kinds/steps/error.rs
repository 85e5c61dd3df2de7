//! The two ways in which making a stage can fail: for one intent, or for the whole run.

/// A stage could not be made, though the other intents may go on.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct DroppedStage {
    pub reason: String,
    /// The author's last try, if it made one.
    pub draft: Option<String>,
}

/// Why a stage was not made.
///
/// It is no `Error` itself, so that `?` gives back the error inside, by whose type the run is stopped or resumed.
#[derive(Debug)]
pub enum StageError {
    Dropped(DroppedStage),
    /// Anything that stops the run, such as a faulty file or a spent budget.
    Fatal(anyhow::Error),
}

impl From<anyhow::Error> for StageError {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<StageError> for anyhow::Error {
    fn from(error: StageError) -> Self {
        match error {
            StageError::Dropped(dropped) => dropped.into(),
            StageError::Fatal(error) => error,
        }
    }
}
