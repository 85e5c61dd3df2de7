//! Makes up text that matches a simple LIKE, GLOB or regular expression.

use std::iter::Peekable;
use std::str::Chars;

use rand::seq::IndexedRandom;

use crate::types::SeededRng;

/// However many a pattern asks for, a character is not repeated more often than this.
pub const MAX_REPEATS: usize = 1000;
/// How often a character is repeated for `+` and `*`.
const OPEN_REPEATS: usize = 5;

pub fn like_example(pattern: &str, rng: &mut SeededRng) -> String {
    glob_example(&pattern.replace('%', "*").replace('_', "?"), rng)
}

pub fn glob_example(pattern: &str, rng: &mut SeededRng) -> String {
    let mut as_regex = String::new();
    for c in pattern.chars() {
        match c {
            '*' => as_regex += "[0-9]{3}",
            '?' => as_regex += "[A-Z]",
            '[' | ']' | '-' | '^' => as_regex.push(c),
            _ => as_regex += &regex::escape(&c.to_string()),
        }
    }
    regex_example(&as_regex, rng)
}

/// This understands classes and counts, and takes the first of any alternatives.
pub fn regex_example(pattern: &str, rng: &mut SeededRng) -> String {
    let mut rest = pattern.trim_start_matches("(?i)").chars().peekable();
    let mut text = String::new();
    while let Some(first) = rest.next() {
        let choices = match first {
            '^' | '$' | '(' | ')' | '?' | '*' | '+' => continue,
            '|' => {
                // The other alternatives are skipped.
                take_until(&mut rest, ')');
                continue;
            }
            '[' => class_members(&take_until(&mut rest, ']')),
            '.' => class_members("a-z"),
            '\\' => match rest.next() {
                Some('d') => class_members("0-9"),
                Some('w' | 'S') => class_members("a-z"),
                Some('s') => vec![' '],
                Some(escaped) => vec![escaped],
                None => Vec::new(),
            },
            literal => vec![literal],
        };
        for _ in 0..take_repeats(&mut rest) {
            if let Some(&c) = choices.choose(rng) {
                text.push(c);
            }
        }
    }
    text
}

/// Consumes the characters up to and including `end`, and returns those before it.
fn take_until(rest: &mut Peekable<Chars>, end: char) -> String {
    rest.take_while(|c| *c != end).collect()
}

/// Consumes a quantifier, if one is next, and returns how many characters to write.
fn take_repeats(rest: &mut Peekable<Chars>) -> usize {
    match rest.next_if(|c| "{+*".contains(*c)) {
        Some('{') => {
            let bounds = take_until(rest, '}');
            let least = bounds.split(',').next().and_then(|least| least.parse::<usize>().ok());
            least.unwrap_or(1).min(MAX_REPEATS)
        }
        Some(_) => OPEN_REPEATS,
        None => 1,
    }
}

/// The characters of a class, and of those only the letters and digits if it has any.
fn class_members(class: &str) -> Vec<char> {
    // A negated class is not worked out. Small letters are a fair guess.
    let class = if class.starts_with('^') { "a-z".into() } else { class.replace("\\d", "0-9").replace("\\w", "a-z") };
    let written: Vec<char> = class.chars().collect();
    let mut members = Vec::new();
    for window in written.windows(3) {
        if let [first, '-', last] = *window {
            members.extend(first..=last);
        }
    }
    members.extend(written);
    if members.iter().any(|c| c.is_alphanumeric()) {
        members.retain(|c| c.is_alphanumeric());
    }
    members
}
