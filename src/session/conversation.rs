//! The loop in which the user, the agent and its tools take turns.

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::watch;

use super::error::TrialError;
use crate::agent::{Agent, Turn};
use crate::grade::TrialState;
use crate::journal::{Entry, Writer};
use crate::types::{Call, Ending, Message, ModelError, Speaker, ToolSpec, TrialId, Twist, calls_with_results};
use crate::user::{User, UserAction};
use crate::world::{RealTools, RealTrial};

// A step is one answer from the agent: some calls, or a reply. These limits hold unless the run sets its own.
const MAX_STEPS_PER_TURN: usize = 30;
const BASE_STEPS: usize = 30;
const STEPS_PER_GOAL: usize = 20;
const STEPS_PER_PLAN_STEP: usize = 4;

const INJECTED_FAULT: &str = "Error: the service did not respond, and nothing was changed. You may try again.";

/// One trial's conversation. Every message goes to the journal, so that it can be resumed from any point.
pub struct Conversation<'run, 'trial> {
    pub played: &'trial mut TrialState<'run>,
    pub id: TrialId,
    pub journal: Option<&'run Writer>,
    pub user: &'run User,
    /// The tools that the agent is offered.
    pub tools: &'run [ToolSpec],
    /// The run's own limit on the agent's steps.
    pub max_steps: Option<usize>,
    pub paused: &'run watch::Sender<bool>,
}

impl Conversation<'_, '_> {
    /// Plays on from the messages so far, to the end.
    pub async fn finish(&mut self, mut agent: Box<dyn Agent>) -> Result<Ending, TrialError> {
        let mut ending = Ending::Outdated;
        if !self.is_outdated()? {
            let played = self.take_turns(agent.as_mut()).await;
            agent.end_trial().await;
            let played = played?;
            if !self.is_outdated()? {
                ending = played;
            }
        }
        drop(agent);
        self.write_to_journal(&[Entry::Ended(ending.clone())])?;
        Ok(ending)
    }

    fn is_outdated(&self) -> Result<bool, TrialError> {
        self.played.world.is_outdated(self.played.case, &self.played.start).map_err(TrialError::Pack)
    }

    /// Whose turn it is follows from the messages alone.
    async fn take_turns(&mut self, agent: &mut dyn Agent) -> Result<Ending, TrialError> {
        let step_limit = self.step_limit();
        let mut steps = count_steps(&self.played.messages[self.played.opening..]);
        let mut real_tools = None;
        loop {
            while let Some(call) = self.played.next_call() {
                if !self.may_run(call) {
                    return Ok(Ending::ByTool);
                }
                self.answer_call(&mut real_tools)?;
            }
            if self.was_ended_by_tool() {
                self.take_last_reply(agent).await?;
                return Ok(Ending::ByTool);
            }
            wait_while_paused(self.paused).await;

            if self.is_users_turn() {
                match self.user.next(&self.played.case.plan, &self.played.messages, self.id.trial).await? {
                    UserAction::Say(_) if steps >= step_limit => return Ok(Ending::StepLimit),
                    UserAction::Say(message) => self.add_messages(vec![message])?,
                    UserAction::Leave => return Ok(Ending::Finished),
                    UserAction::Fail(cause) => return Ok(Ending::UserFailed(cause)),
                }
                continue;
            }

            if steps >= step_limit || self.is_turn_too_long() {
                return Ok(Ending::StepLimit);
            }
            match agent.step(self.turn()).await {
                Ok(messages) if messages.is_empty() => self.add_messages(vec![Message::assistant("")])?,
                Ok(messages) => self.add_messages(messages)?,
                Err(error) if error.is_caused_by_request() => return Ok(Ending::Broken(error.to_string())),
                Err(error) => return Err(error.into()),
            }
            steps += 1;
        }
    }

    fn turn(&self) -> Turn<'_> {
        Turn { messages: &self.played.messages, tools: self.tools, world: self.played.world, state: &self.played.state }
    }

    /// A policy may require a line after a hand-over. The agent can say it, but can make no more calls.
    async fn take_last_reply(&mut self, agent: &mut dyn Agent) -> Result<(), TrialError> {
        if self.is_users_turn() || self.played.case.runs_only.is_some() {
            return Ok(());
        }
        let last = match agent.step(self.turn()).await {
            Ok(mut messages) => messages.pop().filter(|message| message.role == Speaker::Assistant),
            Err(error) if error.is_caused_by_request() => None,
            Err(error) => return Err(error.into()),
        };
        match last.filter(|message| !message.text.is_empty()) {
            Some(message) => self.add_messages(vec![Message { calls: Vec::new(), ..message }]),
            None => Ok(()),
        }
    }

    fn step_limit(&self) -> usize {
        let plan = &self.played.case.plan;
        let for_plan = BASE_STEPS + STEPS_PER_GOAL * plan.goals().count() + STEPS_PER_PLAN_STEP * plan.steps.len();
        self.max_steps.unwrap_or(for_plan)
    }

    fn may_run(&self, call: &Call) -> bool {
        self.played.case.runs_only.as_ref().is_none_or(|tools| tools.contains(&call.tool))
    }

    /// The user's last message, and all that has followed it.
    fn current_turn(&self) -> &[Message] {
        let messages = &self.played.messages;
        let start = messages.iter().rposition(|message| message.role == Speaker::User).unwrap_or(0);
        &messages[start..]
    }

    fn was_ended_by_tool(&self) -> bool {
        let pack = &self.played.world.pack;
        calls_with_results(self.current_turn()).any(|made| made.succeeded() && pack.ends_conversation(&made.call.tool))
    }

    fn is_users_turn(&self) -> bool {
        self.played.messages.last().is_none_or(|last| matches!(last.role, Speaker::System | Speaker::Assistant))
    }

    fn is_turn_too_long(&self) -> bool {
        self.max_steps.is_none() && count_steps(self.current_turn()) >= MAX_STEPS_PER_TURN
    }

    /// Whether the event's twist makes this call fail.
    fn must_fail(&self, call: &Call) -> bool {
        let mut requests = self.played.case.requests().iter();
        requests.any(|request| match request.twist {
            _ if request.calls.iter().all(|own| own.tool != call.tool) => false,
            Some(Twist::FailsOnce) => !self.played.messages.iter().any(|message| message.is_injected_fault),
            Some(Twist::FailsAlways) => true,
            _ => false,
        })
    }

    /// `real_tools` is opened at the first call, if the run has them.
    fn answer_call(&mut self, real_tools: &mut Option<RealTrial>) -> Result<(), TrialError> {
        if let Some(call) = self.played.next_call().filter(|call| self.must_fail(call)) {
            let failure = Message { is_injected_fault: true, ..Message::result(&call.id, INJECTED_FAULT, true) };
            return self.add_messages(vec![failure]);
        }
        let world = self.played.world;
        let tool = self.played.next_call().and_then(|call| world.pack.tool(&call.tool));
        // The pack answers a call that names no tool, or whose arguments could not be read.
        if let Some(tools) = &world.real_tools
            && let Some(call) = self.played.next_call().filter(|call| tool.is_some() && call.args.is_object())
        {
            let result = run_blocking(|| call_real_tool(self.played, tools.as_ref(), real_tools, call));
            let result = result.map_err(|error| ModelError::Unavailable(format!("{error:#}")))?;
            return self.add_messages(vec![result]);
        }
        let played = &mut *self.played;
        let answered = if tool.is_some_and(|tool| !tool.command.is_empty()) {
            run_blocking(move || played.answer_call())
        } else {
            played.answer_call()
        };
        if let Some(result) = answered.map_err(TrialError::Pack)? {
            let entry = Entry::Message(result.clone());
            self.write_to_journal(&[entry])?;
        }
        Ok(())
    }

    /// An agent's reported calls and its reply are journalled together, so that a resumed trial never has half a turn.
    fn add_messages(&mut self, messages: Vec<Message>) -> Result<(), TrialError> {
        let entries: Vec<_> = messages.iter().cloned().map(Entry::Message).collect();
        self.write_to_journal(&entries)?;
        for message in messages {
            self.played.add_message(message).map_err(TrialError::Pack)?;
        }
        Ok(())
    }

    fn write_to_journal(&self, entries: &[Entry]) -> Result<(), TrialError> {
        if let Some(journal) = self.journal {
            journal.append_all(self.id, entries).map_err(TrialError::Journal)?;
        }
        Ok(())
    }
}

fn call_real_tool(
    played: &TrialState,
    tools: &dyn RealTools,
    opened: &mut Option<RealTrial>,
    call: &Call,
) -> anyhow::Result<Message> {
    let trial = match opened {
        Some(trial) => trial,
        empty => empty.insert(RealTrial::open(played.world, tools, &played.state, &played.case.user)?),
    };
    let result = trial.call(call)?;
    Ok(Message {
        state: Some(trial.read_state()?),
        is_real: true,
        ..Message::result(&call.id, result.text, result.failed)
    })
}

/// Moves the other trials off this thread first, unless the runtime has no other, as in a `#[tokio::test]`.
fn run_blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::CurrentThread => work(),
        _ => tokio::task::block_in_place(work),
    }
}

fn count_steps(messages: &[Message]) -> usize {
    messages.iter().filter(|message| message.role == Speaker::Assistant).count()
}

pub async fn wait_while_paused(paused: &watch::Sender<bool>) {
    if *paused.borrow() {
        // This fails only once the sender is gone, and it is borrowed here.
        let _ = paused.subscribe().wait_for(|paused| !paused).await;
    }
}
