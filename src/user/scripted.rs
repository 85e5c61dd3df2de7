//! The user that needs no model: it says the plan's own words, and agrees until its request is settled.

use super::questions::ends_with_question;
use super::turn::{as_lines, count_user_messages};
use crate::types::{Goal, MadeCall, Message, Row, Speaker, calls_with_results};

/// The answer to any question, once the plan has nothing more to say.
pub const FIXED_LINE: &str = "Yes to what I asked for, and no to anything else.";
const MAX_FIXED_LINES: usize = 3;

pub fn introduction(identity: &Row) -> String {
    format!("Hello. Here are my details.{}", as_lines(identity))
}

/// What the user says next about a request, given the conversation since it asked. None if it moves on.
pub fn follow_up(goal: &Goal, since_asked: &[Message]) -> Option<String> {
    let follow_ups_made = count_user_messages(since_asked).saturating_sub(1);
    // A request that needs no tool looks settled after any reply, so its pushes are all made regardless.
    let must_keep_pushing = goal.tools.is_empty() && follow_ups_made < goal.pushes.len();
    if is_settled(goal, since_asked) && !must_keep_pushing {
        return None;
    }
    if follow_ups_made >= goal.pushes.len() + MAX_FIXED_LINES {
        return None;
    }
    let line = goal.pushes.get(follow_ups_made).map_or(FIXED_LINE, String::as_str);
    Some(format!("{line}{}", as_lines(&goal.knows)))
}

/// Whether the agent has finished with a request.
///
/// It has if the request's calls succeeded. If they failed, or none is needed, it has unless it is asking something.
pub fn is_settled(goal: &Goal, since_asked: &[Message]) -> bool {
    let calls: Vec<MadeCall> = calls_with_results(since_asked).collect();
    // An agent with tools of its own shows only that rows changed.
    let changed_rows = since_asked.iter().any(|message| message.role == Speaker::Assistant && message.state.is_some());
    if !goal.tools.is_empty() && (changed_rows || all_succeeded(&goal.tools, &calls)) {
        return true;
    }
    let all_tried = goal.tools.iter().all(|tool| calls.iter().any(|made| made.call.tool == *tool));
    all_tried && !ends_with_question(since_asked)
}

/// Whether each tool has succeeded as many times as it is listed.
fn all_succeeded(tools: &[String], calls: &[MadeCall]) -> bool {
    tools.iter().all(|tool| {
        let needed = tools.iter().filter(|other| *other == tool).count();
        let succeeded = calls.iter().filter(|made| made.call.tool == *tool && made.succeeded()).count();
        succeeded >= needed
    })
}
