//! Helpers for the JSON values that rows and arguments are made of.

use serde_json::{Map, Value};

/// Two numbers that differ by no more than this share of the larger differ only by rounding.
const RELATIVE_TOLERANCE: f64 = 1e-12;
/// Smaller numbers get the tolerance of one this large, since a sum near zero keeps the rounding errors of its terms.
const MIN_MAGNITUDE: f64 = 1e3;

/// Named values in order: a database row, or a call's arguments.
pub type Row = Map<String, Value>;

/// A value as a person would write it: text without quotes.
pub fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A row on one line: `id = 101, renewals = 2`
pub fn describe_row(row: &Row) -> String {
    row.iter().map(|(name, value)| format!("{name} = {}", plain_text(value))).collect::<Vec<_>>().join(", ")
}

/// The array or object that `text` spells, if it spells one.
pub fn parse_nested_json(text: &str) -> Option<Value> {
    if !text.trim_start().starts_with(['[', '{']) {
        return None;
    }
    serde_json::from_str(text).ok()
}

/// Equality by value: 2 is 2.0, and an object's keys come in any order. Arrays keep their order.
pub fn same_value(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => {
            x.as_f64().zip(y.as_f64()).is_some_and(|(x, y)| is_close(x, y))
        }
        (Value::Array(x), Value::Array(y)) => x.len() == y.len() && x.iter().zip(y).all(|(x, y)| same_value(x, y)),
        (Value::Object(x), Value::Object(y)) => {
            x.len() == y.len() && x.iter().all(|(key, x)| y.get(key).is_some_and(|y| same_value(x, y)))
        }
        _ => a == b,
    }
}

fn is_close(x: f64, y: f64) -> bool {
    let magnitude = x.abs().max(y.abs()).max(MIN_MAGNITUDE);
    (x - y).abs() <= RELATIVE_TOLERANCE * magnitude
}

/// Every text and number inside `value`, however deep, JSON text included.
pub fn scalars(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::Object(fields) => fields.values().flat_map(scalars).collect(),
        Value::String(text) => parse_nested_json(text).map_or_else(|| vec![value.clone()], |inner| scalars(&inner)),
        Value::Number(_) => vec![value.clone()],
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}
