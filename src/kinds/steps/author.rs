//! Asks the author for one stage, and has it repair a draft that does not pass.

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::graph::{Api, Apis, Graph};
use super::validate::{self, Flaw};
use crate::llm::schema::{list, object, one_of, text, truth};
use crate::llm::{self, Model, RepairLoop};
use crate::types::{Message, ModelError, Row};

const REPAIRS: usize = 2;
const FLAWS_SHOWN: usize = 20;

/// A stage that could not be made, and why.
#[derive(Debug)]
pub struct Dropped {
    pub reason: String,
    /// The author's last try, if it made one.
    pub draft: Option<String>,
}

impl std::fmt::Display for Dropped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Dropped {}

#[derive(Clone, Copy)]
pub struct Author<'a>(pub &'a Model);

#[derive(Deserialize)]
struct Lines {
    #[serde(alias = "intents", alias = "steps")]
    lines: Vec<String>,
}

#[derive(Deserialize)]
struct DraftedApis {
    apis: Vec<DraftedApi>,
}

#[derive(Deserialize)]
struct DraftedApi {
    name: String,
    description: String,
    parameters: Vec<DraftedParameter>,
    outputs: Vec<String>,
    #[serde(default)]
    reads: bool,
}

#[derive(Deserialize)]
struct DraftedParameter {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    options: Vec<String>,
    #[serde(default)]
    free_text: bool,
}

impl Author<'_> {
    pub async fn intents(self, domain: &str, count: usize) -> Result<Vec<String>> {
        let brief = format!("The domain: {domain}\nHow many intents: {count}");
        let mut intents = self.lines("intents", include_str!("prompts/intents.md"), &brief).await?;
        intents.truncate(count);
        Ok(intents)
    }

    pub async fn procedure(self, intent: &str, brief: &str) -> Result<String> {
        let steps = self.lines("steps", include_str!("prompts/procedure.md"), brief).await?;
        let numbered: String = steps.iter().zip(1..).map(|(step, n)| format!("{n}. {step}\n")).collect();
        Ok(format!("# {intent}\n\n{numbered}"))
    }

    pub async fn apis(self, brief: &str) -> Result<Apis> {
        let parameter = object([
            ("name", text()),
            ("type", one_of(&["string", "integer", "number", "boolean"])),
            ("description", text()),
            ("options", list(text())),
            ("free_text", truth()),
        ]);
        let api = object([
            ("name", text()),
            ("description", text()),
            ("parameters", list(parameter)),
            ("outputs", list(text())),
            ("reads", truth()),
        ]);
        let read = |drafted: DraftedApis| {
            let apis = Apis { api: drafted.apis.into_iter().map(Api::from).collect() };
            Ok((validate::apis(&apis), apis))
        };
        self.draft("APIs", include_str!("prompts/apis.md"), brief, object([("apis", list(api))]), read).await
    }

    pub async fn flowgraph(self, brief: &str, flaws: impl Fn(&Graph) -> Result<Vec<Flaw>>) -> Result<Graph> {
        let node =
            [("id", text()), ("kind", one_of(&["start", "agent", "api", "end"])), ("says", text()), ("api", text())];
        let edge = ["from", "to", "when", "output"].map(|key| (key, text()));
        let schema = object([("node", list(object(node))), ("edge", list(object(edge)))]);
        let read = |graph: Graph| Ok((flaws(&graph)?, graph));
        self.draft("flowgraph", include_str!("prompts/flowgraph.md"), brief, schema, read).await
    }

    pub async fn conversation(self, brief: &str, flaws: impl Fn(&Graph) -> Result<Vec<Flaw>>) -> Result<Graph> {
        let kind = one_of(&["start", "customer", "agent", "api", "end"]);
        let node = [("id", text()), ("kind", kind), ("says", text()), ("api", text()), ("args", text())];
        let edge = ["from", "to", "output", "result", "scene"].map(|key| (key, text()));
        let schema = object([("node", list(object(node))), ("edge", list(object(edge)))]);
        let read = |graph: Graph| Ok((flaws(&graph)?, graph));
        self.draft("conversation graph", include_str!("prompts/conversation.md"), brief, schema, read).await
    }

    async fn lines(self, key: &str, prompt: &str, brief: &str) -> Result<Vec<String>> {
        let read = |drafted: Lines| {
            let lines: Vec<_> =
                drafted.lines.iter().map(|line| unmarked(line)).filter(|line| !line.is_empty()).collect();
            Ok((lines.is_empty().then(|| Flaw::whole("the list is empty")).into_iter().collect(), lines))
        };
        self.draft(key, prompt, brief, object([(key, list(text()))]), read).await
    }

    /// A draft that stays bad is an error that is a `Dropped`.
    async fn draft<D: DeserializeOwned, T>(
        self,
        what: &str,
        prompt: &str,
        brief: &str,
        schema: Value,
        read: impl Fn(D) -> Result<(Vec<Flaw>, T)>,
    ) -> Result<T> {
        let messages = vec![Message::system(prompt), Message::user(brief)];
        let mut dropped = Dropped { reason: String::new(), draft: None };
        let mut dialogue = RepairLoop::new(self.0, messages, 1 + REPAIRS).with_schema(&schema);
        while let Some(reply) = dialogue.next_answer().await {
            let reply = match reply {
                Ok(reply) => reply,
                Err(fault @ (ModelError::Fatal(_) | ModelError::OverBudget(_) | ModelError::Unavailable(_))) => {
                    return Err(fault.into());
                }
                Err(fault) => {
                    dropped.reason = format!("the author gave no {what}: {fault}");
                    break;
                }
            };
            let flaws = match llm::json_in(&reply).map(serde_path_to_error::deserialize) {
                Some(Ok(drafted)) => match read(drafted)? {
                    (flaws, stage) if flaws.is_empty() => return Ok(stage),
                    (flaws, _) => flaws,
                },
                Some(Err(error)) => vec![Flaw::whole(format!("the JSON is not in the form asked for: {error}"))],
                None => vec![Flaw::whole("the answer holds no JSON")],
            };
            let first = flaws.first().map_or("", |flaw| &flaw.message);
            let reason = format!("the author's {what} did not pass after {REPAIRS} repairs: {first}");
            dropped = Dropped { reason, draft: Some(reply) };
            let listed: String = flaws.iter().take(FLAWS_SHOWN).map(|flaw| format!("- {}\n", flaw.message)).collect();
            dialogue.repair(format!("That did not pass:\n{listed}\nGive the whole answer again, mended."));
        }
        Err(dropped.into())
    }
}

impl From<DraftedApi> for Api {
    fn from(drafted: DraftedApi) -> Self {
        let DraftedApi { name, description, parameters, outputs, reads } = drafted;
        let property = |parameter: &DraftedParameter| {
            let mut schema = json!({ "type": parameter.kind, "description": parameter.description });
            if !parameter.options.is_empty() && parameter.kind == "string" {
                schema["enum"] = json!(parameter.options);
            }
            (parameter.name.clone(), schema)
        };
        let properties: Row = parameters.iter().map(property).collect();
        let free =
            parameters.into_iter().filter(|parameter| parameter.free_text).map(|parameter| parameter.name).collect();
        let parameters =
            json!({ "type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties });
        Self { name, description, outputs, reads, free, parameters }
    }
}

/// One line of a list, without its bullet or number.
pub fn unmarked(line: &str) -> String {
    let line = crate::text::one_line(line);
    let is_mark = |mark: &str| {
        ["-", "*", "•"].contains(&mark) || mark.strip_suffix(['.', ')']).is_some_and(|n| n.parse::<u32>().is_ok())
    };
    line.split_once(' ').filter(|(mark, _)| is_mark(mark)).map_or(line.as_str(), |(_, rest)| rest).to_owned()
}
