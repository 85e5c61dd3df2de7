//! Reads a file's name and bytes, and turns bytes into text.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::{UTF_8, WINDOWS_1252};

const MAX_BYTES: u64 = 1 << 30;
/// How much of a file is looked at to tell whether it is text.
const SAMPLE_CHARS: usize = 8192;
pub const BYTE_ORDER_MARK: &str = "\u{feff}";
const CTRL_Z: char = '\x1a';
const ESCAPE: char = '\x1b';

/// Bytes as text. A byte order mark names UTF-8 or UTF-16, and is dropped. Without one, whatever is not UTF-8 is read
/// as Windows-1252.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let unless_marked = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let (text, _encoding, _had_errors) = unless_marked.decode(bytes);
    text
}

/// A file's text, without a byte order mark and with every line ending as `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    file_text(read_bytes(path)?).with_context(|| path.display().to_string())
}

/// Like `read_text`, for a file that has been read already.
pub fn file_text(bytes: Vec<u8>) -> Result<String> {
    let text = decode(&bytes);
    ensure!(!is_binary(&text), "this is a binary file, not text. Save or export it as UTF-8 text");
    // Joining two files can double the mark, and old tools end a file with Ctrl-Z.
    let text = text.trim_start_matches(BYTE_ORDER_MARK).trim_end_matches(CTRL_Z);
    if text.contains('\r') {
        return Ok(text.replace("\r\n", "\n").replace('\r', "\n"));
    }
    Ok(text.to_owned())
}

/// Text has no NUL and few control characters. Escapes do not count, since logs are coloured with them.
fn is_binary(text: &str) -> bool {
    let sample: Vec<char> = text.chars().take(SAMPLE_CHARS).collect();
    let controls = sample.iter().filter(|c| c.is_control() && !c.is_whitespace() && **c != ESCAPE).count();
    let max_controls = 2 + sample.len() / 20;
    sample.contains(&'\0') || controls > max_controls || text.starts_with("%PDF-")
}

pub fn open(path: &Path) -> Result<File> {
    ensure!(!path.is_dir(), "{} is a folder, and a file is needed here", path.display());
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let file = open(path)?;
    let size = file.metadata()?.len();
    check_size(path, size)?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
    // A pipe has no size until it has been read.
    check_size(path, bytes.len() as u64)?;
    Ok(bytes)
}

fn check_size(path: &Path, size: u64) -> Result<()> {
    ensure!(size <= MAX_BYTES, "{} is over the limit of 1 GiB. Use a part of it", path.display());
    Ok(())
}

/// A file's extension, in lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A file's name without its extension.
pub fn file_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Editors and archivers leave hidden files and lock files beside the real ones.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().unwrap_or_default().to_string_lossy().starts_with(['.', '~'])
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAVED: &str = "Tomás paid 5 €\r\nin Köln\r";

    fn utf16(order: fn(u16) -> [u8; 2]) -> Vec<u8> {
        SAVED.encode_utf16().flat_map(order).collect()
    }

    #[test]
    fn every_usual_encoding_reads_the_same() {
        let forms = [
            SAVED.as_bytes().to_vec(),
            [b"\xef\xbb\xbf", SAVED.as_bytes()].concat(),
            [&[0xff, 0xfe], &utf16(u16::to_le_bytes)[..]].concat(),
            [&[0xfe, 0xff], &utf16(u16::to_be_bytes)[..]].concat(),
            WINDOWS_1252.encode(SAVED).0.into_owned(),
        ];
        for bytes in forms {
            assert_eq!(file_text(bytes).unwrap(), "Tomás paid 5 €\nin Köln\n");
        }
    }

    #[test]
    fn utf16_without_a_mark_is_refused_rather_than_misread() {
        for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            assert!(file_text(bytes).unwrap_err().to_string().contains("export it as UTF-8"));
        }
    }

    #[test]
    fn binary_is_refused() {
        let error = file_text(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec()).unwrap_err();
        assert!(error.to_string().contains("binary"));
    }
}
