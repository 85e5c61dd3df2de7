//! Asks whether one small change to the rows would give a query another answer.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use anyhow::Result;

use super::context::{RequestValues, SearchContext};
use super::edit::Editor;
use super::predicate::Predicate;
use super::profile::ColumnProfile;
use super::read_set::ReadSet;
use super::search::{EdgeSearch, Effort, SearchGoal, SearchOrder};
use crate::types::SeededRng;
use crate::world::Db;

/// Makes the first change near the request that meets the goal, and says whether there is one.
///
/// The change is only supposed, and goes into no event, so it need not leave a believable row.
/// `budget` is how many times the goal may be evaluated.
pub fn try_small_changes(
    db: &Db,
    profile: &ColumnProfile,
    reads: &Arc<ReadSet>,
    request: RequestValues,
    goal: &SearchGoal,
    budget: usize,
    rng: &RefCell<SeededRng>,
) -> Result<bool> {
    let context = SearchContext {
        editor: &Editor::new(db),
        profile,
        predicate_reads: reads,
        given_reads: &ReadSet::default(),
        request,
        reserved_values: Vec::new(),
        allows_surprises: true,
        rng,
    };
    let predicate = &Predicate::new(reads.clone());
    let search = EdgeSearch { context, predicate, goal, effort: Effort::Explore, budget: &Cell::new(budget) };
    search.run(SearchOrder::StepsFirst)
}
