//! The sizes, colours and labels that the charts share.

use crate::report::summary::PolicyResult;
use crate::stats::PassCount;
use crate::text::truncate;

/// Up to this many policies, the three charts fit side by side, each of the small size.
pub const FEW_POLICIES: usize = 10;
pub const SMALL_WIDTH: f64 = 360.0;
pub const SMALL_HEIGHT: f64 = 270.0;
const MAX_LABEL_CHARS: usize = 22;

/// The CSS class that colours a shape by its share of failures, from `heat0` for none to `heat4`.
pub fn heat_class(passes: PassCount) -> String {
    match passes.share() {
        Some(share) => format!("heat{}", ((1.0 - share) * 4.0).ceil()),
        None => "untested".into(),
    }
}

pub fn label(policy: &PolicyResult) -> String {
    truncate(&policy.info.id, MAX_LABEL_CHARS).into_owned()
}
