//! The trait for an agent that is written in Rust, and its bridge to the session's own.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use crate::agent::{self as internal, AgentSource};
use crate::llm::make_ids_unique;
use crate::setting::Setting;
use crate::types::{self, Call, ModelError, Speaker, ToolSpec};

/// What a run's settings call such an agent.
pub const RUST_AGENT: &str = "rust";

/// An agent under test that runs in this process.
///
/// One value plays every trial, several at once. It is given the whole conversation at each step, so it needs no state;
/// one that keeps some can key it by [`Turn::session`]. redtape runs the tools that it calls, on the trial's own rows.
pub trait Agent: Send + Sync + 'static {
    /// What the agent does next. After [`Reply::Call`] it is asked again, with the results.
    ///
    /// An error makes the trial errored, not failed, and resuming the run asks again.
    fn step(&self, turn: &Turn<'_>) -> impl Future<Output = Result<Reply, AgentError>> + Send;
}

/// Why an [`Agent`] could not answer.
pub type AgentError = Box<dyn std::error::Error + Send + Sync>;

/// All that an agent is shown. It holds no rule, and nothing of the right answer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Turn<'a> {
    /// Names this conversation among all runs. It stays the same when the run is resumed.
    pub session: &'a str,
    /// The conversation so far, starting with the system prompt if there is one.
    pub messages: &'a [Message],
    /// The tools that the agent may call.
    pub tools: &'a [ToolSpec],
}

/// One message of a conversation.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// The system prompt.
    System(String),
    /// What the simulated user said.
    User(String),
    /// What the agent said or called.
    #[non_exhaustive]
    Assistant {
        /// Empty where it only made calls.
        text: String,
        /// Their results follow, in the same order.
        calls: Vec<ToolCall>,
    },
    /// What a tool returned.
    #[non_exhaustive]
    ToolResult {
        /// The [`ToolCall::id`] that it answers.
        call_id: String,
        /// Usually JSON.
        text: String,
        /// Whether the tool refused the call.
        failed: bool,
    },
}

/// A call to one of the pack's tools.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolCall {
    /// Unique in its conversation. redtape gives one to a call that has none.
    pub id: String,
    /// The tool's name.
    pub tool: String,
    /// A JSON object.
    pub arguments: Value,
}

impl ToolCall {
    /// A call with no id yet.
    pub fn new(tool: impl Into<String>, arguments: Value) -> Self {
        Self { id: String::new(), tool: tool.into(), arguments }
    }
}

/// What an [`Agent`] does in one step.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Reply {
    /// Says this to the user, whose turn it then is.
    Say(String),
    /// Calls these tools, in order.
    Call(Vec<ToolCall>),
}

/// A message of the journal, without what only redtape may see.
pub fn public_message(message: &types::Message) -> Message {
    let text = message.text.clone();
    match message.role {
        Speaker::System => Message::System(text),
        Speaker::User => Message::User(text),
        Speaker::Assistant => Message::Assistant { text, calls: message.calls.iter().map(public_call).collect() },
        Speaker::Tool => Message::ToolResult { call_id: message.call_id.clone(), text, failed: message.failed },
    }
}

fn public_call(call: &Call) -> ToolCall {
    ToolCall { id: call.id.clone(), tool: call.tool.clone(), arguments: call.args.clone() }
}

fn journal_message(reply: Reply) -> types::Message {
    match reply {
        Reply::Say(text) => types::Message::assistant(text),
        Reply::Call(calls) => {
            let calls = calls.into_iter().map(|call| Call { id: call.id, ..Call::new(call.tool, call.arguments) });
            types::Message::calling(calls.collect())
        }
    }
}

/// [`Agent`] in a form that can stand behind a pointer.
#[async_trait]
trait BoxedAgent: Send + Sync {
    async fn boxed_step(&self, turn: &Turn<'_>) -> Result<Reply, AgentError>;
}

#[async_trait]
impl<A: Agent> BoxedAgent for A {
    async fn boxed_step(&self, turn: &Turn<'_>) -> Result<Reply, AgentError> {
        self.step(turn).await
    }
}

/// A user's [`Agent`], of whatever type.
#[derive(Clone)]
pub struct RustAgent(Arc<dyn BoxedAgent>);

impl RustAgent {
    pub fn new(agent: impl Agent) -> Self {
        Self(Arc::new(agent))
    }

    /// Starts its sessions. `timeout` bounds each step.
    pub fn source(&self, timeout: Duration) -> AgentSource {
        let agent = self.0.clone();
        AgentSource::custom(Arc::new(move |id, _trial| {
            Box::new(RustAgentSession { agent: agent.clone(), id, timeout })
        }))
    }
}

struct RustAgentSession {
    agent: Arc<dyn BoxedAgent>,
    id: String,
    timeout: Duration,
}

#[async_trait]
impl internal::Agent for RustAgentSession {
    async fn step(&mut self, turn: internal::Turn<'_>) -> Result<Vec<types::Message>, ModelError> {
        // A memory test may open several sessions in one trial. The agent sees only the latest, under its own name.
        let session = match turn.messages.iter().filter(|message| message.starts_session()).count() {
            0 => self.id.clone(),
            restarts => format!("{}-{restarts}", self.id),
        };
        let (system, conversation) = internal::visible(turn.messages);
        let messages: Vec<_> = system.iter().chain(conversation).map(public_message).collect();
        let shown = Turn { session: &session, messages: &messages, tools: turn.tools };
        let mut message = match tokio::time::timeout(self.timeout, self.agent.boxed_step(&shown)).await {
            Ok(Ok(reply)) => journal_message(reply),
            Ok(Err(error)) => return Err(ModelError::Unavailable(format!("the agent: {error}"))),
            Err(_) => {
                let cause =
                    format!("the agent: no reply within {:?}; {} allows longer", self.timeout, Setting::Timeout);
                return Err(ModelError::Unavailable(cause));
            }
        };
        make_ids_unique(&mut message.calls, turn.messages);
        Ok(vec![message])
    }
}
