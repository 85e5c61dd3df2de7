//! What a tool's JSON Schema says of its arguments: their names, and the types that they may have.

use serde_json::Value;

use super::format::Tool;

/// The keywords by which a schema can accept arguments that its `properties` do not list.
const OPEN_KEYWORDS: [&str; 6] = ["$ref", "allOf", "anyOf", "oneOf", "patternProperties", "additionalProperties"];

impl Tool {
    /// The names of the arguments that its schema lists.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        let properties = self.parameters["properties"].as_object();
        properties.into_iter().flat_map(|properties| properties.keys()).map(String::as_str)
    }

    pub fn requires(&self, argument: &str) -> bool {
        items(&self.parameters["required"]).iter().any(|name| name == argument)
    }

    /// Whether its schema has a place for this argument.
    pub fn takes(&self, argument: &str) -> bool {
        self.arguments().any(|name| name == argument)
            || OPEN_KEYWORDS.iter().any(|keyword| self.parameters.get(keyword).is_some_and(|value| value != false))
    }

    /// An argument as a rule may read it. None where it is missing or of the wrong type, since a rule would misread it.
    pub fn readable_argument(&self, name: &str, args: &Value) -> Option<Value> {
        let schema = &self.parameters["properties"][name];
        let value = coerce(&args[name], schema);
        let fits = match &value {
            Value::Null => !self.requires(name) || allows(schema, "null"),
            _ if schema.get("type").is_none() => true,
            Value::Bool(_) => allows(schema, "boolean"),
            Value::Number(_) => allows_number(schema),
            Value::String(_) => allows(schema, "string"),
            Value::Array(_) => allows(schema, "array"),
            Value::Object(_) => allows(schema, "object"),
        };
        fits.then_some(value)
    }
}

/// Whether the schema names this type, alone or as one of several.
pub fn allows(schema: &Value, type_name: &str) -> bool {
    schema["type"] == type_name
        || items(&schema["type"]).iter().any(|name| name == type_name)
        || items(&schema["anyOf"]).iter().any(|option| allows(option, type_name))
        || items(&schema["oneOf"]).iter().any(|option| allows(option, type_name))
}

fn allows_number(schema: &Value) -> bool {
    allows(schema, "integer") || allows(schema, "number")
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A value keeps its type, unless the schema would refuse that and plainly wants the same value as another type.
pub fn coerce(value: &Value, schema: &Value) -> Value {
    match value {
        Value::String(text) if !allows(schema, "string") => parse_as(text, schema).unwrap_or_else(|| value.clone()),
        Value::Number(_) if allows_number(schema) => value.clone(),
        Value::Number(number) if allows(schema, "boolean") => Value::Bool(number.as_f64() != Some(0.0)),
        Value::Number(number) if allows(schema, "string") => Value::String(number.to_string()),
        _ => value.clone(),
    }
}

/// `text` read as JSON, if that gives a type that the schema wants. References are not followed.
fn parse_as(text: &str, schema: &Value) -> Option<Value> {
    let value = serde_json::from_str(text).ok()?;
    let is_reference = schema.get("$ref").is_some();
    let is_wanted = match value {
        Value::Array(_) => allows(schema, "array") || is_reference,
        Value::Object(_) => allows(schema, "object") || is_reference,
        Value::Number(_) => allows_number(schema),
        Value::Bool(_) => allows(schema, "boolean"),
        Value::Null | Value::String(_) => false,
    };
    is_wanted.then_some(value)
}
