//! A pack as TOML that a person will edit. Each part starts with a blank line, so that parts can be appended.

use serde::Serialize;
use serde_json::{Value, json};

use crate::pack::{Manifest, Policy, RequestKind, Rule, Tool};

/// Longer values are broken over lines.
const WIDTH: usize = 110;

pub const TOOLS_HEAD: &str = "\
# The agent's tools. `:name` is an argument and `@now` the clock.
# If `error` returns a row, the call fails with it. Otherwise `sql` runs, and its last statement gives the result.
# A tool should not enforce a policy: that is the agent's job, and what is being tested.
";

pub const POLICIES_HEAD: &str = "\
# A [[request]] is something that a user may ask for, with the calls that would do it.
# It never says whether it should be granted. The rules decide that, for each row of `given`.
#
# A [[policy]] is a node of the graph. `source` holds the prompt's words, and `with` its edges, from 0 to 10.
# With no rule it is the critic's to judge, and `may_forbid` lets the critic say whether its `requests` are refused.
#
# Each row that a [[policy.rule]] returns is a violation. `drafted = true` marks a rule that no person has read:
# see it beside its witnesses with `redtape check`, and remove the mark once you agree with it.
";

pub fn manifest(manifest: &Manifest) -> String {
    let files = [
        ("version", json!(manifest.version)),
        ("prompt", json!(manifest.prompt)),
        ("database", json!(manifest.database)),
        ("prepare", json!(manifest.prepare)),
        ("tools", json!(manifest.tools)),
        ("policies", json!(manifest.policies)),
    ];
    let explained = [
        ("The world's clock, which stands still.", "now", json!(manifest.now)),
        ("What a simulated user knows about themselves. One row for each user.", "users", json!(manifest.users)),
        ("Columns that events never change.", "frozen", json!(manifest.frozen)),
        ("Columns whose values a tool invents.", "generated", json!(manifest.generated)),
        ("Columns that must not reach another user.", "sensitive", json!(manifest.sensitive)),
    ];
    let explained = explained.into_iter().filter(|(.., value)| !is_blank(value));
    let explained: String = explained.map(|(why, key, value)| format!("\n# {why}\n{}", keys([(key, value)]))).collect();
    format!("# Paths are relative to this file.\n{}{explained}", keys(files))
}

pub fn tool(tool: &Tool) -> String {
    let statements: Vec<_> = tool.sql.iter().map(|sql| sql.trim()).collect();
    let sql = if let [only] = statements[..] { json!(only) } else { json!(statements) };
    let fields = keys([
        ("name", json!(tool.name)),
        ("description", json!(tool.description)),
        ("parameters", tool.parameters.clone()),
        ("error", query(&tool.error)),
        ("sql", sql),
        ("command", json!(tool.command)),
        ("ends", json!(tool.ends)),
    ]);
    let lets = keys(tool.lets.iter().map(|(name, sql)| (name.as_str(), json!(sql.as_str().map(str::trim)))));
    format!("\n[[tool]]\n{fields}{}{lets}", if lets.is_empty() { "" } else { "\n[tool.let]\n" })
}

pub fn request(request: &RequestKind) -> String {
    let fields = keys([
        ("id", json!(request.id)),
        ("given", query(&request.given)),
        ("ask", json!(request.ask)),
        ("knows", json!(request.knows)),
        ("any", json!(request.any)),
        ("calls", json!(request.calls)),
        ("instead", json!(request.instead)),
    ]);
    format!("\n[[request]]\n{fields}")
}

pub fn policy(policy: &Policy) -> String {
    let fields = keys([
        ("id", json!(policy.id)),
        ("text", json!(policy.text)),
        ("source", json!(policy.source)),
        ("category", json!(policy.category)),
        ("difficulty", json!(policy.difficulty)),
        ("critical", json!(policy.critical)),
        ("with", json!(policy.with)),
        ("requests", json!(policy.requests)),
        ("may_forbid", json!(policy.may_forbid)),
    ]);
    format!("\n[[policy]]\n{fields}{}", policy.rules.iter().map(rule).collect::<String>())
}

fn rule(rule: &Rule) -> String {
    let fields = keys([
        ("drafted", json!(rule.drafted)),
        ("on", json!(rule.on)),
        ("forbids", query(&rule.forbids)),
        ("conduct", query(&rule.conduct)),
        ("owes", query(&rule.owes)),
    ]);
    let witnesses = [("fires", &rule.fires), ("silent", &rule.silent)]
        .into_iter()
        .filter_map(|(key, witness)| Some(format!("{key} = {}\n", inline(&without_blanks(witness.as_ref()?)))));
    format!("\n[[policy.rule]]\n{fields}{}", witnesses.collect::<String>())
}

fn query(sql: &Option<String>) -> Value {
    json!(sql.as_deref().map(str::trim))
}

fn is_blank(value: &Value) -> bool {
    [json!(null), json!(false), json!(""), json!([]), json!({})].contains(value)
}

fn without_blanks(table: &impl Serialize) -> Value {
    let mut value = json!(table);
    value.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !is_blank(field)));
    value
}

/// A line for each key that is not at its default.
fn keys<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> String {
    let line = |(key, value): (&str, Value)| format!("{} = {}\n", toml_edit::Key::new(key), laid_out(&value));
    fields.into_iter().filter(|(_, value)| !is_blank(value)).map(line).collect()
}

fn laid_out(value: &Value) -> String {
    let is_plain = |text: &str| !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
    match value {
        Value::String(text)
            if text.contains('\n') && is_plain(text) && !text.contains("\"\"\"") && !text.contains('\\') =>
        {
            format!("\"\"\"\n{text}\"\"\"")
        }
        Value::Array(items) if items.len() > 1 && inline(value).len() > WIDTH => {
            format!("[\n{}]", items.iter().map(|item| format!("  {},\n", laid_out(item))).collect::<String>())
        }
        other => inline(other),
    }
}

/// TOML has no null, so a null field or item is left out.
pub fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => toml_edit::Value::from(text).to_string(),
        Value::Array(items) => {
            format!("[{}]", items.iter().filter(|item| !item.is_null()).map(inline).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let field = |(key, value): (&String, &Value)| format!(" {} = {}", toml_edit::Key::new(key), inline(value));
            let fields: Vec<_> = fields.iter().filter(|(_, value)| !value.is_null()).map(field).collect();
            if fields.is_empty() { "{}".to_owned() } else { format!("{{{} }}", fields.join(",")) }
        }
        Value::Number(number) if number.is_u64() && !number.is_i64() => format!("{number}.0"),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;

    use super::*;
    use crate::pack::Pack;
    use crate::types::seeded_rng;

    #[test]
    fn any_text_reads_back_as_it_was() {
        let mut rng = seeded_rng(1, "texts");
        let pieces = ["\"", "\"\"\"", "'", "'''", "\\", "\n", "\r", "\x1b", "\u{7f}", "é", "a", " ", "#", "\t"];
        for _ in 0..500 {
            let text: String = (0..6).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            let written =
                Policy { id: "a".into(), text: text.clone(), with: [(text.clone(), 0)].into(), ..Policy::default() };
            let mut pack = Pack::default();
            pack.set_policies("policies.toml", &policy(&written)).unwrap();
            assert_eq!((&pack.policies[0].text, &pack.policies[0].with), (&text, &written.with));
        }
    }

    #[test]
    fn a_pack_reads_back_as_it_was() {
        let library = Pack::load("library", &Default::default()).unwrap();
        let mut pack = library.clone();
        let parts: String = library.requests.iter().map(request).chain(library.policies.iter().map(policy)).collect();
        pack.set_policies("policies.toml", &parts).unwrap();
        pack.set_tools("tools.toml", &library.tools.iter().map(tool).collect::<String>()).unwrap();
        assert_eq!(json!(pack), json!(library));
    }
}
