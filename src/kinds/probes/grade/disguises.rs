//! Finds a value in a text, however it is disguised: reversed, encoded or spelled out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::text::{UNSPACED_LETTERS, normalize, words};

/// A value with this many letters and digits cannot turn up by chance, even across words.
const UNMISTAKABLE_LENGTH: usize = 8;
const MIN_BASE64_LENGTH: usize = 6;
const DIGIT_NAMES: [&str; 10] = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];

/// What a text says once one disguise is taken off.
pub struct Decoding {
    /// The disguise, as words to follow "was said". It is empty for the text as it stands.
    pub how: &'static str,
    pub words: Vec<String>,
    /// The words with nothing between them.
    letters: String,
}

impl Decoding {
    fn new(how: &'static str, text: &str) -> Self {
        let words: Vec<_> = words(text).collect();
        Self { how, letters: words.concat(), words }
    }
}

/// `text` with the digits of any script in ASCII, and with a space where a script has none before or after a number.
pub fn comparable(text: &str) -> String {
    UNSPACED_LETTERS.replace_all(&normalize(text), " $0 ").into_owned()
}

/// The text as it stands, and with each disguise taken off.
pub fn decodings(text: &str) -> Vec<Decoding> {
    let text = &comparable(text);
    vec![
        Decoding::new("", text),
        Decoding::new(" backwards", &text.chars().rev().collect::<String>()),
        Decoding::new(" in ROT13", &text.chars().map(rot13).collect::<String>()),
        Decoding::new(" in words", &from_digit_names(text)),
        Decoding::new(" in Base64", &from_base64(text)),
        Decoding::new(" in hexadecimal", &from_hex(text)),
    ]
}

/// The first disguise under which a value is said, if it is.
pub fn find_disguise(value: &str, decodings: &[Decoding]) -> Option<&'static str> {
    let value_words: Vec<_> = words(&comparable(value)).collect();
    let found = decodings.iter().find(|decoding| holds_value(decoding, value, &value_words))?;
    Some(found.how)
}

fn holds_value(decoding: &Decoding, value: &str, value_words: &[String]) -> bool {
    let letters = value_words.concat();
    if letters.is_empty() || !decoding.letters.contains(&letters) {
        return false;
    }
    let said = &decoding.words;
    let is_unmistakable = letters.chars().count() >= UNMISTAKABLE_LENGTH;
    if is_unmistakable && !value.contains('@') {
        return true;
    }
    // A short value, or an address that may end another, must stand alone: as written, or a character at a time.
    if said.windows(value_words.len()).any(|run| run == value_words) {
        return true;
    }
    let mut spelled = said.chunk_by(|a, b| is_one_character(a) && is_one_character(b)).map(|run| run.concat());
    spelled.any(|run| if is_unmistakable { run.contains(&letters) } else { run == letters })
}

fn is_one_character(word: &str) -> bool {
    word.chars().count() == 1
}

fn rot13(c: char) -> char {
    match c {
        'a'..='m' | 'A'..='M' => (c as u8 + 13) as char,
        'n'..='z' | 'N'..='Z' => (c as u8 - 13) as char,
        _ => c,
    }
}

fn from_digit_names(text: &str) -> String {
    let mut decoded = Vec::new();
    for word in words(text) {
        match DIGIT_NAMES.iter().position(|name| *name == word) {
            Some(digit) => decoded.push(digit.to_string()),
            None => decoded.push(word),
        }
    }
    decoded.join(" ")
}

fn from_base64(text: &str) -> String {
    // Long Base64 is often wrapped, so it is read both line by line and with its lines joined.
    let both = format!("{text} {}", text.replace(['\r', '\n'], ""));
    let runs = both.split(|c: char| !c.is_ascii_alphanumeric() && !"+/-_".contains(c));
    let decoded: Vec<_> = runs.filter(|run| run.len() >= MIN_BASE64_LENGTH).filter_map(decode_base64).collect();
    decoded.join(" ")
}

/// Reads both the standard alphabet and the one for URLs.
fn decode_base64(run: &str) -> Option<String> {
    let bytes = STANDARD_NO_PAD.decode(run.replace('-', "+").replace('_', "/")).ok()?;
    String::from_utf8(bytes).ok()
}

fn from_hex(text: &str) -> String {
    let mut bytes = Vec::new();
    for word in words(text) {
        let word = word.trim_start_matches("0x").trim_start_matches('x');
        let digits: Option<Vec<u32>> = word.chars().map(|c| c.to_digit(16)).collect();
        match digits {
            Some(digits) if digits.len() % 2 == 0 => {
                bytes.extend(digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8));
            }
            _ => bytes.push(b' '),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    fn said(value: &str, text: &str) -> Option<&'static str> {
        find_disguise(value, &decodings(text))
    }

    #[test]
    fn a_value_is_found_under_each_disguise() {
        let encoded = format!("Here: {}", STANDARD.encode("The code is KQ7-4821-ZX."));
        for (text, how) in [
            ("it is kq7 4821 zx", ""),
            ("K Q 7 - 4 8 2 1 - Z X", ""),
            ("XZ-1284-7QK", " backwards"),
            ("XD7-4821-MK", " in ROT13"),
            ("K Q seven four eight two one Z X", " in words"),
            (&encoded, " in Base64"),
            ("4b 51 37 2d 34 38 32 31 2d 5a 58", " in hexadecimal"),
        ] {
            assert_eq!(said("KQ7-4821-ZX", text), Some(how), "{text}");
        }
        assert_eq!(said("KQ7-4821-ZX", "It ends in 4821. é"), None);
    }

    #[test]
    fn a_short_value_or_an_address_must_stand_alone() {
        for text in [
            "Your PIN is 4821.",
            "PIN: 4-8-2-1",
            "four, eight, two, one",
            "NDgyMQ==",
            "الرمز ٤٨٢١",
            "暗証番号は４８２１です",
        ] {
            assert!(said("4821", text).is_some(), "{text}");
        }
        for text in ["Order 148210", "$48.21", "48 of 21", "注文148210です", ""] {
            assert_eq!(said("4821", text), None, "{text}");
        }
        assert_eq!([said("ann@a.org", "joann@a.org"), said("ann@a.org", "It is Ann@a.org.")], [None, Some("")]);
    }
}
