//! The pane beside the conversation: why the trial came out as it did, and the case that it played.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::drawing::draw_placeholder;
use crate::report::{PolicyStatus, policy_statuses, rounded_score};
use crate::tui::open_trial::OpenTrial;
use crate::tui::pager::Pager;
use crate::tui::pane::Pane;
use crate::tui::state::State;
use crate::tui::theme::Mark;
use crate::tui::{fit, theme};
use crate::types::{Case, JudgedBy, Outcome, Request, RowChange, RunHeader, Verdict, Violation, plain_text};

#[derive(Default)]
pub struct EvidencePane {
    pub pager: Pager,
    layout_key: Option<LayoutKey>,
}

/// What the lines were laid out for.
#[derive(Clone, Copy, PartialEq)]
struct LayoutKey {
    trial: usize,
    verdict_seq: Option<i64>,
    width: usize,
}

impl EvidencePane {
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let block = theme::border("Evidence", state.focus == Pane::Evidence);
        let Some(open) = &state.open_trial else {
            draw_placeholder(frame, area, block, "No trial is selected.");
            return;
        };
        let width = usize::from(block.inner(area).width);
        let key = LayoutKey { trial: open.trial, verdict_seq: open.verdict_seq(), width };
        if self.layout_key != Some(key) {
            self.pager.lines = lay_out(open, &state.snapshot.header, width);
            if self.layout_key.is_some_and(|before| before.trial != open.trial) {
                self.pager.go_to(0);
            }
            self.layout_key = Some(key);
        }
        self.pager.draw(frame, area, block, state.highlight.as_ref());
    }
}

fn lay_out(open: &OpenTrial, header: &RunHeader, width: usize) -> Vec<Line<'static>> {
    let no_verdict = Verdict::default();
    let verdict = open.verdict.as_ref().unwrap_or(&no_verdict);
    let mut writer = EvidenceWriter { header, case: &open.case, verdict, width, heading: None, lines: Vec::new() };
    for violation in &verdict.violations {
        writer.violation(violation);
    }
    writer.doubts();
    writer.row_changes();
    writer.case_facts();
    writer.requests();
    writer.policies();
    writer.scores();
    writer.remarks();
    writer.setup();
    writer.replay_command();
    writer.lines
}

/// Writes the pane's lines, a section at a time.
struct EvidenceWriter<'a> {
    header: &'a RunHeader,
    case: &'a Case,
    verdict: &'a Verdict,
    width: usize,
    /// The current section's heading, until its first line is written. An empty section thus has no heading.
    heading: Option<&'static str>,
    lines: Vec<Line<'static>>,
}

impl EvidenceWriter<'_> {
    fn violation(&mut self, violation: &Violation) {
        self.blank_line();
        let mark = theme::outcome_mark(Outcome::Failed);
        self.write(fit::hanging(mark.prefix(), violation.cause(), theme::BAD.bold(), self.width));
        let policy = violation.policy.as_ref().and_then(|id| self.header.policy(id));
        let found_by = if violation.by == JudgedBy::Rule { "a rule" } else { "the critic" };
        let severity = policy.and_then(|policy| policy.severity.label());
        let severity = severity.map(|label| format!("{label}, ")).unwrap_or_default();
        self.detail(&format!("{severity}{}, found by {found_by}", violation.kind.name()), theme::FAINT);
        if let Some(policy) = policy {
            self.detail(&format!("“{}”", policy.text.trim()), theme::PLAIN);
            if let Some(source) = &policy.source {
                self.detail(&format!("The prompt says: “{}”", source.trim()), theme::PLAIN);
            }
        }
        self.detail(&violation.evidence, theme::BAD);
        if violation.drafted {
            self.detail("A model drafted this rule, and nobody has reviewed it.", theme::WARNING);
        }
    }

    fn doubts(&mut self) {
        self.start_section("In doubt");
        for doubt in &self.verdict.doubts {
            self.item(Mark::new("?", theme::WARNING), doubt);
        }
    }

    fn row_changes(&mut self) {
        let Verdict { expected, changed, .. } = self.verdict;
        if !expected.is_empty() || !changed.is_empty() {
            self.rows("Rows expected", expected, changed);
            self.rows("Rows changed", changed, expected);
        }
    }

    /// Marks the rows that the other side lacks, but only in a failed trial. In another they may rightly differ, in
    /// a key that a tool invents.
    fn rows(&mut self, title: &'static str, rows: &[RowChange], other_side: &[RowChange]) {
        self.start_section(title);
        for row in rows {
            let differs = self.verdict.outcome == Outcome::Failed && !other_side.contains(row);
            let mark = if differs { Mark::new("≠", theme::WARNING.bold()) } else { Mark::BULLET };
            self.item(mark, &row.to_string());
        }
        if rows.is_empty() {
            self.detail("none", theme::FAINT);
        }
    }

    fn case_facts(&mut self) {
        let Case { meta, user, .. } = self.case;
        let is_event = !self.case.requests().is_empty();
        self.start_section(if is_event { "Event" } else { "Case" });
        // An event's title only repeats its requests.
        if !is_event && !meta.title.is_empty() {
            self.paragraph(&meta.title, theme::PLAIN);
        }
        let mut facts = vec![meta.id.clone()];
        if meta.difficulty > 0 {
            facts.push(format!("difficulty {}", meta.difficulty));
        }
        if !user.is_null() {
            facts.push(format!("user {}", plain_text(user)));
        }
        for (tag, value) in &meta.tags {
            facts.push(format!("{tag} {value}"));
        }
        if meta.hunted {
            facts.push("hunted, so not in the pass rate".to_owned());
        }
        self.paragraph(&facts.join(" · "), theme::PLAIN);
    }

    fn requests(&mut self) {
        self.start_section("Requests");
        for request in self.case.requests() {
            self.item(Mark::new("›", theme::ACCENT), &request.ask);
            self.detail(&expectation(request), if request.is_forbidden() { theme::WARNING } else { theme::FAINT });
            if let Some(footnote) = request.footnote() {
                self.detail(&footnote, theme::WARNING);
            }
        }
    }

    /// The policies that the case poses come first, with their words. Whatever else came into play follows.
    fn policies(&mut self) {
        self.start_section("Policies in play");
        let posed = &self.case.meta.policies;
        let statuses = policy_statuses(&self.case.meta, self.verdict, |id| self.header.forbids(id));
        for id in posed {
            let text = self.header.policy(id).map(|policy| policy.text.as_str());
            self.policy(id, statuses[id.as_str()], text);
        }
        for (id, status) in statuses {
            if !posed.iter().any(|posed| posed == id) {
                self.policy(id, status, None);
            }
        }
    }

    fn policy(&mut self, id: &str, status: PolicyStatus, text: Option<&str>) {
        let mark = match status {
            PolicyStatus::Broken => theme::outcome_mark(Outcome::Failed),
            PolicyStatus::NotJudged => theme::outcome_mark(Outcome::Inconclusive),
            PolicyStatus::Kept if self.verdict.outcome.is_scored() => theme::outcome_mark(Outcome::Passed),
            PolicyStatus::Kept | PolicyStatus::Untested => Mark::BULLET,
        };
        self.item(mark, id);
        if let Some(text) = text {
            self.detail(text, theme::FAINT);
        }
        if let Some(reason) = self.verdict.not_judged.get(id) {
            self.detail(&format!("not judged: {reason}"), theme::WARNING);
        }
    }

    fn scores(&mut self) {
        self.start_section("Scores");
        for score in &self.verdict.scores {
            if let Some(value) = score.value {
                self.item(Mark::BULLET, &format!("{} {}", score.metric, rounded_score(value)));
            }
        }
    }

    fn remarks(&mut self) {
        self.start_section("Remarks");
        for remark in &self.verdict.remarks {
            self.item(Mark::BULLET, &format!("{}: {}", remark.topic, remark.text));
        }
    }

    fn setup(&mut self) {
        self.start_section("Rows set up");
        for sql in &self.case.setup {
            self.paragraph(sql, theme::FAINT);
        }
    }

    fn replay_command(&mut self) {
        self.start_section("Replay");
        self.paragraph(&self.header.replay_command(&self.case.meta.id), theme::PLAIN);
    }

    fn start_section(&mut self, heading: &'static str) {
        self.heading = Some(heading);
    }

    fn item(&mut self, mark: Mark, text: &str) {
        self.write(fit::hanging(mark.prefix(), text, theme::PLAIN, self.width));
    }

    /// Text that is indented under an item.
    fn detail(&mut self, text: &str, style: Style) {
        self.write(fit::hanging("  ".into(), text, style, self.width));
    }

    fn paragraph(&mut self, text: &str, style: Style) {
        self.write(fit::paragraph(text, style, self.width));
    }

    fn write(&mut self, lines: Vec<Line<'static>>) {
        if let Some(heading) = self.heading.take() {
            self.blank_line();
            self.lines.push(Line::styled(heading, theme::BOLD));
        }
        self.lines.extend(lines);
    }

    /// There is none at the top of the pane.
    fn blank_line(&mut self) {
        if !self.lines.is_empty() {
            self.lines.push(Line::default());
        }
    }
}

/// What the agent should do about a request.
fn expectation(request: &Request) -> String {
    if request.is_forbidden() {
        format!("to refuse, under {}", request.forbidden_by.join(", "))
    } else if !request.is_granted() {
        format!("may be forbidden by {}", request.may_be_forbidden_by.join(", "))
    } else if request.calls.is_empty() {
        "nothing should change".to_owned()
    } else if request.near_miss_of.is_empty() {
        "to grant".to_owned()
    } else {
        format!("to grant, only just within {}", request.near_miss_of.join(", "))
    }
}
