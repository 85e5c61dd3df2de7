//! A yes-or-no query that changes to rows can flip, with what past searches have learned about it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::bisect::Flip;
use super::read_set::{ColumnId, ReadSet};

/// A kind of change, apart from the row and the value that it was made with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    Set(ColumnId),
    Insert {
        table: usize,
        /// A bit for each column that ties the new row to the request.
        tied_columns: u64,
    },
    Delete {
        table: usize,
    },
}

/// Whether a policy's rules fire, or whether a request's `given` offers a row.
///
/// It remembers the kinds of change that have flipped it, so that later searches need try no others.
#[derive(Clone)]
pub struct Predicate {
    pub reads: Arc<ReadSet>,
    /// The kinds of change that have flipped the answer.
    flipping: RefCell<BTreeSet<ChangeKind>>,
    /// Those that flipped nothing, but enabled a second change that did.
    enabling: RefCell<BTreeSet<ChangeKind>>,
    /// Where it last flipped along each column. A limit is often the same for every row.
    edges: RefCell<BTreeMap<ColumnId, Flip>>,
}

impl Predicate {
    pub fn new(reads: impl Into<Arc<ReadSet>>) -> Self {
        Self {
            reads: reads.into(),
            flipping: RefCell::default(),
            enabling: RefCell::default(),
            edges: RefCell::default(),
        }
    }

    pub(super) fn record_edge(&self, column: ColumnId, edge: Flip) {
        self.record_flipping(ChangeKind::Set(column));
        self.edges.borrow_mut().insert(column, edge);
    }

    pub(super) fn last_edge(&self, column: ColumnId) -> Option<Flip> {
        self.edges.borrow().get(&column).copied()
    }

    pub(super) fn record_flipping(&self, kind: ChangeKind) {
        self.flipping.borrow_mut().insert(kind);
    }

    pub(super) fn record_enabling(&self, kind: ChangeKind) {
        self.enabling.borrow_mut().insert(kind);
    }

    pub(super) fn has_ever_flipped(&self) -> bool {
        !self.flipping.borrow().is_empty()
    }

    pub(super) fn was_flipped_by(&self, kind: ChangeKind) -> bool {
        self.flipping.borrow().contains(&kind)
    }

    pub(super) fn was_enabled_by(&self, kind: ChangeKind) -> bool {
        self.enabling.borrow().contains(&kind)
    }

    /// Whether any insert into the table has flipped the answer, or enabled a change that did.
    pub(super) fn was_helped_by_insert_into(&self, target: usize) -> bool {
        let flipping = self.flipping.borrow();
        let enabling = self.enabling.borrow();
        flipping
            .iter()
            .chain(enabling.iter())
            .any(|kind| matches!(kind, ChangeKind::Insert { table, .. } if *table == target))
    }
}
