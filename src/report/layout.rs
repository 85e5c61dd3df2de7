//! Where to draw each policy.

use std::collections::HashMap;

use crate::types::{Edge, PolicyInfo};

/// The steps of settling are as many as fit in this many pairwise pushes, so that a huge graph is still quick.
const MAX_PUSHES: usize = 4_000_000;

/// A point in the unit square for each policy, in the same order, and the same every time.
/// Heavy edges pull their policies together, and so, more gently, does a shared category.
pub fn layout(policies: &[PolicyInfo], edges: &[Edge]) -> Vec<(f64, f64)> {
    let n = policies.len();
    let place: HashMap<_, _> = policies.iter().enumerate().map(|(i, policy)| (policy.id.as_str(), i)).collect();
    let mut by_category: Vec<_> = (0..n).collect();
    by_category.sort_by_key(|&i| &policies[i].category);

    let mut springs: Vec<_> = (edges.iter().filter(|edge| edge.weight > 1))
        .filter_map(|edge| Some((*place.get(edge.a.as_str())?, *place.get(edge.b.as_str())?, edge.weight.min(10))))
        .collect();
    let neighbours = by_category.iter().zip(by_category.iter().skip(1));
    springs
        .extend(neighbours.filter(|(a, b)| policies[**a].category == policies[**b].category).map(|(a, b)| (*a, *b, 2)));

    // A disc with about one unit of room for each policy, and a slice of it for each category.
    let mut points = vec![[0.0; 2]; n];
    for (rank, &i) in by_category.iter().enumerate() {
        let angle = std::f64::consts::TAU * rank as f64 / n as f64;
        let radius = (n as f64 * (0.05 + (rank as f64 * 0.618_034).fract())).sqrt() * 0.6;
        points[i] = [radius * angle.cos(), radius * angle.sin()];
    }
    let steps = (MAX_PUSHES / (n * n).max(1)).min(200);
    for step in 0..steps {
        settle(&mut points, &springs, 0.5 * (1.0 - step as f64 / steps as f64));
    }
    stretch(&points, 0).zip(stretch(&points, 1)).collect()
}

/// Moves each point along the forces on it, by `most` at most.
fn settle(points: &mut [[f64; 2]], springs: &[(usize, usize, u32)], most: f64) {
    let mut forces: Vec<_> = points.iter().map(|point| point.map(|x| -x)).collect();
    let mut push = |a: usize, b: usize, strength: &dyn Fn(f64) -> f64| {
        let apart = [points[a][0] - points[b][0], points[a][1] - points[b][1]];
        let strength = strength((apart[0] * apart[0] + apart[1] * apart[1]).max(1e-6));
        for axis in 0..2 {
            forces[a][axis] += apart[axis] * strength;
            forces[b][axis] -= apart[axis] * strength;
        }
    };
    for a in 0..points.len() {
        // The second term keeps room for a label between close neighbours.
        (0..a).for_each(|b| push(a, b, &|squared| 0.5 / squared + 1.5 / (squared * squared * squared)));
    }
    springs.iter().for_each(|&(a, b, weight)| push(a, b, &|_| -0.1 * f64::from(weight)));
    for (point, force) in points.iter_mut().zip(forces) {
        let scale = (most / (force[0] * force[0] + force[1] * force[1]).sqrt().max(1e-9)).min(0.2);
        *point = [point[0] + force[0] * scale, point[1] + force[1] * scale];
    }
}

fn stretch(points: &[[f64; 2]], axis: usize) -> impl Iterator<Item = f64> {
    let values = points.iter().map(move |point| point[axis]);
    let (low, high) = (values.clone().fold(f64::MAX, f64::min), values.clone().fold(f64::MIN, f64::max));
    values.map(move |value| if high - low < 1e-3 { 0.5 } else { (value - low) / (high - low) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policies(n: usize) -> Vec<PolicyInfo> {
        (0..n).map(|i| PolicyInfo { id: i.to_string(), category: (i % 4).to_string(), ..Default::default() }).collect()
    }

    fn distance(a: (f64, f64), b: (f64, f64)) -> f64 {
        (a.0 - b.0).hypot(a.1 - b.1)
    }

    #[test]
    fn points_keep_apart_inside_the_square() {
        for n in [0, 1, 2, 3, 8, 25] {
            let points = layout(&policies(n), &[]);
            assert_eq!(points.len(), n);
            for (i, &point) in points.iter().enumerate() {
                assert!((0.0..=1.0).contains(&point.0) && (0.0..=1.0).contains(&point.1));
                assert!(points[..i].iter().all(|&other| distance(point, other) > 0.1), "{n}: {points:?}");
            }
        }
    }

    #[test]
    fn a_heavy_edge_draws_its_ends_together() {
        let loose = layout(&policies(16), &[]);
        let tied = layout(&policies(16), &[Edge { a: "0".into(), b: "2".into(), weight: 10 }]);
        assert!(distance(tied[0], tied[2]) < distance(loose[0], loose[2]));
    }
}
