//! `run`: a pack's events, a stored case again, or the rest of a run that stopped.

use anyhow::{Context, Result};

use super::events::EventFlags;
use super::launch::{Launch, RunFlags};
use super::live::Live;
use super::pack::{PackArg, stored_pack};
use super::rerun::{add_stored, again, changed, chosen, left_out};
use super::resume::resume;
use super::{Exit, hunt, models};
use crate::journal::Store;
use crate::kinds::memory::parse_span;
use crate::kinds::probes::{Noise, revive};
use crate::llm::ModelPool;
use crate::runner::Drawing;
use crate::shrink::regressions;
use crate::types::{Draws, EventSettings, RunSettings, SCRIPTED};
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

impl Args {
    fn asked(&self, world: &World) -> EventSettings {
        EventSettings {
            events: self.events.count(world),
            difficulty: self.events.difficulty.clone(),
            noise: self.noise,
        }
    }
}

pub fn chance(text: &str) -> Result<f64> {
    text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance)).context("give a number from 0 to 1, as in 0.3")
}

pub async fn run(mut args: Args) -> Result<Exit> {
    let store = Store::default();
    if let Some(run) = &args.resume {
        return play_the_rest(resume(run, &args.flags).await?).await;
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
    let draws = Draws { asked: args.asked(&launch.world), spans: args.span.clone(), cases: 0 };
    let drawing = drawing(&launch.world, &launch.hub, &launch.header.settings, draws).await?;
    launch.play_as_drawn(drawing).await
}

async fn play_the_rest(live: Live) -> Result<Exit> {
    match live.header.draws.clone() {
        Some(draws) if !live.has_whole_plan()? => {
            let drawing = drawing(&live.runner.context.world, &live.runner.hub, &live.header.settings, draws).await?;
            live.play_as_drawn(drawing).await
        }
        _ => hunt::play(live).await,
    }
}

/// The pack's saved cases, and then its events.
async fn drawing(world: &World, hub: &ModelPool, settings: &RunSettings, draws: Draws) -> Result<Drawing> {
    let (mut saved, mut notes) = (Vec::new(), Vec::new());
    for case in regressions::load(&world.pack)? {
        match revive(world, &case)? {
            Some(case) => saved.push(case),
            None => notes.push(left_out(&case)),
        }
    }
    let noise = noise(world, draws.asked.noise, settings)?;
    let events = EventFlags::from(&draws.asked).source(world, settings.seed, models::author(hub, settings)?).await?;
    Drawing::new(draws, events, noise, saved, notes)
}

async fn hunting(mut launch: Launch, args: &Args) -> Result<Exit> {
    let (world, saved) = (launch.world.clone(), regressions::load(&launch.world.pack)?);
    launch.header.settings.hunt = Some(args.asked(&world));
    let hunt = hunt::prepare(&world, &launch.hub, &launch.header).await?;
    let live = launch.plan(|plan| {
        saved.iter().try_for_each(|case| add_stored(plan, &world, case))?;
        hunt.iter().try_for_each(|hunt| hunt.plain.caveats()?.into_iter().try_for_each(|note| plan.note(note)))
    });
    hunt::start(live.await?, hunt).await
}

pub fn noise(world: &World, chance: Option<f64>, settings: &RunSettings) -> Result<Noise> {
    Noise::new(world, chance.unwrap_or(0.0), settings.seed, settings.models.user.model != SCRIPTED)
}
