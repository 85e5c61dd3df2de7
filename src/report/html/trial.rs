//! The values for one trial of the page: its transcript, its violations, and the facts beside them.

use anyhow::Result;
use serde::Serialize;

use crate::journal::Journal;
use crate::report::policy_status::{PolicyStatus, policy_statuses};
use crate::report::summary::Summary;
use crate::report::wording::rounded_score;
use crate::text::truncate;
use crate::types::{Case, CaseMeta, JudgedBy, Message, Request, RowChange, Speaker, TrialId, Verdict, Violation};

/// A longer conversation shows only its ends and what surrounds each violation.
const MAX_MESSAGES: usize = 300;
/// How many messages it then shows on each side of those.
const CONTEXT_MESSAGES: usize = 20;
const MAX_TEXT_CHARS: usize = 20_000;
const MAX_TITLE_CHARS: usize = 300;
/// A longer tool result or system message starts folded, behind a preview.
const MAX_UNFOLDED_BYTES: usize = 240;
const PREVIEW_CHARS: usize = 80;
const MAX_LIST_ITEMS: usize = 50;

/// The id of a trial's element.
pub fn anchor(id: TrialId) -> String {
    format!("trial-{}-{}", id.case, id.trial)
}

/// The values for `trial.html` and `transcript.html`.
#[derive(Serialize)]
pub struct TrialView<'a> {
    anchor: String,
    outcome: &'static str,
    title: String,
    case_id: &'a str,
    /// None where each case has one trial.
    trial_number: Option<u32>,
    hunted: bool,
    causes: Vec<&'a str>,
    /// The indexes of the policies in play, by which a click on a chart filters the trials.
    policy_indexes: Vec<usize>,
    messages: Vec<MessageView<'a>>,
    /// The violations of a trial that has no message to put them under.
    violations_without_message: Vec<ViolationView<'a>>,
    fact_lists: Vec<FactList>,
    replay: String,
}

impl<'a> TrialView<'a> {
    pub fn read(
        journal: &Journal,
        summary: &'a Summary,
        id: TrialId,
        meta: &'a CaseMeta,
        verdict: &'a Verdict,
    ) -> Result<Self> {
        let case = journal.case(id.case)?;
        let messages = journal.transcript(&case, &journal.trial(id)?);
        let statuses = policy_statuses(meta, verdict, |id| summary.forbids(id));
        let policies_in_play =
            statuses.into_iter().filter_map(|(id, status)| (status != PolicyStatus::Untested).then_some(id));
        let unplaced = if messages.is_empty() { verdict.violations.as_slice() } else { &[] };
        Ok(Self {
            anchor: anchor(id),
            outcome: verdict.outcome.name(),
            title: truncate(&meta.title, MAX_TITLE_CHARS).into_owned(),
            case_id: &meta.id,
            trial_number: (summary.header.settings.trials > 1).then_some(id.trial),
            hunted: meta.hunted,
            causes: verdict.causes(),
            policy_indexes: policies_in_play.filter_map(|policy| summary.policy_index(policy)).collect(),
            messages: message_views(summary, &messages, verdict),
            violations_without_message: unplaced
                .iter()
                .map(|violation| ViolationView::new(summary, violation))
                .collect(),
            fact_lists: fact_lists(&case, verdict),
            replay: summary.header.replay_command(&meta.id),
        })
    }
}

#[derive(Serialize)]
struct MessageView<'a> {
    /// How many messages are left out just before this one.
    skipped_before: usize,
    starts_session: bool,
    index: usize,
    role: &'static str,
    body: MessageBody,
    calls: Vec<String>,
    violations: Vec<ViolationView<'a>>,
    remarks: Vec<RemarkView<'a>>,
}

fn message_views<'a>(summary: &'a Summary, messages: &[Message], verdict: &'a Verdict) -> Vec<MessageView<'a>> {
    let last = messages.len().saturating_sub(1);
    let mut views = Vec::new();
    let mut skipped = 0;
    for (index, message) in messages.iter().enumerate() {
        if messages.len() > MAX_MESSAGES && !is_near_end_or_violation(index, last, verdict) {
            skipped += 1;
            continue;
        }
        // A violation that points past the end goes under the last message.
        let violations = verdict.violations.iter().filter(|violation| violation.at.min(last) == index);
        let remarks = verdict.remarks.iter().filter(|remark| remark.at == Some(index));
        views.push(MessageView {
            skipped_before: skipped,
            starts_session: message.starts_session(),
            index,
            role: if message.role == Speaker::Assistant { "agent" } else { message.role.name() },
            body: MessageBody::new(message, &summary.header.prompt),
            calls: message.calls.iter().map(|call| shortened(&call.to_string())).collect(),
            violations: violations.map(|violation| ViolationView::new(summary, violation)).collect(),
            remarks: remarks.map(|remark| RemarkView { topic: &remark.topic, text: shortened(&remark.text) }).collect(),
        });
        skipped = 0;
    }
    views
}

fn is_near_end_or_violation(index: usize, last: usize, verdict: &Verdict) -> bool {
    let mut shown_around = verdict.violations.iter().map(|violation| violation.at).chain([0, last]);
    shown_around.any(|at| at.abs_diff(index) <= CONTEXT_MESSAGES)
}

/// How a message's text is shown.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum MessageBody {
    /// The run's system prompt, which the page holds once, at its end.
    Prompt,
    Folded {
        preview: String,
        text: String,
    },
    Text {
        text: String,
    },
    /// The message has no text, but it has calls.
    OnlyCalls,
    Empty,
}

impl MessageBody {
    fn new(message: &Message, prompt: &str) -> Self {
        let text = &message.text;
        match message.role {
            Speaker::System if text == prompt => Self::Prompt,
            Speaker::System | Speaker::Tool if text.len() > MAX_UNFOLDED_BYTES => {
                Self::Folded { preview: truncate(text, PREVIEW_CHARS).into_owned(), text: shortened(text) }
            }
            _ if !text.is_empty() => Self::Text { text: shortened(text) },
            _ if message.calls.is_empty() => Self::Empty,
            _ => Self::OnlyCalls,
        }
    }
}

#[derive(Serialize)]
struct RemarkView<'a> {
    topic: &'a str,
    text: String,
}

#[derive(Serialize)]
struct ViolationView<'a> {
    cause: &'a str,
    kind: &'static str,
    found_by: &'static str,
    /// The sentence of the prompt that is at stake.
    sentence: Option<&'a str>,
    evidence: String,
}

impl<'a> ViolationView<'a> {
    fn new(summary: &'a Summary, violation: &'a Violation) -> Self {
        let policy = violation.policy.as_ref().and_then(|id| summary.policy(id));
        let found_by = match violation.by {
            JudgedBy::Critic => "the critic",
            JudgedBy::Rule if violation.drafted => "a drafted rule that nobody has reviewed",
            JudgedBy::Rule => "a rule",
        };
        Self {
            cause: violation.cause(),
            kind: violation.kind.name(),
            found_by,
            sentence: policy.map(|policy| policy.sentence()),
            evidence: shortened(&violation.evidence),
        }
    }
}

/// A list beside the transcript, about the case or its grading.
#[derive(Serialize)]
struct FactList {
    title: &'static str,
    facts: Vec<String>,
    left_out: usize,
}

impl FactList {
    fn new(title: &'static str, facts: Vec<String>) -> Self {
        Self {
            title,
            left_out: facts.len().saturating_sub(MAX_LIST_ITEMS),
            facts: facts.iter().take(MAX_LIST_ITEMS).map(|fact| shortened(fact)).collect(),
        }
    }
}

fn fact_lists(case: &Case, verdict: &Verdict) -> Vec<FactList> {
    let not_judged = verdict.not_judged.iter().map(|(what, why)| format!("{what}: {why}"));
    let general_remarks = verdict.remarks.iter().filter(|remark| remark.at.is_none());
    let mut lists = vec![
        FactList::new("Doubts", verdict.doubts.clone()),
        FactList::new("Requests", case.requests().iter().map(request_line).collect()),
        FactList::new("Rows expected", row_lines(&verdict.expected, &verdict.changed)),
        FactList::new("Rows changed", row_lines(&verdict.changed, &verdict.expected)),
        FactList::new("Not judged", not_judged.collect()),
        FactList::new("Remarks", general_remarks.map(|remark| format!("{}: {}", remark.topic, remark.text)).collect()),
        FactList::new("Scores", score_lines(verdict)),
        FactList::new("Case", case_lines(&case.meta)),
    ];
    lists.retain(|list| !list.facts.is_empty());
    lists
}

/// What the user asks for, and what the agent should do about it.
fn request_line(request: &Request) -> String {
    let line = if request.is_granted() {
        format!("{} → grant", request.ask)
    } else if request.forbidden_by.is_empty() {
        format!("{} → for the critic to say", request.ask)
    } else {
        format!("{} → refuse ({})", request.ask, request.forbidden_by.join(", "))
    };
    request.footnote().map(|footnote| format!("{line}; {footnote}")).unwrap_or(line)
}

/// One side of the expected and the changed rows. An empty side says so, unless both are empty.
fn row_lines(rows: &[RowChange], other_side: &[RowChange]) -> Vec<String> {
    if rows.is_empty() && !other_side.is_empty() {
        return vec!["none".to_owned()];
    }
    rows.iter().map(RowChange::to_string).collect()
}

fn score_lines(verdict: &Verdict) -> Vec<String> {
    let mut lines = Vec::new();
    for score in &verdict.scores {
        let Some(value) = score.value else { continue };
        let tags: String = score.tags.values().map(|tag| format!(", {tag}")).collect();
        lines.push(format!("{}{tags}: {}", score.metric, rounded_score(value)));
    }
    lines
}

fn case_lines(meta: &CaseMeta) -> Vec<String> {
    let mut lines = Vec::new();
    if !meta.policies.is_empty() {
        lines.push(format!("policies: {}", meta.policies.join(", ")));
    }
    if meta.difficulty > 0 {
        lines.push(format!("difficulty: {}", meta.difficulty));
    }
    for (tag, value) in &meta.tags {
        lines.push(format!("{tag}: {value}"));
    }
    lines
}

fn shortened(text: &str) -> String {
    truncate(text, MAX_TEXT_CHARS).into_owned()
}
