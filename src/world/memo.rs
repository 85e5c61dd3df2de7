//! Remembers the answers to questions about a state of the database, since drawing events asks the same ones often.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;

use super::db::Db;
use crate::types::RowWrite;

const MAX_ANSWERS: usize = 8192;

/// One connection's answers, by a hash of the question and the state. It is emptied when it is full.
#[derive(Default)]
pub struct Memo(RefCell<HashMap<u64, Box<dyn Any + Send>>>);

impl Db<'_> {
    /// What `answer` gives. It must write nothing, and depend only on `question`, the clock and the tables that `reads` picks.
    pub fn remembered<T: Any + Clone + Send>(
        &self,
        question: impl Hash,
        reads: impl Fn(&str) -> bool,
        answer: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut hasher = DefaultHasher::new();
        (TypeId::of::<T>(), question, self.connection.time()).hash(&mut hasher);
        self.for_each_write(|RowWrite { table, old, new }| {
            if reads(table) {
                (table, old, new).hash(&mut hasher);
            }
        });
        let key = hasher.finish();

        let answers = &self.connection.memo.0;
        if let Some(known) = answers.borrow().get(&key).and_then(|known| known.downcast_ref::<T>()) {
            return Ok(known.clone());
        }
        let found = answer()?;
        let mut answers = answers.borrow_mut();
        if answers.len() == MAX_ANSWERS {
            answers.clear();
        }
        answers.insert(key, Box::new(found.clone()));
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use crate::pack::{DatabaseSource, Pack, Script};
    use crate::world::World;

    #[test]
    fn an_answer_is_kept_until_a_table_that_it_reads_changes() {
        let script = Script { name: "seed.sql".into(), sql: "CREATE TABLE read (a); CREATE TABLE other (a)".into() };
        let world = World::new(Pack { database: Some(DatabaseSource::Script(script)), ..Pack::default() }).unwrap();
        let answers = world.with(&[], |db| {
            let ask = |answer: u8| db.remembered("question", |table| table == "read", || Ok(answer));
            let first = ask(1)?;
            db.execute("INSERT INTO other VALUES (1)")?;
            let after_other = ask(2)?;
            let after_own = db.dry_run(|| db.execute("INSERT INTO read VALUES (1)").and_then(|()| ask(3)))?;
            Ok([first, after_other, after_own, ask(4)?])
        });
        assert_eq!(answers.unwrap(), [1, 1, 3, 1]);
    }
}
