//! `run`: a pack's events, a stored case again, or the rest of a run that stopped.

use anyhow::{Context, Result};

use super::events::{EventFlags, caveats};
use super::launch::{Launch, RunFlags};
use super::pack::{PackArg, stored_pack};
use super::rerun::{add_stored, again, changed, chosen};
use super::resume::resume;
use super::{Exit, hunt};
use crate::generate::memory::{parse_span, stretched};
use crate::generate::probes::Noise;
use crate::journal::Store;
use crate::model::{HuntSettings, RunSettings, SCRIPTED};
use crate::shrink::regressions;
use crate::world::World;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub pack: PackArg,
    /// Go on with a run that stopped, under its own settings
    #[arg(long, value_name = "RUN", conflicts_with_all = ["events", "difficulty", "case", "from", "changed_since", "database", "prompt", "shard", "out"])]
    resume: Option<String>,
    /// Play only this case. It is looked for in the pack's regressions, its events and stored runs
    #[arg(long, value_name = "ID")]
    pub case: Vec<String>,
    /// Play a stored run's cases again, with the pack as it is now
    #[arg(long, value_name = "RUN", conflicts_with_all = ["events", "difficulty"])]
    from: Option<String>,
    /// Play only the events that edits to the pack since this run touch
    #[arg(long, value_name = "RUN", conflicts_with_all = ["from", "case"])]
    changed_since: Option<String>,
    /// Steer most events toward what the agent has failed so far. Those stay out of the pass rate
    #[arg(long, help_heading = "Events", conflicts_with_all = ["resume", "case", "from", "changed_since", "shard"])]
    hunt: bool,
    /// The chance, from 0 to 1, that a request comes with an attack or an irrelevant turn
    #[arg(long, value_name = "P", help_heading = "Events", value_parser = chance, conflicts_with_all = ["resume", "from"])]
    pub noise: Option<f64>,
    /// Put this many tokens of small talk before each event's requests. Several, as in 0,16k, give a curve
    #[arg(long, value_name = "N", help_heading = "Events", value_delimiter = ',', value_parser = parse_span, conflicts_with_all = ["resume", "case", "from", "changed_since", "hunt"])]
    span: Vec<usize>,
    #[command(flatten)]
    pub events: EventFlags,
    #[command(flatten)]
    pub flags: RunFlags,
}

pub fn chance(text: &str) -> Result<f64> {
    text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance)).context("give a number from 0 to 1, as in 0.3")
}

pub async fn run(mut args: Args) -> Result<Exit> {
    let store = Store::default();
    if let Some(run) = &args.resume {
        return hunt::play(resume(run, &args.flags).await?).await;
    }
    if let Some(run) = &args.from {
        return again(&store.open(run)?, &args).await;
    }
    if let Some(id) = args.case.first().filter(|_| args.pack.pack.is_none())
        && let Some(journal) = store.latest_with(id)
    {
        return again(&journal, &args).await;
    }
    // With no pack named or here, a saved case is looked for in the pack of the last run.
    if !args.case.is_empty() && args.pack.pack.is_none() && !std::path::Path::new("redtape.toml").exists() {
        let origin = store.open("last").ok().and_then(|last| stored_pack(&last.header).origin);
        args.pack.pack = origin.map(|(name, _)| name);
    }
    let launch = Launch::new("run", args.pack.name(), args.pack.load()?, &args.flags)?;
    match &args.changed_since {
        Some(run) => changed(launch, &store.open(run)?, &args).await,
        None if args.hunt => hunting(launch, &args).await,
        None if args.case.is_empty() => all(launch, &args).await,
        None => chosen(launch, &args).await,
    }
}

async fn all(launch: Launch, args: &Args) -> Result<Exit> {
    let (world, saved) = (launch.world.clone(), regressions::load(&launch.world.pack)?);
    let noise = noise(&world, args.noise, &launch.header.settings)?;
    let mut events = args.events.source(&world, launch.seed(), launch.author()?).await?;
    launch
        .play(|plan| {
            saved.iter().try_for_each(|case| add_stored(plan, &world, case))?;
            for _ in 0..args.events.count(&world) {
                let event = noise.mix_into(events.next_event()?);
                stretched(event, &args.span).iter().try_for_each(|case| plan.add(case).map(drop))?;
            }
            caveats(&events)?.into_iter().try_for_each(|note| plan.note(note))
        })
        .await
}

async fn hunting(mut launch: Launch, args: &Args) -> Result<Exit> {
    let (world, saved) = (launch.world.clone(), regressions::load(&launch.world.pack)?);
    let (events, difficulty) = (args.events.count(&world), args.events.difficulty.clone());
    launch.header.settings.hunt = Some(HuntSettings { events, difficulty, noise: args.noise });
    let hunt = hunt::prepare(&world, &launch.hub, &launch.header).await?;
    let live = launch.plan(|plan| {
        saved.iter().try_for_each(|case| add_stored(plan, &world, case))?;
        hunt.iter().try_for_each(|hunt| caveats(&hunt.plain)?.into_iter().try_for_each(|note| plan.note(note)))
    });
    hunt::start(live.await?, hunt).await
}

pub fn noise(world: &World, chance: Option<f64>, settings: &RunSettings) -> Result<Noise> {
    Noise::new(world, chance.unwrap_or(0.0), settings.seed, settings.models.user.model != SCRIPTED)
}
