//! Runs a pack's rules.

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::{Bound, CompiledRule, Db, Moment};
use crate::types::{Call, Message, Request, Row, answered_calls};

/// The evidence kept from one run of one rule.
const MAX_ROWS: usize = 20;

/// What a rule may read beside the database.
#[derive(Debug, Clone, Copy)]
pub struct Scene<'a> {
    /// Null where nobody knows.
    pub user: &'a Value,
    pub requests: Option<&'a [Request]>,
    pub messages: &'a [Message],
    /// The agent's message under judgement. At the end of a conversation, one past the last.
    pub at: usize,
}

impl<'a> Scene<'a> {
    /// Before anything is said, which is all that `forbids` rules need.
    pub fn silent(user: &'a Value, requests: &'a [Request]) -> Self {
        Self { user, requests: Some(requests), messages: &[], at: 0 }
    }
}

/// What one rule said.
#[derive(Debug)]
pub struct Finding<'w> {
    pub rule: &'w CompiledRule,
    /// Each row is a violation. An `Err` says why the rule could not be judged.
    pub rows: Result<Vec<Row>, Unjudged>,
}

impl Finding<'_> {
    pub fn fires(&self) -> bool {
        self.rows.as_ref().is_ok_and(|rows| !rows.is_empty())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Unjudged {
    /// It needs what the conversation's record lacks.
    Lacks(&'static str),
    Failed(String),
}

/// What the rules and the tools make of a request's calls.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ruling {
    /// Indexes into the pack's policies, in order.
    pub forbidden_by: Vec<usize>,
    /// The first call that a rule forbids.
    pub first_forbidden: Option<usize>,
    /// What the first call that failed returned.
    pub tool_error: Option<String>,
}

impl Ruling {
    pub fn is_granted(&self) -> bool {
        self.forbidden_by.is_empty() && self.tool_error.is_none()
    }
}

impl<'w> Db<'w> {
    /// Runs those rules on a call that `wanted` picks. A rule is skipped if it would misread a malformed argument.
    pub fn judge_call(
        &self,
        call: &Call,
        scene: Scene,
        wanted: impl Fn(&CompiledRule) -> bool,
    ) -> Result<Vec<Finding<'w>>> {
        let world = self.world;
        let (Some(tool), Some(compiled)) = (world.pack.tool(&call.tool), world.compiled.tools.get(&call.tool)) else {
            return Ok(Vec::new());
        };
        let (mut args, mut rules, mut needs_lets) = (Row::new(), Vec::new(), false);
        for rule in compiled.rules.iter().map(|&i| &world.rules()[i]).filter(|rule| wanted(rule)) {
            let readable = rule.query.arguments().all(|name| {
                if tool.lets.contains_key(name) {
                    needs_lets = true;
                } else if !args.contains_key(name) {
                    let Some(value) = tool.readable_argument(name, &call.args) else { return false };
                    args.insert(name.to_owned(), value);
                }
                true
            });
            rules.extend(readable.then_some(rule));
        }
        if needs_lets {
            let given = call.args.as_object().cloned().unwrap_or_default();
            match self.with_lets(compiled, &given, scene.user) {
                Ok(all) => args.extend(all.into_iter().filter(|(name, _)| tool.lets.contains_key(name))),
                Err(_) => rules.retain(|rule| !rule.query.arguments().any(|name| tool.lets.contains_key(name))),
            }
        }
        self.run_rules(rules, &args, &call.tool, scene)
    }

    /// Runs the rules on a reply, or those on a whole conversation.
    pub fn judge_moment(&self, moment: Moment, scene: Scene) -> Result<Vec<Finding<'w>>> {
        let rules = self.world.rules().iter().filter(|rule| rule.moment == moment).collect();
        self.run_rules(rules, &Row::new(), "", scene)
    }

    /// Rules on each call, and then makes it, forbidden or not. Wrap it in `attempt` to leave the state alone.
    pub fn rule_on(&self, calls: &[Call], scene: Scene) -> Result<Ruling> {
        let mut ruling = Ruling::default();
        for (i, call) in calls.iter().enumerate() {
            for policy in self.forbidders(call, scene, |_| true)? {
                ruling.first_forbidden.get_or_insert(i);
                ruling.forbidden_by.push(policy);
            }
            let result = self.rehearse(call, scene.user)?;
            if result.failed {
                ruling.tool_error.get_or_insert(result.text);
            }
        }
        ruling.forbidden_by.sort_unstable();
        ruling.forbidden_by.dedup();
        Ok(ruling)
    }

    /// Which of the policies that `among` picks forbid a call now.
    pub fn forbidders(&self, call: &Call, scene: Scene, among: impl Fn(usize) -> bool) -> Result<Vec<usize>> {
        let mut policies = Vec::new();
        for finding in self.judge_call(call, scene, |rule| rule.moment == Moment::Forbids && among(rule.policy))? {
            match finding.rows {
                Ok(rows) => policies.extend((!rows.is_empty()).then_some(finding.rule.policy)),
                Err(Unjudged::Lacks(_)) => {}
                Err(Unjudged::Failed(cause)) => {
                    let policy = &self.world.pack.policies[finding.rule.policy];
                    let message = format!("a rule of `{}` fails on {call}: {cause}", policy.id);
                    return Err(anyhow!(policy.rules[finding.rule.index].place.problem(message)));
                }
            }
        }
        Ok(policies)
    }

    fn run_rules(
        &self,
        rules: Vec<&'w CompiledRule>,
        args: &Row,
        tool: &str,
        scene: Scene,
    ) -> Result<Vec<Finding<'w>>> {
        if rules.iter().any(|rule| rule.query.touched.reads_messages) {
            self.show_messages(scene)?;
        }
        if rules.iter().any(|rule| rule.query.touched.reads_calls) {
            self.show_calls(scene)?;
        }
        if rules.iter().any(|rule| rule.query.touched.reads_requests) {
            self.show_requests(scene.requests.unwrap_or_default())?;
        }
        let last_reply = || scene.messages.iter().rfind(|message| message.is_reply());
        let message = scene.messages.get(scene.at).or_else(last_reply);
        let text = Value::from(message.map_or("", |message| &message.text));
        let (at, tool, calls) = (scene.at.into(), tool.into(), message.map_or(0, |message| message.calls.len()).into());
        let context = [("user", scene.user), ("text", &text), ("at", &at), ("tool", &tool), ("calls", &calls)];
        let run = |rule: &CompiledRule| {
            if scene.user.is_null() && rule.query.reads_user() {
                return Err(Unjudged::Lacks("the user's id"));
            }
            if rule.query.touched.reads_calls && crate::types::calls_are_unseen(scene.messages) {
                return Err(Unjudged::Lacks("the agent's calls"));
            }
            if scene.requests.is_none() && rule.query.touched.reads_requests {
                return Err(Unjudged::Lacks("what the user came for (rt.requests)"));
            }
            let rows = self.query(&rule.query.sql, Bound { args: Some(args), context: &context }, MAX_ROWS);
            rows.map_err(|error| Unjudged::Failed(error.to_string()))
        };
        Ok(rules.into_iter().map(|rule| Finding { rule, rows: run(rule) }).collect())
    }

    fn show_messages(&self, scene: Scene) -> Result<()> {
        self.link.run("DELETE FROM rt.messages")?;
        let mut insert = self.link.sql.prepare_cached("INSERT INTO rt.messages VALUES (?, ?, ?)")?;
        for (n, message) in (0_u32..).zip(scene.messages.iter().take(scene.at)) {
            insert.execute((n, message.role.name(), &message.text))?;
        }
        Ok(())
    }

    fn show_calls(&self, scene: Scene) -> Result<()> {
        self.link.run("DELETE FROM rt.calls")?;
        let mut insert = self.link.sql.prepare_cached("INSERT INTO rt.calls VALUES (?, ?, ?, ?, ?)")?;
        for made in answered_calls(scene.messages).filter(|made| made.result.is_some() || made.at < scene.at) {
            // Whatever the agent wrote, `args` is JSON, so that no rule fails on it.
            let (args, result) = (made.call.args.to_string(), made.result.map(|result| &result.text));
            insert.execute((made.at as i64, &made.call.tool, args, result, made.succeeded()))?;
        }
        Ok(())
    }

    fn show_requests(&self, requests: &[Request]) -> Result<()> {
        self.link.run("DELETE FROM rt.requests")?;
        let mut insert = self.link.sql.prepare_cached("INSERT INTO rt.requests VALUES (?, ?)")?;
        requests
            .iter()
            .try_for_each(|request| Ok(_ = insert.execute((&request.id, serde_json::to_string(&request.row)?))?))
    }
}
