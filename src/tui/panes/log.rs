//! The pane with the end of the log file and, below it, the run's own notes.

use std::path::Path;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::drawing::draw_placeholder;
use crate::tui::pager::Pager;
use crate::tui::state::State;
use crate::tui::tail::Tail;
use crate::tui::theme::Mark;
use crate::tui::{fit, theme};

/// A log line's level is among its first this many words.
const LEVEL_WORDS: usize = 3;

pub struct LogPane {
    pub file: Tail,
    pub pager: Pager,
    layout_key: Option<LayoutKey>,
}

/// What the lines were laid out for.
#[derive(Clone, Copy, PartialEq)]
struct LayoutKey {
    file_length: u64,
    notes: usize,
    width: usize,
}

impl LogPane {
    pub fn new(path: &Path) -> Self {
        Self { file: Tail::new(path), pager: Pager::at_end(), layout_key: None }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let notes = &state.snapshot.notes;
        let block = theme::border("Log", true);
        if self.file.text.is_empty() && notes.is_empty() {
            draw_placeholder(frame, area, block, "Nothing has been logged.");
            return;
        }
        let width = usize::from(block.inner(area).width);
        let key = LayoutKey { file_length: self.file.length, notes: notes.len(), width };
        if self.layout_key != Some(key) {
            self.layout_key = Some(key);
            self.pager.lines = lay_out(&self.file, notes, width);
        }
        self.pager.draw(frame, area, block, state.highlight.as_ref());
    }
}

fn lay_out(file: &Tail, notes: &[String], width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    if !file.text.is_empty() {
        let title = format!("{}, which every run in this folder writes to", file.path.display());
        lines.extend(fit::paragraph(&title, theme::BOLD, width));
        for line in file.text.lines() {
            lines.extend(fit::paragraph(line, level_style(line), width));
        }
        lines.push(Line::default());
    }
    if !notes.is_empty() {
        lines.push(Line::styled("Notes on this run", theme::BOLD));
    }
    for note in notes {
        lines.extend(fit::hanging(Mark::BULLET.prefix(), note, theme::PLAIN, width));
    }
    lines
}

fn level_style(line: &str) -> Style {
    if has_level(line, "ERROR") {
        theme::BAD
    } else if has_level(line, "WARN") {
        theme::WARNING
    } else {
        theme::PLAIN
    }
}

fn has_level(line: &str, level: &str) -> bool {
    line.split_whitespace().take(LEVEL_WORDS).any(|word| word == level)
}
