//! How well a rater agrees with the truth: recall, precision and Cohen's κ.

use serde::{Deserialize, Serialize};

use super::interval::Estimate;

/// A κ this close to 0 is rounding error, and could be printed as "-0.00".
const ROUNDING_ERROR: f64 = 1e-12;

/// The confusion matrix of a rater's yes and no against the truth's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Agreement {
    pub true_positives: usize,
    pub false_positives: usize,
    pub false_negatives: usize,
    pub true_negatives: usize,
}

impl Agreement {
    pub fn add(&mut self, truth: bool, rater: bool) {
        match (truth, rater) {
            (true, true) => self.true_positives += 1,
            (false, true) => self.false_positives += 1,
            (true, false) => self.false_negatives += 1,
            (false, false) => self.true_negatives += 1,
        }
    }

    pub fn total(&self) -> usize {
        self.true_positives + self.false_positives + self.false_negatives + self.true_negatives
    }

    /// The items for which the truth is yes.
    pub fn actual_positives(&self) -> usize {
        self.true_positives + self.false_negatives
    }

    /// The items for which the rater said yes.
    fn rated_positives(&self) -> usize {
        self.true_positives + self.false_positives
    }

    pub fn recall(&self) -> Option<Estimate> {
        Estimate::of_share(self.true_positives, self.actual_positives())
    }

    pub fn precision(&self) -> Option<Estimate> {
        Estimate::of_share(self.true_positives, self.rated_positives())
    }

    /// Cohen's κ. None where both gave one and the same answer throughout, which shows nothing.
    ///
    /// The interval is Wilson's on the observed agreement, rescaled as κ is. The usual standard error would be 0 for
    /// a perfect rater and for a constant one, however few the items.
    pub fn kappa(&self) -> Option<Estimate> {
        let observed = Estimate::of_share(self.true_positives + self.true_negatives, self.total())?;
        let truth_share = self.actual_positives() as f64 / self.total() as f64;
        let rater_share = self.rated_positives() as f64 / self.total() as f64;
        let by_chance = truth_share * rater_share + (1.0 - truth_share) * (1.0 - rater_share);
        if by_chance >= 1.0 {
            return None;
        }
        Some(Estimate {
            value: beyond_chance(observed.value, by_chance),
            low: beyond_chance(observed.low, by_chance),
            high: beyond_chance(observed.high, by_chance),
        })
    }
}

/// Rescales a share of agreement so that chance is 0 and full agreement is 1.
fn beyond_chance(agreed: f64, by_chance: f64) -> f64 {
    let kappa = ((agreed - by_chance) / (1.0 - by_chance)).clamp(-1.0, 1.0);
    if kappa.abs() < ROUNDING_ERROR { 0.0 } else { kappa }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table([true_positives, false_positives, false_negatives, true_negatives]: [usize; 4]) -> Agreement {
        Agreement { true_positives, false_positives, false_negatives, true_negatives }
    }

    #[test]
    fn kappa_is_agreement_beyond_chance() {
        let kappa = table([20, 5, 10, 15]).kappa().unwrap();
        assert!((kappa.value - 0.4).abs() < 1e-12 && kappa.low > 0.1 && kappa.high < 0.7, "{kappa:?}");
    }

    #[test]
    fn constant_and_perfect_raters_keep_an_interval() {
        let constant = table([0, 0, 7, 23]).kappa().unwrap();
        assert!(constant.value == 0.0 && constant.low < 0.0 && constant.high > 0.0);
        let perfect = table([2, 0, 0, 2]).kappa().unwrap();
        assert!(perfect.value == 1.0 && perfect.low < 0.1);
        assert_eq!(table([0, 0, 0, 9]).kappa(), None);
    }
}
