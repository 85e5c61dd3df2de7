//! `{name}` and `${VARIABLE}` in a request's URL, headers and body. What is filled in is never read again.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::llm::http;
use crate::text::{nearest, pattern};
use crate::types::{OutsideAgent, Row, plain, scalars};

/// The fields of a request.
const NAMES: [&str; 13] = [
    "trial",
    "session",
    "turn",
    "message",
    "messages",
    "dialogue",
    "history",
    "system",
    "tools",
    "results",
    "mcp_url",
    "mcp_token",
    "database",
];

/// `{{name}}` is taken too, since other tools write it so.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\$\{[A-Za-z0-9_]+\})|(\{\{ *[A-Za-z_]+ *\}\})|(\{[A-Za-z_]+\})"));

/// A field's name, or a variable's with its `$`.
fn name_of(placeholder: &str) -> String {
    placeholder.replace(['{', '}', ' '], "")
}

/// The fields and variables that a table's templates use, each of which must exist.
pub fn names_in(table: &OutsideAgent) -> Result<Vec<String>> {
    let in_body = table.body.iter().flat_map(scalars).map(|value| plain(&value));
    let texts = table.url.iter().chain(&table.a2a).chain(table.headers.values()).cloned().chain(in_body);
    let names_of = |text: String| PLACEHOLDER.find_iter(&text).map(|found| name_of(found.as_str())).collect::<Vec<_>>();
    let names: Vec<_> = texts.flat_map(names_of).collect();
    for name in &names {
        match name.strip_prefix('$') {
            Some(variable) if http::secret(variable)?.is_none() => bail!("the variable {variable} is not set"),
            None if !NAMES.contains(&name.as_str()) => {
                bail!("there is no {{{name}}}. Did you mean {{{}}}?", nearest(name, NAMES).unwrap_or_default())
            }
            _ => {}
        }
    }
    Ok(names)
}

/// `escape` is applied to each field, and not to variables, which are the user's own.
pub fn fill_text(template: &str, fields: &Row, escape: impl Fn(String) -> String) -> String {
    let value = |found: &Captures| {
        let name = name_of(&found[0]);
        match name.strip_prefix('$') {
            Some(variable) => http::secret(variable).ok().flatten().unwrap_or_default(),
            None => escape(fields.get(&name).filter(|value| !value.is_null()).map(plain).unwrap_or_default()),
        }
    };
    PLACEHOLDER.replace_all(template, value).into_owned()
}

/// A string that is exactly one field takes that field's type.
pub fn fill(template: &Value, fields: &Row) -> Value {
    match template {
        Value::String(text) => match PLACEHOLDER.find(text).filter(|found| found.len() == text.len()) {
            Some(_) if !text.starts_with('$') => fields.get(&name_of(text)).cloned().unwrap_or_default(),
            _ => fill_text(text, fields, |text| text).into(),
        },
        Value::Array(items) => items.iter().map(|item| fill(item, fields)).collect(),
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), fill(value, fields))).collect(),
        other => other.clone(),
    }
}

/// Text as it may stand in a URL or a header.
pub fn percent_encoded(text: String) -> String {
    let encode = |byte: u8| match byte {
        b'-' | b'_' | b'.' | b'~' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_user_says_stays_text() {
        let said = "\"${PATH}\" {turn}";
        let fields = Row::from_iter([("message".into(), said.into()), ("turn".into(), 2.into())]);
        let filled = fill(&json!({"q": ["Say {{ message }}", "{message}"], "n": "{turn}"}), &fields);
        assert_eq!(filled, json!({"q": [format!("Say {said}"), said], "n": 2}));
        assert_eq!(fill_text("/{message}", &fields, percent_encoded), "/%22%24%7BPATH%7D%22%20%7Bturn%7D");
    }
}
