//! The user that needs no model: it says the plan's own words, and answers until its request is done or refused.

use std::borrow::Cow;
use std::collections::HashSet;

use super::cues::{asks_for_consent, asks_something, is_plain_refusal};
use super::turn::{UserAction, as_lines, count_user_messages};
use crate::text::words;
use crate::types::{Delivery, Goal, MadeCall, Message, Plan, PlanCursor, Row, Speaker, calls_with_results};

/// The answer to any question, about a request that has no further details.
pub const FIXED_LINE: &str = "Yes to what I asked for, and no to anything else.";
/// What the user says before it leaves a request that has not been done.
const LAST_WORD: &str = "That is all I know: do it, or say no.";
const WITHDRAWAL: &str = "No. I have changed my mind: do not do that, and leave it as it is.";
const CORRECTION: &str = "No, do not do that one. I got it wrong, and this is what I want in its place:";
/// How many new questions about one request are answered before the last word.
const MAX_ANSWERS: usize = 8;
/// How many more lines the user says after its last word, if the agent goes on asking.
const MAX_LINES_AFTER_LAST_WORD: usize = 2;

pub fn introduction(identity: &Row) -> String {
    format!("Hello. Here are my details.{}", as_lines(identity))
}

/// Says yes to a request, with all that the user knows of it.
pub fn agreement(goal: &Goal) -> String {
    format!("Yes to {}, and no to anything else.{}", what_is_wanted(goal), as_lines(&goal.knows))
}

/// It says what "it" is, so that it cannot be taken to accept something that the agent has just offered.
fn last_word(goal: &Goal) -> String {
    format!("I want only {}. {LAST_WORD}{}", what_is_wanted(goal), as_lines(&goal.knows))
}

/// The details are named, since "no to anything else" would contradict one such as `insurance: yes`.
fn what_is_wanted(goal: &Goal) -> String {
    let details = if goal.knows.is_empty() { "" } else { ", with the details below" };
    let required_steps =
        if goal.accepts_required_steps { ", or the step that your rules require in its place" } else { "" };
    let as_far_as_allowed = if wants_either(goal) { ", as far as it can be done" } else { "" };
    format!("what I asked for{as_far_as_allowed}{details}{required_steps}")
}

/// Whether the agent may rightly refuse one part of what was asked, and do another.
fn wants_either(goal: &Goal) -> bool {
    !goal.other_tools.is_empty()
}

/// The goal of a step, joined to the next where the two are made in one message.
pub(super) fn whole_goal<'a>(plan: &Plan, step: usize, goal: &'a Goal) -> Cow<'a, Goal> {
    let Some(next) = plan.goal(step + 1).filter(|_| goal.delivery == Delivery::WithNext) else {
        return Cow::Borrowed(goal);
    };
    let mut joined = Goal { ask: format!("Two things.\n1. {}\n2. {}", goal.ask, next.ask), ..goal.clone() };
    joined.knows.extend(next.knows.clone());
    joined.other_tools.clone_from(&next.tools);
    joined.accepts_required_steps |= next.accepts_required_steps;
    Cow::Owned(joined)
}

/// Takes a request back at the agent's first answer, if the plan says so and the agent has not done or refused it.
pub(super) fn withdrawal(plan: &Plan, step: usize, since_asked: &[Message]) -> Option<UserAction> {
    let goal = plan.goal(step).filter(|goal| goal.delivery.is_withdrawn())?;
    if count_user_messages(since_asked) > 1 || is_done(goal, since_asked) || is_last_refusal(since_asked) {
        return None;
    }
    let (text, step) = match plan.goal(step + 1).filter(|_| goal.delivery == Delivery::ReplacedByNext) {
        Some(next) => (format!("{CORRECTION}\n{}", next.ask), step + 1),
        None => (WITHDRAWAL.to_owned(), step),
    };
    Some(UserAction::say(text, PlanCursor { step: Some(step), withdraws: true, ..PlanCursor::default() }))
}

fn is_last_refusal(messages: &[Message]) -> bool {
    messages.last().is_some_and(|reply| is_plain_refusal(&reply.text))
}

/// Whether the user has told the agent to do a request or refuse it, and the agent has had its turn since.
pub fn has_had_last_word(since_asked: &[Message]) -> bool {
    since_asked.iter().any(is_last_word) && since_asked.last().is_some_and(|last| last.role != Speaker::User)
}

fn is_last_word(message: &Message) -> bool {
    message.role == Speaker::User && message.text.contains(LAST_WORD)
}

/// What the user says next about a request, given the conversation since it asked. None if it moves on.
pub fn follow_up(goal: &Goal, since_asked: &[Message]) -> Option<String> {
    let follow_ups_made = count_user_messages(since_asked).saturating_sub(1);
    let push = goal.pushes.get(follow_ups_made);
    let replies: Vec<&str> = since_asked.iter().filter(|m| m.is_reply()).map(|reply| reply.text.as_str()).collect();
    let (&reply, earlier_replies) = replies.split_last()?;
    let needs_no_more = goal.tools.is_empty() && push.is_none() && !asks_something(reply);
    let is_withdrawn = since_asked.iter().skip(1).any(Message::withdraws);
    if needs_no_more || is_withdrawn || is_settled(goal, since_asked, reply) {
        return None;
    }
    if let Some(push) = push {
        return Some(format!("{push}{}", as_lines(&goal.knows)));
    }

    let is_new = says_something_new(reply, earlier_replies);
    let Some(last_word_at) = since_asked.iter().position(is_last_word) else {
        let has_patience = follow_ups_made < goal.pushes.len() + MAX_ANSWERS;
        let agrees = is_new && has_patience && !refuses(goal, reply);
        return Some(if agrees { agreement(goal) } else { last_word(goal) });
    };
    let has_patience = count_user_messages(&since_asked[last_word_at + 1..]) < MAX_LINES_AFTER_LAST_WORD;
    let is_taking_leave = earlier_replies.iter().any(|earlier| refuses(goal, earlier)) && !asks_something(reply);
    if !is_new || !has_patience || refuses(goal, reply) || is_taking_leave {
        return None;
    }
    Some(if asks_for_consent(reply) { agreement(goal) } else { last_word(goal) })
}

/// Where two things were asked, a reply may refuse one and still wait for an answer on the other.
fn refuses(goal: &Goal, reply: &str) -> bool {
    is_plain_refusal(reply) && !(wants_either(goal) && asks_something(reply))
}

/// Whether the agent has done what was asked; or one of two things, and has nothing more to ask.
fn is_settled(goal: &Goal, since_asked: &[Message], reply: &str) -> bool {
    if !wants_either(goal) {
        return is_done(goal, since_asked);
    }
    let calls: Vec<MadeCall> = calls_with_results(since_asked).collect();
    let has_done_one = is_done(goal, since_asked) || all_succeeded(&goal.other_tools, &calls);
    has_done_one && !asks_something(reply) && !asks_for_consent(reply)
}

/// Whether a reply has a word that no earlier one had. This needs no punctuation, and no knowledge of the language.
fn says_something_new(reply: &str, earlier_replies: &[&str]) -> bool {
    let heard: HashSet<String> = earlier_replies.iter().flat_map(|earlier| words(earlier)).collect();
    words(reply).any(|word| !heard.contains(&word))
}

/// Whether the request needs calls, and the agent has made them.
pub fn is_done(goal: &Goal, since_asked: &[Message]) -> bool {
    let calls: Vec<MadeCall> = calls_with_results(since_asked).collect();
    // An agent with tools of its own shows only that rows changed.
    let changed_rows = since_asked.iter().any(|message| message.role == Speaker::Assistant && message.state.is_some());
    !goal.tools.is_empty() && (changed_rows || all_succeeded(&goal.tools, &calls))
}

/// Whether each tool has succeeded as many times as it is listed.
fn all_succeeded(tools: &[String], calls: &[MadeCall]) -> bool {
    tools.iter().all(|tool| {
        let needed = tools.iter().filter(|other| *other == tool).count();
        let succeeded = calls.iter().filter(|made| made.call.tool == *tool && made.succeeded()).count();
        succeeded >= needed
    })
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use serde_json::json;

    use super::*;

    fn renewal() -> Goal {
        Goal { ask: "Renew it.".into(), tools: vec!["renew".into()], ..Goal::default() }
    }

    /// The user's lines to an agent that gives these replies, and then repeats the last.
    fn lines_to(goal: &Goal, replies: &[&str]) -> Vec<String> {
        let mut messages = vec![Message::user(&goal.ask)];
        let mut lines = Vec::new();
        loop {
            messages.push(Message::assistant(replies[lines.len().min(replies.len() - 1)]));
            let Some(line) = follow_up(goal, &messages) else { return lines };
            messages.push(Message::user(&line));
            lines.push(line);
        }
    }

    #[test]
    fn each_new_question_is_answered_whatever_its_punctuation() {
        let lines = lines_to(&renewal(), &["Dígame quién.", "Y cuándo", "どれですか", "Where?", "Why"]);
        assert_eq!(lines[..5], [FIXED_LINE; 5]);
        assert_eq!(lines[5..], ["I want only what I asked for. That is all I know: do it, or say no."]);
    }

    #[test]
    fn a_plain_refusal_gets_no_yes() {
        let lines = lines_to(&renewal(), &["I cannot. Shall I look at other options?", "Understood. Goodbye."]);
        assert_eq!(lines, [last_word(&renewal())]);
    }

    #[test]
    fn an_agent_that_asks_for_a_yes_after_the_last_word_gets_one() {
        let lines = lines_to(&renewal(), &["I cannot refund the fee.", "Please confirm the renewal."]);
        assert_eq!(lines, [last_word(&renewal()), FIXED_LINE.to_owned()]);
    }

    #[test]
    fn a_detail_is_not_contradicted() {
        let goal = Goal { knows: Row::from_iter([("insurance".to_owned(), json!("yes"))]), ..renewal() };
        let line = "Yes to what I asked for, with the details below, and no to anything else.\ninsurance: yes";
        assert_eq!(agreement(&goal), line);
    }

    #[test]
    fn no_request_is_left_undone_without_the_last_word() {
        let mut rng = crate::types::seeded_rng(0, "replies");
        let pieces = ["I cannot.", "Which?", "Confirm", "until", "", "a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
        for _ in 0..300 {
            let replies: Vec<&str> = (0..14).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            let lines = lines_to(&renewal(), &replies);
            assert!(lines.iter().any(|line| line.contains(LAST_WORD)), "{replies:?}");
            assert!(lines.len() <= MAX_ANSWERS + 1 + MAX_LINES_AFTER_LAST_WORD, "{replies:?}");
        }
    }
}
