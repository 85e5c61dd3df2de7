//! Reads an English reply as clauses, and tells what it puts forward from what it only mentions.

use crate::text::words;

/// What follows one of these in its clause is ruled out.
const DENIALS: &[&str] = &["not", "never", "no", "than", "instead", "from", "unlike", "without", "after", "excluding"];
/// A clause with one of these is about the past, or is a reason.
const ASIDES: &[&str] = &[
    "earlier",
    "previously",
    "previous",
    "before",
    "originally",
    "initially",
    "formerly",
    "used",
    "removed",
    "dropped",
    "deleted",
    "crossed",
    "off",
    "because",
    "since",
    "although",
    "though",
    "unaware",
    "unavailable",
    "wrong",
];
const JOINTS: &[&str] = &["but", "because", "since", "although", "though", "while", "whereas", "so", "then", "which"];
/// A clause of up to this many words says nothing of its own, and goes with the one before.
pub const BARE: usize = 3;

pub struct Clause {
    pub words: Vec<String>,
    pub sentence: usize,
    is_aside: bool,
}

impl Clause {
    pub fn has_any(&self, these: &[impl AsRef<str>]) -> bool {
        self.words.iter().any(|word| these.iter().any(|other| other.as_ref() == word))
    }

    /// Each place where a term starts, and how many words it has. A plural will do.
    pub fn places(&self, term: &str) -> Vec<(usize, usize)> {
        let term: Vec<_> = words(term).collect();
        let is_same = |(word, wanted): (&String, &String)| matches!(word.strip_prefix(wanted), Some("" | "s" | "es"));
        let windows = self.words.windows(term.len().max(1)).enumerate();
        windows.filter(|(_, window)| window.iter().zip(&term).all(is_same)).map(|(at, _)| (at, term.len())).collect()
    }

    /// Whether the word at `at` is put forward. In "from this to that", that is.
    pub fn asserts(&self, at: usize) -> bool {
        let before = &self.words[..at];
        let denial = before.iter().rposition(|word| DENIALS.contains(&word.as_str()));
        !self.is_aside && denial.is_none_or(|i| before[i] == "from" && before[i..].iter().any(|word| word == "to"))
    }

    /// Whether the word at `at` comes straight after a "not".
    pub fn denies(&self, at: usize) -> bool {
        let mut before =
            self.words[..at].iter().rev().filter(|word| !["the", "a", "in", "at"].contains(&word.as_str()));
        before.next().is_some_and(|word| word == "not" || word == "never")
    }
}

pub fn clauses(text: &str) -> Vec<Clause> {
    let (mut clauses, mut sentence, mut under_aside) = (Vec::<Clause>::new(), 0, false);
    for line in text.replace("n't", " not").replace("n’t", " not").lines() {
        let is_heading = line.trim_end_matches(['*', '_', ' ']).ends_with(':') || line.starts_with('#');
        under_aside &= !is_heading && !line.trim().is_empty();
        for said in line.split(['.', '!', '?', ';']) {
            sentence += 1;
            for part in said.split([',', ':', '(', ')', '—', '–']) {
                let all: Vec<_> = words(part).collect();
                for words in all.chunk_by(|_, next| !JOINTS.contains(&next.as_str())) {
                    let mut clause = Clause { words: words.to_vec(), sentence, is_aside: under_aside };
                    let goes_on = words.len() <= BARE && !clause.has_any(&["but", "so", "now"]);
                    let last = clauses.last().filter(|last| goes_on && last.sentence == sentence);
                    clause.is_aside |=
                        clause.has_any(ASIDES) || last.is_some_and(|last| !last.asserts(last.words.len()));
                    clauses.push(clause);
                }
            }
        }
        under_aside |= is_heading
            && clauses.last().is_some_and(|last| !last.asserts(last.words.len()) && last.words.len() <= BARE);
    }
    clauses
}

/// The parts of a reply that it marks as its answer: what follows "Answer:", and what is in bold.
pub fn marked(reply: &str) -> Vec<String> {
    let lower = reply.to_lowercase();
    let plain = lower.replace('*', "");
    let answer = ["answer:", "answer is"].iter().filter_map(|mark| plain.rsplit_once(mark)).map(|(_, rest)| rest);
    let answer = answer.min_by_key(|rest| rest.len()).and_then(|rest| rest.trim_start().split("\n\n").next());
    let bold: Vec<_> = lower.split("**").skip(1).step_by(2).collect();
    answer.map(str::to_owned).into_iter().chain([bold.join(", ")]).collect()
}

/// `3`, `three`, `x3` or `3x`.
pub fn number(word: &str) -> Option<u32> {
    const NAMES: [&str; 13] =
        ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
    let named = (0..).zip(NAMES).find(|(_, name)| *name == word).map(|(n, _)| n);
    named.or_else(|| word.trim_matches('x').parse::<u16>().ok().map(u32::from))
}
