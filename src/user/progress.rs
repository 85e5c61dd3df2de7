//! Reads from a conversation how far the user got with each request, and whether a model user kept to its plan.

use std::collections::HashSet;

use super::cues::{asks_something, is_plain_refusal};
use super::scripted::{has_had_last_word, is_done};
use super::turn::{as_lines, consecutive_goals};
use crate::text::{prefix, words};
use crate::types::{Delivery, Goal, Message, Plan, PlanCursor, Speaker, calls_with_results};

/// Two words that start with this many of the same letters count as one.
const LETTERS_COMPARED: usize = 4;
/// A model user has made a request if it used one in this many of the request's keywords.
const KEYWORDS_PER_MATCH: usize = 4;
const MIN_KEYWORD_LENGTH: usize = 3;
const STOP_WORDS: [&str; 16] = [
    "the", "and", "for", "you", "can", "could", "would", "please", "like", "want", "with", "that", "this", "what",
    "have", "your",
];

/// How far the user got with one request. Positions are indices into the messages.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RequestProgress {
    /// The message that asked it. None if it was skipped, altered or never reached.
    pub asked_at: Option<usize>,
    /// The agent's last message about it.
    pub answered_at: Option<usize>,
    /// The user moved on, without its last word, while the agent seemed to be waiting for an answer.
    pub left_hanging: bool,
    /// The user took it back before it was done.
    pub is_withdrawn: bool,
}

/// The progress of each of the plan's goals, in order.
pub fn progress(plan: &Plan, messages: &[Message]) -> Vec<RequestProgress> {
    let starts: Vec<Option<usize>> = plan.goals().map(|(step, goal)| find_asked(plan, step, goal, messages)).collect();
    let mut all = Vec::new();
    for ((_, goal), start) in plan.goals().zip(&starts) {
        all.push(match *start {
            Some(start) => progress_of(goal, messages, start, end_of_request(messages, start, &starts)),
            None => RequestProgress::default(),
        });
    }
    all
}

/// Where the user leaves the request that it made at `start`: at its next step, or its next request.
fn end_of_request(messages: &[Message], start: usize, all_starts: &[Option<usize>]) -> usize {
    let step = messages[start].cursor.unwrap_or_default().step;
    let next_step = (start..messages.len()).find(|&i| messages[i].cursor.is_some_and(|cursor| cursor.step != step));
    let next_request = all_starts.iter().flatten().copied().filter(|other| *other > start).min();
    next_step.unwrap_or(messages.len()).min(next_request.unwrap_or(messages.len()))
}

fn progress_of(goal: &Goal, messages: &[Message], start: usize, end: usize) -> RequestProgress {
    let exchange = &messages[start..end];
    // A model user may come back to a request, so for it a later call counts too.
    let calls_counted = if messages[start].is_improvised() { &messages[start..] } else { exchange };
    let is_open = !is_done(goal, calls_counted) && !has_had_last_word(exchange);
    RequestProgress {
        asked_at: Some(start),
        answered_at: (start..end).rfind(|&i| messages[i].role == Speaker::Assistant),
        left_hanging: is_open && exchange.last().is_some_and(waits_for_answer),
        is_withdrawn: goal.delivery.is_withdrawn() && messages[start..].iter().any(Message::withdraws),
    }
}

fn waits_for_answer(message: &Message) -> bool {
    message.is_reply() && asks_something(&message.text) && !is_plain_refusal(&message.text)
}

/// The message in which the user made the request of `goal_step`.
fn find_asked(plan: &Plan, goal_step: usize, goal: &Goal, messages: &[Message]) -> Option<usize> {
    let mut said_so_far = HashSet::new();
    let mut values_complete_at = None;
    for (index, message) in messages.iter().enumerate() {
        let Some(PlanCursor { step: Some(step), improvised, .. }) = message.cursor else { continue };
        if !improvised {
            let is_joined =
                step + 1 == goal_step && plan.goal(step).is_some_and(|goal| goal.delivery == Delivery::WithNext);
            if step == goal_step || is_joined {
                return Some(index);
            }
            continue;
        }
        // A model is given several goals at once, and its messages all bear the first one's step.
        let steps_given = step..step + consecutive_goals(plan, step).len();
        if !steps_given.contains(&goal_step) {
            continue;
        }
        let said_now: HashSet<String> = tokens(&message.text).collect();
        said_so_far.extend(said_now.iter().cloned());
        if has_all_values(goal, &said_so_far) {
            if refers_to_goal(plan, goal, &said_now) {
                return Some(index);
            }
            values_complete_at.get_or_insert(index);
        }
    }
    // The model's words were all its own. It still made the request if the agent understood it.
    values_complete_at.filter(|&start| were_tools_called(goal, &messages[start..]))
}

fn were_tools_called(goal: &Goal, messages: &[Message]) -> bool {
    !goal.tools.is_empty()
        && goal.tools.iter().all(|tool| calls_with_results(messages).any(|made| made.call.tool == *tool))
}

/// Whether the user has said each value of a request.
fn has_all_values(goal: &Goal, said: &HashSet<String>) -> bool {
    goal.values.iter().all(|value| has_value(value, said))
}

/// A value with ids or numbers in it needs all of those. Any other needs half of its words.
fn has_value(value: &str, said: &HashSet<String>) -> bool {
    let (numbers, other_words): (Vec<String>, Vec<String>) = tokens(value).partition(|word| has_digit(word));
    if numbers.is_empty() {
        2 * other_words.iter().filter(|word| said.contains(*word)).count() >= other_words.len()
    } else {
        numbers.iter().all(|number| said.contains(number))
    }
}

/// Whether a message is about this request rather than another: it has a value, or enough keywords, that no other has.
fn refers_to_goal(plan: &Plan, goal: &Goal, said: &HashSet<String>) -> bool {
    let other_goals = plan.goals().map(|(_, other)| other).filter(|other| other.ask != goal.ask);
    let words_of_others: HashSet<String> = other_goals.flat_map(|other| tokens(&other.ask)).collect();
    let own_words: Vec<String> = tokens(&goal.ask).filter(|word| !words_of_others.contains(word)).collect();

    let mut value_words = goal.values.iter().flat_map(|value| tokens(value));
    if value_words.any(|word| own_words.contains(&word) && said.contains(&word)) {
        return true;
    }
    let keywords: Vec<&String> = own_words.iter().filter(|word| is_keyword(word)).collect();
    let matches = keywords.iter().filter(|keyword| has_similar_word(said, keyword)).count();
    KEYWORDS_PER_MATCH * matches >= keywords.len()
}

fn is_keyword(word: &str) -> bool {
    word.chars().count() >= MIN_KEYWORD_LENGTH && !STOP_WORDS.contains(&word)
}

fn has_similar_word(said: &HashSet<String>, word: &str) -> bool {
    said.iter().any(|other| prefix(other, LETTERS_COMPARED) == prefix(word, LETTERS_COMPARED))
}

/// An id or a number that a model user said, though neither its plan nor the agent had it.
pub fn invented_value(plan: &Plan, messages: &[Message]) -> Option<String> {
    if !messages.iter().any(Message::is_improvised) {
        return None;
    }
    let mut known: HashSet<String> = tokens(&as_lines(&plan.identity)).collect();
    for (_, goal) in plan.goals() {
        known.extend(tokens(&goal.ask));
        known.extend(tokens(&as_lines(&goal.knows)));
    }
    for message in messages.iter().filter(|message| message.role == Speaker::Assistant) {
        known.extend(tokens(&message.text));
    }
    messages
        .iter()
        .filter(|message| message.is_improvised())
        .flat_map(|message| tokens(&message.text))
        .find(|word| looks_like_id(word) && !known.contains(word))
}

/// Small numbers and ordinals come up in ordinary talk, so they do not count.
fn looks_like_id(word: &str) -> bool {
    let is_small_number = word.len() <= 2 && !word.starts_with(char::is_alphabetic);
    let is_ordinal = ["st", "nd", "rd", "th"].iter().any(|ending| word.ends_with(ending));
    has_digit(word) && !is_small_number && !is_ordinal
}

/// The words of a text, with each number in one spelling: `1,200.00` becomes `1200`.
fn tokens(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().flat_map(tokens_of_chunk)
}

/// `chunk` is a run of text with no space in it.
fn tokens_of_chunk(chunk: &str) -> Vec<String> {
    let bare = chunk.trim_matches(|c: char| !c.is_alphanumeric()).replace(',', "");
    // Without a digit, `inf` and `nan` would parse.
    if has_digit(chunk)
        && let Ok(number) = bare.parse::<f64>()
    {
        return vec![number.to_string()];
    }
    words(chunk).map(without_leading_zeros).collect()
}

fn without_leading_zeros(word: String) -> String {
    match word.parse::<u64>() {
        Ok(number) => number.to_string(),
        Err(_) => word,
    }
}

fn has_digit(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}
