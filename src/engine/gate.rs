//! Decides whether a run is good enough, and says why.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::regression::{BrokenCase, Regressions};
use crate::journal::{Journal, Store};
use crate::report::{Comparison, Summary, first_names, percent};
use crate::setting::Setting;
use crate::text::count;
use crate::types::{Severity, TrialId};

/// 90% written as 0.9 and worked out as 9 / 10 may differ in the last bit.
const ROUNDING_ERROR: f64 = 1e-12;

/// By default every trial must pass. Each field relaxes that, but a broken critical policy always fails the gate.
#[derive(Debug, Clone, Default)]
pub struct Gate {
    /// Allows failures while the pass rate is at least this share.
    pub min_pass: Option<f64>,
    /// Allows unscored trials while this many are scored.
    pub min_scored: Option<Quota>,
    /// Allows failures unless the run is worse than the one in this file by more than noise.
    pub baseline: Option<PathBuf>,
    /// Takes each trial as it would have ended had it kept the minor policies.
    pub ignores_minor: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quota {
    Share(f64),
    Trials(usize),
}

/// In order of severity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GateResult {
    Passed,
    /// Too little was scored to say.
    Unscored,
    Failed,
}

pub struct Decision {
    pub result: GateResult,
    /// What led to that result. A run that passes the default gate has none.
    pub reasons: Vec<String>,
}

/// One thing that the gate looked at.
struct Criterion {
    result: GateResult,
    reason: String,
}

/// The file of the run to compare with. Call this before a new run becomes `last`, and before anything is spent.
pub fn find_baseline(run: &str, store: &Store) -> Result<PathBuf> {
    Ok(store.open(run).context(Setting::Baseline)?.path().to_owned())
}

impl Gate {
    pub fn is_set(&self) -> bool {
        self.min_pass.is_some() || self.min_scored.is_some() || self.baseline.is_some() || self.ignores_minor
    }

    pub fn decide(&self, journal: &Journal, summary: &Summary, store: &Store) -> Result<Decision> {
        let gated = self.open(journal.path(), journal)?;
        let mut criteria = Vec::new();
        if let Some(comparison) = self.compare(&gated)? {
            criteria = against_baseline(&comparison, &gated)?;
        }
        if !self.ignores_minor {
            return Ok(self.decide_with(summary, criteria));
        }
        let without_minor = Summary::of(&gated, store)?;
        let mut decision = self.decide_with(&without_minor, criteria);
        let ignored = summary.counts.failed - without_minor.counts.failed;
        if ignored > 0 {
            decision.reasons.push(format!("{} broke only minor policies, which are ignored", count(ignored, "trial")));
        }
        Ok(decision)
    }

    /// The trials that must be played, beyond the plan, before the gate can say whether a case has regressed.
    pub fn next_replays(&self, run: &Path, jobs: usize) -> Result<Vec<TrialId>> {
        let gated = self.open(run, &Journal::open(run)?)?;
        match self.compare(&gated)? {
            Some(comparison) if !comparison.is_worse() => {
                Ok(Regressions::read(&gated, &comparison)?.next_replays(&gated, jobs))
            }
            _ => Ok(Vec::new()),
        }
    }

    /// A run as this gate sees it. The run that is `gated` says which policies are minor, for its baseline too.
    fn open(&self, run: &Path, gated: &Journal) -> Result<Journal> {
        let minor =
            gated.header.policies.iter().filter(|policy| self.ignores_minor && policy.severity == Severity::Minor);
        Ok(Journal::open(run)?.excusing(minor.map(|policy| policy.id.clone()).collect()))
    }

    /// None if there is no baseline.
    fn compare(&self, gated: &Journal) -> Result<Option<Comparison>> {
        let Some(file) = &self.baseline else { return Ok(None) };
        let baseline = self.open(file, gated).context(Setting::Baseline)?;
        let id = &baseline.header.id;
        if *id == gated.header.id {
            bail!("{} is this very run, {id}, so the gate could never fail. Name an earlier run", Setting::Baseline);
        }
        Comparison::of(&baseline, gated).map(Some)
    }

    /// For a gate that has no baseline.
    pub fn decide_on_summary(&self, summary: &Summary) -> Decision {
        self.decide_with(summary, Vec::new())
    }

    fn decide_with(&self, summary: &Summary, against_baseline: Vec<Criterion>) -> Decision {
        let mut criteria = broken_critical_policies(summary);
        let allows_failures = self.min_pass.is_some() || self.baseline.is_some();
        if let Some(min_pass) = self.min_pass {
            criteria.push(pass_rate(summary, min_pass));
        }
        criteria.extend(against_baseline);
        if !allows_failures && summary.counts.failed > 0 {
            let reason = format!("{} failed", count(summary.counts.failed, "trial"));
            criteria.push(Criterion { result: GateResult::Failed, reason });
        }
        if let Some(coverage) = self.coverage(summary) {
            criteria.push(coverage);
        }
        let result = criteria.iter().map(|criterion| criterion.result).max().unwrap_or(GateResult::Passed);
        criteria.retain(|criterion| criterion.result == result);
        Decision { result, reasons: criteria.into_iter().map(|criterion| criterion.reason).collect() }
    }

    /// Whether enough trials were scored. None where all were, and no quota was set.
    fn coverage(&self, summary: &Summary) -> Option<Criterion> {
        let scored = summary.counts.scored();
        let planned = summary.counts.planned;
        if planned == 0 {
            return Some(Criterion { result: GateResult::Unscored, reason: "no trial was planned".into() });
        }
        let mut reason = format!("{scored} of {} scored", count(planned, "trial"));
        let unscored = summary.counts.unscored();
        if !unscored.is_empty() {
            reason += &format!(" ({})", unscored.join(", "));
        }
        let is_enough = match self.min_scored {
            None if scored == planned => return None,
            None => return Some(Criterion { result: GateResult::Unscored, reason }),
            Some(Quota::Share(share)) => scored > 0 && reaches(scored as f64 / planned as f64, share),
            Some(Quota::Trials(trials)) => scored >= trials,
        };
        Some(if is_enough {
            Criterion { result: GateResult::Passed, reason: format!("{reason}, which meets {}", Setting::MinScored) }
        } else {
            Criterion { result: GateResult::Unscored, reason: format!("{reason}, too few for {}", Setting::MinScored) }
        })
    }
}

fn broken_critical_policies(summary: &Summary) -> Vec<Criterion> {
    let broken =
        summary.policies.iter().filter(|policy| policy.info.severity == Severity::Critical && policy.breaches > 0);
    broken
        .map(|policy| Criterion {
            result: GateResult::Failed,
            reason: format!("the critical policy {} was broken in {}", policy.info.id, count(policy.breaches, "trial")),
        })
        .collect()
}

fn pass_rate(summary: &Summary, min_pass: f64) -> Criterion {
    let Some(share) = summary.rate.share() else {
        let reason = format!("there is no pass rate to hold to {}", Setting::MinPass);
        return Criterion { result: GateResult::Unscored, reason };
    };
    let is_enough = reaches(share, min_pass);
    let reason = format!(
        "the pass rate, {} ({} of {}), {} {} {}",
        percent(share),
        summary.rate.passed,
        summary.rate.scored,
        if is_enough { "meets" } else { "is below" },
        Setting::MinPass,
        min_pass as f32
    );
    Criterion { result: if is_enough { GateResult::Passed } else { GateResult::Failed }, reason }
}

fn against_baseline(comparison: &Comparison, journal: &Journal) -> Result<Vec<Criterion>> {
    let mut criteria = vec![paired_test(comparison)];
    if !comparison.is_worse() {
        criteria.extend(replayed_cases(&Regressions::read(journal, comparison)?));
    }
    Ok(criteria)
}

/// What came of playing the newly broken cases again. None if no case is newly broken.
fn replayed_cases(regressions: &Regressions) -> Option<Criterion> {
    let broken = count(regressions.cases.len(), "case");
    let confirmed: Vec<_> = regressions.confirmed().iter().collect();
    let open: Vec<_> = regressions.cases.iter().filter(|case| case.was_replayed() && !case.is_cleared).collect();
    let (result, reason) = if regressions.cases.is_empty() {
        return None;
    } else if !confirmed.is_empty() {
        let cases = describe_replays(&confirmed);
        (GateResult::Failed, format!("a regression is confirmed. These passed in the baseline, and now fail: {cases}"))
    } else if !open.is_empty() {
        let fix = format!("A baseline with more {} settles it sooner", Setting::Trials);
        (GateResult::Unscored, format!("neither confirmed nor cleared: {}. {fix}", describe_replays(&open)))
    } else if regressions.cases.iter().all(|case| case.is_cleared) {
        (GateResult::Passed, format!("{broken} newly broke, and passed when played again"))
    } else {
        let fix = format!("Only a run that has {} as it plays can confirm a regression", Setting::Baseline);
        (GateResult::Passed, format!("{broken} newly broke, and not all were played again. {fix}"))
    };
    Some(Criterion { result, reason })
}

fn describe_replays(cases: &[&BrokenCase]) -> String {
    let cases =
        cases.iter().map(|case| format!("{} ({} failed)", case.id, count(case.failed_replays as usize, "more trial")));
    first_names(&cases.collect::<Vec<_>>())
}

fn paired_test(comparison: &Comparison) -> Criterion {
    let id = comparison.earlier_run();
    let result = if comparison.overall.cases == 0 {
        GateResult::Unscored
    } else if comparison.is_worse() {
        GateResult::Failed
    } else {
        GateResult::Passed
    };
    let finding = if comparison.shared == 0 {
        format!("It has no case in common with this run: use the same pack, {} and {}", Setting::Seed, Setting::Events)
    } else {
        format!("{}. {} fixed, {} broke", comparison.headline(), comparison.fixed.len(), comparison.broke.len())
    };
    Criterion { result, reason: format!("against the baseline {id}. {finding}") }
}

fn reaches(share: f64, minimum: f64) -> bool {
    share >= minimum - ROUNDING_ERROR
}
