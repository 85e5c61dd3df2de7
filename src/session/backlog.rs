//! A queue for grading that needs only the processor. It waits behind the conversations, which keep a server busy.

use tokio::sync::{Semaphore, watch};

/// The trials whose conversations are over and whose grading has not finished.
pub struct Backlog {
    /// One for each core, so that the runtime's own queue never holds much grading ahead of a model's reply.
    permits: Semaphore,
    length: watch::Sender<usize>,
}

impl Default for Backlog {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { permits: Semaphore::new(cores), length: watch::Sender::new(0) }
    }
}

impl Backlog {
    /// How many trials are waiting to be graded, or being graded.
    pub fn length(&self) -> watch::Receiver<usize> {
        self.length.subscribe()
    }

    /// Runs `grading` once a core is free, and after any task that is ready to run.
    pub async fn run_in_turn<T>(&self, grading: impl Future<Output = T>) -> T {
        self.length.send_modify(|length| *length += 1);
        let _guard = LengthGuard(self);
        let _permit = self.permits.acquire().await;
        tokio::task::yield_now().await;
        grading.await
    }
}

/// Takes a trial off the backlog's length when it is dropped, even if the trial is cancelled.
struct LengthGuard<'a>(&'a Backlog);

impl Drop for LengthGuard<'_> {
    fn drop(&mut self) {
        self.0.length.send_modify(|length| *length -= 1);
    }
}
