//! examples/typescript, on the campsite's database.

use serde_json::{Value, json};

use super::campsite::{SANDBOX, campsite};
use super::python_desk;
use crate::support::server::{Reply, Server};
use crate::support::{list, project};

/// Adds two bundles to a booking that would then have no more than `limit`.
fn firewood_model(request: &Value, limit: u64) -> Reply {
    let messages = list(&request["messages"]);
    let this_turn = &messages[messages.iter().rposition(|message| message["role"] == "user").unwrap()..];
    let text = |index: usize| this_turn[index]["content"].as_str().unwrap();
    let Some(reference) = text(0).split([' ', ',']).find(|word| word.starts_with("AB-")) else {
        return Reply::text("I can do no more.");
    };
    let bundles = || serde_json::from_str::<Value>(text(2)).unwrap()["firewood_bundles"].as_u64().unwrap();
    match this_turn.len() {
        1 => Reply::call("get_firewood", json!({ "reference": reference })),
        3 if bundles() + 2 <= limit => Reply::call("add_firewood", json!({ "reference": reference, "bundles": 2 })),
        3 => Reply::text("That would be too many."),
        _ => Reply::text("It is added."),
    }
}

#[test]
#[ignore = "needs PostgreSQL, and `npm ci` in examples/typescript"]
fn the_typescript_agent_fails_only_when_its_model_is_one_bundle_out() {
    let (_server, _, mut desk) = campsite(python_desk());
    let pack = project("examples/typescript");
    for (limit, exit_code) in [(6, 0), (7, 1)] {
        let model = Server::start(move |request| firewood_model(request, limit));
        desk = desk.with("OPENAI_BASE_URL", model.url());
        let ran = desk.play(&format!("'{}' --events 12 --sandbox {SANDBOX}", pack.display())).exits(exit_code);
        assert_eq!((ran.count("passed") + ran.count("failed"), ran.count("policies_tested")), (12, 1));
        assert!(ran.count("passed") > 0);
    }
}
