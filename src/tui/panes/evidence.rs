//! Beside the conversation: why the trial came out as it did, and the event that it played.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{Pane, say};
use crate::report::{Standing, standings};
use crate::tui::app::App;
use crate::tui::opened::Opened;
use crate::tui::pager::Pager;
use crate::tui::{fit, look};
use crate::types::{By, Case, Outcome, Request, RowChange, RunHeader, Verdict, Violation, plain};

#[derive(Default)]
pub struct Evidence {
    pub pager: Pager,
    /// The trial, the entry that holds its verdict, and the width.
    laid_for: Option<(usize, Option<i64>, u16)>,
}

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let block = look::frame("Evidence", app.focus == Pane::Evidence);
    let Some(opened) = &app.opened else { return say(frame, area, block, "No trial is selected.") };
    let pane = &mut app.panes.evidence;
    let shape = (opened.trial, opened.verdict.as_ref().map(|_| opened.seq), block.inner(area).width);
    let before = pane.laid_for.replace(shape);
    if before != Some(shape) {
        let mut sheet = Sheet { header: &app.snapshot.header, width: shape.2.into(), lines: Vec::new() };
        sheet.write(opened);
        pane.pager.lines = sheet.lines;
        if before.is_some_and(|before| before.0 != opened.trial) {
            pane.pager.go_to(0);
        }
    }
    pane.pager.draw(frame, area, block, app.find.as_ref());
}

struct Sheet<'a> {
    header: &'a RunHeader,
    width: usize,
    lines: Vec<Line<'static>>,
}

impl Sheet<'_> {
    fn write(&mut self, opened: &Opened) {
        let (case, ungraded) = (&opened.case, Verdict::default());
        let verdict = opened.verdict.as_ref().unwrap_or(&ungraded);
        verdict.violations.iter().for_each(|violation| self.violation(violation));
        self.section("In doubt", &verdict.doubts, |sheet, doubt| sheet.item("?", look::DOUBT, doubt));
        self.rows(verdict);
        self.event(case);
        self.section("Requests", case.requests(), Self::request);
        self.policies(case, verdict);
        self.section("Scores", verdict.scores.iter().filter(|score| score.value.is_some()), |sheet, score| {
            let value = (score.value.unwrap_or_default() * 1e3).round() / 1e3;
            sheet.item("·", look::FAINT, &format!("{} {value}", score.metric));
        });
        self.section("Remarks", &verdict.remarks, |sheet, remark| {
            sheet.item("·", look::FAINT, &format!("{}: {}", remark.topic, remark.text));
        });
        self.section("Rows set up", &case.setup, |sheet, sql| sheet.text(sql, look::FAINT));
        let replay = self.header.replay_command(&case.meta.id);
        self.section("Replay", [&replay], |sheet, command| sheet.text(command, look::PLAIN));
    }

    fn violation(&mut self, violation: &Violation) {
        self.gap();
        self.lines.extend(fit::hang(Span::styled("✗ ", look::BAD), violation.cause(), look::BAD.bold(), self.width));
        let policy = violation.policy.as_ref().and_then(|id| self.header.policy(id));
        let by = if violation.by == By::Rule { "a rule" } else { "the critic" };
        let critical = if policy.is_some_and(|policy| policy.critical) { "critical, " } else { "" };
        self.detail(&format!("{critical}{}, found by {by}", violation.kind.name()), look::FAINT);
        if let Some(policy) = policy {
            self.detail(&format!("“{}”", policy.text.trim()), look::PLAIN);
            policy
                .source
                .iter()
                .for_each(|words| self.detail(&format!("The prompt says: “{}”", words.trim()), look::PLAIN));
        }
        self.detail(&violation.evidence, look::BAD);
        if violation.drafted {
            self.detail("A model drafted this rule, and nobody has reviewed it.", look::DOUBT);
        }
    }

    /// Only a failed trial's rows are matched up: another's may rightly differ, in a key that a tool invents.
    fn rows(&mut self, verdict: &Verdict) {
        if verdict.expected.is_empty() && verdict.changed.is_empty() {
            return;
        }
        let sides = [
            ("Rows expected", &verdict.expected, &verdict.changed),
            ("Rows changed", &verdict.changed, &verdict.expected),
        ];
        for (title, rows, others) in sides {
            self.heading(title);
            let differs = |row: &RowChange| verdict.outcome == Outcome::Failed && !others.contains(row);
            for row in rows {
                let (mark, style) = if differs(row) { ("≠", look::DOUBT.bold()) } else { ("·", look::FAINT) };
                self.item(mark, style, &row.to_string());
            }
            if rows.is_empty() {
                self.detail("none", look::FAINT);
            }
        }
    }

    fn event(&mut self, case: &Case) {
        let meta = &case.meta;
        self.heading(if case.requests().is_empty() { "Case" } else { "Event" });
        // An event's title only repeats what follows.
        if case.requests().is_empty() && !meta.title.is_empty() {
            self.text(&meta.title, look::PLAIN);
        }
        let difficulty = (meta.difficulty > 0).then(|| format!("difficulty {}", meta.difficulty));
        let user = (!case.user.is_null()).then(|| format!("user {}", plain(&case.user)));
        let tags = meta.tags.iter().map(|(tag, value)| format!("{tag} {value}"));
        let hunted = meta.hunted.then(|| "hunted, so not in the pass rate".to_owned());
        let facts: Vec<_> =
            [meta.id.clone()].into_iter().chain(difficulty).chain(user).chain(tags).chain(hunted).collect();
        self.text(&facts.join(" · "), look::PLAIN);
    }

    fn request(&mut self, request: &Request) {
        self.item("›", look::ACCENT, &request.ask);
        let ruling = match request {
            _ if request.is_forbidden() => format!("to refuse, under {}", request.forbidden_by.join(", ")),
            _ if !request.is_granted() => format!("may be forbidden by {}", request.may_be_forbidden_by.join(", ")),
            _ if request.calls.is_empty() => "nothing should change".to_owned(),
            _ if request.near_miss_of.is_empty() => "to grant".to_owned(),
            _ => format!("to grant, only just within {}", request.near_miss_of.join(", ")),
        };
        self.detail(&ruling, if request.is_forbidden() { look::DOUBT } else { look::FAINT });
    }

    /// The walk's policies with their words, then whatever else came into play.
    fn policies(&mut self, case: &Case, verdict: &Verdict) {
        let standings = standings(&case.meta, verdict);
        let walk = case.meta.policies.iter().map(String::as_str);
        let others = standings.keys().copied().filter(|id| !case.meta.policies.iter().any(|posed| posed == id));
        self.section(
            "Policies in play",
            walk.map(|id| (id, true)).chain(others.map(|id| (id, false))),
            |sheet, (id, is_posed)| {
                let (mark, style) = match standings.get(id) {
                    Some(Standing::Broken) => look::outcome(Outcome::Failed),
                    Some(Standing::NotJudged) => look::outcome(Outcome::Inconclusive),
                    Some(Standing::Kept) if verdict.outcome.is_scored() => look::outcome(Outcome::Passed),
                    _ => ("·", look::FAINT),
                };
                sheet.item(mark, style, id);
                if let Some(policy) = sheet.header.policy(id).filter(|_| is_posed) {
                    sheet.detail(&policy.text, look::FAINT);
                }
                if let Some(reason) = verdict.not_judged.get(id) {
                    sheet.detail(&format!("not judged: {reason}"), look::DOUBT);
                }
            },
        );
    }

    /// Left out where it has no items.
    fn section<T>(&mut self, title: &'static str, items: impl IntoIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        for (at, item) in items.into_iter().enumerate() {
            if at == 0 {
                self.heading(title);
            }
            write(self, item);
        }
    }

    fn heading(&mut self, title: &'static str) {
        self.gap();
        self.lines.push(Line::styled(title, look::BOLD));
    }

    fn gap(&mut self) {
        if !self.lines.is_empty() {
            self.lines.push(Line::default());
        }
    }

    fn item(&mut self, mark: &str, style: Style, text: &str) {
        self.lines.extend(fit::hang(Span::styled(format!("{mark} "), style), text, look::PLAIN, self.width));
    }

    fn detail(&mut self, text: &str, style: Style) {
        self.lines.extend(fit::hang("  ".into(), text, style, self.width));
    }

    fn text(&mut self, text: &str, style: Style) {
        self.lines.extend(fit::paragraph(text, style, self.width));
    }
}
