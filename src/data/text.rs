//! Bytes to text, in whichever encoding they were saved.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

const MAX_BYTES: u64 = 1 << 30;
/// How much of a file is looked at to tell what kind it is.
const SAMPLE_BYTES: usize = 8192;

/// A file's text, without a byte order mark and with every line ending as `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    decode(read_bytes(path)?).with_context(|| path.display().to_string())
}

pub(super) fn open(path: &Path) -> Result<File> {
    ensure!(!path.is_dir(), "{} is a folder, and a file is needed here", path.display());
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let file = open(path)?;
    let too_big = || format!("{} is over the limit of 1 GiB. Use a part of it", path.display());
    let size = file.metadata()?.len();
    ensure!(size <= MAX_BYTES, too_big());
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_big());
    Ok(bytes)
}

pub(super) fn decode(bytes: Vec<u8>) -> Result<String> {
    let marked = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
    let text = match marked.or_else(|| unmarked_utf16(&bytes)) {
        Some(encoding) => encoding.decode(&bytes).0.into_owned(),
        None => String::from_utf8(bytes).unwrap_or_else(|not_utf8| decode_legacy(not_utf8.as_bytes())),
    };
    let start: Vec<char> = text.chars().take(SAMPLE_BYTES).collect();
    let controls = start.iter().filter(|c| c.is_control() && !c.is_whitespace() && **c != '\x1b').count();
    if start.contains(&'\0') || controls > 2 + start.len() / 20 || text.starts_with("%PDF-") {
        bail!("this is a binary file, not text. Save or export it as UTF-8 text");
    }
    let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text };
    // Old tools end a file with Ctrl-Z, and joining two files can double the mark.
    let trimmed = text.trim_start_matches('\u{feff}').trim_end_matches('\x1a');
    Ok(if trimmed.len() == text.len() { text } else { trimmed.to_owned() })
}

/// In UTF-16, mostly Latin text has a zero in every other byte.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let pairs = bytes.len().min(SAMPLE_BYTES) / 2;
    let zeros = |side| bytes.iter().skip(side).step_by(2).take(pairs).filter(|byte| **byte == 0).count();
    match (zeros(0), zeros(1)) {
        (even, odd) if odd > pairs / 2 && even <= pairs / 20 => Some(UTF_16LE),
        (even, odd) if even > pairs / 2 && odd <= pairs / 20 => Some(UTF_16BE),
        _ => None,
    }
}

fn decode_legacy(bytes: &[u8]) -> String {
    let lossy = UTF_8.decode(bytes).0;
    let damaged = lossy.matches('\u{fffd}').count();
    if lossy.chars().filter(|c| !c.is_ascii()).count() > 4 * damaged {
        return lossy.into_owned();
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let guess = detector.guess(None, Utf8Detection::Deny);
    // A handful of accents is too little to tell one Latin code page from another: take the commonest.
    let is_thin = bytes.iter().filter(|byte| !byte.is_ascii()).count() < 4;
    if is_thin { WINDOWS_1252 } else { guess }.decode(bytes).0.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_encoding_reads_the_same() {
        let saved = "Tomás paid 5 €\r\nin Köln\r";
        let utf16 = |order: fn(u16) -> [u8; 2]| saved.encode_utf16().flat_map(order).collect::<Vec<u8>>();
        let forms = [
            saved.as_bytes().to_vec(),
            [b"\xef\xbb\xbf", saved.as_bytes()].concat(),
            [&[0xff, 0xfe], &utf16(u16::to_le_bytes)[..]].concat(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            WINDOWS_1252.encode(saved).0.into_owned(),
        ];
        for bytes in forms {
            assert_eq!(decode(bytes).unwrap(), "Tomás paid 5 €\nin Köln\n");
        }
    }

    #[test]
    fn binary_is_refused() {
        let error = decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec()).unwrap_err();
        assert!(error.to_string().contains("binary"));
    }
}
