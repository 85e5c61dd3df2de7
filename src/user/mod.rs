//! The simulated user. It is given a `Plan`, which has no place for a ruling, a policy or a check.
//!
//! It keeps no state. What it says next follows from the plan and the conversation, so a resumed trial goes on as it
//! would have.

mod cues;
mod improvise;
mod progress;
mod scripted;
mod turn;

use crate::llm::Model;
use crate::types::{Goal, Message, ModelError, Plan, PlanCursor, PlanStep};
use turn::{consecutive_goals, messages_since_step_began};

pub use progress::{RequestProgress, invented_value, progress};
pub use scripted::{FIXED_LINE, agreement, introduction};
pub use turn::UserAction;

/// Who plays the user.
#[derive(Clone)]
pub enum User {
    /// Says the plan's own words.
    Scripted,
    /// Puts the plan's requests in its own words.
    Model(Model),
}

impl User {
    /// What the user does next, given the conversation so far.
    pub async fn next(&self, plan: &Plan, messages: &[Message], trial: u32) -> Result<UserAction, ModelError> {
        let last_cursor = messages.iter().rev().find_map(|message| message.cursor);
        if last_cursor.is_none() && self.opens_with_introduction(plan) {
            return Ok(UserAction::say(introduction(&plan.identity), PlanCursor::default()));
        }
        let Some(PlanCursor { step: Some(step), improvised, done, .. }) = last_cursor else {
            return self.begin_step(plan, 0, messages, trial).await;
        };
        let mut next_step = step + 1;
        if let Some(PlanStep::Ask(goal)) = plan.steps.get(step) {
            if improvised && let Self::Model(model) = self {
                if !done && let Some(next) = improvise::next_message(model, plan, step, messages, trial).await? {
                    return Ok(next);
                }
                next_step = step + consecutive_goals(plan, step).len();
            } else if let Some(text) = scripted::follow_up(goal, messages_since_step_began(messages, step)) {
                return Ok(UserAction::say(text, PlanCursor { step: Some(step), ..PlanCursor::default() }));
            }
        }
        self.begin_step(plan, next_step, messages, trial).await
    }

    /// A model that opens with a request gives its details in its own words, and needs no introduction.
    fn opens_with_introduction(&self, plan: &Plan) -> bool {
        match plan.steps.first() {
            None => false,
            Some(PlanStep::Ask(_)) if matches!(self, Self::Model(_)) => false,
            Some(_) => !plan.identity.is_empty(),
        }
    }

    /// The first message of the first step, from `start` on, in which the user speaks.
    async fn begin_step(
        &self,
        plan: &Plan,
        start: usize,
        messages: &[Message],
        trial: u32,
    ) -> Result<UserAction, ModelError> {
        let mut new_session = false;
        for (index, step) in plan.steps.iter().enumerate().skip(start) {
            match (step, self) {
                (PlanStep::NewSession, _) => new_session = true,
                (PlanStep::Say(text), _) | (PlanStep::Ask(Goal { ask: text, .. }), Self::Scripted) => {
                    let cursor = PlanCursor { step: Some(index), new_session, ..PlanCursor::default() };
                    return Ok(UserAction::say(text.clone(), cursor));
                }
                (PlanStep::Ask(_), Self::Model(model)) => {
                    let improvised = improvise::next_message(model, plan, index, messages, trial).await?;
                    let mut next = improvised.unwrap_or(UserAction::Leave);
                    if let UserAction::Say(Message { cursor: Some(cursor), .. }) = &mut next {
                        cursor.new_session = new_session;
                    }
                    return Ok(next);
                }
            }
        }
        Ok(UserAction::Leave)
    }
}
