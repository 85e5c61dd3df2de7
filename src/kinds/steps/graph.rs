//! The two graphs of a procedure, and the APIs that they call, as their files hold them.

use std::collections::{HashMap, VecDeque};
use std::fmt::Write;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::text::{clip, mermaid_label};
use crate::types::{Call, Row, ToolSpec, is_default, plain};

const LONGEST_LABEL: usize = 120;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Apis {
    pub api: Vec<Api>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    pub name: String,
    pub description: String,
    /// A name for each kind of result that it can give.
    pub outputs: Vec<String>,
    /// It changes nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: bool,
    /// Arguments that the agent words for itself.
    #[serde(skip_serializing_if = "is_default")]
    pub free: Vec<String>,
    pub parameters: Value,
}

impl Default for Api {
    fn default() -> Self {
        let (name, description, outputs, reads, free) = Default::default();
        Self { name, description, outputs, reads, free, parameters: json!({ "type": "object", "properties": {} }) }
    }
}

impl Apis {
    pub fn named(&self, name: &str) -> Option<&Api> {
        self.api.iter().find(|api| api.name == name)
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        let spec = |api: &Api| ToolSpec {
            name: api.name.clone(),
            description: api.description.clone(),
            parameters: api.parameters.clone(),
        };
        self.api.iter().map(spec).collect()
    }
}

/// A flowgraph or a conversation graph.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Graph {
    #[serde(rename = "node")]
    pub nodes: Vec<Node>,
    #[serde(rename = "edge")]
    pub edges: Vec<Edge>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Start,
    #[default]
    Agent,
    Customer,
    Api,
    End,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub id: String,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub says: String,
    /// What must hold of the agent's reply, where `says` is only one of many right ones.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub gist: String,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub api: String,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_arguments")]
    pub args: Row,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edge {
    pub from: String,
    pub to: String,
    /// In a flowgraph: what decides for this branch.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub when: String,
    /// After an API: which of its outputs this is, and in a conversation the very result.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub output: String,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub result: String,
    /// On a pack, from the start: the proved state in which this conversation happens.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub scene: String,
}

/// A result may be written as a table, and a model may write null for nothing.
fn as_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Option::<Value>::deserialize(deserializer)?.as_ref().map(plain).unwrap_or_default())
}

/// A table, or JSON text that spells one.
fn as_arguments<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Row, D::Error> {
    let text = as_text(deserializer)?;
    let read = if text.trim().is_empty() { Ok(Row::new()) } else { serde_json::from_str(&text) };
    read.map(without_nulls).map_err(|_| serde::de::Error::custom("the arguments must be a JSON object"))
}

/// TOML has no null, and to a tool it is the same as no argument.
pub fn without_nulls(mut args: Row) -> Row {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => *fields = without_nulls(std::mem::take(fields)),
            Value::Array(items) => {
                items.retain(|item| !item.is_null());
                items.iter_mut().for_each(strip);
            }
            _ => {}
        }
    }
    args.retain(|_, value| !value.is_null());
    args.values_mut().for_each(strip);
    args
}

impl Node {
    pub fn new(kind: Kind, says: impl Into<String>) -> Self {
        Self { kind, says: says.into(), ..Self::default() }
    }

    pub fn call(&self) -> Call {
        Call::new(&self.api, Value::Object(self.args.clone()))
    }
}

impl Graph {
    /// Adds a node under an id of its own, which it returns.
    pub fn add(&mut self, node: Node) -> String {
        let ids = (self.nodes.len()..).map(|n| format!("n{n}"));
        let id = ids.into_iter().find(|id| self.nodes.iter().all(|other| other.id != *id)).unwrap_or_default();
        self.nodes.push(Node { id: id.clone(), ..node });
        id
    }

    /// Adds a node at the far end of `edge`, and returns an edge that leaves it.
    pub fn extend(&mut self, edge: Edge, node: Node) -> Edge {
        let to = self.add(node);
        self.edges.push(Edge { to: to.clone(), ..edge });
        Edge { from: to, ..Edge::default() }
    }

    pub fn links(&self) -> Links {
        let places: HashMap<_, _> = self.nodes.iter().enumerate().map(|(i, node)| (node.id.as_str(), i)).collect();
        let empty = vec![Vec::new(); self.nodes.len()];
        let mut links = Links { out: empty.clone(), into: empty };
        for (i, edge) in self.edges.iter().enumerate() {
            if let (Some(&from), Some(&to)) = (places.get(edge.from.as_str()), places.get(edge.to.as_str())) {
                links.out[from].push((i, to));
                links.into[to].push((i, from));
            }
        }
        links
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(move |&i| self.nodes[i].kind == kind)
    }

    pub fn mermaid(&self) -> String {
        let label = |text: &str| mermaid_label(&clip(text, LONGEST_LABEL));
        let mut text = "flowchart TD\n".to_owned();
        for (i, node) in self.nodes.iter().enumerate() {
            let (open, words, close) = match node.kind {
                Kind::Start => ("((", "start".to_owned(), "))"),
                Kind::End => ("(((", "end".to_owned(), ")))"),
                Kind::Agent => ("[", format!("agent: {}", node.says), "]"),
                Kind::Customer => ("([", format!("customer: {}", node.says), "])"),
                Kind::Api if node.args.is_empty() => ("[[", node.api.clone(), "]]"),
                Kind::Api => ("[[", node.call().to_string(), "]]"),
            };
            let _ = writeln!(text, "  n{i}{open}\"{}\"{close}", label(&words));
        }
        for (from, out) in self.links().out.iter().enumerate() {
            for &(edge, to) in out {
                let Edge { when, output, scene, .. } = &self.edges[edge];
                let words: Vec<_> =
                    [scene, output, when].into_iter().filter(|part| !part.is_empty()).cloned().collect();
                let words =
                    if words.is_empty() { String::new() } else { format!("|\"{}\"|", label(&words.join(": "))) };
                let _ = writeln!(text, "  n{from} -->{words} n{to}");
            }
        }
        text
    }
}

/// For each node, its edges, each with the node at its other end.
pub struct Links {
    pub out: Vec<Vec<(usize, usize)>>,
    pub into: Vec<Vec<(usize, usize)>>,
}

/// How many edges of `links` lie between each node and the nearest of `from`.
pub fn distances(links: &[Vec<(usize, usize)>], from: impl IntoIterator<Item = usize>) -> Vec<Option<usize>> {
    let mut distances = vec![None; links.len()];
    let mut queue: VecDeque<_> = from.into_iter().map(|node| (node, 0)).collect();
    while let Some((node, distance)) = queue.pop_front() {
        if distances[node].is_none() {
            distances[node] = Some(distance);
            queue.extend(links[node].iter().map(|&(_, next)| (next, distance + 1)));
        }
    }
    distances
}
