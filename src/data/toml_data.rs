//! Turns a TOML file of data into JSON, which is then read as any other.

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::text::line_at;

/// `file` is what messages call it.
pub fn toml_as_json(file: &str, text: &str) -> Result<String> {
    let table: toml::Table = toml::from_str(text).map_err(|error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        anyhow!("{file}:{line}: this is not valid TOML: {}. Fix it there", error.message())
    })?;
    Ok(to_json(table.into()).to_string())
}

/// Dates and times become text in the form that SQLite reads. `nan` and `inf` become null.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(time) => time.to_string().replacen('T', " ", 1).into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(fields) => fields.into_iter().map(|(name, value)| (name, to_json(value))).collect(),
    }
}
