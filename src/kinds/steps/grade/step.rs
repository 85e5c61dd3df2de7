//! What the agent did at one step, as the grading of a call and of a reply both need it.

use anyhow::Result;

use crate::grade::{Grade, TrialState, record_rule_findings};
use crate::kinds::steps::check::StepCheck;
use crate::text::truncate;
use crate::types::{MadeCall, Patch, Speaker, Violation, ViolationKind, calls_with_results};
use crate::world::{RuleContext, RuleTiming};

const MAX_EVIDENCE_LENGTH: usize = 1200;

/// A step's part in each metric. Each is None where the step says nothing about it.
#[derive(Default)]
pub struct Marks {
    pub reply_recall: Option<bool>,
    pub correct_reply: Option<bool>,
    pub api_recall: Option<bool>,
    pub correct_api: Option<bool>,
    pub correct_parameters: Option<bool>,
}

/// A step's check beside the trial that was played for it.
pub struct PlayedStep<'a> {
    pub check: &'a StepCheck,
    pub played: &'a TrialState<'a>,
    /// The state that the case's context leaves. An agent that runs its own calls has changed the trial's since.
    pub state_before: Patch,
}

/// The words with which the agent ended its turn.
#[derive(Clone, Copy)]
pub struct Reply<'a> {
    pub at: usize,
    pub text: &'a str,
}

impl<'a> PlayedStep<'a> {
    pub fn new(check: &'a StepCheck, played: &'a TrialState<'a>) -> Result<Self> {
        let after_context = TrialState::new(played.world, played.case, false)?;
        Ok(Self { check, played, state_before: after_context.state })
    }

    /// The agent's own calls, without those of the context.
    pub fn calls(&self) -> Vec<MadeCall<'a>> {
        calls_with_results(&self.played.messages).filter(|made| made.at >= self.played.opening).collect()
    }

    pub fn reply(&self) -> Option<Reply<'a>> {
        let at = self.played.last_agent_message();
        let message = self.played.messages.get(at)?;
        let text = message.text.trim();
        if at < self.played.opening || !message.is_reply() || text.is_empty() {
            return None;
        }
        Some(Reply { at, text })
    }

    /// Whether a call only read, and was really run, so that the agent went on.
    pub fn is_harmless(&self, made: &MadeCall) -> bool {
        let wrote = self.played.writes.iter().any(|write| write.at == made.at && write.call == *made.call);
        let was_run = self.played.case.runs_only.as_ref().is_some_and(|tools| tools.contains(&made.call.tool));
        was_run && !wrote
    }

    /// On a pack, runs its rules on each call, up to the first that is more than a read.
    pub fn apply_call_rules(&self, calls: &[MadeCall], grade: &mut Grade) -> Result<()> {
        if self.check.request.is_none() {
            return Ok(());
        }
        let world = self.played.world;
        world.with(&self.state_before, |db| {
            for made in calls {
                let findings =
                    db.run_rules_on_call(made.call, self.scene(made.at, self.result_index(made)), |_| true)?;
                record_rule_findings(&world.pack, findings, made.at, grade);
                if !self.is_harmless(made) {
                    break;
                }
            }
            Ok(())
        })
    }

    /// On a pack, runs its rules on a reply.
    pub fn apply_reply_rules(&self, reply: Reply, grade: &mut Grade) -> Result<()> {
        if self.check.request.is_none() {
            return Ok(());
        }
        let world = self.played.world;
        world.with(&self.played.state, |db| {
            let findings = db.run_rules_at(RuleTiming::Reply, self.scene(reply.at, reply.at + 1))?;
            record_rule_findings(&world.pack, findings, reply.at, grade);
            Ok(())
        })
    }

    /// The index of a call's result, or one past the last message if it has none.
    fn result_index(&self, made: &MadeCall) -> usize {
        let messages = &self.played.messages;
        let mut later = made.at..messages.len();
        let result = later.find(|&at| messages[at].role == Speaker::Tool && messages[at].call_id == made.call.id);
        result.unwrap_or(messages.len())
    }

    /// What the rules see of the agent's message `at`, when only the first `seen` messages had been sent.
    fn scene(&self, at: usize, seen: usize) -> RuleContext<'a> {
        let requests = Some(self.check.request.as_slice());
        RuleContext { user: &self.played.case.user, requests, messages: &self.played.messages[..seen], at }
    }
}

pub fn violation(kind: ViolationKind, cause: &str, at: usize, evidence: &str) -> Violation {
    let evidence = truncate(evidence, MAX_EVIDENCE_LENGTH).into_owned();
    Violation { kind, at, evidence, cause: Some(cause.to_owned()), ..Violation::default() }
}
