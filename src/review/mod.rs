//! Reads drafted questions, contexts or rules from their files, and writes back what a person decides of each.

mod drafts;
mod rules;
mod sheet;

use std::path::Path;

use anyhow::Result;

use crate::data::extension;
use crate::pack::{Overrides, bundled_names};

pub use drafts::DraftFile;

/// `path` is a pack or a sheet.
pub fn open(path: &Path, overrides: &Overrides) -> Result<Box<dyn DraftFile>> {
    let is_pack = path.is_dir() || extension(path) == "toml" || bundled_names().any(|name| path.as_os_str() == name);
    if is_pack {
        Ok(Box::new(rules::DraftedRules::open(path, overrides)?))
    } else {
        Ok(Box::new(sheet::DraftedRows::open(path)?))
    }
}
