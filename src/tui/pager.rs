//! Lines of text that scroll. They are laid out once, so that a frame costs the same however many there are.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Scrollbar, ScrollbarOrientation, ScrollbarState};
use regex::Regex;
use unicode_width::UnicodeWidthStr;

use super::theme;

#[derive(Default)]
pub struct Pager {
    pub lines: Vec<Line<'static>>,
    /// The first line in view.
    pub top: usize,
    /// Whether the last line is kept in view as more arrive.
    pub sticks_to_end: bool,
    /// How many lines were in view in the last frame.
    pub height: usize,
    /// The line that the last search landed on.
    last_match: Option<usize>,
}

impl Pager {
    pub fn at_end() -> Self {
        Self { sticks_to_end: true, ..Self::default() }
    }

    /// The `top` that has the last line at the bottom.
    fn max_top(&self) -> usize {
        self.lines.len().saturating_sub(self.height)
    }

    pub fn scroll(&mut self, by: isize) {
        self.top = self.top.saturating_add_signed(by).min(self.max_top());
        self.sticks_to_end = by > 0 && self.top == self.max_top();
        self.last_match = None;
    }

    pub fn go_to(&mut self, top: usize) {
        self.top = top;
        self.sticks_to_end = false;
    }

    /// Brings the next line that matches into view, going round at the end. False if there is none.
    pub fn find_next(&mut self, pattern: &Regex) -> bool {
        let start = self.last_match.map_or(self.top, |line| line + 1).min(self.lines.len());
        let mut search_order = (start..self.lines.len()).chain(0..start);
        self.last_match = search_order.find(|&line| pattern.is_match(&self.lines[line].to_string()));
        let Some(line) = self.last_match else { return false };
        self.go_to(line.saturating_sub(self.height / 3));
        true
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, block: Block, highlight: Option<&Regex>) {
        let inner = block.inner(area);
        frame.render_widget(block, area);
        self.height = inner.height.into();
        self.top = if self.sticks_to_end { self.max_top() } else { self.top.min(self.max_top()) };
        for (line, row) in self.lines.iter().skip(self.top).zip(inner.rows()) {
            frame.render_widget(line, row);
            if let Some(pattern) = highlight {
                highlight_matches(frame, row, &line.to_string(), pattern);
            }
        }
        draw_scrollbar(frame, area, self.top, self.height, self.lines.len());
    }
}

fn highlight_matches(frame: &mut Frame, row: Rect, text: &str, pattern: &Regex) {
    for found in pattern.find_iter(text) {
        let x = row.x.saturating_add(text[..found.start()].width() as u16);
        let cells = Rect { x, width: found.as_str().width() as u16, ..row }.intersection(row);
        frame.buffer_mut().set_style(cells, theme::WARNING.reversed().not_dim());
    }
}

/// Draws a thumb on the right border of `area`, unless all of the `total` lines are in view.
pub fn draw_scrollbar(frame: &mut Frame, area: Rect, top: usize, height: usize, total: usize) {
    if total <= height || height == 0 {
        return;
    }
    let mut state = ScrollbarState::new(total - height + 1).position(top).viewport_content_length(height);
    let scrollbar = Scrollbar::new(ScrollbarOrientation::VerticalRight)
        .begin_symbol(None)
        .end_symbol(None)
        .track_symbol(None)
        .thumb_symbol("┃")
        .thumb_style(theme::PLAIN.not_dim());
    frame.render_stateful_widget(scrollbar, area.inner(Margin::new(0, 1)), &mut state);
}

/// The first row to show of a list. It moves as little from `top` as keeps `selected` in view with a row to spare.
pub fn keep_in_view(top: usize, selected: usize, height: usize, total: usize) -> usize {
    let spare = usize::from(height > 2);
    let max_top = selected.saturating_sub(spare);
    let min_top = (selected + spare + 1).saturating_sub(height);
    top.min(max_top).max(min_top).min(total.saturating_sub(height))
}
