//! What a user can do on its turn, and what the scripted user and the model both need to take one.

use crate::types::{Goal, Message, Plan, PlanCursor, Row, Speaker, plain_text};

/// What the user does next.
pub enum UserAction {
    Say(Message),
    Leave,
    /// The model gave no usable message.
    Fail(String),
}

impl UserAction {
    pub(super) fn say(text: String, cursor: PlanCursor) -> Self {
        Self::Say(Message { cursor: Some(cursor), ..Message::user(text) })
    }
}

/// Writes each value on a new line, so that no punctuation sticks to an id or an address.
pub fn as_lines(row: &Row) -> String {
    row.iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| format!("\n{name}: {}", plain_text(value)))
        .collect()
}

/// The goals that follow one another from `step` on, up to one that is scripted. A model is given them together.
pub fn consecutive_goals(plan: &Plan, step: usize) -> Vec<&Goal> {
    (step..).map_while(|step| plan.goal(step).filter(|goal| !goal.is_scripted)).collect()
}

/// The end of the conversation, from the user's first message of `step`. It is empty unless the user is on that step.
pub fn messages_since_step_began(messages: &[Message], step: usize) -> &[Message] {
    let mut start = messages.len();
    for (index, message) in messages.iter().enumerate().rev() {
        match message.cursor {
            Some(cursor) if cursor.step == Some(step) => start = index,
            Some(_) => break,
            None => {}
        }
    }
    &messages[start..]
}

pub fn count_user_messages(messages: &[Message]) -> usize {
    messages.iter().filter(|message| message.role == Speaker::User).count()
}
