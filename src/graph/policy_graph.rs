//! The graph itself, and the steps that keep a walk on course for an exact difficulty.
//!
//! A step is offered only if some of the policies that would still be open after it add up to the rest of the target.
//! That is a subset-sum problem, and a small one, since there are few distinct difficulties.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use petgraph::graph::{NodeIndex, UnGraph};
use petgraph::visit::EdgeRef;

use crate::types::{PolicyEdge, PolicyInfo};

/// The weight of a pair that the pack does not list.
pub const UNLISTED_WEIGHT: u32 = 1;

/// A policy at the far end of an edge, with that edge's weight.
#[derive(Debug, Clone, Copy)]
pub struct Neighbour {
    pub policy: usize,
    pub weight: u32,
}

/// Policies are named by their indexes in the pack.
pub struct PolicyGraph {
    /// A node holds its policy's difficulty, and an edge its weight. Only the pairs that the pack lists have an edge.
    graph: UnGraph<u32, u32>,
}

impl PolicyGraph {
    pub fn new(policies: &[PolicyInfo], edges: &[PolicyEdge]) -> Self {
        let mut graph = UnGraph::default();
        let mut nodes = HashMap::new();
        for policy in policies {
            nodes.insert(&policy.id, graph.add_node(policy.difficulty));
        }
        for edge in edges {
            if let Some(&a) = nodes.get(&edge.a)
                && let Some(&b) = nodes.get(&edge.b)
            {
                graph.add_edge(a, b, edge.weight);
            }
        }
        Self { graph }
    }

    pub fn policy_count(&self) -> usize {
        self.graph.node_count()
    }

    pub fn difficulty(&self, policy: usize) -> u32 {
        self.graph[NodeIndex::new(policy)]
    }

    pub fn total_difficulty(&self, policies: &[usize]) -> u32 {
        policies.iter().map(|&policy| self.difficulty(policy)).sum()
    }

    pub fn mean_difficulty(&self) -> f64 {
        f64::from(self.graph.node_weights().sum::<u32>()) / self.policy_count() as f64
    }

    /// The listed edges, in the pack's order, each as its two policies and its weight.
    pub(super) fn edges(&self) -> impl Iterator<Item = (usize, usize, u32)> {
        self.graph.edge_references().map(|edge| (edge.source().index(), edge.target().index(), *edge.weight()))
    }

    /// The policies that one has a listed edge to, the heaviest first, and otherwise in the pack's order.
    pub(super) fn neighbours_by_weight(&self, policy: usize) -> Vec<Neighbour> {
        let mut edges: Vec<_> = self.graph.edges(NodeIndex::new(policy)).collect();
        edges.sort_by_key(|edge| (Reverse(*edge.weight()), edge.id()));
        edges.iter().map(|edge| Neighbour { policy: edge.target().index(), weight: *edge.weight() }).collect()
    }

    /// Where a walk can go next, in the pack's order: to an `open` policy that none on the walk is kept apart from, and
    /// that leaves a remainder of `target` which the other such policies add up to.
    pub fn next_steps(&self, walk: &[usize], open: &[bool], target: u32) -> Vec<Neighbour> {
        let mut steps = self.allowed_steps(walk, open);
        let remainder = target.saturating_sub(self.total_difficulty(walk));
        let mut available = DifficultyCounts::new();
        for step in &steps {
            *available.entry(self.difficulty(step.policy)).or_default() += 1;
        }
        let fitting: Vec<_> =
            available.keys().copied().filter(|&difficulty| can_start_sum(difficulty, remainder, &available)).collect();
        steps.retain(|step| fitting.contains(&self.difficulty(step.policy)));
        steps
    }

    /// The open policies that may join a walk, each with the weight of the edge from the walk's last policy.
    fn allowed_steps(&self, walk: &[usize], open: &[bool]) -> Vec<Neighbour> {
        let mut weights: Vec<_> = open.iter().map(|&is_open| if is_open { UNLISTED_WEIGHT } else { 0 }).collect();
        if let Some(&last) = walk.last() {
            for edge in self.graph.edges(NodeIndex::new(last)).filter(|edge| open[edge.target().index()]) {
                weights[edge.target().index()] = *edge.weight();
            }
        }
        for &policy in walk {
            weights[policy] = 0;
            for edge in self.graph.edges(NodeIndex::new(policy)).filter(|edge| *edge.weight() == 0) {
                weights[edge.target().index()] = 0;
            }
        }
        let steps = weights.into_iter().enumerate().map(|(policy, weight)| Neighbour { policy, weight });
        steps.filter(|step| step.weight > 0).collect()
    }
}

/// How many policies there are of each difficulty.
type DifficultyCounts = BTreeMap<u32, u32>;

/// Whether one of the available policies of difficulty `first`, with some of the others, adds up to exactly `sum`.
fn can_start_sum(first: u32, sum: u32, available: &DifficultyCounts) -> bool {
    let Some(rest) = sum.checked_sub(first) else { return false };
    let mut others = available.clone();
    others.entry(first).and_modify(|count| *count -= 1);
    has_subset_with_sum(&others, rest)
}

fn has_subset_with_sum(available: &DifficultyCounts, sum: u32) -> bool {
    let total: u32 = available.iter().map(|(difficulty, count)| difficulty * count).sum();
    if total < sum {
        return false;
    }
    // `reachable[n]` says whether some of the policies taken so far add up to n.
    let mut reachable = vec![false; sum as usize + 1];
    reachable[0] = true;
    for (&difficulty, &count) in available.range(1..) {
        let size = difficulty as usize;
        for _ in 0..count.min(sum / difficulty) {
            // Going down, so that each policy is used at most once.
            for n in (size..reachable.len()).rev() {
                reachable[n] |= reachable[n - size];
            }
        }
    }
    reachable[sum as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(difficulties: &[u32], edges: &[(usize, usize, u32)]) -> PolicyGraph {
        let policies: Vec<_> = difficulties
            .iter()
            .enumerate()
            .map(|(i, &difficulty)| PolicyInfo { id: i.to_string(), difficulty, ..PolicyInfo::default() })
            .collect();
        let edges: Vec<_> =
            edges.iter().map(|&(a, b, weight)| PolicyEdge { a: a.to_string(), b: b.to_string(), weight }).collect();
        PolicyGraph::new(&policies, &edges)
    }

    /// Each step's policy and weight.
    fn pairs(steps: Vec<Neighbour>) -> Vec<(usize, u32)> {
        steps.iter().map(|step| (step.policy, step.weight)).collect()
    }

    #[test]
    fn a_step_must_leave_a_sum_that_can_be_made() {
        assert_eq!(pairs(graph(&[1, 2, 4, 5], &[]).next_steps(&[], &[true; 4], 5)), [(0, 1), (2, 1), (3, 1)]);
        assert_eq!(pairs(graph(&[2, 2, 2], &[]).next_steps(&[], &[true; 3], 5)), []);
    }

    #[test]
    fn weights_come_from_the_last_policy_and_zero_from_any() {
        let graph = graph(&[1; 5], &[(0, 2, 0), (0, 3, 9), (1, 2, 8), (4, 1, 7)]);
        assert_eq!(pairs(graph.next_steps(&[0, 1], &[true; 5], 3)), [(3, 1), (4, 7)]);
    }
}
