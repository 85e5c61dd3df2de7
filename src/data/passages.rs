//! Cuts a document's text into passages, each with its heading and its place.

use crate::text::one_line;
use crate::types::Passage;

/// A paragraph is cut at the first sentence that ends past this many bytes.
const USUAL_PASSAGE_BYTES: usize = 800;
/// Past this many, it is cut at any word.
pub const MAX_PASSAGE_BYTES: usize = 2000;

/// How a passage's place in its file is given.
#[derive(Clone, Copy)]
pub enum Placement {
    ByLine,
    OnPage(usize),
    /// The lines of text that was made from HTML are not those of its file.
    Unknown,
}

pub fn split_passages(file: &str, text: &str, placement: Placement) -> Vec<Passage> {
    let mut splitter = PassageSplitter {
        file,
        placement,
        heading: String::new(),
        paragraph: String::new(),
        first_line: 1,
        passages: Vec::new(),
    };
    for (line, number) in text.lines().zip(1..) {
        splitter.add_line(line, number);
    }
    splitter.end_passage();
    splitter.passages
}

struct PassageSplitter<'a> {
    file: &'a str,
    placement: Placement,
    heading: String,
    /// The text of the passage so far, and the line that it starts on.
    paragraph: String,
    first_line: usize,
    passages: Vec<Passage>,
}

impl PassageSplitter<'_> {
    fn add_line(&mut self, line: &str, number: usize) {
        if let Some(heading) = markdown_heading(line) {
            self.end_passage();
            self.heading = one_line(heading);
        } else if line.trim().is_empty() {
            // A question, or the lead-in to a list, belongs with what follows it.
            if !self.paragraph.trim_end().ends_with([':', '?']) {
                self.end_passage();
            }
        } else {
            for word in line.split_inclusive([' ', '。']) {
                self.add_word(word, number);
            }
            self.add_word("\n", number);
        }
    }

    fn add_word(&mut self, word: &str, line: usize) {
        if self.paragraph.trim_start().is_empty() {
            self.first_line = line;
        }
        self.paragraph.push_str(word);
        let ends_sentence = word.trim_end().ends_with(['.', '!', '。']);
        let limit = if ends_sentence { USUAL_PASSAGE_BYTES } else { MAX_PASSAGE_BYTES };
        if self.paragraph.len() > limit {
            self.end_passage();
        }
    }

    fn end_passage(&mut self) {
        let text = std::mem::take(&mut self.paragraph).trim().to_owned();
        if !text.contains(char::is_alphanumeric) {
            return;
        }
        let within = match self.placement {
            Placement::ByLine => format!(":{}", self.first_line),
            Placement::OnPage(page) => format!(", page {page}"),
            Placement::Unknown => String::new(),
        };
        self.passages.push(Passage { file: self.file.to_owned(), within, heading: self.heading.clone(), text });
    }
}

fn markdown_heading(line: &str) -> Option<&str> {
    line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_keep_their_heading_and_line() {
        let text = format!("# Loans\n\nHow long?\n\nThree weeks.\n\n## Fines\nNone.\n\n{}", "A long one. ".repeat(100));
        let found = split_passages("a.md", &text, Placement::ByLine);
        let places: Vec<_> = found.iter().map(|passage| format!("{} {}", passage.place(), passage.heading)).collect();
        assert_eq!(places, ["a.md:3 Loans", "a.md:8 Fines", "a.md:10 Fines", "a.md:10 Fines"]);
        assert_eq!(found[0].text, "How long?\nThree weeks.");
    }
}
