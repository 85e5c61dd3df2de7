use rand::RngExt;

use super::graph::{Apis, Edge, Graph, Kind, Node};
use super::*;

const APIS: &str = include_str!("../../../examples/steps/return-an-item/apis.toml");
const FLOWGRAPH: &str = include_str!("../../../examples/steps/return-an-item/flowgraph.toml");
const CONVERSATION: &str = include_str!("../../../examples/steps/return-an-item/conversation.toml");

#[track_caller]
fn finds(check: impl Fn(&Graph, &Apis) -> Vec<validate::Flaw>, sound: &str, edits: &[(&str, &str, &str)]) {
    let flaws = |text: &str| check(&toml::from_str(text).unwrap(), &toml::from_str(APIS).unwrap());
    assert_eq!(flaws(sound), []);
    for (from, to, flaw) in edits {
        let found = flaws(&sound.replacen(from, to, 1));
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
    finds(validate::flowgraph, FLOWGRAPH, &edits);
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
    finds(validate::conversation, CONVERSATION, &edits);
    finds(
        |graph, apis| validate::guesswork(graph, apis, ""),
        CONVERSATION,
        &[("It is 5120.", "I forget.", "never told")],
    );
}

#[test]
fn paths_cover_every_edge_of_any_graph_with_loops() {
    for seed in 0..200 {
        let (mut rng, mut graph) = (seeded_rng(seed, "graph"), Graph::default());
        let start = Edge { from: graph.add(Node::new(Kind::Start, "")), ..Edge::default() };
        let last = (0..8).fold(start, |edge, _| graph.extend(edge, Node::new(Kind::Agent, "hello")));
        graph.extend(last, Node::new(Kind::End, ""));
        for _ in 0..seed % 20 {
            let (from, to) = (rng.random_range(0..9_u32), rng.random_range(1..10_u32));
            graph.edges.push(Edge { from: format!("n{from}"), to: format!("n{to}"), ..Edge::default() });
        }
        let paths = paths::covering(&graph, &mut rng);
        let taken: HashSet<_> = paths.iter().flatten().map(|(edge, _)| edge).collect();
        assert_eq!(taken.len(), graph.edges.len());
        for path in &paths {
            assert_eq!((graph.edges[path[0].0].from.as_str(), path[path.len() - 1].1), ("n0", 9));
            assert!(path.windows(2).all(|pair| graph.edges[pair[0].0].to == graph.edges[pair[1].0].from));
        }
    }
}

#[test]
fn noise_comes_at_its_rate_and_leaves_the_graph_sound() {
    let (sound, apis): (Graph, Apis) = (toml::from_str(CONVERSATION).unwrap(), toml::from_str(APIS).unwrap());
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
