use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Exit;
use super::models::{self, ModelFlags};
use super::output::{print, print_json, say, screen};
use crate::grade::Critic;
use crate::grade::calibrate::{calibrate, decided_by_rules, read_labels, sample};
use crate::journal::Store;
use crate::report::{calibration_json, calibration_text};
use crate::text::count;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A run's id, its file, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// A person's labels: a sheet with case, policy, label (broken or adhered) and optionally trial
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Judge only this many conversations, drawn at random
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Print one JSON document on stdout, and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    models: ModelFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let store = Store::default();
    let journal = store.open(&args.run)?;
    let settings = args.models.over(journal.header.settings.clone())?;
    let hub = models::hub(&settings)?;
    let critic = Critic::of(&hub, &settings, &journal.header.prompt)?
        .context("name the critic to measure, with --critic MODEL")?;

    let labels = args.labels.as_deref().map(|path| read_labels(path, &journal)).transpose()?.unwrap_or_default();
    let mut truths = decided_by_rules(&journal)?;
    // Where a person and a rule differ, the person is taken to be right.
    labels.iter().for_each(|(id, decided)| truths.entry(*id).or_default().extend(decided.clone()));
    sample(&mut truths, args.sample.unwrap_or(usize::MAX), settings.seed);
    ensure!(
        !truths.is_empty(),
        "no rule decided anything in run {}. Use a run of a pack with rules, or give --labels",
        journal.header.id
    );

    critic.model.preflight().await?;
    say(format_args!("{} is judging {}.", critic.model.name(), count(truths.len(), "conversation")));
    let mut calibration = calibrate(&critic, &journal, &truths, settings.jobs).await?;
    calibration.labelled =
        labels.iter().filter(|(id, _)| truths.contains_key(id)).map(|(_, decided)| decided.len()).sum();
    store.keep_calibration(&calibration)?;
    if args.json {
        let mut document = calibration_json(&calibration);
        document["model_calls"] = hub.spent().critic.calls.into();
        print_json(&document)?;
    } else {
        print(|out| Ok(out.write_all(calibration_text(&calibration, screen()).as_bytes())?))?;
    }
    Ok(Exit::Passed)
}
