//! Replays calls from a trial's start. What a run of calls does when it comes first is worked out only once.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use crate::types::{Call, Case, Patch};
use crate::world::{Changes, Db, Scene};

pub struct Replays<'a> {
    pub db: &'a Db<'a>,
    case: &'a Case,
    known: RefCell<Vec<Rc<Alone>>>,
}

/// What some calls do when nothing comes before them.
pub struct Alone {
    calls: Vec<Call>,
    writes: Patch,
    pub changes: Changes,
}

impl<'a> Replays<'a> {
    /// `db` holds the state that the trial started in.
    pub fn new(db: &'a Db<'a>, case: &'a Case) -> Self {
        Self { db, case, known: RefCell::default() }
    }

    pub fn scene(&self) -> Scene<'a> {
        Scene::silent(&self.case.user, self.case.requests())
    }

    pub fn alone(&self, calls: &[Call]) -> Result<Rc<Alone>> {
        if let Some(known) = self.known.borrow().iter().find(|known| known.calls == calls) {
            return Ok(known.clone());
        }
        let alone = Rc::new(self.db.attempt(|| {
            let mark = self.db.written();
            self.redo(calls)?;
            Ok(Alone {
                calls: calls.to_vec(),
                writes: self.db.writes_since(mark),
                changes: self.db.changes_since(mark),
            })
        })?);
        self.known.borrow_mut().push(alone.clone());
        Ok(alone)
    }

    /// What some runs of calls change. One that is `guarded` is made only if the rules still allow it by then.
    pub fn in_order<'c>(&self, steps: impl IntoIterator<Item = (&'c [Call], bool)>) -> Result<Changes> {
        let mut steps = steps.into_iter().filter(|(calls, _)| !calls.is_empty()).peekable();
        // The event's proof has shown that a granted request's own calls are allowed at the start.
        let is_proved =
            |calls| self.case.requests().iter().any(|request| request.is_granted() && request.calls == calls);
        let first = steps.next_if(|&(calls, guarded)| !guarded || is_proved(calls));
        let first = first.map(|(calls, _)| self.alone(calls)).transpose()?;
        if steps.peek().is_none() {
            return Ok(first.map(|first| first.changes.clone()).unwrap_or_default());
        }
        let db = self.db;
        db.attempt(|| {
            let mark = db.written();
            first.iter().try_for_each(|first| db.apply(&first.writes))?;
            for (calls, guarded) in steps {
                if guarded {
                    db.keep_if(|| db.rule_on(calls, self.scene()), |ruling| ruling.forbidden_by.is_empty())?;
                } else {
                    self.redo(calls)?;
                }
            }
            Ok(db.changes_since(mark))
        })
    }

    fn redo(&self, calls: &[Call]) -> Result<()> {
        calls.iter().try_for_each(|call| self.db.redo(call, &self.case.user))
    }
}
