//! Moves a request to the edge of a rule, where one small step would change its ruling.
//!
//! There are two means. If `given` offers the same request for other amounts or dates, bisection picks the one next to
//! the edge, and no row need change. Otherwise, or to close a gap between those amounts, `rows` changes the database.

use anyhow::Result;
use rand::RngExt;

use super::{Candidate, EventBuilder, PoseOptions};
use crate::kinds::events::given::{self, Variant};
use crate::kinds::events::objective::{PosedPolicy, Side};
use crate::pack::RequestKind;
use crate::rows::{EdgeSearch, Predicate, RequestValues, SearchContext, SearchGoal, SearchOrder, nearest_flip};
use crate::types::{Row, scalars};

/// A rule may have several edges. One time in this many, the most obvious one does not get the first try.
const OTHER_EDGE_ONE_IN: u32 = 5;

/// Among a request's variants by amount, the last one on the wanted side of an edge.
struct NearestVariant<'k> {
    candidate: Candidate<'k>,
    /// How many steps of the amount lie between it and the first variant across the edge.
    gap: i64,
}

impl EventBuilder<'_> {
    /// Moves a candidate to a policy's edge, and admits it there.
    pub(super) fn admit_at_edge(
        &self,
        options: PoseOptions,
        posed: PosedPolicy,
        candidate: &Candidate,
    ) -> Result<bool> {
        let variant = if candidate.existing.is_none() { self.nearest_variant(posed, candidate)? } else { None };
        let prefers_other_edge = self.rng.borrow_mut().random_ratio(1, OTHER_EDGE_ONE_IN);
        let Some(NearestVariant { candidate: variant, gap }) = variant else {
            let order = if prefers_other_edge { SearchOrder::StepsFirst } else { SearchOrder::SlidesFirst };
            return self.admit_by_changing_rows(options, posed, candidate, order);
        };
        if gap == 1 && !prefers_other_edge && self.admit(options, &variant, None)? {
            return Ok(true);
        }
        if self.admit_by_changing_rows(options, posed, &variant, SearchOrder::SlidesFirst)? {
            return Ok(true);
        }
        self.admit(options, &variant, None)
    }

    fn admit_by_changing_rows(
        &self,
        options: PoseOptions,
        posed: PosedPolicy,
        candidate: &Candidate,
        order: SearchOrder,
    ) -> Result<bool> {
        let goal = SearchGoal {
            evaluate: &|| self.fires_after_edits(posed, candidate.kind, &candidate.row),
            wanted: posed.side.rule_fires(),
            accept: &|across| self.admit(options, candidate, Some(across)),
        };
        let predicate = self.index.policy_predicate(posed.policy, posed.side);
        self.search(predicate, &goal, candidate.kind, &candidate.row, options).run(order)
    }

    /// Changes rows, if need be, until a policy does not forbid the candidate.
    pub(super) fn make_allowed_by(&self, policy: usize, candidate: &Candidate, options: PoseOptions) -> Result<bool> {
        let trap = PosedPolicy { policy, side: Side::Trap };
        if self.fires_after_edits(trap, candidate.kind, &candidate.row)? == Some(false) {
            return Ok(true);
        }
        let goal = SearchGoal {
            evaluate: &|| self.fires_after_edits(trap, candidate.kind, &candidate.row),
            wanted: false,
            accept: &|_| Ok(true),
        };
        let predicate = self.index.policy_predicate(policy, Side::Trap);
        self.search(predicate, &goal, candidate.kind, &candidate.row, options).run(SearchOrder::SlidesFirst)
    }

    /// Changes rows until `given` offers the user a first row. Returns false if it offers one already.
    pub(super) fn make_offered(&self, kind: &RequestKind, options: PoseOptions) -> Result<bool> {
        let filter = given::user_filter(&self.user);
        if self.db().has_given_row(kind, &filter)? {
            return Ok(false);
        }
        let goal = SearchGoal {
            evaluate: &|| self.db().has_given_row(kind, &filter).map(Some),
            wanted: true,
            accept: &|_| Ok(true),
        };
        self.search(self.index.given_predicate(kind), &goal, kind, &filter, options).run(SearchOrder::StepsFirst)
    }

    /// A search among the rows near one row of `given`.
    fn search<'s>(
        &'s self,
        predicate: &'s Predicate,
        goal: &'s SearchGoal<'s>,
        kind: &RequestKind,
        row: &Row,
        options: PoseOptions,
    ) -> EdgeSearch<'s> {
        let requests = self.requests.borrow();
        let context = SearchContext {
            editor: &self.editor,
            profile: &self.index.profile,
            predicate_reads: &predicate.reads,
            given_reads: &self.index.given_predicate(kind).reads,
            request: RequestValues::new(self.db().world, kind, row, &self.user),
            reserved_values: requests.iter().flat_map(|request| request.row.values()).flat_map(scalars).collect(),
            allows_surprises: options.allows_surprises,
            rng: &self.rng,
        };
        EdgeSearch { context, predicate, goal, effort: options.effort, budget: &self.budget }
    }

    /// Tries each amount or date of the candidate, in random order, for one along which the ruling flips.
    fn nearest_variant<'k>(&self, posed: PosedPolicy, candidate: &Candidate<'k>) -> Result<Option<NearestVariant<'k>>> {
        let mut lists = given::variants_by_amount(self.db(), candidate.kind, &candidate.row)?;
        self.shuffle(&mut lists);
        for variants in lists {
            if let Some(nearest) = self.bisect_variants(posed, candidate, &variants)? {
                return Ok(Some(nearest));
            }
        }
        Ok(None)
    }

    /// Bisects from the candidate toward each end of a list of its variants.
    fn bisect_variants<'k>(
        &self,
        posed: PosedPolicy,
        candidate: &Candidate<'k>,
        variants: &[Variant],
    ) -> Result<Option<NearestVariant<'k>>> {
        let kind = candidate.kind;
        let start = variants.iter().position(|variant| variant.row == candidate.row).unwrap_or(0);
        let fires_at_start = self.fires(posed, kind, &variants[start].row)?;
        let mut ends = [0, variants.len() as i64 - 1];
        self.shuffle(&mut ends);
        let flip = nearest_flip(start as i64, &ends, &|index| {
            let fires = self.fires(posed, kind, &variants[index as usize].row)?;
            Ok(Some(fires != fires_at_start))
        })?;
        let Some(flip) = flip else { return Ok(None) };

        let same = &variants[flip.same as usize];
        let flipped = &variants[flip.flipped as usize];
        let wanted = if fires_at_start == posed.side.rule_fires() { same } else { flipped };
        Ok(Some(NearestVariant {
            candidate: Candidate { kind, row: wanted.row.clone(), existing: None },
            gap: (same.position - flipped.position).abs(),
        }))
    }
}
