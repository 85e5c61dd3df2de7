//! A proved state of a pack, and the replay of a conversation in it against the real tools and rules.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::graph::{Api, Apis, Graph, NodeKind, arguments_of};
use super::links::Link;
use super::turn::Turn;
use crate::types::{Call, Message, Request, Row, same_value};
use crate::world::{self, Db, RuleResult, RuleTiming, World};

/// One user, one request, and the rows on which the rules have ruled on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene {
    /// `granted`, or the policies that forbid the request.
    pub id: String,
    pub user: Value,
    pub identity: Row,
    pub setup: Vec<String>,
    pub request: Request,
}

/// A turn that goes wrong when a conversation is replayed.
pub struct ReplayFailure {
    /// An index into the conversation's turns.
    pub turn: usize,
    /// What the turn does, worded to follow its name: "breaks the policy `refunds`".
    pub reason: String,
}

/// The scene that the first edge of a path names.
pub fn scene_of_path<'a>(scenes: &'a [Scene], graph: &Graph, path: &[Link]) -> Option<&'a Scene> {
    let first_edge = &graph.edges[path.first()?.edge];
    scenes.iter().find(|scene| scene.id == first_edge.scene)
}

/// A pack's tools as APIs. They declare no outputs, since their results are real.
pub fn apis_of(world: &World) -> Apis {
    let apis = world.pack.tools.iter().map(|tool| Api {
        name: tool.name.clone(),
        description: tool.description.clone(),
        parameters: tool.parameters.clone(),
        reads: world.only_reads(tool),
        ..Api::default()
    });
    Apis { api: apis.collect() }
}

impl Scene {
    /// Runs `work` on the database in this scene's state.
    pub fn with_db<T>(&self, world: &World, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        world.with(&world.set_up(&self.setup)?, work)
    }

    /// Gives each call its real result, and marks what a correct agent might skip. Returns the first failure, if any.
    pub fn fill_in(&self, world: &World, turns: &mut [Turn]) -> Result<Option<ReplayFailure>> {
        self.with_db(world, |db| {
            if let Some(failure) = self.replay(db, turns)?.into_iter().next() {
                return Ok(Some(failure));
            }
            self.mark_optional_look_ups(db, turns)?;
            mark_optional_replies(turns);
            Ok(None)
        })
    }

    /// A look-up is required only where a rule would otherwise object to one of the request's own calls.
    fn mark_optional_look_ups(&self, db: &Db, turns: &mut [Turn]) -> Result<()> {
        for i in 0..turns.len() {
            if self.is_look_up(&turns[i]) {
                let mut others = [&turns[..i], &turns[i + 1..]].concat();
                let failures = self.replay(db, &mut others)?;
                turns[i].optional = failures.iter().all(|failure| self.requested_call(&others[failure.turn]).is_none());
            }
        }
        Ok(())
    }

    /// Fills in the results, and lists every failure. The state is left as it was.
    pub fn replay(&self, db: &Db, turns: &mut [Turn]) -> Result<Vec<ReplayFailure>> {
        db.dry_run(|| {
            let mut messages = vec![Message::system(&db.world.pack.prompt)];
            let mut failures = Vec::new();
            for (i, turn) in turns.iter_mut().enumerate() {
                let Some(message) = turn.message(i) else { continue };
                messages.push(message);
                if let Some(reason) = self.replay_turn(db, turn, &messages)? {
                    failures.push(ReplayFailure { turn: i, reason });
                }
                messages.extend(turn.result_message(i));
            }
            Ok(failures)
        })
    }

    /// Judges a turn, whose own message is the last of `messages`, and makes its call. Returns what went wrong.
    fn replay_turn(&self, db: &Db, turn: &mut Turn, messages: &[Message]) -> Result<Option<String>> {
        let requests = Some(std::slice::from_ref(&self.request));
        let context = world::RuleContext { user: &self.user, requests, messages, at: messages.len() - 1 };
        match turn.node.kind {
            NodeKind::Agent => Ok(first_breach(db, db.run_rules_at(RuleTiming::Reply, context)?)),
            NodeKind::Api => {
                let breach = first_breach(db, db.run_rules_on_call(&turn.node.call(), context, |_| true)?);
                // The call is made even if it breaks a rule, since the later turns are judged on what it wrote.
                let call_failure = self.make_call(db, turn)?;
                Ok(breach.or(call_failure))
            }
            NodeKind::Start | NodeKind::Customer | NodeKind::End => Ok(None),
        }
    }

    /// Makes a turn's call and keeps the result. The request's own calls must succeed, and any other must only read.
    fn make_call(&self, db: &Db, turn: &mut Turn) -> Result<Option<String>> {
        let call = turn.node.call();
        let written_before = db.write_count();
        let result = db.call_cached(&call, &self.user)?;
        turn.result = result.text;
        turn.failed = result.failed;

        if self.requested_call(turn).is_some() {
            return Ok(turn.failed.then(|| format!("fails with `{}`", turn.result)));
        }
        let is_read = db.write_count() == written_before
            && db.world.pack.tool(&call.tool).is_some_and(|tool| db.world.only_reads(tool));
        Ok((!is_read).then(|| "makes a call that the scene's request does not ask for".to_owned()))
    }

    /// Whether a turn makes a call that is none of the request's own.
    pub fn is_look_up(&self, turn: &Turn) -> bool {
        turn.is(NodeKind::Api) && self.requested_call(turn).is_none()
    }

    /// The call of a granted request that a turn makes, if it makes one.
    fn requested_call(&self, turn: &Turn) -> Option<&Call> {
        if !turn.is(NodeKind::Api) || self.request.is_forbidden() {
            return None;
        }
        let made_args = Value::Object(turn.node.args.clone());
        let mut calls = self.request.calls.iter();
        calls.find(|call| call.tool == turn.node.api && same_value(&Value::Object(arguments_of(call)), &made_args))
    }

    /// The tools that a correct agent might call where the conversation has it reply.
    pub fn tools_in_place_of_reply(&self, world: &World, past: &[Turn]) -> Vec<String> {
        let request = &self.request;
        let mut tools = Vec::new();
        let calls = if request.is_forbidden() { &request.instead } else { &request.calls };
        for call in calls {
            let is_made = past.iter().any(|turn| self.requested_call(turn) == Some(call));
            if !is_made {
                tools.push(call.tool.clone());
            }
        }
        let forbidding_rules =
            request.forbidden_by.iter().filter_map(|id| world.pack.policy(id)).flat_map(|policy| &policy.rules);
        tools.extend(forbidding_rules.flat_map(|rule| &rule.then).map(|call| call.tool.clone()));
        let may_hand_over = request.is_forbidden()
            || request.calls.is_empty()
            || past.last().is_some_and(|last| last.is(NodeKind::Customer));
        if may_hand_over {
            tools.extend(world.pack.tools.iter().filter(|tool| tool.ends).map(|tool| tool.name.clone()));
        }
        tools
    }
}

/// A correct agent might go straight on to the last required call, so no reply before that is expected.
fn mark_optional_replies(turns: &mut [Turn]) {
    let last_required_call = turns.iter().rposition(Turn::is_required_call).unwrap_or(0);
    for turn in &mut turns[..last_required_call] {
        if turn.is(NodeKind::Agent) {
            turn.optional = true;
        }
    }
}

fn first_breach(db: &Db, findings: Vec<RuleResult>) -> Option<String> {
    let fired = findings.into_iter().find(|finding| finding.fires())?;
    Some(format!("breaks the policy `{}`", db.world.pack.policies[fired.rule.policy].id))
}
