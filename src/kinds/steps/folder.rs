//! The folder that holds the stages' files. A stage that exists is read and never written over, so that edits stand.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::validate::Flaw;
use crate::data::read_text;
use crate::pack::{Problems, read_toml};
use crate::text::{fingerprint, joined_words, one_line};

// The stages.
pub const INTENTS: &str = "intents.txt";
pub const PROCEDURE: &str = "procedure.md";
pub const APIS: &str = "apis.toml";
pub const SCENES: &str = "scenes.json";
pub const FLOWGRAPH: &str = "flowgraph.toml";
pub const CONVERSATION: &str = "conversation.toml";

// Files that are only written, for a person to read.
pub const FLOWGRAPH_DIAGRAM: &str = "flowgraph.mmd";
pub const CONVERSATION_DIAGRAM: &str = "conversation.mmd";
pub const REJECTED_DRAFT: &str = "rejected.txt";

const MAX_SLUG_CHARS: usize = 48;
/// How much of a fingerprint keeps apart two intents whose names had to be cut.
const SLUG_HASH_CHARS: usize = 6;

/// The folder of one intent's stages, or the folder above several of those.
#[derive(Debug, Clone)]
pub struct StageFolder {
    pub path: PathBuf,
}

impl StageFolder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    pub fn has(&self, file: &str) -> bool {
        self.path.join(file).exists()
    }

    /// A file's text, or None if there is no such file.
    pub fn read_text(&self, file: &str) -> Result<Option<String>> {
        if !self.has(file) {
            return Ok(None);
        }
        Ok(Some(read_text(&self.path.join(file))?))
    }

    /// A stage, or None if it has no file. A file with any flaw is an error that lists them all, each with its line.
    pub fn read_toml<T: DeserializeOwned>(
        &self,
        file: &str,
        find_flaws: impl Fn(&T) -> Result<Vec<Flaw>>,
    ) -> Result<Option<T>> {
        let Some(text) = self.read_text(file)? else { return Ok(None) };
        let mut problems = Problems::default();
        let parsed = read_toml::<T>(&self.path.join(file).display().to_string(), &text, &mut problems);
        if let Some((stage, top)) = &parsed
            && problems.0.is_empty()
        {
            for flaw in find_flaws(stage)? {
                problems.add(&top.at(flaw.path), flaw.message);
            }
        }
        problems.into_result()?;
        Ok(parsed.map(|(stage, _)| stage))
    }

    /// Writes a file, unless it already holds this text.
    pub fn write(&self, file: &str, text: &str) -> Result<()> {
        let path = self.path.join(file);
        if std::fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(());
        }
        self.write_atomically(&path, text).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Shards may share the folder, so none may see a file half written.
    fn write_atomically(&self, path: &Path, text: &str) -> Result<()> {
        std::fs::create_dir_all(&self.path)?;
        // Created this way, it has the usual permissions and not those of a private temporary file.
        let mut temporary = tempfile::Builder::new().make_in(&self.path, |path| std::fs::File::create_new(path))?;
        temporary.write_all(text.as_bytes())?;
        temporary.persist(path)?;
        Ok(())
    }

    pub fn write_toml(&self, file: &str, stage: &impl Serialize) -> Result<()> {
        self.write(file, &toml::to_string(stage)?)
    }

    /// The names of the folders inside that hold a procedure, sorted.
    pub fn procedure_folders(&self) -> Vec<String> {
        let Ok(entries) = std::fs::read_dir(&self.path) else { return Vec::new() };
        let folders = entries.flatten().filter(|entry| entry.path().join(PROCEDURE).exists());
        let mut names: Vec<_> = folders.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }
}

/// Whether a folder holds stages.
pub fn holds_stages(path: &Path) -> bool {
    let folder = StageFolder::new(path);
    folder.has(INTENTS) || folder.has(PROCEDURE) || !folder.procedure_folders().is_empty()
}

/// The intents in a list that has one to a line. A line that starts with `#` is a comment.
pub fn intents_in(text: &str) -> Vec<String> {
    text.lines().map(without_list_marker).filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
}

/// One item of a list, on one line and without its bullet or number.
pub fn without_list_marker(item: &str) -> String {
    let line = one_line(item);
    match line.split_once(' ') {
        Some((first_word, rest)) if is_list_marker(first_word) => rest.to_owned(),
        _ => line,
    }
}

fn is_list_marker(word: &str) -> bool {
    let is_number = word.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
    is_number || ["-", "*", "•"].contains(&word)
}

/// A folder's name for an intent.
pub fn slug(intent: &str) -> String {
    let name = joined_words(intent, "-");
    if (1..=MAX_SLUG_CHARS).contains(&name.chars().count()) {
        return name;
    }
    let start: String = name.chars().take(MAX_SLUG_CHARS - SLUG_HASH_CHARS - 1).collect();
    format!("{start}-{:.SLUG_HASH_CHARS$}", fingerprint(intent)).trim_start_matches('-').to_owned()
}
