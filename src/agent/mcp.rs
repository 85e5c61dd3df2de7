//! The pack's tools over MCP. Each trial has its own address and token, which lead to that trial and nothing else.
//!
//! This server runs no tool. It hands each call to the trial, which runs it under the rules like any other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::lock::locked;
use crate::types::{Call, Message, OutsideAgent, ToolSpec};

/// A call, and where its result goes.
pub type Incoming = (Call, oneshot::Sender<Message>);

type Doors = Arc<Mutex<HashMap<String, Door>>>;

#[derive(Clone)]
struct Door {
    /// Hashes compare in constant time.
    authorization: blake3::Hash,
    service: StreamableHttpService<Toolbox, NeverSessionManager>,
}

pub struct Server {
    base: String,
    doors: Doors,
    /// Dropping it stops the server.
    _serving: JoinSet<()>,
}

impl Server {
    pub async fn start(table: &OutsideAgent) -> Result<Self> {
        let listen = table.mcp_listen.as_deref().unwrap_or("127.0.0.1:0");
        let listener = tokio::net::TcpListener::bind(listen).await;
        let listener =
            listener.with_context(|| format!("cannot serve MCP on {listen}; `mcp_listen` is ADDRESS:PORT"))?;
        let address = listener.local_addr()?;
        let base = match &table.mcp_url {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None if address.ip().is_unspecified() => bail!("set `mcp_url` to the URL under which it reaches {address}"),
            None => format!("http://{address}"),
        };
        let doors = Doors::default();
        let routes = axum::Router::new().route("/{door}/mcp", axum::routing::any(knock)).with_state(doors.clone());
        let mut serving = JoinSet::new();
        serving.spawn(async move { drop(axum::serve(listener, routes).await) });
        Ok(Self { base, doors, _serving: serving })
    }

    pub fn open(&self, tools: &[ToolSpec]) -> Access {
        let random = || format!("{:032x}", rand::random::<u128>());
        let (door, token) = (random(), random());
        let (sender, calls) = mpsc::channel(1);
        let describe = |tool: &ToolSpec| {
            let mut schema = tool.parameters.as_object().cloned().unwrap_or_default();
            schema.entry("type").or_insert("object".into());
            Tool::new(tool.name.clone(), tool.description.clone(), schema)
        };
        let toolbox = Toolbox { tools: tools.iter().map(describe).collect(), calls: sender };
        // The token keeps browsers out, so the agent may call this host by any name.
        let config = StreamableHttpServerConfig::default().disable_allowed_hosts();
        let config = config.with_legacy_session_mode(false).with_json_response(true);
        let service = StreamableHttpService::new(move || Ok(toolbox.clone()), Arc::default(), config);
        let authorization = blake3::hash(token.as_bytes());
        locked(&self.doors).insert(door.clone(), Door { authorization, service });
        Access { url: format!("{}/{door}/mcp", self.base), token, calls, door, doors: self.doors.clone() }
    }
}

/// One trial's address and token, which stop working when this is dropped.
pub struct Access {
    pub url: String,
    pub token: String,
    pub calls: mpsc::Receiver<Incoming>,
    door: String,
    doors: Doors,
}

impl Drop for Access {
    fn drop(&mut self) {
        locked(&self.doors).remove(&self.door);
    }
}

async fn knock(State(doors): State<Doors>, Path(door): Path<String>, request: Request) -> Response {
    let header = request.headers().get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let token = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let shown = token.map(|(_, token)| blake3::hash(token.trim().as_bytes()));
    let door = locked(&doors).get(&door).filter(|door| Some(door.authorization) == shown).cloned();
    match door {
        Some(door) => door.service.handle(request).await.into_response(),
        None => (StatusCode::UNAUTHORIZED, "send this trial's token as a bearer token, while it runs").into_response(),
    }
}

#[derive(Clone)]
struct Toolbox {
    tools: Arc<[Tool]>,
    calls: mpsc::Sender<Incoming>,
}

impl ServerHandler for Toolbox {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("redtape", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (sender, result) = oneshot::channel();
        let call = Call::new(request.name, request.arguments.unwrap_or_default().into());
        // If the trial has gone, so has the sender.
        let _ = self.calls.send((call, sender)).await;
        let result = result.await.map_err(|_| ErrorData::internal_error("the conversation has ended", None))?;
        let content = vec![ContentBlock::text(result.text)];
        Ok(if result.failed { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
    }
}
