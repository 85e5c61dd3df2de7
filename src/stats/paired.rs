//! Whether two runs of the same cases differ by more than noise.

use std::collections::BTreeMap;

use super::interval::Z;

/// How often, at most, two runs of one agent are called different.
pub const SIGNIFICANCE_LEVEL: f64 = 0.05;

/// Differences are counted in this many steps to the whole, which is exact for up to six trials a case.
const STEPS: f64 = 60.0;
/// Past this many additions the exact test gives way to the normal one, which by then agrees with it.
const MAX_EXACT_ADDITIONS: usize = 4_000_000;

/// A paired test on one difference for each case, so that the trials of a case count as one cluster.
#[derive(Debug, Clone, Default)]
pub struct PairedTest {
    pub cases: usize,
    sum_before: f64,
    sum_after: f64,
    sum_of_squared_differences: f64,
    /// How many cases moved by each number of steps, in either direction.
    cases_by_steps: BTreeMap<usize, usize>,
    /// The signed sum of the steps.
    net_steps: i64,
}

impl PairedTest {
    /// Adds one case, by its share of passes in each run.
    pub fn add(&mut self, before: f64, after: f64) {
        self.cases += 1;
        self.sum_before += before;
        self.sum_after += after;
        self.sum_of_squared_differences += (after - before).powi(2);
        let steps = ((after - before) * STEPS).round() as i64;
        self.net_steps += steps;
        if steps != 0 {
            *self.cases_by_steps.entry(steps.unsigned_abs() as usize).or_default() += 1;
        }
    }

    /// The mean share before and after.
    pub fn means(&self) -> Option<(f64, f64)> {
        let cases = self.cases as f64;
        (self.cases > 0).then(|| (self.sum_before / cases, self.sum_after / cases))
    }

    /// The mean share after, less the mean share before.
    pub fn change(&self) -> Option<f64> {
        self.means().map(|(before, after)| after - before)
    }

    /// Bonett and Price's interval for the change. It adds one case each way, so that few cases never look certain.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let change = self.change()?;
        let n = self.cases as f64 + 2.0;
        let centre = (self.sum_after - self.sum_before) / n;
        let variance = (self.sum_of_squared_differences + 2.0) / n - centre * centre;
        let half_width = Z * (variance / n).sqrt();
        let low = (centre - half_width).clamp(-1.0, change);
        let high = (centre + half_width).clamp(change, 1.0);
        Some((low, high))
    }

    /// The two-sided p of the sign-flip test: if the runs were alike, each case would be as likely to have moved the
    /// other way. With one trial a case, this is McNemar's exact test.
    pub fn p(&self) -> f64 {
        // Counting in the largest unit that divides every move keeps the exact test's table small.
        let unit = self.cases_by_steps.keys().copied().fold(0, greatest_common_divisor).max(1);
        let net = self.net_steps.unsigned_abs() as usize / unit;
        if net == 0 {
            return 1.0;
        }
        let mut moves = Vec::new();
        for (steps, cases) in &self.cases_by_steps {
            moves.extend(std::iter::repeat_n(steps / unit, *cases));
        }
        // The net is at least this extreme whenever the moves against it sum to no more than they did.
        let against = (moves.iter().sum::<usize>() - net) / 2;
        if moves.len().saturating_mul(against) > MAX_EXACT_ADDITIONS {
            let deviation = moves.iter().map(|size| (size * size) as f64).sum::<f64>().sqrt();
            return both_normal_tails((net as f64 - 1.0) / deviation);
        }
        (2.0 * chance_of_sum_at_most(&moves, against)).min(1.0)
    }
}

/// The chance that the `sizes` sum to at most `limit`, where a fair coin decides whether each is included.
fn chance_of_sum_at_most(sizes: &[usize], limit: usize) -> f64 {
    let mut chance_of_sum = vec![0.0; limit + 1];
    chance_of_sum[0] = 1.0;
    for &size in sizes {
        for sum in (0..=limit).rev() {
            let if_included = if sum >= size { chance_of_sum[sum - size] } else { 0.0 };
            chance_of_sum[sum] = (chance_of_sum[sum] + if_included) / 2.0;
        }
    }
    chance_of_sum.iter().sum()
}

/// Holm's correction: each p, raised to allow for how many were looked at.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut smallest_first: Vec<usize> = (0..p_values.len()).collect();
    smallest_first.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![1.0; p_values.len()];
    let mut largest_so_far = 0.0_f64;
    for (rank, index) in smallest_first.into_iter().enumerate() {
        let raised = p_values[index] * (p_values.len() - rank) as f64;
        largest_so_far = largest_so_far.max(raised).min(1.0);
        adjusted[index] = largest_so_far;
    }
    adjusted
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// The chance that a standard normal value lies further from 0 than `z`.
/// This is Abramowitz and Stegun's formula 26.2.17, which is good to seven places.
fn both_normal_tails(z: f64) -> f64 {
    let t = 1.0 / (1.0 + 0.231_641_9 * z);
    let coefficients = [1.330_274_429, -1.821_255_978, 1.781_477_937, -0.356_563_782, 0.319_381_530];
    let series = coefficients.iter().fold(0.0, |sum, coefficient| (sum + coefficient) * t);
    (2.0 * series * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()).min(1.0)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::types::seeded_rng;

    fn flips(fixed: usize, broke: usize) -> PairedTest {
        let mut paired = PairedTest::default();
        for _ in 0..fixed {
            paired.add(0.0, 1.0);
        }
        for _ in 0..broke {
            paired.add(1.0, 0.0);
        }
        paired
    }

    /// The share of a case's trials that pass, where each has this chance.
    fn simulate_case(rng: &mut impl RngExt, trials: usize, chance: f64) -> f64 {
        (0..trials).filter(|_| rng.random_bool(chance)).count() as f64 / trials as f64
    }

    /// The share of simulated pairs of runs that are called different. `chances` gives a case's, before and after.
    fn alarms(cases: usize, trials: usize, chances: impl Fn(usize) -> (f64, f64)) -> f64 {
        const PAIRS: usize = 1000;
        let mut rng = seeded_rng(7, "paired");
        let mut different = 0;
        for _ in 0..PAIRS {
            let mut paired = PairedTest::default();
            for (chance_before, chance_after) in (0..cases).map(&chances) {
                let before = simulate_case(&mut rng, trials, chance_before);
                let after = simulate_case(&mut rng, trials, chance_after);
                paired.add(before, after);
            }
            different += usize::from(paired.p() < SIGNIFICANCE_LEVEL);
        }
        let share = different as f64 / PAIRS as f64;
        println!("{cases} cases, {trials} trials each: called different in {share} of {PAIRS} pairs");
        share
    }

    #[test]
    fn one_trial_a_case_gives_mcnemars_exact_test() {
        assert_eq!(flips(0, 5).p(), 2.0 / 32.0);
        assert_eq!(flips(1, 9).p(), 22.0 / 1024.0);
        assert_eq!(flips(3, 3).p(), 1.0);
        assert_eq!(PairedTest::default().p(), 1.0);
    }

    #[test]
    fn the_normal_test_takes_over_smoothly() {
        // The exact figure is 0.0466.
        assert!((flips(4900, 5100).p() - 0.0466).abs() < 1e-4);
    }

    #[test]
    fn the_same_noisy_agent_is_seldom_called_different() {
        assert!(alarms(200, 1, |_| (0.7, 0.7)) <= SIGNIFICANCE_LEVEL);
        assert!(alarms(20, 1, |_| (0.5, 0.5)) <= SIGNIFICANCE_LEVEL);
        assert!(alarms(40, 5, |case| [(0.95, 0.95), (0.3, 0.3)][case % 2]) <= SIGNIFICANCE_LEVEL);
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
