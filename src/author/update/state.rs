//! The state of one update, which each of its steps adds to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

use crate::author::edit::{self, part_label};
use crate::author::lock_file::LockFile;
use crate::author::options::InitOptions;
use crate::author::work::{DraftLog, PendingWork};
use crate::data::read_text;
use crate::pack::{MANIFEST_FILE, Pack};

/// An update in progress. Nothing is written until its last step.
pub struct Update<'a> {
    pub options: &'a InitOptions,
    /// The pack as it was found.
    pub old: Pack,
    /// The pack with all that is being kept.
    pub pack: Pack,
    pub lock: LockFile,
    /// The labels of the parts that are still as they were drafted, and so may be drafted again.
    pub unedited_parts: BTreeSet<String>,
    /// The new text of each file that is to change, by its name in the pack.
    pub files: BTreeMap<String, String>,
    pub work: PendingWork,
    /// A line for the user on each difference.
    pub changes: Vec<String>,
    pub log: DraftLog,
}

impl<'a> Update<'a> {
    pub fn new(options: &'a InitOptions, pack: Pack) -> Result<Self> {
        let lock = LockFile::read(&options.folder)?.unwrap_or_default();
        let mut unedited_parts = BTreeSet::new();
        for file in pack.manifest.tools.iter().chain(&pack.manifest.policies) {
            let text = read_text(&options.folder.join(file))?;
            for (label, fingerprint) in edit::part_fingerprints(&text)? {
                if lock.parts.get(&label) == Some(&fingerprint) {
                    unedited_parts.insert(label);
                }
            }
        }
        Ok(Self {
            options,
            old: pack.clone(),
            pack,
            lock,
            unedited_parts,
            files: BTreeMap::new(),
            work: PendingWork { sentences: Some(Vec::new()), ..PendingWork::default() },
            changes: Vec::new(),
            log: DraftLog { progress: options.progress, notes: Vec::new() },
        })
    }

    pub fn has_author(&self) -> bool {
        self.options.author.is_some()
    }

    /// Whether no person has changed the tool, request or policy since it was drafted.
    pub fn is_unedited(&self, kind: &str, name: &str) -> bool {
        self.unedited_parts.contains(&part_label(kind, name))
    }

    /// The input that was given this time, or else the one that the lock file names, if it is still there.
    pub fn input_path(&self, given: &Option<PathBuf>, recorded: &Option<String>) -> Option<PathBuf> {
        if given.is_some() {
            return given.clone();
        }
        let recorded = PathBuf::from(recorded.as_ref()?);
        if crate::data::is_server_url(&recorded) {
            return Some(recorded);
        }
        let path = self.options.folder.join(recorded);
        (path.is_file() || path.is_dir()).then_some(path)
    }

    /// A file of the pack, with this update's changes so far. It is empty if it does not exist.
    pub fn current_text(&self, file: &str) -> Result<String> {
        if let Some(text) = self.files.get(file) {
            return Ok(text.clone());
        }
        let path = self.options.folder.join(file);
        if path.exists() { read_text(&path) } else { Ok(String::new()) }
    }

    pub fn set_in_manifest(&mut self, key: &str, value: &str) -> Result<()> {
        let text = edit::with_key(&self.current_text(MANIFEST_FILE)?, key, value)?;
        self.files.insert(MANIFEST_FILE.to_owned(), text);
        Ok(())
    }
}

/// One table, tool or part that is not as it was.
pub struct Difference {
    pub name: String,
    pub kind: DifferenceKind,
}

/// It is displayed as its sign in the list of changes.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum DifferenceKind {
    #[strum(to_string = "+")]
    Added,
    #[strum(to_string = "-")]
    Removed,
    #[strum(to_string = "~")]
    Changed,
}

/// Compares two maps from name to content. The removed names come first.
pub fn differences(before: &BTreeMap<String, String>, after: &BTreeMap<String, String>) -> Vec<Difference> {
    let mut found = Vec::new();
    for name in before.keys() {
        if !after.contains_key(name) {
            found.push(Difference { name: name.clone(), kind: DifferenceKind::Removed });
        }
    }
    for (name, content) in after {
        let kind = match before.get(name) {
            None => DifferenceKind::Added,
            Some(old_content) if old_content != content => DifferenceKind::Changed,
            Some(_) => continue,
        };
        found.push(Difference { name: name.clone(), kind });
    }
    found
}
