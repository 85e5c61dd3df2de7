//! Changes parts of a TOML file, and leaves every other byte as its owner wrote it.
//!
//! A part is a `[[tool]]`, a `[[request]]` or a `[[policy]]`.

use std::collections::BTreeMap;

use anyhow::Result;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use crate::text::{fingerprint, one_line};

const PART_KINDS: [&str; 3] = ["tool", "request", "policy"];

/// What a part is called in `init.lock` and in the list of changes, such as `policy renewal-limit`.
pub fn part_label(kind: &str, name: &str) -> String {
    format!("{kind} {name}")
}

fn label_of(kind: &str, table: &Table) -> String {
    let name = table.get("id").or(table.get("name")).and_then(Item::as_str);
    part_label(kind, name.unwrap_or_default())
}

/// A fingerprint of each part's text, by its label. Comments count, and spacing does not.
pub fn part_fingerprints(toml: &str) -> Result<BTreeMap<String, String>> {
    let document: DocumentMut = toml.parse()?;
    let mut fingerprints = BTreeMap::new();
    for kind in PART_KINDS {
        let Some(tables) = document.get(kind).and_then(Item::as_array_of_tables) else { continue };
        for table in tables {
            let mut alone = DocumentMut::new();
            alone.insert(kind, Item::ArrayOfTables(ArrayOfTables::from_iter([table.clone()])));
            fingerprints.insert(label_of(kind, table), fingerprint(one_line(&alone.to_string())));
        }
    }
    Ok(fingerprints)
}

/// `toml` without the parts whose labels `is_removed` picks, and without edges to the `deleted_policies`.
pub fn without_parts(toml: &str, is_removed: impl Fn(&str) -> bool, deleted_policies: &[String]) -> Result<String> {
    let mut document: DocumentMut = toml.parse()?;
    for kind in PART_KINDS {
        let Some(tables) = document.get_mut(kind).and_then(Item::as_array_of_tables_mut) else { continue };
        tables.retain(|table| !is_removed(&label_of(kind, table)));
        for table in tables.iter_mut() {
            remove_edges(table, deleted_policies);
        }
    }
    // The parser gives the file's opening comment to its first part, which may have gone.
    let opening_comment: String = toml.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
    let text = document.to_string();
    Ok(if text.starts_with(&opening_comment) { text } else { opening_comment + &text })
}

fn remove_edges(policy: &mut Table, ids: &[String]) {
    let Some(edges) = policy.get_mut("with").and_then(Item::as_table_like_mut) else { return };
    let mut has_changed = false;
    for id in ids {
        has_changed |= edges.remove(id).is_some();
    }
    if has_changed {
        // This tidies the spaces around what is left.
        edges.fmt();
    }
}

/// `toml` with a top-level key set. A comment beside its old value stays.
pub fn with_key(toml: &str, key: &str, value: &str) -> Result<String> {
    let mut document: DocumentMut = toml.parse()?;
    let mut new = toml_edit::Value::from(value);
    if let Some(old) = document.get(key).and_then(Item::as_value) {
        *new.decor_mut() = old.decor().clone();
    }
    document[key] = Item::Value(new);
    Ok(document.to_string())
}

/// `toml` without the key `drafted` in the tools that have these names.
pub fn without_draft_marks(toml: &str, names: &[&str]) -> Result<String> {
    let mut document: DocumentMut = toml.parse()?;
    for tool in
        document.get_mut("tool").and_then(Item::as_array_of_tables_mut).into_iter().flat_map(ArrayOfTables::iter_mut)
    {
        if tool.get("name").and_then(Item::as_str).is_some_and(|name| names.contains(&name)) {
            tool.remove("drafted");
        }
    }
    Ok(document.to_string())
}
