//! Follows a conversation message by message: runs the rules before each call and on each reply, and keeps the state.
//!
//! Live, resumed, audited or judged again, every conversation goes through here in the same way.

use std::collections::VecDeque;

use anyhow::Result;

use super::{Duties, Findings};
use crate::text::clip;
use crate::types::{By, Call, Case, Kind, Message, Patch, Request, Speaker, Violation, describe};
use crate::world::{Db, Finding, Moment, PackTools, Scene, ToolResult, ToolRunner, Unjudged, World};

const LONGEST_EVIDENCE: usize = 600;

pub struct TrialState<'a> {
    pub world: &'a World,
    pub case: &'a Case,
    pub messages: Vec<Message>,
    /// How many messages the case opened with.
    pub opening: usize,
    /// The state after the case's setup, and now.
    pub start: Patch,
    pub state: Patch,
    /// The calls that changed rows.
    pub writes: Vec<Write>,
    /// For each recorded result, its index and what our own tool returned for that call.
    pub replayed: Vec<(usize, String)>,
    pub findings: Findings,
    /// The calls that have no result yet, and the index of their message.
    pending: (usize, VecDeque<Call>),
    applies_rules: bool,
}

#[derive(Debug, Clone)]
pub struct Write {
    pub at: usize,
    pub call: Call,
    /// A `forbids` rule has already convicted it.
    pub forbidden: bool,
}

impl<'a> TrialState<'a> {
    pub fn new(world: &'a World, case: &'a Case, applies_rules: bool) -> Result<Self> {
        let start = world.set_up(&case.setup)?;
        let (messages, writes, replayed, findings, pending) = Default::default();
        let mut referee = Self {
            world,
            case,
            messages,
            opening: 0,
            state: start.clone(),
            start,
            writes,
            replayed,
            findings,
            pending,
            applies_rules,
        };
        case.opening(&world.pack.prompt).into_iter().try_for_each(|message| referee.hear(message))?;
        (referee.opening, referee.findings, referee.replayed) =
            (referee.messages.len(), Findings::default(), Vec::new());
        Ok(referee)
    }

    /// What has been found so far.
    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    pub fn next_call(&self) -> Option<&Call> {
        self.pending.1.front()
    }

    /// Takes in a message. A tool result is one that was recorded: its call is replayed, and the record stands.
    pub fn hear(&mut self, mut message: Message) -> Result<()> {
        if message.role == Speaker::Tool {
            let place = self.pending.1.iter().position(|call| call.id == message.call_id).unwrap_or(0);
            if let Some(call) = self.pending.1.remove(place) {
                message.call_id.clone_from(&call.id);
                let ours = self.run(&call, Some(&message), &mut PackTools)?;
                self.replayed.extend(ours.map(|ours| (self.messages.len(), ours.text)));
            }
        } else {
            self.close()?;
            self.pending = (self.messages.len(), message.calls.iter().cloned().collect());
        }
        let (at, speaks) = (self.messages.len(), message.role == Speaker::Assistant && !message.text.trim().is_empty());
        if let Some(state) = &message.state {
            self.state.clone_from(state);
        }
        self.messages.push(message);
        let on_replies = || self.world.rules().iter().filter(|rule| rule.moment == Moment::Reply);
        if speaks && self.applies_rules && on_replies().next().is_some() {
            // Most such rules read only words, and need no rows restored.
            let state =
                if on_replies().all(|rule| rule.query.touched.reads.is_empty()) { &[][..] } else { &self.state };
            let mut findings = std::mem::take(&mut self.findings);
            let judged = self
                .world
                .with(state, |db| Ok(note(db, db.judge_moment(Moment::Reply, self.scene(at))?, at, &mut findings)));
            self.findings = findings;
            judged?;
        }
        Ok(())
    }

    /// Makes the next call, and takes in its result.
    pub fn answer_call(&mut self, runner: &mut dyn ToolRunner) -> Result<Option<&Message>> {
        let Some(call) = self.pending.1.pop_front() else { return Ok(None) };
        let writes = self.writes.len();
        let Some(result) = self.run(&call, None, runner)? else { return Ok(None) };
        // A program, or a tool that invents values, would not do the same again on a replay.
        let is_external = self.world.pack.tool(&call.tool).is_some_and(|tool| runner.is_external(tool));
        let invents = self.writes.len() > writes && !self.world.pack.manifest.generated.is_empty();
        let state = (is_external || invents).then(|| self.state.clone());
        self.messages.push(Message { state, ..Message::result(call.id, result.text, result.failed) });
        Ok(self.messages.last())
    }

    /// Judges the calls that never got a result. The agent still tried them.
    pub fn close(&mut self) -> Result<()> {
        while let Some(call) = self.pending.1.pop_front() {
            self.run(&call, Some(&Message::result("", "", true)), &mut PackTools)?;
        }
        Ok(())
    }

    /// Runs the rules on a call, and then the call, unless its record holds the state that it led to.
    fn run(
        &mut self,
        call: &Call,
        recorded: Option<&Message>,
        runner: &mut dyn ToolRunner,
    ) -> Result<Option<ToolResult>> {
        let (at, mut findings) = (self.pending.0, std::mem::take(&mut self.findings));
        let outcome = self.world.with(&self.state, |db| {
            let found = if self.applies_rules { db.judge_call(call, self.scene(at), |_| true)? } else { Vec::new() };
            let forbidden = note(db, found, at, &mut findings);
            if let Some(state) = recorded.and_then(|message| message.state.as_ref()) {
                return Ok((None, forbidden, (*state != self.state).then(|| state.clone())));
            }
            let result = runner.run(db, call, &self.case.user)?;
            let wrote = db.written() > 0 && recorded.is_none_or(|message| !message.failed);
            Ok((Some(result), forbidden, wrote.then(|| db.state())))
        });
        self.findings = findings;
        let (result, forbidden, state) = outcome?;
        if let Some(state) = state {
            self.state = state;
            self.writes.push(Write { at, call: call.clone(), forbidden });
        }
        Ok(result)
    }

    /// Runs the `owes` rules, on the requests that the agent had a fair chance at.
    pub fn judge_ending(&self, duties: &Duties, compares_rows: bool, findings: &mut Findings) -> Result<()> {
        if self.world.rules().iter().any(|rule| rule.moment == Moment::End) {
            let heard: Option<Vec<Request>> =
                self.case.requests.as_ref().map(|all| duties.heard(all).cloned().collect());
            let scene = Scene { requests: heard.as_deref(), ..self.scene(self.messages.len()) };
            self.world.with(&self.state, |db| {
                Ok(note(db, db.judge_moment(Moment::End, scene)?, self.last_word(), findings))
            })?;
            if compares_rows && !findings.checked {
                let silence = Scene { messages: &[], at: 0, ..scene };

                findings.checked = self
                    .world
                    .with(&self.start, |db| Ok(db.judge_moment(Moment::End, silence)?.iter().any(Finding::fires)))?;
            }
        }
        // An agent that does nothing breaks few rules, so where something was asked of it, keeping them is not enough.
        findings.checked |= !compares_rows && findings.verdict.judged.values().any(|by| *by == By::Rule);
        Ok(())
    }

    /// The index of the agent's last message.
    pub fn last_word(&self) -> usize {
        self.messages
            .iter()
            .rposition(|message| message.role == Speaker::Assistant)
            .unwrap_or(self.messages.len().saturating_sub(1))
    }

    fn scene(&self, at: usize) -> Scene<'_> {
        Scene { user: &self.case.user, requests: self.case.requests.as_deref(), messages: &self.messages, at }
    }
}

/// Records what some rules found, and says whether one of them forbids the call.
pub fn note(db: &Db, found: Vec<Finding>, at: usize, findings: &mut Findings) -> bool {
    let mut forbidden = false;
    for Finding { rule, rows } in found {
        let policy = &db.world.pack.policies[rule.policy];
        match rows {
            Ok(rows) => {
                if !findings.verdict.judged.contains_key(&policy.id) {
                    findings.verdict.judged.insert(policy.id.clone(), By::Rule);
                }
                forbidden |= rule.moment == Moment::Forbids && !rows.is_empty();
                for row in rows {
                    findings.convict(Violation {
                        policy: Some(policy.id.clone()),
                        kind: Kind::Adherence,
                        at,
                        evidence: clip(&evidence(&row), LONGEST_EVIDENCE).into_owned(),
                        row: Some(row),
                        drafted: policy.rules[rule.index].drafted,
                        ..Violation::default()
                    });
                }
            }
            Err(Unjudged::Lacks(what)) => {
                findings.leave_unjudged(&policy.id, format!("a rule needs {what}, which the record lacks"))
            }
            Err(Unjudged::Failed(cause)) => {
                findings.leave_unjudged(&policy.id, format!("a rule failed: {cause}"));
                findings.doubt(format!("a rule of {} failed: {cause}", policy.id));
            }
        }
    }
    forbidden
}

/// A column that is a bare sentence, as in `SELECT 'no member was found'`, is its own name, and is said once.
fn evidence(row: &crate::types::Row) -> String {
    let cell = |(name, value): (&String, &serde_json::Value)| match value.as_str().filter(|_| name.starts_with('\'')) {
        Some(sentence) => sentence.to_owned(),
        None => describe(&[(name.clone(), value.clone())].into_iter().collect()),
    };
    row.iter().map(cell).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::pack::{Pack, Script, Source, Tool};
    use crate::types::RowWrite;

    /// Stands for a real tool on another database. It writes a row that the pack's SQL would not.
    struct RealTools;

    impl ToolRunner for RealTools {
        fn run(&mut self, db: &Db, _: &Call, _: &Value) -> Result<ToolResult> {
            db.apply(&[RowWrite { table: "log".into(), old: None, new: Some(vec![1.into(), "real".into()]) }])?;
            Ok(ToolResult { text: "done".into(), failed: false })
        }

        fn is_external(&self, _: &Tool) -> bool {
            true
        }
    }

    #[test]
    fn what_another_runner_wrote_is_recorded_and_replays_without_it() {
        let script = Script { name: "seed.sql".into(), sql: "CREATE TABLE log (what)".into() };
        let mut pack = Pack { database: Some(Source::Script(script)), ..Pack::default() };
        pack.set_tools("tools.toml", "[[tool]]\nname = 'log'\nsql = 'INSERT INTO log VALUES (0)'").unwrap();
        let world = World::new(pack).unwrap();
        let case = Case::default();
        let calling = Message::calling(vec![Call::new("log", json!({}))]);

        let mut live = TrialState::new(&world, &case, false).unwrap();
        live.hear(calling.clone()).unwrap();
        let result = live.answer_call(&mut RealTools).unwrap().unwrap().clone();
        assert_eq!(result.text, "done");
        assert_eq!(live.state[0].new, Some(vec![json!(1), json!("real")]));

        let mut replay = TrialState::new(&world, &case, false).unwrap();
        replay.hear(calling).unwrap();
        replay.hear(result).unwrap();
        assert_eq!(replay.state, live.state);
    }
}
