//! The list of trials: the outcome of each, or whom it is waiting for.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{Pane, say};
use crate::tui::app::{App, Target};
use crate::tui::pager::{keep_in_view, scrollbar};
use crate::tui::snapshot::Snapshot;
use crate::tui::{fit, look};

#[derive(Default)]
pub struct Trials {
    top: usize,
    pub height: usize,
}

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let (snapshot, place, total) = (&app.snapshot, app.place(), app.listed.len());
    let filters = app.filter.parts(snapshot);
    let mut block = look::frame("Trials", app.focus == Pane::Trials);
    if !filters.is_empty() {
        let words = fit::cut(&filters.join(" · "), usize::from(area.width) / 2);
        block = block.title(Span::styled(format!(" {words} "), look::DOUBT.reversed()));
    }
    if total == 0 {
        let reason = match snapshot.trials.is_empty() {
            _ if app.is_behind() => "Reading…",
            true if snapshot.is_running() => "Making the cases…",
            true => "This run has no trials.",
            false => "No trial matches. Esc shows them all.",
        };
        return say(frame, area, block, reason);
    }
    let following = if app.follows && snapshot.is_running() { " following ·" } else { "" };
    let more = if app.is_behind() { "…" } else { "" };
    block = block.title(Line::from(format!("{following} {} of {total}{more} ", place + 1)).right_aligned());
    let inner = block.inner(area);
    frame.render_widget(block, area);

    let list = &mut app.panes.trials;
    list.height = inner.height.into();
    list.top = keep_in_view(list.top, place, list.height, total);
    let shown = &app.listed[list.top..total.min(list.top + list.height)];
    let columns = Columns::of(snapshot, shown, inner.width.into());
    for (trial, row) in shown.iter().zip(inner.rows()) {
        frame.render_widget(columns.line(snapshot, *trial), row);
        if app.selected == Some(*trial) {
            super::highlight(frame, row);
        }
        app.targets.push((row, Target::Trial(*trial)));
    }
    scrollbar(frame, area, list.top, list.height, total);
}

/// Widths that suit the rows in view.
struct Columns {
    status: usize,
    name: usize,
    has_difficulty: bool,
    whole: usize,
}

impl Columns {
    fn of(snapshot: &Snapshot, shown: &[usize], whole: usize) -> Self {
        let widest = |width: &dyn Fn(usize) -> usize| shown.iter().map(|trial| width(*trial)).max().unwrap_or_default();
        Self {
            // Never narrower than the commonest words, so that the columns hold still during a run.
            status: widest(&|trial| look::status(snapshot.status(trial)).width()).max("● critic…".width()),
            name: widest(&|trial| snapshot.name(trial).width()).min(whole / 3),
            has_difficulty: !snapshot.by_difficulty.is_empty(),
            whole,
        }
    }

    fn line(&self, snapshot: &Snapshot, trial: usize) -> Line<'static> {
        let (meta, row, status) = (snapshot.meta(trial), &snapshot.trials[trial], look::status(snapshot.status(trial)));
        let mut line = Line::from(vec![
            Span::styled(fit::pad(&status.content, self.status) + " ", status.style),
            Span::styled(fit::pad(&snapshot.name(trial), self.name) + " ", look::FAINT),
        ]);
        if self.has_difficulty {
            line.push_span(Span::styled(format!("d{:<2} ", meta.difficulty), look::FAINT));
        }
        if meta.hunted {
            line.push_span(Span::styled("hunted ", look::DOUBT));
        }
        let causes: Vec<_> = row.broken.iter().map(|topic| snapshot.topics[*topic].name.as_str()).collect();
        let why = if causes.is_empty() { row.doubt.as_deref().unwrap_or_default() } else { &causes.join(", ") };
        if !why.is_empty() {
            line.push_span(Span::styled(fit::cut(why, self.whole.saturating_sub(line.width())), status.style));
        }
        let room = self.whole.saturating_sub(line.width());
        if room > 10 && !meta.title.is_empty() {
            let gap = if why.is_empty() { "" } else { " · " };
            line.extend([Span::styled(gap, look::FAINT), fit::cut(&meta.title, room - gap.width()).into()]);
        }
        line
    }
}
