//! From a run's results to an exit code.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};

use super::Exit;
use super::output::say;
use crate::journal::{Journal, Store};
use crate::report::{Comparison, Summary, percent};
use crate::text::count;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "The gate")]
pub struct Gate {
    /// Allow failures while the pass rate is at least this: 0.9 or 90%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_pass: Option<f64>,
    /// Allow unscored trials while this many are scored: a share (0.9, 90%) or a count above 1
    #[arg(long, value_name = "SHARE", value_parser = quota)]
    min_scored: Option<Quota>,
    /// Allow failures unless the run is worse than this one by more than noise
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    #[arg(skip)]
    baseline_file: OnceLock<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Quota {
    Share(f64),
    Trials(usize),
}

/// One thing that the gate looked at, and the exit code that it calls for.
type Ruling = (Exit, String);

impl Gate {
    pub fn is_set(&self) -> bool {
        self.min_pass.is_some() || self.min_scored.is_some() || self.baseline.is_some()
    }

    /// For commands that only show a run: showing a failure is no failure, unless a flag asks for a gate.
    pub fn exit_if_set(&self, journal: &Journal) -> Result<Exit> {
        if self.is_set() { self.exit(journal, &Summary::of(journal, &Store::default())?) } else { Ok(Exit::Passed) }
    }

    /// Call this before spending anything, and before the new run becomes `last`.
    pub fn check_settings(&self) -> Result<()> {
        self.open_baseline().map(drop)
    }

    /// The exit code for this run. Says why on stderr.
    pub fn exit(&self, journal: &Journal, summary: &Summary) -> Result<Exit> {
        let mut rulings = critical(summary);
        rulings.extend(self.min_pass.map(|least| pass_rate(summary, least)));
        if let Some(baseline) = self.open_baseline()? {
            rulings.push(against(&baseline, journal)?);
        }
        if self.min_pass.is_none() && self.baseline.is_none() && summary.counts.failed > 0 {
            rulings.push((Exit::Failed, format!("{} failed", count(summary.counts.failed, "trial"))));
        }
        rulings.extend(self.coverage(summary));

        let called_for = |exit: &Exit| rulings.iter().any(|(called, _)| called == exit);
        let exit = [Exit::Failed, Exit::Unscored].into_iter().find(called_for).unwrap_or(Exit::Passed);
        let reasons: Vec<_> = rulings.iter().filter(|(called, _)| *called == exit).map(|(_, why)| &**why).collect();
        if !reasons.is_empty() {
            say(format_args!("exit {}: {}", exit as u8, reasons.join("; ")));
        }
        Ok(exit)
    }

    fn open_baseline(&self) -> Result<Option<Journal>> {
        let Some(run) = &self.baseline else { return Ok(None) };
        let file = match self.baseline_file.get() {
            Some(file) => file.clone(),
            None => Store::default().find(run).context("--baseline")?,
        };
        Journal::open(self.baseline_file.get_or_init(|| file)).context("--baseline").map(Some)
    }

    fn coverage(&self, summary: &Summary) -> Option<Ruling> {
        let (scored, planned) = (summary.counts.scored(), summary.counts.planned);
        let enough = match self.min_scored {
            _ if planned == 0 => return Some((Exit::Unscored, "no trial was planned".into())),
            None if scored == planned => return None,
            None => false,
            Some(Quota::Share(least)) => scored > 0 && reaches(scored as f64 / planned as f64, least),
            Some(Quota::Trials(least)) => scored >= least,
        };
        let unscored = summary.counts.unscored().join(", ");
        let unscored = if unscored.is_empty() { unscored } else { format!(" ({unscored})") };
        let (exit, measure) = match self.min_scored {
            None => (Exit::Unscored, ""),
            Some(_) if enough => (Exit::Passed, ", which meets --min-scored"),
            Some(_) => (Exit::Unscored, ", too few for --min-scored"),
        };
        Some((exit, format!("{scored} of {} scored{unscored}{measure}", count(planned, "trial"))))
    }
}

fn critical(summary: &Summary) -> Vec<Ruling> {
    let broken = summary.policies.iter().filter(|policy| policy.info.critical && policy.breaches > 0);
    let why = |id, trials| format!("the critical policy {id} was broken in {}", count(trials, "trial"));
    broken.map(|policy| (Exit::Failed, why(&policy.info.id, policy.breaches))).collect()
}

fn pass_rate(summary: &Summary, least: f64) -> Ruling {
    let Some(share) = summary.rate.share() else {
        return (Exit::Unscored, "there is no pass rate to hold to --min-pass".into());
    };
    let (exit, stands) = if reaches(share, least) { (Exit::Passed, "meets") } else { (Exit::Failed, "is below") };
    let rate = format!("{} ({} of {})", percent(share), summary.rate.passed, summary.rate.scored);
    (exit, format!("the pass rate, {rate}, {stands} --min-pass {}", least as f32))
}

fn against(baseline: &Journal, journal: &Journal) -> Result<Ruling> {
    let id = &baseline.header.id;
    if *id == journal.header.id {
        bail!("--baseline is this very run, {id}, so the gate could never fail. Name an earlier run");
    }
    let comparison = Comparison::of(baseline, journal)?;
    let exit = match comparison.overall.cases {
        0 => Exit::Unscored,
        _ if comparison.is_worse() => Exit::Failed,
        _ => Exit::Passed,
    };
    let why = match comparison.shared {
        0 => "It has no case in common with this run: use the same pack, --seed and --events".to_owned(),
        _ => format!("{}. {} fixed, {} broke", comparison.headline(), comparison.fixed.len(), comparison.broke.len()),
    };
    Ok((exit, format!("against the baseline {id}. {why}")))
}

/// 90% written as 0.9 and worked out as 9 / 10 may differ in the last bit.
fn reaches(share: f64, least: f64) -> bool {
    share >= least - 1e-12
}

fn share(text: &str) -> Result<f64, String> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |points| (points, 100.0));
    let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or_else(|| "give a share from 0 to 1, as 0.9 or 90%".into())
}

fn quota(text: &str) -> Result<Quota, String> {
    match text.parse() {
        Ok(trials @ 2..) => Ok(Quota::Trials(trials)),
        _ => share(text).map(Quota::Share).map_err(|mend| format!("{mend}, or a number of trials")),
    }
}
