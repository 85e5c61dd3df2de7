use super::Z;

/// Wilson's interval for independent trials. None where nothing was scored.
pub fn wilson(passed: usize, scored: usize) -> Option<(f64, f64)> {
    (scored > 0).then(|| wilson_around(passed.min(scored) as f64 / scored as f64, scored as f64))
}

fn wilson_around(share: f64, n: f64) -> (f64, f64) {
    let pull = Z * Z / n;
    let centre = (share + pull / 2.0) / (1.0 + pull);
    let half = Z * (share * (1.0 - share) / n + pull / (4.0 * n)).sqrt() / (1.0 + pull);
    // Rounding must not leave a share of 0 or 1 outside its own interval.
    ((centre - half).clamp(0.0, share), (centre + half).clamp(share, 1.0))
}

/// A pass rate whose trials come in clusters, one for each case.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rate {
    pub passed: usize,
    pub scored: usize,
    clusters: usize,
    /// The latest cluster: its key, its passes y and its size n.
    open: Option<(u32, f64, f64)>,
    /// Sums over the clusters of y², y·n and n².
    yy: f64,
    yn: f64,
    nn: f64,
}

impl Rate {
    /// The trials of one cluster must come one after another.
    pub fn add(&mut self, cluster: u32, passed: bool) {
        let (y, n) = self.open.filter(|open| open.0 == cluster).map_or((0.0, 0.0), |(_, y, n)| (y, n));
        let (next_y, next_n) = (y + f64::from(passed), n + 1.0);
        self.clusters += usize::from(n == 0.0);
        self.yy += next_y * next_y - y * y;
        self.yn += next_y * next_n - y * n;
        self.nn += next_n * next_n - n * n;
        self.open = Some((cluster, next_y, next_n));
        self.passed += usize::from(passed);
        self.scored += 1;
    }

    /// The rate over both, which must share no cluster.
    pub fn plus(self, other: &Self) -> Self {
        Self {
            passed: self.passed + other.passed,
            scored: self.scored + other.scored,
            clusters: self.clusters + other.clusters,
            open: None,
            yy: self.yy + other.yy,
            yn: self.yn + other.yn,
            nn: self.nn + other.nn,
        }
    }

    pub fn failed(&self) -> usize {
        self.scored - self.passed
    }

    pub fn share(&self) -> Option<f64> {
        (self.scored > 0).then(|| self.passed as f64 / self.scored as f64)
    }

    /// Wilson's interval on the effective number of trials: repeats of a case count for less, the more they agree.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let (share, n, clusters) = (self.share()?, self.scored as f64, self.clusters as f64);
        let if_all_agree = self.nn / n;
        let if_independent = n * share * (1.0 - share);
        let design_effect = if self.clusters < 2 || if_independent == 0.0 {
            if_all_agree
        } else {
            let spread = (self.yy - 2.0 * share * self.yn + share * share * self.nn) * clusters / (clusters - 1.0);
            (spread / if_independent).clamp(1.0, if_all_agree)
        };
        Some(wilson_around(share, n / design_effect))
    }
}

/// pass^k, the chance that k trials of a case all pass: the mean over cases of C(passed, k) / C(scored, k).
#[derive(Debug, Clone, Default)]
pub struct PassK(Vec<(f64, usize)>);

impl PassK {
    /// A case counts toward each k up to its number of scored trials.
    pub fn add_case(&mut self, passed: usize, scored: usize) {
        self.0.resize(self.0.len().max(scored), (0.0, 0));
        let mut chance = 1.0;
        for (drawn, (sum, cases)) in self.0.iter_mut().enumerate().take(scored) {
            chance *= passed.saturating_sub(drawn) as f64 / (scored - drawn) as f64;
            *sum += chance;
            *cases += 1;
        }
    }

    /// pass^1, pass^2, and so on.
    pub fn values(&self) -> Vec<f64> {
        self.0.iter().map(|(sum, cases)| sum / *cases as f64).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::types::seeded_rng;

    fn rate_of(cases: &[&[bool]]) -> Rate {
        let mut rate = Rate::default();
        (0..).zip(cases).for_each(|(case, trials)| trials.iter().for_each(|passed| rate.add(case, *passed)));
        rate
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
        let (mut clustered, mut naive) = (0, 0);
        for _ in 0..1000 {
            let mut rate = Rate::default();
            for case in 0..30 {
                let chance = if rng.random_bool(0.5) { 0.95 } else { 0.25 };
                (0..8).for_each(|_| rate.add(case, rng.random_bool(chance)));
            }
            let covers = |interval: Option<(f64, f64)>| interval.is_some_and(|(low, high)| low <= 0.6 && 0.6 <= high);
            clustered += usize::from(covers(rate.interval()));
            naive += usize::from(covers(wilson(rate.passed, rate.scored)));
        }
        assert!(clustered >= 935 && naive < 750, "{clustered} and {naive} of 1000");
    }

    #[test]
    fn pass_k_skips_cases_with_too_few_scored_trials() {
        let mut pass_k = PassK::default();
        [(2, 3), (1, 1), (0, 0)].into_iter().for_each(|(passed, scored)| pass_k.add_case(passed, scored));
        assert_eq!(pass_k.values(), [(2.0 / 3.0 + 1.0) / 2.0, 1.0 / 3.0, 0.0]);
    }
}
