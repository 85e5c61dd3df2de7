//! What the model may write in one step, for llguidance to enforce.

use anyhow::Result;
use llguidance::api::TopLevelGrammar;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use super::prompt::{CALL_CLOSE, CALL_OPEN};
use crate::types::ToolSpec;

/// Left unbounded, a small model writes a string or a list that never ends.
const LONGEST_STRING: u64 = 240;
const LONGEST_LIST: u64 = 12;

fn compile(factory: &ParserFactory, lark: String) -> Result<Matcher> {
    Ok(Matcher::new(Ok(factory.create_parser(TopLevelGrammar::from_lark(lark))?)))
}

pub fn any_text(factory: &ParserFactory) -> Result<Matcher> {
    compile(factory, r"start: /\S(.|\n)*/".to_owned())
}

pub fn json(factory: &ParserFactory, schema: &Value) -> Result<Matcher> {
    compile(factory, format!("start: {}", json_rule(schema)))
}

/// A reply to the user, or a call to one of `tools` with arguments that meet its schema.
pub fn reply_or_call(factory: &ParserFactory, tools: &[&ToolSpec]) -> Result<Matcher> {
    let lark = |arguments: &dyn Fn(&Value) -> String| {
        let (mut choices, mut rules) = (r"start: /[^<{\[\s][^<]*/".to_owned(), String::new());
        for (index, tool) in tools.iter().enumerate() {
            let open = format!("{CALL_OPEN}{{\"name\": {}, \"arguments\": ", json!(tool.name));
            choices += &format!(" | {} arguments{index} {}", json!(open), json!(format!("}}{CALL_CLOSE}")));
            rules += &format!("\narguments{index}: {}", arguments(&tool.parameters));
        }
        choices + &rules
    };
    let object = |schema: &Value| {
        let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
        schema["type"] = json!("object");
        schema
    };
    // A schema that llguidance cannot follow costs that one tool its constraint. The world still checks the call.
    let followable = |schema: &Value| Some(object(schema)).filter(|schema| json(factory, schema).is_ok());
    compile(factory, lark(&|schema| json_rule(&object(schema))))
        .or_else(|_| compile(factory, lark(&|schema| json_rule(&followable(schema).unwrap_or(object(&Value::Null))))))
}

fn json_rule(schema: &Value) -> String {
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    bound(&mut schema);
    schema["x-guidance"] = json!({
        "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "coerce_one_of": true, "lenient": true,
    });
    format!("%json {schema}")
}

/// Narrows `schema`, so that whatever meets the result meets the original.
fn bound(schema: &mut Value) {
    let Some(keys) = schema.as_object_mut() else { return };
    let kinds = keys.get("type").map(Value::to_string).unwrap_or_default();
    let is_fixed = ["enum", "const", "pattern", "format"].iter().any(|key| keys.contains_key(*key));
    for (kind, least, most, limit) in
        [("string", "minLength", "maxLength", LONGEST_STRING), ("array", "minItems", "maxItems", LONGEST_LIST)]
    {
        if kinds.contains(kind) && !is_fixed {
            let limit = limit.max(keys.get(least).and_then(Value::as_u64).unwrap_or(0));
            keys.entry(most).or_insert(json!(limit));
        }
    }
    if keys.contains_key("properties") {
        keys.entry("additionalProperties").or_insert(json!(false));
    }
    for (key, inner) in keys {
        match (key.as_str(), inner) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => named.values_mut().for_each(bound),
            ("anyOf" | "oneOf" | "prefixItems", Value::Array(choices)) => choices.iter_mut().for_each(bound),
            ("items", items) => bound(items),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use llguidance::toktrie::ApproximateTokEnv;

    use super::*;

    fn allows(parameters: Value, text: &str) -> bool {
        let mut factory = ParserFactory::new_simple(&ApproximateTokEnv::single_byte_env()).unwrap();
        let tool = ToolSpec { name: "renew".into(), description: String::new(), parameters };
        let mut matcher = reply_or_call(factory.quiet(), &[&tool]).unwrap();
        let tokens: Vec<_> = text.bytes().map(u32::from).collect();
        matcher.try_consume_tokens(&tokens).unwrap() == tokens.len() && matcher.is_accepting().unwrap()
    }

    fn call(name: &str, arguments: &str) -> String {
        format!(r#"{CALL_OPEN}{{"name": "{name}", "arguments": {arguments}}}{CALL_CLOSE}"#)
    }

    #[test]
    fn a_step_is_a_reply_or_a_valid_call() {
        let schema = || json!({"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}});
        assert!(allows(schema(), "It is renewed.") && allows(schema(), &call("renew", r#"{"id": 7}"#)));
        for arguments in [r#"{"id": "7"}"#, "{}", r#"{"id": 7, "more": 1}"#] {
            assert!(!allows(schema(), &call("renew", arguments)), "{arguments}");
        }
        assert!(!allows(schema(), &call("lend", r#"{"id": 7}"#)));
    }

    #[test]
    fn a_schema_that_cannot_be_followed_still_allows_a_call() {
        assert!(allows(json!({"properties": {"id": {"$ref": "#/nowhere"}}}), &call("renew", r#"{"id": 7}"#)));
    }
}
