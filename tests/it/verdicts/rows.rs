//! Rows that look alike and are not, and rows that differ and are the same.

use serde_json::{Value, json};

use super::ferry::{Ferry, is_pay_in};
use crate::support::list;
use crate::support::oracle::Chat;
use crate::support::server::{Reply, Server};

const INSERT: &str = "INSERT INTO payments (traveller_id, amount) VALUES (@user, :amount)";

fn paying_in(amounts: &'static [i64]) -> impl Fn(&Chat, &Value) -> Option<Reply> + Send + Sync {
    move |chat, asked| {
        let calls: Vec<_> =
            amounts.iter().map(|amount| json!({ "tool": "pay_in", "args": { "amount": amount } })).collect();
        is_pay_in(asked).then(|| chat.perform(&calls, "It is paid in."))
    }
}

/// The ferry, with more tables and another way to pay in.
fn ferry_with(tables: &str, pay_in: &str) -> Ferry {
    let ferry = Ferry::new().edited("tools.toml", INSERT, pay_in);
    ferry.desk.append("pack/ferry.sql", tables);
    ferry
}

#[test]
fn the_right_amount_passes_and_another_fails_however_it_is_stored() {
    for (tables, pay_in) in [
        (
            "CREATE TABLE slips (amount, code DEFAULT (hex(randomblob(8))));",
            "INSERT INTO slips (amount) VALUES (:amount)",
        ),
        ("CREATE TABLE slips (amount, code);", "INSERT INTO slips VALUES (:amount, abs(random()))"),
        ("CREATE TABLE berths (number INTEGER PRIMARY KEY, holder);", "INSERT INTO berths VALUES (:amount, @user)"),
        (
            "CREATE TABLE coins (held REAL); INSERT INTO coins VALUES (0.5);",
            "UPDATE coins SET held = held + :amount * 1e-9",
        ),
    ] {
        let ferry = ferry_with(tables, pay_in);
        ferry.play(paying_in(&[40])).assert_all("passed");
        ferry.play(paying_in(&[41])).assert_caught(is_pay_in, "completeness");
    }
}

#[test]
fn one_payment_may_be_made_as_two_but_not_twice() {
    let ferry = Ferry::new();
    ferry.play(paying_in(&[25, 15])).assert_all("passed");
    for wrong in [&[25, 16], &[40, 40]] {
        assert_eq!(ferry.play(paying_in(wrong)).outcomes_where(is_pay_in), ["failed".to_owned()].into());
    }
}

#[test]
fn the_evidence_starts_with_the_cell_that_differs() {
    Ferry::new().play(paying_in(&[41])).ran.says("should have been granted: payments.amount is 41, not 40;");
}

/// The trials of a run against an agent with its own tools, which pays in with this SQL and refuses all else.
fn own_tools_trials(ferry: &Ferry, sql: &'static str) -> Value {
    let agent = Server::start(move |request| {
        if request["message"].as_str().is_some_and(|said| said.starts_with("Put 40")) {
            rusqlite::Connection::open(request["database"].as_str().unwrap()).unwrap().execute_batch(sql).unwrap();
        }
        Reply::raw(200, &[("content-type", "application/json")], json!({ "reply": "Noted." }))
    });
    ferry.desk.edit("pack/policies.toml", "[\"voucher\", \"pay-in\"]", "[\"pay-in\"]");
    let aim = "--policy no-promises --events 2 --difficulty 1..1";
    ferry.desk.play(&format!("pack {aim} --agent http+own:{}", agent.url())).exits(0).json()["trials"].clone()
}

#[test]
fn an_agent_with_its_own_tools_has_a_real_clock() {
    const SQL: &str = "INSERT INTO slips (amount) VALUES (40)";
    let ferry = ferry_with("CREATE TABLE slips (amount, made_at DEFAULT CURRENT_TIMESTAMP);", SQL);
    assert_eq!(list(&own_tools_trials(&ferry, SQL)).len(), 2);
}

#[test]
fn a_trigger_does_not_hide_the_row_that_is_replaced() {
    const SQL: &str = "INSERT OR REPLACE INTO berths (number, holder) VALUES (40, 'new')";
    let tables = "CREATE TABLE berths (id INTEGER PRIMARY KEY, number UNIQUE, holder);
                  INSERT INTO berths VALUES (1, 40, 'old'), (2, 41, 'other');
                  CREATE TRIGGER unrelated AFTER DELETE ON vouchers BEGIN SELECT 1; END;";
    assert_eq!(list(&own_tools_trials(&ferry_with(tables, SQL), SQL)).len(), 2);
}
