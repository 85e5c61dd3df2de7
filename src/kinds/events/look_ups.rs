//! Finds the reads that an agent could make, from what the user tells it and what earlier reads show.

use anyhow::Result;
use serde_json::Value;

use crate::data::singular;
use crate::pack::Tool;
use crate::text::has_words;
use crate::types::{Call, Case, Message, Row, parse_nested_json, plain_text};
use crate::user::{agreement, introduction};
use crate::world::{Db, RuleContext, RuleResult};

/// One read may give the arguments of the next, so the tools are gone through this many times.
const ROUNDS: usize = 3;
const MAX_TRIES_PER_TOOL: usize = 16;
const MAX_CALLS_PER_TOOL: usize = 4;

/// A read that found something.
#[derive(Clone)]
pub struct LookUp {
    pub call: Call,
    pub result: String,
}

/// A value that the agent has been told or shown.
struct Known {
    name: String,
    singular_name: String,
    value: Value,
    is_from_user: bool,
}

impl Known {
    fn new(name: &str, value: &Value, is_from_user: bool) -> Self {
        Self { name: name.to_owned(), singular_name: singular(name), value: value.clone(), is_from_user }
    }
}

/// All that the user of an event says, when it is asked.
pub fn told_by_user(case: &Case) -> String {
    let mut lines = vec![introduction(&case.plan.identity)];
    for (_, goal) in case.plan.goals() {
        lines.extend([goal.ask.clone(), agreement(goal)]);
    }
    lines.join("\n")
}

/// In an order that no rule objects to.
pub fn look_ups(db: &Db, case: &Case) -> Result<Vec<LookUp>> {
    let mut search = LookUpSearch::new(db, case);
    for _ in 0..ROUNDS {
        for tool in db.world.pack.tools.iter().filter(|tool| db.world.only_reads(tool)) {
            // A read that the request itself calls for is not made ahead of it.
            if case.requests().iter().flat_map(|request| &request.calls).all(|call| call.tool != tool.name) {
                search.try_tool(tool)?;
            }
        }
    }
    Ok(search.found)
}

struct LookUpSearch<'a> {
    db: &'a Db<'a>,
    case: &'a Case,
    /// The conversation so far, for the rules.
    messages: Vec<Message>,
    known: Vec<Known>,
    found: Vec<LookUp>,
    /// The calls that were made, whether or not they found something.
    made: Vec<Call>,
}

impl<'a> LookUpSearch<'a> {
    fn new(db: &'a Db<'a>, case: &'a Case) -> Self {
        let told = told_by_user(case);
        let of_requests = case.requests().iter().flat_map(|request| &request.row);
        let fields =
            case.plan.identity.iter().chain(of_requests).filter(|(_, value)| has_words(&told, &plain_text(value)));
        let known = fields.map(|(name, value)| Known::new(name, value, true)).collect();
        Self { db, case, messages: vec![Message::user(told)], known, found: Vec::new(), made: Vec::new() }
    }

    fn try_tool(&mut self, tool: &Tool) -> Result<()> {
        if self.has_enough_of(tool) {
            return Ok(());
        }
        for call in self.calls_to(tool) {
            if self.has_enough_of(tool) || self.made.contains(&call) || self.is_objected_to(&call)? {
                continue;
            }
            self.made.push(call.clone());
            let result = self.db.dry_run(|| self.db.call_cached(&call, &self.case.user))?;
            if result.failed || result.text == "[]" {
                continue;
            }
            if let Some(document) = parse_nested_json(&result.text) {
                self.learn("", &document);
            }
            self.messages.extend([Message::calling(vec![call.clone()]), Message::result("", &result.text, false)]);
            self.found.push(LookUp { call, result: result.text });
        }
        Ok(())
    }

    fn has_enough_of(&self, tool: &Tool) -> bool {
        self.found.iter().filter(|found| found.call.tool == tool.name).count() >= MAX_CALLS_PER_TOOL
    }

    fn is_objected_to(&self, call: &Call) -> Result<bool> {
        let messages = [self.messages.as_slice(), &[Message::calling(vec![call.clone()])]].concat();
        let requests = self.case.requests.as_deref();
        let scene = RuleContext { user: &self.case.user, requests, messages: &messages, at: self.messages.len() };
        Ok(self.db.run_rules_on_call(call, scene, |_| true)?.iter().any(RuleResult::fires))
    }

    /// The nth call takes each argument's nth value, or its first where it has fewer.
    fn calls_to(&self, tool: &Tool) -> Vec<Call> {
        let required: Vec<_> = tool.arguments().filter(|name| tool.requires(name)).collect();
        let names = if required.is_empty() { tool.arguments().take(1).collect() } else { required };
        let values: Vec<_> = names.iter().map(|name| self.values_for(tool, name, names.len() == 1)).collect();
        let mut calls = Vec::new();
        for n in 0..values.iter().map(Vec::len).max().unwrap_or(1).min(MAX_TRIES_PER_TOOL) {
            let args = names
                .iter()
                .zip(&values)
                .map(|(name, values)| Some(((*name).to_owned(), values.get(n).or(values.first())?.clone())));
            calls.extend(args.collect::<Option<Row>>().map(|args| Call::new(&tool.name, args.into())));
        }
        if tool.arguments().next().is_some() && tool.arguments().all(|name| !tool.requires(name)) {
            calls.push(Call::new(&tool.name, Row::new().into()));
        }
        calls
    }

    /// The known values that are named like an argument. A lone one may also be anything that the user said.
    fn values_for(&self, tool: &Tool, argument: &str, is_alone: bool) -> Vec<Value> {
        let parts_of_name = singular(argument);
        let named = self.known.iter().filter(|known| known.name == argument);
        let related = self.known.iter().filter(|known| {
            (is_alone && known.is_from_user) || parts_of_name.split('_').any(|part| part == known.singular_name)
        });
        let mut values = Vec::new();
        for known in named.chain(related) {
            let given = Row::from_iter([(argument.to_owned(), known.value.clone())]);
            if let Some(value) = tool.readable_argument(argument, &given.into())
                && !values.contains(&value)
            {
                values.push(value);
            }
            if values.len() == MAX_TRIES_PER_TOOL {
                break;
            }
        }
        values
    }

    fn learn(&mut self, name: &str, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.learn(name, item)),
            Value::Object(fields) => fields.iter().for_each(|(name, field)| self.learn(name, field)),
            Value::Null | Value::Bool(_) => {}
            _ => self.known.push(Known::new(name, value, false)),
        }
    }
}
