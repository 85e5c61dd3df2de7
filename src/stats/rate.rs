//! Pass rates, with intervals that allow for repeated trials of one case, and pass^k.

use super::interval::{Estimate, wilson_around};

/// How many trials passed, of those that were scored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PassCount {
    pub passed: usize,
    pub scored: usize,
}

impl PassCount {
    pub fn add(&mut self, passed: bool) {
        self.passed += usize::from(passed);
        self.scored += 1;
    }

    /// Undoes an `add`.
    pub fn remove(&mut self, passed: bool) {
        self.passed -= usize::from(passed);
        self.scored -= 1;
    }

    pub fn failed(&self) -> usize {
        self.scored - self.passed
    }

    /// The share that passed. None where nothing was scored.
    pub fn share(&self) -> Option<f64> {
        (self.scored > 0).then(|| self.passed as f64 / self.scored as f64)
    }
}

/// A pass rate whose trials come in clusters, one for each case.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rate {
    pub passed: usize,
    pub scored: usize,
    clusters: usize,
    /// These three are sums over the clusters. They give the variance between clusters without keeping any cluster.
    passed_squared: usize,
    passed_times_scored: usize,
    scored_squared: usize,
    /// The key of the cluster that `add` was last given, and that cluster's trials.
    latest_key: Option<u32>,
    latest_cluster: PassCount,
}

impl Rate {
    /// Adds one trial. The trials of one cluster must come one after another.
    pub fn add(&mut self, cluster_key: u32, passed: bool) {
        let before = if self.latest_key == Some(cluster_key) { self.latest_cluster } else { PassCount::default() };
        let mut after = before;
        after.add(passed);
        self.replace_cluster(before, after);
        self.latest_key = Some(cluster_key);
        self.latest_cluster = after;
    }

    /// Changes one cluster's trials, for a caller that keeps the clusters and so can change them in any order.
    pub fn replace_cluster(&mut self, before: PassCount, after: PassCount) {
        self.passed = self.passed - before.passed + after.passed;
        self.scored = self.scored - before.scored + after.scored;
        self.clusters = self.clusters - usize::from(before.scored > 0) + usize::from(after.scored > 0);
        self.passed_squared = self.passed_squared - before.passed.pow(2) + after.passed.pow(2);
        self.passed_times_scored =
            self.passed_times_scored - before.passed * before.scored + after.passed * after.scored;
        self.scored_squared = self.scored_squared - before.scored.pow(2) + after.scored.pow(2);
    }

    /// The rate over both, which must share no cluster.
    pub fn plus(self, other: &Self) -> Self {
        Self {
            passed: self.passed + other.passed,
            scored: self.scored + other.scored,
            clusters: self.clusters + other.clusters,
            passed_squared: self.passed_squared + other.passed_squared,
            passed_times_scored: self.passed_times_scored + other.passed_times_scored,
            scored_squared: self.scored_squared + other.scored_squared,
            ..Self::default()
        }
    }

    /// The share that passed. None where nothing was scored.
    pub fn share(&self) -> Option<f64> {
        PassCount { passed: self.passed, scored: self.scored }.share()
    }

    /// Wilson's interval on the effective number of trials: repeats of a case count for less, the more they agree.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let share = self.share()?;
        Some(wilson_around(share, self.scored as f64 / self.design_effect(share)))
    }

    /// The share with its interval.
    pub fn estimate(&self) -> Option<Estimate> {
        let (low, high) = self.interval()?;
        Some(Estimate { value: self.share()?, low, high })
    }

    /// How many times larger the variance is than it would be for independent trials.
    fn design_effect(&self, share: f64) -> f64 {
        let trials = self.scored as f64;
        let if_all_repeats_agree = self.scored_squared as f64 / trials;
        let independent_variance = trials * share * (1.0 - share);
        if self.clusters < 2 || independent_variance == 0.0 {
            return if_all_repeats_agree;
        }
        // This is the sum over the clusters of (passed - share × scored)².
        let squared_residuals = self.passed_squared as f64 - 2.0 * share * self.passed_times_scored as f64
            + share * share * self.scored_squared as f64;
        let clusters = self.clusters as f64;
        let clustered_variance = squared_residuals * clusters / (clusters - 1.0);
        (clustered_variance / independent_variance).clamp(1.0, if_all_repeats_agree)
    }
}

/// pass^k, the chance that k trials of a case all pass: the mean over cases of C(passed, k) / C(scored, k).
#[derive(Debug, Clone, Default)]
pub struct PassK {
    /// For k = 1, k = 2, and so on.
    means: Vec<MeanOverCases>,
}

#[derive(Debug, Clone, Default)]
struct MeanOverCases {
    sum: f64,
    cases: usize,
}

impl PassK {
    /// A case counts toward each k up to its number of scored trials.
    pub fn add_case(&mut self, passed: usize, scored: usize) {
        if self.means.len() < scored {
            self.means.resize(scored, MeanOverCases::default());
        }
        let mut chance = 1.0;
        for (drawn, mean) in self.means.iter_mut().enumerate().take(scored) {
            chance *= passed.saturating_sub(drawn) as f64 / (scored - drawn) as f64;
            mean.sum += chance;
            mean.cases += 1;
        }
    }

    /// pass^1, pass^2, and so on.
    pub fn values(&self) -> Vec<f64> {
        self.means.iter().map(|mean| mean.sum / mean.cases as f64).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::stats::interval::wilson;
    use crate::types::seeded_rng;

    fn rate_of(cases: &[&[bool]]) -> Rate {
        let mut rate = Rate::default();
        for (case, trials) in (0..).zip(cases) {
            for passed in *trials {
                rate.add(case, *passed);
            }
        }
        rate
    }

    /// Whether the interval holds 0.6, the mean of the simulated cases' chances.
    fn covers(interval: Option<(f64, f64)>) -> bool {
        interval.is_some_and(|(low, high)| low <= 0.6 && 0.6 <= high)
    }

    #[test]
    fn wilson_gives_the_textbook_figures() {
        let (low, high) = wilson(81, 263).unwrap();
        assert!((low - 0.2553).abs() < 1e-4 && (high - 0.3662).abs() < 1e-4, "{low} {high}");
        assert_eq!(wilson(0, 20).unwrap().0, 0.0);
        assert_eq!(wilson(20, 20).unwrap().1, 1.0);
        assert_eq!(wilson(0, 0), None);
    }

    #[test]
    fn repeats_that_always_agree_add_nothing() {
        assert_eq!(rate_of(&[&[true], &[false], &[true]]).interval(), wilson(2, 3));
        assert_eq!(rate_of(&[&[true; 4], &[false; 4], &[true; 4]]).interval(), wilson(2, 3));
        assert_eq!(rate_of(&[&[true; 4], &[true; 4]]).interval(), wilson(2, 2));
        assert_eq!(rate_of(&[&[true, false], &[false, true]]).interval(), wilson(2, 4));
    }

    #[test]
    fn two_rates_add_up_to_the_rate_of_all_their_cases() {
        let cases: [&[bool]; 4] = [&[true; 3], &[true, true, false], &[false; 3], &[true; 2]];
        assert_eq!(rate_of(&cases[..2]).plus(&rate_of(&cases[2..])).interval(), rate_of(&cases).interval());
    }

    #[test]
    fn the_interval_covers_the_truth_when_cases_differ() {
        let mut rng = seeded_rng(1, "coverage");
        let mut clustered = 0;
        let mut naive = 0;
        for _ in 0..1000 {
            let mut rate = Rate::default();
            for case in 0..30 {
                let chance = if rng.random_bool(0.5) { 0.95 } else { 0.25 };
                for _ in 0..8 {
                    rate.add(case, rng.random_bool(chance));
                }
            }
            clustered += usize::from(covers(rate.interval()));
            naive += usize::from(covers(wilson(rate.passed, rate.scored)));
        }
        assert!(clustered >= 935 && naive < 750, "{clustered} and {naive} of 1000");
    }

    #[test]
    fn pass_k_skips_cases_with_too_few_scored_trials() {
        let mut pass_k = PassK::default();
        for (passed, scored) in [(2, 3), (1, 1), (0, 0)] {
            pass_k.add_case(passed, scored);
        }
        assert_eq!(pass_k.values(), [(2.0 / 3.0 + 1.0) / 2.0, 1.0 / 3.0, 0.0]);
    }
}
