//! Chat models behind one door, where every call is metered, budgeted, retried and cached.
//!
//! Keys are read here and in `agent` alone, and no text that leaves either holds one.

mod author;
mod cache;
mod endpoint;
pub mod http;
mod line;
mod meter;
mod parse;
mod price;
mod repair;
mod reply;
mod request;
pub mod schema;
mod server;
mod throttle;
mod trouble;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;

use crate::embedded;
use crate::lock::locked;
use crate::types::{ChatModel, ChatReply, ChatRequest, ModelError, ModelSettings, Role, RunSettings, Spend};
use cache::Cache;
use endpoint::Endpoint;
use meter::Meter;
use server::Server;
use throttle::Throttle;

pub use author::{Author, items};
pub use endpoint::Key;
pub use line::Line;
pub use parse::{json_in, parse_budget, parse_duration};
pub use price::Price;
pub use repair::RepairLoop;
pub use reply::{make_ids_unique, read_call, read_message, spoken, without_reasoning};
pub use request::{wire_messages, wire_tools, written_tools};
pub use server::greeting;
pub use trouble::{Trouble, complaint_in};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// What all the models of a run share: the meter, the cache and the connections.
#[derive(Clone)]
pub struct ModelPool(Arc<Shared>);

struct Shared {
    meter: Arc<Meter>,
    cache: Option<Cache>,
    replay: bool,
    timeout: Duration,
    /// By address and model, which is how servers count their limits.
    throttles: Mutex<HashMap<String, Arc<Throttle>>>,
}

impl ModelPool {
    pub fn new(settings: &RunSettings, cache_folder: &Path) -> Result<Self> {
        // Before anything can store these settings.
        for role in Role::ALL {
            endpoint::refuse_secrets(&settings.models[role]).with_context(|| format!("the {}", role.name()))?;
        }
        settings.escalate.as_deref().map(http::refuse_credentials).transpose()?;
        let timeout = Duration::try_from_secs_f64(settings.timeout_seconds).ok().filter(|time| !time.is_zero());
        Ok(Self(Arc::new(Shared {
            meter: Arc::new(Meter::new(settings.budget)),
            cache: settings.cache.then(|| Cache::new(cache_folder)),
            replay: settings.replay,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            throttles: Mutex::default(),
        })))
    }

    pub fn model(&self, role: Role, settings: &ModelSettings) -> Result<Model> {
        let build = || -> Result<_> {
            let given = Price::given(role, settings)?;
            if let Some(which) = local_model(&settings.model) {
                let model = embedded::chat_model(which, settings)?;
                let identity = serde_json::to_string(&(&settings.model, settings.temperature, settings.max_tokens))?;
                return Ok((Backend::Local { model, identity }, Some(given.unwrap_or_default())));
            }
            let endpoint = Endpoint::new(role, settings)?;
            let price = given.or(endpoint.price);
            let line = self.line(role, &format!("{}@{}", endpoint.model, endpoint.url));
            Ok((Backend::Server(Box::new(Server::new(endpoint, settings, line, price))), price))
        };
        let (backend, price) = build().with_context(|| format!("the {}", role.name()))?;
        Ok(Model(Arc::new(Chosen { hub: self.clone(), role, name: settings.model.clone(), backend, price })))
    }

    /// A metered way to call `address`, with retries.
    pub fn line(&self, role: Role, address: &str) -> Line {
        let throttle = locked(&self.0.throttles).entry(address.to_owned()).or_default().clone();
        Line::new(role, self.0.meter.clone(), throttle, self.0.timeout)
    }

    /// What this process has used.
    pub fn spent(&self) -> Spend {
        self.0.meter.spent()
    }

    /// What has been used since this was last called.
    pub fn take_spent(&self) -> Spend {
        self.0.meter.take_spent()
    }

    /// Counts what earlier processes spent on this run against its budget.
    pub fn count_earlier(&self, spend: &Spend) {
        self.0.meter.count_earlier(spend);
    }
}

/// `local` or `local:WHICH`.
pub fn local_model(name: &str) -> Option<Option<&str>> {
    let which = name.strip_prefix("local:").filter(|_| !name.contains("@http"));
    (name == "local" || which.is_some()).then_some(which)
}

/// One role's model.
#[derive(Clone)]
pub struct Model(Arc<Chosen>);

struct Chosen {
    hub: ModelPool,
    role: Role,
    name: String,
    backend: Backend,
    price: Option<Price>,
}

enum Backend {
    Local { model: Arc<dyn ChatModel>, identity: String },
    Server(Box<Server>),
}

#[async_trait]
impl ChatModel for Model {
    async fn chat(&self, request: ChatRequest<'_>) -> Result<ChatReply, ModelError> {
        Model::chat(self, request).await
    }
}

impl Model {
    /// As the user named it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn is_local(&self) -> bool {
        matches!(self.0.backend, Backend::Local { .. })
    }

    /// For estimates: `price.of(tokens_in, tokens_out)` is dollars.
    pub fn price(&self) -> Option<Price> {
        self.0.price
    }

    /// Shows that the model can answer, before anything more is spent.
    pub async fn preflight(&self) -> Result<()> {
        let Backend::Server(server) = &self.0.backend else {
            return embedded::prepare(local_model(self.name()).flatten()).await;
        };
        match server.greet().await.and_then(|()| self.0.hub.0.meter.can_count()) {
            Err(ModelError::Fatal(cause) | ModelError::Unavailable(cause)) => bail!(cause),
            _ => Ok(()),
        }
    }

    pub async fn chat(&self, request: ChatRequest<'_>) -> Result<ChatReply, ModelError> {
        let Chosen { hub: ModelPool(hub), role, backend, .. } = &*self.0;
        let (identity, body) = match backend {
            Backend::Server(server) => (server.address(), server.body(request)),
            Backend::Local { identity, .. } => {
                let whole = serde_json::to_vec(&(request.messages, request.tools, request.schema));
                (identity.as_str(), whole.unwrap_or_default())
            }
        };
        let cache = hub.cache.as_ref().map(|cache| (cache, cache::key(*role, identity, request.trial, &body)));
        let is_live = *role == Role::Agent && !hub.replay;
        if let Some(reply) = cache.filter(|_| !is_live).and_then(|(cache, key)| cache.get(&key)) {
            hub.meter.count_hit(*role, reply.served_by.as_deref());
            return Ok(reply);
        }
        let mut reply = match backend {
            Backend::Server(server) => server.chat(request, body).await?,
            Backend::Local { model, .. } => self.ask_local(model.as_ref(), request).await?,
        };
        make_ids_unique(&mut reply.message.calls, request.messages);
        Ok(match cache {
            Some((cache, key)) if is_live => cache.replace(&key, reply),
            Some((cache, key)) => cache.settle(&key, reply),
            None => reply,
        })
    }

    /// No timeout: most of the wait is the queue for one processor.
    async fn ask_local(&self, model: &dyn ChatModel, request: ChatRequest<'_>) -> Result<ChatReply, ModelError> {
        let Chosen { hub: ModelPool(hub), role, price, .. } = &*self.0;
        hub.meter.admit(*role)?;
        let started = Instant::now();
        let reply = model.chat(request).await;
        hub.meter.count_wait(*role, started.elapsed());
        let reply = reply?;
        let dollars = price.map(|price| price.of(reply.tokens_in, reply.tokens_out));
        hub.meter.count_reply(*role, &reply, dollars);
        Ok(reply)
    }
}
