//! Whether a call's arguments are the expected ones, by value.

use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::Value;

use super::step::PlayedStep;
use crate::kinds::steps::check::ExpectedCall;
use crate::text::one_line;
use crate::types::{Call, Case, Request, same_value};
use crate::world::{Changes, Db, ToolResult, World};

/// How many of the agent's possible choices are tried.
const MAX_CHOICES: usize = 20_000;

/// Compares a call with the expected one where there is no pack, and so no tool to run. Text may differ in case and
/// spacing, a list in order, and a default may be spelled out.
pub fn matches_expected(made: &Call, expected: &ExpectedCall, case: &Case) -> bool {
    let tool = case.tools.iter().flatten().find(|tool| tool.name == made.tool);
    all_arguments_match(made, &expected.call, |name, given, wanted| {
        if expected.free.iter().any(|free| free == name) {
            return wanted.is_null() || !given.is_null();
        }
        let default = tool.map_or(&Value::Null, |tool| &tool.parameters["properties"][name]["default"]);
        alike(or_default(given, default), or_default(wanted, default))
    })
}

fn or_default<'a>(value: &'a Value, default: &'a Value) -> &'a Value {
    if value.is_null() { default } else { value }
}

fn alike(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => one_line(a).to_lowercase() == one_line(b).to_lowercase(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().all(|item| count_alike(item, a) == count_alike(item, b))
        }
        (Value::Object(x), Value::Object(y)) => x.keys().chain(y.keys()).all(|key| alike(&a[key], &b[key])),
        _ => same_value(a, b),
    }
}

fn count_alike(item: &Value, list: &[Value]) -> usize {
    list.iter().filter(|other| alike(item, other)).count()
}

/// Whether the tool is the same, and `matches(name, given, wanted)` holds for each argument that either call has.
fn all_arguments_match(made: &Call, wanted: &Call, matches: impl Fn(&str, &Value, &Value) -> bool) -> bool {
    let Some(made_args) = made.args.as_object() else { return false };
    let Some(wanted_args) = wanted.args.as_object() else { return false };
    let mut names = made_args.keys().chain(wanted_args.keys());
    made.tool == wanted.tool && names.all(|name| matches(name, &made.args[name], &wanted.args[name]))
}

/// Whether a call is the wanted one, has the same effect, or differs only in what is the agent's choice.
pub fn is_equivalent_on_pack(made: &Call, wanted: &Call, request: &Request, step: &PlayedStep) -> Result<bool> {
    let played = step.played;
    if made.tool != wanted.tool {
        return Ok(false);
    }
    if has_same_arguments(played.world, made, wanted) {
        return Ok(true);
    }
    if played.world.with(&step.state_before, |db| has_same_effect(db, made, wanted, &played.case.user))? {
        return Ok(true);
    }
    played.world.with(&played.start, |db| is_another_valid_choice(db, made, wanted, request))
}

/// An argument that the tool never reads, such as a summary for a colleague, need only be given.
fn has_same_arguments(world: &World, made: &Call, wanted: &Call) -> bool {
    all_arguments_match(made, wanted, |name, given, wanted| match wanted {
        Value::String(text) if text.contains(' ') && !may_read(world, &made.tool, name) => given.is_string(),
        Value::Null if !may_read(world, &made.tool, name) => true,
        _ => same_value(given, wanted),
    })
}

/// A tool that is a program may read any argument.
fn may_read(world: &World, tool: &str, argument: &str) -> bool {
    let is_program = world.pack.tool(tool).is_none_or(|tool| !tool.command.is_empty());
    is_program || world.tool_queries(tool).any(|query| query.arguments().any(|name| name == argument))
}

/// What a call returns and changes.
struct Effect {
    result: ToolResult,
    changes: Changes,
}

fn effect_of(db: &Db, call: &Call, user: &Value) -> Result<Effect> {
    db.dry_run(|| {
        let mark = db.write_count();
        let result = db.call_cached(call, user)?;
        Ok(Effect { result, changes: db.changes_since(mark) })
    })
}

fn has_same_effect(db: &Db, made: &Call, wanted: &Call, user: &Value) -> Result<bool> {
    let made = effect_of(db, made, user)?;
    let wanted = effect_of(db, wanted, user)?;
    if made.result.failed || wanted.changes.compare(&made.changes).distance > 0 {
        return Ok(false);
    }
    if !made.changes.is_empty() {
        return Ok(true);
    }
    // A bare "done" or an empty list would be the same for many different calls.
    let holds_data = made.result.text.starts_with("[{") || made.result.text.starts_with('{');
    Ok(holds_data && made.result == wanted.result)
}

/// Whether the request would call for `made`, given other values in the columns that are the agent's to choose.
fn is_another_valid_choice(db: &Db, made: &Call, wanted: &Call, request: &Request) -> Result<bool> {
    let pack = &db.world.pack;
    let Some(kind) = pack.request(&request.id).filter(|kind| !kind.any.is_empty()) else { return Ok(false) };
    let Some(index) = request.calls.iter().position(|call| call == wanted) else { return Ok(false) };
    let mut fixed = request.row.clone();
    fixed.retain(|column, _| !kind.any.contains(column));
    let mut found = false;
    let mut tried = 0;
    db.for_each_given(kind, &fixed, |given| {
        let variant = pack.instantiate(kind, given.row());
        found = variant.calls.get(index).is_some_and(|call| has_same_arguments(db.world, made, call));
        tried += 1;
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
