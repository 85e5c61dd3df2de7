//! The three top lines: what is being run and its cost, its progress and its pass rate, and the tabs.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::drawing::Bar;
use crate::report::{self, Counts};
use crate::text::count;
use crate::tui::pane::{Pane, Target, Targets};
use crate::tui::snapshot::Snapshot;
use crate::tui::state::State;
use crate::tui::theme::Mark;
use crate::tui::{fit, theme};
use crate::types::{Budget, Outcome};

const BRAND: &str = "redtape ";
const GAP: usize = 2;
/// From this width up, the pass rate is spelt out.
const ROOMY_WIDTH: usize = 110;
/// With less room than this, there is no progress bar.
const MIN_BAR_WIDTH: usize = 4;
const MAX_BAR_WIDTH: usize = 40;
const MAX_TAB_GAP: usize = 3;

pub fn draw(frame: &mut Frame, area: Rect, state: &State, targets: &mut Targets) {
    let [first, second, third] = Layout::vertical([Constraint::Length(1); 3]).horizontal_margin(1).areas(area);
    let width = usize::from(first.width);

    let cost = Line::from(cost_text(&state.snapshot));
    frame.render_widget(title_line(&state.snapshot, width.saturating_sub(cost.width() + GAP)), first);
    frame.render_widget(cost.right_aligned(), first);

    let pass_rate = pass_rate_line(&state.snapshot, width >= ROOMY_WIDTH);
    frame.render_widget(progress_line(state, width.saturating_sub(pass_rate.width() + GAP + 1)), second);
    frame.render_widget(pass_rate.right_aligned(), second);

    draw_tabs_and_counts(frame, third, state, targets);
}

fn title_line(snapshot: &Snapshot, width: usize) -> Line<'static> {
    let room = width.saturating_sub(BRAND.len());
    let title = Span::styled(fit::cut(&report::run_title(&snapshot.header), room), theme::BOLD);
    let settings = parts_that_fit(&report::settings_line(&snapshot.header), room.saturating_sub(title.width() + GAP));
    Line::from(vec![Span::styled(BRAND, theme::BAD.bold()), title, Span::styled(format!("  {settings}"), theme::FAINT)])
}

/// As many of the text's parts as fit, where dots separate them, and at least the start of the first.
fn parts_that_fit(mut text: &str, width: usize) -> String {
    while text.width() > width
        && let Some((without_last, _)) = text.rsplit_once(" · ")
    {
        text = without_last;
    }
    fit::cut(text, width)
}

/// What has been used, with the budget beside the measure that it limits.
fn cost_text(snapshot: &Snapshot) -> String {
    let used = snapshot.progress.spent.total();
    let budget = snapshot.header.settings.budget;
    let mut parts = Vec::new();
    if let Some(Budget::Calls(limit)) = budget {
        parts.push(format!("{} of {limit} calls", used.calls));
    }
    let tokens = fit::amount(used.tokens_in.saturating_add(used.tokens_out));
    if let Some(Budget::Tokens(limit)) = budget {
        parts.push(format!("{tokens} of {} tokens", fit::amount(limit)));
    } else {
        parts.push(format!("{tokens} tokens"));
    }
    if let Some(Budget::Dollars(limit)) = budget {
        parts.push(format!("{} of {}", money(used.dollars.unwrap_or_default()), money(limit)));
    } else if let Some(dollars) = used.dollars {
        parts.push(money(dollars));
    }
    parts.join(" · ")
}

fn money(dollars: f64) -> String {
    if dollars > 0.0 && dollars < 0.01 { format!("${dollars:.4}") } else { format!("${dollars:.2}") }
}

fn phase(state: &State) -> Mark {
    let snapshot = &state.snapshot;
    if snapshot.is_running() && state.is_paused() {
        Mark::new("PAUSED", theme::WARNING)
    } else if snapshot.is_running() {
        Mark::new("RUNNING", theme::ACCENT)
    } else if snapshot.is_behind {
        Mark::new("READING", theme::FAINT)
    } else if snapshot.unfinished() > 0 {
        Mark::new("STOPPED", theme::WARNING)
    } else {
        Mark::new("DONE", theme::PLAIN)
    }
}

fn progress_line(state: &State, width: usize) -> Line<'static> {
    let finished = state.snapshot.finished();
    let planned = state.snapshot.progress.planned;
    let phase = phase(state);
    let badge = Span::styled(format!(" {} ", phase.text), phase.style.reversed().bold());
    let counter = Span::raw(format!("{finished}/{planned}"));
    let time = Span::styled(time_text(state), theme::FAINT);
    // The bar has a space on each side.
    let bar_width = width.saturating_sub(badge.width() + counter.width() + time.width() + 2).min(MAX_BAR_WIDTH);

    let mut line = Line::from(badge);
    if bar_width >= MIN_BAR_WIDTH {
        let bar = Bar::new(finished as f64 / planned.max(1) as f64, bar_width);
        line.push_span(Span::styled(format!(" {}", bar.filled), theme::ACCENT));
        line.push_span(Span::styled(bar.empty + " ", theme::FAINT));
    } else {
        line.push_span(" ");
    }
    line.extend([counter, time]);
    line
}

/// The time that a live run has left or, until that can be estimated, the time watched.
fn time_text(state: &State) -> String {
    if !state.snapshot.is_running() {
        return String::new();
    }
    match state.pace.time_left(state.snapshot.unfinished()) {
        Some(left) => format!(" ~{} left", fit::duration(left)),
        None => format!(" {}", fit::duration(state.pace.watched)),
    }
}

fn pass_rate_line(snapshot: &Snapshot, is_roomy: bool) -> Line<'static> {
    let rate = &snapshot.totals.rate;
    let Some(share) = rate.estimate() else {
        return Line::styled(if snapshot.is_running() { "no pass rate yet" } else { "no pass rate" }, theme::FAINT);
    };
    let interval = report::percent_range(share.interval());
    let mut detail = if is_roomy {
        format!(" of {} (95% interval {interval})", count(rate.scored, "scored trial"))
    } else {
        format!(" of {} ({interval})", rate.scored)
    };
    let policies = snapshot.header.policies.len();
    let tested = snapshot.totals.causes[..policies].iter().filter(|policy| policy.is_tested()).count();
    if let Some(coverage) = report::policies_tested(tested, policies) {
        detail += &if is_roomy { format!(" · {coverage}") } else { format!(" · {tested}/{policies} policies") };
    }
    Line::from(vec![Span::raw("pass "), Span::styled(report::percent(share.value), theme::BOLD), Span::raw(detail)])
}

/// Draws the tabs, and on their right the count of each outcome in the longest form that fits.
fn draw_tabs_and_counts(frame: &mut Frame, area: Rect, state: &State, targets: &mut Targets) {
    let counts = &state.snapshot.totals.counts;
    let long_counts = counts_line(counts, long_count);
    let short_counts = counts_line(counts, short_count);
    let labels: Vec<_> = (1..).zip(Pane::TABS).map(|(number, tab)| tab_label(number, tab, state.focus)).collect();
    let labels_width: usize = labels.iter().map(Line::width).sum();
    let spare = usize::from(area.width).saturating_sub(labels_width + short_counts.width());
    let gap = (spare / Pane::TABS.len()).clamp(1, MAX_TAB_GAP);

    let mut rest = area;
    for (tab, label) in Pane::TABS.into_iter().zip(labels) {
        let width = ((label.width() + gap) as u16).min(rest.width);
        targets.add(Rect { width, ..rest }, Target::Tab(tab));
        frame.render_widget(label, rest);
        rest.x += width;
        rest.width -= width;
    }
    if let Some(line) = [long_counts, short_counts].into_iter().find(|line| line.width() <= rest.width.into()) {
        frame.render_widget(line.right_aligned(), rest);
    }
}

fn tab_label(number: usize, tab: Pane, focus: Pane) -> Line<'static> {
    let style = if tab == focus.tab() { theme::ACCENT.bold().underlined() } else { theme::PLAIN };
    Line::from(vec![Span::styled(format!("{number} "), theme::FAINT), Span::styled(format!("{tab:?}"), style)])
}

/// The count of each outcome that some finished trial had.
fn counts_line(counts: &Counts, count_text: fn(Outcome, usize) -> String) -> Line<'static> {
    let mut line = Line::default();
    for outcome in counts.outcomes().filter(|outcome| *outcome != Outcome::Cancelled) {
        line.push_span(Span::styled(count_text(outcome, counts.of(outcome)), theme::outcome_mark(outcome).style));
    }
    line
}

fn long_count(outcome: Outcome, trials: usize) -> String {
    format!("  {} {trials} {}", theme::outcome_mark(outcome).text, outcome.name())
}

fn short_count(outcome: Outcome, trials: usize) -> String {
    format!(" {}{}", theme::outcome_mark(outcome).text, fit::amount(trials as u64))
}
