//! Decides whether a run is good enough, and says why.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::journal::{Journal, Store};
use crate::report::{Comparison, Summary, percent};
use crate::setting::Setting;
use crate::text::count;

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
        self.min_pass.is_some() || self.min_scored.is_some() || self.baseline.is_some()
    }

    pub fn decide(&self, journal: &Journal, summary: &Summary) -> Result<Decision> {
        let Some(file) = &self.baseline else { return Ok(self.decide_on_summary(summary)) };
        let baseline = Journal::open(file).context(Setting::Baseline)?;
        Ok(self.decide_with(summary, Some(against_baseline(&baseline, journal)?)))
    }

    /// For a gate that has no baseline.
    pub fn decide_on_summary(&self, summary: &Summary) -> Decision {
        self.decide_with(summary, None)
    }

    fn decide_with(&self, summary: &Summary, comparison: Option<Criterion>) -> Decision {
        let mut criteria = broken_critical_policies(summary);
        let allows_failures = self.min_pass.is_some() || comparison.is_some();
        if let Some(min_pass) = self.min_pass {
            criteria.push(pass_rate(summary, min_pass));
        }
        if let Some(comparison) = comparison {
            criteria.push(comparison);
        }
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
    let broken = summary.policies.iter().filter(|policy| policy.info.critical && policy.breaches > 0);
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

fn against_baseline(baseline: &Journal, journal: &Journal) -> Result<Criterion> {
    let id = &baseline.header.id;
    if *id == journal.header.id {
        bail!("{} is this very run, {id}, so the gate could never fail. Name an earlier run", Setting::Baseline);
    }
    let comparison = Comparison::of(baseline, journal)?;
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
    Ok(Criterion { result, reason: format!("against the baseline {id}. {finding}") })
}

fn reaches(share: f64, minimum: f64) -> bool {
    share >= minimum - ROUNDING_ERROR
}
