//! Shrinks one failure in the background, and keeps what it has to say for the screen.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::engine::{DEFAULT_LIMITS, RunOptions, Shrinker};
use crate::journal::{Journal, Store};
use crate::notices::{Notice, Notices};

/// How long a stopped shrink is waited for. The embedded model may be in the middle of a reply.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(500);

/// Dropping it stops the shrinking, which must not go on paying for model calls once nobody can see it.
pub struct Shrink {
    pub case: String,
    /// What it has said so far.
    pub output: String,
    pub ended: Option<ShrinkEnd>,
    updates: Receiver<Update>,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ShrinkEnd {
    Done,
    /// It met an error, or a failure did not come back.
    Unfinished,
}

enum Update {
    Text(String),
    Ended(ShrinkEnd),
}

impl Shrink {
    /// It has a thread and a runtime of its own, so that it neither holds up a live run nor ends with one.
    pub fn start(journal: &Path, case: &str, store: Store) -> Result<Self> {
        let (sender, updates) = mpsc::channel();
        let stop = CancellationToken::new();
        let task = ShrinkTask { journal: Journal::open(journal)?, case: case.to_owned(), store, updates: sender };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let stopped = stop.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            runtime.block_on(stopped.run_until_cancelled(task.run()));
            runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
        })?;
        Ok(Self { case: case.to_owned(), output: String::new(), ended: None, updates, stop, thread: Some(thread) })
    }

    /// True if it has said more, or has just ended.
    pub fn refresh(&mut self) -> bool {
        let mut has_changed = false;
        for update in self.updates.try_iter() {
            match update {
                Update::Text(text) => self.output += &format!("{}\n", text.trim_end()),
                Update::Ended(end) => self.ended = Some(end),
            }
            has_changed = true;
        }
        has_changed
    }
}

impl Drop for Shrink {
    fn drop(&mut self) {
        self.stop.cancel();
        // Waited for, so that an agent's program is ended before this process is.
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

/// The background thread's side.
struct ShrinkTask {
    journal: Journal,
    case: String,
    store: Store,
    updates: Sender<Update>,
}

impl ShrinkTask {
    async fn run(self) {
        let updates = self.updates.clone();
        let notices = Notices::to(move |(Notice::Info(text) | Notice::Activity(text))| {
            let _ = updates.send(Update::Text(text));
        });
        let end = self.shrink_each_cause(&notices).await.unwrap_or_else(|error| {
            notices.info(format_args!("error: {error:#}"));
            ShrinkEnd::Unfinished
        });
        let _ = self.updates.send(Update::Ended(end));
    }

    async fn shrink_each_cause(&self, notices: &Notices) -> Result<ShrinkEnd> {
        let options = RunOptions { notices: notices.clone(), ..RunOptions::new(self.store.clone()) };
        let mut end = ShrinkEnd::Done;
        if let Some(shrinker) = Shrinker::new(&self.journal, Some(&self.case), DEFAULT_LIMITS, &options).await? {
            for index in 0..shrinker.failures.len() {
                match shrinker.shrink(index).await? {
                    Some(shrunk) => notices.info(shrunk.describe()),
                    None => end = ShrinkEnd::Unfinished,
                }
            }
        }
        Ok(end)
    }
}
