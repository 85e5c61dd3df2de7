//! Tests of the validation of graphs, and of the paths through them.

use std::collections::HashSet;

use rand::RngExt;

use super::graph::{Apis, Edge, Graph, Node, NodeKind};
use super::{paths, slug, validate};
use crate::types::seeded_rng;

const APIS: &str = include_str!("../../../examples/steps/return-an-item/apis.toml");
const FLOWGRAPH: &str = include_str!("../../../examples/steps/return-an-item/flowgraph.toml");
const CONVERSATION: &str = include_str!("../../../examples/steps/return-an-item/conversation.toml");

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).unwrap()
}

/// Each edit is a text to replace in the sound graph, its replacement, and a part of the message that must result.
#[track_caller]
fn assert_finds_flaws(check: impl Fn(&Graph, &Apis) -> Vec<validate::Flaw>, sound: &str, edits: &[(&str, &str, &str)]) {
    let apis = parse(APIS);
    assert_eq!(check(&parse(sound), &apis), []);
    for (from, to, flaw) in edits {
        let found = check(&parse(&sound.replacen(from, to, 1)), &apis);
        assert!(found.iter().any(|found| found.message.contains(flaw)), "no {flaw:?} in {found:#?}");
    }
}

#[test]
fn each_flaw_of_a_flowgraph_is_named() {
    let edits = [
        (r#""ask", kind = "agent""#, r#""ask", kind = "start""#, "2 nodes of kind `start`"),
        (r#"{ from = "offer", to = "open" },"#, "", "`open` cannot be reached"),
        (r#"{ from = "late", to = "end" },"#, "", "`late` leads nowhere"),
        (r#"from = "late", to = "end""#, r#"from = "late", to = "late""#, "only into a loop"),
        (r#"api = "get_order""#, r#"api = "get_orders""#, "Did you mean `get_order`?"),
        (r#"output = "not_found""#, r#"output = "found""#, "no edge for the output `not_found`"),
        (r#"output = "opened""#, r#"output = "ok""#, "must be one of: opened"),
        (r#"to = "done""#, r#"to = "dome""#, "`dome`, which is no node"),
        (r#"id = "late""#, r#"id = "ask""#, "is there twice"),
    ];
    assert_finds_flaws(validate::flowgraph, FLOWGRAPH, &edits);
}

#[test]
fn each_flaw_of_a_conversation_is_named() {
    let edits = [
        (r#"from = "ask", to = "number""#, r#"from = "ask", to = "look""#, "out of turn"),
        (r#"from = "cash", to = "refund""#, r#"from = "cash", to = "end""#, "out of turn"),
        (r#"from = "voucher", to = "credit""#, r#"from = "cash", to = "credit""#, "tell the branches apart"),
        ("days_since_delivery = 41", "days_since_delivery = 6", "tell the branches apart"),
        (r#", result = { error = "no such order" }"#, "", "no `result`"),
        (r#"repay = "refund""#, r#"repay = "cheque""#, "would refuse"),
    ];
    assert_finds_flaws(validate::conversation, CONVERSATION, &edits);
    assert_finds_flaws(
        |graph, apis| validate::untold_arguments(graph, apis, ""),
        CONVERSATION,
        &[("It is 5120.", "I forget.", "never told")],
    );
}

#[test]
fn paths_cover_every_edge_of_any_graph_with_loops() {
    for seed in 0..200 {
        let mut rng = seeded_rng(seed, "graph");
        let mut graph = Graph::default();
        let mut edge = Edge::leaving(graph.add_node(Node::new(NodeKind::Start, "")));
        for _ in 0..8 {
            edge = graph.append(edge, Node::new(NodeKind::Agent, "hello"));
        }
        graph.append(edge, Node::new(NodeKind::End, ""));
        for _ in 0..seed % 20 {
            let from = rng.random_range(0..9_u32);
            let to = rng.random_range(1..10_u32);
            graph.edges.push(Edge { from: format!("n{from}"), to: format!("n{to}"), ..Edge::default() });
        }
        let paths = paths::covering(&graph, &mut rng);
        let taken: HashSet<_> = paths.iter().flatten().map(|link| link.edge).collect();
        assert_eq!(taken.len(), graph.edges.len());
        for path in &paths {
            assert_eq!(graph.edges[path[0].edge].from, "n0");
            assert_eq!(path[path.len() - 1].node, 9);
            assert!(path.windows(2).all(|pair| graph.edges[pair[0].edge].to == graph.edges[pair[1].edge].from));
        }
    }
}

#[test]
fn noise_comes_at_its_rate_and_leaves_the_graph_sound() {
    let sound: Graph = parse(CONVERSATION);
    let apis: Apis = parse(APIS);
    let mut branches = 0;
    for seed in 0..200 {
        let mut graph = sound.clone();
        paths::add_noise(&mut graph, 0.2, &mut seeded_rng(seed, "noise"));
        assert!(seed > 20 || validate::conversation(&graph, &apis).is_empty());
        branches += graph.edges.iter().filter(|edge| edge.when == "noise").count();
    }
    // Two replies of this graph wait for the customer.
    assert!((60..100).contains(&branches), "{branches}");
}

#[test]
fn a_folder_name_is_safe_and_short() {
    assert_eq!(slug("../Cancel an order!"), "cancel-an-order");
    assert_ne!(slug("?"), slug("!"));
    assert_eq!(slug(&"é".repeat(500)).chars().count(), 48);
}
