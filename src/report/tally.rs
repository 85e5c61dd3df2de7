//! The counters that a summary is made of. Each has a bounded size, however long the run.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::types::{CaseMeta, Outcome, Verdict};

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub planned: usize,
    pub passed: usize,
    pub failed: usize,
    pub inconclusive: usize,
    pub errored: usize,
    pub cancelled: usize,
}

impl Counts {
    pub fn add(&mut self, outcome: Outcome) {
        self.planned += 1;
        *match outcome {
            Outcome::Passed => &mut self.passed,
            Outcome::Failed => &mut self.failed,
            Outcome::Inconclusive => &mut self.inconclusive,
            Outcome::Errored => &mut self.errored,
            Outcome::Cancelled => &mut self.cancelled,
        } += 1;
    }

    pub fn scored(&self) -> usize {
        self.passed + self.failed
    }

    pub fn by_outcome(&self) -> [(Outcome, usize); 5] {
        [
            (Outcome::Passed, self.passed),
            (Outcome::Failed, self.failed),
            (Outcome::Inconclusive, self.inconclusive),
            (Outcome::Errored, self.errored),
            (Outcome::Cancelled, self.cancelled),
        ]
    }

    /// "2 inconclusive", "1 errored": only those that there are.
    pub fn unscored(&self) -> Vec<String> {
        let unscored = self.by_outcome().into_iter().filter(|(outcome, n)| !outcome.is_scored() && *n > 0);
        unscored.map(|(outcome, n)| format!("{n} {}", outcome.name())).collect()
    }

    /// One word for them all. They have passed only if there are some, and each of them has.
    pub fn overall(&self) -> Outcome {
        match self {
            Self { failed: 1.., .. } => Outcome::Failed,
            Self { passed: 1.., .. } if self.passed == self.planned => Outcome::Passed,
            _ => Outcome::Inconclusive,
        }
    }
}

/// The first `MOST` of some things, and how many there were.
#[derive(Debug, Clone)]
pub struct Sample<T, const MOST: usize> {
    pub first: Vec<T>,
    pub count: usize,
}

impl<T, const MOST: usize> Default for Sample<T, MOST> {
    fn default() -> Self {
        Self { first: Vec::new(), count: 0 }
    }
}

impl<T, const MOST: usize> Sample<T, MOST> {
    pub fn add(&mut self, make: impl FnOnce() -> T) {
        self.count += 1;
        if self.first.len() < MOST {
            self.first.push(make());
        }
    }
}

/// A `T` for each name. Names past the first thousand share one.
#[derive(Debug, Clone, Default)]
pub struct Groups<T>(BTreeMap<String, T>);

impl<T: Default> Groups<T> {
    const MOST: usize = 1000;

    pub fn entry(&mut self, name: &str) -> &mut T {
        let name = if self.0.len() < Self::MOST || self.0.contains_key(name) { name } else { "(others)" };
        self.0.entry(name.to_owned()).or_default()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.values_mut()
    }

    /// Numbers first, in their own order; then the rest by name.
    pub fn in_order(&self) -> Vec<(&str, &T)> {
        let number = |name: &str| name.parse::<f64>().ok().filter(|n| n.is_finite()).unwrap_or(f64::INFINITY);
        let mut groups: Vec<_> = self.0.iter().map(|(name, group)| (name.as_str(), group)).collect();
        groups.sort_by(|a, b| number(a.0).total_cmp(&number(b.0)));
        groups
    }

    pub fn largest_first(&self, size: impl Fn(&T) -> usize) -> Vec<(&str, &T)> {
        let mut groups = self.in_order();
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(size(group)));
        groups
    }
}

/// What became of a policy in one trial.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Kept,
    Broken,
    NotJudged,
}

/// Each policy that a scored trial posed or otherwise brought into play.
pub fn standings<'a>(meta: &'a CaseMeta, verdict: &'a Verdict) -> BTreeMap<&'a str, Standing> {
    let in_play = meta.policies.iter().chain(verdict.judged.keys()).map(|id| (id, Standing::Kept));
    let not_judged = verdict.not_judged.keys().map(|id| (id, Standing::NotJudged));
    let broken = verdict.violations.iter().filter_map(|violation| Some((violation.policy.as_ref()?, Standing::Broken)));
    let mut standings = BTreeMap::new();
    standings.extend(in_play.chain(not_judged).chain(broken).map(|(id, standing)| (id.as_str(), standing)));
    standings
}
