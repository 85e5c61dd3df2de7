//! Goes on with a run that stopped.

use anyhow::{Result, ensure};

use super::launch::RunFlags;
use super::live::Live;
use super::models;
use super::output::say;
use super::pack::stored_world;
use crate::journal::{Journal, Store, Writer};
use crate::session::RunContext;
use crate::world::World;

/// Goes on with a run, under its own settings.
pub async fn resume(run: &str, flags: &RunFlags) -> Result<Live> {
    let journal = Store::default().open(run)?;
    ensure!(
        journal.can_go_on()?,
        "run {} stopped before its plan was made, so it cost nothing. Start it again",
        journal.header.id
    );
    let (given, stored) = (flags.models.over(journal.header.settings.clone())?, &journal.header.settings);
    let is_same = given.models == stored.models
        && given.seed == stored.seed
        && flags.trials.is_none_or(|trials| trials == stored.trials);
    ensure!(
        is_same,
        "a resumed run keeps its own models, seed and trials. Only --jobs, --budget and --timeout may change"
    );
    flags.gate.check_settings()?;
    let world = stored_world(&journal.header)?;
    go_on(journal, world, flags).await
}

pub async fn go_on(journal: Journal, world: World, flags: &RunFlags) -> Result<Live> {
    let writer = Writer::open(journal.path())?;
    let mut header = journal.header.clone();
    let (settings, given) = (&mut header.settings, &flags.models);
    settings.jobs = given.jobs.unwrap_or(settings.jobs);
    settings.budget = given.budget.or(settings.budget);
    settings.timeout_seconds = given.timeout.map_or(settings.timeout_seconds, |time| time.as_secs_f64());
    let hub = models::hub(settings)?;
    hub.count_earlier(&journal.spent()?);
    let context = RunContext::new(
        world,
        crate::agent::AgentSource::from_settings(&hub, settings)?,
        &hub,
        settings,
        &header.id,
        crate::kinds::graders(),
    )?;
    say(format_args!("Going on with run {}.", header.id));
    // A server was checked when the run began, and the first call will show if it has gone. A model must be loaded.
    if context.agents.as_ref().is_some_and(|agents| agents.is_local()) {
        context.preflight().await?;
    }
    Live::new(context, writer, hub, header, flags.clone())
}
