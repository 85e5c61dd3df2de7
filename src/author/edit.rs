//! Changes parts of a TOML file, and leaves every other byte as its owner wrote it.

use std::collections::BTreeMap;

use anyhow::Result;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use crate::text::{fingerprint, one_line};

const KINDS: [&str; 3] = ["tool", "request", "policy"];

/// `policy renewal-limit`
fn label(kind: &str, table: &Table) -> String {
    format!("{kind} {}", table.get("id").or(table.get("name")).and_then(Item::as_str).unwrap_or_default())
}

/// A fingerprint of each part's text, its comments included and its spacing aside.
pub fn part_prints(toml: &str) -> Result<BTreeMap<String, String>> {
    let document: DocumentMut = toml.parse()?;
    let mut prints = BTreeMap::new();
    for kind in KINDS {
        for table in document.get(kind).and_then(Item::as_array_of_tables).into_iter().flatten() {
            let mut alone = DocumentMut::new();
            alone.insert(kind, Item::ArrayOfTables(ArrayOfTables::from_iter([table.clone()])));
            prints.insert(label(kind, table), fingerprint(one_line(&alone.to_string())));
        }
    }
    Ok(prints)
}

/// `toml` without the parts that `is_gone` picks by label, and without edges to policies that are `lost` for good.
pub fn without(toml: &str, is_gone: impl Fn(&str) -> bool, lost: &[&str]) -> Result<String> {
    let mut document: DocumentMut = toml.parse()?;
    for kind in KINDS {
        let Some(tables) = document.get_mut(kind).and_then(Item::as_array_of_tables_mut) else { continue };
        tables.retain(|table| !is_gone(&label(kind, table)));
        for edges in tables.iter_mut().filter_map(|table| table.get_mut("with")?.as_table_like_mut()) {
            if lost.iter().filter_map(|id| edges.remove(id)).count() > 0 {
                edges.fmt();
            }
        }
    }
    // The parser gives the file's opening comment to its first part, which may have gone.
    let meta: String = toml.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
    let text = document.to_string();
    Ok(if text.starts_with(&meta) { text } else { meta + &text })
}

pub fn with_key(toml: &str, key: &str, value: &str) -> Result<String> {
    let mut document: DocumentMut = toml.parse()?;
    let decor = document.get(key).and_then(Item::as_value).map(|old| old.decor().clone());
    let mut value = toml_edit::Value::from(value);
    *value.decor_mut() = decor.unwrap_or_default();
    document[key] = Item::Value(value);
    Ok(document.to_string())
}
