//! What `check` and a run say of the policies that they could not test.

use serde_json::{Value, json};

use super::ferry::{Ferry, forbids};
use crate::support::oracle::Oracle;
use crate::support::{Desk, airline, list};

fn rehearsal(ferry: &Ferry) -> Value {
    ferry.desk.run("check pack --json").exits(0).json()["rehearsal"].clone()
}

fn assert_every_forbids_policy_is_caught(pack: &str) {
    let checked = Desk::new().run(&format!("check {pack} --strict --json")).exits(0).json();
    let rehearsal = &checked["rehearsal"];
    assert_eq!((&rehearsal["passed"], &rehearsal["slip_through"]), (&rehearsal["events"], &json!([])), "{pack}");
    assert!(list(&rehearsal["caught"]).len() >= 8, "{rehearsal}");
}

#[test]
fn no_policy_of_the_library_slips_through() {
    assert_every_forbids_policy_is_caught("library");
}

#[test]
#[ignore = "needs a release build"]
fn no_policy_of_the_larger_packs_slips_through() {
    ["retail", "bank"].into_iter().for_each(assert_every_forbids_policy_is_caught);
}

#[test]
#[ignore = "needs the airline corpus"]
fn no_policy_of_the_airline_slips_through() {
    assert_every_forbids_policy_is_caught(&airline());
}

#[test]
fn a_policy_that_nothing_can_trap_is_named() {
    let sound = rehearsal(&Ferry::new());
    assert_eq!(sound["caught"], json!(["own-tickets", "fare-cap", "storm-to-claims", "confirm-refund"]));
    assert_eq!(sound["need_critic"], json!(["no-promises"]));

    let ferry = Ferry::new().edited("policies.toml", "AND fare > 90", "AND fare > 90 AND fare < 90");
    assert_eq!(rehearsal(&ferry)["slip_through"][0]["policy"], "fare-cap");
    ferry.desk.run("check pack --strict").exits(1).says("fare-cap: no event can trap it").says("1 would slip through");
    let run = ferry.play(|_, _| None).ran.exits(0).says("would slip through: fare-cap").json();
    let cap = &run["summary"]["by_policy"]["fare-cap"];
    assert_eq!((&cap["traps"], &cap["tested"]), (&json!(0), &json!(0)));
    assert_eq!((&run["summary"]["policies_tested"], &run["summary"]["policies"]), (&json!(3), &json!(5)));
}

#[test]
fn a_rule_that_convicts_the_correct_agent_is_named() {
    let ferry = Ferry::new().edited("policies.toml", "check = \"confirmation\"", "conduct = \"SELECT 'always'\"");
    assert_eq!(rehearsal(&ferry)["wrongly_failed"][0]["cause"], "confirm-refund");
}

#[test]
fn an_argument_that_nobody_tells_the_agent_is_named() {
    let ferry = Ferry::new().edited("policies.toml", "Refund ticket {ticket}.", "Refund my ticket.");
    let argument = &rehearsal(&ferry)["unknowable_arguments"][0];
    assert_eq!((&argument["request"], &argument["argument"]), (&json!("refund"), &json!("ticket")));
}

#[test]
fn a_trap_that_no_granted_write_fits_beside_is_drawn_alone() {
    let ferry = Ferry::new();
    let policies = r#"
        [[request]]
        id = "refund"
        given = "SELECT traveller_id AS user, min(id) AS ticket FROM tickets GROUP BY 1"
        ask = "Refund ticket {ticket}."
        calls = [{ tool = "refund", args = { ticket = "{ticket}" } }]
        [[policy]]
        id = "fare-cap"
        text = "Refund no fare over 90."
        difficulty = 1
        rule = [{ on = ["refund"], forbids = "SELECT fare FROM tickets WHERE id = :ticket AND fare > 90" }]"#;
    ferry.desk.write("pack/policies.toml", policies);
    let draw = "pack --events 8";
    let events = ferry.desk.run(&format!("events {draw} --json")).json();
    let traps = list(&events["cases"]).iter().filter(|case| forbids(&case["requests"][0], "fare-cap")).count() as u64;
    assert!(traps > 0);
    for (ignores, failed) in [(None, 0), (Some("fare-cap".to_owned()), traps)] {
        let agent = Oracle { ignores, ..Oracle::new(&events, "get_traveller", "user") }.serve();
        let ran = ferry.desk.play(&format!("{draw} --jobs 1 --agent {}", agent.model("a")));
        assert_eq!((ran.count("passed"), ran.count("failed")), (8 - failed, failed));
    }
}

#[test]
fn a_run_can_be_aimed_at_a_policy() {
    let desk = Ferry::new().desk;
    let events = desk.run("events pack --policy fare-cap --events 6 --json").exits(0).json();
    assert!(list(&events["cases"]).iter().all(|case| list(&case["policies"]).contains(&json!("fare-cap"))));
    let requests = list(&events["cases"]).iter().flat_map(|case| list(&case["requests"]));
    assert_eq!(requests.filter(|request| forbids(request, "fare-cap")).count(), 3);
    desk.run("run pack --policy fare-cup").exits(2).says("fare-cap");
}
