//! What makes a list of APIs, a flowgraph or a conversation graph sound.

use std::collections::HashSet;
use std::fmt::Display;

use serde_json::Value;

use super::graph::{Api, Apis, Edge, Graph, NodeKind};
use super::links::Links;
use crate::pack::did_you_mean;
use crate::types::{plain_text, scalars};

const MAX_NODES: usize = 2000;
const MAX_EDGES: usize = 5000;
/// The longest name of a tool that model servers take.
const MAX_API_NAME_BYTES: usize = 64;

/// Something that is wrong with a stage.
#[derive(Debug, Clone, PartialEq)]
pub struct Flaw {
    /// The keys that lead to it in the file, as in `node/3`. It is empty for the whole file.
    pub path: String,
    /// What is wrong, and how to fix it.
    pub message: String,
}

impl Flaw {
    pub fn of_whole(message: impl Into<String>) -> Self {
        Self { path: String::new(), message: message.into() }
    }

    /// `problem` is worded to follow the node's name.
    pub fn of_node(graph: &Graph, node: usize, problem: impl Display) -> Self {
        Self { path: format!("node/{node}"), message: format!("node `{}` {problem}", graph.nodes[node].id) }
    }
}

/// The flaws of a list of APIs.
pub fn apis(apis: &Apis) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for (i, api) in apis.api.iter().enumerate() {
        for problem in api_problems(api, &apis.api[..i]) {
            flaws.push(Flaw { path: format!("api/{i}"), message: format!("API `{}` {problem}", api.name) });
        }
    }
    flaws
}

fn api_problems(api: &Api, earlier: &[Api]) -> Vec<String> {
    let mut problems = Vec::new();
    if !is_legal_api_name(&api.name) {
        problems.push(format!(
            "has a name that servers refuse. Use up to {MAX_API_NAME_BYTES} letters, digits and underscores"
        ));
    }
    if earlier.iter().any(|other| other.name == api.name) {
        problems.push("is declared twice. Remove one".to_owned());
    }
    if api.outputs.is_empty() {
        problems.push("has no `outputs`. Name each kind of result that it can give".to_owned());
    }
    if let Err(error) = jsonschema::validator_for(&api.parameters) {
        problems.push(format!("has `parameters` that are no JSON Schema: {error}. Fix them"));
    }
    problems
}

fn is_legal_api_name(name: &str) -> bool {
    (1..=MAX_API_NAME_BYTES).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

/// The flaws of a flowgraph.
pub fn flowgraph(graph: &Graph, apis: &Apis) -> Vec<Flaw> {
    graph_flaws(graph, apis, |checker, node| checker.check_flowgraph_node(node))
}

/// The flaws of a conversation graph.
pub fn conversation(graph: &Graph, apis: &Apis) -> Vec<Flaw> {
    graph_flaws(graph, apis, |checker, node| {
        checker.check_conversation_edges(node);
        checker.check_arguments_against_schema(node);
    })
}

/// Arguments that nothing earlier in the conversation gives, and which a correct agent would have to guess.
pub fn untold_arguments(graph: &Graph, apis: &Apis, procedure: &str) -> Vec<Flaw> {
    graph_flaws(graph, apis, |checker, node| checker.check_arguments_were_told(node, procedure))
}

/// Checks what both kinds of graph must meet, and calls `check_node` with the index of each node for the rest.
fn graph_flaws(graph: &Graph, apis: &Apis, check_node: impl Fn(&mut GraphChecker, usize)) -> Vec<Flaw> {
    if graph.nodes.len() > MAX_NODES || graph.edges.len() > MAX_EDGES {
        let message = format!("a graph holds at most {MAX_NODES} nodes and {MAX_EDGES} edges. Split it");
        return vec![Flaw::of_whole(message)];
    }
    let mut checker = GraphChecker { graph, apis, links: graph.links(), flaws: Vec::new() };
    checker.check_ids();
    // With a broken id, every other flaw would only follow from that one.
    if checker.flaws.is_empty() {
        checker.check_connections();
        for node in 0..graph.nodes.len() {
            checker.check_content(node);
            check_node(&mut checker, node);
        }
    }
    checker.flaws.dedup();
    checker.flaws
}

/// Collects the flaws of one graph. Nodes are given by their indexes.
struct GraphChecker<'a> {
    graph: &'a Graph,
    apis: &'a Apis,
    links: Links,
    flaws: Vec<Flaw>,
}

impl<'a> GraphChecker<'a> {
    fn report(&mut self, node: usize, problem: impl Display) {
        self.flaws.push(Flaw::of_node(self.graph, node, problem));
    }

    fn edges_from(&self, node: usize) -> Vec<&'a Edge> {
        self.links.outgoing(node).map(|link| &self.graph.edges[link.edge]).collect()
    }

    fn has_edge_from(&self, node: usize) -> bool {
        self.links.outgoing(node).next().is_some()
    }

    /// The declared API that a node names.
    fn api_of(&self, node: usize) -> Option<&'a Api> {
        self.apis.named(&self.graph.nodes[node].api)
    }

    /// The outputs of the API that a node calls. There are none for any other node, nor for a pack's tools.
    fn declared_outputs(&self, node: usize) -> &'a [String] {
        match self.api_of(node) {
            Some(api) if self.graph.nodes[node].kind == NodeKind::Api => &api.outputs,
            _ => &[],
        }
    }

    /// Each node has an id of its own, each edge names two of them, and there is one start.
    fn check_ids(&mut self) {
        let graph = self.graph;
        let mut ids = HashSet::new();
        for (i, node) in graph.nodes.iter().enumerate() {
            if !ids.insert(node.id.as_str()) {
                self.report(i, "is there twice. Give each node an id of its own");
            }
        }
        for (i, edge) in graph.edges.iter().enumerate() {
            for end in [&edge.from, &edge.to] {
                if !ids.contains(end.as_str()) {
                    let hint = did_you_mean(end, graph.nodes.iter().map(|node| node.id.as_str()));
                    let message = format!("an edge names `{end}`, which is no node. {hint}");
                    self.flaws.push(Flaw { path: format!("edge/{i}"), message });
                }
            }
        }
        let starts = graph.nodes_of_kind(NodeKind::Start).count();
        if starts != 1 {
            self.flaws.push(Flaw::of_whole(format!("there are {starts} nodes of kind `start`. There must be one")));
        }
    }

    /// Each node is on a path from the start to an end.
    fn check_connections(&mut self) {
        let graph = self.graph;
        let is_reachable = self.links.reachable_from(graph.nodes_of_kind(NodeKind::Start));
        let distance_to_end = self.links.distances_to(graph.nodes_of_kind(NodeKind::End));
        // The nodes before a dead end reach no end either, and it would mislead to blame a loop for that.
        let has_dead_end = (0..graph.nodes.len()).any(|i| !self.has_edge_from(i) && distance_to_end[i].is_none());
        for (i, node) in graph.nodes.iter().enumerate() {
            if !is_reachable[i] {
                self.report(i, "cannot be reached from the start. Add an edge to it, or remove it");
            }
            if node.kind == NodeKind::End {
                if self.has_edge_from(i) {
                    self.report(i, "is an end, but an edge leaves it. Remove that edge");
                }
            } else if !self.has_edge_from(i) {
                self.report(i, "leads nowhere, but is no end. Add an edge to a node of kind `end`");
            } else if distance_to_end[i].is_none() && !has_dead_end {
                self.report(i, "leads only into a loop. Add a way to an end");
            }
            if node.kind == NodeKind::Start && self.links.incoming(i).next().is_some() {
                self.report(i, "is the start, but an edge leads into it. Remove that edge");
            }
        }
    }

    /// A speaker says something, and a call is to a declared API, with edges that name its outputs.
    fn check_content(&mut self, i: usize) {
        let node = &self.graph.nodes[i];
        if matches!(node.kind, NodeKind::Agent | NodeKind::Customer) && node.says.trim().is_empty() {
            self.report(i, "has no `says`. Add it");
        }
        if node.kind == NodeKind::Api && self.api_of(i).is_none() {
            let hint = did_you_mean(&node.api, self.apis.api.iter().map(|api| api.name.as_str()));
            self.report(i, format!("calls `{}`, which is not a declared API. {hint}", node.api));
        }
        let outputs = self.declared_outputs(i);
        for edge in self.edges_from(i) {
            if !outputs.is_empty() && !outputs.contains(&edge.output) {
                let outputs = outputs.join(", ");
                self.report(i, format!("has an edge to `{}` whose `output` must be one of: {outputs}", edge.to));
            }
        }
    }

    fn check_flowgraph_node(&mut self, i: usize) {
        let kind = self.graph.nodes[i].kind;
        let edges = self.edges_from(i);
        if kind == NodeKind::Customer {
            self.report(i, "is a customer's. In a flowgraph, put what the customer says in an edge's `when`");
        }
        if kind != NodeKind::Api && edges.len() > 1 && edges.iter().any(|edge| edge.when.trim().is_empty()) {
            self.report(i, "branches. Give each of its edges a `when`");
        }
        for output in self.declared_outputs(i) {
            if edges.iter().all(|edge| edge.output != *output) {
                self.report(i, format!("has no edge for the output `{output}`. Add one"));
            }
        }
    }

    /// What follows a node takes its turn, can be told from its other branches, and has the result of a call.
    fn check_conversation_edges(&mut self, i: usize) {
        let graph = self.graph;
        let order = TurnOrder::after(graph.nodes[i].kind);
        let needs_result = !self.declared_outputs(i).is_empty();
        let links: Vec<_> = self.links.outgoing(i).collect();
        let mut branches = HashSet::new();
        for link in links {
            let edge = &graph.edges[link.edge];
            let next = &graph.nodes[link.node];
            if !order.allowed.contains(&next.kind) {
                let rule = order.rule;
                self.report(i, format!("is followed by `{}` out of turn: {rule}. Join, add or remove a turn", next.id));
            }
            // The agent cannot be asked to do two things after the very same conversation.
            let seen_by_agent = if next.kind == NodeKind::Customer { &next.says } else { &edge.result };
            if !branches.insert((seen_by_agent, &edge.scene)) {
                let problem = "branches with nothing to tell the branches apart. Branch only on a customer's words or \
                               an API's `result`";
                self.report(i, problem);
            }
            if needs_result && edge.result.is_empty() {
                self.report(i, format!("has an edge to `{}` with no `result`. Write what the API returns", next.id));
            }
        }
    }

    fn check_arguments_against_schema(&mut self, i: usize) {
        let Some(api) = self.api_of(i) else { return };
        // A broken schema is a flaw of the APIs, and is reported there.
        let Ok(validator) = jsonschema::validator_for(&api.parameters) else { return };
        let args = self.graph.nodes[i].call().args;
        if let Err(error) = validator.validate(&args) {
            self.report(i, format!("has `args` that `{}` would refuse: {error}. Fix them", api.name));
        }
    }

    fn check_arguments_were_told(&mut self, i: usize, procedure: &str) {
        let Some(api) = self.api_of(i) else { return };
        let told = format!("{procedure} {}{}", api.parameters, self.text_leading_to(i)).to_lowercase();
        for (name, value) in self.graph.nodes[i].args.iter().filter(|(name, _)| !api.free.contains(name)) {
            let untold = scalars(value).iter().map(as_written).find(|part| !told.contains(&part.to_lowercase()));
            if let Some(part) = untold {
                let problem = format!(
                    "passes `{part}` as `{name}`, which the agent was never told. Put that very value in an earlier \
                     message or result"
                );
                self.report(i, problem);
            }
        }
    }

    /// All that is said, or returned by an API, on any path to a node.
    fn text_leading_to(&self, node: usize) -> String {
        let mut text = String::new();
        for (earlier, distance) in self.links.distances_to([node]).into_iter().enumerate() {
            if distance.is_some() {
                text += &format!(" {} ", self.graph.nodes[earlier].says);
                text.extend(self.links.incoming(earlier).map(|link| self.graph.edges[link.edge].result.as_str()));
            }
        }
        text
    }
}

/// A value as a message would hold it, so that 2.0 is `2`.
fn as_written(value: &Value) -> String {
    match value.as_f64() {
        Some(number) => number.to_string(),
        None => plain_text(value),
    }
}

/// What may follow a node in a conversation.
struct TurnOrder {
    allowed: &'static [NodeKind],
    /// The same in words.
    rule: &'static str,
}

impl TurnOrder {
    fn after(kind: NodeKind) -> Self {
        use NodeKind::{Agent, Api, Customer, End, Start};
        match kind {
            Start => Self { allowed: &[Customer, Agent], rule: "the customer or the agent speaks first" },
            Customer => Self { allowed: &[Agent, Api], rule: "a customer is answered by the agent or an API call" },
            Agent => {
                Self { allowed: &[Customer, End], rule: "the agent's reply is followed by the customer or the end" }
            }
            Api | End => Self { allowed: &[Agent, Api, End], rule: "the agent acts on an API's result" },
        }
    }
}
