//! Makes names for things, and guesses the name that a typing mistake stands for.

const FINGERPRINT_DIGITS: usize = 12;

/// A short name for `content` that is the same on every machine.
pub fn fingerprint(content: impl AsRef<[u8]>) -> String {
    blake3::hash(content.as_ref()).to_hex()[..FINGERPRINT_DIGITS].to_owned()
}

/// `name`, or if that is taken, the first of `name{separator}2`, `name{separator}3`… that is not.
pub fn unused_name(name: &str, separator: char, mut is_taken: impl FnMut(&str) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1_usize;
    while is_taken(&candidate) {
        number += 1;
        candidate = format!("{name}{separator}{number}");
    }
    candidate
}

/// The known name that `name` was most likely meant to be.
pub fn nearest_name<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known.into_iter().max_by(|a, b| similarity(name, a).total_cmp(&similarity(name, b)))
}

fn similarity(a: &str, b: &str) -> f64 {
    strsim::jaro_winkler(a, b) + strsim::normalized_damerau_levenshtein(a, b)
}

/// A hash of `name` in the form of a UUID.
pub fn stable_uuid(name: &str) -> String {
    let hex = blake3::hash(name.as_bytes()).to_hex();
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}
