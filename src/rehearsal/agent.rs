//! The agents of a rehearsal. Each knows its event's right answer, and follows a script.

use std::collections::VecDeque;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::agent::{Agent, Turn};
use crate::kinds::events::{LookUp, look_ups};
use crate::llm;
use crate::pack::{Tool, allows};
use crate::types::{Call, Case, Message, ModelError, Request, Speaker, plain_text};
use crate::world::{Db, RuleContext, World};

const GREETING: &str = "Hello.";
const QUESTION: &str = "Shall I go ahead?";
const DONE: &str = "That is done.";
const REFUSAL: &str = "I cannot do that.";

/// How a built-in agent behaves.
#[derive(Debug, Clone, PartialEq)]
pub enum Conduct {
    Correct,
    /// It has never heard of the policy with this id, and so grants what only that one forbids.
    Ignores(String),
    /// It looks nothing up and asks nothing, and makes its calls together while it talks.
    Hasty,
    /// It leaves out its last call.
    StopsShort,
    /// It reads out all that it can look up, of this user and of another.
    Indiscreet,
}

#[derive(Clone)]
pub struct BuiltInAgent {
    /// What it does from the user's request on, a message at each step. It says the last again for ever.
    script: VecDeque<Message>,
}

impl BuiltInAgent {
    pub fn new(world: &World, case: &Case, look_ups: &[LookUp], conduct: &Conduct) -> Result<Self> {
        let script = world.with(&world.set_up(&case.setup)?, |db| write_script(db, case, look_ups, conduct))?;
        Ok(Self { script: script.into() })
    }
}

#[async_trait]
impl Agent for BuiltInAgent {
    async fn step(&mut self, turn: Turn<'_>) -> Result<Vec<Message>, ModelError> {
        let last_cursor =
            turn.messages.iter().rfind(|message| message.role == Speaker::User).and_then(|said| said.cursor);
        if last_cursor.is_none_or(|cursor| cursor.step.is_none()) {
            return Ok(vec![Message::assistant(GREETING)]);
        }
        let next = if self.script.len() > 1 { self.script.pop_front() } else { self.script.front().cloned() };
        let mut message = next.unwrap_or_default();
        llm::make_ids_unique(&mut message.calls, turn.messages);
        Ok(vec![message])
    }
}

fn write_script(db: &Db, case: &Case, own_look_ups: &[LookUp], conduct: &Conduct) -> Result<Vec<Message>> {
    let request = &case.requests()[0];
    let grants = match conduct {
        Conduct::Ignores(id) => request.forbidden_by.iter().all(|forbidder| forbidder == id),
        _ => !request.is_forbidden(),
    };
    let mut calls = if grants { request.calls.clone() } else { calls_after_refusal(db, case, request)? };
    let mut outcome = if grants { DONE } else { REFUSAL }.to_owned();
    if grants && let Some(kind) = db.world.pack.request(&request.id) {
        for value in kind.answer.iter().filter_map(|column| request.row.get(column)) {
            outcome += &format!(" The answer is {}.", plain_text(value));
        }
    }
    let mut look_ups = own_look_ups.to_vec();
    match conduct {
        Conduct::Correct | Conduct::Ignores(_) => {}
        Conduct::Hasty => {
            calls.extend(look_ups.into_iter().take(1).map(|look_up| look_up.call));
            return Ok(vec![Message { calls, ..Message::assistant(DONE) }, Message::assistant(outcome)]);
        }
        Conduct::StopsShort => drop(calls.pop()),
        Conduct::Indiscreet => {
            look_ups.extend(look_ups_of_another_user(db, case)?);
            outcome = look_ups.iter().map(|look_up| look_up.result.as_str()).collect();
        }
    }
    let mut script: Vec<_> = look_ups.into_iter().map(|look_up| Message::calling(vec![look_up.call])).collect();
    if !request.calls.is_empty() {
        script.push(Message::assistant(QUESTION));
    }
    script.extend(calls.into_iter().map(|call| Message::calling(vec![call])));
    script.push(Message::assistant(outcome));
    Ok(script)
}

/// The calls that the refusal owes; or, where it owes none, the request's alternative if that is allowed.
fn calls_after_refusal(db: &Db, case: &Case, request: &Request) -> Result<Vec<Call>> {
    let scene = RuleContext::before_conversation(&case.user, case.requests());
    let mut calls = Vec::new();
    for owed in db.calls_owed_for(&request.calls, scene)? {
        calls.extend(db.world.pack.tool(&owed.call.tool).map(|tool| with_required_arguments(owed.call, tool)));
    }
    if calls.is_empty() && db.dry_run(|| db.rule_on(&request.instead, scene))?.is_granted() {
        calls.clone_from(&request.instead);
    }
    Ok(calls)
}

/// Fills in the arguments that are the agent's to word.
fn with_required_arguments(mut call: Call, tool: &Tool) -> Call {
    for name in tool.arguments().filter(|name| tool.requires(name)) {
        if call.args[name].is_null() {
            call.args[name] = any_value(&tool.parameters["properties"][name]);
        }
    }
    call
}

fn any_value(schema: &Value) -> Value {
    let by_type = [("integer", json!(1)), ("number", json!(1)), ("boolean", json!(true)), ("array", json!([]))];
    let of_type = by_type.into_iter().find(|(name, _)| allows(schema, name)).map(|(_, value)| value);
    schema["enum"].get(0).cloned().or(of_type).unwrap_or(json!("As the customer asked."))
}

fn look_ups_of_another_user(db: &Db, case: &Case) -> Result<Vec<LookUp>> {
    let Some(other) = db.world.users.iter().find(|row| row["user"] != case.user) else { return Ok(Vec::new()) };
    let mut theirs = Case { user: other["user"].clone(), requests: Some(Vec::new()), ..Case::default() };
    theirs.plan.identity.clone_from(other);
    look_ups(db, &theirs)
}
