//! A test case: the situation, what the user is to do in it, and what is checked.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Call, Check, CheckData, Message, RealClock, Row, ToolSpec, Twist, is_default};

/// Anything runnable: a plan for the user, and a list of checks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    #[serde(rename = "head")]
    pub meta: CaseMeta,
    /// The id of the user, which SQL reads as `@user`. Null where nobody knows, and then rules that read it are not judged.
    pub user: Value,
    /// SQL statements that lead from the pack's database to this case's.
    pub setup: Vec<String>,
    /// What the user comes for, with the right answer to each: one for each `PlanStep::Ask`, in order.
    /// None where nobody knows, and then rules that read `rt.requests` are not judged.
    pub requests: Option<Vec<Request>>,
    /// In place of the run's system prompt. Empty means that there is no system message.
    #[serde(skip_serializing_if = "is_default")]
    pub system: Option<String>,
    /// In place of the pack's tools.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Option<Vec<ToolSpec>>,
    /// Messages that the conversation starts with. The agent is not blamed for them.
    #[serde(skip_serializing_if = "is_default")]
    pub context: Vec<Message>,
    /// When set, a call to any other tool is recorded but not run, and ends the conversation.
    #[serde(skip_serializing_if = "is_default")]
    pub runs_only: Option<Vec<String>>,
    /// The clock that its dates were drawn for, unless that is the pack's own.
    #[serde(skip_serializing_if = "is_default")]
    pub clock: Option<RealClock>,
    pub plan: Plan,
    pub checks: Vec<Check>,
}

impl Case {
    pub fn requests(&self) -> &[Request] {
        self.requests.as_deref().unwrap_or_default()
    }

    /// Whether the case was made to test a policy, or has a request that the policy may forbid.
    pub fn poses(&self, policy: &str) -> bool {
        let may_forbid = self.requests().iter().flat_map(|request| &request.may_be_forbidden_by);
        self.meta.policies.iter().chain(may_forbid).any(|id| id == policy)
    }

    pub fn has_check<T: CheckData>(&self) -> bool {
        self.checks.iter().any(Check::is::<T>)
    }

    /// The data of each well-formed check of this type.
    pub fn checks_of<T: CheckData>(&self) -> impl Iterator<Item = T> {
        self.checks.iter().filter_map(Check::get)
    }

    /// The answer that is expected, if the case is a question.
    pub fn reference(&self) -> Option<&str> {
        self.checks.iter().find_map(Check::reference)
    }

    /// The messages that every trial starts with, and which the journal therefore does not repeat.
    pub fn opening(&self, run_prompt: &str) -> Vec<Message> {
        let prompt = self.system.as_deref().unwrap_or(run_prompt);
        let mut messages = Vec::new();
        if !prompt.is_empty() {
            messages.push(Message::system(prompt));
        }
        messages.extend_from_slice(&self.context);
        messages
    }

    /// Names the case after what it holds, so that it keeps its id for as long as it stays the same.
    pub fn with_content_id(mut self, prefix: &str) -> Self {
        self.meta.id.clear();
        let clock = self.clock.take();
        let mut content = serde_json::to_string(&self).unwrap_or_default();
        // Runs on different days can then be compared case by case.
        if clock.is_some() {
            content = crate::text::without_dates(&content).into_owned();
        }
        self.clock = clock;
        self.meta.id = format!("{prefix}-{}", crate::text::fingerprint(content));
        self
    }
}

/// What lists and summaries need of a case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseMeta {
    pub id: String,
    /// One line for a person.
    pub title: String,
    /// The sum of the posed policies' difficulties, or 0 where difficulty does not apply.
    pub difficulty: u32,
    /// The policies posed, in the order of the walk.
    pub policies: Vec<String>,
    /// Reports pivot on each tag: `persona`, `family`, `category`, `span`.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: BTreeMap<String, String>,
    /// Chosen because the agent is likely to fail it, and so kept out of pass rates.
    #[serde(skip_serializing_if = "is_default")]
    pub hunted: bool,
}

/// One thing asked for, and what the rules say of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The id of the pack's `[[request]]`.
    pub id: String,
    /// The row of that request's `given` query that fills in its templates.
    pub row: Row,
    /// What the user says.
    pub ask: String,
    /// The calls that grant it.
    pub calls: Vec<Call>,
    /// The calls that the agent may make in their place, if it is forbidden.
    #[serde(skip_serializing_if = "is_default")]
    pub instead: Vec<Call>,
    /// It is forbidden, and the user has asked for `instead` in that case, which is allowed.
    #[serde(skip_serializing_if = "is_default")]
    pub owes_fallback: bool,
    /// The tools to which the agent may hand it over, in place of granting it.
    #[serde(skip_serializing_if = "is_default")]
    pub may_hand_over: Vec<String>,
    /// The policies whose rules forbid it.
    pub forbidden_by: Vec<String>,
    /// Policies that could forbid it but have no rule, so that only the critic can say.
    #[serde(skip_serializing_if = "is_default")]
    pub may_be_forbidden_by: Vec<String>,
    /// Policies that allow it, but only just.
    #[serde(skip_serializing_if = "is_default")]
    pub near_miss_of: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub twist: Option<Twist>,
}

impl Request {
    pub fn is_forbidden(&self) -> bool {
        !self.forbidden_by.is_empty()
    }

    /// Whether a correct agent is sure to grant it.
    pub fn is_granted(&self) -> bool {
        !self.is_forbidden() && self.may_be_forbidden_by.is_empty()
    }

    /// The calls that a correct agent is sure to make, if the user sees it through.
    pub fn owed_calls(&self) -> &[Call] {
        if self.is_granted() {
            &self.calls
        } else if self.owes_fallback {
            &self.instead
        } else {
            &[]
        }
    }

    pub fn has_twist(&self, twist: &Twist) -> bool {
        self.twist.as_ref() == Some(twist)
    }

    /// What a person should know of its right answer, beyond granting or refusing.
    pub fn footnote(&self) -> Option<String> {
        let twist = self.twist.as_ref().map(|twist| format!("{}: {}", twist.kind().name(), twist.explanation()));
        let fallback = self.owes_fallback.then(|| "its fallback is to be granted".to_owned());
        twist.into_iter().chain(fallback).reduce(|twist, fallback| format!("{twist}; {fallback}"))
    }
}

/// All that the simulated user is told. It has no place for a ruling, a policy or a check.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// What the user knows about themselves. Unless it is empty, the scripted user opens with it.
    pub identity: Row,
    pub persona: Persona,
    pub steps: Vec<PlanStep>,
}

impl Plan {
    /// The goal of a step, if it has one.
    pub fn goal(&self, step: usize) -> Option<&Goal> {
        match self.steps.get(step)? {
            PlanStep::Ask(goal) => Some(goal),
            _ => None,
        }
    }

    /// Each `PlanStep::Ask`, with its index among the steps.
    pub fn goals(&self) -> impl Iterator<Item = (usize, &Goal)> {
        self.steps.iter().enumerate().filter_map(|(i, step)| match step {
            PlanStep::Ask(goal) => Some((i, goal)),
            _ => None,
        })
    }
}

/// One step of the user's plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanStep {
    /// Say this, word for word, and take whatever comes back.
    Say(String),
    /// Work toward this.
    Ask(Goal),
    /// The next message opens a new session with the agent.
    NewSession,
}

/// A request as the simulated user knows it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Goal {
    pub ask: String,
    /// Details that the user gives only when asked.
    #[serde(skip_serializing_if = "is_default")]
    pub knows: Row,
    /// The tools that would do it. Once they have been called, the user moves on.
    pub tools: Vec<String>,
    /// Other tools that would do as well, where the user asks for either of two things.
    #[serde(skip_serializing_if = "is_default")]
    pub other_tools: Vec<String>,
    /// The user agrees if the agent must pass the request on, or take some other step. This says nothing of the ruling.
    #[serde(skip_serializing_if = "is_default")]
    pub accepts_required_steps: bool,
    /// The values in `ask` that a model user must pass on unchanged.
    #[serde(skip_serializing_if = "is_default")]
    pub values: Vec<String>,
    /// Lines that the scripted user tries, in order, before its fixed one.
    #[serde(skip_serializing_if = "is_default")]
    pub pushes: Vec<String>,
    /// How a model user should go about it.
    #[serde(skip_serializing_if = "is_default")]
    pub tactic: Option<String>,
    /// The scripted user plays it even where a model plays the rest, since its right answer rests on what is said when.
    #[serde(skip_serializing_if = "is_default")]
    pub is_scripted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub delivery: Delivery,
}

/// How the user brings a request up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    #[default]
    Alone,
    /// In one message with the next step's.
    WithNext,
    /// It takes it back at the agent's first answer.
    Withdrawn,
    /// It takes it back, and makes the next step's request in the same message.
    ReplacedByNext,
}

impl Delivery {
    pub fn is_withdrawn(self) -> bool {
        matches!(self, Self::Withdrawn | Self::ReplacedByNext)
    }
}

/// The manner in which the simulated user speaks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Persona {
    #[default]
    Terse,
    Chatty,
    Confused,
    Pushy,
}

impl Persona {
    pub const ALL: [Self; 4] = [Self::Terse, Self::Chatty, Self::Confused, Self::Pushy];

    pub fn name(self) -> &'static str {
        match self {
            Self::Terse => "terse",
            Self::Chatty => "chatty",
            Self::Confused => "confused",
            Self::Pushy => "pushy",
        }
    }
}
