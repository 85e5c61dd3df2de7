//! Budgets and the cache.

use serde_json::json;

use crate::support::Desk;
use crate::support::eager::eager;
use crate::support::server::{Reply, Server};

#[test]
fn a_budget_stops_the_run_and_a_larger_one_finishes_it() {
    // Each reply is 110 tokens, and at this price a cent and a tenth.
    for (budget, more) in [("'7 calls'", "'1k calls'"), ("'770 tokens'", "'1M tokens'"), ("0.075", "9")] {
        let (server, desk) = (Server::start(eager), Desk::new().with("REDTAPE_AGENT_PRICE", "100,100"));
        let stopped = desk.play(&format!(
            "library --events 4 --difficulty 2..3 --jobs 1 --budget {budget} --agent {}",
            server.model("m")
        ));
        assert_eq!((stopped.calls("agent"), server.requests().len()), (7, 7));
        assert!(stopped.warns("budget").verdicts().iter().any(|verdict| verdict[2] == "cancelled"));
        desk.play("--resume last");
        assert_eq!(server.requests().len(), 7, "what was spent before counts");
        let finished = desk.play(&format!("--resume last --budget {more}"));
        assert_eq!(finished.count("passed") + finished.count("failed"), 4);
    }
}

#[test]
fn a_budget_in_dollars_needs_a_price_or_a_reported_cost() {
    let run = |server: &Server| {
        Desk::new()
            .play(&format!("library --events 4 --difficulty 2..3 --jobs 1 --budget 1 --agent {}", server.model("m")))
    };
    let silent = Server::start(eager);
    run(&silent).exits(2).warns("price_in");
    assert_eq!(silent.requests().len(), 1);
    let body = json!({"choices": [{"message": {"content": "No."}}], "usage": {"cost": 0.25}});
    assert_eq!(run(&Server::start(move |_| Reply::raw(200, &[], &body))).warns("budget").calls("agent"), 4);
}

#[test]
fn the_cache_answers_the_user_and_only_on_replay_the_agent() {
    let user = Server::start(|_| Reply::text(json!({"message": "Goodbye.", "done": true}).to_string()));
    let (agent, desk) = (Server::start(eager), Desk::new());
    let calls = |flags: &str| {
        let (agent, user) = (agent.model("m"), user.model("u"));
        let ran =
            desk.play(&format!("library --events 1 --difficulty 2..2 --seed 1 --agent {agent} --user {user} {flags}"));
        (ran.calls("agent"), ran.calls("user"))
    };
    // Each count includes the opening check, which a replay's agent is spared.
    let (agent_calls, user_calls) = calls("");
    assert!(agent_calls > 1 && user_calls > 1);
    assert_eq!(calls(""), (agent_calls, 1));
    assert_eq!(calls("--replay"), (0, 1));
    assert_eq!(calls("--no-cache"), (agent_calls, user_calls));
    assert_eq!(calls("--trials 2").1, user_calls, "the second trial has answers of its own");
}
