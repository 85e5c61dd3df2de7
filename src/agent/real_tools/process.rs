//! Real tools behind one process that speaks JSON Lines, and serves every trial.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::CallOptions;
use crate::agent::program::Program;
use crate::agent::shared_process::SharedProcess;
use crate::data::tools_in;
use crate::llm::secrets::scrub_json;
use crate::types::{Call, ToolSpec, plain_text};
use crate::world::{RealTools, ToolResult, ToolSession};

pub struct ProcessTools(Arc<ToolProcess>);

struct ToolProcess {
    program: Program,
    process: SharedProcess,
    options: CallOptions,
}

struct ProcessSession {
    tools: Arc<ToolProcess>,
    context: Value,
}

impl ProcessTools {
    pub(super) fn new(program: Program, options: CallOptions) -> Self {
        Self(Arc::new(ToolProcess { program, process: SharedProcess::default(), options }))
    }
}

impl ToolProcess {
    fn ask(&self, request: &Value) -> Result<Value> {
        let options = self.options.for_context(request);
        options.wait(async {
            let answer = self.process.ask(&self.program, request, &options.secrets).await;
            let mut answer = answer.map_err(|error| error.into_model_error("their process"))?;
            scrub_json(&mut answer, &options.secrets);
            match &answer["error"] {
                Value::Null => Ok(answer),
                error => bail!(plain_text(error)),
            }
        })
    }
}

impl RealTools for ProcessTools {
    fn list(&self) -> Result<Vec<ToolSpec>> {
        tools_in("the real tools' answer", &[self.0.ask(&json!({ "type": "tools" }))?])
    }

    fn open(&self, context: Value) -> Result<Box<dyn ToolSession>> {
        Ok(Box::new(ProcessSession { tools: self.0.clone(), context }))
    }
}

impl ToolSession for ProcessSession {
    fn call(&mut self, call: &Call) -> Result<ToolResult> {
        let mut request = self.context.clone();
        request["type"] = "call".into();
        request["tool"] = call.tool.as_str().into();
        request["args"] = call.args.clone();
        let answer = self.tools.ask(&request)?;
        let result =
            answer.get("result").with_context(|| format!("the real {} answered with no `result`", call.tool))?;
        Ok(ToolResult { text: plain_text(result), failed: answer["failed"] == true })
    }
}
