//! The pane with the selected trial's conversation. Each violation is shown under the message at fault.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use serde_json::Value;

use super::drawing::draw_placeholder;
use crate::text::truncate;
use crate::tui::open_trial::OpenTrial;
use crate::tui::pager::Pager;
use crate::tui::pane::Pane;
use crate::tui::snapshot::{Snapshot, TrialStatus};
use crate::tui::state::State;
use crate::tui::{fit, theme};
use crate::types::{Call, Ending, Message, Outcome, Role, RunHeader, Speaker, Violation, parse_nested_json};

/// The columns for a speaker's name.
const NAME_WIDTH: usize = 7;
/// The columns before a message's text: a mark, a space and the name.
const GUTTER: usize = 2 + NAME_WIDTH;
/// More of a violation than this is left to the evidence pane.
const MAX_VIOLATION_LINES: usize = 4;
/// A pane taller than this has room for a blank line before each of the user's messages.
const ROOMY_HEIGHT: usize = 20;
/// In a pane taller than this, a third of the extra rows show what came after a violation.
const CONTEXT_HEIGHT: usize = 12;
/// The columns of the top border that the trial's name may not use.
const TITLE_WIDTH: usize = 20;

#[derive(Default)]
pub struct ConversationPane {
    pub pager: Pager,
    /// Whether tool calls, their results and the prompt are shown in full.
    pub is_unfolded: bool,
    /// While this stays the same, only new messages are laid out.
    layout_key: Option<LayoutKey>,
    /// Each message's first line, and then the line after the last message.
    message_starts: Vec<usize>,
    /// The lines that describe the first violation.
    first_violation: Option<Range<usize>>,
    /// The top line that the pane chose. If the pager is still there, the user has not scrolled.
    automatic_top: Option<usize>,
}

/// What the lines were laid out for.
#[derive(Clone, Copy, PartialEq)]
struct LayoutKey {
    trial: usize,
    verdict_seq: Option<i64>,
    width: usize,
    is_unfolded: bool,
}

impl ConversationPane {
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let mut block = theme::border("Conversation", state.focus == Pane::Conversation);
        let Some(open) = &state.open_trial else {
            draw_placeholder(frame, area, block, "No trial is selected.");
            return;
        };
        if state.focus != Pane::Trials {
            let name = fit::cut(&state.snapshot.name(open.trial), usize::from(area.width).saturating_sub(TITLE_WIDTH));
            block = block.title(Line::from(format!(" {name} ")).right_aligned());
        }
        let inner = block.inner(area);
        self.pager.height = inner.height.into();

        let is_other_trial = self.layout_key.is_none_or(|key| key.trial != open.trial);
        let is_automatic = is_other_trial || self.automatic_top == Some(self.pager.top);
        self.lay_out(open, &state.snapshot, inner.width.into(), is_automatic);
        if let Some(pattern) = &state.highlight
            && is_other_trial
            && self.first_violation.is_none()
        {
            self.pager.go_to(0);
            self.pager.find_next(pattern);
        }
        self.pager.draw(frame, area, block, state.highlight.as_ref());
        self.automatic_top = is_automatic.then_some(self.pager.top);
    }

    /// Lays out what is new. It then scrolls if `is_automatic`, and otherwise keeps the reader's place.
    fn lay_out(&mut self, open: &OpenTrial, snapshot: &Snapshot, width: usize, is_automatic: bool) {
        let key =
            LayoutKey { trial: open.trial, verdict_seq: open.verdict_seq(), width, is_unfolded: self.is_unfolded };
        let is_outdated = self.layout_key != Some(key);
        let top_message = self.message_starts.partition_point(|start| *start <= self.pager.top).saturating_sub(1);
        if is_outdated {
            self.layout_key = Some(key);
            self.message_starts = vec![0];
            self.first_violation = None;
        }
        // This drops the closing lines, which change as the trial goes on.
        self.pager.lines.truncate(self.message_starts.last().copied().unwrap_or_default());
        for index in self.message_starts.len() - 1..open.messages.len() {
            self.add_message(open, index, &snapshot.header, width);
        }
        self.pager.lines.extend(closing_lines(open, snapshot.status(open.trial), width));

        if is_automatic {
            self.scroll_to_violation_or_end();
        } else if is_outdated {
            self.pager.top = self.message_starts.get(top_message).copied().unwrap_or_default();
        }
    }

    /// A violation is put near the bottom, so that most of the pane shows what led up to it.
    fn scroll_to_violation_or_end(&mut self) {
        let Some(violation) = &self.first_violation else {
            self.pager.sticks_to_end = true;
            return;
        };
        let bottom = violation.end + self.pager.height.saturating_sub(CONTEXT_HEIGHT) / 3;
        let line_above = violation.start.saturating_sub(1);
        self.pager.go_to(bottom.saturating_sub(self.pager.height).min(line_above));
    }

    fn add_message(&mut self, open: &OpenTrial, index: usize, header: &RunHeader, width: usize) {
        let message = &open.messages[index];
        let violations = violations_at(open, index);
        let is_at_fault = !violations.is_empty();
        let text_width = width.saturating_sub(GUTTER);
        let lines = &mut self.pager.lines;
        if message.starts_session() {
            lines.push(Line::styled(format!("{:─^width$}", " new session "), theme::FAINT));
        } else if message.role == Speaker::User && index > 0 && self.pager.height > ROOMY_HEIGHT {
            lines.push(Line::default());
        }
        let format = MessageFormat { is_unfolded: self.is_unfolded || is_at_fault, width: text_width };
        lines.extend(with_gutter(format.rows(message), message.role, is_at_fault));
        for violation in violations {
            let start = lines.len();
            lines.extend(violation_lines(violation, header, text_width));
            self.first_violation.get_or_insert(start..lines.len());
        }
        self.message_starts.push(lines.len());
    }
}

/// The violations to show under a message. One that points past the end goes under the last message.
fn violations_at(open: &OpenTrial, index: usize) -> Vec<&Violation> {
    let Some(verdict) = &open.verdict else { return Vec::new() };
    let last = open.messages.len() - 1;
    verdict.violations.iter().filter(|violation| violation.at.min(last) == index).collect()
}

/// Puts the speaker's name before a message's first row, and a mark before each row if the message is at fault.
fn with_gutter(rows: Vec<Span<'static>>, speaker: Speaker, is_at_fault: bool) -> Vec<Line<'static>> {
    let speaker = theme::speaker_mark(speaker);
    let mut lines = Vec::new();
    for row in rows {
        let is_first = lines.is_empty();
        let mark = if !is_at_fault {
            "  "
        } else if is_first {
            "✗ "
        } else {
            "┃ "
        };
        let name = if is_first { speaker.text } else { "" };
        let name = Span::styled(format!("{name:NAME_WIDTH$}"), speaker.style.bold());
        lines.push(Line::from(vec![Span::styled(mark, theme::BAD.bold()), name, row]));
    }
    lines
}

/// How a message's text is broken into rows.
struct MessageFormat {
    is_unfolded: bool,
    width: usize,
}

impl MessageFormat {
    fn rows(&self, message: &Message) -> Vec<Span<'static>> {
        match message.role {
            Speaker::System => self.foldable(&self.with_arrow(&message.text), theme::FAINT),
            Speaker::Tool => {
                let style = if message.failed { theme::WARNING } else { theme::FAINT };
                self.foldable(&self.tool_result(&message.text), style)
            }
            Speaker::User | Speaker::Assistant => self.words_and_calls(message),
        }
    }

    fn words_and_calls(&self, message: &Message) -> Vec<Span<'static>> {
        let has_words = !message.text.trim().is_empty();
        if !has_words && message.calls.is_empty() {
            return vec![Span::styled("(nothing)", theme::FAINT)];
        }
        let mut rows = if has_words { self.wrapped(&message.text, theme::PLAIN) } else { Vec::new() };
        for call in &message.calls {
            rows.extend(self.foldable(&self.with_arrow(&call_text(call)), theme::TOOL));
        }
        rows
    }

    fn wrapped(&self, text: &str, style: Style) -> Vec<Span<'static>> {
        fit::wrap(text, self.width).into_iter().map(|row| Span::styled(row, style)).collect()
    }

    /// Folded text is cut to one row.
    fn foldable(&self, text: &str, style: Style) -> Vec<Span<'static>> {
        if self.is_unfolded { self.wrapped(text, style) } else { vec![Span::styled(fit::cut(text, self.width), style)] }
    }

    fn with_arrow(&self, text: &str) -> String {
        let arrow = if self.is_unfolded { '▾' } else { '▸' };
        format!("{arrow} {text}")
    }

    /// An unfolded result that is a JSON list gets a line for each item.
    fn tool_result(&self, result: &str) -> String {
        if self.is_unfolded
            && let Some(Value::Array(items)) = parse_nested_json(result)
            && items.len() > 1
        {
            let items: Vec<_> = items.iter().map(Value::to_string).collect();
            return format!("[{}]", items.join(",\n "));
        }
        result.to_owned()
    }
}

/// `renew_loan(loan_id: 101)`
fn call_text(call: &Call) -> String {
    let Some(args) = call.args.as_object() else { return call.to_string() };
    let args: Vec<_> = args.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    format!("{}({})", call.tool, args.join(", "))
}

/// What was broken, and then the evidence.
fn violation_lines(violation: &Violation, header: &RunHeader, text_width: usize) -> Vec<Line<'static>> {
    let heading = match violation.policy.as_ref().and_then(|id| header.policy(id)) {
        Some(policy) => format!("breaks {}: {}", policy.id, policy.text),
        None => violation.cause().to_owned(),
    };
    let gutter = Span::styled(format!("{:GUTTER$}", "┃"), theme::BAD.bold());
    let mut lines = Vec::new();
    for (text, style) in [(&heading, theme::BAD.bold()), (&violation.evidence, theme::BAD)] {
        for row in first_rows(text, text_width) {
            lines.push(Line::from(vec![gutter.clone(), Span::styled(row, style)]));
        }
    }
    lines
}

/// `text` in at most `MAX_VIOLATION_LINES` rows, and in none if it is empty.
fn first_rows(text: &str, width: usize) -> Vec<String> {
    if text.is_empty() {
        return Vec::new();
    }
    // Twice what can be shown is enough to tell that there is more.
    let mut rows = fit::wrap(&truncate(text, width * MAX_VIOLATION_LINES * 2), width);
    if rows.len() > MAX_VIOLATION_LINES {
        let rest = rows.split_off(MAX_VIOLATION_LINES - 1).join(" ");
        rows.push(fit::cut(&(rest + " …"), width));
    }
    rows
}

/// Whom the conversation is waiting for, or how it came out.
fn closing_lines(open: &OpenTrial, status: TrialStatus, width: usize) -> Vec<Line<'static>> {
    let label = theme::status_label(status);
    let words = match status {
        TrialStatus::Queued => "· not started yet".to_owned(),
        TrialStatus::WaitingFor(Role::Critic) => "● being judged…".to_owned(),
        TrialStatus::WaitingFor(role) => format!("● waiting for the {}…", role.name()),
        TrialStatus::Done(Outcome::Cancelled) => "- the run stopped before this trial had a verdict".to_owned(),
        TrialStatus::Done(_) => label.content.into_owned(),
    };
    let mut lines = fit::paragraph(&words, label.style.bold(), width);
    let doubts = open.verdict.as_ref().map(|verdict| verdict.doubts.as_slice()).unwrap_or_default();
    if let Some(ending) = open.ending.as_ref().and_then(unusual_ending)
        && !doubts.iter().any(|doubt| doubt.contains(ending))
    {
        lines.extend(fit::hanging("  ".into(), ending, theme::WARNING, width));
    }
    for doubt in doubts {
        lines.extend(fit::hanging("  ".into(), doubt, theme::WARNING, width));
    }
    lines
}

fn unusual_ending(ending: &Ending) -> Option<&str> {
    match ending {
        Ending::StepLimit => Some("It reached the step limit."),
        Ending::Outdated => Some("The real clock had moved past an edge of this case."),
        Ending::ByTool => Some("A tool ended it."),
        Ending::UserFailed(cause) | Ending::Broken(cause) => Some(cause),
        Ending::Finished | Ending::Recorded => None,
    }
}
