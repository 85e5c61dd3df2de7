//! What passes between a screen and the code that shows it.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

/// What the screen shares with the process around it.
#[derive(Debug, Default)]
pub struct Controls {
    /// Set to true to pause the run. None when another process writes it.
    pub pause: Option<tokio::sync::watch::Sender<bool>>,
    /// Cancelled from outside to close the screen.
    pub close: CancellationToken,
    /// The tracing log, for the Log pane.
    pub log: PathBuf,
}

/// Why the screen closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Left {
    Quit,
    /// Ctrl-C, or a signal that the screen saw first.
    Interrupted,
    /// `Controls::close` was cancelled.
    Closed,
}
