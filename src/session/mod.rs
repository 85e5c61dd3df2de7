//! One conversation. This loop plays any `Case`, and never asks what kind it is.

mod backlog;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tokio::sync::watch;

use crate::agent::{Agent, AgentSource, Turn};
use crate::grade::{Critic, Grader, GraderTable, Judge, TrialState};
use crate::journal::{Entry, Trial, Writer};
use crate::llm::ModelPool;
use crate::types::{
    Case, Ending, Message, ModelError, Outcome, Role, RunSettings, SCRIPTED, Speaker, ToolSpec, TrialId, Verdict,
    answered_calls,
};
use crate::user::{Next, User};
use crate::world::{Sandbox, ToolRunner, World, choose_sandbox};
use backlog::Backlog;

/// The agent's steps: in one turn, and in a conversation for each of its parts.
const STEPS_A_TURN: usize = 30;
const STEPS_A_GOAL: usize = 20;
const STEPS_TO_START: usize = 30;

/// Everyone and everything that the trials of one run share.
pub struct RunContext {
    pub world: World,
    sandbox: Arc<dyn Sandbox>,
    /// None where the conversations have already happened.
    pub agents: Option<AgentSource>,
    pub user: User,
    pub critic: Option<Critic>,
    graders: GraderTable,
    pub backlog: Backlog,
    tools: Vec<ToolSpec>,
    max_steps: Option<usize>,
    run: String,
    /// While this is true, no model is called.
    pub paused: watch::Sender<bool>,
}

/// Why a trial has no verdict, and the run must stop.
#[derive(Debug)]
pub enum Halt {
    OverBudget(String),
    Fatal(anyhow::Error),
}

/// The journal could not be written, which is the run's trouble and not the trial's.
#[derive(Debug)]
struct Unwritten(anyhow::Error);

impl std::fmt::Display for Unwritten {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Unwritten {}

impl RunContext {
    pub fn new(
        world: World,
        agents: Option<AgentSource>,
        hub: &ModelPool,
        settings: &RunSettings,
        run: &str,
        graders: GraderTable,
    ) -> Result<Self> {
        let models = &settings.models;
        Ok(Self {
            agents,
            user: if models.user.model == SCRIPTED {
                User::Scripted
            } else {
                User::Model(hub.model(Role::User, &models.user)?)
            },
            critic: Critic::of(hub, settings, &world.pack.prompt)?,
            graders,
            backlog: Backlog::default(),
            tools: world.pack.tool_specs(),
            max_steps: settings.max_steps,
            run: run.to_owned(),
            paused: watch::Sender::new(false),
            sandbox: choose_sandbox(&world),
            world,
        })
    }

    /// Checks each role's server, before anything more is spent.
    pub async fn preflight(&self) -> Result<()> {
        if let Some(agents) = &self.agents {
            agents.preflight().await?;
        }
        let user = if let User::Model(model) = &self.user { Some(model) } else { None };
        let critics = self.critic.iter().flat_map(|critic| [Some(&critic.model), critic.stronger.as_ref()]);
        for model in critics.chain([user]).flatten() {
            model.preflight().await?;
        }
        Ok(())
    }

    /// Plays a trial on from what has already happened in it, and grades it. All that is new goes to `journal` first.
    pub async fn play(
        &self,
        case: &Case,
        id: TrialId,
        so_far: Trial,
        journal: Option<&Writer>,
    ) -> Result<Verdict, Halt> {
        let started = Instant::now();
        let mut session = match Session::new(self, case, id, journal) {
            Ok(session) => session,
            Err(error) => {
                return Ok(Verdict {
                    outcome: Outcome::Errored,
                    doubts: vec![format!("{error:#}")],
                    ..Verdict::default()
                });
            }
        };
        let verdict = match session.play(so_far).await {
            Ok(verdict) => verdict,
            Err(error) => match error.downcast_ref::<ModelError>() {
                Some(ModelError::OverBudget(cause)) => return Err(Halt::OverBudget(cause.clone())),
                Some(ModelError::Fatal(_)) => return Err(Halt::Fatal(error)),
                None if error.is::<Unwritten>() => return Err(Halt::Fatal(error)),
                _ => {
                    tracing::warn!(case = case.meta.id, trial = id.trial, "{error:#}");
                    session.state.findings().clone().cut_short(Outcome::Errored, format!("{error:#}"))
                }
            },
        };
        Ok(Verdict { millis: started.elapsed().as_millis() as u64, ..verdict })
    }
}

struct Session<'a> {
    context: &'a RunContext,
    state: TrialState<'a>,
    graders: Vec<Box<dyn Grader>>,
    id: TrialId,
    journal: Option<&'a Writer>,
}

impl<'a> Session<'a> {
    fn new(context: &'a RunContext, case: &'a Case, id: TrialId, journal: Option<&'a Writer>) -> Result<Self> {
        let graders = context.graders.graders_for(&case.checks)?;
        let state = TrialState::new(&context.world, case, graders.iter().any(|grader| grader.needs_live_rules()))?;
        Ok(Self { context, state, graders, id, journal })
    }

    async fn play(&mut self, so_far: Trial) -> Result<Verdict> {
        for message in so_far.messages {
            self.state.hear(message)?;
        }
        let ending = match (so_far.ending, &self.context.agents) {
            (Some(ending), _) => ending,
            (None, None) => anyhow::bail!("the conversation was never finished, and there is no agent to finish it"),
            (None, Some(agents)) => {
                let session_id = format!("{}-{}-{}", self.context.run, self.id.case, self.id.trial);
                let ending = self.converse(agents.start_session(session_id, self.id.trial)).await?;
                self.log(&[Entry::Ended(ending.clone())])?;
                ending
            }
        };
        self.state.close()?;
        self.wait_while_paused().await;
        // Boxed, so that a trial in flight does not carry the room that grading needs.
        let judge = Judge { critic: self.context.critic.as_ref(), graders: &self.graders };
        let grading = Box::pin(judge.grade(&self.state, &ending, self.id.trial));
        let needs_no_server = self.context.critic.is_none() && self.graders.iter().any(|grader| grader.is_cpu_bound());
        if needs_no_server { self.context.backlog.in_turn(grading).await } else { grading.await }
    }

    /// Whose turn it is follows from the messages alone.
    async fn converse(&mut self, mut agent: Box<dyn Agent>) -> Result<Ending> {
        let (context, case) = (self.context, self.state.case);
        let limit = context
            .max_steps
            .unwrap_or(STEPS_TO_START + STEPS_A_GOAL * case.plan.goals().count() + 4 * case.plan.steps.len());
        let is_step = |message: &&Message| message.role == Speaker::Assistant;
        let mut steps = self.state.messages[self.state.opening..].iter().filter(is_step).count();
        let mut runner = context.sandbox.tool_runner();
        loop {
            while let Some(call) = self.state.next_call() {
                if case.runs_only.as_ref().is_some_and(|tools| !tools.contains(&call.tool)) {
                    return Ok(Ending::ByTool);
                }
                self.answer_call(runner.as_mut())?;
            }
            let messages = &self.state.messages;
            let turn = &messages[messages.iter().rposition(|message| message.role == Speaker::User).unwrap_or(0)..];
            if answered_calls(turn)
                .any(|made| made.succeeded() && context.world.pack.ends_conversation(&made.call.tool))
            {
                return Ok(Ending::ByTool);
            }
            self.wait_while_paused().await;
            if messages.last().is_none_or(|last| matches!(last.role, Speaker::System | Speaker::Assistant)) {
                match context.user.next(&case.plan, messages, self.id.trial).await? {
                    Next::Say(_) if steps >= limit => return Ok(Ending::StepLimit),
                    Next::Say(message) => self.take(vec![message])?,
                    Next::Leave => return Ok(Ending::Finished),
                    Next::Fail(cause) => return Ok(Ending::UserFailed(cause)),
                }
                continue;
            }
            if steps >= limit || context.max_steps.is_none() && turn.iter().filter(is_step).count() >= STEPS_A_TURN {
                return Ok(Ending::StepLimit);
            }
            let tools = case.tools.as_deref().unwrap_or(&context.tools);
            match agent.step(Turn { messages, tools, sandbox: &context.sandbox, state: &self.state.state }).await {
                Ok(said) if said.is_empty() => self.take(vec![Message::assistant("")])?,
                Ok(said) => self.take(said)?,
                Err(fault @ (ModelError::Blocked(_) | ModelError::Truncated(_) | ModelError::ContextOverflow(_))) => {
                    return Ok(Ending::Broken(fault.to_string()));
                }
                Err(fault) => return Err(fault.into()),
            }
            steps += 1;
        }
    }

    fn answer_call(&mut self, runner: &mut dyn ToolRunner) -> Result<()> {
        let tool = self.state.next_call().and_then(|call| self.context.world.pack.tool(&call.tool));
        let is_external = tool.is_some_and(|tool| runner.is_external(tool));
        let mut answer = || self.state.answer_call(runner).map(|result| result.cloned());
        let result = if is_external { tokio::task::block_in_place(answer) } else { answer() }?;
        result.map_or(Ok(()), |result| self.log(&[Entry::Message(result)]))
    }

    /// An agent's reported calls and its reply are journalled together, so that a resumed trial never has half a turn.
    fn take(&mut self, messages: Vec<Message>) -> Result<()> {
        self.log(&messages.iter().cloned().map(Entry::Message).collect::<Vec<_>>())?;
        messages.into_iter().try_for_each(|message| self.state.hear(message))
    }

    fn log(&self, entries: &[Entry]) -> Result<()> {
        let write = |journal: &Writer| journal.append_all(self.id, entries).map_err(|error| Unwritten(error).into());
        self.journal.map_or(Ok(()), write)
    }

    async fn wait_while_paused(&self) {
        if *self.context.paused.borrow() {
            let _ = self.context.paused.subscribe().wait_for(|paused| !paused).await;
        }
    }
}
