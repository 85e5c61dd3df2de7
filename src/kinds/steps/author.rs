//! Asks the author for one stage, and has it repair a draft that does not pass.

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::{DroppedStage, StageError};
use super::folder::without_list_marker;
use super::graph::{Api, Apis, Graph};
use super::validate::{self, Flaw};
use crate::llm::schema::{boolean, list, object, one_of, text};
use crate::llm::{self, Model, RepairLoop};
use crate::text::ValueFinder;
use crate::types::{Message, Row};

const MAX_REPAIRS: usize = 2;
const MAX_FLAWS_SHOWN: usize = 20;

/// The model that drafts stages. Each method's `brief` is what it is told about the intent.
#[derive(Clone, Copy)]
pub struct StageAuthor<'a> {
    pub model: &'a Model,
    /// The values that it sees and writes only as stand-ins.
    pub sensitive: Option<&'a ValueFinder>,
}

/// What the author is asked for.
struct DraftRequest<'a> {
    /// What messages call the stage.
    stage_name: &'a str,
    prompt: &'a str,
    brief: &'a str,
    schema: Value,
}

impl StageAuthor<'_> {
    /// `text` as the author may see it.
    pub fn hide_values(self, text: String) -> String {
        self.sensitive.map(|values| values.with_stand_ins(&text)).unwrap_or(text)
    }

    /// At most `count` things that a customer of a domain might come for.
    pub async fn intents(self, domain: &str, count: usize) -> Result<Vec<String>, StageError> {
        let brief = format!("The domain: {domain}\nHow many intents: {count}");
        let mut intents = self.lines("intents", include_str!("prompts/intents.md"), &brief).await?;
        intents.truncate(count);
        Ok(intents)
    }

    /// A procedure in Markdown: the intent as a heading, over numbered steps.
    pub async fn procedure(self, intent: &str, brief: &str) -> Result<String, StageError> {
        let steps = self.lines("steps", include_str!("prompts/procedure.md"), brief).await?;
        let numbered: String = steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}\n")).collect();
        Ok(format!("# {intent}\n\n{numbered}"))
    }

    pub async fn apis(self, brief: &str) -> Result<Apis, StageError> {
        let parameter = object([
            ("name", text()),
            ("type", one_of(&["string", "integer", "number", "boolean"])),
            ("description", text()),
            ("options", list(text())),
            ("free_text", boolean()),
        ]);
        let api = object([
            ("name", text()),
            ("description", text()),
            ("parameters", list(parameter)),
            ("outputs", list(text())),
            ("reads", boolean()),
        ]);
        let schema = object([("apis", list(api))]);
        let request = DraftRequest { stage_name: "APIs", prompt: include_str!("prompts/apis.md"), brief, schema };
        self.draft(request, DraftedApis::into_apis, |apis| Ok(validate::apis(apis))).await
    }

    pub async fn flowgraph(self, brief: &str, apis: &Apis) -> Result<Graph, StageError> {
        let kind = one_of(&["start", "agent", "api", "end"]);
        let node = object([("id", text()), ("kind", kind), ("says", text()), ("api", text())]);
        let edge = object(["from", "to", "when", "output"].map(|key| (key, text())));
        let schema = object([("node", list(node)), ("edge", list(edge))]);
        let request =
            DraftRequest { stage_name: "flowgraph", prompt: include_str!("prompts/flowgraph.md"), brief, schema };
        self.draft(request, |graph: Graph| graph, |graph| Ok(validate::flowgraph(graph, apis))).await
    }

    pub async fn conversation(
        self,
        brief: &str,
        find_flaws: impl Fn(&Graph) -> Result<Vec<Flaw>>,
    ) -> Result<Graph, StageError> {
        let kind = one_of(&["start", "customer", "agent", "api", "end"]);
        let node = object([("id", text()), ("kind", kind), ("says", text()), ("api", text()), ("args", text())]);
        let edge = object(["from", "to", "output", "result", "scene"].map(|key| (key, text())));
        let schema = object([("node", list(node)), ("edge", list(edge))]);
        let prompt = include_str!("prompts/conversation.md");
        let request = DraftRequest { stage_name: "conversation graph", prompt, brief, schema };
        self.draft(request, |graph: Graph| graph, find_flaws).await
    }

    /// A list of lines that is not empty, which the author gives under `key`.
    async fn lines(self, key: &str, prompt: &str, brief: &str) -> Result<Vec<String>, StageError> {
        let request = DraftRequest { stage_name: key, prompt, brief, schema: object([(key, list(text()))]) };
        self.draft(request, Lines::into_items, |items| Ok(list_flaws(items))).await
    }

    /// Asks until an answer can be read as a `D`, and the stage that `to_stage` makes of that has no flaw.
    async fn draft<D: DeserializeOwned, T>(
        self,
        request: DraftRequest<'_>,
        to_stage: fn(D) -> T,
        find_flaws: impl Fn(&T) -> Result<Vec<Flaw>>,
    ) -> Result<T, StageError> {
        let DraftRequest { stage_name, prompt, brief, schema } = request;
        let messages = vec![Message::system(prompt), Message::user(brief)];
        let mut dialogue = RepairLoop::new(self.model, messages, 1 + MAX_REPAIRS).with_schema(&schema);
        let mut dropped = DroppedStage { reason: String::new(), draft: None };
        while let Some(answer) = dialogue.next_answer().await {
            let answer = match answer {
                Ok(answer) => self.sensitive.map(|values| values.with_values_restored(&answer)).unwrap_or(answer),
                Err(error) if error.is_caused_by_request() => {
                    dropped.reason = format!("the author gave no {stage_name}: {error}");
                    break;
                }
                Err(error) => return Err(StageError::Fatal(error.into())),
            };
            let flaws = match parse_answer(&answer).map(to_stage) {
                Ok(stage) => {
                    let flaws = find_flaws(&stage)?;
                    if flaws.is_empty() {
                        return Ok(stage);
                    }
                    flaws
                }
                Err(flaw) => vec![flaw],
            };
            dropped.reason =
                format!("the author's {stage_name} did not pass after {MAX_REPAIRS} repairs: {}", flaws[0].message);
            dropped.draft = Some(answer);
            dialogue.repair(self.hide_values(repair_request(&flaws)));
        }
        Err(StageError::Dropped(dropped))
    }
}

fn parse_answer<D: DeserializeOwned>(answer: &str) -> Result<D, Flaw> {
    let json = llm::extract_json(answer).ok_or_else(|| Flaw::of_whole("the answer holds no JSON"))?;
    serde_path_to_error::deserialize(json)
        .map_err(|error| Flaw::of_whole(format!("the JSON is not in the form asked for: {error}")))
}

fn repair_request(flaws: &[Flaw]) -> String {
    let listed: String = flaws.iter().take(MAX_FLAWS_SHOWN).map(|flaw| format!("- {}\n", flaw.message)).collect();
    format!("That did not pass:\n{listed}\nGive the whole answer again, mended.")
}

fn list_flaws(items: &[String]) -> Vec<Flaw> {
    if items.is_empty() { vec![Flaw::of_whole("the list is empty")] } else { Vec::new() }
}

/// The author's answer with a list of intents or of steps.
#[derive(Deserialize)]
struct Lines {
    #[serde(alias = "intents", alias = "steps")]
    lines: Vec<String>,
}

impl Lines {
    fn into_items(self) -> Vec<String> {
        self.lines.iter().map(|line| without_list_marker(line)).filter(|item| !item.is_empty()).collect()
    }
}

/// The author's answer with the APIs. It gives their parameters as a flat list, and not as a JSON Schema.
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
    json_type: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    options: Vec<String>,
    /// Whether the agent words it for itself.
    #[serde(default)]
    free_text: bool,
}

impl DraftedApis {
    fn into_apis(self) -> Apis {
        Apis { api: self.apis.into_iter().map(DraftedApi::into_api).collect() }
    }
}

impl DraftedApi {
    fn into_api(self) -> Api {
        let mut properties = Row::new();
        let mut free = Vec::new();
        for parameter in self.parameters {
            properties.insert(parameter.name.clone(), parameter.schema());
            if parameter.free_text {
                free.push(parameter.name);
            }
        }
        let required: Vec<_> = properties.keys().collect();
        Api {
            name: self.name,
            description: self.description,
            outputs: self.outputs,
            reads: self.reads,
            free,
            parameters: json!({ "type": "object", "required": required, "properties": properties }),
        }
    }
}

impl DraftedParameter {
    fn schema(&self) -> Value {
        let mut schema = json!({ "type": self.json_type, "description": self.description });
        if !self.options.is_empty() && self.json_type == "string" {
            schema["enum"] = json!(self.options);
        }
        schema
    }
}
