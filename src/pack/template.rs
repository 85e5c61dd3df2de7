//! Fills `{name}` in a request's words and calls from a row of `given`.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{CallTemplate, Pack, RequestKind};
use crate::text::pattern;
use crate::types::{Call, Goal, Request, Row, plain};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\{([^\s{}"':,]+)\}"#));

/// The names in braces in `text`.
pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    PLACEHOLDER.find_iter(text).map(|found| found.as_str().trim_matches(['{', '}']))
}

/// One pass, so that braces inside a value stay as they are.
pub fn fill(text: &str, row: &Row) -> String {
    PLACEHOLDER.replace_all(text, |found: &Captures| row.get(&found[1]).map_or(found[0].to_owned(), plain)).into_owned()
}

impl Pack {
    /// The request that one row of `given` makes. It has no ruling yet.
    pub fn instantiate(&self, kind: &RequestKind, row: Row) -> Request {
        let calls = |templates: &[CallTemplate]| templates.iter().map(|call| self.fill_call(call, &row)).collect();
        let (calls, instead) = (calls(&kind.calls), calls(&kind.instead));
        Request { id: kind.id.clone(), ask: fill(&kind.ask, &row), calls, instead, row, ..Request::default() }
    }

    /// What the user is told of a request.
    pub fn goal(&self, request: &Request) -> Goal {
        let Some(kind) = self.request(&request.id) else { return Goal { ask: request.ask.clone(), ..Goal::default() } };
        let cell = |name: &str| Some((name.to_owned(), request.row.get(name)?.clone()));
        Goal {
            ask: request.ask.clone(),
            knows: kind.knows.iter().filter_map(|name| cell(name)).filter(|(_, value)| !value.is_null()).collect(),
            tools: request.calls.iter().map(|call| call.tool.clone()).collect(),
            values: placeholders(&kind.ask).filter_map(cell).map(|(_, value)| plain(&value)).collect(),
            ..Goal::default()
        }
    }

    fn fill_call(&self, call: &CallTemplate, row: &Row) -> Call {
        let schema = self.tool(&call.tool).map_or(&Value::Null, |tool| &tool.parameters);
        Call::new(&call.tool, fill_fields(&call.args, schema, row))
    }
}

fn fill_fields(fields: &Row, schema: &Value, row: &Row) -> Value {
    let filled = fields.iter().filter_map(|(name, template)| {
        let schema = &schema["properties"][name];
        // SQL has no way to say "absent" but NULL.
        Some((name.clone(), fill_value(template, schema, row)))
            .filter(|(_, value)| !value.is_null() || allows(schema, "null"))
    });
    Value::Object(filled.collect())
}

fn fill_value(template: &Value, schema: &Value, row: &Row) -> Value {
    match template {
        Value::Object(fields) => fill_fields(fields, schema, row),
        Value::Array(items) => items.iter().map(|item| fill_value(item, &schema["items"], row)).collect(),
        Value::String(text) => match text.strip_prefix('{').and_then(|rest| row.get(rest.strip_suffix('}')?)) {
            Some(cell) => as_wanted(cell, schema),
            None => as_wanted(&fill(text, row).into(), schema),
        },
        other => other.clone(),
    }
}

fn allows(schema: &Value, kind: &str) -> bool {
    let among =
        |key: &str, test: &dyn Fn(&Value) -> bool| schema[key].as_array().is_some_and(|all| all.iter().any(test));
    schema["type"] == kind
        || among("type", &|name| name == kind)
        || ["anyOf", "oneOf"].iter().any(|key| among(key, &|option| allows(option, kind)))
}

/// A value keeps its type, unless the schema would refuse that and plainly wants the same value as another.
pub(super) fn as_wanted(value: &Value, schema: &Value) -> Value {
    let wants = |kind| allows(schema, kind);
    let numeric = wants("integer") || wants("number");
    let converted = match value {
        Value::String(text) if !wants("string") => serde_json::from_str::<Value>(text).ok().filter(|read| match read {
            Value::Array(_) => wants("array") || schema.get("$ref").is_some(),
            Value::Object(_) => wants("object") || schema.get("$ref").is_some(),
            Value::Number(_) => numeric,
            Value::Bool(_) => wants("boolean"),
            _ => false,
        }),
        Value::Number(n) if !numeric && wants("boolean") => Some(Value::Bool(n.as_f64() != Some(0.0))),
        Value::Number(n) if !numeric && wants("string") => Some(Value::String(n.to_string())),
        _ => None,
    };
    converted.unwrap_or_else(|| value.clone())
}

impl super::Tool {
    /// An argument as a rule may read it. None where it is missing or of the wrong type, since a rule would misread it.
    pub fn readable_argument(&self, name: &str, args: &Value) -> Option<Value> {
        let schema = &self.parameters["properties"][name];
        let value = as_wanted(&args[name], schema);
        let fits = match &value {
            Value::Null => !self.requires(name) || allows(schema, "null"),
            _ if schema.get("type").is_none() => true,
            Value::Bool(_) => allows(schema, "boolean"),
            Value::Number(_) => allows(schema, "integer") || allows(schema, "number"),
            Value::String(_) => allows(schema, "string"),
            Value::Array(_) => allows(schema, "array"),
            Value::Object(_) => allows(schema, "object"),
        };
        fits.then_some(value)
    }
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
