//! Small things done to text everywhere: making it safe to show, cutting it, naming it.

mod sentences;

use regex::Regex;
pub use sentences::{Sentence, sentence_texts, sentences};

use std::borrow::Cow;
use std::collections::HashSet;

/// `text` with every control character but newline and tab shown as a picture, so that it cannot drive a terminal.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_live = |c: char| {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders || c.is_control() && c != '\n' && c != '\t'
    };
    if !text.contains(is_live) {
        return text.into();
    }
    let picture = |c: char| match c {
        c if !is_live(c) => c,
        '\0'..='\x1f' => char::from_u32(0x2400 + c as u32).unwrap_or('\u{fffd}'),
        _ => '\u{fffd}',
    };
    text.replace("\r\n", "\n").chars().map(picture).collect::<String>().into()
}

/// The first `most` characters, with an ellipsis where more followed.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// `text` with each run of white space, line breaks included, as one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `text` as it may stand between the quotes of a Mermaid label.
pub fn mermaid_label(text: &str) -> String {
    let escaped =
        |c: char| if "\"#&<>`|\\%".contains(c) || c.is_control() { format!("#{};", c as u32) } else { c.into() };
    one_line(text).chars().map(escaped).collect()
}

/// "1 trial", "2 trials".
pub fn count(n: usize, noun: &str) -> String {
    match (n, noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o']))) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{n} {stem}ies"),
        (_, None) => format!("{n} {noun}s"),
    }
}

/// The known name that `name` was most likely meant to be.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness =
        |other: &str| strsim::jaro_winkler(name, other) + strsim::normalized_damerau_levenshtein(name, other);
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// A short name for `content` that is the same on every machine.
pub fn fingerprint(content: impl AsRef<[u8]>) -> String {
    blake3::hash(content.as_ref()).to_hex()[..12].to_owned()
}

/// The runs of letters and digits in `text`, in lower case.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// The words of `text`, with `glue` between them.
pub fn joined_words(text: &str, glue: &str) -> String {
    words(text).collect::<Vec<_>>().join(glue)
}

/// The words alone, with a space on both sides of each, so that `contains` finds only whole ones.
pub fn spaced(text: &str) -> String {
    words(text).fold(" ".to_owned(), |all, word| all + &word + " ")
}

/// `name`, or if that is taken, the first of `name{glue}2`, `name{glue}3`… that is not.
pub fn unused(name: &str, glue: char, mut is_taken: impl FnMut(&str) -> bool) -> String {
    let mut forms = [name.to_owned()].into_iter().chain((2..).map(|n: usize| format!("{name}{glue}{n}")));
    forms.find(|form| !is_taken(form)).unwrap_or_default()
}

/// Compiles a pattern that is written in our own source.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a pattern of our own")
}

/// Whether a policy's words and a sentence of the prompt say much the same, or one holds the other.
pub fn covers(policy: &str, sentence: &str) -> bool {
    let stems = |text| {
        words(text)
            .filter(|word| word.chars().count() > 2)
            .map(|word| word.chars().take(5).collect())
            .collect::<HashSet<String>>()
    };
    let (policy, sentence) = (stems(policy), stems(sentence));
    let shared = policy.intersection(&sentence).count();
    shared > 0 && 10 * shared >= 6 * policy.len().min(sentence.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_become_pictures() {
        assert_eq!(inert("a\x1b[2J\u{9b}\r\nb\tc\r"), "a␛[2J\u{fffd}\nb\tc␍");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("héllo", 2), "hé…");
        assert_eq!(clip("hé", 2), "hé");
    }

    #[test]
    fn counts_read_as_english() {
        assert_eq!([count(1, "policy"), count(2, "policy"), count(0, "key")], ["1 policy", "2 policies", "0 keys"]);
    }
}
