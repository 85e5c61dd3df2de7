//! Serves the pack's tools over MCP. Each trial has its own address and token, which lead to that trial alone.
//!
//! This server runs no tool. It hands each call to the trial, which runs it under the rules like any other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::response::{IntoResponse, Response};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::lock::locked;
use crate::types::{Call, ExternalAgentConfig, Message, ToolSpec};

/// Any free port on this machine alone.
const DEFAULT_LISTEN_ADDRESS: &str = "127.0.0.1:0";

/// A call that the agent is waiting on.
pub struct IncomingCall {
    pub call: Call,
    pub result_sender: oneshot::Sender<Message>,
}

/// The endpoints of the trials that are running, by the id in their URL.
type Endpoints = Arc<Mutex<HashMap<String, TrialEndpoint>>>;

/// The server's side of one trial.
#[derive(Clone)]
struct TrialEndpoint {
    /// The token is kept as a hash because hashes compare in constant time.
    token_hash: blake3::Hash,
    service: StreamableHttpService<ToolHandler, NeverSessionManager>,
}

/// One server for all the trials of a run.
pub struct McpServer {
    base_url: String,
    endpoints: Endpoints,
    /// Dropping it stops the server.
    _task: JoinSet<()>,
}

impl McpServer {
    pub async fn start(config: &ExternalAgentConfig) -> Result<Self> {
        let listen = config.mcp_listen.as_deref().unwrap_or(DEFAULT_LISTEN_ADDRESS);
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot serve MCP on {listen}; `mcp_listen` is ADDRESS:PORT"))?;
        let address = listener.local_addr()?;
        let base_url = match &config.mcp_url {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None if address.ip().is_unspecified() => bail!("set `mcp_url` to the URL under which it reaches {address}"),
            None => format!("http://{address}"),
        };
        let endpoints = Endpoints::default();
        let routes = axum::Router::new().route("/{id}/mcp", axum::routing::any(serve)).with_state(endpoints.clone());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let _ = axum::serve(listener, routes).await;
        });
        Ok(Self { base_url, endpoints, _task: task })
    }

    /// Starts to serve one trial's tools, at a new address and under a new token.
    pub fn add_trial(&self, tools: &[ToolSpec]) -> McpAccess {
        let id = random_hex();
        let token = random_hex();
        let (sender, calls) = mpsc::channel(1);
        let handler = ToolHandler { tools: tools.iter().map(mcp_tool).collect(), calls: sender };
        // The token keeps browsers out, so the agent may call this host by any name.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_legacy_session_mode(false)
            .with_json_response(true);
        let endpoint = TrialEndpoint {
            token_hash: blake3::hash(token.as_bytes()),
            service: StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config),
        };
        locked(&self.endpoints).insert(id.clone(), endpoint);
        McpAccess { url: format!("{}/{id}/mcp", self.base_url), token, calls, id, endpoints: self.endpoints.clone() }
    }
}

fn random_hex() -> String {
    format!("{:032x}", rand::random::<u128>())
}

fn mcp_tool(tool: &ToolSpec) -> Tool {
    let mut schema = tool.parameters.as_object().cloned().unwrap_or_default();
    schema.entry("type").or_insert("object".into());
    Tool::new(tool.name.clone(), tool.description.clone(), schema)
}

/// The trial's side of its endpoint. The address and the token stop working when this is dropped.
pub struct McpAccess {
    pub url: String,
    pub token: String,
    pub calls: mpsc::Receiver<IncomingCall>,
    id: String,
    endpoints: Endpoints,
}

impl Drop for McpAccess {
    fn drop(&mut self) {
        locked(&self.endpoints).remove(&self.id);
    }
}

async fn serve(State(endpoints): State<Endpoints>, Path(id): Path<String>, request: Request) -> Response {
    match authorize(&endpoints, &id, &request) {
        Some(endpoint) => endpoint.service.handle(request).await.into_response(),
        None => (StatusCode::UNAUTHORIZED, "send this trial's token as a bearer token, while it runs").into_response(),
    }
}

/// The endpoint with this id, if its trial is running and the request bears its token.
fn authorize(endpoints: &Endpoints, id: &str, request: &Request) -> Option<TrialEndpoint> {
    let header = request.headers().get(AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = header.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("bearer") {
        return None;
    }
    let token_hash = blake3::hash(token.trim().as_bytes());
    locked(endpoints).get(id).filter(|endpoint| endpoint.token_hash == token_hash).cloned()
}

/// Answers one trial's MCP requests.
#[derive(Clone)]
struct ToolHandler {
    tools: Arc<[Tool]>,
    calls: mpsc::Sender<IncomingCall>,
}

impl ServerHandler for ToolHandler {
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
        let (result_sender, result) = oneshot::channel();
        let call = Call::new(request.name, request.arguments.unwrap_or_default().into());
        // If the trial has ended, this drops the sender, and the wait below fails.
        let _ = self.calls.send(IncomingCall { call, result_sender }).await;
        let result = result.await.map_err(|_| ErrorData::internal_error("the conversation has ended", None))?;
        let content = vec![ContentBlock::text(result.text)];
        let result = if result.failed { CallToolResult::error(content) } else { CallToolResult::success(content) };
        Ok(result.into())
    }
}
