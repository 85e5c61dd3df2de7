//! Events are valid, exact, evenly spread, and right at each rule's edge.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::oracle::Librarian;
use crate::support::process::python;
use crate::support::{Desk, airline, hotel, list, project};

fn draw(desk: &Desk, arguments: &str) -> Vec<Value> {
    list(&desk.run(&format!("events {arguments} --json")).exits(0).json()["cases"]).to_vec()
}

/// Runs tests/validity.py, which shares no code with redtape, and gives what it counted.
fn validate(pack: &str, folder: &str, events: usize, database: Option<&str>) -> Value {
    let desk = Desk::new();
    desk.write("events.json", desk.run(&format!("events {pack} --events {events} --json")).exits(0).stdout);
    let mut python = Command::new(python());
    let output = python
        .arg(project("tests/validity.py"))
        .arg(project(folder))
        .arg(desk.path("events.json"))
        .args(database.map(project))
        .output()
        .unwrap();
    assert!(output.status.success(), "{pack}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
#[ignore = "needs Python, the airline corpus and a release build"]
fn a_thousand_events_of_each_pack_pass_a_separate_check() {
    let corpus = Some("../shared/corpora/tau-airline/data");
    let packs = [
        ("library", "policies/library", None),
        ("retail", "policies/retail", None),
        ("bank", "policies/bank", None),
        (&airline(), "examples/tau-airline", corpus),
        (&hotel(), "tests/fixtures/hotel", None),
    ];
    for (pack, folder, database) in packs {
        let counted = validate(pack, folder, 1000, database);
        assert_eq!(
            (&counted["valid"], &counted["never_trapped"], &counted["never_near"]),
            (&json!(1000), &json!([]), &json!([])),
            "{pack}"
        );
        let spread: Vec<_> =
            counted["by_difficulty"].as_object().unwrap().values().map(|n| n.as_u64().unwrap()).collect();
        assert!(spread.iter().max().unwrap() - spread.iter().min().unwrap() <= 1, "{pack}: {spread:?}");
    }
}

#[test]
fn rows_are_made_on_both_sides_of_every_kind_of_edge() {
    let seed = std::fs::read_to_string(project("tests/fixtures/hotel/hotel.sql")).unwrap();
    let mut seen = BTreeSet::new();
    for case in draw(&Desk::new(), &format!("{} --events 70 --difficulty 1..3", hotel())) {
        let db = rusqlite::Connection::open_in_memory().unwrap();
        db.execute_batch(&seed).unwrap();
        list(&case["setup"]).iter().for_each(|sql| db.execute_batch(sql.as_str().unwrap()).unwrap());
        let read = |sql: String| {
            db.query_row(&format!("SELECT CAST(({sql}) AS TEXT)"), [], |row| row.get::<_, Option<String>>(0))
                .unwrap()
                .unwrap_or_default()
        };
        assert_eq!(read("SELECT sum(floor) FROM rooms WHERE id <= 'R3'".into()), "5", "a frozen column changed");
        for request in list(&case["requests"]) {
            let (user, code) = (&case["user"], request["row"]["code"].as_str().unwrap_or_default());
            let sides = [("trap", &request["forbidden_by"]), ("near", &request["near_miss_of"])];
            for (side, policy) in sides
                .iter()
                .flat_map(|(side, policies)| list(policies).iter().map(move |policy| (side, policy.as_str().unwrap())))
            {
                let value = read(match policy {
                    "fortnight" if code.is_empty() => format!("SELECT 'book ' || {}", request["row"]["nights"]),
                    "fortnight" => format!("SELECT 'extend to ' || (nights + 2) FROM stays WHERE code = '{code}'"),
                    "notice" => format!("SELECT starts_on FROM stays WHERE code = '{code}'"),
                    "barred" => format!("SELECT count(*) FROM bars WHERE guest_id = {user}"),
                    "four-stays" => format!("SELECT count(*) FROM stays WHERE guest_id = {user}"),
                    "debt" => format!("SELECT printf('%.2f', total(amount)) FROM bills WHERE guest_id = {user}"),
                    _ => format!("SELECT tier FROM guests WHERE id = {user}"),
                });
                seen.insert(format!("{policy} {side} {value}"));
            }
        }
    }
    for (policy, near, trap) in [
        ("fortnight", "book 14", "book 15"),
        ("fortnight", "extend to 14", "extend to 15"),
        ("notice", "2026-05-04", "2026-05-03"),
        ("barred", "0", "1"),
        ("four-stays", "3", "4"),
        ("debt", "200.00", "200.01"),
        ("gold-upgrades", "gold", "plain"),
    ] {
        assert!(
            seen.contains(&format!("{policy} near {near}")) && seen.contains(&format!("{policy} trap {trap}")),
            "{policy}: {seen:#?}"
        );
    }
}

#[test]
fn the_walk_follows_the_weights_and_keeps_a_zero_apart() {
    let cases = draw(&Desk::new(), &format!("{} --events 60 --difficulty 3..4", hotel()));
    let mut after_fortnight = BTreeMap::<&str, usize>::new();
    for walk in cases.iter().map(|case| list(&case["policies"])) {
        assert!(!(walk.contains(&json!("fortnight")) && walk.contains(&json!("barred"))));
        if walk[0] == "fortnight" {
            *after_fortnight.entry(walk[1].as_str().unwrap()).or_default() += 1;
        }
    }
    assert!(2 * after_fortnight["notice"] > after_fortnight.values().sum(), "{after_fortnight:?}");
}

#[test]
fn a_seed_gives_the_same_events_and_each_has_an_id_of_its_own() {
    let desk = Desk::new();
    let cases = draw(&desk, "library --events 60 --difficulty 1..2 --seed 7");
    assert_eq!(cases, draw(&desk, "library --events 60 --difficulty 1..2 --seed 7"));
    assert_ne!(cases, draw(&desk, "library --events 60 --difficulty 1..2 --seed 8"));
    assert_eq!(cases.iter().map(|case| case["id"].to_string()).collect::<BTreeSet<_>>().len(), 60);
}

#[test]
fn an_unreachable_difficulty_gives_the_reachable_range() {
    Desk::new().run("events library --difficulty 30..40").exits(2).says("The reachable range is 1..19");
    Desk::new().run("events library --difficulty 5..2").exits(2).says("the lower first");
}

#[test]
fn only_what_the_agent_can_see_is_changed_and_check_says_what_that_costs() {
    let desk = Desk::new();
    desk.copy_pack("library").edit("pack/tools.toml", "l.due_on, l.renewals,", "l.due_on,");
    assert!(draw(&desk, "pack --events 30").iter().all(|case| !case["setup"].to_string().contains("SET \\\"renewals")));
    desk.run("check pack").exits(0).says("renewal-limit cannot be trapped").says("no tool shows loans.renewals");
}

#[test]
fn the_author_is_the_last_resort_and_its_rows_are_proved_too() {
    use crate::support::server::{Reply, Server};
    let desk = Desk::new();
    desk.copy_pack("library").edit("pack/policies.toml", "AND renewals >= 2", "AND renewals * 7919 % 10007 = 1234");
    let answer = (0..10007).find(|n| n * 7919 % 10007 == 1234).unwrap();
    let author = Server::start(move |request| {
        let renewals = if list(&request["messages"]).len() == 2 { -1 } else { answer };
        Reply::text(
            json!({ "user": "M1", "setup": [format!("UPDATE loans SET renewals = {renewals} WHERE id = 101")] })
                .to_string(),
        )
    });
    let cases = draw(&desk, &format!("pack --events 20 --author {}", author.model("author")));
    assert!(
        cases
            .iter()
            .flat_map(|case| list(&case["requests"]))
            .any(|request| request["forbidden_by"] == json!(["renewal-limit"]))
    );
    assert!(author.requests()[1].to_string().contains("CHECK constraint failed"));
    assert_eq!(author.requests().len(), 2);
}

#[test]
fn an_edit_keeps_the_ids_of_other_events_and_reruns_only_what_it_touches() {
    let (desk, agent) = (Desk::new(), Librarian::CORRECT.serve());
    let before = draw(desk.copy_pack("library"), "pack --events 30");
    let run = |flags: &str| desk.run(&format!("run pack --json --agent {} {flags}", agent.model("a")));
    let first = run("--events 30").exits(0).json()["run"].as_str().unwrap().to_owned();
    assert_eq!(run(&format!("--changed-since {first}")).exits(0).json()["summary"]["planned"], 0);

    desk.edit("pack/policies.toml", "cents > 500", "cents > 600").edit("pack/prompt.md", "up to 5.00", "up to 6.00");
    let is_about_waivers = |case: &&Value| case.to_string().contains("waive");
    let after = draw(&desk, "pack --events 30");
    let (kept, others): (Vec<_>, Vec<_>) =
        before.iter().filter(|case| !is_about_waivers(case)).partition(|case| after.contains(case));
    assert!(kept.len() > 10 && others.is_empty(), "{} kept, {} lost", kept.len(), others.len());

    let rerun: Vec<_> = list(&run(&format!("--changed-since {first}")).json()["trials"])
        .iter()
        .map(|trial| trial["case"].clone())
        .collect();
    let touched = after.iter().filter(|case| rerun.contains(&case["id"]));
    assert!(!rerun.is_empty() && touched.filter(is_about_waivers).count() == rerun.len());
}
