//! A pack's `regressions/`: one shrunk case to a JSON file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::data;
use crate::pack::Pack;
use crate::types::Case;

/// The tag that a saved case is played under.
pub const TAG: &str = "regression";
const FOLDER: &str = "regressions";

/// A bundled pack has no folder of its own, so its cases are kept under the working folder.
fn folder(pack: &Pack) -> Option<PathBuf> {
    let bundled = || pack.origin.as_ref().map(|(name, _)| Path::new(FOLDER).join(name));
    pack.folder.as_ref().map(|folder| folder.join(FOLDER)).or_else(bundled)
}

pub fn save(pack: &Pack, case: &Case) -> Result<PathBuf> {
    let folder = folder(pack).context("this run has no pack to save a case in")?;
    let path = folder.join(format!("{}.json", case.meta.id));
    // The prompt is put back when the case is played, so that a mended one is what gets tested.
    let text = serde_json::to_string_pretty(&Case { system: None, ..case.clone() })? + "\n";
    let written = std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&path, text));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// In the order of their file names.
pub fn load(pack: &Pack) -> Result<Vec<Case>> {
    let Some(folder) = folder(pack).filter(|folder| folder.is_dir()) else { return Ok(Vec::new()) };
    let entries = std::fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let is_case = |path: &PathBuf| {
        let is_hidden = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
        !is_hidden && path.extension().is_some_and(|ending| ending == "json")
    };
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_case).collect();
    files.sort();
    let mut cases = Vec::<Case>::new();
    for file in files {
        let mend = || {
            format!("{} is not a saved case. Remove it, or save it again with `redtape shrink --save`", file.display())
        };
        let mut case: Case = serde_json::from_str(&data::read_text(&file)?).with_context(mend)?;
        crate::kinds::graders().graders_for(&case.checks).with_context(mend)?;
        ensure!(!case.meta.id.is_empty() && !case.checks.is_empty() && super::cuts::can_be_cut(&case), mend());
        let is_new = cases.iter().all(|other| other.meta.id != case.meta.id);
        ensure!(is_new, "{} has the id of another saved case, {}. Remove one", file.display(), case.meta.id);
        case.meta.tags.insert(TAG.to_owned(), case.meta.id.clone());
        cases.push(case);
    }
    Ok(cases)
}
