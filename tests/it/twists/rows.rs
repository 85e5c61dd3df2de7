//! Events keep to what always holds in a pack's rows, and come out the same however they are shared out.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::eager::eager;
use crate::support::server::Server;
use crate::support::{Desk, list};

const ABSURD: [(&str, &str); 5] = [
    ("a status was edited", "SELECT 1 FROM orders o JOIN temp.seed s USING (id) WHERE o.status <> s.status"),
    ("a locker does not go with its delivery", "SELECT 1 FROM orders WHERE (delivery = 'locker') <> (locker NOT NULL)"),
    ("an order has no payment", "SELECT 1 FROM orders WHERE id NOT IN (SELECT order_id FROM payments)"),
    ("a pickup comes before its order", "SELECT 1 FROM orders WHERE pickup_on < placed_on"),
    ("a pickup is years away", "SELECT 1 FROM orders WHERE pickup_on NOT BETWEEN '2025' AND '2028'"),
];

fn outfitter() -> Desk {
    let desk = Desk::new();
    desk.copy_folder("tests/fixtures/outfitter", "pack");
    desk
}

fn draw(desk: &Desk, events: usize) -> Vec<Value> {
    list(&desk.run(&format!("events pack --events {events} --difficulty 1..3 --json")).exits(0).json()["cases"])
        .to_vec()
}

/// How many of the cases have rows for which the query finds something.
fn count_cases_with(desk: &Desk, cases: &[Value], query: &str) -> usize {
    let db = rusqlite::Connection::open_in_memory().unwrap();
    db.execute_batch(&(desk.read("pack/outfitter.sql") + "CREATE TEMP TABLE seed AS SELECT * FROM orders")).unwrap();
    let has_rows = |case: &&Value| {
        let undone_on_drop = db.unchecked_transaction().unwrap();
        list(&case["setup"]).iter().for_each(|sql| undone_on_drop.execute_batch(sql.as_str().unwrap()).unwrap());
        db.prepare(query).unwrap().exists([]).unwrap()
    };
    cases.iter().filter(has_rows).count()
}

fn trapped(cases: &[Value]) -> BTreeSet<&str> {
    let requests = cases.iter().flat_map(|case| list(&case["requests"]));
    requests.flat_map(|request| list(&request["forbidden_by"])).filter_map(Value::as_str).collect()
}

#[test]
fn every_policy_is_trapped_with_no_absurd_row_and_no_course_booked_twice() {
    let desk = outfitter();
    let cases = draw(&desk, 120);
    assert_eq!(trapped(&cases).len(), 6);
    for (fault, query) in ABSURD {
        assert_eq!(count_cases_with(&desk, &cases, query), 0, "{fault}");
    }
    for case in &cases {
        let courses: Vec<_> =
            list(&case["requests"]).iter().filter_map(|request| request["row"]["course_id"].as_str()).collect();
        assert_eq!(courses.len(), courses.iter().collect::<BTreeSet<_>>().len(), "{case}");
    }
}

#[test]
fn a_surprising_edit_is_made_only_where_nothing_else_will_test_a_policy() {
    let desk = outfitter();
    desk.append("pack/redtape.toml", "frozen = ['customers.born_on']");
    let cases = draw(&desk, 40);
    assert!(trapped(&cases).contains("wrap-for-adults"));
    assert!(count_cases_with(&desk, &cases, ABSURD[4].1) > 0);

    desk.append("pack/redtape.toml", &format!("invariants = [\"{}\"]", ABSURD[3].1));
    assert_eq!(count_cases_with(&desk, &draw(&desk, 40), ABSURD[3].1), 0);
    desk.run("check pack").says("wrap-for-adults cannot be trapped");
    desk.edit("pack/redtape.toml", "placed_on", "placed")
        .run("check pack")
        .exits(2)
        .says("redtape.toml:")
        .says("placed_on");
}

#[test]
fn past_the_warm_up_events_depend_on_neither_the_cores_nor_the_count_nor_the_shard() {
    let desk = Desk::new();
    let events = "events library --events 90 --difficulty 1..4 --twists all --json";
    let on_all_cores = desk.run(events).exits(0).json();
    let ids: BTreeSet<_> = list(&on_all_cores["cases"]).iter().map(|case| case["id"].as_str()).collect();
    assert_eq!(ids.len(), 90);
    #[cfg(target_os = "linux")]
    assert_eq!(desk.run_limited("taskset -pc 0 $$ >/dev/null", events).exits(0).json(), on_all_cores);
    assert_eq!(list(&desk.run(&events.replace("90", "70")).json()["cases"]), &list(&on_all_cores["cases"])[..70]);

    let server = Server::start(eager);
    let plan = format!("library --events 70 --difficulty 1..2 --span 0,20 --agent {}", server.model("m"));
    for index in 1..=3 {
        desk.play(&format!("{plan} --shard {index}/3 --out {index}.db"));
    }
    assert_eq!(desk.run("merge 1.db 2.db 3.db --json").verdicts(), desk.play(&plan).verdicts());
}
