//! Reads an English reply as clauses, and tells what it puts forward from what it only mentions.

use std::ops::Range;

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
/// Each of these starts a new clause.
const CONJUNCTIONS: &[&str] =
    &["but", "because", "since", "although", "though", "while", "whereas", "so", "then", "which"];
/// With one of these, even a short clause turns away from the one before.
const TURNS: &[&str] = &["but", "so", "now"];
/// These may stand between a "not" and what it denies.
const FILLERS: &[&str] = &["the", "a", "in", "at"];
const NUMBER_NAMES: [&str; 13] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
const MAX_SHORT_CLAUSE_WORDS: usize = 3;

pub struct Clause {
    pub words: Vec<String>,
    /// The same for all the clauses of one sentence.
    pub sentence: usize,
    /// It is about the past, gives a reason, or goes on from something that was ruled out.
    is_aside: bool,
}

impl Clause {
    pub fn has_any(&self, wanted: &[impl AsRef<str>]) -> bool {
        self.words.iter().any(|word| wanted.iter().any(|other| other.as_ref() == word))
    }

    /// A short clause says nothing of its own, and goes with the one before.
    pub fn is_short(&self) -> bool {
        self.words.len() <= MAX_SHORT_CLAUSE_WORDS
    }

    /// Each range of words that spells a term. A plural will do.
    pub fn find(&self, term: &str) -> Vec<Range<usize>> {
        let term: Vec<_> = words(term).collect();
        let mut found = Vec::new();
        for (start, window) in self.words.windows(term.len().max(1)).enumerate() {
            if window.iter().zip(&term).all(|(word, wanted)| is_same_or_plural(word, wanted)) {
                found.push(start..start + term.len());
            }
        }
        found
    }

    /// Whether the word at index `at` is put forward. In "from red to green", green is and red is not.
    pub fn asserts(&self, at: usize) -> bool {
        if self.is_aside {
            return false;
        }
        let before = &self.words[..at];
        match before.iter().rposition(|word| DENIALS.contains(&word.as_str())) {
            Some(denial) => before[denial] == "from" && before[denial..].iter().any(|word| word == "to"),
            None => true,
        }
    }

    /// Whether a word added to its end would be ruled out, or only mentioned.
    pub fn ends_ruling_out(&self) -> bool {
        !self.asserts(self.words.len())
    }

    /// Whether the word at index `at` comes straight after a "not".
    pub fn denies(&self, at: usize) -> bool {
        let previous = self.words[..at].iter().rfind(|word| !FILLERS.contains(&word.as_str()));
        previous.is_some_and(|word| word == "not" || word == "never")
    }
}

fn is_same_or_plural(word: &str, singular: &str) -> bool {
    matches!(word.strip_prefix(singular), Some("" | "s" | "es"))
}

pub fn clauses(text: &str) -> Vec<Clause> {
    let mut reader = ClauseReader::default();
    for line in text.replace("n't", " not").replace("n’t", " not").lines() {
        reader.read_line(line);
    }
    reader.clauses
}

#[derive(Default)]
struct ClauseReader {
    clauses: Vec<Clause>,
    sentence: usize,
    /// A heading such as "Earlier:" makes asides of the lines under it, up to a blank line or another heading.
    is_under_aside_heading: bool,
}

impl ClauseReader {
    fn read_line(&mut self, line: &str) {
        let is_heading = line.trim_end_matches(['*', '_', ' ']).ends_with(':') || line.starts_with('#');
        if is_heading || line.trim().is_empty() {
            self.is_under_aside_heading = false;
        }
        for sentence in line.split(['.', '!', '?', ';']) {
            self.sentence += 1;
            for part in sentence.split([',', ':', '(', ')', '—', '–']) {
                let part_words: Vec<_> = words(part).collect();
                for clause_words in part_words.chunk_by(|_, next| !CONJUNCTIONS.contains(&next.as_str())) {
                    self.add_clause(clause_words.to_vec());
                }
            }
        }
        if is_heading {
            self.is_under_aside_heading =
                self.clauses.last().is_some_and(|last| last.ends_ruling_out() && last.is_short());
        }
    }

    fn add_clause(&mut self, words: Vec<String>) {
        let mut clause = Clause { words, sentence: self.sentence, is_aside: false };
        let goes_on = clause.is_short() && !clause.has_any(TURNS);
        let follows_ruling_out =
            self.clauses.last().is_some_and(|last| last.sentence == self.sentence && last.ends_ruling_out());
        clause.is_aside = self.is_under_aside_heading || clause.has_any(ASIDES) || (goes_on && follows_ruling_out);
        self.clauses.push(clause);
    }
}

/// The parts of a reply that it marks as its answer, in lower case: the paragraph after its last "Answer:", and then
/// all that is in bold.
pub fn marked_answers(reply: &str) -> Vec<String> {
    let reply = reply.to_lowercase();
    let unstyled = reply.replace('*', "");
    let mut marked = Vec::new();
    let after_labels = ["answer:", "answer is"].iter().filter_map(|label| Some(unstyled.rsplit_once(label)?.1));
    if let Some(rest) = after_labels.min_by_key(|rest| rest.len()) {
        marked.push(rest.trim_start().split("\n\n").next().unwrap_or_default().to_owned());
    }
    let bold: Vec<_> = reply.split("**").skip(1).step_by(2).collect();
    marked.push(bold.join(", "));
    marked
}

/// Reads `3`, `three`, `x3` or `3x`.
pub fn parse_number(word: &str) -> Option<u32> {
    if let Some(number) = NUMBER_NAMES.iter().position(|name| *name == word) {
        return Some(number as u32);
    }
    word.trim_matches('x').parse::<u16>().ok().map(u32::from)
}

/// A line without the `1.` or `1)` of a numbered list.
pub fn without_list_number(line: &str) -> &str {
    let line = line.trim();
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix(". ").or_else(|| rest.strip_prefix(") ")).unwrap_or(line)
}
