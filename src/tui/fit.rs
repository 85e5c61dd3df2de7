//! Fits text to columns. All text from a run passes through here, which makes its control characters harmless.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::text::{one_line, terminal_safe, truncate};

/// No character takes more columns than this.
const MAX_CHARACTER_WIDTH: usize = 2;
/// A text may be megabytes long, so `cut` reads only this many characters for each column. The margin is for white
/// space, and for marks that take no column.
const CHARACTERS_READ_PER_COLUMN: usize = 8;

/// `text` on one line of at most `width` columns.
pub fn cut(text: &str, width: usize) -> String {
    let line = one_line(&terminal_safe(&truncate(text, width * CHARACTERS_READ_PER_COLUMN)));
    if line.width() <= width {
        return line;
    }
    let (start, _) = split_at_column(&line, width.saturating_sub(1));
    let ellipsis = if width > 0 { "…" } else { "" };
    format!("{start}{ellipsis}")
}

/// `text` on one line of exactly `width` columns.
pub fn pad(text: &str, width: usize) -> String {
    let line = cut(text, width);
    let gap = " ".repeat(width.saturating_sub(line.width()));
    line + &gap
}

/// `text` as lines of at most `width` columns, broken between words where it can be.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    // Every line must be able to take at least one character.
    let mut wrapper = LineWrapper { width: width.max(MAX_CHARACTER_WIDTH), ..LineWrapper::default() };
    for paragraph in terminal_safe(text.trim_end()).replace('\t', "    ").split('\n') {
        for word in paragraph.split_inclusive(' ') {
            wrapper.add_word(word);
        }
        wrapper.end_line();
    }
    wrapper.lines
}

#[derive(Default)]
struct LineWrapper {
    width: usize,
    lines: Vec<String>,
    /// The line that is being filled, and the columns that it takes.
    line: String,
    used: usize,
}

impl LineWrapper {
    /// Adds a word with the space after it, which need not fit. A word that is wider than a line is broken.
    fn add_word(&mut self, mut word: &str) {
        let mut needed = word.trim_end_matches(' ').width();
        if self.used + needed > self.width && needed <= self.width {
            self.end_line();
        }
        while self.used + needed > self.width {
            let (start, rest) = split_at_column(word, self.width.saturating_sub(self.used));
            if rest.is_empty() {
                break;
            }
            self.line.push_str(start);
            self.end_line();
            word = rest;
            needed = needed.saturating_sub(start.width());
        }
        self.line.push_str(word);
        self.used += word.width();
    }

    fn end_line(&mut self) {
        self.lines.push(self.line.trim_end().to_owned());
        self.line.clear();
        self.used = 0;
    }
}

/// Wrapped `text` whose first line starts with `prefix`, and whose other lines are indented to match.
pub fn hanging(prefix: Span<'static>, text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let indent = Span::raw(" ".repeat(prefix.width()));
    let mut lines = Vec::new();
    for line in wrap(text, width.saturating_sub(prefix.width())) {
        let start = if lines.is_empty() { prefix.clone() } else { indent.clone() };
        lines.push(Line::from(vec![start, Span::styled(line, style)]));
    }
    lines
}

/// Wrapped `text` in one style.
pub fn paragraph(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    hanging(Span::default(), text, style, width)
}

/// Splits text between two characters as a reader counts them, where an emoji with its modifiers is one.
/// The text must hold no control characters.
fn split_at_column(text: &str, column: usize) -> (&str, &str) {
    let span = Span::raw(text);
    let mut columns = 0;
    let mut bytes = 0;
    for grapheme in span.styled_graphemes(Style::new()) {
        columns += grapheme.symbol.width().min(MAX_CHARACTER_WIDTH);
        if columns > column {
            break;
        }
        bytes += grapheme.symbol.len();
    }
    text.split_at_checked(bytes).unwrap_or((text, ""))
}

/// A count in a few columns: `950`, `12.3k`, `4.0M`.
pub fn amount(n: u64) -> String {
    match n {
        ..1_000 => n.to_string(),
        1_000..999_950 => format!("{:.1}k", n as f64 / 1e3),
        _ => format!("{:.1}M", n as f64 / 1e6),
    }
}

/// A time in a few columns: `45s`, `3m05s`, `2h10m`.
pub fn duration(time: Duration) -> String {
    let seconds = time.as_secs();
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    fn without_spaces(text: &str) -> String {
        text.split_whitespace().collect()
    }

    #[test]
    fn lines_break_between_words_and_inside_long_ones() {
        assert_eq!(wrap("one two three\n\n  abcdefghijk", 7), ["one two", "three", "", "  abcde", "fghijk"]);
        assert_eq!(wrap("日本語の本", 5), ["日本", "語の", "本"]);
        assert_eq!(pad("日本語の本", 6), "日本… ");
    }

    #[test]
    fn any_text_fits_and_loses_nothing() {
        let pieces = ["a", "word", " ", "  ", "\n", "\t", "本", "e\u{301}", "❤\u{fe0f}", "👩‍💻", "\x1b[2J", "\r"];
        let mut rng = crate::types::seeded_rng(1, "wrap");
        for _ in 0..500 {
            let text: String = (0..40).map(|_| pieces[rng.random_range(..pieces.len())]).collect();
            let width = rng.random_range(2..30);
            let lines = wrap(&text, width);
            assert!(lines.iter().all(|line| line.width() <= width), "{text:?} at {width}: {lines:?}");
            assert!(!lines.concat().contains(char::is_control));
            assert_eq!(without_spaces(&lines.concat()), without_spaces(&terminal_safe(text.trim_end())));
            assert_eq!(pad(&text, width).width(), width, "{text:?}");
        }
    }
}
