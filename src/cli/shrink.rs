//! `shrink`: one failure of each cause, cut down. It makes no run of its own, so `last` stays as it was.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Exit;
use super::listing::{listing, write_case};
use super::models::{self, ModelFlags};
use super::output::{print, print_json, say};
use super::pack::stored_world;
use crate::journal::{Journal, Store};
use crate::session::RunContext;
use crate::shrink::{Failure, Limits, Shrunk, Size, failures, regressions, shrink};
use crate::text::{clip, count, inert, one_line};
use crate::types::Case;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// A run's id, its file, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// Shrink only this case
    #[arg(long, value_name = "ID")]
    case: Option<String>,
    /// Keep each result in the pack's regressions/, which `run` plays first
    #[arg(long)]
    save: bool,
    /// How often a smaller case is played before it is taken to pass
    #[arg(long, visible_alias = "trials", value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    retries: u32,
    /// The most trials to spend on one failure
    #[arg(long, value_name = "N", default_value_t = 150, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_trials: u32,
    /// Print one JSON document on stdout, and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    models: ModelFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let journal = Store::default().open(&args.run)?;
    let failures = chosen(&journal, args.case.as_deref())?;
    let (mut results, mut exit) = (Vec::new(), Exit::Passed);
    if !failures.is_empty() {
        let settings = args.models.over(journal.header.settings.clone())?;
        let hub = models::hub(&settings)?;
        let context = RunContext::new(
            stored_world(&journal.header)?,
            crate::agent::AgentSource::from_settings(&hub, &settings)?,
            &hub,
            &settings,
            &Store::new_id(),
            crate::kinds::graders(),
        )?;
        ensure!(
            context.agents.is_some(),
            "run {} has no agent to play against. Name one with --agent",
            journal.header.id
        );
        context.preflight().await?;
        let limits = Limits { retries: args.retries, trials: args.max_trials };
        for (place, failure) in (0..).zip(&failures) {
            let Failure { cause, trials, case, .. } = failure;
            say(format_args!("Shrinking {} for {cause}, which failed {}.", case.meta.id, count(*trials, "trial")));
            let shrunk = tokio::select! {
                shrunk = shrink(&context, failure, place, limits) => shrunk?,
                Ok(()) = tokio::signal::ctrl_c() => {
                    exit = Exit::Interrupted;
                    break;
                }
            };
            shrunk.stopped.iter().for_each(|why| say(format_args!("Stopped early: {why}.")));
            let Some(case) = shrunk.case.clone() else {
                say(format_args!(
                    "It did not fail again in {}, so it was left alone.",
                    count(shrunk.trials as usize, "trial")
                ));
                exit = Exit::Unscored;
                continue;
            };
            if !args.json {
                show(failure, &shrunk, &case)?;
            }
            if args.save {
                let (path, subject) = (regressions::save(&context.world.pack, &case)?, &journal.header.subject);
                let pack = shlex::try_quote(subject).unwrap_or_default();
                say(format_args!(
                    "Saved {}. Play it with `redtape run {pack} --case {}`.",
                    path.display(),
                    case.meta.id
                ));
            }
            results.push((case, failure, shrunk));
        }
    }
    if args.json {
        let cases: Vec<_> = results.iter().map(|(case, ..)| case.clone()).collect();
        print_json(&listing(&cases, |i| {
            let (_, failure, shrunk) = &results[i];
            json!({
                "cause": failure.cause, "from": failure.case.meta.id, "evidence": shrunk.evidence,
                "trials": shrunk.trials, "stopped": shrunk.stopped,
            })
        })?)?;
    }
    Ok(exit)
}

fn chosen(journal: &Journal, case: Option<&str>) -> Result<Vec<Failure>> {
    let run = &journal.header.id;
    if let Some(id) = case {
        journal
            .find_case(id)?
            .with_context(|| format!("run {run} has no case `{id}`. `redtape report` lists its cases"))?;
    }
    let (failures, fixed) = failures(journal, case)?;
    if fixed > 0 {
        let why = format!(
            "only events and probes can be shrunk, and {} of run {run} failed on other cases",
            count(fixed, "trial")
        );
        ensure!(!failures.is_empty(), why);
        say(format_args!("Note: {why}."));
    } else if failures.is_empty() {
        ensure!(case.is_none(), "case {} did not fail in run {run}. Name one that did", case.unwrap_or_default());
        say(format_args!("Run {run} has no failure to shrink."));
    }
    Ok(failures)
}

fn show(failure: &Failure, shrunk: &Shrunk, case: &Case) -> Result<()> {
    let (from, to, trials) = (Size::of(&failure.case), Size::of(case), count(shrunk.trials as usize, "trial"));
    let evidence = one_line(&shrunk.evidence);
    let text = format!("{}: {}\nfrom {from}\nto   {to}, in {trials}", failure.cause, clip(&evidence, 300));
    print(|out| {
        writeln!(out, "{}", inert(&text))?;
        write_case(case, out)
    })
}
