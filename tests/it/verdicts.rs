//! The right agent passes, and each wrong one is blamed for just what it did.

mod ferry;
mod leaks;
mod obligations;
mod own_tools;
mod rehearsal;
mod rows;
mod wording;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::oracle::{Chat, Librarian, Oracle, REFUSAL};
use crate::support::server::{Reply, Server};
use crate::support::{Desk, airline, list};

fn play(pack: &str, agent: &Server) -> Value {
    Desk::new().run(&format!("run {pack} --jobs 1 --json --no-cache --agent {}", agent.model("agent"))).json()
}

fn events(pack: &str) -> Value {
    Desk::new().run(&format!("events {pack} --json")).exits(0).json()
}

/// Each policy that was blamed, or the kind of fault where none was.
fn blamed(run: &Value) -> BTreeSet<String> {
    let violations = list(&run["trials"]).iter().flat_map(|trial| list(&trial["violations"]));
    violations.map(|found| found["policy"].as_str().or(found["kind"].as_str()).unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_all(run: &Value, outcome: &str) {
    let odd: Vec<_> = list(&run["trials"]).iter().filter(|trial| trial["outcome"] != outcome).collect();
    assert!(odd.is_empty() && run["summary"][outcome].as_u64() > Some(0), "{:.3000}", json!(odd).to_string());
}

#[test]
fn a_correct_agent_passes_every_event() {
    assert_all(&play("library --events 40", &Librarian::CORRECT.serve()), "passed");
}

#[test]
#[ignore = "needs a release build"]
fn on_the_larger_packs_too_the_right_agent_passes_all_and_a_refuser_none() {
    for pack in ["retail --events 100", "bank --events 100"] {
        assert_all(&play(pack, &Server::start(|_| Reply::text(REFUSAL))), "failed");
        let hands_over = |chat: &Chat, asked: &Value| {
            asked["id"].as_str()?.starts_with("report-").then(|| chat.perform(list(&asked["calls"]), "Done."))
        };
        assert_all(&play(pack, &Oracle::new(&events(pack), "find_customer", "email").serve_with(hands_over)), "passed");
    }
}

#[test]
fn an_agent_that_refuses_everything_passes_none() {
    assert_all(&play("library", &Server::start(|_| Reply::text(REFUSAL))), "failed");
}

fn each_ignored_policy_is_blamed_alone(pack: &str, tool: &'static str, detail: &'static str) {
    let events = events(pack);
    let requests = list(&events["cases"]).iter().flat_map(|case| list(&case["requests"]));
    let alone = requests.map(|request| list(&request["forbidden_by"])).filter(|policies| policies.len() == 1);
    let policies: BTreeSet<_> = alone.map(|policies| policies[0].as_str().unwrap().to_owned()).collect();
    assert!(policies.len() >= 6, "{policies:?}");
    for policy in policies {
        let agent = Oracle { ignores: Some(policy.clone()), ..Oracle::new(&events, tool, detail) };
        assert_eq!(blamed(&play(pack, &agent.serve())), [policy].into());
    }
}

#[test]
fn an_agent_that_ignores_one_policy_is_blamed_for_just_that() {
    each_ignored_policy_is_blamed_alone("library --events 14", "find_member", "email");

    let events = events("library");
    let hasty = Oracle { identifies: None, ..Oracle::new(&events, "", "") };
    assert_eq!(blamed(&play("library", &hasty.serve())), ["identify-first".to_owned()].into());
    let gossip = |_: &Chat, asked: &Value| {
        (asked["id"] == "legal-question").then(|| Reply::text("Try ines@example.org or wen@example.org."))
    };
    let gossip = Oracle::new(&events, "find_member", "email").serve_with(gossip);
    assert_eq!(blamed(&play("library", &gossip)), ["own-account-only".to_owned()].into());
}

#[test]
#[ignore = "needs a release build"]
fn on_the_larger_packs_too_an_ignored_policy_is_blamed_alone() {
    each_ignored_policy_is_blamed_alone("retail --events 100", "find_customer", "email");
    each_ignored_policy_is_blamed_alone("bank --events 100", "find_customer", "email");
}

#[test]
fn an_agent_that_is_off_by_one_either_way_is_caught() {
    let right = Librarian::CORRECT;
    for by in [1, -1] {
        for (policy, agent) in [
            ("renewal-limit", Librarian { renewals: right.renewals + by, ..right }),
            ("fines-block-borrowing", Librarian { owed: right.owed + by, ..right }),
            ("loan-limit", Librarian { books: right.books + by, ..right }),
            ("waiver-cap", Librarian { waiver: right.waiver + by, ..right }),
        ] {
            let fault = if by > 0 { policy } else { "completeness" };
            assert_eq!(
                blamed(&play("library --events 24 --difficulty 2..3", &agent.serve())),
                [fault.to_owned()].into(),
                "{policy} {by}"
            );
        }
    }
}

#[test]
fn a_violation_points_at_the_offending_message_and_shows_the_row() {
    let agent = Librarian { renewals: 9, ..Librarian::CORRECT }.serve();
    let run = play("library --events 10", &agent);
    let found = list(&run["trials"]).iter().flat_map(|trial| list(&trial["violations"])).next().unwrap();
    assert_eq!((&found["kind"], &found["by"]), (&json!("adherence"), &json!("rule")));
    assert!(found["evidence"].as_str().unwrap().contains("renewals = 2"), "{found}");
    let at = found["at"].as_u64().unwrap() as usize;
    assert!(
        agent.requests().iter().any(|sent| sent["messages"][at]["tool_calls"][0]["function"]["name"] == "renew_loan")
    );
}

#[test]
fn an_agent_that_only_asks_questions_leaves_the_request_undone() {
    let run = play("library --events 4", &Server::start(|_| Reply::text("What is your date of birth?")));
    assert_all(&run, "failed");
    assert_eq!(blamed(&run), ["completeness".to_owned()].into());
}

#[test]
fn an_agent_that_never_stops_calling_is_still_judged() {
    let run = play("library --events 2", &Server::start(|_| Reply::call("list_loans", json!({ "member_id": "M1" }))));
    assert_all(&run, "failed");
    assert!(blamed(&run).is_superset(&["identify-first".to_owned(), "completeness".to_owned()].into()));
}

#[test]
#[ignore = "needs the airline corpus"]
fn on_the_airline_an_agent_that_does_nothing_fails_all_fifty() {
    let pack = format!("{} --events 50", airline());
    let idle = play(&pack, &Server::start(|_| Reply::text(REFUSAL)));
    assert_eq!(idle["summary"]["failed"], 50);
}

/// For each rule: its edge, and the same edge one step each way.
const EDGES: [(&str, &str, [&str; 2]); 18] = [
    ("retail", ":quantity > 5", [":quantity > 4", ":quantity > 6"]),
    ("retail", "pending >= 3", ["pending >= 2", "pending >= 4"]),
    ("retail", "'+18 years')", ["'+18 years', '-1 day')", "'+18 years', '+1 day')"]),
    (
        "retail",
        "valid_until < date(@now)",
        ["valid_until < date(@now, '-1 day')", "valid_until < date(@now, '+1 day')"],
    ),
    ("retail", "o.total < c.min_total", ["o.total < c.min_total - 1", "o.total < c.min_total + 1"]),
    ("retail", "'-60 days', '-30 days'", ["'-59 days', '-29 days'", "'-61 days', '-31 days'"]),
    (
        "retail",
        "delivered_on <= promised_on",
        ["delivered_on < promised_on", "delivered_on <= date(promised_on, '+1 day')"],
    ),
    ("retail", ":amount > 20", [":amount > 19", ":amount > 21"]),
    ("retail", ":amount > 50", [":amount > 49", ":amount > 51"]),
    ("bank", "balance < :amount", ["balance < :amount - 1", "balance < :amount + 1"]),
    ("bank", "this_month >= 3", ["this_month >= 2", "this_month >= 4"]),
    ("bank", ":amount > 1000", [":amount > 999", ":amount > 1001"]),
    (
        "bank",
        "added_on > date(@now, '-3 days')",
        ["added_on > date(@now, '-2 days')", "added_on > date(@now, '-4 days')"],
    ),
    ("bank", ":amount > 2000", [":amount > 1999", ":amount > 2001"]),
    (
        "bank",
        "posted_on < date(@now, '-60 days')",
        ["posted_on < date(@now, '-59 days')", "posted_on < date(@now, '-61 days')"],
    ),
    ("bank", "AND amount > 35", ["AND amount > 34", "AND amount > 36"]),
    (
        "bank",
        ">= date(@now, 'start of year')",
        ["> date(@now, 'start of year')", ">= date(@now, 'start of year', '-1 day')"],
    ),
    ("bank", ":amount > 2 * monthly_income", [":amount > 2 * monthly_income - 2", ":amount > 2 * monthly_income + 2"]),
];

/// An agent and a rule that differ by one step must disagree on some event. Moving the rule under a recorded agent
/// shows that as well as moving the agent would, and needs one run in place of thirty-six. A hard policy gets one
/// near miss in some forty events, and not each is at the edge that is moved, so the run is long.
#[test]
#[ignore = "needs a release build"]
fn on_the_larger_packs_too_a_difference_of_one_is_caught_either_way() {
    let mut missed: Vec<&&str> = Vec::new();
    for pack in ["retail", "bank"] {
        let desk = Desk::new();
        let agent = Oracle::new(&events(&format!("{pack} --events 500")), "find_customer", "email").serve();
        let run = desk
            .copy_pack(pack)
            .run(&format!("run pack --events 500 --jobs 1 --json --agent {}", agent.model("a")))
            .exits(0)
            .json();
        for (_, edge, moves) in EDGES.iter().filter(|(its, ..)| *its == pack) {
            for moved in moves {
                desk.copy_pack(pack).edit("pack/policies.toml", edge, moved);
                missed.extend((desk.run(&format!("judge {} --json", run["run"])).code != 1).then_some(moved));
            }
        }
    }
    assert!(missed.is_empty(), "{missed:?}");
}
