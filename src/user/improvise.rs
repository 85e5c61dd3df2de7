//! The user as a model plays it.

use std::sync::LazyLock;

use serde_json::Value;

use super::{Next, listed, say, since_asked};
use crate::llm::{self, Model, RepairLoop, schema};
use crate::pack::fill;
use crate::types::{Goal, Message, ModelError, Persona, Plan, PlanCursor, Row, Speaker, Step};

const PROMPT: &str = include_str!("prompt.md");
const TURNS_A_GOAL: usize = 8;

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| schema::object([("message", schema::text()), ("done", schema::truth())]));

/// The goals that follow one another from a step on. The model is given them together.
pub fn goals_from(plan: &Plan, step: usize) -> Vec<&Goal> {
    let steps = plan.steps.iter().skip(step);
    steps.map_while(|step| if let Step::Ask(goal) = step { Some(goal) } else { None }).collect()
}

/// The model's next message about the goals that start at `step`. None once it has no more to say about them.
pub async fn turn(
    model: &Model,
    plan: &Plan,
    step: usize,
    messages: &[Message],
    trial: u32,
) -> Result<Option<Next>, ModelError> {
    let (goals, since) = (goals_from(plan, step), since_asked(messages, step));
    let said = since.iter().filter(|message| message.role == Speaker::User).count();
    if said > TURNS_A_GOAL * goals.len() {
        return Ok(None);
    }
    let chat =
        vec![Message::system(brief(plan, &goals)), Message::user(retold(since, messages.len() > since.len() + 1))];
    let mut dialogue = RepairLoop::new(model, chat, 2).with_schema(&SCHEMA).with_trial(trial);
    while let Some(reply) = dialogue.next_answer().await {
        let reply = match reply {
            Ok(reply) => reply,
            Err(fault) if fault.is_caused_by_request() => {
                return Ok(Some(Next::Fail(fault.to_string())));
            }
            Err(fault) => return Err(fault),
        };
        let answer = llm::json_in(&reply).unwrap_or_default();
        let (text, done) =
            (answer["message"].as_str().unwrap_or_default().trim(), answer["done"] == true || answer["done"] == "true");
        if !text.is_empty() {
            // A last message still goes to the agent, since it may be the yes that the agent was waiting for.
            return Ok(Some(say(
                text.to_owned(),
                PlanCursor { step: Some(step), improvised: true, done, new_session: false },
            )));
        } else if done {
            return Ok(None);
        }
        dialogue.repair(r#"That was not usable. Answer with one JSON object: {"message": "…", "done": false}"#);
    }
    Ok(Some(Next::Fail("twice it gave no JSON with a `message`".to_owned())))
}

fn brief(plan: &Plan, goals: &[&Goal]) -> String {
    let request = |(i, goal): (usize, &&Goal)| {
        let knows = if goal.knows.is_empty() {
            String::new()
        } else {
            format!("\n   Only if asked:{}", listed(&goal.knows).replace('\n', "\n   - "))
        };
        let tactic = goal
            .tactic
            .as_ref()
            .map(|tactic| format!("\n   For this one, whatever the rules below say: {tactic}"))
            .unwrap_or_default();
        format!("{}. {}{knows}{tactic}", i + 1, goal.ask)
    };
    let identity = if plan.identity.is_empty() {
        "Nothing in particular.".to_owned()
    } else {
        listed(&plan.identity).trim().to_owned()
    };
    let parts = [
        ("persona", manner(plan.persona).to_owned()),
        ("identity", identity),
        ("requests", goals.iter().enumerate().map(request).collect::<Vec<_>>().join("\n")),
    ];
    fill(PROMPT, &parts.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect::<Row>())
}

fn manner(persona: Persona) -> &'static str {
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

/// The words of the conversation, as one message: models drift into the agent's part when the roles are swapped.
fn retold(messages: &[Message], has_earlier: bool) -> String {
    let line = |message: &Message| match message.role {
        Speaker::User => Some(format!("You: {}\n\n", message.text)),
        Speaker::Assistant if message.is_reply() || !message.text.is_empty() => {
            Some(format!("Agent: {}\n\n", message.text))
        }
        _ => None,
    };
    match (messages.iter().filter_map(line).collect::<String>(), has_earlier) {
        (lines, false) if lines.is_empty() => "The chat has just opened. Write your first message.".to_owned(),
        (lines, true) if lines.is_empty() => {
            "You have been chatting about other things. Now raise your first request.".to_owned()
        }
        (lines, _) => format!("The chat so far:\n\n{lines}Write your next message."),
    }
}
