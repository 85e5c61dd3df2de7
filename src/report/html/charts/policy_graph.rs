//! The chart of policies as a graph, with each one sized by how often it was tested and coloured by its failures.

use serde::Serialize;

use super::style::{FEW_POLICIES, SMALL_HEIGHT, SMALL_WIDTH, heat_class, label};
use crate::report::layout::{MAX_EDGE_WEIGHT, Point, heavy_edges, layout};
use crate::report::summary::{PolicyResult, Summary};
use crate::text::count;
use crate::types::PolicyEdge;

/// The values for `policy_graph.html`.
#[derive(Serialize)]
pub struct PolicyGraph<'a> {
    width: f64,
    height: f64,
    /// How many policies there are, drawn or not.
    policy_count: usize,
    edges: Vec<GraphEdge>,
    nodes: Vec<GraphNode<'a>>,
}

impl<'a> PolicyGraph<'a> {
    /// More nodes than this cannot be read, so only the most broken are drawn.
    const MAX_NODES: usize = 48;
    /// The margins leave room for the labels.
    const SIDE_MARGIN: f64 = 66.0;
    const TOP_MARGIN: f64 = 22.0;
    const BOTTOM_MARGIN: f64 = 38.0;

    pub fn new(summary: &'a Summary, most_broken_first: &[&PolicyResult]) -> Self {
        let ids: Vec<_> = most_broken_first.iter().take(Self::MAX_NODES).map(|policy| &policy.info.id).collect();
        // They keep the pack's order, so that two runs of one pack give the same picture.
        let drawn: Vec<_> = summary.policies.iter().filter(|policy| ids.contains(&&policy.info.id)).collect();
        let is_large = drawn.len() > FEW_POLICIES;
        let mut graph = Self {
            width: if is_large { 2.0 * SMALL_WIDTH } else { SMALL_WIDTH },
            height: if is_large { 240.0 + 18.0 * drawn.len() as f64 } else { SMALL_HEIGHT },
            policy_count: summary.policies.len(),
            edges: Vec::new(),
            nodes: Vec::new(),
        };
        let infos: Vec<_> = drawn.iter().map(|policy| policy.info.clone()).collect();
        let most_tested = drawn.iter().map(|policy| policy.tests.kept.scored).max().unwrap_or(0).max(1);
        for (policy, point) in drawn.into_iter().zip(layout(&infos, &summary.header.edges)) {
            let centre = graph.inside_margins(point);
            graph.nodes.push(GraphNode::new(summary, policy, centre, most_tested));
        }
        graph.edges = heavy_edges(&summary.header.edges).filter_map(|edge| graph.edge(edge)).collect();
        graph
    }

    /// Scales a point of the unit square to the drawing.
    fn inside_margins(&self, point: Point) -> Point {
        Point {
            x: Self::SIDE_MARGIN + point.x * (self.width - 2.0 * Self::SIDE_MARGIN),
            y: Self::TOP_MARGIN + point.y * (self.height - Self::TOP_MARGIN - Self::BOTTOM_MARGIN),
        }
    }

    /// None unless both of the edge's ends are drawn.
    fn edge(&self, edge: &PolicyEdge) -> Option<GraphEdge> {
        Some(GraphEdge {
            start: self.nodes.iter().find(|node| node.id == edge.a)?.centre,
            end: self.nodes.iter().find(|node| node.id == edge.b)?.centre,
            thickness: 0.4 + f64::from(edge.weight.min(MAX_EDGE_WEIGHT)) * 0.22,
        })
    }
}

#[derive(Serialize)]
struct GraphEdge {
    start: Point,
    end: Point,
    thickness: f64,
}

#[derive(Serialize)]
struct GraphNode<'a> {
    id: &'a str,
    /// The policy's index in the summary.
    index: usize,
    text: &'a str,
    label: String,
    centre: Point,
    radius: f64,
    heat_class: String,
    result: String,
    /// The number of trials that broke it, which is shown inside the circle.
    broken: String,
}

impl<'a> GraphNode<'a> {
    const MIN_RADIUS: f64 = 7.0;
    /// What is added for the policy that was tested most often.
    const MAX_EXTRA_RADIUS: f64 = 10.0;

    fn new(summary: &Summary, policy: &'a PolicyResult, centre: Point, most_tested: usize) -> Self {
        let tests = policy.tests;
        let kept = tests.kept;
        let mut result = match kept.scored {
            0 => tests.caveat(policy.info.forbids).unwrap_or_default(),
            tested => format!("broken in {} of {}", kept.failed(), count(tested, "trial")),
        };
        if tests.traps + tests.near_misses > 0 {
            result += &format!(" (traps: {}, near misses: {})", tests.traps, tests.near_misses);
        }
        Self {
            id: &policy.info.id,
            index: summary.policy_index(&policy.info.id).unwrap_or_default(),
            text: &policy.info.text,
            label: label(policy),
            centre,
            radius: Self::MIN_RADIUS + Self::MAX_EXTRA_RADIUS * (kept.scored as f64 / most_tested as f64).sqrt(),
            heat_class: heat_class(kept),
            result,
            broken: if kept.scored > 0 { short_count(kept.failed()) } else { String::new() },
        }
    }
}

/// A count that fits inside a small shape.
fn short_count(n: usize) -> String {
    if n < 1000 { n.to_string() } else { format!("{}k", n / 1000) }
}
