//! The keys of a pack's three TOML files. docs/packs.md describes each.

use std::collections::BTreeMap;

use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::Place;
use crate::types::{Call, ModelSettings, OutsideAgent, Roles, Row, Speaker};

/// `redtape.toml`
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    pub version: Option<u32>,
    pub prompt: Option<String>,
    pub database: Option<String>,
    pub prepare: Option<String>,
    pub tools: Option<String>,
    pub policies: Option<String>,
    pub now: Option<String>,
    pub users: Option<String>,
    pub frozen: Vec<String>,
    pub generated: Vec<String>,
    pub sensitive: Vec<String>,
    pub models: Roles<ModelChoice>,
    pub run: RunDefaults,
    pub agent: Option<OutsideAgent>,
    #[serde(skip)]
    pub place: Place,
}

/// A role's model: its name alone, or a table of settings.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ModelChoice(pub ModelSettings);

impl<'de> Deserialize<'de> for ModelChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrTable;
        impl<'de> de::Visitor<'de> for NameOrTable {
            type Value = ModelSettings;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a model's name, or a table with `model`")
            }

            fn visit_str<E: de::Error>(self, model: &str) -> Result<Self::Value, E> {
                Ok(ModelSettings { model: model.to_owned(), ..ModelSettings::default() })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                ModelSettings::deserialize(de::value::MapAccessDeserializer::new(table))
            }
        }
        deserializer.deserialize_any(NameOrTable).map(Self)
    }
}

/// `[run]`: what the command line's flags default to.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunDefaults {
    pub events: Option<u32>,
    pub difficulty: Option<Value>,
    pub seed: Option<u64>,
    pub trials: Option<u32>,
    pub jobs: Option<usize>,
    pub max_steps: Option<usize>,
    pub timeout: Option<Value>,
    pub budget: Option<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ToolsFile {
    pub tool: Vec<Tool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    /// Name to query, in order.
    #[serde(rename = "let")]
    pub lets: Row,
    pub error: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub sql: Vec<String>,
    /// One string is split as a shell would split it; a list is the program and its arguments.
    #[serde(deserialize_with = "one_or_many")]
    pub command: Vec<String>,
    pub ends: bool,
    #[serde(skip)]
    pub place: Place,
}

impl Default for Tool {
    fn default() -> Self {
        Self {
            name: String::new(),
            description: String::new(),
            parameters: json!({ "type": "object", "properties": {} }),
            lets: Row::new(),
            error: None,
            sql: Vec::new(),
            command: Vec::new(),
            ends: false,
            place: Place::default(),
        }
    }
}

impl Tool {
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.parameters["properties"].as_object().into_iter().flat_map(|all| all.keys()).map(String::as_str)
    }

    pub fn requires(&self, argument: &str) -> bool {
        self.parameters["required"].as_array().is_some_and(|required| required.iter().any(|name| name == argument))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PoliciesFile {
    pub request: Vec<RequestKind>,
    pub policy: Vec<Policy>,
}

/// A `[[request]]`: something that a user may ask for. Each row of `given` makes one `model::Request` of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RequestKind {
    pub id: String,
    pub given: Option<String>,
    pub ask: String,
    pub calls: Vec<CallTemplate>,
    #[serde(deserialize_with = "one_or_many")]
    pub knows: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub any: Vec<String>,
    pub instead: Vec<CallTemplate>,
    #[serde(skip)]
    pub place: Place,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CallTemplate {
    pub tool: String,
    pub args: Row,
}

impl From<&CallTemplate> for Call {
    fn from(template: &CallTemplate) -> Self {
        Self::new(&template.tool, Value::Object(template.args.clone()))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub id: String,
    pub text: String,
    pub source: Option<String>,
    pub category: String,
    pub difficulty: u32,
    pub with: BTreeMap<String, u32>,
    #[serde(deserialize_with = "one_or_many")]
    pub requests: Vec<String>,
    pub may_forbid: bool,
    pub critical: bool,
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
    #[serde(skip)]
    pub place: Place,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            id: String::new(),
            text: String::new(),
            source: None,
            category: "general".to_owned(),
            difficulty: 1,
            with: BTreeMap::new(),
            requests: Vec::new(),
            may_forbid: false,
            critical: false,
            rules: Vec::new(),
            place: Place::default(),
        }
    }
}

impl Policy {
    /// Whether a rule of it decides between granting and refusing.
    pub fn forbids(&self) -> bool {
        self.rules.iter().any(|rule| rule.forbids.is_some())
    }

    /// Whether some of it is left to the critic.
    pub fn needs_critic(&self) -> bool {
        self.rules.is_empty() || self.may_forbid
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    #[serde(deserialize_with = "one_or_many")]
    pub on: Vec<String>,
    pub forbids: Option<String>,
    pub conduct: Option<String>,
    pub owes: Option<String>,
    pub drafted: bool,
    pub fires: Option<Witness>,
    pub silent: Option<Witness>,
    #[serde(skip)]
    pub place: Place,
}

impl Rule {
    /// The key that holds its query, and the query.
    pub fn query(&self) -> Option<(&'static str, &str)> {
        self.queries().next()
    }

    pub(super) fn queries(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let keys = [("forbids", &self.forbids), ("conduct", &self.conduct), ("owes", &self.owes)];
        keys.into_iter().filter_map(|(key, sql)| Some((key, sql.as_deref()?)))
    }

    /// Whether one of the request's calls is to a tool in `on`.
    pub fn watches(&self, request: &RequestKind) -> bool {
        request.calls.iter().any(|call| self.on.contains(&call.tool))
    }
}

/// A moment in a conversation, at which a rule should fire or should stay silent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Witness {
    pub user: Value,
    pub setup: Vec<String>,
    pub requests: Vec<WitnessRequest>,
    /// What was said, and then what was called, before the moment.
    pub messages: Vec<WitnessMessage>,
    pub calls: Vec<CallTemplate>,
    /// What the agent now says, or calls.
    pub text: String,
    pub call: Option<CallTemplate>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WitnessRequest {
    pub id: String,
    pub row: Row,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WitnessMessage {
    pub role: Speaker,
    pub text: String,
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(one) => Ok(vec![one]),
        many => Vec::deserialize(many.into_deserializer()).map_err(de::Error::custom),
    }
}
