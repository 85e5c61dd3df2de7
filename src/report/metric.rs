//! Scores folded into metrics.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::types::{Fold, Score};

#[derive(Debug, Clone, Default)]
pub struct Metric {
    fold: Fold,
    sum: f64,
    count: usize,
    /// Keyed by a hash of the group's name, so that a group costs a few bytes however it is named.
    groups: HashMap<u64, Group>,
}

#[derive(Debug, Clone, Copy)]
struct Group {
    lowest: f64,
    several: bool,
    differs: bool,
}

impl Metric {
    pub fn add(&mut self, score: &Score, trial: u32) {
        let Some(value) = score.value.filter(|value| value.is_finite()) else { return };
        if self.count == 0 {
            self.fold = score.fold.clone();
        }
        self.sum += value;
        self.count += 1;
        if let Fold::WorstOf(name) | Fold::AgreeIn(name) = &score.fold {
            let mut key = DefaultHasher::new();
            (name, trial).hash(&mut key);
            let join = |group: &mut Group| {
                *group = Group {
                    lowest: group.lowest.min(value),
                    several: true,
                    differs: group.differs || value != group.lowest,
                };
            };
            let first = Group { lowest: value, several: false, differs: false };
            self.groups.entry(key.finish()).and_modify(join).or_insert(first);
        }
    }

    pub fn value(&self) -> Option<f64> {
        let mean = |mut values: Vec<f64>| {
            // Summed in a fixed order, so that the same run always gives the very same figure.
            values.sort_by(f64::total_cmp);
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
        };
        let groups = self.groups.values();
        match self.fold {
            _ if self.count == 0 => None,
            Fold::Mean => Some(self.sum / self.count as f64),
            Fold::Sum => Some(self.sum),
            Fold::WorstOf(_) => mean(groups.map(|group| group.lowest).collect()),
            Fold::AgreeIn(_) => mean(groups.filter(|g| g.several).map(|g| f64::from(!g.differs)).collect()),
        }
    }

    pub fn json(&self) -> Value {
        self.whole().map_or_else(|| self.value().into(), Value::from)
    }

    fn whole(&self) -> Option<i64> {
        self.value().filter(|sum| self.fold == Fold::Sum && sum.fract() == 0.0).map(|sum| sum as i64)
    }
}

impl std::fmt::Display for Metric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.whole(), self.value()) {
            (Some(whole), _) => write!(f, "{whole}"),
            (_, Some(value)) => write!(f, "{value:.3}"),
            _ => write!(f, "–"),
        }
    }
}

/// Metrics by name, in the order in which they were first scored.
#[derive(Debug, Clone, Default)]
pub struct Metrics(pub Vec<(String, Metric)>);

impl Metrics {
    pub fn add(&mut self, score: &Score, trial: u32) {
        match self.0.iter_mut().find(|(name, _)| *name == score.metric) {
            Some((_, metric)) => metric.add(score, trial),
            None => {
                self.0.push((score.metric.clone(), Metric::default()));
                self.add(score, trial);
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&Metric> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, metric)| metric)
    }

    pub fn json(&self) -> Value {
        self.0.iter().map(|(name, metric)| (name.clone(), metric.json())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(fold: fn(String) -> Fold, scores: &[(&str, u32, Option<f64>)]) -> String {
        let mut metric = Metric::default();
        for &(group, trial, value) in scores {
            metric.add(&Score { fold: fold(group.into()), ..Score::new("m", value) }, trial);
        }
        metric.json().to_string()
    }

    #[test]
    fn each_fold_gives_its_own_figure() {
        let (yes, no) = (Some(1.0), Some(0.0));
        let scores = [("a", 0, yes), ("a", 0, no), ("a", 1, yes), ("a", 1, yes), ("b", 0, yes), ("c", 0, None)];
        assert_eq!(folded(|_| Fold::Mean, &scores), "0.8");
        assert_eq!(folded(|_| Fold::Sum, &scores), "4");
        assert_eq!(folded(Fold::WorstOf, &scores), (2.0_f64 / 3.0).to_string());
        assert_eq!(folded(Fold::AgreeIn, &scores), "0.5");
        assert_eq!(folded(|_| Fold::Sum, &[("a", 0, None)]), "null");
    }
}
