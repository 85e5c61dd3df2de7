//! Finds the arguments of a request that no agent could learn. A correct agent that guessed otherwise would be failed.

use std::collections::HashMap;
use std::fmt;
use std::ops::ControlFlow;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::stage::Stage;
use crate::kinds::events::told_by_user;
use crate::pack::RequestKind;
use crate::rows::is_id_column;
use crate::text::{padded_words, truncate};
use crate::types::{Call, Request, Row, plain_text, scalars};
use crate::world::Db;

/// How many of one user's rows of `given` are compared with each other.
const MAX_ROWS_COMPARED: usize = 300;
const MAX_VALUE_CHARS: usize = 80;

#[derive(Debug, Serialize)]
pub struct UnknowableArgument {
    pub request: String,
    pub tool: String,
    pub argument: String,
    pub why: String,
}

impl fmt::Display for UnknowableArgument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "request {}, `{}` of {}: {}", self.request, self.argument, self.tool, self.why)
    }
}

/// `stage` is an event in which a request of this kind is granted.
pub fn unknowable_arguments(stage: &Stage, kind: &RequestKind) -> Result<Vec<UnknowableArgument>> {
    let world = &stage.world;
    world.with(&world.set_up(&stage.case.setup)?, |db| {
        let twins = requests_told_alike(db, stage, kind)?;
        let mut found = Vec::new();
        for (index, call) in stage.request().calls.iter().enumerate() {
            for name in call.args.as_object().into_iter().flat_map(Row::keys) {
                let why = ambiguity(&twins, index, name).or_else(|| unseen_value(stage, kind, call, name));
                if let Some(why) = why
                    && matters(db, stage, index, name)?
                {
                    let why = format!("{why}. Put it in `ask` or `knows`, or list its column in `any`");
                    found.push(UnknowableArgument {
                        request: kind.id.clone(),
                        tool: call.tool.clone(),
                        argument: name.clone(),
                        why,
                    });
                }
            }
        }
        Ok(found)
    })
}

/// Pairs of this user's requests that sound the same to the agent, and leave it the same choices.
fn requests_told_alike(db: &Db, stage: &Stage, kind: &RequestKind) -> Result<Vec<[Request; 2]>> {
    let pack = &db.world.pack;
    let mut first_by_words: HashMap<String, Request> = HashMap::new();
    let mut pairs = Vec::new();
    db.for_each_given(kind, &Row::from_iter([("user".to_owned(), stage.case.user.clone())]), |given| {
        let request = pack.instantiate(kind, given.row());
        let told: Vec<_> = kind.knows.iter().chain(&kind.any).map(|column| request.row.get(column)).collect();
        let words = format!("{} {told:?}", request.ask);
        match first_by_words.get(&words) {
            Some(first) => pairs.push([first.clone(), request]),
            None => drop(first_by_words.insert(words, request)),
        }
        if first_by_words.len() + pairs.len() < MAX_ROWS_COMPARED {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    })?;
    Ok(pairs)
}

fn ambiguity(twins: &[[Request; 2]], call: usize, argument: &str) -> Option<String> {
    let mut values = twins.iter().map(|pair| pair.each_ref().map(|request| &request.calls[call].args[argument]));
    let [one, other] = values.find(|[one, other]| one != other)?;
    Some(format!("the user says the same whether it is {} or {}", shown(one), shown(other)))
}

/// A text or an id in the argument that is nowhere to be read. An amount or a date may be worked out.
fn unseen_value(stage: &Stage, kind: &RequestKind, call: &Call, argument: &str) -> Option<String> {
    let world = &stage.world;
    let tool = world.pack.tool(&call.tool)?;
    let mut sources = vec![
        told_by_user(&stage.case),
        world.pack.prompt.clone(),
        tool.description.clone(),
        tool.parameters.to_string(),
    ];
    sources.extend(stage.look_ups.iter().map(|look_up| look_up.result.clone()));
    let readable = padded_words(&sources.join(" "));
    let chosen: Vec<_> =
        kind.any.iter().filter_map(|column| stage.request().row.get(column)).flat_map(scalars).collect();
    let unseen = scalars(&call.args[argument]).into_iter().find(|value| {
        let text = plain_text(value);
        let can_be_worked_out = !is_id_column(&world.schema, argument) && !text.contains(char::is_alphabetic);
        let is_date = text.parse::<jiff::civil::Date>().is_ok() && text.contains('-');
        !can_be_worked_out && !is_date && !chosen.contains(value) && !readable.contains(&padded_words(&text))
    })?;
    Some(format!("neither the user nor a tool gives {}", shown(&unseen)))
}

/// Whether the rows would be other if the agent worded the argument otherwise.
fn matters(db: &Db, stage: &Stage, call: usize, argument: &str) -> Result<bool> {
    let calls = &stage.request().calls;
    let mut reworded = calls.clone();
    let Value::String(text) = &mut reworded[call].args[argument] else { return Ok(true) };
    text.push('x');
    let user = &stage.case.user;
    Ok(db.effect_of(calls, user)?.compare(&db.effect_of(&reworded, user)?).distance > 0)
}

fn shown(value: &Value) -> String {
    truncate(&value.to_string(), MAX_VALUE_CHARS).into_owned()
}
