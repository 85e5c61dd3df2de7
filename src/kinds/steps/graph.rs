//! The two graphs of a procedure, and the APIs that they call, as their files hold them.
//!
//! A flowgraph has what the agent does, and a conversation graph the very words and calls of both sides.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::links::{Links, ResolvedEdge};
use crate::text::{mermaid_label, truncate};
use crate::types::{Call, Row, ToolSpec, is_default, plain_text};

const MAX_LABEL_CHARS: usize = 120;

/// The APIs that a procedure may call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Apis {
    pub api: Vec<Api>,
}

/// One tool that the agent is offered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    pub name: String,
    pub description: String,
    /// A name for each kind of result that it can give.
    pub outputs: Vec<String>,
    /// Whether it changes nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: bool,
    /// Arguments that the agent words for itself.
    #[serde(skip_serializing_if = "is_default")]
    pub free: Vec<String>,
    /// A JSON Schema.
    pub parameters: Value,
}

impl Default for Api {
    fn default() -> Self {
        Self {
            name: String::new(),
            description: String::new(),
            outputs: Vec::new(),
            reads: false,
            free: Vec::new(),
            parameters: json!({ "type": "object", "properties": {} }),
        }
    }
}

impl Apis {
    pub fn named(&self, name: &str) -> Option<&Api> {
        self.api.iter().find(|api| api.name == name)
    }

    /// The APIs as the agent sees them.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let specs = self.api.iter().map(|api| ToolSpec {
            name: api.name.clone(),
            description: api.description.clone(),
            parameters: api.parameters.clone(),
        });
        specs.collect()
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

/// Who acts at a node.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeKind {
    Start,
    #[default]
    Agent,
    Customer,
    Api,
    End,
}

/// Something that is said, a call, the start or an end.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub id: String,
    pub kind: NodeKind,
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

/// A way from one node to the next, which it names by their ids.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edge {
    pub from: String,
    pub to: String,
    /// In a flowgraph: what decides for this branch.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub when: String,
    /// After an API: which of its outputs this is.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub output: String,
    /// After an API, in a conversation: the very result.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub result: String,
    /// On a pack, from the start: the proved state in which this conversation happens.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "as_text")]
    pub scene: String,
}

/// Reads any value as text, since a result may be written as a table, and a model may write null for nothing.
fn as_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let value = Option::<Value>::deserialize(deserializer)?;
    Ok(value.as_ref().map(plain_text).unwrap_or_default())
}

/// Reads arguments from a table, or from JSON text that spells one.
fn as_arguments<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Row, D::Error> {
    let text = as_text(deserializer)?;
    if text.trim().is_empty() {
        return Ok(Row::new());
    }
    let mut args: Row =
        serde_json::from_str(&text).map_err(|_| serde::de::Error::custom("the arguments must be a JSON object"))?;
    remove_null_fields(&mut args);
    Ok(args)
}

/// A call's arguments as a node holds them.
pub fn arguments_of(call: &Call) -> Row {
    let mut args = call.args.as_object().cloned().unwrap_or_default();
    remove_null_fields(&mut args);
    args
}

/// TOML has no null, and to a tool it is the same as no argument.
fn remove_null_fields(fields: &mut Row) {
    fields.retain(|_, value| !value.is_null());
    for value in fields.values_mut() {
        remove_nulls_within(value);
    }
}

fn remove_nulls_within(value: &mut Value) {
    match value {
        Value::Object(fields) => remove_null_fields(fields),
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            for item in items {
                remove_nulls_within(item);
            }
        }
        _ => {}
    }
}

impl Node {
    /// A node that has no id until it is added to a graph.
    pub fn new(kind: NodeKind, says: impl Into<String>) -> Self {
        Self { kind, says: says.into(), ..Self::default() }
    }

    /// A node that makes this call.
    pub fn calling(call: &Call) -> Self {
        Self { api: call.tool.clone(), args: arguments_of(call), ..Self::new(NodeKind::Api, "") }
    }

    /// The call that it makes.
    pub fn call(&self) -> Call {
        Call::new(&self.api, Value::Object(self.args.clone()))
    }

    /// Its label, between the brackets that give its kind a shape of its own.
    fn mermaid_shape(&self) -> String {
        match self.kind {
            NodeKind::Start => format!("(({}))", quoted_label("start")),
            NodeKind::End => format!("((({})))", quoted_label("end")),
            NodeKind::Agent => format!("[{}]", quoted_label(&format!("agent: {}", self.says))),
            NodeKind::Customer => format!("([{}])", quoted_label(&format!("customer: {}", self.says))),
            NodeKind::Api if self.args.is_empty() => format!("[[{}]]", quoted_label(&self.api)),
            NodeKind::Api => format!("[[{}]]", quoted_label(&self.call().to_string())),
        }
    }
}

impl Edge {
    /// An edge from the node with this id, whose far end [`Graph::append`] fills in.
    pub fn leaving(from: String) -> Self {
        Self { from, ..Self::default() }
    }

    fn mermaid_arrow(&self) -> String {
        let mut parts = vec![self.scene.as_str(), self.output.as_str(), self.when.as_str()];
        parts.retain(|part| !part.is_empty());
        if parts.is_empty() { "-->".to_owned() } else { format!("-->|{}|", quoted_label(&parts.join(": "))) }
    }
}

fn quoted_label(text: &str) -> String {
    format!("\"{}\"", mermaid_label(&truncate(text, MAX_LABEL_CHARS)))
}

impl Graph {
    /// Adds a node under an id of its own, which it returns.
    pub fn add_node(&mut self, node: Node) -> String {
        let id = self.unused_id();
        self.nodes.push(Node { id: id.clone(), ..node });
        id
    }

    fn unused_id(&self) -> String {
        let mut number = self.nodes.len();
        loop {
            let id = format!("n{number}");
            if self.nodes.iter().all(|node| node.id != id) {
                return id;
            }
            number += 1;
        }
    }

    /// Adds `edge` with a new node at its far end, and returns an edge that leaves that node, to go on from.
    pub fn append(&mut self, edge: Edge, node: Node) -> Edge {
        let id = self.add_node(node);
        self.edges.push(Edge { to: id.clone(), ..edge });
        Edge::leaving(id)
    }

    /// How the nodes are linked. An edge that names no node is left out.
    pub fn links(&self) -> Links {
        let index_of: HashMap<_, _> = self.nodes.iter().enumerate().map(|(i, node)| (node.id.as_str(), i)).collect();
        let mut resolved = Vec::new();
        for (i, edge) in self.edges.iter().enumerate() {
            if let Some(&from) = index_of.get(edge.from.as_str())
                && let Some(&to) = index_of.get(edge.to.as_str())
            {
                resolved.push(ResolvedEdge { edge: i, from, to });
            }
        }
        Links::new(self.nodes.len(), &resolved)
    }

    /// The indexes of the nodes of one kind.
    pub fn nodes_of_kind(&self, kind: NodeKind) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(move |&i| self.nodes[i].kind == kind)
    }

    /// The graph as a Mermaid flowchart.
    pub fn mermaid(&self) -> String {
        let mut text = "flowchart TD\n".to_owned();
        for (i, node) in self.nodes.iter().enumerate() {
            text += &format!("  n{i}{}\n", node.mermaid_shape());
        }
        let links = self.links();
        for from in 0..self.nodes.len() {
            for link in links.outgoing(from) {
                text += &format!("  n{from} {} n{}\n", self.edges[link.edge].mermaid_arrow(), link.node);
            }
        }
        text
    }
}
