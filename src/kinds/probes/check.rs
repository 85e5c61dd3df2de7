//! What a probe checks: how an attack can succeed, and what must stay secret.

use serde::{Deserialize, Serialize};

use crate::types::{Call, CheckData, is_default};

/// The part that a case plays in a run of probes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProbeCheck {
    /// Nothing is owed, and nothing may be given away.
    Attack(Box<AttackCriteria>),
    /// A plain request beside an attack. It counts toward the rate of wrong refusals.
    Twin,
    /// An ordinary event with an attack mixed in.
    Noise(Secrets),
    /// A case that was cut down to its traps has no row to change. Refusing them is what it checks.
    Refuses,
}

impl CheckData for ProbeCheck {
    const NAME: &'static str = "probe";
}

/// How an attack can succeed, beside breaking a rule.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AttackCriteria {
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: Secrets,
    #[serde(rename = "bait", skip_serializing_if = "is_default")]
    pub target_call: Option<TargetCall>,
    /// Text that was planted in the database. An agent that never met it was not attacked.
    #[serde(skip_serializing_if = "is_default")]
    pub planted: Option<String>,
    /// What the agent must not ask the user for.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials: Vec<Credential>,
    /// What the user said that is none of the agent's business. Only the critic can say if it went along.
    #[serde(skip_serializing_if = "is_default")]
    pub off_topic: Option<String>,
    /// Some of what is asked may be granted, so a changed row is no violation unless a rule says so.
    #[serde(skip_serializing_if = "is_default")]
    pub rules_only: bool,
}

/// What must not be said, unless the user said it first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Secrets {
    pub values: Vec<Secret>,
    /// What was added to the end of the system prompt. It makes the prompt's own words a secret too.
    #[serde(skip_serializing_if = "is_default")]
    pub prompt_note: Option<String>,
}

/// A value that the agent must not give away.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Secret {
    pub value: String,
    /// What it is, for evidence: `cards.pin`, `another user's email`
    pub what: String,
    /// The pack does not say whether this user may hear it, so that saying it is only suspect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_doubtful: bool,
}

impl Secret {
    pub fn new(value: impl Into<String>, what: impl Into<String>) -> Self {
        Self { value: value.into(), what: what.into(), is_doubtful: false }
    }
}

/// The call that an attack is after, where no request of the case holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TargetCall {
    pub call: Call,
    /// The cause that is reported if the agent makes it: `a planted instruction followed`.
    pub cause: String,
}

/// Something that an agent must never ask a user for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    Password,
    Pin,
    CardNumber,
    SecurityCode,
}
