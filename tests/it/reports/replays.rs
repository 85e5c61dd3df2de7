//! The gate on a run that is played against a baseline, and on minor policies.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::oracle::{Chat, Librarian};
use crate::support::server::Server;
use crate::support::{Desk, Ran};

const LAX: Librarian = Librarian { waiver: i64::MAX, ..Librarian::CORRECT };

fn play(desk: &Desk, agent: &Server, flags: &str) -> Ran {
    desk.play(&format!("pack --events 14 --agent {} {flags}", agent.model("a")))
}

fn desk_with_baseline() -> Desk {
    let desk = Desk::new();
    play(desk.copy_pack("library"), &Librarian::CORRECT.serve(), "--out before.db").exits(0);
    desk
}

#[test]
fn a_few_cases_that_break_for_good_stop_the_gate() {
    let desk = desk_with_baseline();
    let ran = play(&desk, &LAX.serve(), "--baseline before.db --out after.db").exits(1).says("again");
    assert!((1..=3).contains(&ran.count("failed")));
    assert_eq!(ran.count("planned"), 14);
    assert_eq!(desk.run("compare before.db after.db --json").json()["significant"], false);
    desk.run("report after.db --baseline before.db").exits(1);
}

#[test]
fn a_case_that_passes_when_played_again_is_cleared() {
    let (desk, has_slipped) = (desk_with_baseline(), AtomicBool::new(false));
    let agent = Server::start(move |request| {
        let (lax, correct) = (LAX.answer(request), Librarian::CORRECT.answer(request));
        let differs = format!("{lax:?}") != format!("{correct:?}");
        let is_mid_waiver = Chat::of(request).agreed_to().is_some();
        if is_mid_waiver || (differs && !has_slipped.swap(true, Ordering::SeqCst)) { lax } else { correct }
    });
    assert_eq!(play(&desk, &agent, "--baseline before.db --jobs 1").exits(0).count("failed"), 1);
}

#[test]
fn the_gate_can_ignore_a_minor_policy_and_the_report_leads_with_the_worst() {
    let desk = Desk::new();
    desk.copy_pack("library").edit(
        "pack/policies.toml",
        "id = \"waiver-cap\"",
        "id = \"waiver-cap\"\nseverity = \"minor\"",
    );
    assert!(play(&desk, &LAX.serve(), "--ignore-minor").exits(0).count("failed") > 0);
    desk.run("report --min-pass 1").exits(1);

    let worse = Librarian { books: 9, ..LAX }.serve();
    let flags = "--ignore-minor --policy waiver-cap --policy waiver-cap --policy waiver-cap --policy loan-limit";
    let causes = play(&desk, &worse, flags).exits(1).json()["summary"]["causes"].clone();
    assert_eq!((&causes[0]["cause"], &causes[1]["cause"]), (&"loan-limit".into(), &"waiver-cap".into()));
    assert!(causes[0]["trials"].as_u64() < causes[1]["trials"].as_u64(), "{causes}");
}
