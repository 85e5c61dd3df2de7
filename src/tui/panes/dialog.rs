//! Draws what opens over the panes: the help, the choice of filter, and a shrink's output.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;

use super::drawing::{BORDER_COLUMNS, mark_selected};
use crate::tui::filter::OutcomeFilter;
use crate::tui::pager::Pager;
use crate::tui::pane::{Target, Targets};
use crate::tui::shrink::{Shrink, ShrinkEnd};
use crate::tui::snapshot::Snapshot;
use crate::tui::state::{Dialog, State};
use crate::tui::{fit, theme};

const HELP_WIDTH: u16 = 66;
const FILTER_WIDTH: u16 = 30;
const MAX_SHRINK_WIDTH: u16 = 110;
const MIN_SHRINK_LINES: usize = 5;
const MAX_CASE_ID_WIDTH: usize = 40;

/// Each key or symbol, and what it does or means.
const HELP: [(&str, &str); 15] = [
    ("j k ↓ ↑", "move or scroll; also PgDn, PgUp, g and G"),
    ("Tab 1-6 → ←", "change pane; → also reaches the evidence"),
    ("Enter", "open a trial, or list a policy's trials"),
    ("Esc", "go back, then clear the search and the filter"),
    ("n N", "next and previous failure"),
    ("/", "search every trial, or the text that is open"),
    ("f", "filter the trials by outcome"),
    ("Space", "fold or unfold tool calls and the prompt"),
    ("p", "pause or resume the run"),
    ("F", "follow the action again"),
    ("s", "shrink this failure; it calls the run's models"),
    ("q", "leave; a live run stops, and can be resumed"),
    ("Mouse", "click and scroll; hold Shift to select text"),
    ("d7", "in the list: an event of difficulty 7"),
    ("≠", "in the evidence: a row on one side only"),
];

/// Draws the open dialog over `body`. The search is drawn by the footer.
pub fn draw(frame: &mut Frame, body: Rect, state: &mut State, targets: &mut Targets) {
    match (&mut state.dialog, &state.shrink) {
        (Some(Dialog::Help(pager)), _) => draw_help(frame, body, pager),
        (Some(Dialog::Filter(chosen)), _) => draw_filter(frame, body, *chosen, &state.snapshot, targets),
        (Some(Dialog::Shrink(pager)), Some(shrink)) => draw_shrink(frame, body, pager, shrink),
        _ => {}
    }
}

/// Dims `body`, and clears an area in its middle for this many lines and a border.
fn make_room(frame: &mut Frame, body: Rect, width: u16, lines: usize) -> Rect {
    let height = lines.saturating_add(2).min(body.height.into()) as u16;
    let area = body.centered(Constraint::Length(width.min(body.width)), Constraint::Length(height));
    frame.buffer_mut().set_style(body, theme::FAINT.not_bold().not_reversed());
    frame.render_widget(Clear, area);
    area
}

fn draw_help(frame: &mut Frame, body: Rect, pager: &mut Pager) {
    let area = make_room(frame, body, HELP_WIDTH, HELP.len());
    pager.lines.clear();
    for (keys, meaning) in HELP {
        let keys = Span::styled(format!("{keys:14}"), theme::ACCENT.bold());
        pager.lines.push(Line::from(vec![keys, Span::raw(meaning)]));
    }
    pager.draw(frame, area, theme::border("Keys", true), None);
}

fn draw_filter(frame: &mut Frame, body: Rect, chosen: usize, snapshot: &Snapshot, targets: &mut Targets) {
    let area = make_room(frame, body, FILTER_WIDTH, OutcomeFilter::CHOICES.len());
    let block = theme::border("Show", true);
    for ((index, choice), row) in OutcomeFilter::CHOICES.into_iter().enumerate().zip(block.inner(area).rows()) {
        let trials = match choice {
            OutcomeFilter::All => snapshot.progress.planned,
            OutcomeFilter::Only(outcome) => snapshot.totals.counts.of(outcome),
            OutcomeFilter::Unfinished => snapshot.unfinished(),
        };
        frame.render_widget(format!("{:14}{trials:>12}", choice.name()), row);
        if index == chosen {
            mark_selected(frame, row);
        }
        targets.add(row, Target::FilterChoice(index));
    }
    frame.render_widget(block, area);
}

fn draw_shrink(frame: &mut Frame, body: Rect, pager: &mut Pager, shrink: &Shrink) {
    // Two columns of the panes stay in view on each side.
    let width = (body.width - 4).min(MAX_SHRINK_WIDTH);
    pager.lines = shrink_lines(shrink, usize::from(width) - BORDER_COLUMNS);
    let area = make_room(frame, body, width, pager.lines.len().max(MIN_SHRINK_LINES));
    let title = format!("Shrink {}", fit::cut(&shrink.case, MAX_CASE_ID_WIDTH));
    pager.draw(frame, area, theme::border(&title, true), None);
}

/// What the shrink has said, and then whether it has ended.
fn shrink_lines(shrink: &Shrink, width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for line in shrink.output.lines() {
        lines.extend(fit::paragraph(line, theme::PLAIN, width));
    }
    let (status, style) = match shrink.ended {
        None => ("● Shrinking… Esc hides this, and it goes on.", theme::ACCENT),
        Some(ShrinkEnd::Done) => ("Done.", theme::BOLD),
        Some(ShrinkEnd::Unfinished) => ("It did not finish.", theme::WARNING),
    };
    lines.extend(fit::paragraph(status, style, width));
    lines
}
