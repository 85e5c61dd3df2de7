//! The bottom line: the keys that matter at the moment, a notice, or the search that is being typed.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use crate::text::terminal_safe;
use crate::tui::pane::Pane;
use crate::tui::state::{Dialog, State};
use crate::tui::{fit, theme};

/// A footer wider than this has room for longer words about `q`.
const ROOMY_WIDTH: usize = 100;
const GAP: &str = "  ";

/// A key, and what it does.
#[derive(Clone, Copy)]
struct Hint {
    key: &'static str,
    action: &'static str,
}

const fn hint(key: &'static str, action: &'static str) -> Hint {
    Hint { key, action }
}

const BACK: Hint = hint("esc", "back");
const HELP: Hint = hint("?", "help");
const MOVE: Hint = hint("j/k", "move");
const NEXT_FAILURE: Hint = hint("n", "next failure");
const NEXT_PANE: Hint = hint("tab", "next pane");
const OPEN: Hint = hint("enter", "open");
const SCROLL: Hint = hint("j/k", "scroll");
const SEARCH: Hint = hint("/", "search");

/// `is_unfolded` is whether the conversation's calls are.
pub fn draw(frame: &mut Frame, area: Rect, state: &State, is_unfolded: bool) {
    let area = area.inner(Margin::new(1, 0));
    let notice = state.notice.as_ref().map(|notice| Span::styled(fit::cut(notice, area.width.into()), theme::WARNING));
    if let Some(Dialog::Search(typed)) = &state.dialog {
        draw_search(frame, area, typed, notice);
    } else if let Some(notice) = notice {
        frame.render_widget(notice, area);
    } else {
        draw_hints(frame, area, state, is_unfolded);
    }
}

fn draw_search(frame: &mut Frame, area: Rect, typed: &str, notice: Option<Span<'static>>) {
    let width = usize::from(area.width);
    let input = Line::from(vec![Span::styled("/", theme::ACCENT.bold()), Span::raw(terminal_safe(typed))]);
    let cursor_column = input.width().min(width.saturating_sub(1));
    let right_side = match notice {
        Some(notice) => Line::from(notice),
        None => hint_line(&[hint("enter", "keep"), hint("esc", "clear")]),
    };
    if cursor_column + right_side.width() < width {
        frame.render_widget(right_side.right_aligned(), area);
    }
    frame.render_widget(input, area);
    frame.set_cursor_position((area.x + cursor_column as u16, area.y));
}

fn draw_hints(frame: &mut Frame, area: Rect, state: &State, is_unfolded: bool) {
    let width = usize::from(area.width);
    let how_to_leave = how_to_leave(state, width > ROOMY_WIDTH);
    let mut hints = hints(state, is_unfolded);
    while !hints.is_empty() && hint_line(&hints).width() + GAP.len() + how_to_leave.width() > width {
        hints.pop();
    }
    frame.render_widget(hint_line(&hints), area);
    frame.render_widget(how_to_leave.right_aligned(), area);
}

/// Says what `q` does. Once the user's own run has ended, this is what tells them so.
fn how_to_leave(state: &State, is_roomy: bool) -> Line<'static> {
    let snapshot = &state.snapshot;
    if state.dialog.is_some() {
        return hint_line(&[hint("esc", "close")]);
    }
    if state.pause.is_none() {
        return hint_line(&[HELP, hint("q", "leave")]);
    }
    if snapshot.is_running() || snapshot.is_behind {
        return hint_line(&[HELP, hint("q", if is_roomy { "stop (it can be resumed)" } else { "stop" })]);
    }
    if !state.is_following && !is_roomy {
        return hint_line(&[HELP, hint("q", "leave and print the summary")]);
    }
    let ended = if snapshot.unfinished() > 0 { "stopped" } else { "is done" };
    let mut line = hint_line(&[HELP]);
    line.push_span(GAP);
    line.push_span(Span::styled(format!(" The run {ended}. q leaves and prints the summary "), theme::SELECTED.bold()));
    line
}

/// The most useful come first, since the last are dropped where there is no room.
fn hints(state: &State, is_unfolded: bool) -> Vec<Hint> {
    match &state.dialog {
        Some(Dialog::Filter(_)) => return vec![MOVE, hint("enter", "choose")],
        Some(Dialog::Shrink(_)) if state.is_shrinking() => return vec![SCROLL, hint("x", "stop shrinking")],
        Some(_) => return vec![SCROLL],
        None => {}
    }
    let is_running = state.snapshot.is_running();
    let mut hints = Vec::new();
    if state.is_shrinking() {
        hints.push(hint("s", "shrinking…"));
    }
    if state.focus == Pane::Trials && !state.filter.labels(&state.snapshot).is_empty() {
        hints.push(hint("esc", "all trials"));
    }
    if matches!(state.focus, Pane::Conversation | Pane::Evidence | Pane::Log) && state.highlight.is_some() {
        hints.push(hint("enter", "next match"));
    }
    if is_running && state.pause.is_some() {
        hints.push(hint("p", if state.is_paused() { "resume" } else { "pause" }));
    }
    hints.extend(pane_hints(state.focus, is_unfolded));
    let shows_trial = matches!(state.focus, Pane::Trials | Pane::Conversation | Pane::Evidence);
    if shows_trial && !state.is_shrinking() && state.selected_failure().is_some() {
        hints.push(hint("s", "shrink"));
    }
    if is_running && !state.is_following {
        hints.push(hint("F", "follow"));
    }
    hints
}

fn pane_hints(pane: Pane, is_unfolded: bool) -> Vec<Hint> {
    let fold = hint("space", if is_unfolded { "fold" } else { "unfold" });
    match pane {
        Pane::Trials => vec![NEXT_FAILURE, OPEN, MOVE, SEARCH, hint("f", "filter"), fold],
        Pane::Conversation => vec![BACK, hint("→", "evidence"), fold, NEXT_FAILURE, SCROLL, SEARCH],
        Pane::Evidence => vec![BACK, hint("←", "conversation"), SCROLL, NEXT_FAILURE, SEARCH],
        Pane::Policies => vec![hint("enter", "its trials"), MOVE, NEXT_PANE],
        Pane::Graph => vec![hint("j/k", "other trial"), NEXT_FAILURE, OPEN, NEXT_PANE],
        Pane::Difficulty => vec![NEXT_PANE],
        Pane::Log => vec![SCROLL, SEARCH, NEXT_PANE],
    }
}

fn hint_line(hints: &[Hint]) -> Line<'static> {
    let mut line = Line::default();
    for (index, Hint { key, action }) in hints.iter().enumerate() {
        let gap = if index > 0 { GAP } else { "" };
        line.push_span(Span::styled(format!("{gap}{key}"), theme::ACCENT.bold()));
        line.push_span(Span::styled(format!(" {action}"), theme::FAINT));
    }
    line
}
