//! Checks a conversation graph against a pack, by replaying each path with the real tools and rules.

use anyhow::Result;

use super::graph::{Graph, NodeKind};
use super::paths;
use super::scene::{Scene, scene_of_path};
use super::turn::turns_along;
use super::validate::Flaw;
use crate::types::seeded_rng;
use crate::world::World;

/// Where a sound conversation graph departs from what the pack's tools and rules really do.
pub fn flaws(graph: &Graph, world: &World, scenes: &[Scene]) -> Result<Vec<Flaw>> {
    let mut flaws = tree_flaws(graph);
    for path in paths::covering(graph, &mut seeded_rng(0, "replay")) {
        let Some(first) = path.first() else { continue };
        let Some(scene) = scene_of_path(scenes, graph, &path) else {
            let known: Vec<_> = scenes.iter().map(|scene| scene.id.as_str()).collect();
            let problem = format!("follows an edge from the start whose `scene` must be one of: {}", known.join(", "));
            flaws.push(Flaw::of_node(graph, first.node, problem));
            continue;
        };
        if let Some(failure) = scene.fill_in(world, &mut turns_along(graph, &path))? {
            let problem = format!(
                "{} in the scene `{}`. Fix it, or remove this file to have it made again",
                failure.reason, scene.id
            );
            flaws.push(Flaw::of_node(graph, path[failure.turn].node, problem));
        }
    }
    flaws.dedup();
    Ok(flaws)
}

/// On a pack the graph must be a tree but for its ends, and must not branch after a call.
fn tree_flaws(graph: &Graph) -> Vec<Flaw> {
    let links = graph.links();
    let mut flaws = Vec::new();
    for (i, node) in graph.nodes.iter().enumerate() {
        if node.kind != NodeKind::End && links.incoming(i).count() > 1 {
            let problem = "is reached in two ways, but on a pack each path has results of its own. Copy it";
            flaws.push(Flaw::of_node(graph, i, problem));
        }
        if node.kind == NodeKind::Api && links.outgoing(i).count() > 1 {
            let problem = "branches, but a real tool gives one result in one scene. Keep one edge";
            flaws.push(Flaw::of_node(graph, i, problem));
        }
    }
    flaws
}
