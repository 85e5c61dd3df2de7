use std::collections::BTreeMap;

use super::Z;

/// The most often that two runs of one agent are called different.
pub const LEVEL: f64 = 0.05;

/// Differences are counted in this many steps to the whole, which is exact for up to six trials a case.
const STEPS: f64 = 60.0;
/// Past this many additions the exact test gives way to the normal one, which by then agrees with it.
const MAX_WORK: usize = 4_000_000;

/// A paired test on one difference for each case, so that the trials of a case count as one cluster.
#[derive(Debug, Clone, Default)]
pub struct Paired {
    pub cases: usize,
    before: f64,
    after: f64,
    squares: f64,
    /// How many cases moved by each number of steps, and the signed sum of the steps.
    moves: BTreeMap<usize, usize>,
    net: i64,
}

impl Paired {
    /// One case's share of passes in each run.
    pub fn add(&mut self, before: f64, after: f64) {
        self.cases += 1;
        self.before += before;
        self.after += after;
        self.squares += (after - before).powi(2);
        let steps = ((after - before) * STEPS).round() as i64;
        self.net += steps;
        if steps != 0 {
            *self.moves.entry(steps.unsigned_abs() as usize).or_default() += 1;
        }
    }

    /// The mean share before and after.
    pub fn means(&self) -> Option<(f64, f64)> {
        (self.cases > 0).then(|| (self.before / self.cases as f64, self.after / self.cases as f64))
    }

    pub fn change(&self) -> Option<f64> {
        self.means().map(|(before, after)| after - before)
    }

    /// Bonett and Price's interval for the change: one more case each way, so that few cases never look certain.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let (change, n) = (self.change()?, self.cases as f64 + 2.0);
        let centre = (self.after - self.before) / n;
        let half = Z * (((self.squares + 2.0) / n - centre * centre) / n).sqrt();
        Some(((centre - half).clamp(-1.0, change), (centre + half).clamp(change, 1.0)))
    }

    /// The two-sided p of the sign-flip test: were the runs alike, each case would as soon have moved the other way.
    /// With one trial a case, this is McNemar's exact test.
    pub fn p(&self) -> f64 {
        let unit = self.moves.keys().copied().fold(0, greatest_common_divisor).max(1);
        let net = self.net.unsigned_abs() as usize / unit;
        if net == 0 {
            return 1.0;
        }
        let sizes = || self.moves.iter().flat_map(|(steps, cases)| std::iter::repeat_n(steps / unit, *cases));
        // The net is as far out as this whenever the moves against it sum to no more than they do now.
        let against = (sizes().sum::<usize>() - net) / 2;
        if sizes().count().saturating_mul(against) > MAX_WORK {
            let spread = sizes().map(|size| (size * size) as f64).sum::<f64>().sqrt();
            return both_normal_tails((net as f64 - 1.0) / spread);
        }
        let mut chances = vec![0.0; against + 1];
        chances[0] = 1.0;
        for size in sizes() {
            for sum in (0..=against).rev() {
                chances[sum] = (chances[sum] + sum.checked_sub(size).map_or(0.0, |rest| chances[rest])) / 2.0;
            }
        }
        (2.0 * chances.iter().sum::<f64>()).min(1.0)
    }
}

/// Holm's correction: each p, raised to allow for how many were looked at.
pub fn holm(ps: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = ps.iter().copied().enumerate().collect();
    order.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (mut adjusted, mut floor) = (vec![1.0; ps.len()], 0.0_f64);
    for (rank, (place, p)) in order.into_iter().enumerate() {
        floor = floor.max(p * (ps.len() - rank) as f64).min(1.0);
        adjusted[place] = floor;
    }
    adjusted
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// Abramowitz and Stegun's formula 26.2.17, good to seven places.
fn both_normal_tails(z: f64) -> f64 {
    let t = 1.0 / (1.0 + 0.231_641_9 * z);
    let terms = [1.330_274_429, -1.821_255_978, 1.781_477_937, -0.356_563_782, 0.319_381_530];
    let series = terms.iter().fold(0.0, |sum, term| (sum + term) * t);
    (2.0 * series * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()).min(1.0)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::types::seeded_rng;

    fn flips(fixed: usize, broke: usize) -> Paired {
        let mut paired = Paired::default();
        (0..fixed).for_each(|_| paired.add(0.0, 1.0));
        (0..broke).for_each(|_| paired.add(1.0, 0.0));
        paired
    }

    /// The share of simulated pairs of runs that are called different. `chances` gives a case's, before and after.
    fn alarms(cases: usize, trials: usize, chances: impl Fn(usize) -> (f64, f64)) -> f64 {
        const PAIRS: usize = 1000;
        let mut rng = seeded_rng(7, "paired");
        let mut play = |chance| (0..trials).filter(|_| rng.random_bool(chance)).count() as f64 / trials as f64;
        let different = (0..PAIRS).filter(|_| {
            let mut paired = Paired::default();
            (0..cases).map(&chances).for_each(|(before, after)| paired.add(play(before), play(after)));
            paired.p() < LEVEL
        });
        let share = different.count() as f64 / PAIRS as f64;
        println!("{cases} cases, {trials} trials each: called different in {share} of {PAIRS} pairs");
        share
    }

    #[test]
    fn one_trial_a_case_gives_mcnemars_exact_test() {
        assert_eq!(flips(0, 5).p(), 2.0 / 32.0);
        assert_eq!(flips(1, 9).p(), 22.0 / 1024.0);
        assert_eq!(flips(3, 3).p(), 1.0);
        assert_eq!(Paired::default().p(), 1.0);
    }

    #[test]
    fn the_normal_test_takes_over_smoothly() {
        // The exact figure is 0.0466.
        assert!((flips(4900, 5100).p() - 0.0466).abs() < 1e-4);
    }

    #[test]
    fn the_same_noisy_agent_is_seldom_called_different() {
        assert!(alarms(200, 1, |_| (0.7, 0.7)) <= LEVEL);
        assert!(alarms(20, 1, |_| (0.5, 0.5)) <= LEVEL);
        assert!(alarms(40, 5, |case| [(0.95, 0.95), (0.3, 0.3)][case % 2]) <= LEVEL);
    }

    #[test]
    fn a_drop_of_15_points_on_200_cases_is_mostly_found() {
        assert!(alarms(200, 1, |_| (0.85, 0.7)) >= 0.8);
        // The hardest place: every trial is close to the toss of a coin.
        assert!(alarms(200, 1, |_| (0.575, 0.425)) >= 0.8);
    }

    #[test]
    fn holm_raises_the_smallest_most() {
        assert_eq!(holm(&[0.04, 0.01, 0.5]), [0.08, 0.03, 0.5]);
    }
}
