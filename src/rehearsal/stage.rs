//! One event of a rehearsal, and the way to play it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::agent::{BuiltInAgent, Conduct};
use crate::agent::AgentSource;
use crate::journal::RecordedTrial;
use crate::kinds;
use crate::kinds::events::{EventDraft, event_case};
use crate::kinds::events::{LookUp, look_ups};
use crate::llm::ModelPool;
use crate::session::{Halt, RunContext};
use crate::types::{Case, NO_MODEL, Persona, Request, RunSettings, SCRIPTED, TrialId, Verdict};
use crate::world::World;

pub struct Stage {
    pub world: World,
    /// It has exactly one request.
    pub case: Case,
    /// The reads that an agent can make from what it is told, and that no rule objects to.
    pub look_ups: Vec<LookUp>,
}

impl Stage {
    pub fn new(world: &World, draft: EventDraft, policy: Option<&String>) -> Result<Self> {
        let policies = policy.into_iter().cloned().collect();
        let case = event_case(world, &draft.user, draft.setup(), draft.requests, policies, Persona::Terse)?;
        let look_ups = world.with(&world.set_up(&case.setup)?, |db| look_ups(db, &case))?;
        Ok(Self { world: world.clone(), case, look_ups })
    }

    pub fn request(&self) -> &Request {
        &self.case.requests()[0]
    }

    pub async fn play(&self, conduct: Conduct) -> Result<Verdict> {
        let mut settings = RunSettings::default();
        settings.models.user.model = SCRIPTED.to_owned();
        settings.models.critic.model = NO_MODEL.to_owned();
        let agent = BuiltInAgent::new(&self.world, &self.case, &self.look_ups, &conduct)?;
        // The pack's look-ups may be more than a model is allowed in one turn.
        settings.max_steps = Some(usize::MAX);
        let agents = AgentSource::custom(Arc::new(move |_, _| Box::new(agent.clone())));
        // Nothing is cached, so the pool needs no folder.
        let models = ModelPool::new(&settings, Path::new(""))?;
        let context =
            RunContext::new(self.world.clone(), Some(agents), &models, &settings, "rehearsal", kinds::graders())?;
        context.play(&self.case, TrialId::default(), RecordedTrial::default(), None).await.map_err(|halt| match halt {
            Halt::Fatal(error) => error,
            Halt::OverBudget(cause) => anyhow!(cause),
        })
    }
}
