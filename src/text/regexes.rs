//! Regular expressions that are written in our own source.

use regex::Regex;

/// Compiles `source`, and panics if it is not valid. It is not for a pattern that a user wrote.
pub fn static_regex(source: &str) -> Regex {
    Regex::new(source).expect("a pattern of our own")
}
