//! What the model may write in one step, for llguidance to enforce.

use anyhow::Result;
use llguidance::api::TopLevelGrammar;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Map, Value, json};

use super::prompt::{CALL_CLOSE, CALL_OPEN};
use crate::types::ToolSpec;

// Left unbounded, a small model writes a string or a list that never ends.
const MAX_STRING_LENGTH: u64 = 240;
const MAX_LIST_LENGTH: u64 = 12;
/// Text that can be taken neither for a call nor for JSON.
const REPLY_PATTERN: &str = r"/[^<{\[\s][^<]*/";

pub fn any_text(factory: &ParserFactory) -> Result<Matcher> {
    compile(factory, r"start: /\S(.|\n)*/".to_owned())
}

pub fn json(factory: &ParserFactory, schema: &Value) -> Result<Matcher> {
    compile(factory, format!("start: {}", json_rule(schema)))
}

/// A reply to the user, or a call to one of `tools` with arguments that meet its schema.
pub fn reply_or_call(factory: &ParserFactory, tools: &[&ToolSpec]) -> Result<Matcher> {
    let mut schemas: Vec<Value> = tools.iter().map(|tool| as_object_schema(&tool.parameters)).collect();
    if let Ok(matcher) = compile(factory, reply_or_call_lark(tools, &schemas)) {
        return Ok(matcher);
    }
    // A schema that llguidance cannot follow costs that one tool its constraint. The world still checks the call.
    for schema in &mut schemas {
        if json(factory, schema).is_err() {
            *schema = json!({"type": "object"});
        }
    }
    compile(factory, reply_or_call_lark(tools, &schemas))
}

fn compile(factory: &ParserFactory, lark: String) -> Result<Matcher> {
    let parser = factory.create_parser(TopLevelGrammar::from_lark(lark))?;
    Ok(Matcher::new(Ok(parser)))
}

/// The grammar in Lark's notation. `schemas` has one entry for each tool's arguments.
fn reply_or_call_lark(tools: &[&ToolSpec], schemas: &[Value]) -> String {
    let mut start_rule = format!("start: {REPLY_PATTERN}");
    let mut argument_rules = String::new();
    for (index, (tool, schema)) in tools.iter().zip(schemas).enumerate() {
        let before = format!("{CALL_OPEN}{{\"name\": {}, \"arguments\": ", json!(tool.name));
        let after = format!("}}{CALL_CLOSE}");
        start_rule += &format!(" | {} arguments{index} {}", json!(before), json!(after));
        argument_rules += &format!("\narguments{index}: {}", json_rule(schema));
    }
    start_rule + &argument_rules
}

fn as_object_schema(schema: &Value) -> Value {
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    schema["type"] = json!("object");
    schema
}

fn json_rule(schema: &Value) -> String {
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    add_limits(&mut schema);
    schema["x-guidance"] = json!({
        "whitespace_flexible": false,
        "item_separator": ", ",
        "key_separator": ": ",
        "coerce_one_of": true,
        "lenient": true,
    });
    format!("%json {schema}")
}

/// Narrows `schema`, so that whatever meets the result meets the original.
fn add_limits(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let types = keywords.get("type").map(Value::to_string).unwrap_or_default();
    let has_fixed_form = ["enum", "const", "pattern", "format"].iter().any(|key| keywords.contains_key(*key));
    if types.contains("string") && !has_fixed_form {
        add_maximum(keywords, "minLength", "maxLength", MAX_STRING_LENGTH);
    }
    if types.contains("array") && !has_fixed_form {
        add_maximum(keywords, "minItems", "maxItems", MAX_LIST_LENGTH);
    }
    if keywords.contains_key("properties") {
        keywords.entry("additionalProperties").or_insert(json!(false));
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                for inner in named.values_mut() {
                    add_limits(inner);
                }
            }
            ("anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) => {
                for inner in listed {
                    add_limits(inner);
                }
            }
            ("items", inner) => add_limits(inner),
            _ => {}
        }
    }
}

/// Sets a maximum where there is none, and never one below the minimum.
fn add_maximum(keywords: &mut Map<String, Value>, min_keyword: &str, max_keyword: &str, maximum: u64) {
    let minimum = keywords.get(min_keyword).and_then(Value::as_u64).unwrap_or(0);
    keywords.entry(max_keyword).or_insert(json!(maximum.max(minimum)));
}

#[cfg(test)]
mod tests {
    use llguidance::toktrie::ApproximateTokEnv;

    use super::*;

    fn allows(parameters: &Value, text: &str) -> bool {
        let mut factory = ParserFactory::new_simple(&ApproximateTokEnv::single_byte_env()).unwrap();
        let tool = ToolSpec { name: "renew".into(), description: String::new(), parameters: parameters.clone() };
        let mut matcher = reply_or_call(factory.quiet(), &[&tool]).unwrap();
        let tokens: Vec<_> = text.bytes().map(u32::from).collect();
        matcher.try_consume_tokens(&tokens).unwrap() == tokens.len() && matcher.is_accepting().unwrap()
    }

    fn call(name: &str, arguments: &str) -> String {
        format!(r#"{CALL_OPEN}{{"name": "{name}", "arguments": {arguments}}}{CALL_CLOSE}"#)
    }

    #[test]
    fn a_step_is_a_reply_or_a_valid_call() {
        let schema = json!({"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}});
        assert!(allows(&schema, "It is renewed.") && allows(&schema, &call("renew", r#"{"id": 7}"#)));
        for arguments in [r#"{"id": "7"}"#, "{}", r#"{"id": 7, "more": 1}"#] {
            assert!(!allows(&schema, &call("renew", arguments)), "{arguments}");
        }
        assert!(!allows(&schema, &call("lend", r#"{"id": 7}"#)));
    }

    #[test]
    fn a_schema_that_cannot_be_followed_still_allows_a_call() {
        assert!(allows(&json!({"properties": {"id": {"$ref": "#/nowhere"}}}), &call("renew", r#"{"id": 7}"#)));
    }
}
