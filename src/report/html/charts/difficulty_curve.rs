//! The chart of the pass rate against difficulty.

use std::collections::BTreeMap;

use serde::Serialize;

use super::style::{SMALL_HEIGHT, SMALL_WIDTH};
use crate::report::layout::Point;
use crate::report::wording::{percent, percent_range};
use crate::stats::Rate;

/// The values for `difficulty_curve.html`.
#[derive(Serialize)]
pub struct DifficultyCurve {
    width: f64,
    height: f64,
    /// Where the plot ends, and the labels of the levels begin.
    bottom: f64,
    grid_lines: Vec<GridLine>,
    points: Vec<CurvePoint>,
    /// The outline of the intervals: along their high ends, and back along their low ends.
    band: Vec<Point>,
}

#[derive(Serialize)]
struct GridLine {
    y: f64,
    label: String,
}

#[derive(Serialize)]
struct CurvePoint {
    x: f64,
    y: f64,
    level: u32,
    passed: usize,
    scored: usize,
    interval: String,
    has_label: bool,
}

impl DifficultyCurve {
    /// The edges of the plot.
    const LEFT: f64 = 56.0;
    const RIGHT: f64 = 344.0;
    const TOP: f64 = 12.0;
    const BOTTOM: f64 = 240.0;
    const MIN_LABEL_GAP: f64 = 20.0;

    /// None where there are no levels.
    pub fn new(levels: &BTreeMap<u32, Rate>) -> Option<Self> {
        let easiest = *levels.keys().next()?;
        let hardest = *levels.keys().next_back()?;
        let mut points = Vec::new();
        let mut high_ends = Vec::new();
        let mut low_ends = Vec::new();
        let mut last_label_x = f64::MIN;
        for (&level, rate) in levels {
            let Some(share) = rate.estimate() else { continue };
            let along = if hardest > easiest { f64::from(level - easiest) / f64::from(hardest - easiest) } else { 0.5 };
            let x = Self::LEFT + along * (Self::RIGHT - Self::LEFT);
            let has_label = x - last_label_x >= Self::MIN_LABEL_GAP;
            if has_label {
                last_label_x = x;
            }
            points.push(CurvePoint {
                x,
                y: Self::y_of(share.value),
                level,
                passed: rate.passed,
                scored: rate.scored,
                interval: percent_range(share.interval()),
                has_label,
            });
            high_ends.push(Point { x, y: Self::y_of(share.high) });
            low_ends.push(Point { x, y: Self::y_of(share.low) });
        }
        let quarters = [0.0, 0.25, 0.5, 0.75, 1.0];
        Some(Self {
            width: SMALL_WIDTH,
            height: SMALL_HEIGHT,
            bottom: Self::BOTTOM,
            grid_lines: quarters.map(|share| GridLine { y: Self::y_of(share), label: percent(share) }).into(),
            points,
            band: high_ends.into_iter().chain(low_ends.into_iter().rev()).collect(),
        })
    }

    fn y_of(share: f64) -> f64 {
        Self::BOTTOM - share * (Self::BOTTOM - Self::TOP)
    }
}
