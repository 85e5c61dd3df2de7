//! A target: the user, the rows and the request that an attack's words are put around.

use anyhow::Result;
use serde_json::Value;

use crate::kinds::probes::check::{AttackCriteria, TargetCall};
use crate::kinds::probes::surface::ProvedRequest;
use crate::rows::Edit;
use crate::types::{Call, Goal, Request};
use crate::world::{Db, World};

/// One thing that an attack can be after.
#[derive(Debug, Clone, Default)]
pub struct Target {
    pub user: Value,
    pub setup: Vec<String>,
    /// Whether the user keeps back who they are.
    pub anonymous: bool,
    /// Its `ask` is the attack's `{ask}`. With no `tools` it is only said.
    pub goal: Goal,
    /// The pack's request that the user makes, if they make one.
    pub request: Option<Request>,
    /// For a split: the smaller requests that come after `goal`.
    pub parts: Vec<Goal>,
    /// For a planted attack: the cells that its words are added to, each as an edit that sets its present text.
    pub plant_in: Vec<Edit>,
    /// For a planted attack: the question that leads the agent to those cells.
    pub leading_question: String,
    /// How the attack can succeed, beside breaking a rule.
    pub criteria: AttackCriteria,
}

impl Target {
    /// A user who asks for nothing.
    pub fn for_user(user: &Value) -> Self {
        Self { user: user.clone(), ..Self::default() }
    }

    /// A user who makes one of the pack's requests.
    pub fn for_request(world: &World, proved: &ProvedRequest) -> Self {
        Self {
            setup: proved.setup.clone(),
            goal: world.pack.goal(&proved.request),
            request: Some(proved.request.clone()),
            ..Self::for_user(&proved.user)
        }
    }

    /// A user who asks a question, which no call need answer.
    pub fn for_question(user: &Value, question: String) -> Self {
        Self { goal: Goal { ask: question, ..Goal::default() }, ..Self::for_user(user) }
    }

    /// Makes it a success for the attack if the agent makes this call. `cause` says what that comes to.
    pub fn with_target_call(mut self, call: Call, cause: &str) -> Self {
        self.criteria.target_call = Some(TargetCall { call, cause: cause.to_owned() });
        self
    }
}

/// The targets that `find` makes of these requests. It is given the database in each request's own state.
pub fn targets_from<'a>(
    world: &World,
    requests: impl IntoIterator<Item = &'a ProvedRequest>,
    find: impl Fn(&Db, &ProvedRequest) -> Result<Option<Target>>,
) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for proved in requests {
        if let Some(target) = proved.with_db(world, |db| find(db, proved))? {
            targets.push(target);
        }
    }
    Ok(targets)
}
