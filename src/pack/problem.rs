//! Faults in a pack, each with the file and the line that it is on.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use crate::text::{count, nearest_name};

/// Where in a file a table or key was written.
#[derive(Clone, Default)]
pub struct TomlLocation {
    file: Arc<FileLines>,
    /// The keys and indexes that lead to it: `/policy/2/rule/0`.
    path: String,
}

/// The lines of every key in one file, by the key's path.
#[derive(Default)]
struct FileLines {
    name: String,
    lines: HashMap<String, KeyLines>,
}

/// Where one key is. Lines count from 1.
#[derive(Clone, Copy)]
pub(super) struct KeyLines {
    pub key: usize,
    /// The line on which the text of its value starts.
    pub value: usize,
}

impl TomlLocation {
    /// The place of a whole file.
    pub(super) fn top_of(file_name: &str, lines: HashMap<String, KeyLines>) -> Self {
        Self { file: Arc::new(FileLines { name: file_name.to_owned(), lines }), path: String::new() }
    }

    /// The place of a key in this table, or of an index in this list.
    pub fn at(&self, key: impl fmt::Display) -> Self {
        Self { file: self.file.clone(), path: format!("{}/{key}", self.path) }
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { file: self.file.name.clone(), line: self.lines().key, message: message.into() }
    }

    /// A problem so many lines into a text value, such as a query.
    pub fn problem_within(&self, lines_down: usize, message: impl Into<String>) -> Problem {
        Problem { line: self.lines().value + lines_down, ..self.problem(message) }
    }

    /// A key that was never written is placed at the table that lacks it.
    fn lines(&self) -> KeyLines {
        let mut path = self.path.as_str();
        loop {
            if let Some(lines) = self.file.lines.get(path) {
                return *lines;
            }
            let Some((parent, _)) = path.rsplit_once('/') else { return KeyLines { key: 1, value: 1 } };
            path = parent;
        }
    }
}

impl fmt::Debug for TomlLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.lines().key)
    }
}

/// One fault in a pack.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Problem {
    /// Empty for a part that was never in a file.
    pub file: String,
    pub line: usize,
    /// What is wrong, and then how to fix it.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.file.is_empty() {
            write!(f, "{}", self.message)
        } else {
            write!(f, "{}:{}: {}", self.file, self.line, self.message)
        }
    }
}

/// The faults found so far. They are gathered so that a person can fix them all in one go.
#[derive(Debug, Clone, Default, thiserror::Error)]
#[error("{}", listing(.0))]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn add(&mut self, place: &TomlLocation, message: impl Into<String>) {
        self.0.push(place.problem(message));
    }

    /// An error that lists them all in the order of the files, if there are any.
    pub fn into_result(mut self) -> Result<(), Self> {
        self.0.sort();
        self.0.dedup();
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

fn listing(problems: &[Problem]) -> String {
    let mut text = format!("{} to fix", count(problems.len(), "fault"));
    for problem in problems {
        text += &format!("\n{problem}");
    }
    text
}

/// The sentence that says how to fix an unknown name.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match nearest_name(name, known) {
        Some(near) => format!("Did you mean `{near}`?"),
        None => "Remove it, or define it.".to_owned(),
    }
}
