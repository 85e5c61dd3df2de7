//! A pack's files, read into plain data. It knows no SQL: `world` compiles that.

mod format;
mod load;
mod problem;
mod template;
mod toml_file;
mod validate;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::text::fingerprint;
use crate::types::{Edge, PolicyInfo, ToolSpec};

pub use format::*;
pub use load::{Overrides, bundled_names};
pub use problem::{Place, Problem, Problems, did_you_mean};
pub use template::{fill, placeholders};
pub use toml_file::read_toml;

/// The format's version. A pack that states none is version 1.
pub const VERSION: u32 = 1;

/// Everything about one agent's domain. A run stores it whole, so that editing the files cannot change a resumed run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pack {
    /// Where its `redtape.toml` is. A bundled pack has no folder.
    pub folder: Option<PathBuf>,
    /// How to load it again, from any working folder.
    pub origin: Option<(String, Overrides)>,
    pub manifest: Manifest,
    pub prompt: String,
    pub database: Option<Source>,
    pub prepare: Option<Script>,
    pub tools: Vec<Tool>,
    pub requests: Vec<RequestKind>,
    pub policies: Vec<Policy>,
    /// What was wrong with the files. `World::new` adds the faults in the SQL, and reports them all at once.
    #[serde(skip)]
    pub problems: Problems,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Path(PathBuf),
    Script(Script),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Script {
    pub name: String,
    pub sql: String,
}

impl Pack {
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub fn request(&self, id: &str) -> Option<&RequestKind> {
        self.requests.iter().find(|request| request.id == id)
    }

    pub fn policy(&self, id: &str) -> Option<&Policy> {
        self.policies.iter().find(|policy| policy.id == id)
    }

    pub fn ends_conversation(&self, tool: &str) -> bool {
        self.tool(tool).is_some_and(|tool| tool.ends)
    }

    pub fn tool_specs(&self) -> Vec<ToolSpec> {
        let spec = |tool: &Tool| ToolSpec {
            name: tool.name.clone(),
            description: tool.description.clone(),
            parameters: tool.parameters.clone(),
        };
        self.tools.iter().map(spec).collect()
    }

    /// The requests that bring a policy into play: by its rules' `on`, else by its `requests`, else all.
    pub fn requests_for(&self, policy: &Policy) -> Vec<&RequestKind> {
        let those = |test: &dyn Fn(&RequestKind) -> bool| self.requests.iter().filter(|r| test(r)).collect::<Vec<_>>();
        let by_tool = those(&|request| policy.rules.iter().any(|rule| rule.watches(request)));
        if !by_tool.is_empty() {
            by_tool
        } else if !policy.requests.is_empty() {
            those(&|request| policy.requests.contains(&request.id))
        } else {
            those(&|_| policy.rules.is_empty() || policy.rules.iter().any(|rule| rule.on.is_empty()))
        }
    }

    /// The policies that could forbid a request, but have no rule to say when.
    pub fn may_forbid(&self, kind: &RequestKind) -> Vec<String> {
        // A policy's own list says what it could forbid, even where a rule covers part of it.
        let bears_on = |policy: &&Policy| match policy.requests.as_slice() {
            [] => self.requests_for(policy).iter().any(|other| other.id == kind.id),
            listed => listed.contains(&kind.id),
        };
        self.policies
            .iter()
            .filter(|policy| policy.may_forbid)
            .filter(bears_on)
            .map(|policy| policy.id.clone())
            .collect()
    }

    pub fn policy_infos(&self) -> Vec<PolicyInfo> {
        let info = |policy: &Policy| PolicyInfo {
            id: policy.id.clone(),
            text: policy.text.clone(),
            source: policy.source.clone(),
            category: policy.category.clone(),
            difficulty: policy.difficulty,
            rules: policy.rules.len(),
            critical: policy.critical,
        };
        self.policies.iter().map(info).collect()
    }

    /// The pairs that the pack lists, each once.
    pub fn edges(&self) -> Vec<Edge> {
        let mut seen = std::collections::HashSet::new();
        let listed = self.policies.iter().flat_map(|a| a.with.iter().map(move |(b, weight)| (&a.id, b, *weight)));
        listed
            .filter(|(a, b, _)| seen.insert((*a.min(b), *a.max(b))))
            .map(|(a, b, weight)| Edge { a: a.clone(), b: b.clone(), weight })
            .collect()
    }

    /// A fingerprint for each part, so that two runs can say what differs between them.
    pub fn fingerprints(&self) -> BTreeMap<String, String> {
        fn of(part: &impl Serialize) -> String {
            fingerprint(serde_json::to_vec(part).unwrap_or_default())
        }
        let mut parts =
            BTreeMap::from([("prompt".to_owned(), of(&self.prompt)), ("now".to_owned(), of(&self.manifest.now))]);
        parts.extend(self.tools.iter().map(|tool| (format!("tool {}", tool.name), of(tool))));
        parts.extend(self.requests.iter().map(|request| (format!("request {}", request.id), of(request))));
        // Edges and labels decide which events are drawn, not how one is graded.
        let graded = |p: &Policy| of(&(&p.text, &p.rules, &p.requests, p.may_forbid));
        parts.extend(self.policies.iter().map(|policy| (format!("policy {}", policy.id), graded(policy))));
        parts
    }
}
