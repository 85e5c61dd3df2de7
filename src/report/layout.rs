//! Decides where to draw each policy of the graph, by a force-directed layout.

use std::collections::HashMap;
use std::f64::consts::TAU;

use serde::Serialize;

use crate::types::{PolicyEdge, PolicyInfo};

const MAX_STEPS: usize = 200;
/// A huge graph gets only as many steps as fit in this many pairwise forces, so that it is still quick.
const MAX_PAIRWISE_FORCES: usize = 4_000_000;
/// An edge that is heavier than this is treated as having this weight.
pub const MAX_EDGE_WEIGHT: u32 = 10;
/// The weight of the spring between neighbours in one category.
const CATEGORY_WEIGHT: u32 = 2;
const PULL_PER_WEIGHT: f64 = 0.1;
/// How far a point may move in the first step. The limit falls evenly to 0.
const FIRST_MAX_MOVE: f64 = 0.5;
/// A point moves by at most this share of the force on it.
const MAX_MOVE_PER_FORCE: f64 = 0.2;
/// The fractional parts of its multiples spread evenly between 0 and 1.
const GOLDEN_RATIO_FRACTION: f64 = 0.618_034;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

/// A pull between two policies, which are given by index.
struct Spring {
    a: usize,
    b: usize,
    weight: u32,
}

/// The edges that are heavy enough to draw, and to pull their policies together.
pub fn heavy_edges(edges: &[PolicyEdge]) -> impl Iterator<Item = &PolicyEdge> {
    edges.iter().filter(|edge| edge.weight > 1)
}

/// A point in the unit square for each policy, in the same order, and the same every time.
/// Heavy edges pull their policies together, and so, more gently, does a shared category.
pub fn layout(policies: &[PolicyInfo], edges: &[PolicyEdge]) -> Vec<Point> {
    let mut by_category: Vec<usize> = (0..policies.len()).collect();
    by_category.sort_by_key(|&index| &policies[index].category);
    let springs = springs(policies, edges, &by_category);
    let mut points = starting_points(&by_category);
    let steps = (MAX_PAIRWISE_FORCES / policies.len().pow(2).max(1)).min(MAX_STEPS);
    for step in 0..steps {
        let max_move = FIRST_MAX_MOVE * (1.0 - step as f64 / steps as f64);
        let forces = forces(&points, &springs);
        move_points(&mut points, &forces, max_move);
    }
    let xs = stretch_to_unit(points.iter().map(|point| point.x).collect());
    let ys = stretch_to_unit(points.iter().map(|point| point.y).collect());
    xs.into_iter().zip(ys).map(|(x, y)| Point { x, y }).collect()
}

fn springs(policies: &[PolicyInfo], edges: &[PolicyEdge], by_category: &[usize]) -> Vec<Spring> {
    let indexes: HashMap<&str, usize> =
        policies.iter().enumerate().map(|(index, policy)| (policy.id.as_str(), index)).collect();
    let mut springs = Vec::new();
    for edge in heavy_edges(edges) {
        if let Some(&a) = indexes.get(edge.a.as_str())
            && let Some(&b) = indexes.get(edge.b.as_str())
        {
            springs.push(Spring { a, b, weight: edge.weight.min(MAX_EDGE_WEIGHT) });
        }
    }
    for neighbours in by_category.windows(2) {
        if policies[neighbours[0]].category == policies[neighbours[1]].category {
            springs.push(Spring { a: neighbours[0], b: neighbours[1], weight: CATEGORY_WEIGHT });
        }
    }
    springs
}

/// Scatters the policies over a disc that has about one unit of area for each, and a sector for each category.
fn starting_points(by_category: &[usize]) -> Vec<Point> {
    let count = by_category.len() as f64;
    let mut points = vec![Point::default(); by_category.len()];
    for (rank, &index) in by_category.iter().enumerate() {
        let angle = TAU * rank as f64 / count;
        let share_of_disc = 0.05 + (rank as f64 * GOLDEN_RATIO_FRACTION).fract();
        let radius = (count * share_of_disc).sqrt() * 0.6;
        points[index] = Point { x: radius * angle.cos(), y: radius * angle.sin() };
    }
    points
}

/// The force on each point: a pull to the centre, a push from every other point, and the pull of its springs.
fn forces(points: &[Point], springs: &[Spring]) -> Vec<Point> {
    let mut forces: Vec<_> = points.iter().map(|point| Point { x: -point.x, y: -point.y }).collect();
    for a in 0..points.len() {
        for b in 0..a {
            push_apart(&mut forces, points, a, b, repulsion(points[a], points[b]));
        }
    }
    for spring in springs {
        push_apart(&mut forces, points, spring.a, spring.b, -PULL_PER_WEIGHT * f64::from(spring.weight));
    }
    forces
}

fn repulsion(a: Point, b: Point) -> f64 {
    let dx = a.x - b.x;
    let dy = a.y - b.y;
    let distance_squared = (dx * dx + dy * dy).max(1e-6);
    // The second term keeps room for a label between close neighbours.
    0.5 / distance_squared + 1.5 / (distance_squared * distance_squared * distance_squared)
}

/// Adds opposite forces on two points, of `strength` times the distance between them. A negative strength pulls.
fn push_apart(forces: &mut [Point], points: &[Point], a: usize, b: usize, strength: f64) {
    let x = (points[a].x - points[b].x) * strength;
    let y = (points[a].y - points[b].y) * strength;
    forces[a].x += x;
    forces[a].y += y;
    forces[b].x -= x;
    forces[b].y -= y;
}

fn move_points(points: &mut [Point], forces: &[Point], max_move: f64) {
    for (point, force) in points.iter_mut().zip(forces) {
        let magnitude = (force.x * force.x + force.y * force.y).sqrt().max(1e-9);
        let scale = (max_move / magnitude).min(MAX_MOVE_PER_FORCE);
        point.x += force.x * scale;
        point.y += force.y * scale;
    }
}

/// Rescales values to run from 0 to 1. If they are all but equal, they go in the middle.
fn stretch_to_unit(values: Vec<f64>) -> Vec<f64> {
    let low = values.iter().copied().fold(f64::MAX, f64::min);
    let high = values.iter().copied().fold(f64::MIN, f64::max);
    if high - low < 1e-3 {
        return vec![0.5; values.len()];
    }
    values.into_iter().map(|value| (value - low) / (high - low)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policies(n: usize) -> Vec<PolicyInfo> {
        (0..n).map(|i| PolicyInfo { id: i.to_string(), category: (i % 4).to_string(), ..Default::default() }).collect()
    }

    fn distance(a: Point, b: Point) -> f64 {
        (a.x - b.x).hypot(a.y - b.y)
    }

    #[test]
    fn points_keep_apart_inside_the_square() {
        for n in [0, 1, 2, 3, 8, 25] {
            let points = layout(&policies(n), &[]);
            assert_eq!(points.len(), n);
            for (i, &point) in points.iter().enumerate() {
                assert!((0.0..=1.0).contains(&point.x) && (0.0..=1.0).contains(&point.y));
                assert!(points[..i].iter().all(|&other| distance(point, other) > 0.1), "{n}: {points:?}");
            }
        }
    }

    #[test]
    fn a_heavy_edge_draws_its_ends_together() {
        let loose = layout(&policies(16), &[]);
        let tied = layout(&policies(16), &[PolicyEdge { a: "0".into(), b: "2".into(), weight: 10 }]);
        assert!(distance(tied[0], tied[2]) < distance(loose[0], loose[2]));
    }
}
