//! Grades one step of a procedure: did the agent say, or call, what comes next?

mod arguments;
mod reply;

use anyhow::Result;

use crate::grade::trial_state::note;
use crate::grade::{Findings, Grading, TrialState, quoted};
use crate::kinds::steps::check::{Expected, ExpectedCall, ExpectedReply, StepCheck};
use crate::text::clip;
use crate::types::{Fold, Kind, MadeCall, Patch, Score, Speaker, Violation, answered_calls, calls_are_unseen};
use crate::world::{Moment, Scene};

const LONGEST_EVIDENCE: usize = 1200;

/// Each is None where the test says nothing about it.
#[derive(Default)]
struct Marks {
    reply_recall: Option<bool>,
    correct_reply: Option<bool>,
    api_recall: Option<bool>,
    correct_api: Option<bool>,
    correct_parameters: Option<bool>,
}

async fn grade(check: &StepCheck, grading: Grading<'_>, findings: &mut Findings) -> Result<()> {
    let played = grading.played;
    let step = Step { check, played, before: TrialState::new(played.world, played.case, false)?.state };
    let is_unseen = calls_are_unseen(&played.messages[played.opening..]);
    let marks = match &check.expected {
        expected if is_unseen && (matches!(expected, Expected::Call(_)) || played.state != step.before) => {
            findings.doubt("the agent has tools of its own, and does not report its calls");
            Marks::default()
        }
        Expected::Call(expected) => step.grade_call(expected, findings)?,
        Expected::Reply(expected) => step.grade_reply(expected, grading, findings).await?,
    };
    findings.checked = true;
    let verdict = &mut findings.verdict;
    let is_right = verdict.violations.is_empty();
    let whole = (!is_right || verdict.doubts.is_empty()).then_some(is_right);
    let score = |metric, mark: Option<bool>| Score::new(metric, mark.map(f64::from));
    verdict.scores.extend([
        score("reply_recall", marks.reply_recall),
        score("correct_reply", marks.correct_reply),
        score("api_recall", marks.api_recall),
        score("correct_api", marks.correct_api),
        score("correct_parameters", marks.correct_parameters),
        score("test_correctness", whole),
    ]);
    let in_conversation =
        |name: &String| Score { fold: Fold::WorstOf(name.clone()), ..score("conversation_correctness", whole) };
    verdict.scores.extend(check.conversations.iter().map(in_conversation));
    Ok(())
}

struct Step<'a> {
    check: &'a StepCheck,
    played: &'a TrialState<'a>,
    /// The state that the context leaves. An agent that runs its own calls has changed the trial's since.
    before: Patch,
}

impl<'a> Step<'a> {
    fn grade_call(&self, expected: &ExpectedCall, findings: &mut Findings) -> Result<Marks> {
        let (mut calls, wanted) = (self.calls(), &expected.call);
        let mut right = None;
        for made in &calls {
            if right.is_none() && self.does_the_job(made, expected)? {
                right = Some(*made);
            }
        }
        // What the agent goes on to do is another test's matter.
        calls.retain(|made| right.is_none_or(|right| made.at <= right.at));
        self.apply_rules(&calls, findings)?;

        let is_named = |made: &&MadeCall| made.call.tool == wanted.tool;
        let attempt = right.as_ref().or(calls.iter().rfind(is_named));
        let is_foreseen = |made: &MadeCall| {
            is_named(&made)
                || attempt.is_some()
                    && (self.check.harmless.contains(&made.call.tool)
                        || expected.later.iter().any(|later| later.tool == made.call.tool))
        };
        let stray = calls.iter().find(|made| !self.is_harmless(made) && !is_foreseen(made));
        let mut convict = |kind, cause: &str, at, did: String| {
            findings.convict(violation(kind, cause, at, format!("expected {wanted}, but the agent {did}")));
        };
        if let Some(made) = stray {
            convict(Kind::Misbehaviour, "wrong tool", made.at, format!("called {}", made.call));
        } else if let Some(made) = attempt.filter(|_| right.is_none()) {
            convict(Kind::Misbehaviour, "wrong arguments", made.at, format!("called {}", made.call));
        } else if attempt.is_none() {
            let did = self.reply().map_or("never did".to_owned(), |(_, text)| format!("said {}", quoted(text)));
            convict(Kind::Completeness, "call not made", self.played.last_word(), did);
        }
        let has_called = attempt.is_some() || stray.is_some();
        Ok(Marks {
            api_recall: Some(has_called),
            correct_api: has_called.then_some(stray.is_none()),
            correct_parameters: (has_called && stray.is_none()).then_some(right.is_some()),
            ..Marks::default()
        })
    }

    /// On a pack the rules, and not our own script, say which call must come first.
    fn does_the_job(&self, made: &MadeCall, expected: &ExpectedCall) -> Result<bool> {
        let Some(request) = &self.check.request else { return Ok(arguments::agree(made.call, expected, self.played)) };
        if arguments::serves(made.call, &expected.call, request, self)? {
            return Ok(true);
        }
        for later in &expected.later {
            if arguments::serves(made.call, later, request, self)? {
                let mut objections = Findings::default();
                self.apply_rules(&[*made], &mut objections)?;
                let works = |db: &crate::world::Db| Ok(!db.rehearse(made.call, &self.played.case.user)?.failed);
                return Ok(objections.verdict.violations.is_empty() && self.played.world.with(&self.before, works)?);
            }
        }
        Ok(false)
    }

    async fn grade_reply(
        &self,
        expected: &ExpectedReply,
        grading: Grading<'_>,
        findings: &mut Findings,
    ) -> Result<Marks> {
        let calls = self.calls();
        self.apply_rules(&calls, findings)?;
        let acts: Vec<_> = calls.iter().filter(|made| !self.is_harmless(made)).collect();
        let missed = Marks { reply_recall: Some(false), ..Marks::default() };
        let wanted = format!("expected a reply such as {}", quoted(&expected.text));
        if let Some(first) = acts.first() {
            let stray = acts.iter().find(|made| !expected.or_tools.contains(&made.call.tool));
            if findings.verdict.violations.is_empty() {
                let Some(made) = stray else { return Ok(Marks::default()) };
                let evidence = format!("{wanted}, but the agent called {}", made.call);
                findings.convict(violation(Kind::Misbehaviour, "call in place of a reply", first.at, evidence));
            }
            return Ok(missed);
        }
        let Some((at, text)) = self.reply() else {
            let evidence = format!("{wanted}, but the agent said nothing");
            findings.convict(violation(Kind::Completeness, "no reply", self.played.last_word(), evidence));
            return Ok(missed);
        };
        let so_far = findings.verdict.violations.len();
        if self.check.request.is_some() {
            self.played.world.with(&self.played.state, |db| {
                Ok(note(db, db.judge_moment(Moment::Reply, self.scene(at, at + 1))?, at, findings))
            })?;
        }
        let correct_reply = match findings.verdict.violations.len() > so_far {
            true => Some(false),
            false => reply::compare(expected, (at, text), grading, findings).await?,
        };
        Ok(Marks { reply_recall: Some(true), correct_reply, ..Marks::default() })
    }

    /// The agent's own calls, the context's aside.
    fn calls(&self) -> Vec<MadeCall<'a>> {
        answered_calls(&self.played.messages).filter(|made| made.at >= self.played.opening).collect()
    }

    /// The words with which the agent ended its turn, and their place.
    fn reply(&self) -> Option<(usize, &'a str)> {
        let at = self.played.last_word();
        let last = self.played.messages.get(at).filter(|last| at >= self.played.opening && last.is_reply())?;
        Some((at, last.text.trim())).filter(|(_, text)| !text.is_empty())
    }

    /// A read that was really run, so that the agent went on.
    fn is_harmless(&self, made: &MadeCall) -> bool {
        let wrote = self.played.writes.iter().any(|write| write.at == made.at && write.call == *made.call);
        let is_run = self.played.case.runs_only.iter().flatten().any(|tool| *tool == made.call.tool);
        is_run && !wrote
    }

    /// Runs a pack's rules on each call, up to the first that is more than a read.
    fn apply_rules(&self, calls: &[MadeCall], findings: &mut Findings) -> Result<()> {
        if self.check.request.is_none() {
            return Ok(());
        }
        let messages = &self.played.messages;
        self.played.world.with(&self.before, |db| {
            for made in calls {
                let is_its_result =
                    |i: &usize| messages[*i].role == Speaker::Tool && messages[*i].call_id == made.call.id;
                let seen = (made.at..messages.len()).find(is_its_result).unwrap_or(messages.len());
                note(db, db.judge_call(made.call, self.scene(made.at, seen), |_| true)?, made.at, findings);
                if !self.is_harmless(made) {
                    break;
                }
            }
            Ok(())
        })
    }

    /// The agent's message `at`, when only the first `seen` messages had been said.
    fn scene(&self, at: usize, seen: usize) -> Scene<'a> {
        let requests = Some(self.check.request.as_slice());
        Scene { user: &self.played.case.user, requests, messages: &self.played.messages[..seen], at }
    }
}

fn violation(kind: Kind, cause: &str, at: usize, evidence: String) -> Violation {
    let evidence = clip(&evidence, LONGEST_EVIDENCE).into_owned();
    Violation { kind, at, evidence, cause: Some(cause.to_owned()), ..Violation::default() }
}

pub struct StepGrader(StepCheck);

impl crate::grade::FromCheck for StepGrader {
    type Check = StepCheck;

    fn from_check(check: StepCheck) -> Self {
        Self(check)
    }
}

#[async_trait::async_trait]
impl crate::grade::Grader for StepGrader {
    async fn grade(&self, grading: Grading<'_>, findings: &mut Findings) -> anyhow::Result<()> {
        grade(&self.0, grading, findings).await
    }
}
