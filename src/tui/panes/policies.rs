//! The pane that lists how often each policy was tested and broken, the worst first.
//! Causes of failure that no policy names are listed too.

use std::cmp::Reverse;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span, Text};
use unicode_width::UnicodeWidthStr;

use super::drawing::{BORDER_COLUMNS, Bar, draw_placeholder, mark_selected};
use crate::report::percent;
use crate::text::count;
use crate::tui::pager::{draw_scrollbar, keep_in_view};
use crate::tui::pane::{Target, Targets};
use crate::tui::snapshot::Snapshot;
use crate::tui::{fit, theme};
use crate::types::{Outcome, PolicyInfo};

/// A table wider than this has a column for the category, and longer bars.
const ROOMY_WIDTH: usize = 110;
const MIN_NAME_WIDTH: usize = 6;
const CATEGORY_WIDTH: usize = 17;
const BAR_WIDTH: usize = 10;
const ROOMY_BAR_WIDTH: usize = 20;
/// The box that describes the selected row takes a third of the pane, within these limits.
const MIN_DESCRIPTION_HEIGHT: u16 = 4;
const MAX_DESCRIPTION_HEIGHT: u16 = 8;
const MAX_DESCRIPTION_TITLE_WIDTH: usize = 60;

/// A cause is known here by its index in `Aggregator::causes`. The first of those are the run's policies.
#[derive(Default)]
pub struct PoliciesPane {
    /// The cause that the user moved to. Until they do, the top row is selected, whichever that is.
    pub chosen: Option<usize>,
    /// The first row in view.
    top: usize,
    /// How many rows were in view in the last frame.
    pub height: usize,
}

impl PoliciesPane {
    pub fn selected(&self, snapshot: &Snapshot) -> Option<usize> {
        self.chosen.or_else(|| worst_first(snapshot).first().copied())
    }

    pub fn move_selection(&mut self, snapshot: &Snapshot, rows: isize) {
        let causes = worst_first(snapshot);
        let row = self.selected_row(&causes).saturating_add_signed(rows);
        self.chosen = causes.get(row).or(causes.last()).copied();
    }

    fn selected_row(&self, causes: &[usize]) -> usize {
        causes.iter().position(|cause| Some(*cause) == self.chosen).unwrap_or_default()
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, snapshot: &Snapshot, targets: &mut Targets) {
        let title = if snapshot.header.policies.is_empty() { "Causes of failure" } else { "Policies" };
        let block = theme::border(title, true);
        let causes = worst_first(snapshot);
        let selected_row = self.selected_row(&causes);
        let Some(&selected) = causes.get(selected_row) else {
            draw_placeholder(frame, area, block, "This run has no policies, and no trial has failed.");
            return;
        };
        let description_height = (area.height / 3).clamp(MIN_DESCRIPTION_HEIGHT, MAX_DESCRIPTION_HEIGHT);
        let [table, description] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(description_height)]).areas(area);
        draw_description(frame, description, snapshot, selected);

        let inner = block.inner(table);
        let counter = Line::from(format!(" {} of {} ", selected_row + 1, causes.len()));
        frame.render_widget(block.title(counter.right_aligned()), table);
        // The first row holds the names of the columns.
        self.height = usize::from(inner.height).saturating_sub(1);
        self.top = keep_in_view(self.top, selected_row, self.height, causes.len());
        let columns = Columns::new(snapshot, inner.width.into());
        frame.render_widget(columns.heading(), inner);
        for (&cause, row) in causes.iter().skip(self.top).zip(inner.rows().skip(1)) {
            frame.render_widget(columns.line(snapshot, cause), row);
            if cause == selected {
                mark_selected(frame, row);
            }
            targets.add(row, Target::Cause(cause));
        }
        draw_scrollbar(frame, table, self.top, self.height, causes.len());
    }
}

/// Orders the broken causes by their severity, their failures and their failure rate. Those never tested come last.
fn worst_first(snapshot: &Snapshot) -> Vec<usize> {
    let mut causes: Vec<usize> = (0..snapshot.totals.causes.len()).collect();
    causes.sort_by_key(|&cause| {
        let totals = &snapshot.totals.causes[cause];
        let per_mille = totals.failure_rate().map(|rate| (rate * 1000.0) as u32);
        let broken = totals.broken + totals.broken_in_hunt;
        let severity = snapshot.header.policies.get(cause).map(|policy| policy.severity).unwrap_or_default();
        (Reverse((broken > 0).then_some(severity)), Reverse(broken), Reverse(per_mille), totals.tests.posed == 0)
    });
    causes
}

/// The widths of the table's columns.
struct Columns {
    name: usize,
    /// 0 where there is no room for it.
    category: usize,
    bar: usize,
    total: usize,
}

impl Columns {
    fn new(snapshot: &Snapshot, total: usize) -> Self {
        let widest_name = snapshot.totals.causes.iter().map(|cause| cause.name.width()).max().unwrap_or_default();
        let is_roomy = total > ROOMY_WIDTH;
        Self {
            name: widest_name.clamp(MIN_NAME_WIDTH, total / 3),
            category: if is_roomy { CATEGORY_WIDTH } else { 0 },
            bar: if is_roomy { ROOMY_BAR_WIDTH } else { BAR_WIDTH },
            total,
        }
    }

    fn heading(&self) -> Line<'static> {
        let name = " ".repeat(self.name);
        let category = fit::pad("category", self.category);
        Line::styled(format!("  {name} {category}traps near tested broken  failure rate"), theme::BOLD)
    }

    fn line(&self, snapshot: &Snapshot, cause: usize) -> Line<'static> {
        let totals = &snapshot.totals.causes[cause];
        let policy = snapshot.header.policies.get(cause);
        let mark = if totals.broken > 0 && policy.is_none() {
            theme::outcome_mark(Outcome::Failed)
        } else {
            theme::failure_rate_mark(totals.failure_rate())
        };
        let [traps, near_misses] = [totals.tests.traps, totals.tests.near_misses].map(|n| count_if(totals.forbids, n));
        let tested = count_if(policy.is_some(), totals.tests.kept.scored);
        let mut line = Line::from(vec![
            mark.prefix(),
            Span::raw(fit::pad(&totals.name, self.name) + " "),
            Span::styled(fit::pad(policy.map_or("", |policy| &policy.category), self.category), theme::FAINT),
            Span::raw(format!("{traps:>5} {near_misses:>4} {tested:>6} ")),
            Span::styled(format!("{:>6}  ", totals.broken), if totals.broken > 0 { mark.style } else { theme::FAINT }),
        ]);
        if policy.is_some()
            && let Some(rate) = totals.failure_rate()
        {
            let bar = Bar::new(rate, self.bar);
            line.push_span(Span::styled(bar.filled, mark.style));
            line.push_span(Span::styled(bar.empty, theme::FAINT));
            line.push_span(Span::styled(format!(" {:>4}  ", percent(rate)), mark.style));
        }
        let caveats = fit::cut(&caveats(snapshot, cause), self.total.saturating_sub(line.width()));
        line.push_span(Span::styled(caveats, if totals.tests.not_judged > 0 { theme::WARNING } else { theme::FAINT }));
        line
    }
}

fn count_if(applies: bool, trials: usize) -> String {
    if applies { trials.to_string() } else { "-".to_owned() }
}

/// What a row's figures leave out.
fn caveats(snapshot: &Snapshot, cause: usize) -> String {
    let totals = &snapshot.totals.causes[cause];
    let mut caveats = Vec::new();
    if cause < snapshot.header.policies.len()
        && let Some(caveat) = coverage_caveat(snapshot, cause)
    {
        caveats.push(caveat);
    }
    if totals.broken_in_hunt > 0 {
        caveats.push(format!("+{} hunted", totals.broken_in_hunt));
    }
    caveats.join(", ")
}

/// Says so if a policy has not been tested, or was not always judged.
fn coverage_caveat(snapshot: &Snapshot, policy: usize) -> Option<String> {
    let totals = &snapshot.totals.causes[policy];
    if totals.tests.posed == 0 && snapshot.is_running() && snapshot.planned_policies.contains(&policy) {
        return Some("still to come".to_owned());
    }
    totals.tests.caveat(totals.forbids).filter(|_| totals.broken_in_hunt == 0 || totals.tests.not_judged > 0)
}

fn draw_description(frame: &mut Frame, area: Rect, snapshot: &Snapshot, cause: usize) {
    let block = theme::border(&fit::cut(&snapshot.totals.causes[cause].name, MAX_DESCRIPTION_TITLE_WIDTH), false);
    let lines = description_lines(snapshot, cause, usize::from(area.width).saturating_sub(BORDER_COLUMNS));
    frame.render_widget(Text::from(lines), block.inner(area));
    frame.render_widget(block, area);
}

fn description_lines(snapshot: &Snapshot, cause: usize, width: usize) -> Vec<Line<'static>> {
    let Some(policy) = snapshot.header.policies.get(cause) else {
        return fit::paragraph("A cause of failure that no policy names. Enter lists its trials.", theme::FAINT, width);
    };
    let mut lines = fit::paragraph(&policy.text, theme::PLAIN, width);
    if let Some(reason) = snapshot.why_not_judged.get(&cause) {
        lines.extend(fit::paragraph(&format!("Not judged: {reason}"), theme::WARNING, width));
    }
    lines.extend(fit::paragraph(&policy_facts(policy), theme::FAINT, width));
    lines
}

/// `eligibility · difficulty 2 · 1 rule · critical`
fn policy_facts(policy: &PolicyInfo) -> String {
    let mut facts = Vec::new();
    if !policy.category.is_empty() {
        facts.push(policy.category.clone());
    }
    facts.push(format!("difficulty {}", policy.difficulty));
    facts.push(if policy.rules > 0 { count(policy.rules, "rule") } else { "no rule, so the critic's".into() });
    facts.extend(policy.severity.label().map(str::to_owned));
    facts.join(" · ")
}
