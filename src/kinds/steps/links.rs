//! How a graph's nodes are linked, by their indexes: neighbours, reachability and distances.

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Bfs, Dfs, EdgeRef, Reversed, VisitMap, Visitable};

/// An edge as seen from one of its ends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Link {
    /// An index into the graph's edges.
    pub edge: usize,
    /// The index of the node at the other end.
    pub node: usize,
}

/// An edge, with the indexes of the nodes that it names.
pub struct ResolvedEdge {
    pub edge: usize,
    pub from: usize,
    pub to: usize,
}

/// The shape of a graph, without what its nodes and edges say.
pub struct Links {
    /// Each edge's weight is its index in the file.
    graph: DiGraph<(), usize>,
}

impl Links {
    pub fn new(node_count: usize, edges: &[ResolvedEdge]) -> Self {
        let mut graph = DiGraph::with_capacity(node_count, edges.len());
        for _ in 0..node_count {
            graph.add_node(());
        }
        // petgraph lists a node's edges from the last added. Seeded draws and messages need the order of the file.
        for edge in edges.iter().rev() {
            graph.add_edge(NodeIndex::new(edge.from), NodeIndex::new(edge.to), edge.edge);
        }
        Self { graph }
    }

    /// The edges that leave a node, in the order of the file.
    pub fn outgoing(&self, node: usize) -> impl Iterator<Item = Link> {
        let edges = self.graph.edges_directed(NodeIndex::new(node), Direction::Outgoing);
        edges.map(|edge| Link { edge: *edge.weight(), node: edge.target().index() })
    }

    /// The edges that lead to a node, in the order of the file.
    pub fn incoming(&self, node: usize) -> impl Iterator<Item = Link> {
        let edges = self.graph.edges_directed(NodeIndex::new(node), Direction::Incoming);
        edges.map(|edge| Link { edge: *edge.weight(), node: edge.source().index() })
    }

    /// For each node, whether a path leads to it from one of `starts`.
    pub fn reachable_from(&self, starts: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut is_reached = vec![false; self.graph.node_count()];
        let mut search = Dfs::from_parts(starts.into_iter().map(NodeIndex::new).collect(), self.graph.visit_map());
        while let Some(node) = search.next(&self.graph) {
            is_reached[node.index()] = true;
        }
        is_reached
    }

    /// For each node, how many edges the shortest path from it to one of `goals` has. None where there is no path.
    pub fn distances_to(&self, goals: impl IntoIterator<Item = usize>) -> Vec<Option<usize>> {
        let mut distances = vec![None; self.graph.node_count()];
        let mut search = Bfs { stack: Default::default(), discovered: self.graph.visit_map() };
        for goal in goals {
            distances[goal] = Some(0);
            let goal: NodeIndex = NodeIndex::new(goal);
            search.discovered.visit(goal);
            search.stack.push_back(goal);
        }
        // Going backward and breadth first, a node comes after its successor that is nearest to a goal.
        while let Some(node) = search.next(Reversed(&self.graph)) {
            if distances[node.index()].is_none() {
                let nearest = self.graph.neighbors(node).filter_map(|next| distances[next.index()]).min();
                distances[node.index()] = nearest.map(|distance| distance + 1);
            }
        }
        distances
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Node 1 has a loop and two edges to node 2. Nothing leads to node 4, and nothing leaves node 3.
    fn links() -> Links {
        let ends = [(0, 1), (1, 2), (1, 1), (0, 3), (1, 2), (2, 0), (4, 0)];
        let edges: Vec<_> =
            ends.into_iter().enumerate().map(|(edge, (from, to))| ResolvedEdge { edge, from, to }).collect();
        Links::new(5, &edges)
    }

    #[test]
    fn edges_keep_the_order_of_the_file() {
        assert_eq!(links().outgoing(1).map(|link| link.edge).collect::<Vec<_>>(), [1, 2, 4]);
        assert_eq!(links().incoming(1).collect::<Vec<_>>(), [Link { edge: 0, node: 0 }, Link { edge: 2, node: 1 }]);
    }

    #[test]
    fn distances_are_to_the_nearest_goal() {
        assert_eq!(links().distances_to([2]), [Some(2), Some(1), Some(0), None, Some(3)]);
        assert_eq!(links().distances_to([2, 3]), [Some(1), Some(1), Some(0), Some(0), Some(2)]);
        assert_eq!(links().reachable_from([1]), [true, true, true, true, false]);
    }
}
