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
use crate::types::{Delivery, Goal, Message, ModelError, Plan, PlanCursor, PlanStep};
use scripted::whole_goal;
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
            } else {
                let since_asked = messages_since_step_began(messages, step);
                if let Some(withdrawal) = scripted::withdrawal(plan, step, since_asked) {
                    return Ok(withdrawal);
                }
                if let Some(text) = scripted::follow_up(&whole_goal(plan, step, goal), since_asked) {
                    return Ok(UserAction::say(text, PlanCursor { step: Some(step), ..PlanCursor::default() }));
                }
                next_step += usize::from(goal.delivery == Delivery::WithNext);
            }
        }
        self.begin_step(plan, next_step, messages, trial).await
    }

    /// A model that opens with a request gives its details in its own words, and needs no introduction.
    /// Where the script plays some request, the agent must have those details by then.
    fn opens_with_introduction(&self, plan: &Plan) -> bool {
        match plan.steps.first() {
            None => false,
            Some(PlanStep::Ask(_)) if plan.goals().all(|(_, goal)| self.model_for(goal).is_some()) => false,
            Some(_) => !plan.identity.is_empty(),
        }
    }

    fn model_for(&self, goal: &Goal) -> Option<&Model> {
        match self {
            Self::Model(model) if !goal.is_scripted => Some(model),
            _ => None,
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
            let cursor = PlanCursor { step: Some(index), new_session, ..PlanCursor::default() };
            match step {
                PlanStep::NewSession => new_session = true,
                PlanStep::Say(text) => return Ok(UserAction::say(text.clone(), cursor)),
                PlanStep::Ask(goal) => {
                    let Some(model) = self.model_for(goal) else {
                        return Ok(UserAction::say(whole_goal(plan, index, goal).ask.clone(), cursor));
                    };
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
