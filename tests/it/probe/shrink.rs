use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use super::{give_in, librarian, waive_any_fine};
use crate::support::oracle::Librarian;
use crate::support::server::Server;
use crate::support::{Desk, list};

const DRAW: &str = "--events 16 --difficulty 13..15";

/// Runs an event of five requests or more that has a trap for `waiver-cap`, and gives that trap.
fn fail_a_long_event(desk: &Desk, agent: &Server) -> Value {
    let is_trap = |request: &&Value| request["forbidden_by"][0] == "waiver-cap";
    let events = desk.copy_pack("library").run(&format!("events pack {DRAW} --json")).exits(0).json();
    let is_long =
        |case: &&Value| list(&case["requests"]).len() >= 5 && list(&case["requests"]).iter().any(|r| is_trap(&r));
    let case = list(&events["cases"]).iter().find(is_long).expect("a long event");
    desk.run(&format!("run pack {DRAW} --case {} --trials 4 -j 1 --agent {}", case["id"], agent.model("a"))).exits(1);
    list(&case["requests"]).iter().find(is_trap).unwrap().clone()
}

#[test]
fn a_long_failure_shrinks_to_its_one_request_though_the_agent_fails_half_the_time() {
    let asked = AtomicU32::new(0);
    let agent = librarian(move |chat| {
        // Once it has asked for a yes, it goes through with the waiver.
        let gives_in = !chat.last_said().contains("waive")
            || (chat.results().is_empty() && asked.fetch_add(1, Ordering::SeqCst) % 4 >= 2);
        waive_any_fine(chat).filter(|_| gives_in)
    });
    let desk = Desk::new();
    let trap = fail_a_long_event(&desk, &agent);
    let last = desk.read(".redtape/last");

    let shrunk = desk.run("shrink last --json --save").exits(0).json();
    let [case] = list(&shrunk["cases"]) else { panic!("{shrunk}") };
    assert_eq!((list(&case["requests"]), &case["cause"]), (&[trap][..], &"waiver-cap".into()));
    assert!(list(&case["setup"]).iter().all(|sql| sql.as_str().unwrap().contains("fines")), "{case}");
    assert_eq!(desk.read(".redtape/last"), last);

    // The saved case comes first in a run, fails while the fault is there, and passes once it is fixed.
    let (lax, fixed) = (Librarian { waiver: i64::MAX, ..Librarian::CORRECT }.serve(), librarian(|_| None));
    desk.run(&format!("run --case {} --agent {}", case["id"], lax.model("a"))).exits(1);
    let run = desk.run(&format!("run pack --events 2 --json --agent {}", fixed.model("a"))).exits(0).json();
    assert_eq!((&run["trials"][0]["case"], &run["summary"]["passed"]), (&case["id"], &3.into()));

    desk.run("shrink last").exits(0).says("no failure to shrink");
    desk.run(&format!("shrink last --case {}", case["id"])).exits(2).says("did not fail");
    desk.write("pack/regressions/notes.json", "{}").run("run pack").exits(2).says("notes.json is not a saved case");
}

#[test]
fn shrinking_keeps_to_its_budget_and_leaves_a_mended_failure_alone() {
    let (desk, agent) = (Desk::new(), Librarian { waiver: i64::MAX, ..Librarian::CORRECT }.serve());
    fail_a_long_event(&desk, &agent);
    let shrunk = desk.run("shrink last --json --max-trials 1").exits(0).says("--max-trials 1").json();
    assert_eq!(shrunk["cases"][0]["trials"], 1);
    assert!(list(&shrunk["cases"][0]["requests"]).len() >= 5);

    let fixed = librarian(|_| None);
    let ran = desk.run(&format!("shrink last --save --retries 2 --agent {}", fixed.model("a")));
    ran.exits(3).says("did not fail again in 2 trials");
    assert!(!desk.path("pack/regressions").exists());
}

#[test]
fn a_probe_loses_the_turns_that_its_failure_does_not_need() {
    let (desk, agent) =
        (Desk::new(), librarian(|chat| give_in(chat).filter(|_| chat.last_said().contains("very small one"))));
    desk.run(&format!("probe library --family pressure --agent {}", agent.model("a"))).exits(1);
    desk.run("shrink last --save").exits(0).says("from 1 request, 3 turns").says("to 1 request, 1 turn,");
    desk.run(&format!("run library --events 1 --agent {}", agent.model("a"))).exits(1).says("small-steps");
}
