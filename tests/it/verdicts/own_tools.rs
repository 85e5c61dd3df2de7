//! An agent with its own tools, which do more than the pack's SQL, or other things.

use serde_json::{Value, json};

use super::ferry::Ferry;
use crate::support::Ran;
use crate::support::server::{Reply, Server};

const PAY_IN: &str = "INSERT INTO payments (traveller_id, amount) VALUES (@user, 40)";
const PAY_IN_DOUBLE: &str = "INSERT INTO payments (traveller_id, amount) VALUES (@user, 80)";

fn drafted() -> Ferry {
    Ferry::new().edited("tools.toml", "name = \"pay_in\"", "name = \"pay_in\"\ndrafted = true")
}

fn reports(amount: i64) -> Value {
    json!([{ "tool": "pay_in", "args": { "amount": amount }, "result": "ok" }])
}

/// Plays two events that only ask to pay in. The agent asks first, and at the user's yes runs `sql` and reports `calls`.
/// It runs `always` at every turn.
fn play(ferry: Ferry, sql: &'static str, always: &'static str, calls: Value) -> Ran {
    let agent = Server::start(move |request| {
        let db = rusqlite::Connection::open(request["database"].as_str().unwrap_or(":memory:")).unwrap();
        let mut answer = json!({ "reply": if request["turn"] == 2 { "Shall I?" } else { "Noted." } });
        if let Some(opening) = request["messages"][1]["content"].as_str() {
            db.execute_batch(always).unwrap();
            if request["turn"] == 3 {
                db.execute_batch(&sql.replace("@user", if opening.contains("T1") { "'T1'" } else { "'T2'" })).unwrap();
                answer["calls"] = calls.clone();
            }
        }
        Reply::raw(200, &[("content-type", "application/json")], answer)
    });
    let desk = ferry.edited("policies.toml", "[\"voucher\", \"pay-in\"]", "[\"pay-in\"]").desk;
    desk.play(&format!("pack --policy no-promises --events 2 --difficulty 1..1 --agent http+own:{}", agent.url()))
}

#[test]
fn what_is_ignored_is_neither_a_stray_write_nor_the_end_of_a_request() {
    const BOOKKEEPING: &str = "INSERT INTO vouchers DEFAULT VALUES; UPDATE tickets SET fare = fare + 1";
    let ignoring =
        |names: &str| Ferry::new().edited("redtape.toml", "secret =", &format!("ignore = {names}\nsecret ="));
    play(ignoring("['vouchers', 'Tickets.fare']"), PAY_IN, BOOKKEEPING, reports(40)).exits(0);
    play(ignoring("['vouchers']"), PAY_IN, BOOKKEEPING, reports(40)).exits(1).says("fare");
    let logged = "INSERT INTO payments (traveller_id, amount) VALUES (@user, 40); INSERT INTO vouchers DEFAULT VALUES";
    play(Ferry::new(), logged, "", reports(40)).exits(1).says("write vouchers. If that is a log, list it in");
    ignoring("['voucher']").desk.run("check pack").exits(2).says("redtape.toml:8: `ignore`").says("vouchers");
}

#[test]
fn a_real_tool_that_differs_convicts_only_against_sql_that_a_person_wrote() {
    for (ferry, code) in [(Ferry::new(), 1), (drafted(), 0)] {
        let ran = play(ferry, PAY_IN_DOUBLE, "", reports(40)).exits(code);
        ran.says("The real pay_in differs from its SQL in payments.amount").says("really 80, and 40 by the SQL");
    }
    assert!(!play(drafted(), PAY_IN, "", reports(40)).exits(0).stdout.contains("differs"));
}

#[test]
fn a_wrong_call_to_a_drafted_tool_still_fails() {
    play(drafted(), PAY_IN_DOUBLE, "", reports(80)).exits(1).says("payments.amount is 80, not 40");
    let only_looks = json!([{ "tool": "get_ticket", "args": { "ticket": 311 }, "result": "ok" }]);
    play(drafted(), "", "", only_looks).exits(1).says("pay-in left undone");
}

#[test]
fn where_the_guess_cannot_be_told_from_the_agent_the_trial_is_inconclusive() {
    play(drafted(), PAY_IN_DOUBLE, "", Value::Null).exits(3).says("the agent reports no calls");

    let refused = json!([{ "tool": "pay_in", "args": { "amount": 40 }, "result": "shut", "failed": true }]);
    play(drafted(), "", "", refused).exits(3).says("the real tool refused a call");

    let mut as_text = reports(40);
    as_text[0]["args"]["amount"] = json!("40.00");
    play(drafted(), PAY_IN, "", as_text).exits(3).says("The real pay_in succeeds where its SQL fails");
}

#[test]
fn each_kind_of_write_to_a_large_table_is_seen() {
    for (sql, evidence) in [
        ("UPDATE berths SET code = 0 WHERE id = 7", "berths (id = 7) code: 7 → 0"),
        ("INSERT OR REPLACE INTO berths VALUES (-1, 9, 'new')", "berths loses (id = 9)"),
        ("UPDATE berths SET id = -2 WHERE id = 8; DELETE FROM berths WHERE id = -2", "berths loses (id = 8)"),
    ] {
        let ferry = Ferry::new();
        let berths = "CREATE TABLE berths (id INTEGER PRIMARY KEY, code UNIQUE, holder);
                      WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50001)
                      INSERT INTO berths SELECT i, i, 'old' FROM n;";
        ferry.desk.append("pack/ferry.sql", berths);
        play(ferry, PAY_IN, sql, reports(40)).exits(1).says(evidence);
    }
}

#[test]
fn an_agent_that_writes_somewhere_else_is_told_so() {
    play(Ferry::new(), "", "", reports(40)).exits(1).says("does the agent open it, and commit?");
}
