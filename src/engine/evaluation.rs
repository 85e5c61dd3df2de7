//! The public builder of a run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::agent::{Agent, RUST_AGENT, RustAgent};
use super::cases::{CaseChoice, Cases};
use super::error::Error;
use super::options::RunOptions;
use super::report::{Report, TrialResult};
use crate::journal::Store;
use crate::notices::{Notice, Notices};
use crate::types::{Budget, Role};
use crate::world::PackChoice;

/// Where runs are stored unless another folder is given.
pub const DEFAULT_STORE: &str = ".redtape";

type ProgressListener = Arc<dyn Fn(Progress) + Send + Sync>;

/// What an evaluation tells of while it runs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Progress {
    /// A line for a person, such as the plan with its estimated cost.
    Notice(String),
    /// The servers have answered, and the first trial is about to start.
    #[non_exhaustive]
    Started {
        /// The run's id, for [`Evaluation::resume`] or `redtape watch`.
        run: String,
    },
    /// A trial has been graded.
    Trial(TrialResult),
}

/// A run to be played: a pack, an agent, models, cases, and where to store it.
///
/// What is not set here comes from the pack, and then from the same defaults as on the command line. It runs on tokio,
/// with either kind of runtime.
#[must_use = "an evaluation does nothing until it is run"]
pub struct Evaluation {
    pack: PackChoice,
    cases: Cases,
    options: RunOptions,
    on_progress: Option<ProgressListener>,
}

impl Evaluation {
    /// `pack` is a `redtape.toml`, its folder, or a bundled pack: `library`, `retail` or `bank`.
    pub fn new(pack: impl Into<PathBuf>) -> Self {
        let name = pack.into().to_string_lossy().into_owned();
        Self::of(PackChoice { name: Some(name), ..PackChoice::default() }, Cases::default())
    }

    /// Goes on with a stored run, named by its id, its file or `last`.
    ///
    /// It keeps its own pack, cases, models, seed and trials. A Rust [`agent`](Self::agent) must be given again.
    pub fn resume(run: impl Into<String>) -> Self {
        Self::of(PackChoice::default(), Cases(CaseChoice::Resume { run: run.into() }))
    }

    fn of(pack: PackChoice, cases: Cases) -> Self {
        Self { pack, cases, options: RunOptions::new(Store::new(DEFAULT_STORE)), on_progress: None }
    }

    /// Which cases to play.
    pub fn cases(mut self, cases: Cases) -> Self {
        self.cases = cases;
        self
    }

    /// Uses this database in place of the pack's.
    pub fn database(mut self, path: impl Into<PathBuf>) -> Self {
        self.pack.overrides.database = Some(path.into());
        self
    }

    /// Uses the system prompt in this file in place of the pack's.
    pub fn prompt(mut self, file: impl Into<PathBuf>) -> Self {
        self.pack.overrides.prompt = Some(file.into());
        self
    }

    /// Tests an agent that is written in Rust. Any other agent is named with [`model`](Self::model).
    pub fn agent(mut self, agent: impl Agent) -> Self {
        self.options.rust_agent = Some(RustAgent::new(agent));
        self.model(Role::Agent, RUST_AGENT)
    }

    /// Names who plays a role, as on the command line: `openai:gpt-4o`, `NAME@URL`, or for the agent `cmd:…`.
    pub fn model(mut self, role: Role, name: impl Into<String>) -> Self {
        self.options.models.named[role] = Some(name.into());
        self
    }

    /// Sets one key of a role's `[models.ROLE]`, such as `temperature` or `key_env`.
    pub fn set(mut self, role: Role, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.options.models.assignments.push(format!("{}.{key}={}", role.name(), value.into()));
        self
    }

    /// Gives each trial whose agent has its own tools a database on this PostgreSQL server.
    pub fn sandbox(mut self, url: impl Into<String>) -> Self {
        self.options.system.sandbox = Some(url.into());
        self
    }

    /// The same seed gives the same cases.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.models.seed = Some(seed);
        self
    }

    /// Plays each case this many times, and at least once.
    pub fn trials(mut self, trials: u32) -> Self {
        self.options.trials = Some(trials.max(1));
        self
    }

    /// Plays this many trials at once, and at least one.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.options.models.jobs = Some(jobs.max(1));
        self
    }

    /// How long one call to a model or to the agent may take.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.models.timeout = Some(timeout);
        self
    }

    /// Stops the run, resumably, after this much. What a Rust agent spends by itself is not counted.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.options.models.budget = Some(budget);
        self
    }

    /// Keeps runs and the cache of model calls in this folder, in place of `.redtape` in the working folder.
    pub fn store(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.store = Store::new(folder.into());
        self
    }

    /// Calls `listener` with each step of progress, from whichever thread made it. It should return quickly.
    pub fn on_progress(mut self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        let listener: ProgressListener = Arc::new(listener);
        self.on_progress = Some(listener.clone());
        let on_notice = listener.clone();
        self.options.notices = Notices::to(move |(Notice::Info(line) | Notice::Activity(line))| {
            on_notice(Progress::Notice(line));
        });
        self.options.on_verdict = Some(Arc::new(move |meta, id, verdict| {
            listener(Progress::Trial(TrialResult::new(meta, id, verdict)));
        }));
        self
    }

    /// Plays every trial, and grades it.
    ///
    /// # Errors
    /// When the run could not start, or could not go on. An agent that fails its trials is no error.
    pub async fn run(self) -> Result<Report, Error> {
        self.run_until(std::future::pending()).await
    }

    /// As [`run`](Self::run), but stops the trials when `interrupt` completes. The run can then be resumed.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub async fn run_until(self, interrupt: impl Future<Output = ()>) -> Result<Report, Error> {
        let store = self.options.store.clone();
        // These two are large, and would otherwise be part of the caller's future, on its stack.
        let run = Box::pin(self.cases.0.start(self.pack, self.options)).await?;
        if let Some(listener) = &self.on_progress {
            listener(Progress::Started { run: run.header.id.clone() });
        }
        let end = Box::pin(run.play_until(interrupt)).await;
        Report::read(&end.journal, &store, end.early_stop?).map_err(Error::journal)
    }
}
