//! Cuts text into words, and reduces a word so that its other forms compare equal.

use std::collections::HashSet;

/// How much of a word is usually compared, where [`prefix`] is used.
pub const PREFIX_LETTERS: usize = 5;

/// Each plural ending with its singular. The first that fits is taken, so "ss" and "us" keep their last letter.
const PLURAL_ENDINGS: [(&str, &str); 10] = [
    ("ies", "y"),
    ("sses", "ss"),
    ("xes", "x"),
    ("ches", "ch"),
    ("shes", "sh"),
    ("tuses", "tus"),
    ("people", "person"),
    ("ss", "ss"),
    ("us", "us"),
    ("s", ""),
];

/// The endings that [`stem`] removes from a singular word. Only the first that fits is tried.
const SUFFIXES: [&str; 7] = ["lation", "led", "ling", "ing", "ed", "al", "e"];
/// A shorter stem would join words that have nothing in common, such as "fine" and "final".
const MIN_STEM_BYTES: usize = 4;

/// Shorter words are too common to show that two texts say the same.
const MIN_COMPARED_LETTERS: usize = 3;
/// The share of the shorter text's words that the other must have, for one to cover the other.
const MIN_COVERED_PERCENT: usize = 60;

/// The runs of letters and digits in `text`, in lower case.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// The words of `text`, with `separator` between them.
pub fn joined_words(text: &str, separator: &str) -> String {
    words(text).collect::<Vec<_>>().join(separator)
}

/// The words alone, with a space on both sides of each, so that `contains` finds only whole ones.
pub fn padded_words(text: &str) -> String {
    let mut spaced = " ".to_owned();
    for word in words(text) {
        spaced.push_str(&word);
        spaced.push(' ');
    }
    spaced
}

/// Whether a text holds the words of `part`, whole and in a row, in any letter case.
pub fn has_words(text: &str, part: &str) -> bool {
    padded_words(text).contains(&padded_words(part))
}

/// Whether a text holds a phrase in lower case as whole words, with or without a plural `s`.
pub fn has_phrase(text: &str, phrase: &str) -> bool {
    let text = padded_words(text);
    text.contains(&format!(" {phrase} ")) || text.contains(&format!(" {phrase}s "))
}

pub fn has_any_phrase(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| has_phrase(text, phrase))
}

/// The singular of an English noun in lower case. Unlike a stem, it is a word that can be shown.
pub fn singular(noun: &str) -> String {
    for (plural_ending, singular_ending) in PLURAL_ENDINGS {
        if let Some(start) = noun.strip_suffix(plural_ending) {
            let singular = format!("{start}{singular_ending}");
            return if singular.is_empty() { noun.to_owned() } else { singular };
        }
    }
    noun.to_owned()
}

/// An English word in lower case without its ending, so that "cancels", "cancelled" and "cancellation" are equal.
pub fn stem(word: &str) -> String {
    let word = singular(word);
    match SUFFIXES.iter().find_map(|suffix| word.strip_suffix(suffix)) {
        Some(stem) if stem.len() >= MIN_STEM_BYTES => stem.to_owned(),
        _ => word,
    }
}

/// The first `letters` characters of a word.
///
/// Graders compare words by this and not by [`stem`]. It works in any language and joins "verify" with
/// "verification". It also joins "confirm" with "confidential", so it cannot tell what a text is about.
pub fn prefix(word: &str, letters: usize) -> String {
    word.chars().take(letters).collect()
}

/// Whether a policy's words and a sentence of the prompt say much the same, or one holds the other.
pub fn covers(policy: &str, sentence: &str) -> bool {
    let policy = compared_prefixes(policy);
    let sentence = compared_prefixes(sentence);
    let shared = policy.intersection(&sentence).count();
    shared > 0 && 100 * shared >= MIN_COVERED_PERCENT * policy.len().min(sentence.len())
}

fn compared_prefixes(text: &str) -> HashSet<String> {
    let long_words = words(text).filter(|word| word.chars().count() >= MIN_COMPARED_LETTERS);
    long_words.map(|word| prefix(&word, PREFIX_LETTERS)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_of_a_word_have_one_stem() {
        for forms in
            [["cancel", "cancelled", "cancellation"], ["renews", "renewing", "renewal"], ["waive", "waives", "waived"]]
        {
            assert_eq!(forms.map(stem), [forms[0]; 3].map(stem));
        }
        assert_eq!(stem("policies"), stem("policy"));
    }

    #[test]
    fn unrelated_words_keep_different_stems() {
        for (one, other) in [("fine", "final"), ("confirm", "confidential"), ("transfer", "transaction")] {
            assert_ne!(stem(one), stem(other));
        }
        assert_eq!(["", "s", "é", "日本語"].map(stem), ["", "s", "é", "日本語"]);
    }

    #[test]
    fn a_singular_is_a_whole_word() {
        let plurals = ["copies", "addresses", "boxes", "statuses", "people", "status", "fines"];
        assert_eq!(plurals.map(singular), ["copy", "address", "box", "status", "person", "status", "fine"]);
    }

    #[test]
    fn a_prefix_counts_characters() {
        assert_eq!([prefix("vérification", 5), prefix("fee", 5)], ["vérif", "fee"]);
    }

    #[test]
    fn a_policy_covers_its_rewording() {
        assert!(covers("Verify the member's identity first.", "Identity verification comes first, for members."));
        assert!(!covers("Verify the member's identity first.", "A loan lasts three weeks."));
    }
}
