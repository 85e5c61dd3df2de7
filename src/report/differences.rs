//! What two runs differ in, results aside.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::journal::Journal;
use crate::text::clip;
use crate::types::{Role, plain};

/// Something other than the results that is not the same in both runs.
#[derive(Debug, Serialize)]
pub struct Difference {
    what: String,
    before: Option<String>,
    after: Option<String>,
    /// Its values are hashes, which tell a reader nothing.
    #[serde(skip)]
    is_fingerprint: bool,
}

impl Difference {
    pub fn line(&self) -> String {
        let what = &self.what;
        match (self.before.as_deref(), self.after.as_deref()) {
            (None, _) if self.is_fingerprint => format!("{what}: only in B"),
            (_, None) if self.is_fingerprint => format!("{what}: only in A"),
            _ if self.is_fingerprint => format!("{what}: changed"),
            (before, after) => format!("{what}: {} → {}", before.unwrap_or("(none)"), after.unwrap_or("(none)")),
        }
    }
}

pub fn differences(before: &Journal, after: &Journal) -> Result<Vec<Difference>> {
    let differing = |before: &BTreeMap<String, String>, after: &BTreeMap<String, String>, is_fingerprint| {
        let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let all = names.into_iter().map(|what| {
            let (before, after) = (before.get(what).cloned(), after.get(what).cloned());
            Difference { what: what.clone(), before, after, is_fingerprint }
        });
        all.filter(|difference| difference.before != difference.after).collect::<Vec<_>>()
    };
    let mut differences = Vec::new();
    let spent = [before.spent()?, after.spent()?];
    for role in Role::ALL {
        let [was, is] =
            spent.each_ref().map(|spent| spent[role].served_by.iter().cloned().collect::<Vec<_>>().join(", "));
        // A run that the cache served whole has heard from no server.
        if was != is && !was.is_empty() && !is.is_empty() {
            let what = format!("the {} model, as its server named it", role.name());
            differences.push(Difference { what, before: Some(was), after: Some(is), is_fingerprint: false });
        }
    }
    differences.extend(differing(&conditions(before), &conditions(after), false));
    let mut parts = differing(&before.header.fingerprints, &after.header.fingerprints, true);
    if let Some(prompt) = prompt_difference(&before.header.prompt, &after.header.prompt) {
        parts.retain(|part| part.what != prompt.what);
        differences.push(prompt);
    }
    differences.extend(parts);
    Ok(differences)
}

/// The lines that only one of the prompts has.
fn prompt_difference(before: &str, after: &str) -> Option<Difference> {
    let only_in = |prompt: &str, other: &str| {
        let shared: BTreeSet<_> = other.lines().map(str::trim).chain([""]).collect();
        let lines: Vec<_> = prompt.lines().map(str::trim).filter(|line| !shared.contains(line)).collect();
        (!lines.is_empty()).then(|| format!("“{}”", clip(&lines.join(" "), 160)))
    };
    let (lost, gained) = (only_in(before, after), only_in(after, before));
    (lost.is_some() || gained.is_some()).then(|| Difference {
        what: "prompt".into(),
        before: lost,
        after: gained,
        is_fingerprint: false,
    })
}

/// The settings that can move a result, by name: `agent.model`, `seed`.
fn conditions(journal: &Journal) -> BTreeMap<String, String> {
    fn flatten(name: &str, value: &Value, into: &mut BTreeMap<String, String>) {
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                fields.iter().for_each(|(key, value)| flatten(&format!("{name}.{key}"), value, into))
            }
            _ => drop(into.insert(name.trim_start_matches('.').trim_start_matches("models.").into(), plain(value))),
        }
    }
    let mut conditions = BTreeMap::new();
    flatten("", &json!(journal.header.settings), &mut conditions);
    conditions.retain(|name, _| !["jobs", "cache", "shard.index", "shard.of"].contains(&name.as_str()));
    conditions
}
