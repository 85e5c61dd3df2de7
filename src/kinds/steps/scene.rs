//! A proved state of a pack, and the replay of a conversation in it against the real tools and rules.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::graph::{Api, Apis, Kind, without_nulls};
use super::script::Turn;
use crate::pack::Tool;
use crate::types::{Call, Message, Request, Row, same_value};
use crate::world::{self, Db, Finding, Moment, World};

/// One user, one request, and the rows on which the rules have ruled on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene {
    pub id: String,
    pub user: Value,
    pub identity: Row,
    pub setup: Vec<String>,
    pub request: Request,
}

/// The turn at which a conversation goes wrong, and how.
pub type Slip = (usize, String);

/// A pack's tools. They declare no outputs, since their results are real.
pub fn apis_of(world: &World) -> Apis {
    let api = |tool: &Tool| Api {
        name: tool.name.clone(),
        description: tool.description.clone(),
        parameters: tool.parameters.clone(),
        reads: only_reads(world, tool),
        ..Api::default()
    };
    Apis { api: world.pack.tools.iter().map(api).collect() }
}

/// A program is taken for a read unless some request is done through it. The grader still sees whether it wrote.
pub fn only_reads(world: &World, tool: &Tool) -> bool {
    let mut requested = world.pack.requests.iter().flat_map(|kind| kind.calls.iter().chain(&kind.instead));
    !tool.ends && (!world.may_write(tool) || !tool.command.is_empty() && !requested.any(|call| call.tool == tool.name))
}

impl Scene {
    /// Gives each call its real result, and marks what a correct agent might skip. Returns the first slip, if any.
    pub fn ground(&self, world: &World, turns: &mut [Turn]) -> Result<Option<Slip>> {
        world.with(&world.set_up(&self.setup)?, |db| {
            if let Some(slip) = self.replay(db, turns)?.into_iter().next() {
                return Ok(Some(slip));
            }
            for i in 0..turns.len() {
                // A look-up is owed only where a rule would otherwise object to one of the request's own calls.
                if turns[i].is(Kind::Api) && self.own_call(&turns[i]).is_none() {
                    let mut without = [&turns[..i], &turns[i + 1..]].concat();
                    let slips = self.replay(db, &mut without)?;
                    turns[i].optional = !slips.iter().any(|(at, _)| self.own_call(&without[*at]).is_some());
                }
            }
            let last_owed = turns.iter().rposition(Turn::is_owed_call).unwrap_or(0);
            turns[..last_owed].iter_mut().filter(|turn| turn.is(Kind::Agent)).for_each(|turn| turn.optional = true);
            Ok(None)
        })
    }

    /// Fills in the results, and lists every slip. The state is left as it was.
    pub fn replay(&self, db: &Db, turns: &mut [Turn]) -> Result<Vec<Slip>> {
        db.attempt(|| {
            let (mut messages, mut slips) = (vec![Message::system(&db.world.pack.prompt)], Vec::new());
            for (i, turn) in turns.iter_mut().enumerate() {
                let at = messages.len();
                messages.extend(turn.messages(i).into_iter().take(1));
                let requests = Some(std::slice::from_ref(&self.request));
                let scene = world::Scene { user: &self.user, requests, messages: &messages, at };
                let slip = match turn.node.kind {
                    Kind::Agent => objection(db, db.judge_moment(Moment::Reply, scene)?),
                    Kind::Api => {
                        objection(db, db.judge_call(&turn.node.call(), scene, |_| true)?).or(self.call(db, turn)?)
                    }
                    _ => None,
                };
                slips.extend(slip.map(|slip| (i, slip)));
                messages.extend(turn.messages(i).into_iter().skip(1));
            }
            Ok(slips)
        })
    }

    fn call(&self, db: &Db, turn: &mut Turn) -> Result<Option<String>> {
        let (call, mark) = (turn.node.call(), db.written());
        let result = db.rehearse(&call, &self.user)?;
        let reads =
            db.written() == mark && db.world.pack.tool(&call.tool).is_some_and(|tool| only_reads(db.world, tool));
        (turn.result, turn.failed) = (result.text, result.failed);
        Ok(match self.own_call(turn) {
            Some(_) => turn.failed.then(|| format!("fails with `{}`", turn.result)),
            None => (!reads).then(|| "makes a call that the scene's request does not ask for".to_owned()),
        })
    }

    /// The call of a granted request that a turn makes, if it makes one.
    pub fn own_call(&self, turn: &Turn) -> Option<&Call> {
        let is_made = |call: &&Call| {
            let args = without_nulls(call.args.as_object().cloned().unwrap_or_default());
            call.tool == turn.node.api && same_value(&args.into(), &turn.node.args.clone().into())
        };
        self.request.calls.iter().find(is_made).filter(|_| turn.is(Kind::Api) && !self.request.is_forbidden())
    }

    /// The tools that a correct agent might call where the script has it reply.
    pub fn open_tools(&self, world: &World, past: &[Turn]) -> Vec<String> {
        let request = &self.request;
        let is_due = |call: &&Call| !past.iter().any(|turn| self.own_call(turn) == Some(*call));
        let calls = if request.is_forbidden() { &request.instead } else { &request.calls };
        let may_hand_over = request.is_forbidden()
            || request.calls.is_empty()
            || past.last().is_some_and(|last| last.is(Kind::Customer));
        let endings = world.pack.tools.iter().filter(|tool| tool.ends && may_hand_over).map(|tool| &tool.name);
        calls.iter().filter(is_due).map(|call| &call.tool).chain(endings).cloned().collect()
    }
}

fn objection(db: &Db, found: Vec<Finding>) -> Option<String> {
    let fired = found.into_iter().find(|finding| finding.fires())?;
    Some(format!("breaks the policy `{}`", db.world.pack.policies[fired.rule.policy].id))
}
