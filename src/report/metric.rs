//! Combines the scores of trials into a run's metrics.

use std::collections::HashMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::types::{Aggregation, Score};

/// The scores that share a metric's name, combined as the first of them asked.
#[derive(Debug, Clone, Default)]
pub struct Metric {
    fold: Aggregation,
    sum: f64,
    count: usize,
    /// Keyed by a hash of the group's name, so that a group costs a few bytes however it is named.
    groups: HashMap<u64, ScoreGroup>,
}

/// The scores that share a group's name and a trial number.
#[derive(Debug, Clone, Copy)]
struct ScoreGroup {
    lowest: f64,
    has_several: bool,
    all_agree: bool,
}

impl ScoreGroup {
    fn new(value: f64) -> Self {
        Self { lowest: value, has_several: false, all_agree: true }
    }

    fn add(&mut self, value: f64) {
        self.has_several = true;
        self.all_agree &= value == self.lowest;
        self.lowest = self.lowest.min(value);
    }
}

impl Metric {
    pub fn add(&mut self, score: &Score, trial: u32) {
        let Some(value) = score.value.filter(|value| value.is_finite()) else { return };
        if self.count == 0 {
            self.fold = score.fold.clone();
        }
        self.sum += value;
        self.count += 1;
        if let Aggregation::WorstOf(group_name) | Aggregation::AgreeIn(group_name) = &score.fold {
            let mut hasher = DefaultHasher::new();
            (group_name, trial).hash(&mut hasher);
            self.groups.entry(hasher.finish()).and_modify(|group| group.add(value)).or_insert(ScoreGroup::new(value));
        }
    }

    /// None where no score had a value.
    pub fn value(&self) -> Option<f64> {
        if self.count == 0 {
            return None;
        }
        match self.fold {
            Aggregation::Mean => Some(self.sum / self.count as f64),
            Aggregation::Sum => Some(self.sum),
            Aggregation::WorstOf(_) => mean(self.groups.values().map(|group| group.lowest).collect()),
            Aggregation::AgreeIn(_) => {
                let comparable = self.groups.values().filter(|group| group.has_several);
                mean(comparable.map(|group| f64::from(group.all_agree)).collect())
            }
        }
    }

    pub fn json(&self) -> Value {
        match self.whole_sum() {
            Some(sum) => sum.into(),
            None => self.value().into(),
        }
    }

    /// The value, if it is a sum and a whole number. Such a count is shown without decimals.
    fn whole_sum(&self) -> Option<i64> {
        let value = self.value()?;
        (self.fold == Aggregation::Sum && value.fract() == 0.0).then_some(value as i64)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.whole_sum(), self.value()) {
            (Some(sum), _) => write!(f, "{sum}"),
            (None, Some(value)) => write!(f, "{value:.3}"),
            (None, None) => write!(f, "–"),
        }
    }
}

/// The values are summed in a fixed order, so that the same run always gives the very same figure.
fn mean(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// Metrics by name, in the order in which they were first scored.
#[derive(Debug, Clone, Default)]
pub struct Metrics(Vec<(String, Metric)>);

impl Metrics {
    pub fn add(&mut self, score: &Score, trial: u32) {
        if let Some((_, metric)) = self.0.iter_mut().find(|(name, _)| *name == score.metric) {
            metric.add(score, trial);
            return;
        }
        let mut metric = Metric::default();
        metric.add(score, trial);
        self.0.push((score.metric.clone(), metric));
    }

    pub fn get(&self, name: &str) -> Option<&Metric> {
        self.iter().find(|(known, _)| *known == name).map(|(_, metric)| metric)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Metric)> {
        self.0.iter().map(|(name, metric)| (name.as_str(), metric))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(name, _)| name)
    }

    pub fn json(&self) -> Value {
        self.iter().map(|(name, metric)| (name, metric.json())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(fold: fn(String) -> Aggregation, scores: &[(&str, u32, Option<f64>)]) -> String {
        let mut metric = Metric::default();
        for &(group, trial, value) in scores {
            metric.add(&Score { fold: fold(group.into()), ..Score::new("m", value) }, trial);
        }
        metric.json().to_string()
    }

    #[test]
    fn each_fold_gives_its_own_figure() {
        let yes = Some(1.0);
        let no = Some(0.0);
        let scores = [("a", 0, yes), ("a", 0, no), ("a", 1, yes), ("a", 1, yes), ("b", 0, yes), ("c", 0, None)];
        assert_eq!(folded(|_| Aggregation::Mean, &scores), "0.8");
        assert_eq!(folded(|_| Aggregation::Sum, &scores), "4");
        assert_eq!(folded(Aggregation::WorstOf, &scores), (2.0_f64 / 3.0).to_string());
        assert_eq!(folded(Aggregation::AgreeIn, &scores), "0.5");
        assert_eq!(folded(|_| Aggregation::Sum, &[("a", 0, None)]), "null");
    }
}
