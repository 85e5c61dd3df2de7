//! `judge`: a stored run's conversations under other rules or another critic, as a new run beside the old.

use anyhow::Result;

use super::Exit;
use super::launch::{Launch, RunFlags};
use super::pack::{PackArg, current_world};
use crate::journal::Store;
use crate::kinds::events::reprove;
use crate::types::{Case, Ending, TrialId};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A run's id, its file, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// Grade by this pack [default: the run's own, as its files are now]
    #[arg(long, value_name = "PACK")]
    pack: Option<String>,
    #[command(flatten)]
    overrides: super::pack::OverrideArgs,
    #[command(flatten)]
    flags: RunFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let old = Store::default().open(&args.run)?;
    let header = &old.header;
    let world = current_world(header, &PackArg { pack: args.pack.clone(), overrides: args.overrides.clone() })?;
    let settings = args.flags.models.over(header.settings.clone())?;
    let subject = args.pack.as_ref().unwrap_or(&header.subject);
    let mut launch = Launch::with_settings("judge", subject, world.clone(), &args.flags, settings)?.only_grading();
    launch.header.settings.trials = header.settings.trials;
    launch.header.regrades = Some(header.id.clone());
    launch
        .play(|plan| {
            plan.note(format!(
                "These are the conversations of run {0}, which is kept. `redtape compare {0} last` shows what changed.",
                header.id
            ))?;
            old.each_case_meta(|position, _| {
                let mut case = old.case(position)?;
                // The agent spoke under the old prompt, whatever the pack says now.
                if case.system.is_none() && header.prompt != world.pack.prompt {
                    case.system = Some(header.prompt.clone());
                }
                let proved: Option<Case> =
                    if case.requests.is_some() { reprove(&world, &case)? } else { Some(case.clone()) };
                let Some(place) = plan.add(proved.as_ref().unwrap_or(&case))? else { return Ok(()) };
                for trial in 0..header.settings.trials {
                    let played = old.trial(TrialId { case: position, trial })?;
                    let unproved = proved
                        .is_none()
                        .then(|| Ending::Broken("the case cannot be proved under these rules".to_owned()));
                    plan.record(TrialId { case: place, trial }, played.messages, unproved.or(played.ending))?;
                }
                Ok(())
            })
        })
        .await
}
