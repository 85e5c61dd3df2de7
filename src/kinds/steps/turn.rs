//! One turn of a conversation as it should go.

use super::graph::{Graph, Node, NodeKind};
use super::links::Link;
use crate::types::{Call, Message};

/// A node of a conversation graph, as one conversation passes through it.
#[derive(Debug, Clone, Default)]
pub struct Turn {
    pub node: Node,
    /// What an API returned.
    pub result: String,
    /// Whether that result is an error.
    pub failed: bool,
    /// Whether a correct agent might skip it, so that no test expects it.
    pub optional: bool,
}

impl Turn {
    pub fn new(node: Node) -> Self {
        Self { node, ..Self::default() }
    }

    pub fn is(&self, kind: NodeKind) -> bool {
        self.node.kind == kind
    }

    pub fn is_required_call(&self) -> bool {
        self.is(NodeKind::Api) && !self.optional
    }

    pub fn is_optional_call(&self) -> bool {
        self.is(NodeKind::Api) && self.optional
    }

    /// What is said, or the call that is made. `index` is the turn's place in its conversation.
    pub fn message(&self, index: usize) -> Option<Message> {
        match self.node.kind {
            NodeKind::Customer => Some(Message::user(&self.node.says)),
            NodeKind::Agent => Some(Message::assistant(&self.node.says)),
            NodeKind::Api => Some(Message::calling(vec![Call { id: call_id(index), ..self.node.call() }])),
            NodeKind::Start | NodeKind::End => None,
        }
    }

    /// The result that follows `message`, if the turn is a call.
    pub fn result_message(&self, index: usize) -> Option<Message> {
        self.is(NodeKind::Api).then(|| Message::result(call_id(index), &self.result, self.failed))
    }
}

/// Nine letters and digits, since some servers take no other kind of id.
fn call_id(index: usize) -> String {
    format!("step{index:05}")
}

/// A turn for each node of a path between its start and its end. A call's result is on the edge that leaves it.
pub fn turns_along(graph: &Graph, path: &[Link]) -> Vec<Turn> {
    let mut turns = Vec::new();
    for (arriving, leaving) in path.iter().zip(path.iter().skip(1)) {
        let node = graph.nodes[arriving.node].clone();
        turns.push(Turn { result: graph.edges[leaving.edge].result.clone(), ..Turn::new(node) });
    }
    turns
}
