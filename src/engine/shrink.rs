//! Shrinks one failure of each cause in a stored run. It makes no run of its own, so `last` stays as it was.

use std::path::PathBuf;

use crate::kinds::events::reprove_at_present;
use anyhow::{Context, Result, bail, ensure};

use super::models::model_pool;
use super::options::RunOptions;
use super::stored_pack::stored_world;
use crate::journal::{Journal, Store};
use crate::kinds::list::script_text;
use crate::notices::Notices;
use crate::session::RunContext;
use crate::setting::Setting;
use crate::shrink::{self, Failure, Limits, Size, regressions};
use crate::text::{count, one_line, truncate};
use crate::types::Case;

pub const DEFAULT_LIMITS: Limits = Limits { retries: 10, trials: 150 };
const MAX_EVIDENCE_CHARACTERS: usize = 300;

/// A run's failures, and the agent to play their smaller forms against.
pub struct Shrinker {
    pub failures: Vec<Failure>,
    /// The run's pack, as the user named it.
    pub subject: String,
    context: RunContext,
    limits: Limits,
    notices: Notices,
}

/// A failure, and the smallest case that was found to fail for the same cause.
pub struct ShrunkFailure<'a> {
    pub failure: &'a Failure,
    pub case: Case,
    pub evidence: String,
    /// How many trials the search took.
    pub trials: u32,
    /// Why it stopped before every cut had been tried.
    pub stopped: Option<String>,
}

impl Shrinker {
    /// None if the run has no failure. With `only_case`, other cases' failures are left alone.
    pub async fn new(
        journal: &Journal,
        only_case: Option<&str>,
        limits: Limits,
        options: &RunOptions,
    ) -> Result<Option<Self>> {
        let mut failures = choose_failures(journal, only_case, &options.notices)?;
        if failures.is_empty() {
            return Ok(None);
        }
        let header = &journal.header;
        let mut settings = options.models.over(header.settings.clone())?;
        let world = stored_world(header)?;
        options.system.settle(&world, &mut settings)?;
        let world = options.system.connect(world, &settings)?;
        for failure in failures.iter_mut().filter(|failure| failure.case.clock != world.real_clock) {
            let moved = reprove_at_present(&world, &failure.case)?;
            failure.case =
                moved.with_context(|| format!("case {} no longer holds at this time", failure.case.meta.id))?;
        }
        let context =
            options.run_context(world, &model_pool(&settings, &options.store)?, &settings, &Store::new_id())?;
        ensure!(
            context.agents.is_some(),
            "run {} has no agent to play against. Name one with {}",
            header.id,
            Setting::Agent
        );
        context.preflight().await?;
        Ok(Some(Self { failures, subject: header.subject.clone(), context, limits, notices: options.notices.clone() }))
    }

    /// Shrinks one of `failures`. None if it did not fail again.
    pub async fn shrink(&self, index: usize) -> Result<Option<ShrunkFailure<'_>>> {
        let failure = &self.failures[index];
        self.notices.info(format_args!(
            "Shrinking {} for {}, which failed {}.",
            failure.case.meta.id,
            failure.cause,
            count(failure.trials, "trial")
        ));
        let shrunk = shrink::shrink(&self.context, failure, index as u32, self.limits).await?;
        if let Some(cause) = &shrunk.stopped {
            self.notices.info(format_args!("Stopped early: {cause}."));
        }
        let Some(case) = shrunk.case else {
            let trials = count(shrunk.trials as usize, "trial");
            self.notices.info(format_args!("It did not fail again in {trials}, so it was left alone."));
            return Ok(None);
        };
        Ok(Some(ShrunkFailure {
            failure,
            case,
            evidence: shrunk.evidence,
            trials: shrunk.trials,
            stopped: shrunk.stopped,
        }))
    }

    /// Keeps a case among the pack's regressions, and gives its file.
    pub fn save(&self, case: &Case) -> Result<PathBuf> {
        regressions::save(&self.context.world.pack, case)
    }
}

impl ShrunkFailure<'_> {
    /// For a person: the cause, how much was cut, and the case that is left.
    pub fn describe(&self) -> String {
        format!(
            "{}: {}\nfrom {}\nto   {}, in {}\n{}",
            self.failure.cause,
            truncate(&one_line(&self.evidence), MAX_EVIDENCE_CHARACTERS),
            Size::of(&self.failure.case),
            Size::of(&self.case),
            count(self.trials as usize, "trial"),
            script_text(&self.case)
        )
    }
}

fn choose_failures(journal: &Journal, only_case: Option<&str>, notices: &Notices) -> Result<Vec<Failure>> {
    let run = &journal.header.id;
    if let Some(id) = only_case {
        let position = journal.find_case(id)?;
        position.with_context(|| format!("run {run} has no case `{id}`. `redtape report` lists its cases"))?;
    }
    let (failures, unshrinkable) = shrink::failures(journal, only_case)?;
    if unshrinkable > 0 {
        let trials = count(unshrinkable, "trial");
        let why = format!("only events and probes can be shrunk, and {trials} of run {run} failed on other cases");
        ensure!(!failures.is_empty(), why);
        notices.info(format_args!("Note: {why}."));
    } else if failures.is_empty() {
        if let Some(id) = only_case {
            bail!("case {id} did not fail in run {run}. Name one that did");
        }
        notices.info(format_args!("Run {run} has no failure to shrink."));
    }
    Ok(failures)
}
