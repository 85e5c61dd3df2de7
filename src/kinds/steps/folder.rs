//! The stages' files. One that exists is read and never written over, so that a person's edits stand.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::validate::Flaw;
use crate::data::read_text;
use crate::pack::{Problems, read_toml};
use crate::text::{fingerprint, joined_words};

pub const INTENTS: &str = "intents.txt";
pub const PROCEDURE: &str = "procedure.md";
pub const APIS: &str = "apis.toml";
pub const SCENES: &str = "scenes.json";
pub const FLOWGRAPH: &str = "flowgraph.toml";
pub const CONVERSATION: &str = "conversation.toml";

const LONGEST_NAME: usize = 48;

#[derive(Debug, Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn has(&self, file: &str) -> bool {
        self.0.join(file).exists()
    }

    pub fn text(&self, file: &str) -> Result<Option<String>> {
        self.has(file).then(|| read_text(&self.0.join(file))).transpose()
    }

    /// A file with any flaw is an error that lists them all, each with its line.
    pub fn toml<T: DeserializeOwned>(&self, file: &str, flaws: impl Fn(&T) -> Result<Vec<Flaw>>) -> Result<Option<T>> {
        let Some(text) = self.text(file)? else { return Ok(None) };
        let mut problems = Problems::default();
        let read = read_toml::<T>(&self.0.join(file).display().to_string(), &text, &mut problems);
        if let Some((stage, top)) = read.as_ref().filter(|_| problems.0.is_empty()) {
            flaws(stage)?.into_iter().for_each(|flaw| problems.add(&top.at(flaw.at), flaw.message));
        }
        problems.into_result()?;
        Ok(read.map(|(stage, _)| stage))
    }

    /// All at once, since shards may share the folder.
    pub fn write(&self, file: &str, text: &str) -> Result<()> {
        let path = self.0.join(file);
        if std::fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(());
        }
        let write = || -> Result<()> {
            std::fs::create_dir_all(&self.0)?;
            let create = |path: &Path| std::fs::File::create_new(path);
            let mut draft = tempfile::Builder::new().make_in(&self.0, create)?;
            draft.write_all(text.as_bytes())?;
            Ok(draft.persist(&path).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn write_toml(&self, file: &str, stage: &impl Serialize) -> Result<()> {
        self.write(file, &toml::to_string(stage)?)
    }

    /// The folders inside that hold a procedure, by name.
    pub fn procedures(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.0).into_iter().flatten().flatten();
        let held = entries.filter(|entry| entry.path().join(PROCEDURE).exists());
        let mut names: Vec<_> = held.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }
}

/// A folder's name for an intent.
pub fn slug(intent: &str) -> String {
    let name = joined_words(intent, "-");
    if (1..=LONGEST_NAME).contains(&name.chars().count()) {
        return name;
    }
    let start: String = name.chars().take(LONGEST_NAME - 7).collect();
    format!("{start}-{:.6}", fingerprint(intent)).trim_start_matches('-').to_owned()
}
