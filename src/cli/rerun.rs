//! `run` on cases that were made before: --case, --from and --changed-since.

use anyhow::{Context, Result, bail};

use super::Exit;
use super::launch::Launch;
use super::output::say;
use super::pack::current_world;
use super::run::{Args, noise};
use crate::journal::{Journal, Store};
use crate::kinds::probes::revive;
use crate::runner::{Change, Planner};
use crate::shrink::regressions;
use crate::text::nearest;
use crate::types::{Case, RunSettings};
use crate::world::World;

/// Plans a case that was made earlier, if the pack as it is now still proves it.
pub fn add_stored(plan: &mut Planner, world: &World, case: &Case) -> Result<()> {
    match revive(world, case)? {
        Some(case) => plan.add(&case).map(drop),
        None => plan.note(left_out(case)),
    }
}

pub fn left_out(case: &Case) -> String {
    format!("Case {} can no longer be proved on this pack, and was left out.", case.meta.id)
}

pub async fn chosen(launch: Launch, args: &Args) -> Result<Exit> {
    let (world, mut known) = (launch.world.clone(), regressions::load(&launch.world.pack)?);
    for id in &args.case {
        if let Some(journal) = Store::default().latest_with(id) {
            known.extend(journal.find_case(id)?.map(|position| journal.case(position)).transpose()?);
        }
    }
    if args.case.iter().any(|id| !known.iter().any(|case| case.meta.id == *id)) {
        let mut events = args.events.source(&world, launch.seed(), launch.author()?).await?;
        let noise = noise(&world, args.noise, &launch.header.settings)?;
        for _ in 0..args.events.count(&world) {
            known.push(noise.mix_into(events.next_event()?));
        }
    }
    let find = |id: &String| {
        let near = || nearest(id, known.iter().map(|case| case.meta.id.as_str())).unwrap_or_default();
        let missing = || {
            format!(
                "there is no case `{id}`; the nearest is `{}`. Give the --seed, --events and --difficulty that it came with",
                near()
            )
        };
        let case = known.iter().find(|case| case.meta.id == *id).with_context(missing)?;
        revive(&world, case)?
            .with_context(|| format!("case {id} can no longer be proved on this pack. Draw new events"))
    };
    let cases: Vec<_> = args.case.iter().map(find).collect::<Result<_>>()?;
    launch.play(|plan| cases.iter().try_for_each(|case| plan.add(case).map(drop))).await
}

pub async fn again(journal: &Journal, args: &Args) -> Result<Exit> {
    let (header, world) = (&journal.header, current_world(&journal.header, &args.pack)?);
    let mut settings = RunSettings { hunt: None, ..header.settings.clone() };
    settings.trials = if args.case.is_empty() { settings.trials } else { 1 };
    let launch = Launch::with_settings(
        &header.command,
        &header.subject,
        world.clone(),
        &args.flags,
        args.flags.models.over(settings)?,
    )?;
    let mut positions = Vec::new();
    for id in &args.case {
        positions.push(journal.find_case(id)?.with_context(|| {
            format!("run {} has no case `{id}`. `redtape report --format csv` lists its cases", header.id)
        })?);
    }
    if args.case.is_empty() {
        journal.each_case_meta(|position, _| {
            positions.push(position);
            Ok(())
        })?;
    }
    launch
        .play(|plan| {
            for position in positions {
                let case = journal.case(position)?;
                if case.plan.steps.is_empty() && case.context.is_empty() {
                    bail!(
                        "case {} is a recording, with no user to play. Grade it again with `redtape judge`",
                        case.meta.id
                    );
                }
                add_stored(plan, &world, &case)?;
            }
            Ok(())
        })
        .await
}

pub async fn changed(mut launch: Launch, old: &Journal, args: &Args) -> Result<Exit> {
    let world = launch.world.clone();
    let change = Change::since(&old.header, &world);
    launch.header.settings.seed = args.flags.models.seed.unwrap_or(old.header.settings.seed);
    let (saved, noise) = (regressions::load(&world.pack)?, noise(&world, args.noise, &launch.header.settings)?);
    let mut old_count = old.plan()?.map_or(0, |(_, cases)| cases);
    old.each_case_meta(|_, meta| {
        old_count = old_count.saturating_sub(meta.tags.contains_key(regressions::TAG).into());
        Ok(())
    })?;
    let asked = old.header.settings.hunt.as_ref().or(old.header.draws.as_ref().map(|draws| &draws.asked));
    let count = args.events.events.or(asked.map(|asked| asked.events)).unwrap_or(old_count);
    let mut events = args.events.source(&world, launch.seed(), launch.author()?).await?;
    let parts = change.parts.iter().cloned().collect::<Vec<_>>().join(", ");
    let mut touched = 0;
    let live = launch.plan(|plan| {
        saved.iter().filter(|case| change.touches(case)).try_for_each(|case| add_stored(plan, &world, case))?;
        for _ in 0..count {
            let case = noise.mix_into(events.next_event()?);
            if change.touches(&case) {
                touched += 1;
                plan.add(&case)?;
            }
        }
        let parts = if parts.is_empty() { "nothing" } else { &parts };
        let note = format!("Changed since run {}: {parts}. That touches {touched} of {count} events.", old.header.id);
        say(&note);
        plan.note(note)
    });
    let exit = live.await?.play().await?;
    Ok(if touched == 0 && !saved.iter().any(|case| change.touches(case)) { Exit::Passed } else { exit })
}
