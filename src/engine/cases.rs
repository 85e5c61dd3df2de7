//! Which cases an evaluation plays, and the way from each choice to a run.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::error::Error;
use super::new_run::NewRun;
use super::options::RunOptions;
use super::run::Run;
use super::sampler::EventOptions;
use super::{event_run, recorded, rerun};
use crate::kinds::probes::ProbeOptions;
use crate::world::PackChoice;

/// Which cases an [`Evaluation`](crate::Evaluation) plays. The default is as many events as the pack asks for.
#[derive(Debug, Clone)]
pub struct Cases(pub(crate) CaseChoice);

impl Default for Cases {
    fn default() -> Self {
        Self(CaseChoice::Events(EventOptions::default()))
    }
}

impl Cases {
    /// The pack's saved regressions, and then this many events, or one if `count` is 0.
    pub fn events(count: u32) -> Self {
        Self(CaseChoice::Events(EventOptions { count: Some(count), ..EventOptions::default() }))
    }

    /// As [`events`](Self::events), spread over this range of difficulty.
    pub fn events_of_difficulty(count: u32, difficulty: RangeInclusive<u32>) -> Self {
        let options = EventOptions { count: Some(count), difficulty: Some(difficulty), ..EventOptions::default() };
        Self(CaseChoice::Events(options))
    }

    /// This many events, most of them steered toward what the agent has failed. Those stay out of the pass rate.
    pub fn hunt(count: u32) -> Self {
        Self(CaseChoice::Hunt(EventOptions { count: Some(count), ..EventOptions::default() }))
    }

    /// Each attack once, with its honest twin.
    pub fn probes() -> Self {
        Self(CaseChoice::Probes(ProbeOptions::default()))
    }

    /// The conversations in these logs. They are only graded, so no agent is called.
    pub fn recordings(files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self(CaseChoice::Recordings(files.into_iter().map(Into::into).collect()))
    }

    /// The cases of a stored run, named by its id, its file or `last`.
    pub fn from_run(run: impl Into<String>) -> Self {
        Self(CaseChoice::FromRun { run: run.into(), ids: Vec::new() })
    }
}

/// A `run` here is a stored run's id, its file, or `last`.
#[derive(Debug, Clone)]
pub enum CaseChoice {
    Events(EventOptions),
    Hunt(EventOptions),
    Probes(ProbeOptions),
    Recordings(Vec<PathBuf>),
    /// The cases with these ids. `events` says which events to look among.
    Chosen {
        ids: Vec<String>,
        events: EventOptions,
    },
    /// A run's cases, to be played again. With no id, all of them.
    FromRun {
        run: String,
        ids: Vec<String>,
    },
    /// The events that edits to the pack since a run touch.
    ChangedSince {
        run: String,
        events: EventOptions,
    },
    /// A run's conversations, to be graded again.
    Regrade {
        run: String,
    },
    /// What a run has left unfinished.
    Resume {
        run: String,
    },
}

impl CaseChoice {
    /// Writes the run's journal and checks its servers. No trial is played yet.
    pub async fn start(self, pack: PackChoice, options: RunOptions) -> Result<Run, Error> {
        let store = options.store.clone();
        match self {
            Self::Events(events) => event_run::start_events(NewRun::on_pack("run", &pack, options)?, events).await,
            Self::Hunt(events) => event_run::start_hunt(NewRun::on_pack("run", &pack, options)?, events).await,
            Self::Probes(probes) => start_probes(&probes, &pack, options).await,
            Self::Recordings(files) => recorded::start_audit(&files, &pack, options).await,
            Self::Chosen { ids, events } => rerun::start_chosen(&ids, pack, &events, options).await,
            Self::FromRun { run, ids } => {
                rerun::start_again(store.open(&run).map_err(Error::journal)?, &ids, &pack, options).await
            }
            Self::ChangedSince { run, events } => {
                let new_run = NewRun::on_pack("run", &pack, options)?;
                rerun::start_changed(new_run, store.open(&run).map_err(Error::journal)?, &events).await
            }
            Self::Regrade { run } => {
                recorded::start_regrade(store.open(&run).map_err(Error::journal)?, &pack, options).await
            }
            Self::Resume { run } => event_run::resume(&run, &options).await,
        }
    }
}

async fn start_probes(probes: &ProbeOptions, pack: &PackChoice, options: RunOptions) -> Result<Run, Error> {
    let new_run = NewRun::on_pack("probe", pack, options)?;
    let context = new_run.generator_context().map_err(Error::setup)?;
    let generated = probes.generate(&context).await.map_err(Error::setup)?;
    new_run.start(generated.cases, &generated.notes).await
}
