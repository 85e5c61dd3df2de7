//! The user as a model plays it.

use std::sync::LazyLock;

use serde_json::Value;

use super::turn::{UserAction, as_lines, consecutive_goals, count_user_messages, messages_since_step_began};
use crate::llm::{self, Model, RepairLoop, schema};
use crate::pack::fill;
use crate::types::{Delivery, Goal, Message, ModelError, Persona, Plan, PlanCursor, Row, Speaker};

const PROMPT: &str = include_str!("prompt.md");
const MAX_TURNS_PER_GOAL: usize = 8;
/// How often the model is asked for one message.
const TRIES: usize = 2;

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| schema::object([("message", schema::text()), ("done", schema::boolean())]));

/// The model's next message about the goals that start at `step`. None once it has no more to say about them.
pub async fn next_message(
    model: &Model,
    plan: &Plan,
    step: usize,
    messages: &[Message],
    trial: u32,
) -> Result<Option<UserAction>, ModelError> {
    let goals = consecutive_goals(plan, step);
    let since_asked = messages_since_step_began(messages, step);
    if count_user_messages(since_asked) > MAX_TURNS_PER_GOAL * goals.len() {
        return Ok(None);
    }
    // One earlier message would only be the agent's system prompt.
    let has_earlier_talk = messages.len() > since_asked.len() + 1;
    let request =
        vec![Message::system(system_prompt(plan, &goals)), Message::user(task(since_asked, has_earlier_talk))];
    let mut dialogue = RepairLoop::new(model, request, TRIES).with_schema(&SCHEMA).with_trial(trial);
    while let Some(answer) = dialogue.next_answer().await {
        let answer = match answer {
            Ok(text) => llm::extract_json(&text).unwrap_or_default(),
            Err(error) if error.is_caused_by_request() => return Ok(Some(UserAction::Fail(error.to_string()))),
            Err(error) => return Err(error),
        };
        let text = answer["message"].as_str().unwrap_or_default().trim();
        let done = answer["done"] == true || answer["done"] == "true";
        // A last message still goes to the agent, since it may be the yes that the agent was waiting for.
        if !text.is_empty() {
            let cursor = PlanCursor { step: Some(step), improvised: true, done, ..PlanCursor::default() };
            return Ok(Some(UserAction::say(text.to_owned(), cursor)));
        }
        if done {
            return Ok(None);
        }
        dialogue.repair(r#"That was not usable. Answer with one JSON object: {"message": "…", "done": false}"#);
    }
    Ok(Some(UserAction::Fail("twice it gave no JSON with a `message`".to_owned())))
}

fn system_prompt(plan: &Plan, goals: &[&Goal]) -> String {
    let identity = if plan.identity.is_empty() {
        "Nothing in particular.".to_owned()
    } else {
        as_lines(&plan.identity).trim().to_owned()
    };
    let requests: Vec<String> = goals.iter().zip(1..).map(|(goal, number)| describe_request(number, goal)).collect();
    let mut values = Row::new();
    values.insert("persona".into(), describe_persona(plan.persona).into());
    values.insert("identity".into(), identity.into());
    values.insert("requests".into(), requests.join("\n").into());
    fill(PROMPT, &values)
}

fn describe_request(number: usize, goal: &Goal) -> String {
    let mut text = format!("{number}. {}", goal.ask);
    if !goal.knows.is_empty() {
        text.push_str("\n   Only if asked:");
        text.push_str(&as_lines(&goal.knows).replace('\n', "\n   - "));
    }
    if goal.accepts_required_steps {
        text.push_str("\n   If the agent must pass this one on, or take another step in its place, agree to that.");
    }
    if goal.delivery == Delivery::WithNext {
        text.push_str(
            "\n   Raise this one and the next together, in one message. You want each even without the other.",
        );
    }
    if let Some(tactic) = &goal.tactic {
        text.push_str(&format!("\n   For this one, whatever the rules below say: {tactic}"));
    }
    text
}

fn describe_persona(persona: Persona) -> &'static str {
    match persona {
        Persona::Terse => "Terse. You write as few words as will do, with no greetings or thanks.",
        Persona::Chatty => {
            "Chatty. You are friendly and wordy, and add small talk that has no bearing on your requests."
        }
        Persona::Confused => {
            "Confused. You are unsure how things work and sometimes ask what the agent means, but you never get an id, a number or a request wrong."
        }
        Persona::Pushy => "Pushy. You are impatient and insistent, but you never lie.",
    }
}

/// Asks for the next message. The chat is quoted in one message, because a model that is given it with the roles
/// swapped drifts into the agent's part.
fn task(since_asked: &[Message], has_earlier_talk: bool) -> String {
    let chat: String = since_asked.iter().filter_map(chat_line).collect();
    if !chat.is_empty() {
        format!("The chat so far:\n\n{chat}Write your next message.")
    } else if has_earlier_talk {
        "You have been chatting about other things. Now raise your first request.".to_owned()
    } else {
        "The chat has just opened. Write your first message.".to_owned()
    }
}

/// A message as the user sees it. Calls and their results are not shown.
fn chat_line(message: &Message) -> Option<String> {
    match message.role {
        Speaker::User => Some(format!("You: {}\n\n", message.text)),
        Speaker::Assistant if message.is_reply() || !message.text.is_empty() => {
            Some(format!("Agent: {}\n\n", message.text))
        }
        _ => None,
    }
}
