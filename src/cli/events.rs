//! `events`, and the flags that say which events to draw.

use std::io::IsTerminal;
use std::ops::RangeInclusive;

use anyhow::{Result, anyhow};

use super::Exit;
use super::listing::{write_json, write_text};
use super::models::{self, ModelFlags};
use super::output::{print, say};
use super::pack::PackArg;
use crate::kinds::events::{Events, SearchCache, parse_difficulty};
use crate::llm::Model;
use crate::types::{EventSettings, plain};
use crate::world::World;

const DEFAULT_EVENTS: u32 = 20;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pack: PackArg,
    #[command(flatten)]
    events: EventFlags,
    /// Print one JSON document on stdout, and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    models: ModelFlags,
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct EventFlags {
    /// How many events [default: 20]
    #[arg(long, value_name = "N", help_heading = "Events", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    pub events: Option<u32>,
    /// The range that their difficulty is spread over, both ends included [default: a reachable range]
    #[arg(long, value_name = "A..B", help_heading = "Events", value_parser = parse_difficulty)]
    pub difficulty: Option<RangeInclusive<u32>>,
}

impl From<&EventSettings> for EventFlags {
    fn from(asked: &EventSettings) -> Self {
        Self { events: Some(asked.events), difficulty: asked.difficulty.clone() }
    }
}

impl EventFlags {
    pub fn count(&self, world: &World) -> u32 {
        self.events.or(world.pack.manifest.run.events).unwrap_or(DEFAULT_EVENTS).max(1)
    }

    pub async fn source(&self, world: &World, seed: u64, author: Option<Model>) -> Result<Events> {
        let manifest = &world.pack.manifest;
        let place = manifest.place.at("run").at("difficulty");
        let written =
            manifest.run.difficulty.as_ref().map(|range| {
                parse_difficulty(&plain(range)).map_err(|error| anyhow!(place.problem(error.to_string())))
            });
        if std::io::stderr().is_terminal() {
            say("Drawing events…");
        }
        let mut ways = SearchCache::new(world, seed)?;
        if let Some(author) = author {
            ways.ask_author(&author).await?;
        }
        Events::new(ways, seed, self.difficulty.clone().or(written.transpose()?))
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let world = args.pack.load()?;
    let settings = args.models.settings(&world.pack.manifest)?;
    let author = models::author(&models::hub(&settings)?, &settings)?;
    let mut events = args.events.source(&world, settings.seed, author).await?;
    let cases = (0..args.events.count(&world)).map(|_| events.next_event());
    print(|out| if args.json { write_json(cases, out) } else { write_text(cases, out) })?;
    events.caveats()?.iter().for_each(say);
    Ok(Exit::Passed)
}
