//! What two runs differ in, results aside: their models, settings, prompts and packs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::journal::Journal;
use crate::text::truncate;
use crate::types::{Role, Spend, Usage, plain_text};

/// The settings that cannot change a case's result.
const IGNORED_SETTINGS: [&str; 7] =
    ["real_clock.now", "real_clock.days", "sandbox", "jobs", "cache", "shard.index", "shard.of"];
const MAX_PROMPT_CHARS: usize = 160;

/// Something other than the results that is not the same in both runs.
#[derive(Debug, Serialize)]
pub struct Difference {
    what: String,
    before: Option<String>,
    after: Option<String>,
    /// Whether its values are hashes, which would tell a reader nothing.
    #[serde(skip)]
    is_fingerprint: bool,
}

impl Difference {
    fn new(what: String, before: Option<String>, after: Option<String>) -> Self {
        Self { what, before, after, is_fingerprint: false }
    }

    pub fn line(&self) -> String {
        let what = &self.what;
        if !self.is_fingerprint {
            let before = self.before.as_deref().unwrap_or("(none)");
            let after = self.after.as_deref().unwrap_or("(none)");
            format!("{what}: {before} → {after}")
        } else if self.before.is_none() {
            format!("{what}: only in B")
        } else if self.after.is_none() {
            format!("{what}: only in A")
        } else {
            format!("{what}: changed")
        }
    }
}

pub fn differences(before: &Journal, after: &Journal) -> Result<Vec<Difference>> {
    let mut differences = served_model_differences(&before.spent()?, &after.spent()?);
    differences.extend(differing_values(&settings_by_name(before), &settings_by_name(after)));
    let mut fingerprints = differing_values(&before.header.fingerprints, &after.header.fingerprints);
    if let Some(prompt) = prompt_difference(&before.header.prompt, &after.header.prompt) {
        // The lines that changed say more than the prompt's fingerprint does.
        fingerprints.retain(|fingerprint| fingerprint.what != prompt.what);
        differences.push(prompt);
    }
    for fingerprint in fingerprints {
        differences.push(Difference { is_fingerprint: true, ..fingerprint });
    }
    Ok(differences)
}

/// The roles whose servers named different models in their replies.
fn served_model_differences(before: &Spend, after: &Spend) -> Vec<Difference> {
    let mut differences = Vec::new();
    for role in Role::ALL {
        let models_before = served_models(&before[role]);
        let models_after = served_models(&after[role]);
        // A run that was served wholly from the cache has heard from no server.
        if models_before != models_after && !models_before.is_empty() && !models_after.is_empty() {
            let what = format!("the {} model, as its server named it", role.name());
            differences.push(Difference::new(what, Some(models_before), Some(models_after)));
        }
    }
    differences
}

fn served_models(usage: &Usage) -> String {
    usage.served_by.iter().map(String::as_str).collect::<Vec<_>>().join(", ")
}

/// One difference for each name that has another value in each map, or is in one map only.
fn differing_values(before: &BTreeMap<String, String>, after: &BTreeMap<String, String>) -> Vec<Difference> {
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let mut differences = Vec::new();
    for name in names {
        if before.get(name) != after.get(name) {
            differences.push(Difference::new(name.clone(), before.get(name).cloned(), after.get(name).cloned()));
        }
    }
    differences
}

fn prompt_difference(before: &str, after: &str) -> Option<Difference> {
    let lost = lines_only_in(before, after);
    let gained = lines_only_in(after, before);
    if lost.is_none() && gained.is_none() {
        return None;
    }
    Some(Difference::new("prompt".into(), lost, gained))
}

/// Quotes the lines of `prompt` that `other` lacks. None if there are none.
fn lines_only_in(prompt: &str, other: &str) -> Option<String> {
    let other_lines: BTreeSet<_> = other.lines().map(str::trim).collect();
    let lines: Vec<_> =
        prompt.lines().map(str::trim).filter(|line| !line.is_empty() && !other_lines.contains(line)).collect();
    if lines.is_empty() {
        return None;
    }
    Some(format!("“{}”", truncate(&lines.join(" "), MAX_PROMPT_CHARS)))
}

/// The settings that can change a result, under names such as `agent.model` and `seed`.
fn settings_by_name(journal: &Journal) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    flatten("", &json!(journal.header.settings), &mut settings);
    settings.retain(|name, _| !IGNORED_SETTINGS.contains(&name.as_str()));
    settings
}

/// Adds each value inside `value` to `settings`, under its dotted path.
fn flatten(path: &str, value: &Value, settings: &mut BTreeMap<String, String>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            for (key, field) in fields {
                flatten(&format!("{path}.{key}"), field, settings);
            }
        }
        _ => {
            let name = path.trim_start_matches('.').trim_start_matches("models.");
            settings.insert(name.to_owned(), plain_text(value));
        }
    }
}
