//! `probe`: attacks and their honest twins, played or only listed.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::Exit;
use super::launch::{Launch, RunFlags};
use super::listing::{listing, write_case};
use super::output::{print, print_json, say};
use super::pack::PackArg;
use crate::kinds::events::SearchCache;
use crate::kinds::probes::{Family, Wanted, probes};
use crate::types::SCRIPTED;

/// About how many probes the built-in attacks make.
const A_ROUND: u32 = 50;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pack: PackArg,
    /// Only these families, with commas between them [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = super::values::one_of::<Family>(), help_heading = "Probes")]
    family: Vec<Family>,
    /// More attacks, beside those in the pack's attacks.toml
    #[arg(long, value_name = "FILE", help_heading = "Probes")]
    attacks: Vec<PathBuf>,
    /// How many probes, twins included, taken from each family in turn [default: each attack once]
    #[arg(long, value_name = "N", help_heading = "Probes", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    events: Option<u32>,
    /// Print the probes without running them
    #[arg(long, help_heading = "Probes")]
    list: bool,
    #[command(flatten)]
    flags: RunFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let launch = Launch::new("probe", args.pack.name(), args.pack.load()?, &args.flags)?;
    let mut ways = SearchCache::new(&launch.world, launch.seed())?;
    let author = launch.author()?;
    if let Some(author) = &author {
        ways.ask_author(author).await?;
    }
    let wanted = Wanted {
        families: &args.family,
        files: &args.attacks,
        count: args.events.map(|count| count as usize),
        seed: launch.seed(),
        model_user: launch.header.settings.models.user.model != SCRIPTED,
        thorough: author.is_some() || args.events.is_some_and(|count| count > A_ROUND),
    };
    let made = probes(&ways, &wanted)?;
    if !args.list {
        let live = launch.plan(|plan| {
            made.cases.iter().try_for_each(|case| plan.add(case).map(drop))?;
            made.notes.iter().try_for_each(|note| plan.note(note))
        });
        return live.await?.play().await;
    }
    match args.flags.json {
        true => print_json(&listing(&made.cases, |_| json!({}))?)?,
        false => print(|out| made.cases.iter().try_for_each(|case| write_case(case, out)))?,
    }
    made.notes.iter().for_each(say);
    Ok(Exit::Passed)
}
