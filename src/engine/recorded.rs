//! Starts a run on conversations that have already happened, in logs or in a stored run. They are only graded.

use std::path::PathBuf;

use anyhow::Result;

use super::error::Error;
use super::new_run::NewRun;
use super::options::RunOptions;
use super::run::Run;
use super::stored_pack::current_world;
use crate::journal::Journal;
use crate::kinds::audit::{Recording, each_recording};
use crate::kinds::events::reprove;
use crate::runner::Planner;
use crate::types::{Ending, TrialId};
use crate::world::{PackChoice, World};

/// How many unreadable records are told of as they are met. The report has them all.
const MAX_UNREADABLE_NOTICES: usize = 20;

/// Grades the conversations in these files.
pub async fn start_audit(files: &[PathBuf], pack: &PackChoice, options: RunOptions) -> Result<Run, Error> {
    let notices = options.notices.clone();
    let world = pack.load().map_err(Error::pack)?;
    let settings = options.models.over_pack(&world.pack.manifest).map_err(Error::setup)?;
    let mut new_run = NewRun::for_grading("audit", pack.name_or_here(), world, options, settings)?;
    let world = new_run.world.clone();
    new_run.header.settings.trials = 1;
    let mut unreadable = 0;
    let starting = new_run.start_with(|planner| {
        each_recording(&world, files, |Recording { case, messages }| {
            let Some(position) = planner.add(&case)? else { return Ok(()) };
            let id = TrialId { case: position, trial: 0 };
            match messages {
                Ok(messages) => planner.record(id, messages, Some(Ending::Recorded)),
                // A record that cannot be read keeps its place, as a trial that nobody could score.
                Err(cause) => {
                    unreadable += 1;
                    if unreadable <= MAX_UNREADABLE_NOTICES {
                        notices.info(format_args!("Not graded: {cause}"));
                    }
                    planner.record(id, Vec::new(), Some(Ending::Broken(cause)))
                }
            }
        })
    });
    starting.await
}

/// Grades a stored run's conversations under other rules or another critic, as a new run beside the old.
pub async fn start_regrade(old: Journal, pack: &PackChoice, options: RunOptions) -> Result<Run, Error> {
    let header = &old.header;
    let world = current_world(header, pack).map_err(Error::pack)?;
    let settings = options.models.over(header.settings.clone()).map_err(Error::setup)?;
    let subject = pack.name.as_ref().unwrap_or(&header.subject);
    let mut new_run = NewRun::for_grading("judge", subject, world, options, settings)?;
    let world = new_run.world.clone();
    new_run.header.settings.trials = header.settings.trials;
    new_run.header.regrades = Some(header.id.clone());
    let starting = new_run.start_with(move |planner| {
        planner.note(format!(
            "These are the conversations of run {0}, which is kept. `redtape compare {0} last` shows what changed.",
            old.header.id
        ))?;
        old.each_case_meta(|position, _| copy_conversations(&old, position, &world, planner))
    });
    starting.await
}

/// Plans one stored case, with the right answers that the pack now gives, and the conversations that it had.
fn copy_conversations(old: &Journal, old_position: u32, world: &World, planner: &mut Planner) -> Result<()> {
    let mut case = old.case(old_position)?;
    // The agent spoke under the old prompt, whatever the pack says now.
    if case.system.is_none() && old.header.prompt != world.pack.prompt {
        case.system = Some(old.header.prompt.clone());
    }
    let mut unproved_ending = None;
    if case.requests.is_some() {
        match reprove(world, &case)? {
            Some(proved) => case = proved,
            None => unproved_ending = Some(Ending::Broken("the case cannot be proved under these rules".to_owned())),
        }
    }
    let Some(position) = planner.add(&case)? else { return Ok(()) };
    for trial in 0..old.header.settings.trials {
        let played = old.trial(TrialId { case: old_position, trial })?;
        planner.record(
            TrialId { case: position, trial },
            played.messages,
            unproved_ending.clone().or(played.ending),
        )?;
    }
    Ok(())
}
