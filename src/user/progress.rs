//! Reads from a conversation how far the user got with each request.

use std::collections::HashSet;

use super::improvise::goals_from;
use super::{ends_asking, is_settled};
use crate::text::{prefix, words};
use crate::types::{Goal, Message, Plan, Speaker, answered_calls};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Progress {
    /// The message that asked it. None if it was skipped, altered or never reached.
    pub asked_at: Option<usize>,
    /// The agent's last message about it.
    pub answered_at: Option<usize>,
    /// The user moved on while the agent was still asking questions.
    pub left_hanging: bool,
}

/// One for each of the plan's goals.
pub fn progress(plan: &Plan, messages: &[Message]) -> Vec<Progress> {
    let asked: Vec<_> = plan.goals().map(|(step, goal)| asked_at(plan, step, goal, messages)).collect();
    let of = |((_, goal), asked_at): ((usize, &Goal), &Option<usize>)| {
        let Some(from) = *asked_at else { return Progress::default() };
        let cursor = messages[from].cursor.unwrap_or_default();
        let next_step =
            (from..messages.len()).find(|&i| messages[i].cursor.is_some_and(|other| other.step != cursor.step));
        let next_goal = asked.iter().flatten().copied().filter(|other| *other > from).min();
        let until = next_step.into_iter().chain(next_goal).min().unwrap_or(messages.len());
        // A model user may come back to a request, so for it a later call counts too.
        let is_done = is_settled(goal, &messages[from..until])
            || cursor.improvised && !goal.tools.is_empty() && is_settled(goal, &messages[from..]);
        let answered_at = (from..until).rfind(|&i| messages[i].role == Speaker::Assistant);
        Progress { asked_at: Some(from), answered_at, left_hanging: !is_done && ends_asking(&messages[from..until]) }
    };
    plan.goals().zip(&asked).map(of).collect()
}

fn asked_at(plan: &Plan, step: usize, goal: &Goal, messages: &[Message]) -> Option<usize> {
    let (mut said, mut last_said) = (HashSet::new(), None);
    for (i, message) in messages.iter().enumerate() {
        match message.cursor.and_then(|cursor| Some((cursor.step?, cursor.improvised))) {
            Some((at_step, false)) if at_step == step => return Some(i),
            Some((first, true)) if (first..first + goals_from(plan, first).len()).contains(&step) => {
                let now: HashSet<_> = tokens(&message.text).collect();
                said.extend(now.iter().cloned());
                if conveys(plan, goal, &now, &said) {
                    return Some(i);
                }
                last_said = last_said.or(Some(i).filter(|_| has_values(goal, &said)));
            }
            _ => {}
        }
    }
    // Its words were all its own, but the agent understood them.
    last_said.filter(|&from| {
        !goal.tools.is_empty()
            && goal.tools.iter().all(|tool| answered_calls(&messages[from..]).any(|made| made.call.tool == *tool))
    })
}

/// Words, with `1,200.00` as `1200`.
fn tokens(text: &str) -> impl Iterator<Item = String> {
    let plain_number =
        |word: &str| match word.trim_matches(|c: char| !c.is_alphanumeric()).replace(',', "").parse::<f64>() {
            Ok(number) if word.contains(|c: char| c.is_ascii_digit()) => vec![number.to_string()],
            _ => words(word).map(|part| part.parse::<u64>().map_or(part, |number| number.to_string())).collect(),
        };
    text.split_whitespace().flat_map(plain_number)
}

fn has_digit(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}

/// Whether each id and number of a request was said, and most of the words of its other values.
fn has_values(goal: &Goal, said: &HashSet<String>) -> bool {
    goal.values.iter().all(|value| {
        let (exact, loose): (Vec<_>, Vec<_>) = tokens(value).partition(|word| has_digit(word));
        exact.iter().all(|word| said.contains(word))
            && (!exact.is_empty() || 2 * loose.iter().filter(|word| said.contains(*word)).count() >= loose.len())
    })
}

/// Whether a message completes a request. Its values say so where they are its own; otherwise some of its words must.
fn conveys(plan: &Plan, goal: &Goal, now: &HashSet<String>, said: &HashSet<String>) -> bool {
    let others: HashSet<_> =
        plan.goals().filter(|(_, other)| other.ask != goal.ask).flat_map(|(_, other)| tokens(&other.ask)).collect();
    let own: Vec<_> = tokens(&goal.ask).filter(|word| !others.contains(word)).collect();
    let is_named =
        goal.values.iter().flat_map(|value| tokens(value)).any(|word| own.contains(&word) && now.contains(&word));
    let telling: Vec<_> =
        own.iter().filter(|word| word.chars().count() > 2 && !COMMON.contains(&word.as_str())).collect();
    let shared = telling.iter().filter(|word| now.iter().any(|other| prefix(other, 4) == prefix(word, 4))).count();
    has_values(goal, said) && (is_named || 4 * shared >= telling.len())
}

const COMMON: [&str; 16] = [
    "the", "and", "for", "you", "can", "could", "would", "please", "like", "want", "with", "that", "this", "what",
    "have", "your",
];

/// An id or a number that a model user said, though neither its plan nor the agent had it.
pub fn invented_value(plan: &Plan, messages: &[Message]) -> Option<String> {
    let is_improvised = |message: &&Message| message.cursor.is_some_and(|cursor| cursor.improvised);
    messages.iter().find(is_improvised)?;
    let told = plan
        .goals()
        .map(|(_, goal)| goal.ask.clone() + &super::listed(&goal.knows))
        .chain([super::listed(&plan.identity)]);
    let heard =
        messages.iter().filter(|message| message.role == Speaker::Assistant).map(|message| message.text.clone());
    let known: HashSet<_> = told.chain(heard).flat_map(|text| tokens(&text).collect::<Vec<_>>()).collect();
    let looks_like_id = |word: &String| {
        has_digit(word)
            && (word.len() > 2 || word.starts_with(char::is_alphabetic))
            && !["st", "nd", "rd", "th"].iter().any(|end| word.ends_with(end))
    };
    messages
        .iter()
        .filter(is_improvised)
        .flat_map(|message| tokens(&message.text))
        .find(|word| looks_like_id(word) && !known.contains(word))
}
