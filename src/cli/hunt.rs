//! Starts a hunt, or goes on with one.

use anyhow::Result;

use super::events::EventFlags;
use super::live::Live;
use super::output::say;
use super::{Exit, models, run};
use crate::hunt::Hunt;
use crate::journal::Journal;
use crate::llm::ModelPool;
use crate::text::count;
use crate::types::RunHeader;
use crate::world::World;

/// None unless the run is a hunt. One that only grades a hunt again is not.
pub async fn prepare(world: &World, hub: &ModelPool, header: &RunHeader) -> Result<Option<Hunt>> {
    let settings = &header.settings;
    let Some(asked) = settings.hunt.as_ref().filter(|_| header.regrades.is_none()) else { return Ok(None) };
    let flags = EventFlags::from(asked);
    // Two sources, since drawing from one changes what it draws next, and the plain events must stay a fair sample.
    let plain = flags.source(world, settings.seed, models::author(hub, settings)?).await?;
    let steered = flags.source(world, !settings.seed, models::author(hub, settings)?).await?;
    Ok(Some(Hunt::new(world, plain, steered, run::noise(world, asked.noise, settings)?, asked.events, settings.seed)))
}

/// Plays a new hunt. Its plan may be empty so far, and then no server has been checked.
pub async fn start(live: Live, hunt: Option<Hunt>) -> Result<Exit> {
    if Journal::open(live.runner.writer.path())?.case_count()? == 0 {
        live.runner.context.preflight().await?;
    }
    drive(live, hunt).await
}

/// Plays the rest of a run, and if it is a hunt, draws the rest of it.
pub async fn play(live: Live) -> Result<Exit> {
    let hunt = prepare(&live.runner.context.world, &live.runner.hub, &live.header).await?;
    drive(live, hunt).await
}

async fn drive(live: Live, hunt: Option<Hunt>) -> Result<Exit> {
    let Some(hunt) = hunt else { return live.play().await };
    say(format_args!("Hunting over {}.", count(hunt.events as usize, "event")));
    live.drive(async |runner| hunt.play(runner).await).await
}
