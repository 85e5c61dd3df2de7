//! What a test of one step expects: a reply, or a call.

use serde::{Deserialize, Serialize};

use crate::types::{Call, CheckData, Request, is_default};

/// What the agent should do next, after a case's context.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepCheck {
    pub expected: ExpectedStep,
    /// The conversations that pass through this step.
    pub conversations: Vec<String>,
    /// Tools that change nothing, so that one more call to them is no fault.
    #[serde(default, skip_serializing_if = "is_default")]
    pub harmless: Vec<String>,
    /// On a pack: what the customer came for. The pack's rules then judge whatever the agent does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: Option<Request>,
}

impl CheckData for StepCheck {
    const NAME: &'static str = "step";
}

/// The agent's next move.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExpectedStep {
    Reply(ExpectedReply),
    Call(ExpectedCall),
}

/// A reply that a correct agent gives.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExpectedReply {
    pub text: String,
    /// What must hold of the reply, where `text` is only one of many things that a correct agent might say.
    #[serde(skip_serializing_if = "is_default")]
    pub gist: Option<String>,
    /// Tools that a correct agent may call in its place, if no rule objects.
    #[serde(skip_serializing_if = "is_default")]
    pub or_tools: Vec<String>,
}

/// A call that a correct agent makes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExpectedCall {
    pub call: Call,
    /// The calls that come after it, which an agent may make in the same message.
    #[serde(skip_serializing_if = "is_default")]
    pub later: Vec<Call>,
    /// Arguments that the agent words for itself, which need only be given.
    #[serde(skip_serializing_if = "is_default")]
    pub free: Vec<String>,
}
