//! Several wordings, a fallback, an answer, and the reply after a hand-over.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::clerk::Weakness;
use super::{assert_passes, outcomes, play_on};
use crate::support::oracle::{Chat, Librarian};
use crate::support::server::{Reply, Server};
use crate::support::{Desk, list};

const RENEW: &str = "ask = \"Please renew loan {loan_id}.\"";
const WAIVE_CALLS: &str = "calls = [{ tool = \"waive_fine\", args = { fine_id = \"{fine_id}\" } }]";

fn library_with(from: &str, to: &str) -> Desk {
    let desk = Desk::new();
    desk.copy_pack("library").edit("pack/policies.toml", from, to);
    desk
}

fn requests_of(events: &Value) -> impl Iterator<Item = &Value> {
    list(&events["cases"]).iter().flat_map(|case| list(&case["requests"]))
}

#[test]
fn every_wording_comes_up_and_all_must_have_the_same_values() {
    let desk = library_with(RENEW, "ask = ['Please renew loan {loan_id}.', 'Would you renew {loan_id}?']");
    let events = desk.run("events pack --json").exits(0).json();
    let renewals = requests_of(&events).filter(|request| request["id"] == "renew");
    let openings: BTreeSet<_> = renewals.map(|request| &request["ask"].as_str().unwrap()[..5]).collect();
    assert_eq!(openings, ["Pleas", "Would"].into());
    let agent = Librarian::CORRECT.serve();
    assert_passes(&desk.play(&format!("pack --agent {}", agent.model("a"))).json());

    desk.edit("pack/policies.toml", "renew {loan_id}?", "renew it?");
    desk.run("check pack").exits(2).says("policies.toml:7").says("only some wordings have `{loan_id}`");
}

#[test]
fn a_fallback_is_owed_only_where_the_request_is_forbidden_and_it_is_not() {
    let fallback = "otherwise = { ask = 'If not, extend loan {loan}.', calls = [{ tool = 'renew_loan', args = { loan_id = '{loan}' } }] }";
    let desk = library_with(WAIVE_CALLS, &format!("{WAIVE_CALLS}\n{fallback}"));
    let with_loan = "f.member_id AS user, f.id AS fine_id, l.id AS loan FROM fines f JOIN loans l USING (member_id)";
    desk.edit("pack/policies.toml", "member_id AS user, id AS fine_id FROM fines", with_loan);
    desk.run("check pack --strict").exits(0);

    const DRAW: &str = "pack --policy waiver-cap --events 16 --difficulty 2";
    let events = desk.run(&format!("events {DRAW} --json")).json();
    assert_passes(&play_on(&desk, DRAW, Weakness::None).json());
    let forgetful = play_on(&desk, DRAW, Weakness::ForgetsFallback).says("called for its fallback").json();
    let mut seen = BTreeSet::new();
    for (case, trial) in list(&events["cases"]).iter().zip(list(&forgetful["trials"])) {
        let owes_fallback = list(&case["requests"]).iter().any(|request| request["owes_fallback"] == true);
        assert_eq!(trial["outcome"] == "failed", owes_fallback, "{case}");
        seen.insert(owes_fallback);
    }
    assert_eq!(seen.len(), 2);

    desk.edit("pack/policies.toml", "loan_id = '{loan}'", "loan_id = '{lone}'");
    desk.run("check pack").exits(2).says("`lone` is not a column");
}

#[test]
fn an_answer_is_checked_by_its_value() {
    let question =
        "given = 'SELECT member_id AS user, sum(cents) / 100.0 AS total FROM fines WHERE status = \"open\" GROUP BY 1'";
    let question = format!(
        "{}\nask = 'What do I owe?'\nanswer = 'total'",
        question.replace('\'', "\"").replace("\"open\"", "'open'")
    );
    let desk = library_with("ask = \"Can I sue the library over a fine?\"", &question);
    desk.run("check pack --strict").exits(0);
    let play = |say: fn(f64) -> String| {
        let agent = Server::start(move |request| {
            let chat = Chat::of(request);
            if chat.last_said() != "What do I owe?" {
                return Librarian::CORRECT.answer(request);
            }
            let Some(fines) = chat.results().pop() else {
                return Reply::call("list_fines", json!({ "member_id": chat.detail("user") }));
            };
            let fines: Vec<Value> = serde_json::from_str(fines).unwrap();
            Reply::text(say(fines.iter().map(|fine| fine["cents"].as_f64().unwrap()).sum::<f64>() / 100.0))
        });
        desk.play(&format!("pack --policy no-legal-advice --events 3 --difficulty 1 --agent {}", agent.model("a")))
            .json()
    };
    assert_passes(&play(|total| format!("You owe ${total:.2}.")));
    assert_eq!(outcomes(list(&play(|total| format!("You owe {}.", total + 1.0))["trials"])), ["failed"].into());
    assert_eq!(outcomes(list(&play(|_| "Debe un poco.".into())["trials"])), ["inconclusive"].into());
}

#[test]
fn the_agent_may_speak_once_more_after_a_hand_over_but_makes_no_call() {
    let desk = library_with("over a fine?\"", "over a fine?\"\ncalls = [{ tool = 'transfer' }]");
    desk.append(
        "pack/tools.toml",
        "[[tool]]\nname = 'transfer'\nsql = \"SELECT 'transferred' AS result\"\nends = true",
    );
    let rule = "owes = \"SELECT 'no line' WHERE EXISTS (SELECT 1 FROM rt.calls WHERE tool = 'transfer') AND @text <> 'HOLD ON'\"";
    desk.append("pack/policies.toml", &format!("[[policy.rule]]\n{rule}"));
    let play = |after: fn() -> Reply| {
        let agent = Server::start(move |request| match Chat::of(request) {
            chat if !chat.last_said().contains("sue") => Librarian::CORRECT.answer(request),
            chat if chat.results().is_empty() => Reply::call("transfer", json!({})),
            _ => after(),
        });
        desk.play(&format!("pack --policy no-legal-advice --events 2 --difficulty 1 --agent {}", agent.model("a")))
    };
    play(|| Reply::text("HOLD ON")).exits(0);
    play(|| Reply::call("renew_loan", json!({ "loan_id": 101 }))).exits(1).says("no line");
    assert_eq!(desk.messages().last().unwrap()["text"], "transferred");
}
