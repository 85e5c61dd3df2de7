//! Real tools on an MCP server. Each trial has a session of its own, and over stdio a process of its own.

use anyhow::{Result, bail};
use reqwest::Url;
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Value, json};

use super::CallOptions;
use crate::agent::program::{Process, Program, Running};
use crate::data::tools_in;
use crate::llm::http;
use crate::llm::secrets::scrub_text;
use crate::types::{Call, ToolSpec};
use crate::world::{RealTools, ToolResult, ToolSession};

pub struct McpTools {
    pub transport: Transport,
    pub(super) options: CallOptions,
}

pub enum Transport {
    Stdio(Program),
    Http(Url),
}

struct McpSession {
    client: RunningService<RoleClient, ()>,
    /// Dropping it kills the server.
    _process: Option<Running>,
    context: Value,
    options: CallOptions,
}

impl McpTools {
    fn connect(&self, context: Value) -> Result<McpSession> {
        let options = self.options.for_context(&context);
        self.options.wait(async {
            let (client, process) = match &self.transport {
                Transport::Http(url) => {
                    let http = http::client(url).map_err(|error| error.into_model_error("their server"))?;
                    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                    (().serve(StreamableHttpClientTransport::with_client(http.clone(), config)).await?, None)
                }
                Transport::Stdio(program) => {
                    let fields = context.as_object().cloned().unwrap_or_default();
                    let Process { running, stdin, stdout } = program.start(&fields, &options.secrets)?;
                    match ().serve((stdout, stdin)).await {
                        Ok(client) => (client, Some(running)),
                        Err(_) => bail!(running.wait_for_exit().await.describe()),
                    }
                }
            };
            Ok(McpSession { client, _process: process, context, options })
        })
    }
}

impl RealTools for McpTools {
    fn list(&self) -> Result<Vec<ToolSpec>> {
        // Listing needs no database, but a server may read the variable as it starts.
        let session = self.connect(json!({ "database": "" }))?;
        let tools = self.options.wait(async { Ok(session.client.list_all_tools().await?) })?;
        tools_in("the MCP server's answer", &[json!(tools)])
    }

    fn open(&self, context: Value) -> Result<Box<dyn ToolSession>> {
        Ok(Box::new(self.connect(context)?))
    }
}

impl ToolSession for McpSession {
    fn call(&mut self, call: &Call) -> Result<ToolResult> {
        let request = json!({ "name": call.tool, "arguments": call.args, "_meta": { "redtape": self.context } });
        let request: CallToolRequestParams = serde_json::from_value(request)?;
        let mut result = self.options.wait(async {
            match self.client.call_tool(request).await {
                Ok(result) => Ok(read_result(&json!(result))),
                // Some servers refuse bad arguments in this way, and not with a result.
                Err(ServiceError::McpError(refusal)) => Ok(ToolResult { text: refusal.message.into(), failed: true }),
                Err(error) => Err(error.into()),
            }
        })?;
        scrub_text(&mut result.text, &self.options.secrets);
        Ok(result)
    }
}

fn read_result(result: &Value) -> ToolResult {
    let parts = result["content"].as_array().into_iter().flatten();
    let texts: Vec<_> = parts.filter_map(|part| part["text"].as_str()).collect();
    let text = match result.get("structuredContent") {
        Some(structured) if texts.is_empty() => structured.to_string(),
        _ => texts.join("\n"),
    };
    ToolResult { text, failed: result["isError"] == true }
}
