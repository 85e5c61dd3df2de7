//! Tries changes to the rows near a request until one takes a predicate to its edge.
//!
//! There are two ways to reach an edge. To *slide* is to bisect on one number or date. To *step* is to make a discrete
//! change, such as a new status or one more row, again and again until the answer flips. If neither works alone, the
//! search tries a step that flips nothing, followed by a slide or a second step. Every evaluation of the predicate is
//! paid for from a budget, and a search that fails leaves the database as it was.

use std::cell::Cell as Counter;

use anyhow::Result;
use serde_json::Value;

use super::bisect::nearest_flip_with_hint;
use super::cell::{Cell, changeable_cells};
use super::cell_values::{alternatives, probes};
use super::context::SearchContext;
use super::edit::Edit;
use super::insert_delete::{delete_row, insert_copy};
use super::nearby::{StoredRow, nearby_rows, sort_closest_first};
use super::predicate::{ChangeKind, Predicate};
use super::read_set::Aggregation;
use super::scale::Scale;
use super::template::{RowTemplate, templates_for};
use crate::types::{Patch, RowWrite};

/// How many copies are inserted for a sum, or for a count whose limit the SQL does not spell out.
const FEW_COPIES: i64 = 5;
/// A constant above this is not taken for the limit of a count.
const MAX_COUNT_LIMIT: i64 = 120;
/// How many rows are deleted for a predicate that adds no rows up.
const FEW_DELETES: usize = 3;
/// How many of a table's closest rows have their cells changed.
const ROWS_PER_TABLE: usize = 4;
/// How many rows the second change of a pair is tried on, unless the first inserted a row: then it is tried on that.
const ROWS_FOR_SECOND_CHANGE: usize = 3;

/// How hard to search. The variants' names go into the seeds of surveys, so renaming one changes a seed's events.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// Change nothing.
    None,
    /// Try only the kinds of change that have worked before.
    Known,
    /// Try every single change.
    Explore,
    /// Try pairs of changes too.
    Pairs,
}

/// Which way to an edge is tried first. Slides give the finer edge, but an enumeration has an edge too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SearchOrder {
    SlidesFirst,
    StepsFirst,
}

/// What a search is for.
pub struct SearchGoal<'a> {
    /// Evaluates the predicate on the database as it is. It gives none where the question no longer applies.
    pub evaluate: &'a dyn Fn() -> Result<Option<bool>>,
    /// The answer to end with.
    pub wanted: bool,
    /// Decides whether a state at the edge will do, given the writes that would take it across.
    pub accept: &'a dyn Fn(Patch) -> Result<bool>,
}

/// A discrete change, made one step at a time.
enum Change {
    /// One step, which sets a cell.
    Set(ChangeKind, Edit),
    /// Each step inserts another copy.
    Insert(RowTemplate),
    /// Each step deletes the next row.
    Delete { table: usize, rows: Vec<StoredRow> },
}

impl Change {
    fn kind(&self) -> ChangeKind {
        match self {
            Self::Set(kind, _) => *kind,
            Self::Insert(template) => {
                ChangeKind::Insert { table: template.table, tied_columns: template.tied_column_bits() }
            }
            Self::Delete { table, .. } => ChangeKind::Delete { table: *table },
        }
    }
}

/// A way to move one cell to the edge. The numbers are positions on its scale.
struct Slide<'a> {
    cell: Cell<'a>,
    scale: Scale,
    current: i64,
    end: i64,
    /// The neighbour of `end` that has the other answer.
    across: i64,
}

impl Slide<'_> {
    /// How far it ends outside the range of its column, in spans of that range.
    fn oddness(&self) -> f64 {
        let range = self.cell.usual_range(&self.scale).filter(|_| self.end != self.current);
        range.map_or(0.0, |range| range.distance_to(self.end) as f64 / range.span().max(1) as f64)
    }
}

/// What came of one step of a change.
enum StepOutcome {
    /// The step could not be made, or the predicate could not be evaluated after it.
    Failed,
    SameAnswer,
    /// The answer flipped, by these writes.
    Flipped(Patch),
    /// The answer flipped, and a slide from there ended in a state that the goal accepted.
    Accepted,
}

/// One search. In its methods, `start` is the predicate's answer before the change that is being tried.
pub struct EdgeSearch<'a> {
    pub context: SearchContext<'a>,
    pub predicate: &'a Predicate,
    pub goal: &'a SearchGoal<'a>,
    pub effort: Effort,
    /// How many more times the predicate may be evaluated. Several searches may share it.
    pub budget: &'a Counter<usize>,
}

impl<'a> EdgeSearch<'a> {
    /// Leaves the database at an edge, with the answer that the goal wants, and says whether it could.
    pub fn run(&self, order: SearchOrder) -> Result<bool> {
        if self.effort == Effort::None || (self.effort == Effort::Known && !self.predicate.has_ever_flipped()) {
            return Ok(false);
        }
        let Some(start) = self.evaluate()? else { return Ok(false) };
        let rows = self.nearby_rows()?;
        if order == SearchOrder::SlidesFirst && self.slide_any_cell(&rows, start)? {
            return Ok(true);
        }
        let changes = self.changes(&rows)?;
        for change in &changes {
            let is_worth_trying = self.explores() || self.predicate.was_flipped_by(change.kind());
            if is_worth_trying && self.step_to_edge(change, start, order)? {
                return Ok(true);
            }
        }
        if order == SearchOrder::StepsFirst && self.slide_any_cell(&rows, start)? {
            return Ok(true);
        }
        Ok(start != self.goal.wanted && self.try_pairs(&changes, &rows, start)?)
    }

    fn explores(&self) -> bool {
        self.effort >= Effort::Explore
    }

    fn has_budget(&self) -> bool {
        self.budget.get() > 0
    }

    /// The predicate's answer. None if it has none, or the budget is spent.
    fn evaluate(&self) -> Result<Option<bool>> {
        if !self.has_budget() {
            return Ok(None);
        }
        self.budget.set(self.budget.get() - 1);
        (self.goal.evaluate)()
    }

    /// The rows near the request, the closest first, with ties in random order.
    fn nearby_rows(&self) -> Result<Vec<StoredRow>> {
        let context = &self.context;
        let tables = &context.predicate_reads.tables | &context.given_reads.tables;
        let mut rows = nearby_rows(context.db(), &tables, &context.request.weighted)?;
        context.shuffle(&mut rows);
        sort_closest_first(&mut rows);
        Ok(rows)
    }

    // Listing the changes.

    fn may_try(&self, kind: ChangeKind) -> bool {
        self.has_budget()
            && (self.explores() || self.predicate.was_flipped_by(kind) || self.predicate.was_enabled_by(kind))
    }

    /// The cells that may be changed, in the order of their rows, and in random order within a row.
    fn cells(&self, rows: &[StoredRow]) -> Vec<Cell<'a>> {
        let mut all = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            let earlier_in_table = rows[..index].iter().filter(|earlier| earlier.table == row.table).count();
            if earlier_in_table < ROWS_PER_TABLE {
                let mut cells = changeable_cells(&self.context, row, |column| self.may_try(ChangeKind::Set(column)));
                self.context.shuffle(&mut cells);
                all.extend(cells);
            }
        }
        all
    }

    fn cell_changes(&self, rows: &[StoredRow]) -> Vec<Change> {
        let mut changes = Vec::new();
        for cell in self.cells(rows) {
            let mut values = alternatives(&self.context, &cell);
            self.context.shuffle(&mut values);
            changes.extend(values.into_iter().map(|value| Change::Set(ChangeKind::Set(cell.id), cell.set(value))));
        }
        changes
    }

    /// Every discrete change to try: those to cells, and then each table's deletes and inserts.
    fn changes(&self, rows: &[StoredRow]) -> Result<Vec<Change>> {
        let context = &self.context;
        let mut changes = self.cell_changes(rows);
        for &table in &context.predicate_reads.tables {
            if !context.profile.shows_rows(context.schema(), table, context.predicate_reads) {
                continue;
            }
            if self.may_try(ChangeKind::Delete { table }) {
                changes.extend(deletes(table, rows));
            }
            if self.explores() || self.predicate.was_helped_by_insert_into(table) {
                changes.extend(templates_for(context, table, rows)?.into_iter().map(Change::Insert));
            }
        }
        Ok(changes)
    }

    // Sliding.

    /// Moves one number or date to the edge: the first that stays within its usual range, or else the least unusual.
    fn slide_any_cell(&self, rows: &[StoredRow], start: bool) -> Result<bool> {
        let mut unusual = Vec::new();
        for cell in self.cells(rows) {
            match self.find_slide(cell, start)? {
                Some(slide) if slide.oddness() > 0.0 => unusual.push(slide),
                Some(slide) if self.make_slide(&slide)? => return Ok(true),
                _ => {}
            }
        }
        unusual.sort_by(|a, b| a.oddness().total_cmp(&b.oddness()));
        for slide in &unusual {
            if self.make_slide(slide)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn find_slide(&self, cell: Cell<'a>, start: bool) -> Result<Option<Slide<'a>>> {
        let Some(scale) = cell.scale().filter(|_| self.has_budget()) else { return Ok(None) };
        let Some(current) = scale.position(&cell.value) else { return Ok(None) };
        let probes = probes(&self.context, &cell, &scale, current);
        let is_flipped = |position| self.is_flipped_at(&cell, &scale, position, start);
        let hint = self.predicate.last_edge(cell.id);
        let Some(flip) = nearest_flip_with_hint(current, &probes, hint, &is_flipped)? else { return Ok(None) };
        self.predicate.record_edge(cell.id, flip);
        let (end, across) =
            if start == self.goal.wanted { (flip.same, flip.flipped) } else { (flip.flipped, flip.same) };
        Ok(Some(Slide { cell, scale, current, end, across }))
    }

    fn make_slide(&self, slide: &Slide) -> Result<bool> {
        let Slide { cell, scale, .. } = slide;
        self.context.editor.keep_if_true(|| {
            if slide.end != slide.current && !self.set_position(cell, scale, slide.end) {
                return Ok(false);
            }
            (self.goal.accept)(self.writes_to_set(cell, scale, slide.across)?)
        })
    }

    fn set_position(&self, cell: &Cell, scale: &Scale, position: i64) -> bool {
        scale.value(position).is_some_and(|value| self.context.editor.apply(cell.set(value)))
    }

    /// Whether the answer would differ from `start` with the cell at a position.
    fn is_flipped_at(&self, cell: &Cell, scale: &Scale, position: i64, start: bool) -> Result<Option<bool>> {
        self.context.editor.dry_run(|| {
            if !cell.may_move_to(&self.context, scale, position) || !self.set_position(cell, scale, position) {
                return Ok(None);
            }
            Ok(self.evaluate()?.map(|answer| answer != start))
        })
    }

    /// What would be written, by triggers too, if the cell were set to a position.
    fn writes_to_set(&self, cell: &Cell, scale: &Scale, position: i64) -> Result<Patch> {
        let db = self.context.db();
        let mark = db.write_count();
        self.context.editor.dry_run(|| {
            self.set_position(cell, scale, position);
            Ok(db.writes_since(mark))
        })
    }

    // Stepping.

    /// Makes the steps of a change until the answer flips, and stops on the wanted side of that step.
    fn step_to_edge(&self, change: &Change, start: bool, order: SearchOrder) -> Result<bool> {
        let editor = self.context.editor;
        let wants_flip = start != self.goal.wanted;
        editor.keep_if_true(|| {
            let mut step = 0;
            while self.has_budget() {
                let outcome = editor.keep_if(
                    || self.try_step(change, step, start, order),
                    |outcome| match outcome {
                        StepOutcome::Failed => false,
                        StepOutcome::Flipped(_) => wants_flip,
                        StepOutcome::SameAnswer | StepOutcome::Accepted => true,
                    },
                )?;
                match outcome {
                    StepOutcome::Failed => break,
                    StepOutcome::SameAnswer => step += 1,
                    StepOutcome::Accepted => return Ok(true),
                    // The step was kept, so the way back across the edge is to undo it.
                    StepOutcome::Flipped(writes) if wants_flip => return (self.goal.accept)(inverse(writes)),
                    StepOutcome::Flipped(writes) => return (self.goal.accept)(writes),
                }
            }
            Ok(false)
        })
    }

    fn try_step(&self, change: &Change, step: usize, start: bool, order: SearchOrder) -> Result<StepOutcome> {
        let db = self.context.db();
        let mark = db.write_count();
        if !self.make_step(change, step)? {
            return Ok(StepOutcome::Failed);
        }
        let Some(answer) = self.evaluate()? else { return Ok(StepOutcome::Failed) };
        if answer == start {
            return Ok(StepOutcome::SameAnswer);
        }
        self.predicate.record_flipping(change.kind());
        let writes = db.writes_since(mark);
        // A row that tips a sum over leaves an amount to be slid back to the edge.
        let should_slide = order == SearchOrder::SlidesFirst && answer == self.goal.wanted;
        if should_slide && self.slide_any_cell(&self.nearby_rows()?, answer)? {
            return Ok(StepOutcome::Accepted);
        }
        Ok(StepOutcome::Flipped(writes))
    }

    /// Makes one step of a change, counting from 0. Returns false if the change has no such step, or it is refused.
    fn make_step(&self, change: &Change, step: usize) -> Result<bool> {
        let context = &self.context;
        let adds_rows_up = context.predicate_reads.aggregation != Aggregation::None;
        match change {
            Change::Set(_, edit) => Ok(step == 0 && context.editor.apply(edit.clone())),
            Change::Insert(template) => Ok((step as i64) < self.max_copies() && insert_copy(context, template)?),
            Change::Delete { rows, .. } => match rows.get(step) {
                Some(row) if step < FEW_DELETES || adds_rows_up => delete_row(context, row),
                _ => Ok(false),
            },
        }
    }

    /// How many copies of a row it may take to flip the answer.
    fn max_copies(&self) -> i64 {
        let reads = self.context.predicate_reads;
        match reads.aggregation {
            Aggregation::None => 1,
            Aggregation::Sum => FEW_COPIES,
            Aggregation::Count => {
                let limits = reads.constants.iter().filter_map(Value::as_i64).filter(|&limit| limit <= MAX_COUNT_LIMIT);
                limits.fold(FEW_COPIES, i64::max) + 1
            }
        }
    }

    // Pairs of changes.

    /// For where no one change will do: a row must be there before its amount matters, or two conditions must hold.
    fn try_pairs(&self, changes: &[Change], rows: &[StoredRow], start: bool) -> Result<bool> {
        for first in changes {
            let is_worth_trying = (self.effort == Effort::Pairs && !matches!(first, Change::Delete { .. }))
                || self.predicate.was_enabled_by(first.kind());
            if is_worth_trying && self.context.editor.keep_if_true(|| self.try_pair(first, rows, start))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes one step that flips nothing, and then looks for a change to a cell that reaches the edge.
    fn try_pair(&self, first: &Change, rows_before: &[StoredRow], start: bool) -> Result<bool> {
        if !self.has_budget() || !self.make_step(first, 0)? || self.evaluate()? != Some(start) {
            return Ok(false);
        }
        let mut rows = self.nearby_rows()?;
        // The rows that the first change wrote go first.
        rows.sort_by_key(|row| rows_before.iter().any(|old| old.table == row.table && old.cells == row.cells));
        rows.truncate(if matches!(first, Change::Insert(_)) { 1 } else { ROWS_FOR_SECOND_CHANGE });
        let is_at_edge = self.slide_any_cell(&rows, start)? || self.step_any_cell(&rows, start)?;
        if is_at_edge {
            self.predicate.record_enabling(first.kind());
        }
        Ok(is_at_edge)
    }

    fn step_any_cell(&self, rows: &[StoredRow], start: bool) -> Result<bool> {
        for change in self.cell_changes(rows) {
            if self.step_to_edge(&change, start, SearchOrder::SlidesFirst)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Two orders in which to delete a table's nearby rows. The closest row is most often the very one that the request is
/// about, so the order that spares it until last is tried first.
fn deletes(table: usize, nearby: &[StoredRow]) -> [Change; 2] {
    let closest_first: Vec<_> = nearby.iter().filter(|row| row.table == table).cloned().collect();
    let mut closest_last = closest_first.clone();
    if !closest_last.is_empty() {
        closest_last.rotate_left(1);
    }
    [closest_last, closest_first].map(|rows| Change::Delete { table, rows })
}

/// The writes that undo these.
fn inverse(writes: Patch) -> Patch {
    writes.into_iter().rev().map(|write| RowWrite { table: write.table, old: write.new, new: write.old }).collect()
}
