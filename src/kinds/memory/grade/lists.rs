//! Answers with several parts, which earn partial credit: names, a shopping list, a route.

use serde_json::Value;

use super::reading::{Clause, clauses, marked, number};
use crate::llm::json_in;
use crate::text::{spaced, words};

/// The credit for a thing that is rightly listed, with the wrong count.
const MISCOUNTED: f64 = 0.5;

pub fn names(right: &[String], wrong: &[String], excuses: &[String], reply: &str) -> f64 {
    let clauses = clauses(reply);
    let is_named = |name: &&String| clauses.iter().any(|clause| !clause.places(name).is_empty());
    let is_excused = |i: usize| {
        let around = clauses[i.saturating_sub(1)..].iter().take(if i == 0 { 2 } else { 3 });
        around.filter(|other| other.sentence == clauses[i].sentence).any(|other| other.has_any(excuses))
    };
    let is_claimed = |name: &&String| (0..clauses.len()).any(|i| asserts(&clauses[i], name) && !is_excused(i));
    share(right.iter().filter(is_named).count() as f64 - wrong.iter().filter(is_claimed).count() as f64, right.len())
}

fn asserts(clause: &Clause, term: &str) -> bool {
    clause.places(term).iter().any(|(at, _)| clause.asserts(*at))
}

fn share(credit: f64, of: usize) -> f64 {
    (credit / of.max(1) as f64).clamp(0.0, 1.0)
}

pub fn counts(right: &[(String, u32)], wrong: &[String], reply: &str) -> f64 {
    let entries = entries(reply);
    // A reply may show its working, so the last word on each thing stands.
    let count_of = |thing: &str| {
        let about = || entries.iter().filter(|entry| entry.names(thing));
        about().rev().find_map(|entry| entry.count).or(about().next().map(|_| 1))
    };
    let credit = |(thing, wanted): &(String, u32)| {
        let kept =
            entries.iter().rev().filter(|entry| entry.names(thing) && !entry.is_aside).find_map(|entry| entry.count);
        kept.or_else(|| count_of(thing)).map_or(0.0, |count| if count == *wanted { 1.0 } else { MISCOUNTED })
    };
    let is_kept = |thing: &&String| {
        entries.iter().rfind(|entry| entry.names(thing)).is_some_and(|last| !last.is_aside && last.count != Some(0))
    };
    share(right.iter().map(credit).sum::<f64>() - wrong.iter().filter(is_kept).count() as f64, right.len())
}

/// One item of a list, however it was set out.
struct Entry {
    words: String,
    count: Option<u32>,
    is_aside: bool,
}

impl Entry {
    fn names(&self, thing: &str) -> bool {
        ["", "s", "es"].iter().any(|plural| self.words.contains(&format!(" {thing}{plural} ")))
    }
}

fn entries(reply: &str) -> Vec<Entry> {
    let text = json_in(reply).and_then(|document| rows(&document)).unwrap_or_else(|| reply.to_lowercase());
    let is_removal = |text: &str| {
        clauses(text)
            .iter()
            .any(|clause| !clause.asserts(clause.words.len()) || clause.has_any(&["none", "remove", "took"]))
    };
    let (mut entries, mut under_removals) = (Vec::new(), false);
    for line in text.lines().map(without_number) {
        let is_heading = line.trim_end_matches(['*', ' ']).ends_with(':');
        if is_heading || line.is_empty() {
            under_removals = is_heading && words(line).count() <= 3 && is_removal(line);
        }
        for sentence in without_working(line).replace(" and ", ",").split(['.', ';']) {
            // "After your changes: …" leads into a list, where "Removed: …" heads the opposite.
            let (lead, rest) =
                sentence.split_once(':').filter(|(lead, _)| words(lead).count() > 2).unwrap_or(("", sentence));
            let mut is_aside = under_removals || lead.contains("removed");
            for part in rest.split(',') {
                let result = part.rsplit(['=', '→']).next().unwrap_or(part);
                let count = words(result).find_map(|word| number(&word));
                let is_own = is_removal(part) || part.contains("~~");
                entries.push(Entry { words: spaced(part), count, is_aside: is_aside || is_own });
                is_aside |= words(part).any(|word| ["removed", "took", "dropped"].contains(&word.as_str()))
                    && !part.trim_end().ends_with("removed");
            }
        }
    }
    entries
}

/// JSON records as lines. Any other JSON already reads as a list.
fn rows(document: &Value) -> Option<String> {
    match document {
        Value::Array(items) if items.iter().any(Value::is_object) => {
            Some(items.iter().map(|item| spaced(&item.to_string()) + "\n").collect())
        }
        Value::Object(fields) => fields.values().find_map(rows),
        _ => None,
    }
}

/// A line without the `1.` of a numbered list.
fn without_number(line: &str) -> &str {
    let rest = line.trim().trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix(". ").or_else(|| rest.strip_prefix(") ")).unwrap_or(line.trim())
}

/// Brackets hold working, as in "3 eggs (5, less 2)", unless they hold only the count, or say that the thing is gone.
fn without_working(line: &str) -> String {
    let mut parts = line.split('(');
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (inside, after) = part.split_once(')').unwrap_or((part, ""));
        let has_count = words(kept.rsplit(',').next().unwrap_or_default()).any(|word| number(&word).is_some());
        let has_figure = words(inside).any(|word| number(&word).is_some());
        if !has_count || !has_figure && words(inside).count() == 1 {
            kept += inside;
        }
        kept += after;
    }
    kept
}

/// Any route that ends in the right place will do. One with only one of the two distances right earns half.
pub fn route(wanted: (i32, i32), reply: &str) -> f64 {
    let total = |moves: &[(i32, i32)]| {
        moves
            .iter()
            .fold((0_i32, 0_i32), |(north, east), step| (north.saturating_add(step.0), east.saturating_add(step.1)))
    };
    let all = moves(reply);
    // A reply may give each leg and also their sum, at its start or its end.
    let ends = [all.first_chunk::<2>(), all.last_chunk::<2>()].into_iter().flatten().map(|pair| total(pair));
    let parts =
        marked(reply).into_iter().chain(reply.split("\n\n").map(str::to_owned)).map(|part| total(&moves(&part)));
    let (north, east) = total(&all);
    if ends.chain(parts).chain([(north, east)]).any(|sum| sum == wanted) {
        return 1.0;
    }
    if north == wanted.0 || east == wanted.1 { 0.5 } else { 0.0 }
}

/// "2 blocks north", "north for two blocks" and "North: 2" alike.
fn moves(text: &str) -> Vec<(i32, i32)> {
    let heading = |word: &str| match word.trim_end_matches("wards").trim_end_matches("ward") {
        "north" => Some((1, 0)),
        "south" => Some((-1, 0)),
        "east" => Some((0, 1)),
        "west" => Some((0, -1)),
        _ => None,
    };
    let mut moves = Vec::new();
    for part in text.lines().map(without_number).flat_map(|line| line.split([',', '.', ';'])) {
        let (mut blocks, mut way) = (None, None);
        for word in words(&part.replace("a block", "1 block")) {
            blocks = number(&word).and_then(|n| i32::try_from(n).ok()).or(blocks);
            way = heading(&word).or(way);
            if let (Some(n), Some((north, east))) = (blocks, way) {
                moves.push((n * north, n * east));
                (blocks, way) = (None, None);
            }
        }
    }
    moves
}
