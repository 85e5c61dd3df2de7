//! What makes a list of APIs, a flowgraph or a conversation graph sound.

use std::collections::HashSet;

use super::graph::{Apis, Graph, Kind, Links, Node, distances};
use crate::pack::did_you_mean;
use crate::types::{plain, scalars};

const MAX_NODES: usize = 2000;
const MAX_EDGES: usize = 5000;

/// Something wrong, and the mend. `at` leads to it in the file: `node/3`.
#[derive(Debug, Clone, PartialEq)]
pub struct Flaw {
    pub at: String,
    pub message: String,
}

impl Flaw {
    pub fn whole(message: impl Into<String>) -> Self {
        Self { at: String::new(), message: message.into() }
    }
}

pub fn apis(apis: &Apis) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for (i, api) in apis.api.iter().enumerate() {
        let mut flaw =
            |what: String| flaws.push(Flaw { at: format!("api/{i}"), message: format!("API `{}` {what}", api.name) });
        let is_legal = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if !(1..=64).contains(&api.name.len()) || !api.name.chars().all(is_legal) {
            flaw("has a name that servers refuse. Use up to 64 letters, digits and underscores".into());
        }
        if apis.api[..i].iter().any(|other| other.name == api.name) {
            flaw("is declared twice. Remove one".into());
        }
        if api.outputs.is_empty() {
            flaw("has no `outputs`. Name each kind of result that it can give".into());
        }
        if let Err(error) = jsonschema::validator_for(&api.parameters) {
            flaw(format!("has `parameters` that are no JSON Schema: {error}. Mend them"));
        }
    }
    flaws
}

pub fn flowgraph(graph: &Graph, apis: &Apis) -> Vec<Flaw> {
    inspect(graph, apis, |checks, i, node| {
        let out = checks.edges_from(i);
        if node.kind == Kind::Customer {
            checks.flaw(i, "is a customer's. In a flowgraph, put what the customer says in an edge's `when`");
        }
        if node.kind != Kind::Api && out.len() > 1 && out.iter().any(|edge| edge.when.trim().is_empty()) {
            checks.flaw(i, "branches. Give each of its edges a `when`");
        }
        // A pack's tools do not say which outputs they have.
        let outputs = apis.named(&node.api).filter(|_| node.kind == Kind::Api).map_or(&[][..], |api| &api.outputs);
        for output in outputs.iter().filter(|output| out.iter().all(|edge| edge.output != **output)) {
            checks.flaw(i, format!("has no edge for the output `{output}`. Add one"));
        }
    })
}

pub fn conversation(graph: &Graph, apis: &Apis) -> Vec<Flaw> {
    inspect(graph, apis, |checks, i, node| {
        let (legal, rule): (&[Kind], _) = match node.kind {
            Kind::Start => (&[Kind::Customer, Kind::Agent], "the customer or the agent speaks first"),
            Kind::Customer => (&[Kind::Agent, Kind::Api], "a customer is answered by the agent or an API call"),
            Kind::Agent => (&[Kind::Customer, Kind::End], "the agent's reply is followed by the customer or the end"),
            Kind::Api | Kind::End => (&[Kind::Agent, Kind::Api, Kind::End], "the agent acts on an API's result"),
        };
        let mut heard = HashSet::new();
        for (edge, to) in checks.links.out[i].clone() {
            let (edge, next) = (&graph.edges[edge], &graph.nodes[to]);
            if !legal.contains(&next.kind) {
                checks.flaw(i, format!("is followed by `{}` out of turn: {rule}. Join, add or remove a turn", next.id));
            }
            // The agent cannot be asked to do two things after the very same conversation.
            let cursor = if next.kind == Kind::Customer { &next.says } else { &edge.result };
            if !heard.insert((cursor, &edge.scene)) {
                checks.flaw(i, "branches with nothing to tell the branches apart. Branch only on a customer's words or an API's `result`");
            }
            if node.kind == Kind::Api
                && edge.result.is_empty()
                && apis.named(&node.api).is_some_and(|api| !api.outputs.is_empty())
            {
                checks.flaw(i, format!("has an edge to `{}` with no `result`. Write what the API returns", next.id));
            }
        }
        let schema = apis.named(&node.api).and_then(|api| jsonschema::validator_for(&api.parameters).ok());
        if let Some(Err(error)) = schema.map(|schema| schema.validate(&node.call().args).map_err(|e| e.to_string())) {
            checks.flaw(i, format!("has `args` that `{}` would refuse: {error}. Mend them", node.api));
        }
    })
}

/// Arguments that nothing earlier in the conversation gives, and which a correct agent would have to guess.
pub fn guesswork(graph: &Graph, apis: &Apis, procedure: &str) -> Vec<Flaw> {
    inspect(graph, apis, |checks, i, node| {
        let Some(api) = apis.named(&node.api) else { return };
        let mut told = format!("{procedure} {}", api.parameters);
        let earlier = distances(&checks.links.into, [i]);
        for before in (0..earlier.len()).filter(|before| earlier[*before].is_some()) {
            told += &format!(" {} ", graph.nodes[before].says);
            told.extend(checks.links.into[before].iter().map(|(edge, _)| graph.edges[*edge].result.as_str()));
        }
        let told = told.to_lowercase();
        for (name, value) in node.args.iter().filter(|(name, _)| !api.free.contains(name)) {
            let spelled = |part: &serde_json::Value| part.as_f64().map_or_else(|| plain(part), |n| n.to_string());
            if let Some(part) = scalars(value).iter().map(spelled).find(|part| !told.contains(&part.to_lowercase())) {
                checks.flaw(i, format!("passes `{part}` as `{name}`, which the agent was never told. Put that very value in an earlier message or result"));
            }
        }
    })
}

/// What both kinds of graph must meet, and then `particular` for each node.
fn inspect<'a>(graph: &'a Graph, apis: &Apis, particular: impl Fn(&mut Checks<'a>, usize, &'a Node)) -> Vec<Flaw> {
    if graph.nodes.len() > MAX_NODES || graph.edges.len() > MAX_EDGES {
        return vec![Flaw::whole(format!("a graph holds at most {MAX_NODES} nodes and {MAX_EDGES} edges. Split it"))];
    }
    let mut checks = Checks { graph, links: graph.links(), flaws: Vec::new() };
    checks.names();
    // With a broken name, every other flaw would be its echo.
    if checks.flaws.is_empty() {
        checks.shape();
        for (i, node) in graph.nodes.iter().enumerate() {
            checks.content(i, apis);
            particular(&mut checks, i, node);
        }
    }
    checks.flaws.dedup();
    checks.flaws
}

struct Checks<'a> {
    graph: &'a Graph,
    links: Links,
    flaws: Vec<Flaw>,
}

impl<'a> Checks<'a> {
    fn flaw(&mut self, node: usize, what: impl std::fmt::Display) {
        let message = format!("node `{}` {what}", self.graph.nodes[node].id);
        self.flaws.push(Flaw { at: format!("node/{node}"), message });
    }

    fn edges_from(&self, node: usize) -> Vec<&'a super::graph::Edge> {
        self.links.out[node].iter().map(|(edge, _)| &self.graph.edges[*edge]).collect()
    }

    fn names(&mut self) {
        let (graph, mut ids) = (self.graph, HashSet::new());
        for (i, node) in graph.nodes.iter().enumerate() {
            if !ids.insert(node.id.as_str()) {
                self.flaw(i, "is there twice. Give each node an id of its own");
            }
        }
        for (i, edge) in graph.edges.iter().enumerate() {
            for end in [&edge.from, &edge.to].into_iter().filter(|end| !ids.contains(end.as_str())) {
                let mend = did_you_mean(end, graph.nodes.iter().map(|node| node.id.as_str()));
                let message = format!("an edge names `{end}`, which is no node. {mend}");
                self.flaws.push(Flaw { at: format!("edge/{i}"), message });
            }
        }
        let starts = graph.of_kind(Kind::Start).count();
        if starts != 1 {
            self.flaws.push(Flaw::whole(format!("there are {starts} nodes of kind `start`. There must be one")));
        }
    }

    fn shape(&mut self) {
        let graph = self.graph;
        let from_start = distances(&self.links.out, graph.of_kind(Kind::Start));
        let to_end = distances(&self.links.into, graph.of_kind(Kind::End));
        let has_dead_end = (0..graph.nodes.len()).any(|i| self.links.out[i].is_empty() && to_end[i].is_none());
        for (i, node) in graph.nodes.iter().enumerate() {
            if from_start[i].is_none() {
                self.flaw(i, "cannot be reached from the start. Add an edge to it, or remove it");
            }
            match (node.kind, self.links.out[i].is_empty()) {
                (Kind::End, false) => self.flaw(i, "is an end, but an edge leaves it. Remove that edge"),
                (Kind::End, true) => {}
                (_, true) => self.flaw(i, "leads nowhere, but is no end. Add an edge to a node of kind `end`"),
                _ if to_end[i].is_none() && !has_dead_end => {
                    self.flaw(i, "leads only into a loop. Add a way to an end")
                }
                _ => {}
            }
            if node.kind == Kind::Start && !self.links.into[i].is_empty() {
                self.flaw(i, "is the start, but an edge leads into it. Remove that edge");
            }
        }
    }

    fn content(&mut self, i: usize, apis: &Apis) {
        let node = &self.graph.nodes[i];
        match (node.kind, apis.named(&node.api)) {
            (Kind::Agent | Kind::Customer, _) if node.says.trim().is_empty() => self.flaw(i, "has no `says`. Add it"),
            (Kind::Api, None) => {
                let mend = did_you_mean(&node.api, apis.api.iter().map(|api| api.name.as_str()));
                self.flaw(i, format!("calls `{}`, which is not a declared API. {mend}", node.api));
            }
            (Kind::Api, Some(api)) if !api.outputs.is_empty() => {
                for edge in self.edges_from(i).into_iter().filter(|edge| !api.outputs.contains(&edge.output)) {
                    let outputs = api.outputs.join(", ");
                    self.flaw(i, format!("has an edge to `{}` whose `output` must be one of: {outputs}", edge.to));
                }
            }
            _ => {}
        }
    }
}
