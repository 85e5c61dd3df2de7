//! Scores a reply that should list things with how many of each, as a shopping list does.

use serde_json::Value;

use super::clauses::{clauses, parse_number, without_list_number};
use crate::llm::extract_json;
use crate::text::{padded_words, words};

/// The credit for a thing that is rightly listed, with the wrong count.
const MISCOUNTED_CREDIT: f64 = 0.5;
/// A longer heading, such as "After the things you removed:", leads into the list itself.
const MAX_REMOVAL_HEADING_WORDS: usize = 3;
/// Up to this many words before a colon are a label, as in "Eggs: 3". More are an introduction to a list.
const MAX_LABEL_WORDS: usize = 2;

/// The share of the right things that are listed. Each wrong thing that is still on the list cancels a right one.
pub fn score_counts(right: &[(String, u32)], wrong: &[String], reply: &str) -> f64 {
    let entries = read_entries(reply);
    let credit: f64 = right.iter().map(|(thing, wanted)| credit_for(thing, *wanted, &entries)).sum();
    let penalty = wrong.iter().filter(|thing| is_still_listed(thing, &entries)).count();
    ((credit - penalty as f64) / right.len().max(1) as f64).clamp(0.0, 1.0)
}

fn credit_for(thing: &str, wanted: u32, entries: &[Entry]) -> f64 {
    match stated_count(thing, entries) {
        Some(count) if count == wanted => 1.0,
        Some(_) => MISCOUNTED_CREDIT,
        None => 0.0,
    }
}

/// A reply may show its working, so its last count stands, and one that is not of a removal comes before any that is.
/// A thing with no count is one.
fn stated_count(thing: &str, entries: &[Entry]) -> Option<u32> {
    let last_first: Vec<_> = entries.iter().rev().filter(|entry| entry.names(thing)).collect();
    if last_first.is_empty() {
        return None;
    }
    let kept = last_first.iter().filter(|entry| !entry.is_removal).find_map(|entry| entry.count);
    let any = last_first.iter().find_map(|entry| entry.count);
    Some(kept.or(any).unwrap_or(1))
}

fn is_still_listed(thing: &str, entries: &[Entry]) -> bool {
    let last = entries.iter().rfind(|entry| entry.names(thing));
    last.is_some_and(|last| !last.is_removal && last.count != Some(0))
}

/// One item of a list, however it was set out.
struct Entry {
    /// With a space before and after each.
    words: String,
    count: Option<u32>,
    /// It says what was taken off the list.
    is_removal: bool,
}

impl Entry {
    fn names(&self, thing: &str) -> bool {
        ["", "s", "es"].iter().any(|plural| self.words.contains(&format!(" {thing}{plural} ")))
    }
}

fn read_entries(reply: &str) -> Vec<Entry> {
    let text =
        extract_json(reply).and_then(|document| records_as_lines(&document)).unwrap_or_else(|| reply.to_lowercase());
    let mut entries = Vec::new();
    let mut is_under_removal_heading = false;
    for line in text.lines().map(without_list_number) {
        let is_heading = line.trim_end_matches(['*', ' ']).ends_with(':');
        if is_heading {
            is_under_removal_heading = words(line).count() <= MAX_REMOVAL_HEADING_WORDS && speaks_of_removal(line);
        } else if line.is_empty() {
            is_under_removal_heading = false;
        }
        for sentence in without_working(line).replace(" and ", ",").split(['.', ';']) {
            read_sentence(sentence, is_under_removal_heading, &mut entries);
        }
    }
    entries
}

/// Adds an entry for each part of a sentence between its commas.
fn read_sentence(sentence: &str, is_under_removal_heading: bool, entries: &mut Vec<Entry>) {
    let mut lists_removals = is_under_removal_heading;
    let mut list = sentence;
    if let Some((introduction, rest)) = sentence.split_once(':')
        && words(introduction).count() > MAX_LABEL_WORDS
    {
        lists_removals |= introduction.contains("removed");
        list = rest;
    }
    for part in list.split(',') {
        // In "5 - 2 = 3", the count is the result.
        let result = part.rsplit(['=', '→']).next().unwrap_or(part);
        let is_struck_out = part.contains("~~");
        entries.push(Entry {
            words: padded_words(part),
            count: first_number(result),
            is_removal: lists_removals || is_struck_out || speaks_of_removal(part),
        });
        lists_removals |= starts_list_of_removals(part);
    }
}

fn speaks_of_removal(text: &str) -> bool {
    clauses(text).iter().any(|clause| clause.ends_ruling_out() || clause.has_any(&["none", "remove", "took"]))
}

/// "You removed the lemons" carries on to the items after it, and "lemons removed" does not.
fn starts_list_of_removals(part: &str) -> bool {
    let has_verb = words(part).any(|word| ["removed", "took", "dropped"].contains(&word.as_str()));
    has_verb && !part.trim_end().ends_with("removed")
}

fn first_number(text: &str) -> Option<u32> {
    words(text).find_map(|word| parse_number(&word))
}

/// Puts each of a list of JSON records on a line. Any other JSON already reads as a list.
fn records_as_lines(document: &Value) -> Option<String> {
    match document {
        Value::Array(items) if items.iter().any(Value::is_object) => {
            Some(items.iter().map(|item| padded_words(&item.to_string()) + "\n").collect())
        }
        Value::Object(fields) => fields.values().find_map(records_as_lines),
        _ => None,
    }
}

/// Drops brackets that hold working, as in "3 eggs (5, less 2)". What is in them stays if the item has no count yet,
/// as in "eggs (3)", or if it is one word, as in "3 eggs (removed)".
fn without_working(line: &str) -> String {
    let mut parts = line.split('(');
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (inside, after) = part.split_once(')').unwrap_or((part, ""));
        let item = kept.rsplit(',').next().unwrap_or_default();
        let is_one_word = first_number(inside).is_none() && words(inside).count() == 1;
        if first_number(item).is_none() || is_one_word {
            kept += inside;
        }
        kept += after;
    }
    kept
}
