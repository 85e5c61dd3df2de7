//! Fills `{name}` in a request's words and calls from a row of `given`.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::arguments::{allows, coerce};
use super::contents::Pack;
use super::format::{CallTemplate, RequestKind};
use crate::text::static_regex;
use crate::types::{Call, Goal, Request, Row, plain_text};

/// A name has no quotes, colons or commas, so that JSON in a template is left alone.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| static_regex(r#"\{([^\s{}"':,]+)\}"#));

/// The names in braces in `text`.
pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    PLACEHOLDER.find_iter(text).map(|found| found.as_str().trim_matches(['{', '}']))
}

/// `text` with each placeholder that `row` has a value for replaced. Braces inside a value stay as they are.
pub fn fill(text: &str, row: &Row) -> String {
    let filled = PLACEHOLDER.replace_all(text, |found: &Captures| match row.get(&found[1]) {
        Some(value) => plain_text(value),
        None => found[0].to_owned(),
    });
    filled.into_owned()
}

impl RequestKind {
    /// All that the user says for a row, in one of the wordings of `ask`.
    pub fn words(&self, wording: &str, row: &Row) -> String {
        match &self.otherwise {
            Some(fallback) => fill(&format!("{wording} {}", fallback.ask), row),
            None => fill(wording, row),
        }
    }

    /// The columns whose values are in those words.
    pub fn spoken_columns(&self) -> impl Iterator<Item = &str> {
        let in_fallback = self.otherwise.iter().flat_map(|fallback| placeholders(&fallback.ask));
        placeholders(self.ask.first()).chain(in_fallback)
    }
}

impl Pack {
    /// The request that one row of `given` makes. It has no ruling yet.
    pub fn instantiate(&self, kind: &RequestKind, row: Row) -> Request {
        Request {
            id: kind.id.clone(),
            ask: kind.words(kind.ask.first(), &row),
            calls: kind.calls.iter().map(|call| self.fill_call(call, &row)).collect(),
            instead: kind.alternative_calls().iter().map(|call| self.fill_call(call, &row)).collect(),
            may_hand_over: kind.may_hand_over.clone(),
            row,
            ..Request::default()
        }
    }

    /// What the simulated user is told of a request.
    pub fn goal(&self, request: &Request) -> Goal {
        let ask = request.ask.clone();
        let Some(kind) = self.request(&request.id) else { return Goal { ask, ..Goal::default() } };
        let mut knows = Row::new();
        for name in &kind.knows {
            if let Some(value) = request.row.get(name)
                && !value.is_null()
            {
                knows.insert(name.clone(), value.clone());
            }
        }
        Goal {
            ask,
            knows,
            tools: request.calls.iter().map(|call| call.tool.clone()).collect(),
            other_tools: kind
                .otherwise
                .iter()
                .flat_map(|fallback| &fallback.calls)
                .map(|call| call.tool.clone())
                .collect(),
            accepts_required_steps: self.may_need_other_step(kind),
            values: kind.spoken_columns().filter_map(|name| request.row.get(name)).map(plain_text).collect(),
            ..Goal::default()
        }
    }

    /// Whether, for some row, a correct agent passes the request on or takes another step in its place.
    fn may_need_other_step(&self, kind: &RequestKind) -> bool {
        let mut rules = self.policies.iter().flat_map(|policy| &policy.rules);
        !kind.may_hand_over.is_empty() || rules.any(|rule| !rule.then.is_empty() && rule.watches(kind))
    }

    pub fn fill_call(&self, call: &CallTemplate, row: &Row) -> Call {
        let schema = self.tool(&call.tool).map_or(&Value::Null, |tool| &tool.parameters);
        Call::new(&call.tool, fill_fields(&call.args, schema, row))
    }
}

fn fill_fields(fields: &Row, schema: &Value, row: &Row) -> Value {
    let mut filled = Row::new();
    for (name, template) in fields {
        let field_schema = &schema["properties"][name];
        let value = fill_value(template, field_schema, row);
        // SQL has no way to say "absent" but NULL.
        if !value.is_null() || allows(field_schema, "null") {
            filled.insert(name.clone(), value);
        }
    }
    Value::Object(filled)
}

fn fill_value(template: &Value, schema: &Value, row: &Row) -> Value {
    match template {
        Value::Object(fields) => fill_fields(fields, schema, row),
        Value::Array(items) => items.iter().map(|item| fill_value(item, &schema["items"], row)).collect(),
        Value::String(text) => match lone_placeholder_value(text, row) {
            Some(value) => coerce(value, schema),
            None => coerce(&fill(text, row).into(), schema),
        },
        other => other.clone(),
    }
}

/// The value for a template that is one placeholder and nothing else. Such a value keeps its type.
fn lone_placeholder_value<'a>(text: &str, row: &'a Row) -> Option<&'a Value> {
    row.get(text.strip_prefix('{')?.strip_suffix('}')?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_take_the_type_that_the_tool_wants() {
        let schema = json!({ "properties": {
            "n": { "type": "integer" }, "list": { "type": "array" }, "flag": { "type": "boolean" },
            "note": { "type": "string" }, "optional": { "type": "string" },
        }});
        let row = json!({ "n": 7, "list": "[1, 2]", "flag": 1, "odd": "{n}", "nothing": null });
        let args =
            json!({ "n": "{n}", "list": "{list}", "flag": "{flag}", "note": "{odd} and {n}", "optional": "{nothing}" });
        let filled = fill_fields(args.as_object().unwrap(), &schema, row.as_object().unwrap());
        assert_eq!(filled, json!({ "n": 7, "list": [1, 2], "flag": true, "note": "{n} and 7" }));
    }
}
