//! An agent that is a program of the user's own: what it is told each turn, and which way that travels.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::a2a::{Card, Said};
use super::answer::Answer;
use super::program::{Process, Program};
use super::seat::Seat;
use super::{endpoint, mcp, template, visible};
use crate::llm::{self, Key, Line, ModelPool, Price, Trouble, http};
use crate::types::{Message, ModelError, ModelSettings, OutsideAgent, Role, Row, Speaker, ToolAccess, ToolSpec, plain};

/// What all the trials of a run share.
pub struct Outside {
    pub table: OutsideAgent,
    pub price: Option<Price>,
    /// The fields and variables that its templates use.
    names: Vec<String>,
    program: Option<Program>,
    key: Key,
    /// Every credential that it could repeat.
    secrets: Vec<String>,
    line: Line,
    card: OnceCell<Card>,
    mcp: OnceCell<mcp::Server>,
    has_answered: AtomicBool,
}

/// One request, before any template.
pub struct Request {
    pub fields: Row,
    /// From the agent's last answer in this session.
    memo: Row,
}

impl Request {
    pub fn new(trial: &str, messages: &[Message], tools: &[ToolSpec]) -> Self {
        let (system, session) = visible(messages);
        let memo = session.iter().rev().find_map(|message| message.echo.as_deref()).cloned().unwrap_or_default();
        let ours = uuid(&format!("{trial} {}", messages.iter().filter(|message| message.starts_session()).count()));
        let bare = |message: &Message| Message { echo: None, state: None, ..message.clone() };
        let whole: Vec<_> = system.iter().chain(session).map(bare).collect();
        let is_spoken = |message: &&Message| message.role != Speaker::Tool && !message.text.is_empty();
        let line = |message: &Message| json!({"role": message.role.name(), "content": message.text});
        let dialogue: Vec<_> = session.iter().filter(is_spoken).map(line).collect();
        let said = session.iter().rposition(|message| message.role == Speaker::User).unwrap_or(0);
        let results = session.iter().rposition(|message| message.role != Speaker::Tool).map_or(0, |at| at + 1);
        let result =
            |message: &Message| json!({"id": message.call_id, "result": message.text, "failed": message.failed});
        let fields = [
            ("trial", uuid(trial).into()),
            ("session", memo.get("session").cloned().unwrap_or(ours.into())),
            ("turn", session.iter().filter(|message| message.role == Speaker::User).count().into()),
            ("message", session.get(said).map(|message| message.text.as_str()).into()),
            ("results", session[results..].iter().map(result).collect()),
            ("system", system.first().map_or("", |message| &message.text).into()),
            ("messages", json!(llm::wire_messages(whole.iter()))),
            ("history", session[..said].iter().filter(is_spoken).map(line).collect()),
            ("dialogue", dialogue.into()),
            ("tools", json!(llm::wire_tools(tools))),
        ];
        Self { fields: fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(), memo }
    }
}

/// `name` in the form of a UUID, which many servers ask of an id.
fn uuid(name: &str) -> String {
    let hex = blake3::hash(name.as_bytes()).to_hex();
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}

impl Outside {
    pub fn new(hub: &ModelPool, table: OutsideAgent, settings: &ModelSettings) -> Result<Self> {
        let names = template::names_in(&table)?;
        let key = Key::of_role(Role::Agent, settings.key_env.as_deref())?;
        let is_secret = |variable: &str| {
            http::names_a_secret(variable)
                || table.headers.values().any(|value| value.contains(&format!("${{{variable}}}")))
        };
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let secrets = variables.filter(|(name, _)| is_secret(name)).map(|(_, value)| value.trim().to_owned());
        let secrets: Vec<_> = secrets.chain(key.value.clone()).collect();
        let program = table.command.as_ref().map(|command| Program::new(command, &table)).transpose()?;
        if program.is_none() {
            endpoint::address(&table, &key, &secrets, &Row::new())?;
        }
        Ok(Self {
            price: Price::given(Role::Agent, settings)?,
            line: hub.line(Role::Agent, "outside"),
            card: OnceCell::new(),
            mcp: OnceCell::new(),
            has_answered: AtomicBool::new(false),
            table,
            names,
            program,
            key,
            secrets,
        })
    }

    pub fn seat(self: &Arc<Self>, trial: String) -> Seat {
        Seat::new(self.clone(), trial)
    }

    fn sends(&self, fields: &[&str]) -> bool {
        let by_default = self.table.body.is_none() && self.table.a2a.is_none();
        by_default || self.table.a2a.is_none() && self.names.iter().any(|name| fields.contains(&name.as_str()))
    }

    /// Whether each request holds the conversation so far.
    pub fn is_told_history(&self) -> bool {
        self.sends(&["messages", "dialogue", "history"])
    }

    /// Whether its calls are for us to run, and not a report of what it ran.
    pub fn awaits_results(&self) -> bool {
        self.table.tools == ToolAccess::Calls && self.sends(&["messages", "results"])
    }

    /// An agent that keeps state, or acts on the world, may do a thing twice if it is asked twice.
    fn may_repeat(&self) -> bool {
        let has_session = self.table.session.is_some() || self.names.iter().any(|name| name == "session");
        let is_stateless = self.table.url.is_some() && (self.is_told_history() || !has_session);
        self.table.retry.unwrap_or(is_stateless && self.table.tools == ToolAccess::Calls)
    }

    pub async fn mcp(&self) -> Result<&mcp::Server, ModelError> {
        let server = self.mcp.get_or_try_init(|| mcp::Server::start(&self.table)).await;
        server.map_err(|error| ModelError::Fatal(format!("the agent: {error:#}")))
    }

    /// A chat where one needs no trial, and otherwise a sign of life. A program's first trial is its check.
    pub async fn preflight(&self) -> Result<()> {
        if self.table.tools == ToolAccess::Mcp {
            self.mcp().await?;
        }
        if self.program.is_some() {
            return Ok(());
        }
        let request = Request::new(&rand::random::<u128>().to_string(), &[llm::greeting()], &[]);
        let checked = if self.table.tools == ToolAccess::Calls {
            self.ask(&request, &Mutex::default()).await.map(drop)
        } else {
            let (url, peer) = endpoint::address(&self.table, &self.key, &self.secrets, &request.fields)?;
            let knock = || async {
                match self.table.a2a {
                    Some(_) => self.card.get_or_try_init(|| Card::fetch(&url, &peer)).await.map(drop),
                    None => http::send(peer.get(&url)?).await.map(drop),
                }
            };
            self.line.call(true, knock).await.map_err(|trouble| trouble.blame(&self.who()))
        };
        match checked.and_then(|()| self.line.can_count()) {
            Err(ModelError::Fatal(cause) | ModelError::Unavailable(cause)) => bail!(cause),
            _ => Ok(()),
        }
    }

    fn who(&self) -> String {
        let address = self.table.url.as_ref().or(self.table.a2a.as_ref());
        address.map_or_else(|| "the agent".into(), |address| format!("the agent at {address}"))
    }

    pub async fn ask(&self, request: &Request, process: &Mutex<Option<Process>>) -> Result<Answer, ModelError> {
        let token = request.fields.get("mcp_token").map(plain);
        let secrets: Vec<_> = self.secrets.iter().cloned().chain(token).collect();
        let body = self.body(request);
        let asked = self.line.call(self.may_repeat(), || self.send(request, &body, &secrets, process)).await;
        let mut answer = asked.map_err(|trouble| {
            match trouble {
                // Until one answer has been understood, the set-up is the likelier fault, and every trial would meet it.
                Trouble::Rejected(cause) if !self.has_answered.load(Ordering::Relaxed) => {
                    ModelError::Fatal(cause).into()
                }
                trouble => trouble,
            }
            .blame(&self.who())
        })?;
        self.has_answered.store(true, Ordering::Relaxed);
        // Again, since a stream may have brought a key in pieces.
        answer.text.iter_mut().for_each(|text| http::scrub_text(text, &secrets));
        if let Some(session) = request.memo.get("session") {
            answer.memo.entry("session").or_insert(session.clone());
        }
        self.line.count_usage(
            &answer.usage,
            (body.to_string().len(), answer.text.as_ref().map_or(0, String::len)),
            self.price,
            None,
        );
        Ok(answer)
    }

    /// For A2A, the request's metadata.
    fn body(&self, request: &Request) -> Value {
        let mut fields = request.fields.clone();
        // An agent that chooses the session's id is told none until it has.
        if self.table.session.is_some() && !request.memo.contains_key("session") {
            fields.insert("session".into(), Value::Null);
        }
        let left_out: &[&str] = match (&self.table.body, &self.table.a2a) {
            (Some(template), _) => return template::fill(template, &fields),
            (None, Some(_)) => &["message", "messages", "dialogue", "history", "results", "tools"],
            (None, None) => &["dialogue", "history"],
        };
        fields.retain(|name, _| !left_out.contains(&name.as_str()));
        fields.into()
    }

    async fn send(
        &self,
        Request { fields, memo }: &Request,
        body: &Value,
        secrets: &[String],
        process: &Mutex<Option<Process>>,
    ) -> Result<Answer, Trouble> {
        if let Some(program) = &self.program {
            return Answer::whole(&program.ask(process, fields, body, secrets).await?, &self.table);
        }
        let address = endpoint::address(&self.table, &self.key, secrets, fields);
        let (url, peer) = address.map_err(|error| ModelError::Fatal(format!("{error:#}")))?;
        if self.table.a2a.is_none() {
            return endpoint::ask(&url, &peer, body, &self.table).await;
        }
        let card = self.card.get_or_try_init(|| Card::fetch(&url, &peer)).await?;
        let field = |name| fields.get(name).map(plain).unwrap_or_default();
        let (id, text) = (uuid(&(field("session") + &field("turn"))), field("message"));
        card.ask(&peer, Said { id: &id, text: &text, metadata: body, memo }, &self.table).await
    }
}
