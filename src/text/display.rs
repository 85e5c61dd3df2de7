//! Makes text fit to show: safe for a terminal or a diagram, short enough, and grammatical.

use std::borrow::Cow;

/// Where Unicode's pictures of the ASCII control characters start.
const FIRST_CONTROL_PICTURE: u32 = 0x2400;

/// The number, from 1, of the line that holds this byte of `text`.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.get(..offset).unwrap_or_default().matches('\n').count() + 1
}

/// `text` with every control character but newline and tab shown as a picture, so that it cannot drive a terminal.
pub fn terminal_safe(text: &str) -> Cow<'_, str> {
    if !text.contains(drives_terminal) {
        return text.into();
    }
    let safe: String = text.replace("\r\n", "\n").chars().map(safe_to_show).collect();
    safe.into()
}

fn drives_terminal(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders_text || (c.is_control() && c != '\n' && c != '\t')
}

fn safe_to_show(c: char) -> char {
    if !drives_terminal(c) {
        return c;
    }
    match c {
        '\0'..='\x1f' => char::from_u32(FIRST_CONTROL_PICTURE + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ => char::REPLACEMENT_CHARACTER,
    }
}

/// The first `max_chars` characters, with an ellipsis where more followed.
pub fn truncate(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// `text` with each run of white space, line breaks included, as one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `text` as it may stand between the quotes of a Mermaid label.
pub fn mermaid_label(text: &str) -> String {
    let mut label = String::new();
    for c in one_line(text).chars() {
        if "\"#&<>`|\\%".contains(c) || c.is_control() {
            label += &format!("#{};", c as u32);
        } else {
            label.push(c);
        }
    }
    label
}

/// A number with its noun: "1 trial", "2 trials", "2 policies".
pub fn count(n: usize, noun: &str) -> String {
    if n == 1 {
        return format!("1 {noun}");
    }
    match noun.strip_suffix('y') {
        Some(start) if !start.ends_with(['a', 'e', 'o']) => format!("{n} {start}ies"),
        _ => format!("{n} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_become_pictures() {
        assert_eq!(terminal_safe("a\x1b[2J\u{9b}\r\nb\tc\r"), "a␛[2J\u{fffd}\nb\tc␍");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(truncate("héllo", 2), "hé…");
        assert_eq!(truncate("hé", 2), "hé");
    }

    #[test]
    fn counts_read_as_english() {
        assert_eq!([count(1, "policy"), count(2, "policy"), count(0, "key")], ["1 policy", "2 policies", "0 keys"]);
    }
}
