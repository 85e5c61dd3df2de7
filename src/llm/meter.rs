//! What each role has used, and whether the budget allows another call.

use std::sync::Mutex;
use std::time::Duration;

use super::price;
use crate::lock::locked;
use crate::types::{Budget, ChatReply, ModelError, Role, Spend, Usage};

/// A server could name a new model in every reply.
const MAX_MODEL_NAMES: usize = 16;

pub struct Meter {
    budget: Option<Budget>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    process: Spend,
    untaken: Spend,
    /// Every role's, earlier processes' too.
    run: Usage,
    /// A role that has had a reply of unknown cost.
    unpriced: Option<Role>,
}

impl Books {
    fn enter(&mut self, role: Role, change: impl Fn(&mut Usage)) {
        [&mut self.process[role], &mut self.untaken[role], &mut self.run].into_iter().for_each(change);
    }
}

impl Meter {
    pub fn new(budget: Option<Budget>) -> Self {
        Self { budget, books: Mutex::default() }
    }

    /// Counts a request that is about to be sent, if the budget allows it.
    pub fn admit(&self, role: Role) -> Result<(), ModelError> {
        self.can_count()?;
        let mut books = locked(&self.books);
        let run = &books.run;
        let spent = match self.budget {
            Some(Budget::Calls(most)) if run.calls >= most => format!("{most} calls"),
            Some(Budget::Tokens(most)) if run.tokens_in.saturating_add(run.tokens_out) >= most => {
                format!("{most} tokens")
            }
            Some(Budget::Dollars(most)) if run.dollars.unwrap_or(0.0) >= most => format!("${most}"),
            _ => {
                books.enter(role, |usage| usage.calls += 1);
                return Ok(());
            }
        };
        Err(ModelError::OverBudget(format!("the budget of {spent} is spent. Resume with a larger --budget")))
    }

    /// Fails once it is known that a budget in dollars cannot be kept.
    pub fn can_count(&self) -> Result<(), ModelError> {
        match self.budget {
            Some(Budget::Dollars(_)) => {
                locked(&self.books).unpriced.map_or(Ok(()), |role| Err(ModelError::Fatal(price::how_to_give(role))))
            }
            _ => Ok(()),
        }
    }

    pub fn count_wait(&self, role: Role, waited: Duration) {
        let millis = (waited.as_secs_f64() * 1e3).round() as u64;
        locked(&self.books).enter(role, |usage| usage.millis += millis);
    }

    pub fn count_reply(&self, role: Role, reply: &ChatReply, dollars: Option<f64>) {
        let mut books = locked(&self.books);
        if dollars.is_none() {
            books.unpriced = Some(role);
        }
        books.enter(role, |usage| {
            usage.add(&Usage { tokens_in: reply.tokens_in, tokens_out: reply.tokens_out, dollars, ..Usage::default() });
            note_model(usage, reply.served_by.as_deref());
        });
    }

    pub fn count_hit(&self, role: Role, served_by: Option<&str>) {
        locked(&self.books).enter(role, |usage| {
            usage.cache_hits += 1;
            note_model(usage, served_by);
        });
    }

    pub fn count_earlier(&self, spend: &Spend) {
        locked(&self.books).run.add(&spend.total());
    }

    pub fn spent(&self) -> Spend {
        locked(&self.books).process.clone()
    }

    pub fn take_spent(&self) -> Spend {
        std::mem::take(&mut locked(&self.books).untaken)
    }
}

fn note_model(usage: &mut Usage, name: Option<&str>) {
    let is_new = |name: &&str| usage.served_by.len() < MAX_MODEL_NAMES && !usage.served_by.contains(*name);
    if let Some(name) = name.filter(is_new) {
        usage.served_by.insert(name.to_owned());
    }
}
