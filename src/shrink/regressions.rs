//! Saves shrunk cases in a pack's `regressions/` folder, one to a JSON file, and loads them for later runs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::cuts::can_be_cut;
use crate::pack::Pack;
use crate::setting::Setting;
use crate::types::Case;
use crate::{data, kinds};

/// The tag that a saved case is played under.
pub const TAG: &str = "regression";
const FOLDER: &str = "regressions";

/// Writes a case to the pack's folder, and returns the file's path.
pub fn save(pack: &Pack, case: &Case) -> Result<PathBuf> {
    let folder = folder(pack).context("this run has no pack to save a case in")?;
    let path = folder.join(format!("{}.json", case.meta.id));
    // The system prompt is left out and put back when the case is played, so that a fixed one is what gets tested.
    let text = serde_json::to_string_pretty(&Case { system: None, ..case.clone() })? + "\n";
    let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&path, text));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// The pack's saved cases, in the order of their file names.
pub fn load(pack: &Pack) -> Result<Vec<Case>> {
    let Some(folder) = folder(pack).filter(|folder| folder.is_dir()) else { return Ok(Vec::new()) };
    let entries = fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|path| is_case_file(path)).collect();
    files.sort();

    let mut cases = Vec::<Case>::new();
    for file in files {
        let mut case = read_case(&file)?;
        if cases.iter().any(|other| other.meta.id == case.meta.id) {
            bail!("{} has the id of another saved case, {}. Remove one", file.display(), case.meta.id);
        }
        case.meta.tags.insert(TAG.to_owned(), case.meta.id.clone());
        cases.push(case);
    }
    Ok(cases)
}

fn folder(pack: &Pack) -> Option<PathBuf> {
    if let Some(folder) = &pack.folder {
        return Some(folder.join(FOLDER));
    }
    // A bundled pack has no folder of its own, so its cases are kept under the working folder.
    let (name, _) = pack.origin.as_ref()?;
    Some(Path::new(FOLDER).join(name))
}

fn is_case_file(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
    !is_hidden && path.extension().is_some_and(|extension| extension == "json")
}

fn read_case(file: &Path) -> Result<Case> {
    let case: Case = serde_json::from_str(&data::read_text(file)?).with_context(|| not_a_saved_case(file))?;
    kinds::graders().graders_for(&case.checks).with_context(|| not_a_saved_case(file))?;
    ensure!(!case.meta.id.is_empty() && !case.checks.is_empty() && can_be_cut(&case), not_a_saved_case(file));
    Ok(case)
}

fn not_a_saved_case(file: &Path) -> String {
    let save = Setting::Save.flag();
    format!("{} is not a saved case. Remove it, or save it again with `redtape shrink {save}`", file.display())
}
