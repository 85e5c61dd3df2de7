//! What passes between a screen and the code that shows it.

use tokio_util::sync::CancellationToken;

use crate::journal::Store;

/// What the screen shares with the process around it.
#[derive(Debug, Default)]
pub struct Controls {
    /// Set to true to pause the run. None when another process writes it.
    pub pause: Option<tokio::sync::watch::Sender<bool>>,
    /// Cancelled from outside to close the screen.
    pub close: CancellationToken,
    /// Holds the log for the Log pane, and the cache for a shrink. Without one, nothing can be shrunk.
    pub store: Option<Store>,
}

/// Why the screen closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CloseReason {
    Quit,
    /// Ctrl-C, or a signal that the screen saw first.
    Interrupted,
    /// `Controls::close` was cancelled.
    Closed,
}
