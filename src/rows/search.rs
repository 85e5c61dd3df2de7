//! The order in which changes are tried.

use std::cell::{Cell as Counter, RefCell};
use std::collections::BTreeSet;

use anyhow::Result;
use rand::seq::SliceRandom;
use serde_json::Value;

use super::copies::Mould;
use super::lore::ColumnId;
use super::nearby::{Found, nearby};
use super::{ColumnProfile, Edit, ReadSet, nearest_flip};
use crate::types::{Patch, Row, RowWrite, SeededRng};
use crate::world::Db;

/// How many copies are tried for a sum, or for a count whose limit the rule does not spell out.
const FEW_COPIES: i64 = 5;
const MAX_COPIES: i64 = 120;
/// How many of a table's closest rows have their cells changed.
const ROWS_A_TABLE: usize = 4;

/// A kind of change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lever {
    Cell(ColumnId),
    /// The table, and a bit for each column that ties the new row to the request.
    Add(usize, u64),
    Remove(usize),
}

/// The levers that have flipped one question before, so that later searches need try no others.
#[derive(Debug, Clone, Default)]
pub struct Levers {
    known: BTreeSet<Lever>,
    /// Those that flipped nothing, but made way for another.
    openers: BTreeSet<Lever>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// Change nothing.
    None,
    /// Only the levers that are known to work.
    Known,
    /// Every single change.
    Explore,
    /// Pairs of changes too.
    Pairs,
}

pub struct Search<'a> {
    pub db: &'a Db<'a>,
    pub lore: &'a ColumnProfile,
    /// What the rules read, and what the request's `given` reads.
    pub judged: &'a ReadSet,
    pub offered: &'a ReadSet,
    /// The request's values, each weighted by how closely it points at what matters.
    pub values: Vec<(Value, f64)>,
    /// Its arguments and columns, by name.
    pub named: Row,
    /// What the user says of it.
    pub told: Vec<Value>,
    /// The values that the event's other requests name, which new rows keep clear of.
    pub spoken_for: &'a [Value],
    pub rng: &'a RefCell<SeededRng>,
    /// The changes made so far. Those that are undone are taken off again.
    pub edits: &'a RefCell<Vec<Edit>>,
    pub effort: Effort,
    pub levers: &'a RefCell<Levers>,
    /// How many more times the question may be asked.
    pub budget: &'a Counter<usize>,
}

pub struct Goal<'a> {
    /// The question, on the state as it is. None where it makes no sense any more.
    pub ask: &'a dyn Fn() -> Result<Option<bool>>,
    /// The side of the edge to end on.
    pub want: bool,
    /// The last word on a state that is on that side, given the writes that would take it across.
    pub accept: &'a dyn Fn(Patch) -> Result<bool>,
}

/// A change with no order to it, made one step at a time.
enum Move {
    Set(Edit),
    Add(Mould),
    Remove(Vec<Found>),
}

impl Search<'_> {
    /// Leaves the database right at an edge, on the side that the goal wants, and says whether it could.
    /// Numbers and dates are slid first, unless `coarse_first`: an enumeration has an edge too.
    pub fn reach(&self, goal: &Goal, coarse_first: bool) -> Result<bool> {
        let has_levers =
            self.effort > Effort::Known || self.effort == Effort::Known && !self.levers.borrow().known.is_empty();
        let Some(start) = (if has_levers { self.ask(goal)? } else { None }) else { return Ok(false) };
        let rows = self.rows()?;
        if !coarse_first && self.slide(goal, &rows, start)? {
            return Ok(true);
        }
        let moves = self.moves(&rows)?;
        let is_flipper =
            |(lever, _): &&(Lever, Move)| self.effort > Effort::Known || self.levers.borrow().known.contains(lever);
        if any(moves.iter().filter(is_flipper), |change| self.step_across(goal, change, start, !coarse_first))? {
            return Ok(true);
        }
        if coarse_first && self.slide(goal, &rows, start)? {
            return Ok(true);
        }
        // No one change will do: a row must be there before its amount matters, or two conditions must both hold.
        let is_opener = |(lever, change): &&(Lever, Move)| {
            let is_new = self.effort == Effort::Pairs && !matches!(change, Move::Remove(_));
            start != goal.want && (is_new || self.levers.borrow().openers.contains(lever))
        };
        any(moves.iter().filter(is_opener), |opener| self.keep_if(|| self.in_two_steps(goal, opener, &rows, start)))
    }

    fn in_two_steps(&self, goal: &Goal, (lever, first): &(Lever, Move), before: &[Found], start: bool) -> Result<bool> {
        if self.budget.get() == 0 || !self.step(first, 0)? || self.ask(goal)? != Some(start) {
            return Ok(false);
        }
        let mut rows = self.rows()?;
        rows.sort_by_key(|row| before.iter().any(|old| old.table == row.table && old.cells == row.cells));
        rows.truncate(if matches!(first, Move::Add(_)) { 1 } else { 3 });
        let done = self.slide(goal, &rows, start)?
            || any(&self.cell_moves(&rows), |second| self.step_across(goal, second, start, true))?;
        self.levers.borrow_mut().openers.extend(done.then_some(*lever));
        Ok(done)
    }

    fn may_pull(&self, lever: Lever) -> bool {
        let levers = self.levers.borrow();
        self.budget.get() > 0
            && (self.effort > Effort::Known || levers.known.contains(&lever) || levers.openers.contains(&lever))
    }

    fn rows(&self) -> Result<Vec<Found>> {
        let mut rows = nearby(self.db, &(&self.judged.tables | &self.offered.tables), &self.values)?;
        rows.shuffle(&mut *self.rng.borrow_mut());
        rows.sort_by(|a, b| b.closeness.total_cmp(&a.closeness));
        Ok(rows)
    }

    /// The cells that may be changed, those of closer rows first.
    fn open_cells(&self, rows: &[Found]) -> Vec<super::cells::Cell<'_>> {
        let mut cells = Vec::new();
        for (i, row) in rows.iter().enumerate() {
            if rows[..i].iter().filter(|closer| closer.table == row.table).count() < ROWS_A_TABLE {
                let first = cells.len();
                cells.extend(self.cells(row, |column| self.may_pull(Lever::Cell(column))));
                cells[first..].shuffle(&mut *self.rng.borrow_mut());
            }
        }
        cells
    }

    /// Slides one number or date to the edge.
    fn slide(&self, goal: &Goal, rows: &[Found], start: bool) -> Result<bool> {
        any(self.open_cells(rows), |cell| {
            let scale = cell.scale().filter(|_| self.budget.get() > 0);
            let Some((from, scale)) = scale.and_then(|scale| Some((scale.position(&cell.value)?, scale))) else {
                return Ok(false);
            };
            let put = |position| scale.value(position).map_or(Ok(false), |value| self.make(cell.set(value)));
            let flipped = |position| {
                self.undone(|| Ok(if put(position)? { self.ask(goal)?.map(|now| now != start) } else { None }))
            };
            let Some((same, other)) = nearest_flip(from, &self.probes(&cell, &scale, from), &flipped)? else {
                return Ok(false);
            };
            self.levers.borrow_mut().known.insert(Lever::Cell(cell.id));
            let (end, across) = if start == goal.want { (same, other) } else { (other, same) };
            self.keep_if(|| Ok((end == from || put(end)?) && (goal.accept)(self.writes_of(|| put(across))?)?))
        })
    }

    fn cell_moves(&self, rows: &[Found]) -> Vec<(Lever, Move)> {
        let mut moves = Vec::new();
        for cell in self.open_cells(rows) {
            let mut choices = self.choices(&cell);
            choices.shuffle(&mut *self.rng.borrow_mut());
            moves.extend(choices.into_iter().map(|value| (Lever::Cell(cell.id), Move::Set(cell.set(value)))));
        }
        moves
    }

    fn moves(&self, rows: &[Found]) -> Result<Vec<(Lever, Move)>> {
        let (schema, mut moves) = (&self.db.world.schema, self.cell_moves(rows));
        for &table in self.judged.tables.iter().filter(|&&table| self.lore.shows_rows(schema, table, self.judged)) {
            if self.may_pull(Lever::Remove(table)) {
                let own: Vec<_> = rows.iter().filter(|row| row.table == table).cloned().collect();
                // The closest row is most often the very one that the request is about, so it goes last, and then first.
                let closest_last = own.iter().cycle().skip(1).take(own.len()).cloned().collect();
                moves.extend([closest_last, own].map(|order| (Lever::Remove(table), Move::Remove(order))));
            }
            let adds_here =
                |levers: &BTreeSet<Lever>| levers.iter().any(|lever| matches!(lever, Lever::Add(t, _) if *t == table));
            if self.effort > Effort::Known
                || adds_here(&self.levers.borrow().known)
                || adds_here(&self.levers.borrow().openers)
            {
                let moulds = self.moulds(table, rows)?.into_iter();
                moves.extend(moulds.map(|mould| (Lever::Add(table, mould.ties()), Move::Add(mould))));
            }
        }
        Ok(moves)
    }

    /// Makes a move's `n`-th step. False where it has no more.
    fn step(&self, change: &Move, n: usize) -> Result<bool> {
        let aggregates = |function| self.judged.aggregates.contains(&function);
        let limit =
            || self.judged.constants.iter().filter_map(Value::as_i64).filter(|limit| *limit <= MAX_COPIES).max();
        let most = match (aggregates("count"), self.judged.aggregates.is_empty()) {
            (true, _) => limit().unwrap_or(0).max(FEW_COPIES) + 1,
            (false, false) => FEW_COPIES,
            (false, true) => 1,
        };
        match change {
            Move::Set(edit) => Ok(n == 0 && self.make(edit.clone())?),
            Move::Remove(rows) => rows.get(n).filter(|_| n < 3 || most > 1).map_or(Ok(false), |row| self.remove(row)),
            Move::Add(mould) => Ok((n as i64) < most && self.cast(mould)?),
        }
    }

    /// Steps until the answer flips, and stops on the wanted side of that step.
    fn step_across(&self, goal: &Goal, (lever, change): &(Lever, Move), start: bool, then_slide: bool) -> Result<bool> {
        self.keep_if(|| {
            for n in (0..).take_while(|_| self.budget.get() > 0) {
                let (mark, mut flipped, mut settled, mut writes) = (self.db.written(), None, false, Patch::new());
                self.keep_if(|| {
                    flipped = if self.step(change, n)? { self.ask(goal)?.map(|now| now != start) } else { None };
                    if flipped == Some(true) {
                        self.levers.borrow_mut().known.insert(*lever);
                        writes = self.db.writes_since(mark);
                        // A row that tips a sum over leaves an amount to be slid back to the edge.
                        settled = then_slide && start != goal.want && self.slide(goal, &self.rows()?, !start)?;
                    }
                    Ok(flipped == Some(false) || flipped == Some(true) && start != goal.want)
                })?;
                match flipped {
                    Some(false) => {}
                    Some(true) => {
                        return Ok(settled || (goal.accept)(if start == goal.want { writes } else { undoing(writes) })?);
                    }
                    None => break,
                }
            }
            Ok(false)
        })
    }

    fn ask(&self, goal: &Goal) -> Result<Option<bool>> {
        let Some(left) = self.budget.get().checked_sub(1) else { return Ok(None) };
        self.budget.set(left);
        (goal.ask)()
    }

    pub(super) fn make(&self, edit: Edit) -> Result<bool> {
        let made = edit.apply(self.db)?;
        self.edits.borrow_mut().extend(made.then_some(edit));
        Ok(made)
    }

    fn writes_of(&self, work: impl FnOnce() -> Result<bool>) -> Result<Patch> {
        let mark = self.db.written();
        self.undone(|| work().map(|_| self.db.writes_since(mark)))
    }

    fn undone<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.db.keep_edits_if(self.edits, work, |_| false)
    }

    fn keep_if(&self, work: impl FnOnce() -> Result<bool>) -> Result<bool> {
        self.db.keep_edits_if(self.edits, work, |kept| *kept)
    }

    pub(super) fn keep_if_some<T>(&self, work: impl FnOnce() -> Result<Option<T>>) -> Result<Option<T>> {
        self.db.keep_edits_if(self.edits, work, Option::is_some)
    }
}

impl Db<'_> {
    /// `keep_if`, with a list of edits that is kept in step.
    pub fn keep_edits_if<T>(
        &self,
        edits: &RefCell<Vec<Edit>>,
        work: impl FnOnce() -> Result<T>,
        keep: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let before = edits.borrow().len();
        let outcome = self.keep_if(work, &keep);
        if !outcome.as_ref().is_ok_and(keep) {
            edits.borrow_mut().truncate(before);
        }
        outcome
    }
}

fn undoing(writes: Patch) -> Patch {
    writes.into_iter().rev().map(|write| RowWrite { table: write.table, old: write.new, new: write.old }).collect()
}

fn any<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}
