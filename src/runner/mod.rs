//! Many trials: it plays whatever a journal has planned and not yet finished, so a new run and a resumed one are the same.

mod changed;
mod drawing;
mod plan;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::journal::{Entry, Journal, Trial, Writer};
use crate::llm::ModelPool;
use crate::session::{Halt, RunContext};
use crate::types::{Case, Ending, Outcome, Spend, TrialId};

pub use changed::Change;
pub use drawing::Drawing;
pub use plan::{Planner, Size};

/// How often what has been spent is written down.
const METER_EVERY: Duration = Duration::from_millis(500);
/// Open files that are not a trial's connection.
const SPARE_FILES: u64 = 64;

#[derive(Clone)]
pub struct Runner {
    pub context: Arc<RunContext>,
    pub writer: Arc<Writer>,
    pub hub: ModelPool,
    pub jobs: usize,
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

impl Runner {
    /// Plays the unfinished trials of the cases from `position` on. Dropping the future stops them all.
    pub async fn play_from(&self, position: u32) -> Result<(), Halt> {
        let (_, nothing_more) = watch::channel(());
        self.play_as_planned(position, nothing_more).await
    }

    /// `added` tells of each case that is added to the plan meanwhile, and closes after the last.
    async fn play_as_planned(&self, mut position: u32, mut added: watch::Receiver<()>) -> Result<(), Halt> {
        let journal = Journal::open(self.writer.path())?;
        let mut flight = Flight {
            runner: self,
            playing: JoinSet::new(),
            meter: tokio::time::interval(METER_EVERY),
            over_budget: None,
        };
        'plan: while flight.over_budget.is_none() {
            // Asked before reading, so that no case is missed.
            let is_whole = added.has_changed().is_err();
            let page = journal.case_metas(position, 256)?;
            let Some((last, _)) = page.last() else {
                if is_whole {
                    break;
                }
                tokio::select! {
                    _ = added.changed() => {}
                    landed = flight.land_all(), if !flight.playing.is_empty() => landed?,
                }
                continue;
            };
            position = last + 1;
            for (place, _) in page {
                let mut case: Option<Arc<Case>> = None;
                for trial in 0..journal.header.settings.trials {
                    let id = TrialId { case: place, trial };
                    let so_far = journal.trial(id)?;
                    if is_finished(&so_far) {
                        continue;
                    }
                    flight.make_room().await?;
                    if flight.over_budget.is_some() {
                        break 'plan;
                    }
                    let case = match &case {
                        Some(case) => case.clone(),
                        None => case.insert(Arc::new(journal.case(place)?)).clone(),
                    };
                    let (context, writer) = (self.context.clone(), self.writer.clone());
                    flight.playing.spawn(async move {
                        let verdict = context.play(&case, id, so_far, Some(&writer)).await?;
                        tracing::debug!(case = case.meta.id, trial, outcome = verdict.outcome.name());
                        Ok(writer.append(id, &Entry::Verdict(verdict))?)
                    });
                }
            }
        }
        // Over budget, the replies that are on their way have been paid for, so they are waited for.
        flight.land_all().await?;
        flight.over_budget.map_or(Ok(()), |cause| Err(Halt::OverBudget(cause)))
    }

    /// Waits for the drawing and the trials that were stopped to let go of the journal, and of any program that they started.
    pub async fn close(self) {
        for _ in 0..200 {
            if Arc::strong_count(&self.writer) > 1 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
    }

    pub fn write_spending(&self) -> Result<()> {
        let spent = self.hub.take_spent();
        if spent == Spend::default() { Ok(()) } else { self.writer.append(None, &Entry::Spent(Box::new(spent))) }
    }
}

struct Flight<'a> {
    runner: &'a Runner,
    playing: JoinSet<Result<(), Halt>>,
    meter: tokio::time::Interval,
    over_budget: Option<String>,
}

impl Flight<'_> {
    /// A trial that only waits to be graded gives up its place, as long as no more wait than there are places.
    async fn make_room(&mut self) -> Result<(), Halt> {
        let jobs = self.runner.jobs.max(1);
        self.land_until(|playing, ungraded| playing < jobs.saturating_add(ungraded.min(jobs))).await
    }

    async fn land_all(&mut self) -> Result<(), Halt> {
        self.land_until(|playing, _| playing == 0).await
    }

    async fn land_until(&mut self, is_enough: impl Fn(usize, usize) -> bool) -> Result<(), Halt> {
        let mut backlog = self.runner.context.backlog.length();
        loop {
            let landed = match self.playing.try_join_next() {
                None if is_enough(self.playing.len(), *backlog.borrow_and_update()) => return Ok(()),
                None => tokio::select! {
                    landed = self.playing.join_next() => landed,
                    _ = backlog.changed() => None,
                    _ = self.meter.tick() => self.runner.write_spending().map(|()| None)?,
                },
                landed => landed,
            };
            match landed.transpose().map_err(anyhow::Error::from)? {
                Some(Err(Halt::OverBudget(cause))) => self.over_budget = Some(cause),
                Some(Err(fatal)) => return Err(fatal),
                _ => {}
            }
        }
    }
}

/// A trial that a server let down is tried again on resuming, unless asking again cannot help.
fn is_finished(trial: &Trial) -> bool {
    let is_final = matches!(trial.ending, Some(Ending::Broken(_)));
    trial.verdict.as_ref().is_some_and(|verdict| verdict.outcome != Outcome::Errored || is_final)
}

/// Raises the limit on open files as far as `jobs` needs, and says how many jobs fit under it.
pub fn jobs_that_fit(jobs: usize, files_a_job: u64) -> (usize, u64) {
    let wanted = (jobs as u64).saturating_mul(files_a_job).saturating_add(SPARE_FILES);
    let limit = crate::file_limit::raise_open_file_limit(wanted.saturating_mul(2)).unwrap_or(wanted);
    (jobs.min((limit.saturating_sub(SPARE_FILES) / files_a_job).max(1) as usize), limit)
}
