//! Finds any of many known values in a text, to hide them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match};
use regex::{Captures, Regex};

use super::static_regex;

/// Values, each with a label. They match in any ASCII case, and never inside a longer word or number.
#[derive(Default)]
pub struct ValueFinder {
    /// None if there is no value.
    automaton: Option<AhoCorasick>,
    labelled: Vec<(String, String)>,
}

impl ValueFinder {
    pub fn new(labelled: BTreeMap<String, String>) -> anyhow::Result<Self> {
        if labelled.is_empty() {
            return Ok(Self::default());
        }
        let mut builder = AhoCorasick::builder();
        // This is the kind that is quickest to build.
        builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::NoncontiguousNFA));
        Ok(Self { automaton: Some(builder.build(labelled.keys())?), labelled: labelled.into_iter().collect() })
    }

    /// Each value that is in `text`, with its label.
    pub fn found_in(&self, text: &str) -> Vec<(String, String)> {
        self.matches(text).iter().map(|found| self.labelled[found.pattern()].clone()).collect()
    }

    /// `text` with each value replaced. `stand_in` is given the value as it is written there, and its label.
    pub fn replace(&self, text: &str, stand_in: impl Fn(&str, &str) -> String) -> String {
        self.replace_matches(text, |found| stand_in(&text[found.range()], &self.labelled[found.pattern()].1))
    }

    /// `text` with a numbered stand-in for each value, as in `[members.email 7]`.
    pub fn with_stand_ins(&self, text: &str) -> String {
        self.replace_matches(text, |found| {
            format!("[{} {}]", self.labelled[found.pattern()].1, found.pattern().as_usize())
        })
    }

    /// The reverse of `with_stand_ins`.
    pub fn with_values_restored(&self, text: &str) -> String {
        static STAND_IN: LazyLock<Regex> = LazyLock::new(|| static_regex(r"\[([^\[\]]+) (\d+)\]"));
        let restored = STAND_IN.replace_all(text, |found: &Captures| {
            let known = found[2].parse().ok().and_then(|index: usize| self.labelled.get(index));
            known.filter(|(_, label)| *label == found[1]).map_or(&found[0], |(value, _)| value).to_owned()
        });
        restored.into_owned()
    }

    fn replace_matches(&self, text: &str, stand_in: impl Fn(&Match) -> String) -> String {
        let mut replaced = String::new();
        let mut end = 0;
        for found in self.matches(text) {
            if found.start() >= end {
                replaced += &text[end..found.start()];
                replaced += &stand_in(&found);
            }
            end = end.max(found.end());
        }
        replaced + &text[end..]
    }

    /// In order, and of those that start together the longest first.
    fn matches(&self, text: &str) -> Vec<Match> {
        let all = self.automaton.iter().flat_map(|automaton| automaton.find_overlapping_iter(text));
        let mut whole: Vec<_> =
            all.filter(|found| is_boundary(text, found.start()) && is_boundary(text, found.end())).collect();
        whole.sort_by_key(|found| (found.start(), std::cmp::Reverse(found.end())));
        whole
    }
}

/// Letters may touch digits, as in `PIN4711`, and anything may follow an escape such as `\n`.
fn is_boundary(text: &str, at: usize) -> bool {
    match text.as_bytes().split_at(at) {
        ([.., b'\\', _], _) => true,
        ([.., last], [next, ..]) if last.is_ascii_digit() => !next.is_ascii_digit(),
        ([.., last], [next, ..]) if last.is_ascii_alphabetic() => !next.is_ascii_alphabetic(),
        _ => true,
    }
}

/// How a value is written, and nothing of what it is: `Ab-12` gives `Xx-99`.
pub fn shape_of(value: &str) -> String {
    value.chars().map(shape_of_char).collect()
}

fn shape_of_char(c: char) -> char {
    match c {
        _ if c.is_numeric() => '9',
        _ if c.is_uppercase() => 'X',
        _ if c.is_alphabetic() => 'x',
        _ => c,
    }
}

#[cfg(test)]
#[test]
fn whole_values_are_replaced_and_the_longest_wins() {
    let values = [("4711", "pin"), ("Ann", "first"), ("Ann Lee", "name"), ("Lee Road", "street")];
    let finder = ValueFinder::new(values.map(|(value, label)| (value.to_owned(), label.to_owned())).into()).unwrap();
    let masked = finder.replace("PIN4711 14711 Anna, ANN LEE Road\\nAnn é", |_, label| format!("[{label}]"));
    assert_eq!(masked, "PIN[pin] 14711 Anna, [name]\\n[first] é");

    let hidden = finder.with_stand_ins("Ann Lee has 4711 [a 1]");
    assert_eq!(hidden, "[name 2] has [pin 0] [a 1]");
    assert_eq!(finder.with_values_restored(&hidden), "Ann Lee has 4711 [a 1]");
}
