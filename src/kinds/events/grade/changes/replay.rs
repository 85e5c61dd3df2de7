//! Replays calls from the state that a trial started in, to see which rows they change.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use crate::types::{Call, Case, Patch};
use crate::world::{Changes, Db, RuleContext};

/// Replays calls, and undoes them afterwards. What a list of calls does when it comes first is worked out only once.
pub struct Replayer<'a> {
    pub db: &'a Db<'a>,
    case: &'a Case,
    cache: RefCell<Vec<Rc<Replay>>>,
}

/// What some calls do when nothing comes before them.
pub struct Replay {
    calls: Vec<Call>,
    writes: Patch,
    pub changes: Changes,
}

/// Calls that are replayed together, such as those of one request.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub calls: &'a [Call],
    /// Leave the batch out if the rules forbid it, given the batches before it.
    pub only_if_allowed: bool,
}

impl<'a> Replayer<'a> {
    /// `db` holds the state that the trial started in.
    pub fn new(db: &'a Db<'a>, case: &'a Case) -> Self {
        Self { db, case, cache: RefCell::default() }
    }

    /// What the rules see during a replay, which has no conversation.
    pub fn scene(&self) -> RuleContext<'a> {
        RuleContext::before_conversation(&self.case.user, self.case.requests())
    }

    pub fn replay_alone(&self, calls: &[Call]) -> Result<Rc<Replay>> {
        if let Some(cached) = self.cache.borrow().iter().find(|cached| cached.calls == calls) {
            return Ok(cached.clone());
        }
        let db = self.db;
        let replay = db.dry_run(|| {
            let mark = db.write_count();
            self.make_calls(calls)?;
            Ok(Replay { calls: calls.to_vec(), writes: db.writes_since(mark), changes: db.changes_since(mark) })
        })?;
        let replay = Rc::new(replay);
        self.cache.borrow_mut().push(replay.clone());
        Ok(replay)
    }

    /// What the batches change, one after another.
    pub fn replay_in_order<'c>(&self, batches: impl IntoIterator<Item = Batch<'c>>) -> Result<Changes> {
        let mut batches = batches.into_iter().filter(|batch| !batch.calls.is_empty()).peekable();
        // The first batch can come from the cache, unless the rules have to be asked about it.
        let mut first = None;
        if let Some(batch) = batches.next_if(|batch| !batch.only_if_allowed || self.is_proved(batch.calls)) {
            first = Some(self.replay_alone(batch.calls)?);
        }
        if batches.peek().is_none() {
            return Ok(first.map(|first| first.changes.clone()).unwrap_or_default());
        }
        let db = self.db;
        db.dry_run(|| {
            let mark = db.write_count();
            if let Some(first) = &first {
                db.apply(&first.writes)?;
            }
            for batch in batches {
                if batch.only_if_allowed {
                    db.keep_if(|| db.rule_on(batch.calls, self.scene()), |ruling| ruling.forbidden_by.is_empty())?;
                } else {
                    self.make_calls(batch.calls)?;
                }
            }
            Ok(db.changes_since(mark))
        })
    }

    /// The event's proof has shown that a granted request's own calls are allowed at the start.
    fn is_proved(&self, calls: &[Call]) -> bool {
        self.case.requests().iter().any(|request| request.is_granted() && request.calls == calls)
    }

    fn make_calls(&self, calls: &[Call]) -> Result<()> {
        for call in calls {
            self.db.call_for_writes(call, &self.case.user)?;
        }
        Ok(())
    }
}
