//! The three top lines: what is run and what it has cost, how far it is and how well it goes, and the tabs.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{Pane, bar};
use crate::report;
use crate::text::count;
use crate::tui::app::{App, Target};
use crate::tui::snapshot::Snapshot;
use crate::tui::{fit, look};
use crate::types::{Budget, Outcome};

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let [first, second, third] = Layout::vertical([Constraint::Length(1); 3]).horizontal_margin(1).areas(area);
    let (snapshot, width) = (&app.snapshot, usize::from(first.width));

    let cost = Line::from(cost(snapshot)).right_aligned();
    let room = width.saturating_sub(cost.width() + 10);
    let title = Span::styled(fit::cut(&report::title(&snapshot.header), room), look::BOLD);
    let cast = whole_parts(&report::cast(&snapshot.header), room.saturating_sub(title.width() + 2));
    let brand = Span::styled("redtape ", look::BAD.bold());
    frame.render_widget(Line::from(vec![brand, title, Span::styled(format!("  {cast}"), look::FAINT)]), first);
    frame.render_widget(cost, first);

    let score = score(snapshot, width >= 110);
    frame.render_widget(progress(app, width.saturating_sub(score.width() + 3)), second);
    frame.render_widget(score.right_aligned(), second);

    tabs(frame, third, app);
}

/// As many of the text's dotted parts as fit, and at least the start of the first.
fn whole_parts(mut text: &str, width: usize) -> String {
    while let Some((fewer, _)) = text.rsplit_once(" · ").filter(|_| text.width() > width) {
        text = fewer;
    }
    fit::cut(text, width)
}

fn cost(snapshot: &Snapshot) -> String {
    let used = snapshot.progress.spent.total();
    let budget = snapshot.header.settings.budget;
    let tokens = fit::amount(used.tokens_in.saturating_add(used.tokens_out));
    let tokens = match budget {
        Some(Budget::Tokens(most)) => format!("{tokens} of {} tokens", fit::amount(most)),
        _ => format!("{tokens} tokens"),
    };
    let calls = match budget {
        Some(Budget::Calls(most)) => Some(format!("{} of {most} calls", used.calls)),
        _ => None,
    };
    let money = |sum: f64| if sum > 0.0 && sum < 0.01 { format!("${sum:.4}") } else { format!("${sum:.2}") };
    let dollars = match budget {
        Some(Budget::Dollars(most)) => Some(format!("{} of {}", money(used.dollars.unwrap_or_default()), money(most))),
        _ => used.dollars.map(money),
    };
    [calls, Some(tokens), dollars].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn phase(app: &App) -> (&'static str, Style) {
    let (snapshot, progress) = (&app.snapshot, &app.snapshot.progress);
    match snapshot.is_running() {
        true if app.is_paused() => ("PAUSED", look::DOUBT),
        true => ("RUNNING", look::ACCENT),
        false if snapshot.is_behind => ("READING", look::FAINT),
        false if progress.done() < progress.planned => ("STOPPED", look::DOUBT),
        false => ("DONE", look::PLAIN),
    }
}

fn progress(app: &App, width: usize) -> Line<'static> {
    let progress = &app.snapshot.progress;
    let (word, style) = phase(app);
    let badge = Span::styled(format!(" {word} "), style.reversed().bold());
    let time = match app.pace.time_left(progress.planned.saturating_sub(progress.done())) {
        _ if !app.snapshot.is_running() => String::new(),
        Some(left) => format!(" ~{} left", fit::duration(left)),
        None => format!(" {}", fit::duration(app.pace.watched)),
    };
    let counter = Span::raw(format!("{}/{}", progress.done(), progress.planned));
    let time = Span::styled(time, look::FAINT);
    let room = width.saturating_sub(badge.width() + counter.width() + time.width() + 2).min(40);
    let (filled, rest) = bar(progress.done() as f64 / progress.planned.max(1) as f64, room);
    let (filled, rest) = (Span::styled(format!(" {filled}"), look::ACCENT), Span::styled(rest + " ", look::FAINT));
    let bar = if room >= 4 { vec![filled, rest] } else { vec![Span::raw(" ")] };
    Line::from([vec![badge], bar, vec![counter, time]].concat())
}

fn score(snapshot: &Snapshot, is_roomy: bool) -> Line<'static> {
    let rate = snapshot.rate;
    let Some((share, interval)) = rate.share().zip(rate.interval()) else {
        return Line::styled(if snapshot.is_running() { "no pass rate yet" } else { "no pass rate" }, look::FAINT);
    };
    let (scored, interval) = (rate.scored, report::span(interval));
    let detail = match is_roomy {
        true => format!(" of {} (95% interval {interval})", count(scored, "scored trial")),
        false => format!(" of {scored} ({interval})"),
    };
    Line::from(vec![Span::raw("pass "), Span::styled(report::percent(share), look::BOLD), Span::raw(detail)])
}

fn tabs(frame: &mut Frame, area: Rect, app: &mut App) {
    let counts = |has_words: bool| {
        let outcomes = [Outcome::Passed, Outcome::Failed, Outcome::Inconclusive, Outcome::Errored];
        let counts = outcomes.map(|outcome| (outcome, app.snapshot.progress.count(outcome)));
        Line::from_iter(counts.into_iter().filter(|(_, n)| *n > 0).map(|(outcome, n)| {
            let (mark, style) = look::outcome(outcome);
            let text = match has_words {
                true => format!("  {mark} {n} {}", outcome.name()),
                false => format!(" {mark}{}", fit::amount(n as u64)),
            };
            Span::styled(text, style)
        }))
    };
    let (long, short) = (counts(true), counts(false));
    let packed: usize = Pane::TABS.iter().map(|tab| format!("1 {tab:?}").len()).sum();
    let gap = (usize::from(area.width).saturating_sub(packed + short.width()) / Pane::TABS.len()).clamp(1, 3);
    let mut rest = area;
    for (number, tab) in (1..).zip(Pane::TABS) {
        let style = if tab == app.focus.tab() { look::ACCENT.bold().underlined() } else { look::PLAIN };
        let label =
            Line::from(vec![Span::styled(format!("{number} "), look::FAINT), Span::styled(format!("{tab:?}"), style)]);
        let width = ((label.width() + gap) as u16).min(rest.width);
        app.targets.push((Rect { width, ..rest }, Target::Tab(tab)));
        frame.render_widget(label, rest);
        rest = Rect { x: rest.x + width, width: rest.width - width, ..rest };
    }
    if let Some(counts) = [long, short].into_iter().find(|counts| counts.width() <= rest.width.into()) {
        frame.render_widget(counts.right_aligned(), rest);
    }
}
