//! What went wrong with one request, sorted by what can be done about it.

use std::time::Duration;

use crate::setting::Setting;
use crate::types::ModelError;

/// The failure of one try. Once no more tries will be made, it becomes a [`ModelError`].
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum RequestError {
    /// The request never arrived.
    #[error("{0}")]
    Unreachable(String),
    /// The server is not taking requests yet, and did not act on this one.
    #[error("{cause}")]
    NotReady { cause: String, retry_after: Option<Duration> },
    /// The server has too many requests, and did not act on this one.
    #[error("{cause}")]
    RateLimited { cause: String, retry_after: Option<Duration> },
    /// It may go better next time, but the server may have acted on this one.
    #[error("{cause}")]
    Transient { cause: String, retry_after: Option<Duration> },
    /// The server will not take the request as it is written.
    #[error("{0}")]
    Rejected(String),
    /// No retry and no change of form will help.
    #[error(transparent)]
    Final(#[from] ModelError),
}

impl RequestError {
    pub fn transient(cause: impl Into<String>) -> Self {
        Self::Transient { cause: cause.into(), retry_after: None }
    }

    pub fn timed_out(limit: Duration) -> Self {
        Self::transient(format!("no reply within {limit:?}; {} allows longer", Setting::Timeout))
    }

    /// Whether the same request could succeed later.
    pub fn is_temporary(&self) -> bool {
        !matches!(self, Self::Rejected(_) | Self::Final(_))
    }

    /// How long the server asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::NotReady { retry_after, .. }
            | Self::RateLimited { retry_after, .. }
            | Self::Transient { retry_after, .. } => *retry_after,
            Self::Unreachable(_) | Self::Rejected(_) | Self::Final(_) => None,
        }
    }

    /// The error that ends the call. `server` is named in it, where the server is what failed.
    pub fn into_model_error(self, server: &str) -> ModelError {
        match self {
            Self::Final(ModelError::Fatal(cause)) => ModelError::Fatal(format!("{server}: {cause}")),
            Self::Final(ModelError::Unavailable(cause)) => ModelError::Unavailable(format!("{server}: {cause}")),
            Self::Final(error) => error,
            other => ModelError::Unavailable(format!("{server}: {other}")),
        }
    }
}
