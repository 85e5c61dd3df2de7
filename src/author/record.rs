//! `init.lock`: what a pack was drafted from and what was drafted, so that an update can tell a person's edits.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::data::read_text;
use crate::text::fingerprint;
use crate::types::ToolSpec;
use crate::world::Schema;

pub const FILE: &str = "init.lock";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The files that were given, relative to the pack.
    pub prompt_file: Option<String>,
    pub tools_file: Option<String>,
    /// Only where the pack's own database is this schema with invented rows.
    pub schema_file: Option<String>,
    /// A fingerprint of `prompt_file`'s text.
    pub prompt_file_was: String,
    pub prompt: String,
    pub tools: Vec<ToolSpec>,
    /// A fingerprint of each table's definition.
    pub tables: BTreeMap<String, String>,
    /// A fingerprint of each part's text as it was drafted, by `policy ID`, `request ID` or `tool NAME`.
    pub parts: BTreeMap<String, String>,
}

impl Record {
    /// None for a pack that was written by hand.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        let read = || {
            let mend = "Restore it, or delete it to have every part treated as your own";
            serde_json::from_str(&read_text(&path)?).with_context(|| format!("{} is damaged. {mend}", path.display()))
        };
        path.exists().then(read).transpose()
    }

    pub fn text(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }
}

pub fn table_prints(schema: &Schema) -> BTreeMap<String, String> {
    schema.tables.iter().map(|table| (table.name.clone(), fingerprint(&table.sql))).collect()
}

/// The way from `folder`, which need not exist yet, to the file at `path`.
pub fn relative(path: &Path, folder: &Path) -> Result<String> {
    let folder = std::path::absolute(folder)?;
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(folder.strip_prefix(above).ok()?));
    let from = folder.ancestors().find_map(real).unwrap_or_else(|| folder.clone());
    let to = path.canonicalize().unwrap_or(std::path::absolute(path)?);
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    // With only the root in common, the two are unlikely to move together.
    let way: PathBuf = if shared > 1 { up.chain(to.components().skip(shared)).collect() } else { to };
    Ok(if way.as_os_str().is_empty() {
        ".".to_owned()
    } else {
        way.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    })
}
