//! Gives one spelling to characters that a reader takes for the same.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

use super::{one_line, static_regex};

/// The letters of scripts in which a number or a Latin word may touch the words around it, as a pattern's class.
const UNSPACED_LETTER: &str = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]";
/// A run of those letters.
pub static UNSPACED_LETTERS: LazyLock<Regex> = LazyLock::new(|| static_regex(&format!("{UNSPACED_LETTER}+")));
/// What [`normalize`] puts between the two numbers of a fraction such as ½.
pub const FRACTION_SLASH: char = '⁄';
/// What [`normalize`] leaves of a space that groups thousands, which a plain space would cut into two numbers.
const GROUPING_SPACE: char = '\u{202f}';

/// `text` in NFKC, with ASCII digits, hyphens and quotes, and with nothing invisible. Case and lines stay.
///
/// Superscripts and circled numbers stay too: as digits they would change a number, or add one.
pub fn normalize(text: &str) -> String {
    // NFKC would make digits of these, or letters that touch a number, as in 30º and №5.
    static KEPT: LazyLock<Regex> = LazyLock::new(|| static_regex(r"[[\p{No}--[₀-₉¼-¾⅐-⅞]]ºª™№\u{202f}]"));
    if text.is_ascii() {
        return text.to_owned();
    }
    let text = separate_numbers(text);
    let mut composed = String::with_capacity(text.len());
    let mut end = 0;
    for kept in KEPT.find_iter(&text) {
        composed.extend(text[end..kept.start()].nfkc());
        composed.push_str(kept.as_str());
        end = kept.end();
    }
    composed.extend(text[end..].nfkc());
    composed.chars().map(ascii_form).collect()
}

/// Drops what is invisible, and settles which digits belong together while that can still be seen.
fn separate_numbers(text: &str) -> String {
    static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| static_regex(r"\p{Default_Ignorable_Code_Point}"));
    let chars: Vec<char> = INVISIBLE.replace_all(text, "").chars().collect();
    let mut separated = String::with_capacity(text.len());
    for (index, &c) in chars.iter().enumerate() {
        let follows_digit = index > 0 && is_digit(chars[index - 1]);
        let digits_after = if follows_digit {
            chars[index + 1..].iter().take(4).take_while(|next| is_digit(**next)).count()
        } else {
            0
        };
        match c {
            '\u{a0}' | '\u{2009}' | GROUPING_SPACE => {
                separated.push(if digits_after == 3 { GROUPING_SPACE } else { ' ' });
            }
            // This comma is never a decimal mark.
            '，' if !matches!(digits_after, 0 | 3) => separated.push_str(", "),
            '¼'..='¾' | '⅐'..='⅞' if follows_digit => separated.extend([' ', c]),
            '㎡' => separated.push_str("m²"),
            '㎥' => separated.push_str("m³"),
            '´' => separated.push('\''),
            _ => separated.push(c),
        }
    }
    separated
}

fn ascii_form(c: char) -> char {
    match c {
        '‐' | '‒' | '−' => '-',
        '‘' | '’' | 'ʼ' => '\'',
        '“' | '”' | '„' => '"',
        '٫' => '.',
        '٬' => ',',
        '٪' => '%',
        _ if !c.is_ascii() && is_digit(c) => {
            // Unicode gives each script its digits in a row, from zero to nine.
            let below = ('\0'..c).rev().take_while(|lower| is_digit(*lower)).count();
            char::from(b'0' + (below % 10) as u8)
        }
        _ => c,
    }
}

/// Whether `c` is a decimal digit of any script.
fn is_digit(c: char) -> bool {
    static DIGIT: LazyLock<Regex> = LazyLock::new(|| static_regex(r"\p{Nd}"));
    c.is_ascii_digit() || (c.is_numeric() && DIGIT.is_match(c.encode_utf8(&mut [0; 4])))
}

/// Normalised text on one line, with one form of each dash and stop. It is for comparing, and not for showing.
pub fn fold_punctuation(normalized: &str) -> String {
    static OPTIONAL_SPACE: LazyLock<Regex> = LazyLock::new(|| static_regex(&format!(" ?({UNSPACED_LETTER}) ?")));
    static POWER: LazyLock<Regex> = LazyLock::new(|| static_regex(r"\p{L}[²³]"));
    let line = one_line(normalized);
    if line.is_ascii() {
        return line;
    }
    let line = OPTIONAL_SPACE.replace_all(&line, "$1");
    let line = POWER.replace_all(&line, |power: &Captures| power[0].nfkc().collect::<String>());
    line.chars().filter_map(folded_char).collect()
}

fn folded_char(c: char) -> Option<char> {
    match c {
        '–' | '—' | '―' => Some('-'),
        '。' | '।' | '۔' => Some('.'),
        '、' | '،' => Some(','),
        '؟' => Some('?'),
        FRACTION_SLASH => Some('/'),
        // Arabic is written with or without its short vowels, and with letters of any length.
        '\u{64b}'..='\u{652}' | 'ـ' => None,
        _ => Some(c),
    }
}

/// Lower case, with one form for the letters that do not come back from upper case as they went.
pub fn fold_case(text: &str) -> String {
    text.to_lowercase().replace('ß', "ss").replace('ς', "σ").replace("i\u{307}", "i")
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn look_alikes_get_one_spelling_and_numbers_stay_apart() {
        for (written, plain) in [
            ("ＡＢ－１２，５００", "AB-12,500"),
            ("٤٫٥٪ ۷ ४२ ๙", "4.5% 7 42 9"),
            ("cre\u{300}me, co\u{2011}op, in\u{ad}voice\u{200f}", "crème, co-op, invoice"),
            ("8，14", "8, 14"),
            ("2½, 45², ①, 50㎡, H₂O", "2 1⁄2, 45², ①, 50m², H2O"),
            ("7\u{a0}500\u{a0}kg", "7\u{202f}500 kg"),
        ] {
            assert_eq!(normalize(written), plain);
        }
    }

    #[test]
    fn any_spelling_of_a_text_comes_back_to_it_and_stays() {
        let spellings = [
            ("7", &["7", "７", "٧", "۷", "७", "𝟕"][..]),
            ("0", &["0", "０", "٠", "๐", "𝟶"]),
            ("é", &["é", "e\u{301}", "e\u{200d}\u{301}"]),
            ("-", &["-", "\u{2011}", "−", "－"]),
            (" x", &[" x", "\u{a0}ｘ", "\u{3000}x", "\u{202f}x"]),
            ("ガ", &["ガ", "ｶﾞ"]),
            ("²", &["²"]),
            ("", &["\u{200b}", "\u{feff}", "\u{ad}"]),
        ];
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..300 {
            let (mut plain, mut written) = (String::new(), String::new());
            for _ in 0..rng.random_range(1..12) {
                let (usual, others) = spellings.choose(&mut rng).unwrap();
                plain.push_str(usual);
                written.push_str(others.choose(&mut rng).unwrap());
            }
            assert_eq!(normalize(&written), plain, "{written:?}");
            assert_eq!(normalize(&plain), plain);
        }
    }
}
