//! The pane that lists the trials, with the outcome of each or whom it is waiting for.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::drawing::{draw_placeholder, mark_selected};
use crate::tui::pager::{draw_scrollbar, keep_in_view};
use crate::tui::pane::{Pane, Target, Targets};
use crate::tui::snapshot::Snapshot;
use crate::tui::state::State;
use crate::tui::{fit, theme};

/// The status column is never narrower than this common label, so that the columns hold still during a run.
const WIDEST_COMMON_STATUS: &str = "● critic…";
/// A title is shown only where it has more columns than this.
const MIN_TITLE_WIDTH: usize = 10;

#[derive(Default)]
pub struct TrialsPane {
    /// The first row in view.
    top: usize,
    /// How many rows were in view in the last frame.
    pub height: usize,
}

impl TrialsPane {
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State, targets: &mut Targets) {
        let snapshot = &state.snapshot;
        let mut block = theme::border("Trials", state.focus == Pane::Trials);
        let filters = state.filter.labels(snapshot);
        if !filters.is_empty() {
            let filters = fit::cut(&filters.join(" · "), usize::from(area.width) / 2);
            block = block.title(Span::styled(format!(" {filters} "), theme::WARNING.reversed()));
        }
        if state.listed.is_empty() {
            draw_placeholder(frame, area, block, why_empty(state));
            return;
        }
        block = block.title(Line::from(position_text(state)).right_aligned());
        let inner = block.inner(area);
        frame.render_widget(block, area);

        let total = state.listed.len();
        self.height = inner.height.into();
        self.top = keep_in_view(self.top, state.selected_row(), self.height, total);
        let shown = &state.listed[self.top..total.min(self.top + self.height)];
        let columns = Columns::new(snapshot, shown, inner.width.into());
        for (&trial, row) in shown.iter().zip(inner.rows()) {
            frame.render_widget(columns.line(snapshot, trial), row);
            if state.selected == Some(trial) {
                mark_selected(frame, row);
            }
            targets.add(row, Target::Trial(trial));
        }
        draw_scrollbar(frame, area, self.top, self.height, total);
    }
}

fn why_empty(state: &State) -> &'static str {
    if state.is_behind() {
        "Reading…"
    } else if !state.snapshot.trials.is_empty() {
        "No trial matches. Esc shows them all."
    } else if state.snapshot.is_running() {
        "Making the cases…"
    } else {
        "This run has no trials."
    }
}

/// ` following · 3 of 40 `
fn position_text(state: &State) -> String {
    let following = if state.is_following && state.snapshot.is_running() { " following ·" } else { "" };
    let more = if state.is_behind() { "…" } else { "" };
    format!("{following} {} of {}{more} ", state.selected_row() + 1, state.listed.len())
}

/// Widths that suit the rows in view.
struct Columns {
    status: usize,
    name: usize,
    has_difficulty: bool,
    total: usize,
}

impl Columns {
    fn new(snapshot: &Snapshot, shown: &[usize], total: usize) -> Self {
        let mut status = WIDEST_COMMON_STATUS.width();
        let mut name = 0;
        for &trial in shown {
            status = status.max(theme::status_label(snapshot.status(trial)).width());
            name = name.max(snapshot.name(trial).width());
        }
        Self { status, name: name.min(total / 3), has_difficulty: !snapshot.totals.by_difficulty.is_empty(), total }
    }

    fn line(&self, snapshot: &Snapshot, trial: usize) -> Line<'static> {
        let meta = snapshot.meta(trial);
        let status = theme::status_label(snapshot.status(trial));
        let mut line = Line::from(vec![
            Span::styled(fit::pad(&status.content, self.status) + " ", status.style),
            Span::styled(fit::pad(&snapshot.name(trial), self.name) + " ", theme::FAINT),
        ]);
        if self.has_difficulty {
            line.push_span(Span::styled(format!("d{:<2} ", meta.difficulty), theme::FAINT));
        }
        if meta.hunted {
            line.push_span(Span::styled("hunted ", theme::WARNING));
        }
        let reason = why_not_passed(snapshot, trial);
        if !reason.is_empty() {
            line.push_span(Span::styled(fit::cut(&reason, self.total.saturating_sub(line.width())), status.style));
        }
        let room = self.total.saturating_sub(line.width());
        if room > MIN_TITLE_WIDTH && !meta.title.is_empty() {
            let separator = if reason.is_empty() { "" } else { " · " };
            line.push_span(Span::styled(separator, theme::FAINT));
            line.push_span(fit::cut(&meta.title, room - separator.width()));
        }
        line
    }
}

/// A trial's causes of failure, or else its first doubt, or else nothing.
fn why_not_passed(snapshot: &Snapshot, trial: usize) -> String {
    let row = &snapshot.trials[trial];
    if row.result.causes.is_empty() {
        return row.doubt.as_deref().unwrap_or_default().to_owned();
    }
    let names: Vec<_> = row.result.causes.iter().map(|&cause| snapshot.totals.causes[cause].name.as_str()).collect();
    names.join(", ")
}
