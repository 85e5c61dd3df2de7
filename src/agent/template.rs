//! Fills `{name}` and `${VARIABLE}` in a request's URL, headers and body. What is filled in is never expanded again.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::llm::secrets;
use crate::text::{nearest_name, static_regex};
use crate::types::{ExternalAgentConfig, Row, plain_text, scalars};

/// The fields of a request.
const FIELD_NAMES: [&str; 14] = [
    "now",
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

/// Matches `${VARIABLE}` and `{name}`, and also `{{name}}`, since other tools write it so.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(\$\{[A-Za-z0-9_]+\})|(\{\{ *[A-Za-z_]+ *\}\})|(\{[A-Za-z_]+\})"));

/// A field's name, or a variable's with its `$`.
fn name_of(placeholder: &str) -> String {
    placeholder.replace(['{', '}', ' '], "")
}

/// The fields and variables that an agent's templates use. It fails if one does not exist.
pub fn checked_placeholders(config: &ExternalAgentConfig) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for template in template_texts(config) {
        for placeholder in PLACEHOLDER.find_iter(&template) {
            let name = name_of(placeholder.as_str());
            check_exists(&name)?;
            names.push(name);
        }
    }
    Ok(names)
}

/// Every text in which a placeholder may stand.
fn template_texts(config: &ExternalAgentConfig) -> impl Iterator<Item = String> {
    let address_and_headers = config.url.iter().chain(&config.a2a).chain(config.headers.values());
    let body_values = config.body.iter().flat_map(scalars).map(|value| plain_text(&value));
    address_and_headers.cloned().chain(body_values)
}

fn check_exists(name: &str) -> Result<()> {
    if let Some(variable) = name.strip_prefix('$') {
        if secrets::from_env(variable)?.is_none() {
            bail!("the variable {variable} is not set");
        }
    } else if !FIELD_NAMES.contains(&name) {
        bail!("there is no {{{name}}}. Did you mean {{{}}}?", nearest_name(name, FIELD_NAMES).unwrap_or_default());
    }
    Ok(())
}

/// Fills one text. `escape` is applied to each field, and not to variables, which are the user's own.
pub fn fill_text(template: &str, fields: &Row, escape: impl Fn(String) -> String) -> String {
    let filled = PLACEHOLDER.replace_all(template, |placeholder: &Captures| {
        let name = name_of(&placeholder[0]);
        match name.strip_prefix('$') {
            Some(variable) => secrets::from_env(variable).ok().flatten().unwrap_or_default(),
            None => escape(fields.get(&name).filter(|value| !value.is_null()).map(plain_text).unwrap_or_default()),
        }
    });
    filled.into_owned()
}

/// Fills every string in a JSON template. A string that is exactly one field takes that field's type.
pub fn fill(template: &Value, fields: &Row) -> Value {
    match template {
        Value::String(text) if is_one_field(text) => fields.get(&name_of(text)).cloned().unwrap_or_default(),
        Value::String(text) => fill_text(text, fields, |unescaped| unescaped).into(),
        Value::Array(items) => items.iter().map(|item| fill(item, fields)).collect(),
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), fill(value, fields))).collect(),
        other => other.clone(),
    }
}

fn is_one_field(text: &str) -> bool {
    !text.starts_with('$') && PLACEHOLDER.find(text).is_some_and(|placeholder| placeholder.len() == text.len())
}

/// Text as it may stand in a URL or a header.
pub fn percent_encoded(text: String) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    encoded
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
