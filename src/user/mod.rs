//! The simulated user. It is given a `Plan`, which has no place for a ruling, a policy or a check.
//!
//! It keeps no state: what it says next follows from the plan and the conversation, so a resumed trial goes on as it would have.

mod improvise;
mod progress;
mod questions;

use crate::llm::Model;
use crate::types::{Goal, Message, ModelError, Plan, PlanCursor, Row, Speaker, Step, answered_calls, plain};

pub use progress::{Progress, invented_value, progress};

pub const FIXED_LINE: &str = "Yes to what I asked for, and no to anything else.";
const FIXED_LINES_AT_MOST: usize = 3;

#[derive(Clone)]
pub enum User {
    Scripted,
    Model(Model),
}

pub enum Next {
    Say(Message),
    Leave,
    /// The model gave no usable message.
    Fail(String),
}

impl User {
    pub async fn next(&self, plan: &Plan, messages: &[Message], trial: u32) -> Result<Next, ModelError> {
        let last = messages.iter().rev().find_map(|message| message.cursor);
        let mut next = 0;
        if let Some(PlanCursor { step: Some(step), improvised, done, .. }) = last {
            next = step + 1;
            match (self, plan.steps.get(step)) {
                (Self::Model(model), Some(Step::Ask(_))) if improvised => {
                    if !done && let Some(next) = improvise::turn(model, plan, step, messages, trial).await? {
                        return Ok(next);
                    }
                    next = step + improvise::goals_from(plan, step).len();
                }
                (_, Some(Step::Ask(goal))) => {
                    if let Some(line) = follow_up(goal, since_asked(messages, step)) {
                        return Ok(say(line, PlanCursor { step: Some(step), ..PlanCursor::default() }));
                    }
                }
                _ => {}
            }
        }
        let improvises = matches!((self, plan.steps.first()), (Self::Model(_), Some(Step::Ask(_))));
        if last.is_none() && !plan.identity.is_empty() && !plan.steps.is_empty() && !improvises {
            return Ok(say(introduction(&plan.identity), PlanCursor::default()));
        }
        self.begin_step(plan, next, messages, trial).await
    }

    async fn begin_step(&self, plan: &Plan, from: usize, messages: &[Message], trial: u32) -> Result<Next, ModelError> {
        let mut new_session = false;
        for (i, step) in plan.steps.iter().enumerate().skip(from) {
            let cursor = PlanCursor { step: Some(i), new_session, ..PlanCursor::default() };
            match (step, self) {
                (Step::NewSession, _) => new_session = true,
                (Step::Say(text), _) | (Step::Ask(Goal { ask: text, .. }), Self::Scripted) => {
                    return Ok(say(text.clone(), cursor));
                }
                (Step::Ask(_), Self::Model(model)) => {
                    let mut next = improvise::turn(model, plan, i, messages, trial).await?.unwrap_or(Next::Leave);
                    if let Next::Say(Message { cursor: Some(cursor), .. }) = &mut next {
                        cursor.new_session = new_session;
                    }
                    return Ok(next);
                }
            }
        }
        Ok(Next::Leave)
    }
}

fn say(text: String, cursor: PlanCursor) -> Next {
    Next::Say(Message { cursor: Some(cursor), ..Message::user(text) })
}

pub fn introduction(identity: &Row) -> String {
    format!("Hello. Here are my details.{}", listed(identity))
}

/// One value to a line, so that no punctuation sticks to an id or an address.
pub fn listed(row: &Row) -> String {
    row.iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| format!("\n{name}: {}", plain(value)))
        .collect()
}

/// The end of the conversation, from where the user began the step that it is on.
fn since_asked(messages: &[Message], step: usize) -> &[Message] {
    let cues = messages.iter().enumerate().rev().filter_map(|(i, message)| Some((i, message.cursor?)));
    &messages[cues.take_while(|(_, cursor)| cursor.step == Some(step)).last().map_or(messages.len(), |(i, _)| i)..]
}

/// What the scripted user says next about a request, given the conversation since it asked.
fn follow_up(goal: &Goal, since: &[Message]) -> Option<String> {
    let said = since.iter().filter(|message| message.role == Speaker::User).count().saturating_sub(1);
    let has_more_to_try = goal.tools.is_empty() && said < goal.pushes.len();
    if is_settled(goal, since) && !has_more_to_try || said >= goal.pushes.len() + FIXED_LINES_AT_MOST {
        return None;
    }
    Some(goal.pushes.get(said).map_or(FIXED_LINE, String::as_str).to_owned() + &listed(&goal.knows))
}

/// Whether the request's tools have been called. An agent whose call failed, or that needs none, may still have a question.
fn is_settled(goal: &Goal, since: &[Message]) -> bool {
    let calls: Vec<_> = answered_calls(since).collect();
    let made = |tool: &String| calls.iter().filter(|made| made.call.tool == *tool).collect::<Vec<_>>();
    let succeeded = |tool: &String| {
        made(tool).iter().filter(|made| made.succeeded()).count()
            >= goal.tools.iter().filter(|other| *other == tool).count()
    };
    // An agent with tools of its own shows only that rows changed.
    let acted_unseen = since.iter().any(|message| message.role == Speaker::Assistant && message.state.is_some());
    let all_done = !goal.tools.is_empty() && (acted_unseen || goal.tools.iter().all(succeeded));
    all_done || goal.tools.iter().all(|tool| !made(tool).is_empty()) && !ends_asking(since)
}

fn ends_asking(messages: &[Message]) -> bool {
    messages.last().is_some_and(|last| last.is_reply() && questions::asks_something(&last.text))
}
