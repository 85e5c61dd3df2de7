//! Builds JSON Schemas for a model's structured replies.

use serde_json::{Value, json};

use crate::types::Row;

/// An object with exactly these fields, as strict servers require.
pub fn object<K: Into<String>>(fields: impl IntoIterator<Item = (K, Value)>) -> Value {
    let properties: Row = fields.into_iter().map(|(key, schema)| (key.into(), schema)).collect();
    let required: Vec<&String> = properties.keys().collect();
    json!({ "type": "object", "required": required, "additionalProperties": false, "properties": properties })
}

pub fn list(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

pub fn text() -> Value {
    json!({ "type": "string" })
}

pub fn boolean() -> Value {
    json!({ "type": "boolean" })
}

pub fn one_of(options: &[&str]) -> Value {
    json!({ "type": "string", "enum": options })
}
