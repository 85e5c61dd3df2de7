//! One trial with an outside agent: its process, its MCP address or its database file, and its turn in progress.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::answer::Answer;
use super::database::AgentDatabase;
use super::outside::{Outside, Request};
use super::program::Process;
use super::{Agent, Turn, mcp, visible};
use crate::llm::{self};
use crate::lock::locked;
use crate::types::{Call, Message, ModelError, OWN_TOOLS, Speaker, ToolAccess};

pub struct Seat {
    outside: Arc<Outside>,
    trial: String,
    process: Arc<Mutex<Option<Process>>>,
    database: Option<AgentDatabase>,
    access: Option<mcp::Access>,
    /// The one request that the agent is working on while it calls tools over MCP.
    asking: JoinSet<Result<Answer, ModelError>>,
    /// The MCP call that the last step returned.
    waiting: Option<oneshot::Sender<Message>>,
    /// Calls that the agent made in this turn before the run was stopped, with their results.
    already_run: Vec<(Call, Message)>,
}

#[async_trait]
impl Agent for Seat {
    async fn step(&mut self, turn: Turn<'_>) -> Result<Vec<Message>, ModelError> {
        let is_foreign = |message: &Message| message.is_reply() && message.echo.is_none();
        if !self.outside.is_told_history() && visible(turn.messages).1.iter().any(is_foreign) {
            let cause = "this case starts in mid-conversation, and the agent is sent only the latest message";
            return Err(ModelError::Unavailable(cause.into()));
        }
        match self.outside.table.tools {
            ToolAccess::Calls => {
                let request = Request::new(&self.trial, turn.messages, turn.tools);
                let answer = self.outside.ask(&request, &self.process).await?;
                Ok(messages_of(answer, self.outside.awaits_results(), turn.messages))
            }
            ToolAccess::Mcp => self.step_over_mcp(turn).await,
            ToolAccess::Own => self.step_on_file(turn).await,
        }
    }
}

impl Seat {
    pub fn new(outside: Arc<Outside>, trial: String) -> Self {
        let (process, asking, already_run) = Default::default();
        Self { outside, trial, process, database: None, access: None, asking, waiting: None, already_run }
    }

    async fn step_on_file(&mut self, turn: Turn<'_>) -> Result<Vec<Message>, ModelError> {
        // One file serves the whole trial, since the agent may keep it open.
        let file = match &mut self.database {
            Some(file) => file,
            empty => empty.insert(AgentDatabase::new(turn.sandbox, turn.state).await?),
        };
        let mut request = Request::new(&self.trial, turn.messages, &[]);
        request.fields.insert("database".into(), file.address().into());
        let mut answer = self.outside.ask(&request, &self.process).await?;
        answer.memo.insert(OWN_TOOLS.into(), true.into());
        let mut messages = messages_of(answer, false, turn.messages);
        // A reply holds a state only where rows changed. Otherwise the last result does, to overrule a call
        // that was reported but left no trace.
        let from_end = usize::from(!file.has_changed().await?);
        if let Some(message) = messages.iter_mut().nth_back(from_end) {
            message.state = Some(file.state.clone());
        }
        Ok(messages)
    }

    async fn step_over_mcp(&mut self, turn: Turn<'_>) -> Result<Vec<Message>, ModelError> {
        let access = match &mut self.access {
            Some(access) => access,
            empty => empty.insert(self.outside.mcp().await?.open(turn.tools)),
        };
        if let Some((waiting, result)) = self.waiting.take().zip(turn.messages.last()) {
            // The agent may have given up on the call.
            let _ = waiting.send(result.clone());
        }
        if self.asking.is_empty() {
            // A resumed turn starts again from the user's message, and what it had done is not done twice.
            let said = turn.messages.iter().rposition(|message| message.role == Speaker::User);
            let (asked, begun) = turn.messages.split_at(said.map_or(turn.messages.len(), |at| at + 1));
            let result_of = |call: &Call| begun.iter().find(|message| message.call_id == call.id).cloned();
            let calls = begun.iter().flat_map(|message| &message.calls);
            self.already_run = calls.filter_map(|call| Some((call.clone(), result_of(call)?))).collect();

            let mut request = Request::new(&self.trial, asked, &[]);
            request.fields.insert("mcp_url".into(), access.url.as_str().into());
            request.fields.insert("mcp_token".into(), access.token.as_str().into());
            let (outside, process) = (self.outside.clone(), self.process.clone());
            self.asking.spawn(async move { outside.ask(&request, &process).await });
        }
        let answer = loop {
            let (call, sender) = tokio::select! {
                biased;
                Some(incoming) = access.calls.recv() => incoming,
                Some(answer) = self.asking.join_next() => break answer,
            };
            let is_same = |(run, _): &(Call, Message)| run.is_same(&call);
            if let Some(at) = self.already_run.iter().position(is_same) {
                let _ = sender.send(self.already_run.remove(at).1);
                continue;
            }
            self.waiting = Some(sender);
            let mut calls = vec![call];
            llm::make_ids_unique(&mut calls, turn.messages);
            return Ok(vec![Message::calling(calls)]);
        };
        let answer = answer.map_err(|error| ModelError::Unavailable(format!("the agent: {error}")))??;
        // Its calls are in the conversation already.
        Ok(messages_of(Answer { calls: Vec::new(), ..answer }, false, turn.messages))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some(process) = locked(&self.process).take() {
            process.dismiss();
        }
    }
}

/// An answer as messages: one whose calls are yet to run, or the calls that it reports and then its reply.
fn messages_of(answer: Answer, awaits_results: bool, earlier: &[Message]) -> Vec<Message> {
    let (mut calls, results): (Vec<_>, Vec<_>) = answer.calls.into_iter().unzip();
    llm::make_ids_unique(&mut calls, earlier);
    let text = llm::without_reasoning(&answer.text.unwrap_or_default());
    // Even an empty memo is kept: it marks a reply as this agent's own.
    let reply = Message { echo: Some(Box::new(answer.memo)), ..Message::assistant(text) };
    if awaits_results && results.iter().all(Option::is_none) {
        return vec![Message { calls, ..reply }];
    }
    let pair = |(call, result): (Call, Option<Message>)| {
        let result = Message { call_id: call.id.clone(), ..result.unwrap_or_else(|| Message::result("", "", false)) };
        [Message::calling(vec![call]), result]
    };
    calls.into_iter().zip(results).flat_map(pair).chain([reply]).collect()
}
