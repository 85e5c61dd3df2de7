//! Fits text to columns. All text from a run passes through here, and comes out inert.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::text::{clip, inert, one_line};

/// `text` on one line of at most `width` columns.
pub fn cut(text: &str, width: usize) -> String {
    // The text may be megabytes long. The margin is for white space and for marks that take no column.
    let line = one_line(&inert(&clip(text, width * 8)));
    if line.width() <= width {
        return line;
    }
    let ellipsis = if width > 0 { "…" } else { "" };
    format!("{}{ellipsis}", split_at_column(&line, width.saturating_sub(1)).0)
}

/// `text` on one line of exactly `width` columns.
pub fn pad(text: &str, width: usize) -> String {
    let line = cut(text, width);
    let gap = " ".repeat(width.saturating_sub(line.width()));
    line + &gap
}

/// `text` as lines of at most `width` columns, broken between words where it can be.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    // Two columns hold any character, so that every line takes at least one.
    let width = width.max(2);
    let mut lines = Vec::new();
    for paragraph in inert(text.trim_end()).replace('\t', "    ").split('\n') {
        let (mut line, mut used) = (String::new(), 0);
        for mut word in paragraph.split_inclusive(' ') {
            let mut needs = word.trim_end_matches(' ').width();
            if used + needs > width && needs <= width {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
                used = 0;
            }
            while used + needs > width {
                let (fits, rest) = split_at_column(word, width.saturating_sub(used));
                if rest.is_empty() {
                    break;
                }
                lines.push((std::mem::take(&mut line) + fits).trim_end().to_owned());
                (word, used, needs) = (rest, 0, needs.saturating_sub(fits.width()));
            }
            line.push_str(word);
            used += word.width();
        }
        lines.push(line.trim_end().to_owned());
    }
    lines
}

/// Wrapped `text` whose first line starts with `lead`, and whose others are indented to match.
pub fn hang(lead: Span<'static>, text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let indent = Span::raw(" ".repeat(lead.width()));
    let lines = wrap(text, width.saturating_sub(lead.width()));
    let leads = std::iter::once(lead).chain(std::iter::repeat(indent));
    leads.zip(lines).map(|(lead, line)| Line::from(vec![lead, Span::styled(line, style)])).collect()
}

pub fn paragraph(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    hang(Span::default(), text, style, width)
}

/// Splits inert text between two characters as a reader counts them, an emoji with its modifiers being one.
fn split_at_column(text: &str, column: usize) -> (&str, &str) {
    let (span, mut used) = (Span::raw(text), 0);
    let fitting = span.styled_graphemes(Style::new()).take_while(|grapheme| {
        used += grapheme.symbol.width().min(2);
        used <= column
    });
    text.split_at_checked(fitting.map(|grapheme| grapheme.symbol.len()).sum()).unwrap_or((text, ""))
}

/// `950`, `12.3k`, `4.0M`.
pub fn amount(n: u64) -> String {
    match n {
        ..1_000 => n.to_string(),
        1_000..999_950 => format!("{:.1}k", n as f64 / 1e3),
        _ => format!("{:.1}M", n as f64 / 1e6),
    }
}

/// `45s`, `3m05s`, `2h10m`.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn lines_break_between_words_and_inside_long_ones() {
        assert_eq!(wrap("one two three\n\n  abcdefghijk", 7), ["one two", "three", "", "  abcde", "fghijk"]);
        assert_eq!(wrap("日本語の本", 5), ["日本", "語の", "本"]);
        assert_eq!(pad("日本語の本", 6), "日本… ");
    }

    #[test]
    fn any_text_fits_and_loses_nothing() {
        let pieces = ["a", "word", " ", "  ", "\n", "\t", "本", "e\u{301}", "❤\u{fe0f}", "👩‍💻", "\x1b[2J", "\r"];
        let ink = |text: &str| text.split_whitespace().collect::<String>();
        let mut rng = crate::types::seeded_rng(1, "wrap");
        for _ in 0..500 {
            let text: String = (0..40).map(|_| pieces[rng.random_range(..pieces.len())]).collect();
            let width = rng.random_range(2..30);
            let lines = wrap(&text, width);
            assert!(lines.iter().all(|line| line.width() <= width), "{text:?} at {width}: {lines:?}");
            assert!(!lines.concat().contains(char::is_control));
            assert_eq!(ink(&lines.concat()), ink(&inert(text.trim_end())));
            assert_eq!(pad(&text, width).width(), width, "{text:?}");
        }
    }
}
