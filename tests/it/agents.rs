//! Agents that are programs.

mod endpoints;
mod examples;
mod programs;
mod tools;

use serde_json::{Value, json};

use crate::support::eager::{eager, eager_step};
use crate::support::server::{Reply, Server};
use crate::support::{Desk, Ran};

const PLAN: &str = "--events 6 --difficulty 2..6 --seed 4";

/// The eager clerk's next step, as an outside agent writes it.
fn eager_answer(messages: &Value) -> Value {
    match eager_step(messages) {
        Ok((tool, args)) => json!({"calls": [{"tool": tool, "args": args}]}),
        Err(reply) => json!({ "reply": reply }),
    }
}

/// The same clerk as a model, whose verdicts every other way of reaching it must match.
fn eager_as_a_model() -> Ran {
    let server = Server::start(eager);
    let ran = Desk::new().play(&format!("library {PLAN} --agent {}", server.model("m"))).exits(1);
    assert!(ran.count("passed") > 0);
    ran
}

fn ok(body: Value) -> Reply {
    Reply::raw(200, &[("content-type", "application/json")], body)
}
