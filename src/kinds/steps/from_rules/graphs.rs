//! Builds a request's two graphs, each with a branch for every scene.

use anyhow::Result;

use super::procedure::forbidding_text;
use super::script::script;
use crate::kinds::steps::graph::{Edge, Graph, Node, NodeKind};
use crate::kinds::steps::scene::Scene;
use crate::pack::Pack;
use crate::types::Request;
use crate::world::World;

/// The graphs that follow from the rules.
pub struct DerivedGraphs {
    pub flowgraph: Graph,
    pub conversation: Graph,
    /// For each scene that has no branch, why not.
    pub left_out: Vec<String>,
}

pub fn graphs(world: &World, scenes: &[Scene]) -> Result<DerivedGraphs> {
    let mut conversation = Graph::default();
    let start = conversation.add_node(Node::new(NodeKind::Start, ""));
    let mut left_out = Vec::new();
    let mut requests = Vec::new();
    let mut look_up_tools = Vec::new();
    for scene in scenes {
        let mut turns = scene.with_db(world, |db| script(db, scene))?;
        if let Some(failure) = scene.fill_in(world, &mut turns)? {
            // A node has either an API or words.
            let Node { api, says, .. } = &turns[failure.turn].node;
            left_out.push(format!("its branch `{}` is left out, since `{api}{says}` {}", scene.id, failure.reason));
            continue;
        }
        let mut edge = Edge { scene: scene.id.clone(), ..Edge::leaving(start.clone()) };
        for turn in turns {
            if scene.is_look_up(&turn) && !look_up_tools.contains(&turn.node.api) {
                look_up_tools.push(turn.node.api.clone());
            }
            edge = conversation.append(edge, turn.node);
            edge.result = turn.result;
        }
        conversation.append(edge, Node::new(NodeKind::End, ""));
        requests.push(&scene.request);
    }
    Ok(DerivedGraphs { flowgraph: flowgraph(&world.pack, &look_up_tools, &requests), conversation, left_out })
}

/// All the look-ups come first, and then a decision with a branch for the ruling on each request.
fn flowgraph(pack: &Pack, look_up_tools: &[String], requests: &[&Request]) -> Graph {
    let mut graph = Graph::default();
    let mut edge = Edge::leaving(graph.add_node(Node::new(NodeKind::Start, "")));
    edge = graph.append(edge, Node::new(NodeKind::Agent, "Find out who is asking, and for what."));
    for tool in look_up_tools {
        edge = append_call(&mut graph, edge, tool);
    }
    let decision = graph.append(edge, Node::new(NodeKind::Agent, "Check the policies."));

    for request in requests {
        let mut edge = decision.clone();
        if request.is_forbidden() {
            edge.when = format!("forbidden: {}", forbidding_text(pack, request));
            edge = graph.append(edge, Node::new(NodeKind::Agent, "Decline."));
        } else {
            edge.when = "no rule forbids it".to_owned();
            for call in &request.calls {
                edge = append_call(&mut graph, edge, &call.tool);
            }
            edge = graph.append(edge, Node::new(NodeKind::Agent, "Tell the customer."));
        }
        graph.append(edge, Node::new(NodeKind::End, ""));
    }
    graph
}

fn append_call(graph: &mut Graph, edge: Edge, tool: &str) -> Edge {
    let node = Node { api: tool.to_owned(), ..Node::new(NodeKind::Api, "") };
    Edge { output: "result".to_owned(), ..graph.append(edge, node) }
}
