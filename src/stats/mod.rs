//! Intervals and statistical tests. Every interval is at 95%. Nothing here knows what a trial is.

mod interval;
mod kappa;
mod paired;
mod rate;
mod replays;

pub use interval::Estimate;
pub use kappa::Agreement;
pub use paired::{PairedTest, SIGNIFICANCE_LEVEL, holm};
pub use rate::{PassCount, PassK, Rate};
pub use replays::{MAX_REPLAYS, ReplayTest};
