//! A figure with its 95% interval, and Wilson's interval for a share.

use serde::{Deserialize, Serialize};

/// The normal quantile that leaves 2.5% on each side.
pub const Z: f64 = 1.959_963_984_540_054;

/// A figure with its interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// The share that `part` is of `whole` independent items. None where there are no items.
    pub fn of_share(part: usize, whole: usize) -> Option<Self> {
        let (low, high) = wilson(part, whole)?;
        Some(Self { value: part as f64 / whole as f64, low, high })
    }

    /// The low and the high end.
    pub fn interval(&self) -> (f64, f64) {
        (self.low, self.high)
    }
}

/// Wilson's interval for independent trials. None where nothing was scored.
pub fn wilson(passed: usize, scored: usize) -> Option<(f64, f64)> {
    if scored == 0 {
        return None;
    }
    let share = passed.min(scored) as f64 / scored as f64;
    Some(wilson_around(share, scored as f64))
}

/// Wilson's interval for a share of `n` trials, where `n` need not be whole.
pub fn wilson_around(share: f64, n: f64) -> (f64, f64) {
    let z_squared_over_n = Z * Z / n;
    let denominator = 1.0 + z_squared_over_n;
    let centre = (share + z_squared_over_n / 2.0) / denominator;
    let half_width = Z * (share * (1.0 - share) / n + z_squared_over_n / (4.0 * n)).sqrt() / denominator;
    // Rounding must not leave a share of 0 or 1 outside its own interval.
    let low = (centre - half_width).clamp(0.0, share);
    let high = (centre + half_width).clamp(share, 1.0);
    (low, high)
}
