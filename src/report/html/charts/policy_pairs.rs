//! The heat map of failures among the trials that tested each two policies.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::style::{heat_class, label};
use crate::journal::Journal;
use crate::report::policy_status::policy_statuses;
use crate::report::summary::{PolicyResult, Summary};
use crate::stats::PassCount;
use crate::types::Outcome;

/// The values for `policy_pairs.html`. The squares form a triangle. Each policy's name is on the diagonal, at the end
/// of its row and at the head of its column.
#[derive(Serialize)]
pub struct PolicyPairs<'a> {
    width: f64,
    height: f64,
    /// How many policies were tested, drawn or not.
    policy_count: usize,
    /// The side of a square, with the gap to the next.
    side: f64,
    rows: Vec<PairRow<'a>>,
}

#[derive(Serialize)]
struct PairRow<'a> {
    id: &'a str,
    /// The policy's index in the summary.
    index: usize,
    label: String,
    /// One for each earlier row. None where no trial tested both policies.
    squares: Vec<Option<PairSquare>>,
}

#[derive(Serialize)]
struct PairSquare {
    failed: usize,
    scored: usize,
    heat_class: String,
    /// `3/12`, or nothing where that does not fit.
    label: String,
}

impl<'a> PolicyPairs<'a> {
    /// More rows than this cannot be read, so only the most broken policies are drawn.
    const MAX_ROWS: usize = 24;
    /// The squares are sized to fill this height, within the limits on their side.
    const PREFERRED_HEIGHT: f64 = 250.0;
    const MIN_SIDE: f64 = 17.0;
    const MAX_SIDE: f64 = 36.0;
    const LABEL_WIDTH: f64 = 136.0;

    /// None where no trial tested two of the policies.
    pub fn read(journal: &Journal, summary: &Summary, tested: &[&'a PolicyResult]) -> Result<Option<Self>> {
        let drawn = &tested[..tested.len().min(Self::MAX_ROWS)];
        let passes = passes_by_pair(journal, summary, drawn)?;
        if passes.is_empty() {
            return Ok(None);
        }
        let side = (Self::PREFERRED_HEIGHT / drawn.len() as f64).clamp(Self::MIN_SIDE, Self::MAX_SIDE).round();
        let mut rows = Vec::new();
        for (row, policy) in drawn.iter().enumerate() {
            let pairs = (0..row).map(|column| passes.get(&(row, column)));
            rows.push(PairRow {
                id: &policy.info.id,
                index: summary.policy_index(&policy.info.id).unwrap_or_default(),
                label: label(policy),
                squares: pairs.map(|pair| Some(PairSquare::new(*pair?, side))).collect(),
            });
        }
        let height = drawn.len() as f64 * side;
        Ok(Some(Self { width: height - side + Self::LABEL_WIDTH, height, policy_count: tested.len(), side, rows }))
    }
}

impl PairSquare {
    const CHARACTER_WIDTH: f64 = 6.5;

    fn new(passes: PassCount, side: f64) -> Self {
        let label = format!("{}/{}", passes.failed(), passes.scored);
        let fits = label.len() as f64 * Self::CHARACTER_WIDTH < side;
        Self {
            failed: passes.failed(),
            scored: passes.scored,
            heat_class: heat_class(passes),
            label: if fits { label } else { String::new() },
        }
    }
}

/// The scored trials that tested each two of the policies, keyed by their row and column.
fn passes_by_pair(
    journal: &Journal,
    summary: &Summary,
    policies: &[&PolicyResult],
) -> Result<BTreeMap<(usize, usize), PassCount>> {
    let mut passes: BTreeMap<_, PassCount> = BTreeMap::new();
    journal.each_trial(|_, meta, verdict| {
        if !verdict.outcome.is_scored() || meta.hunted {
            return Ok(());
        }
        let mut statuses = policy_statuses(meta, verdict, |id| summary.forbids(id));
        statuses.retain(|_, status| status.is_tested());
        let in_play: Vec<usize> =
            (0..policies.len()).filter(|&index| statuses.contains_key(policies[index].info.id.as_str())).collect();
        for (rank, &row) in in_play.iter().enumerate() {
            for &column in &in_play[..rank] {
                passes.entry((row, column)).or_default().add(verdict.outcome == Outcome::Passed);
            }
        }
        Ok(())
    })?;
    Ok(passes)
}
