//! A prompt as sentences, each with the heading and the lead-in that it stands under.

use std::sync::LazyLock;

use regex::Regex;

use super::{one_line, pattern};

#[derive(Debug, Clone, PartialEq)]
pub struct Sentence {
    pub text: String,
    /// The heading that it stands under, unless that is the title.
    pub heading: Option<String>,
    /// The line ending in a colon that leads into its list.
    pub lead: Option<String>,
    pub is_item: bool,
}

pub fn sentences(prompt: &str) -> Vec<Sentence> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([-*+•>]|\d{1,3}[.)])\s+"));
    static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(#+\s+(.*?)#*|\*\*([^*.]+)\*\*:?|<(\w+)>)$"));
    let mut blocks: Vec<Sentence> = Vec::new();
    let (mut heading, mut lead, mut is_open) = (None, None::<(usize, String)>, false);
    for (number, raw) in prompt.trim().lines().enumerate() {
        let (line, indent) = (raw.trim(), raw.len() - raw.trim_start().len());
        let (text, is_item) = (ITEM.replace(line, ""), ITEM.is_match(line) || line.starts_with('|'));
        if let Some(found) = HEADING.captures(line) {
            let name = found.iter().skip(2).flatten().next().map(|name| name.as_str().trim().to_owned());
            (heading, lead, is_open) = (name.filter(|_| number > 0 || !line.starts_with("# ")), None, false);
        } else if !line.contains(char::is_alphanumeric) || line.starts_with("```") || line.starts_with("</") {
            is_open = false;
        } else if let Some(open) = blocks.last_mut().filter(|open| is_open && !is_item && runs_on(&open.text, line)) {
            open.text = format!("{} {line}", open.text);
        } else {
            lead = lead.filter(|(depth, _)| is_item && indent >= *depth);
            let (heading, led_by) = (heading.clone(), lead.as_ref().map(|(_, lead)| lead.clone()));
            blocks.push(Sentence { text: text.to_string(), heading, lead: led_by, is_item });
            if text.ends_with(':') {
                lead = split(&text).pop().map(|last| (indent + usize::from(is_item), last));
            }
            is_open = true;
        }
    }
    blocks
        .iter()
        .flat_map(|block| split(&block.text).into_iter().map(|text| Sentence { text, ..block.clone() }))
        .collect()
}

/// Whether `line` continues a wrapped sentence, where it could be a new rule written without a full stop.
fn runs_on(before: &str, line: &str) -> bool {
    !before.ends_with(':') && (!line.starts_with(char::is_uppercase) || before.len() > 70 || before.ends_with(','))
}

fn split(block: &str) -> Vec<String> {
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[.!?]["')*]*\s+[^\p{Ll}]|[。！？]."#));
    let (mut found, mut start) = (Vec::new(), 0);
    for end in END.find_iter(block) {
        let cut = end.end() - end.as_str().chars().next_back().map_or(0, char::len_utf8);
        let sentence = block[start..cut].trim();
        if !["e.g.", "i.e.", "Mr.", "Mrs.", "Ms.", "Dr.", "No.", "vs.", "U.S."]
            .iter()
            .any(|short| sentence.ends_with(short))
        {
            found.push(one_line(sentence));
            start = cut;
        }
    }
    found.push(one_line(&block[start..]));
    found
}

/// The sentences alone.
pub fn sentence_texts(prompt: &str) -> impl Iterator<Item = String> + use<> {
    sentences(prompt).into_iter().map(|sentence| sentence.text)
}
