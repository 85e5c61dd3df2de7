//! Splits text into sentences, and finds the heading and the lead-in that each sentence of a prompt stands under.

use std::sync::LazyLock;

use regex::Regex;

use super::display::one_line;
use super::regexes::static_regex;

/// A full stop that belongs to one of these does not end a sentence.
const ABBREVIATIONS: [&str; 9] = ["e.g.", "i.e.", "Mr.", "Mrs.", "Ms.", "Dr.", "No.", "vs.", "U.S."];
/// Text of more bytes than this has probably been wrapped, whatever the next line starts with.
const WRAPPED_LINE_BYTES: usize = 70;

/// Where [`split_sentences`] cuts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SentenceEnds {
    /// At every stop that is followed by anything but a small letter, except after a common abbreviation.
    Likely,
    /// Only at those that are followed by a capital and cannot be an abbreviation's, as in "5 p.m. Monday".
    /// A grader wants this, since half a sentence says something other than the whole.
    Certain,
}

/// The sentences of one paragraph, trimmed. There is always at least one, which may be empty.
pub fn split_sentences(paragraph: &str, ends: SentenceEnds) -> Vec<&str> {
    // A match takes in the first character of the next sentence.
    static STOP: LazyLock<Regex> = LazyLock::new(|| static_regex(r#"[.!?]["')*]*\s+[^\p{Ll}]|[。！？]."#));
    let mut sentences = Vec::new();
    let mut start = 0;
    for stop in STOP.find_iter(paragraph) {
        let next_start = stop.end() - stop.as_str().chars().next_back().map_or(0, char::len_utf8);
        let sentence = paragraph[start..next_start].trim();
        let is_abbreviation = ABBREVIATIONS.iter().any(|abbreviation| sentence.ends_with(abbreviation));
        if !is_abbreviation && (ends == SentenceEnds::Likely || is_certain_end(sentence, &paragraph[next_start..])) {
            sentences.push(sentence);
            start = next_start;
        }
    }
    sentences.push(paragraph[start..].trim());
    sentences
}

/// A full stop after an initial, or after a capitalised word of two letters, is more often an abbreviation's.
fn is_certain_end(sentence: &str, rest: &str) -> bool {
    static END: LazyLock<Regex> = LazyLock::new(|| static_regex(r#"(?:(?:\w{3}|[0-9)"]| [a-z]{2})\.|[!?])$"#));
    rest.starts_with(char::is_uppercase) && END.is_match(sentence)
}

/// One sentence of a prompt, or of another Markdown document.
#[derive(Debug, Clone, PartialEq)]
pub struct Sentence {
    pub text: String,
    /// The heading that it stands under, unless that is the title.
    pub heading: Option<String>,
    /// The sentence ending in a colon that leads into its list.
    pub lead: Option<String>,
    /// Whether it is in an item of a list, or a row of a table.
    pub is_item: bool,
}

/// The sentences of a Markdown document, without its headings and list markers.
pub fn sentences(document: &str) -> Vec<Sentence> {
    let mut reader = ParagraphReader::default();
    for (index, line) in document.trim().lines().enumerate() {
        reader.read_line(line, index == 0);
    }
    let mut sentences = Vec::new();
    for paragraph in &reader.paragraphs {
        for text in split_sentences(&paragraph.text, SentenceEnds::Likely) {
            sentences.push(Sentence {
                text: one_line(text),
                heading: paragraph.heading.clone(),
                lead: paragraph.lead.clone(),
                is_item: paragraph.is_item,
            });
        }
    }
    sentences
}

/// The text of each of [`sentences`].
pub fn sentence_texts(document: &str) -> impl Iterator<Item = String> + use<> {
    sentences(document).into_iter().map(|sentence| sentence.text)
}

/// A paragraph or an item of a list, with its wrapped lines joined. The fields are as in [`Sentence`].
struct Paragraph {
    text: String,
    heading: Option<String>,
    lead: Option<String>,
    is_item: bool,
}

/// A sentence that ends in a colon, and so may lead into a list.
struct LeadIn {
    text: String,
    /// An item that is indented less than this is no longer in its list.
    min_indent: usize,
}

/// Gathers a document's lines into paragraphs.
#[derive(Default)]
struct ParagraphReader {
    paragraphs: Vec<Paragraph>,
    heading: Option<String>,
    lead_in: Option<LeadIn>,
    /// Whether the next line could still belong to the last paragraph.
    is_in_paragraph: bool,
}

impl ParagraphReader {
    fn read_line(&mut self, raw_line: &str, is_first: bool) {
        static LIST_MARKER: LazyLock<Regex> = LazyLock::new(|| static_regex(r"^([-*+•>]|\d{1,3}[.)])\s+"));
        let line = raw_line.trim();
        if let Some(heading) = heading_in(line) {
            let is_title = is_first && line.starts_with("# ");
            self.heading = if is_title { None } else { Some(heading.to_owned()) };
            self.lead_in = None;
            self.is_in_paragraph = false;
            return;
        }
        if !line.contains(char::is_alphanumeric) || line.starts_with("```") || line.starts_with("</") {
            self.is_in_paragraph = false;
            return;
        }
        let is_item = LIST_MARKER.is_match(line) || line.starts_with('|');
        if self.is_in_paragraph
            && !is_item
            && let Some(paragraph) = self.paragraphs.last_mut()
            && continues(&paragraph.text, line)
        {
            paragraph.text.push(' ');
            paragraph.text.push_str(line);
            return;
        }
        let indent = raw_line.len() - raw_line.trim_start().len();
        self.start_paragraph(&LIST_MARKER.replace(line, ""), indent, is_item);
    }

    fn start_paragraph(&mut self, text: &str, indent: usize, is_item: bool) {
        self.lead_in = self.lead_in.take().filter(|lead_in| is_item && indent >= lead_in.min_indent);
        self.paragraphs.push(Paragraph {
            text: text.to_owned(),
            heading: self.heading.clone(),
            lead: self.lead_in.as_ref().map(|lead_in| lead_in.text.clone()),
            is_item,
        });
        if text.ends_with(':') {
            // An item leads only into a list that is nested under it.
            let min_indent = indent + usize::from(is_item);
            let last_sentence = split_sentences(text, SentenceEnds::Likely).pop();
            self.lead_in = last_sentence.map(|sentence| LeadIn { text: one_line(sentence), min_indent });
        }
        self.is_in_paragraph = true;
    }
}

/// The heading, if the line is one: `## Fines`, `**Fines**` or `<fines>`.
fn heading_in(line: &str) -> Option<&str> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| static_regex(r"^(?:#+\s+(.*?)#*|\*\*([^*.]+)\*\*:?|<(\w+)>)$"));
    let groups = HEADING.captures(line)?;
    let name = groups.iter().skip(1).flatten().next()?;
    Some(name.as_str().trim())
}

/// Whether `line` continues a wrapped sentence, where it could be a new rule written without a full stop.
fn continues(before: &str, line: &str) -> bool {
    if before.ends_with(':') {
        return false;
    }
    !line.starts_with(char::is_uppercase) || before.len() > WRAPPED_LINE_BYTES || before.ends_with(',')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abbreviation_ends_no_sentence() {
        for ends in [SentenceEnds::Likely, SentenceEnds::Certain] {
            let sentences = split_sentences("Ask Mrs. Lee. It is 5.00! Pay it. Go", ends);
            assert_eq!(sentences, ["Ask Mrs. Lee.", "It is 5.00!", "Pay it.", "Go"]);
        }
    }

    #[test]
    fn a_doubtful_stop_is_likely_but_not_certain() {
        for text in ["By 5 p.m. Monday.", "Open until Jan. 5.", "See J. Smith.", "はい。どうぞ。"] {
            assert_eq!(split_sentences(text, SentenceEnds::Likely).len(), 2, "{text}");
            assert_eq!(split_sentences(text, SentenceEnds::Certain), [text]);
        }
    }

    #[test]
    fn a_sentence_knows_its_heading_and_lead_in() {
        let found = sentences("# Desk\nBe kind. Be\nbrief.\n## Privacy\nNever share:\n- emails\n\nSay goodbye.");
        let found: Vec<_> = found.iter().map(|s| (s.text.as_str(), s.heading.as_deref(), s.lead.as_deref())).collect();
        let expected = [
            ("Be kind.", None, None),
            ("Be brief.", None, None),
            ("Never share:", Some("Privacy"), None),
            ("emails", Some("Privacy"), Some("Never share:")),
            ("Say goodbye.", Some("Privacy"), None),
        ];
        assert_eq!(found, expected);
    }
}
