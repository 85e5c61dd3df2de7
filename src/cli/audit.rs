use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::launch::{Launch, RunFlags};
use super::output::say;
use crate::kinds::audit::{Recording, each_recording};
use crate::pack::Pack;
use crate::types::{Ending, TrialId};
use crate::world::World;

const FAULTS_SHOWN: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A redtape.toml, its folder, or a bundled pack's name
    pack: String,
    /// OpenAI or Anthropic messages as JSON or JSON Lines, or τ-bench or τ²-bench results
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    overrides: super::pack::OverrideArgs,
    #[command(flatten)]
    flags: RunFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let world = World::new(Pack::load(&args.pack, &args.overrides.to_overrides())?)?;
    let mut launch = Launch::new("audit", &args.pack, world.clone(), &args.flags)?.only_grading();
    launch.header.settings.trials = 1;
    let mut faults = 0;
    launch
        .play(|plan| {
            each_recording(&world, &args.files, |Recording { case, messages }| {
                let Some(id) = plan.add(&case)?.map(|case| TrialId { case, trial: 0 }) else { return Ok(()) };
                // A record that cannot be read keeps its place, as a trial that nobody could score.
                let fault = match messages {
                    Ok(messages) => return plan.record(id, messages, Some(Ending::Recorded)),
                    Err(fault) => fault,
                };
                faults += 1;
                if faults <= FAULTS_SHOWN {
                    say(format_args!("Not graded: {fault}"));
                }
                plan.record(id, [], Some(Ending::Broken(fault)))
            })
        })
        .await
}
