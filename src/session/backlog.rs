//! Comparing rows takes only the processor, so it waits behind the conversations, which keep a server busy.

use tokio::sync::{Semaphore, watch};

pub struct Backlog {
    /// One for each core. The runtime's queue thus never holds much grading ahead of a reply.
    turns: Semaphore,
    length: watch::Sender<usize>,
}

impl Default for Backlog {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { turns: Semaphore::new(cores), length: watch::Sender::new(0) }
    }
}

impl Backlog {
    /// How many trials are waiting their turn, or having it.
    pub fn length(&self) -> watch::Receiver<usize> {
        self.length.subscribe()
    }

    pub async fn in_turn<T>(&self, grading: impl Future<Output = T>) -> T {
        self.length.send_modify(|length| *length += 1);
        let _place = Place(self);
        let _turn = self.turns.acquire().await;
        tokio::task::yield_now().await;
        grading.await
    }
}

/// Leaves the backlog however the wait ends.
struct Place<'a>(&'a Backlog);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.length.send_modify(|length| *length -= 1);
    }
}
