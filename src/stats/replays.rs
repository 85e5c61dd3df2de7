//! How often newly broken cases must fail again before they show a regression.
//!
//! An unchanged agent also breaks cases, where the baseline passed by luck. Whatever a case's chance `p` of passing, the
//! chance of `k` passes in the baseline and then `n` failed replays is `p^k (1-p)^n`, which is largest at
//! `p = k / (k + n)`. That bounds the chance for each case that fails now, and so how many of them could look broken.

use super::paired::SIGNIFICANCE_LEVEL;

/// The paired test calls an unchanged agent worse at half the level, so this test may have the other half.
const LEVEL: f64 = SIGNIFICANCE_LEVEL / 2.0;
/// No case is played again more often than this.
pub const MAX_REPLAYS: u32 = 100;

/// The test for one run against its baseline.
#[derive(Debug, Clone, Copy)]
pub struct ReplayTest {
    /// How many cases fail now, whatever they did in the baseline.
    pub failing_cases: usize,
    /// The fewest scored trials that any of them had in the baseline.
    pub baseline_trials: usize,
}

impl ReplayTest {
    /// How many replays `cases` newly broken cases must each fail, to be confirmed together. None past the limit.
    pub fn replays_needed(self, cases: usize) -> Option<u32> {
        // These shares of the level, for one case, two and so on, add up to the whole.
        let level = LEVEL / (cases * (cases + 1)) as f64;
        (1..=MAX_REPLAYS).find(|&replays| at_least(cases, self.failing_cases, self.chance_by_luck(replays)) <= level)
    }

    /// How many cases are confirmed, given how many replays in a row each newly broken one has failed. They are those
    /// with the most.
    pub fn confirmed_cases(self, failed_replays: &[u32]) -> usize {
        let mut longest_first = failed_replays.to_vec();
        longest_first.sort_unstable_by(|a, b| b.cmp(a));
        let mut sizes = (1..=longest_first.len()).rev();
        let confirmed = sizes.find(|&cases| {
            let replays = longest_first[cases - 1];
            replays > 0 && self.replays_needed(cases).is_some_and(|needed| replays >= needed)
        });
        confirmed.unwrap_or(0)
    }

    fn chance_by_luck(self, replays: u32) -> f64 {
        let passes = self.baseline_trials as f64;
        let p = passes / (passes + f64::from(replays));
        p.powf(passes) * (1.0 - p).powf(f64::from(replays))
    }
}

/// The chance of at least `successes` in `tries`, where each has this chance.
fn at_least(successes: usize, tries: usize, chance: f64) -> f64 {
    // Logarithms, since with many tries the first terms are too small for a double.
    let mut log_term = tries as f64 * (1.0 - chance).ln();
    let mut tail = 0.0;
    for count in 0..=tries {
        if count >= successes {
            tail += log_term.exp();
        }
        log_term += ((tries - count) as f64 / (count + 1) as f64 * chance / (1.0 - chance)).ln();
    }
    tail
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::stats::PairedTest;
    use crate::types::seeded_rng;

    /// The share of simulated runs that fail the gate. `chances` gives a case's chance of passing, before and after.
    fn alarms(name: &str, cases: usize, chances: impl Fn(usize) -> (f64, f64)) -> f64 {
        const RUNS: usize = 1000;
        let mut rng = seeded_rng(7, "replays");
        let mut alarms = 0;
        for _ in 0..RUNS {
            let mut paired = PairedTest::default();
            let mut test = ReplayTest { failing_cases: 0, baseline_trials: 1 };
            let mut failed_replays = Vec::new();
            for (chance_before, chance_after) in (0..cases).map(&chances) {
                let [before, after] = [chance_before, chance_after].map(|chance| rng.random_bool(chance));
                paired.add(f64::from(before), f64::from(after));
                test.failing_cases += usize::from(!after);
                if before && !after {
                    failed_replays.push((0..MAX_REPLAYS).take_while(|_| !rng.random_bool(chance_after)).count() as u32);
                }
            }
            let is_worse = paired.p() < SIGNIFICANCE_LEVEL && paired.change() < Some(0.0);
            alarms += usize::from(is_worse || test.confirmed_cases(&failed_replays) > 0);
        }
        let share = alarms as f64 / RUNS as f64;
        println!("{name}, {cases} cases: stopped in {share} of {RUNS} runs");
        share
    }

    #[test]
    fn an_unchanged_agent_is_seldom_stopped_however_noisy() {
        assert!(alarms("the same, 70%", 20, |_| (0.7, 0.7)) <= SIGNIFICANCE_LEVEL);
        assert!(alarms("the same, 10%", 20, |_| (0.1, 0.1)) <= SIGNIFICANCE_LEVEL);
        let few_hard_cases = |case| if case < 2 { (0.03, 0.03) } else { (1.0, 1.0) };
        assert!(alarms("the same, 3% on two cases", 40, few_hard_cases) <= SIGNIFICANCE_LEVEL);
    }

    #[test]
    fn three_cases_that_always_fail_now_are_found_among_noise() {
        assert!(alarms("three broken, the rest 90%", 40, |case| if case < 3 { (1.0, 0.0) } else { (0.9, 0.9) }) > 0.99);
    }

    #[test]
    fn more_cases_together_need_fewer_replays() {
        let needed = |failing_cases, cases| ReplayTest { failing_cases, baseline_trials: 1 }.replays_needed(cases);
        assert_eq!([needed(3, 3), needed(1, 1), needed(20, 1)], [Some(3), Some(29), None]);
        assert!((at_least(2, 3, 0.5) - 0.5).abs() < 1e-12);
    }
}
