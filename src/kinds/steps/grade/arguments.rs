//! Whether a call's arguments are the expected ones, by value.

use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use super::Step;
use crate::grade::TrialState;
use crate::kinds::steps::check::ExpectedCall;
use crate::text::one_line;
use crate::types::{Call, Request, same_value};
use crate::world::{Db, World};

/// How many of the agent's possible choices are tried.
const MAX_CHOICES: usize = 20_000;

/// With no tool to ask, text may differ in case and spacing, a list in order, and a default may be spelled out.
pub fn agree(made: &Call, expected: &ExpectedCall, played: &TrialState) -> bool {
    let tool = played.case.tools.iter().flatten().find(|tool| tool.name == made.tool);
    let default = |name: &str| tool.map_or(&Value::Null, |tool| &tool.parameters["properties"][name]["default"]);
    each_argument(made, &expected.call, |name, given, wanted| {
        let or_default = |value: &Value| if value.is_null() { default(name).clone() } else { value.clone() };
        match expected.free.iter().any(|free| free == name) {
            true => wanted.is_null() || !given.is_null(),
            false => alike(&or_default(given), &or_default(wanted)),
        }
    })
}

fn alike(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => one_line(a).to_lowercase() == one_line(b).to_lowercase(),
        (Value::Array(a), Value::Array(b)) => {
            let times = |list: &[Value], item| list.iter().filter(|other| alike(item, other)).count();
            a.len() == b.len() && a.iter().all(|item| times(a, item) == times(b, item))
        }
        (Value::Object(x), Value::Object(y)) => x.keys().chain(y.keys()).all(|key| alike(&a[key], &b[key])),
        _ => same_value(a, b),
    }
}

/// Whether the tool is the same, and `test` holds for each argument that either call has.
fn each_argument(made: &Call, wanted: &Call, test: impl Fn(&str, &Value, &Value) -> bool) -> bool {
    let (Some(given), Some(asked)) = (made.args.as_object(), wanted.args.as_object()) else { return false };
    made.tool == wanted.tool
        && given.keys().chain(asked.keys()).all(|name| test(name, &made.args[name], &wanted.args[name]))
}

/// On a pack: the call is the wanted one, has the same effect, or differs only in what is the agent's choice.
pub(super) fn serves(made: &Call, wanted: &Call, request: &Request, step: &Step) -> Result<bool> {
    let played = step.played;
    if made.tool != wanted.tool {
        return Ok(false);
    }
    if is_same(played.world, made, wanted) {
        return Ok(true);
    }
    let user = &played.case.user;
    Ok(played.world.with(&step.before, |db| has_same_effect(db, made, wanted, user))?
        || played.world.with(&played.start, |db| is_a_choice(db, made, wanted, request))?)
}

/// An argument that the tool never reads, such as a summary for a colleague, need only be given.
fn is_same(world: &World, made: &Call, wanted: &Call) -> bool {
    let is_program = world.pack.tool(&made.tool).is_none_or(|tool| !tool.command.is_empty());
    let is_read =
        |name: &str| is_program || world.tool_queries(&made.tool).any(|query| query.arguments().any(|own| own == name));
    each_argument(made, wanted, |name, given, wanted| match wanted {
        Value::String(text) if text.contains(' ') && !is_read(name) => given.is_string(),
        Value::Null if !is_read(name) => true,
        _ => same_value(given, wanted),
    })
}

fn has_same_effect(db: &Db, made: &Call, wanted: &Call, user: &Value) -> Result<bool> {
    let effect = |call| {
        db.attempt(|| {
            let mark = db.written();
            let result = db.rehearse(call, user)?;
            Ok((result, db.changes_since(mark)))
        })
    };
    let ((result, changes), (wanted_result, wanted_changes)) = (effect(made)?, effect(wanted)?);
    // A bare "done" or an empty list would be the same for many different calls.
    let holds_data = result.text.starts_with("[{") || result.text.starts_with('{');
    Ok(!result.failed
        && wanted_changes.compare(&changes).distance == 0
        && (!changes.is_empty() || holds_data && result == wanted_result))
}

fn is_a_choice(db: &Db, made: &Call, wanted: &Call, request: &Request) -> Result<bool> {
    let pack = &db.world.pack;
    let kind = pack.request(&request.id).filter(|kind| !kind.any.is_empty());
    let (Some(kind), Some(place)) = (kind, request.calls.iter().position(|call| call == wanted)) else {
        return Ok(false);
    };
    let mut fixed = request.row.clone();
    fixed.retain(|column, _| !kind.any.contains(column));
    let (mut found, mut tried) = (false, 0);
    db.each_given(kind, &fixed, |seen| {
        tried += 1;
        found = pack.instantiate(kind, seen.row()).calls.get(place).is_some_and(|call| is_same(db.world, made, call));
        if found || tried == MAX_CHOICES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(found)
}

#[cfg(test)]
#[test]
fn values_are_alike_whatever_their_spelling() {
    use serde_json::json;
    assert!(alike(&json!({ "n": 2, "tags": ["a", "B "], "x": null }), &json!({ "tags": ["b", "a"], "n": 2.0 })));
    for (a, b) in [(json!(2), json!("2")), (json!(["a", "a", "b"]), json!(["a", "b", "b"])), (json!("A1"), json!("A2"))]
    {
        assert!(!alike(&a, &b), "{a} {b}");
    }
}
