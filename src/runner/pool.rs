//! The trials that are being played, and the wait for room to start another.

use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Interval;

use crate::journal::{Entry, Writer};
use crate::llm::ModelPool;
use crate::session::Halt;
use crate::types::Spend;

/// How often what has been spent is written down.
const SPENDING_INTERVAL: Duration = Duration::from_millis(500);

/// Dropping it stops every trial in it.
pub struct TrialPool<'a> {
    trials: JoinSet<Result<(), Halt>>,
    jobs: usize,
    /// How many of the trials only wait to be graded.
    ungraded: watch::Receiver<usize>,
    models: &'a ModelPool,
    writer: &'a Writer,
    spending_timer: Interval,
    /// Set once a trial has found the budget spent.
    pub over_budget: Option<String>,
}

impl<'a> TrialPool<'a> {
    pub fn new(jobs: usize, ungraded: watch::Receiver<usize>, models: &'a ModelPool, writer: &'a Writer) -> Self {
        Self {
            trials: JoinSet::new(),
            jobs: jobs.max(1),
            ungraded,
            models,
            writer,
            spending_timer: tokio::time::interval(SPENDING_INTERVAL),
            over_budget: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.trials.is_empty()
    }

    pub fn spawn(&mut self, trial: impl Future<Output = Result<(), Halt>> + Send + 'static) {
        self.trials.spawn(trial);
    }

    /// A trial that only waits to be graded gives up its place, as long as no more wait than there are places.
    pub async fn wait_for_room(&mut self) -> Result<(), Halt> {
        let jobs = self.jobs;
        self.wait_until(|running, ungraded| running < jobs.saturating_add(ungraded.min(jobs))).await
    }

    pub async fn wait_for_all(&mut self) -> Result<(), Halt> {
        self.wait_until(|running, _| running == 0).await
    }

    /// Waits for every trial. Even over budget, the replies that are on their way have been paid for.
    pub async fn finish(mut self) -> Result<(), Halt> {
        self.wait_for_all().await?;
        self.over_budget.map_or(Ok(()), |cause| Err(Halt::OverBudget(cause)))
    }

    /// Collects finished trials until `is_enough` accepts the numbers of running and of ungraded ones.
    async fn wait_until(&mut self, is_enough: impl Fn(usize, usize) -> bool) -> Result<(), Halt> {
        loop {
            let finished = match self.trials.try_join_next() {
                Some(finished) => finished,
                None if is_enough(self.trials.len(), *self.ungraded.borrow_and_update()) => return Ok(()),
                None => tokio::select! {
                    Some(finished) = self.trials.join_next() => finished,
                    _ = self.ungraded.changed() => continue,
                    _ = self.spending_timer.tick() => {
                        write_spending(self.models, self.writer)?;
                        continue;
                    }
                },
            };
            match finished.map_err(anyhow::Error::from)? {
                Ok(()) => {}
                Err(Halt::OverBudget(cause)) => self.over_budget = Some(cause),
                Err(fatal) => return Err(fatal),
            }
        }
    }
}

/// Writes down what has been spent since the last time, so that a resumed run counts it against its budget.
pub fn write_spending(models: &ModelPool, writer: &Writer) -> Result<()> {
    let spent = models.take_spent();
    if spent != Spend::default() {
        writer.append(None, &Entry::Spent(Box::new(spent)))?;
    }
    Ok(())
}
