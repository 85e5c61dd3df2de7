//! The selected trial's conversation, with each violation under the message at fault.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Pane, say};
use crate::tui::app::App;
use crate::tui::opened::Opened;
use crate::tui::pager::Pager;
use crate::tui::snapshot::Status;
use crate::tui::{fit, look};
use crate::types::{Call, Ending, Message, Outcome, Role, RunHeader, Speaker, Violation, nested};

/// The columns for a mark and a speaker's name.
const GUTTER: usize = 9;
/// More of a violation than this is for the evidence pane.
const MAX_CALLOUT_LINES: usize = 4;

#[derive(Default)]
pub struct Conversation {
    pub pager: Pager,
    pub is_unfolded: bool,
    /// What the lines were laid out for. While it holds, only new messages are laid out.
    laid_for: Option<Shape>,
    /// Each message's first line, and then the line after the last message.
    starts: Vec<usize>,
    /// The lines of the first violation's callout.
    fault: Option<std::ops::Range<usize>>,
    /// Where the pager was put to show the fault. If it is still there, the user has not scrolled.
    placed_at: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
struct Shape {
    trial: usize,
    /// The entry that holds the verdict.
    verdict: Option<i64>,
    width: usize,
    is_unfolded: bool,
}

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let mut block = look::frame("Conversation", app.focus == Pane::Conversation);
    let Some(opened) = &app.opened else { return say(frame, area, block, "No trial is selected.") };
    let status = app.snapshot.status(opened.trial);
    if app.focus != Pane::Trials {
        let name = fit::cut(&app.snapshot.name(opened.trial), usize::from(area.width).saturating_sub(20));
        block = block.title(Line::from(format!(" {name} ")).right_aligned());
    }
    let inner = block.inner(area);
    let pane = &mut app.panes.conversation;
    pane.pager.height = inner.height.into();
    let is_new = pane.update(opened, &app.snapshot.header, status, inner.width.into());
    if let Some(search) = app.find.as_ref().filter(|_| is_new && pane.fault.is_none()) {
        pane.pager.go_to(0);
        pane.pager.find_next(search);
    }
    pane.pager.draw(frame, area, block, app.find.as_ref());
    pane.placed_at = pane.placed_at.map(|_| pane.pager.top);
}

impl Conversation {
    /// Lays out what is new, and keeps the reader's place. True if the trial is another one.
    fn update(&mut self, opened: &Opened, header: &RunHeader, status: Status, width: usize) -> bool {
        let verdict = opened.verdict.as_ref().map(|_| opened.seq);
        let shape = Shape { trial: opened.trial, verdict, width, is_unfolded: self.is_unfolded };
        let before = self.laid_for.replace(shape);
        let is_new = before.is_none_or(|before| before.trial != shape.trial);
        let is_unscrolled = is_new || self.placed_at == Some(self.pager.top);
        let reading = self.starts.partition_point(|start| *start <= self.pager.top).saturating_sub(1);
        if before != Some(shape) {
            (self.starts, self.fault) = (vec![0], None);
        }
        self.pager.lines.truncate(self.starts.last().copied().unwrap_or_default());
        for at in self.starts.len() - 1..opened.messages.len() {
            self.add_message(opened, at, header, width);
        }
        self.pager.lines.extend(closing(opened, status, width));

        self.placed_at = is_unscrolled.then_some(0);
        match &self.fault {
            Some(fault) if is_unscrolled => {
                // Mostly what led up to it, and in a tall pane a little of what came of it.
                let bottom = fault.end + self.pager.height.saturating_sub(12) / 3;
                self.pager.go_to(bottom.saturating_sub(self.pager.height).min(fault.start.saturating_sub(1)));
            }
            None if is_unscrolled => self.pager.sticks_to_end = true,
            _ if before != Some(shape) => self.pager.top = self.starts.get(reading).copied().unwrap_or_default(),
            _ => {}
        }
        is_new
    }

    fn add_message(&mut self, opened: &Opened, at: usize, header: &RunHeader, width: usize) {
        let (message, last) = (&opened.messages[at], opened.messages.len() - 1);
        let violations = opened.verdict.iter().flat_map(|verdict| &verdict.violations);
        let faults: Vec<_> = violations.filter(|violation| violation.at.min(last) == at).collect();
        let lines = &mut self.pager.lines;
        if message.starts_session() {
            lines.push(Line::styled(format!("{:─^width$}", " new session "), look::FAINT));
        } else if message.role == Speaker::User && at > 0 && self.pager.height > 20 {
            lines.push(Line::default());
        }
        let body = body(message, self.is_unfolded || !faults.is_empty(), width.saturating_sub(GUTTER));
        let (name, style) = look::speaker(message.role);
        for (row, text) in body.into_iter().enumerate() {
            let mark = match (faults.is_empty(), row) {
                (true, _) => "  ",
                (false, 0) => "✗ ",
                (false, _) => "┃ ",
            };
            let name = if row == 0 { format!("{name:7}").into() } else { Span::raw("       ").content };
            lines.push(Line::from(vec![Span::styled(mark, look::BAD.bold()), Span::styled(name, style.bold()), text]));
        }
        for violation in faults {
            let start = lines.len();
            lines.extend(callout(violation, header, width));
            self.fault.get_or_insert(start..lines.len());
        }
        self.starts.push(lines.len());
    }
}

/// One span for each line.
fn body(message: &Message, is_unfolded: bool, width: usize) -> Vec<Span<'static>> {
    let whole =
        |text: &str, style: Style| fit::wrap(text, width).into_iter().map(move |line| Span::styled(line, style));
    let foldable = |text: &str, style: Style| match is_unfolded {
        true => whole(text, style).collect(),
        false => vec![Span::styled(fit::cut(text, width), style)],
    };
    match message.role {
        Speaker::System => foldable(&format!("{} {}", arrow(is_unfolded), message.text), look::FAINT),
        Speaker::Tool => {
            foldable(&spaced(&message.text, is_unfolded), if message.failed { look::DOUBT } else { look::FAINT })
        }
        _ if message.text.trim().is_empty() && message.calls.is_empty() => vec![Span::styled("(nothing)", look::FAINT)],
        _ => {
            let text = (!message.text.trim().is_empty()).then(|| whole(&message.text, look::PLAIN));
            let calls = message.calls.iter().flat_map(|call| {
                foldable(&format!("{} {}", arrow(is_unfolded), spell(call)), look::speaker(Speaker::Tool).1)
            });
            text.into_iter().flatten().chain(calls).collect()
        }
    }
}

fn arrow(is_unfolded: bool) -> char {
    if is_unfolded { '▾' } else { '▸' }
}

/// `renew_loan(loan_id: 101)`
fn spell(call: &Call) -> String {
    let Some(args) = call.args.as_object() else { return call.to_string() };
    let args: Vec<_> = args.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    format!("{}({})", call.tool, args.join(", "))
}

/// An unfolded result that is a list gets a line for each item.
fn spaced(result: &str, is_unfolded: bool) -> String {
    match is_unfolded.then(|| nested(result)).flatten() {
        Some(serde_json::Value::Array(items)) if items.len() > 1 => {
            format!("[{}]", items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",\n "))
        }
        _ => result.to_owned(),
    }
}

fn callout(violation: &Violation, header: &RunHeader, width: usize) -> Vec<Line<'static>> {
    let width = width.saturating_sub(GUTTER);
    let policy = violation.policy.as_ref().and_then(|id| header.policy(id));
    let heading = match policy {
        Some(policy) => format!("breaks {}: {}", policy.id, policy.text),
        None => violation.cause().to_owned(),
    };
    let parts = [(heading.as_str(), look::BAD.bold()), (&violation.evidence, look::BAD)];
    let lines = parts.into_iter().filter(|(text, _)| !text.is_empty()).flat_map(|(text, style)| {
        let mut lines = fit::wrap(&crate::text::clip(text, width * MAX_CALLOUT_LINES * 2), width);
        if lines.len() > MAX_CALLOUT_LINES {
            let rest = lines.split_off(MAX_CALLOUT_LINES - 1).join(" ");
            lines.push(fit::cut(&(rest + " …"), width));
        }
        lines.into_iter().map(move |line| Span::styled(line, style))
    });
    lines.map(|text| Line::from(vec![Span::styled(format!("{:GUTTER$}", "┃"), look::BAD.bold()), text])).collect()
}

/// Whom the conversation waits for, or how it came out.
fn closing(opened: &Opened, status: Status, width: usize) -> Vec<Line<'static>> {
    let style = look::status(status).style;
    let words = match status {
        Status::Queued => "· not started yet".to_owned(),
        Status::Waiting(Role::Critic) => "● being judged…".to_owned(),
        Status::Waiting(role) => format!("● waiting for the {}…", role.name()),
        Status::Done(Outcome::Cancelled) => "- the run stopped before this trial had a verdict".to_owned(),
        Status::Done(_) => look::status(status).content.into_owned(),
    };
    let ending = match &opened.ending {
        Some(Ending::StepLimit) => Some("It reached the step limit."),
        Some(Ending::ByTool) => Some("A tool ended it."),
        Some(Ending::UserFailed(cause) | Ending::Broken(cause)) => Some(cause.as_str()),
        Some(Ending::Finished | Ending::Recorded) | None => None,
    };
    let doubts = opened.verdict.iter().flat_map(|verdict| &verdict.doubts).map(String::as_str);
    let ending = ending.filter(|ending| !doubts.clone().any(|doubt| doubt.contains(ending)));
    let asides = ending.into_iter().chain(doubts).flat_map(|aside| fit::hang("  ".into(), aside, look::DOUBT, width));
    fit::paragraph(&words, style.bold(), width).into_iter().chain(asides).collect()
}
