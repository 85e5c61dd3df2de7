//! The policy graph, and the arithmetic of walking it to an exact difficulty. It knows nothing of rows or requests.

mod draw;

use std::collections::HashMap;

use petgraph::graph::{NodeIndex, UnGraph};
use petgraph::visit::EdgeRef;

use crate::types::{Edge, PolicyInfo};

pub use draw::{dot, mermaid, table};

/// The weight of a pair that the pack does not list.
pub const UNLISTED: u32 = 1;

/// Nodes are indexes into the pack's policies, and hold their difficulty.
pub struct PolicyGraph(UnGraph<u32, u32>);

impl PolicyGraph {
    pub fn new(policies: &[PolicyInfo], edges: &[Edge]) -> Self {
        let mut graph = UnGraph::default();
        let nodes: HashMap<_, _> =
            policies.iter().map(|policy| (&policy.id, graph.add_node(policy.difficulty))).collect();
        for edge in edges {
            if let Some((a, b)) = nodes.get(&edge.a).zip(nodes.get(&edge.b)) {
                graph.add_edge(*a, *b, edge.weight);
            }
        }
        Self(graph)
    }

    pub fn difficulty(&self, policy: usize) -> u32 {
        self.0[NodeIndex::new(policy)]
    }

    fn listed(&self, policy: usize) -> impl Iterator<Item = (usize, u32)> {
        self.0.edges(NodeIndex::new(policy)).map(|edge| (edge.target().index(), *edge.weight()))
    }

    /// Where a walk can go next, each with its weight: to an `open` policy that no policy on the way is kept apart
    /// from, and that leaves a remainder which the other open ones add up to.
    pub fn next_steps(&self, walk: &[usize], open: &[bool], target: u32) -> Vec<(usize, u32)> {
        let mut weights: Vec<_> = open.iter().map(|open| if *open { UNLISTED } else { 0 }).collect();
        for (other, weight) in walk.last().into_iter().flat_map(|last| self.listed(*last)) {
            weights[other] *= weight;
        }
        for &policy in walk {
            weights[policy] = 0;
            self.listed(policy).filter(|(_, weight)| *weight == 0).for_each(|(other, _)| weights[other] = 0);
        }
        let steps: Vec<_> = weights.into_iter().enumerate().filter(|(_, weight)| *weight > 0).collect();
        let left = target.saturating_sub(walk.iter().map(|policy| self.difficulty(*policy)).sum());
        let mut stock = HashMap::<u32, u32>::new();
        steps.iter().for_each(|(policy, _)| *stock.entry(self.difficulty(*policy)).or_default() += 1);
        let fits = |step: u32| {
            let others = stock.iter().map(|(&difficulty, &n)| (difficulty, n - u32::from(difficulty == step)));
            left.checked_sub(step).is_some_and(|rest| adds_up(rest, others))
        };
        let fitting: Vec<_> = stock.keys().copied().filter(|step| fits(*step)).collect();
        steps.into_iter().filter(|(policy, _)| fitting.contains(&self.difficulty(*policy))).collect()
    }
}

/// Whether some of the stock, given as size and count, adds up to exactly `sum`.
fn adds_up(sum: u32, stock: impl Iterator<Item = (u32, u32)> + Clone) -> bool {
    if stock.clone().map(|(size, count)| size * count).sum::<u32>() < sum {
        return false;
    }
    let mut reached = vec![false; sum as usize + 1];
    reached[0] = true;
    for (size, count) in stock.filter(|(size, _)| *size > 0) {
        for _ in 0..count.min(sum / size) {
            (size as usize..reached.len()).rev().for_each(|i| reached[i] |= reached[i - size as usize]);
        }
    }
    reached[sum as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(difficulties: &[u32], edges: &[(usize, usize, u32)]) -> PolicyGraph {
        let policy =
            |(i, &difficulty): (usize, _)| PolicyInfo { id: i.to_string(), difficulty, ..PolicyInfo::default() };
        let edge = |&(a, b, weight): &(usize, usize, u32)| Edge { a: a.to_string(), b: b.to_string(), weight };
        PolicyGraph::new(
            &difficulties.iter().enumerate().map(policy).collect::<Vec<_>>(),
            &edges.iter().map(edge).collect::<Vec<_>>(),
        )
    }

    #[test]
    fn a_step_must_leave_a_sum_that_can_be_made() {
        assert_eq!(graph(&[1, 2, 4, 5], &[]).next_steps(&[], &[true; 4], 5), [(0, 1), (2, 1), (3, 1)]);
        assert_eq!(graph(&[2, 2, 2], &[]).next_steps(&[], &[true; 3], 5), []);
    }

    #[test]
    fn weights_come_from_the_last_policy_and_zero_from_any() {
        let graph = graph(&[1; 5], &[(0, 2, 0), (0, 3, 9), (1, 2, 8), (4, 1, 7)]);
        assert_eq!(graph.next_steps(&[0, 1], &[true; 5], 3), [(3, 1), (4, 7)]);
    }
}
