//! Reads the end of a text file that may be growing.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

const MAX_BYTES: u64 = 128 * 1024;

/// The last whole lines of a file, up to `MAX_BYTES`.
pub struct Tail {
    pub path: PathBuf,
    pub text: String,
    /// The file's length when it was read.
    pub length: u64,
}

impl Tail {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), text: String::new(), length: 0 }
    }

    /// True if the text changed. A file that cannot be read counts as empty.
    pub fn refresh(&mut self) -> bool {
        let length = self.path.metadata().map_or(0, |metadata| metadata.len());
        if length == self.length {
            return false;
        }
        self.length = length;
        self.text = self.read().unwrap_or_default();
        true
    }

    fn read(&self) -> std::io::Result<String> {
        let mut file = File::open(&self.path)?;
        let start = file.seek(SeekFrom::Start(self.length.saturating_sub(MAX_BYTES)))?;
        let mut bytes = Vec::new();
        file.take(MAX_BYTES).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        match text.split_once('\n') {
            // The read may have started in the middle of a line.
            Some((_, whole_lines)) if start > 0 => Ok(whole_lines.to_owned()),
            _ => Ok(text.into_owned()),
        }
    }
}
