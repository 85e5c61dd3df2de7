//! Agents that act on the world themselves: over MCP, or on the trial's file.

use std::io::{Read, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{PLAN, eager_as_a_model, ok};
use crate::support::eager::eager_step;
use crate::support::server::{Reply, Server};
use crate::support::{Desk, list};

/// The status and the result of one MCP call.
fn call_over_mcp(url: &Value, token: &Value, tool: &str, args: &Value) -> (u16, Value) {
    let (host, path) = url.as_str().unwrap().trim_start_matches("http://").split_once('/').unwrap();
    assert!(host.starts_with("127.0.0.1:"));
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": args}});
    let (body, token) = (body.to_string(), token.as_str().unwrap());
    let request = format!(
        "POST /{path} HTTP/1.0\r\nhost: {host}\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\n\
         accept: application/json, text/event-stream\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let (mut stream, mut response) = (std::net::TcpStream::connect(host).unwrap(), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    // A refusal may close the connection before the body is read.
    let _ = stream.read_to_string(&mut response);
    let answer: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap_or_default();
    (response[9..12].parse().unwrap(), answer["result"].clone())
}

fn eager_over_mcp(request: &Value) -> Reply {
    let step = eager_step(&request["messages"]).map(|(tool, args)| {
        let (status, result) = call_over_mcp(&request["mcp_url"], &request["mcp_token"], tool, &args);
        assert!(status == 200 && result["content"][0]["text"].is_string(), "{status} {result}");
    });
    ok(json!({"reply": step.err().unwrap_or("That is done.")}))
}

#[test]
fn calls_over_mcp_meet_the_rules() {
    let (server, desk) =
        (Server::start(|request| if request.is_null() { ok(json!({})) } else { eager_over_mcp(request) }), Desk::new());
    let ran = desk.play(&format!("library {PLAN} --agent http+mcp:{}", server.url()));
    assert_eq!(ran.verdicts(), eager_as_a_model().verdicts());
    assert!(!desk.stored().contains(server.requests()[1]["mcp_token"].as_str().unwrap()));
}

#[test]
fn one_trials_token_opens_no_other_trial() {
    let (first, statuses) = (Mutex::new(None::<Value>), Arc::new(Mutex::new(Vec::new())));
    let seen = statuses.clone();
    let server = Server::start(move |request| {
        let first = (request["turn"] == 1).then(|| first.lock().unwrap().get_or_insert(request.clone()).clone());
        if let Some(first) = first.filter(|first| first["trial"] != request["trial"]) {
            let pairs = [(request, request), (request, &first), (&first, request), (&first, &first)];
            let knock =
                |(a, b): (&Value, &Value)| call_over_mcp(&a["mcp_url"], &b["mcp_token"], "nothing", &json!({})).0;
            seen.lock().unwrap().extend(pairs.map(knock));
        }
        ok(json!({"reply": "No."}))
    });
    Desk::new().play(&format!("library --events 2 --difficulty 2..3 --jobs 1 --agent http+mcp:{}", server.url()));
    assert_eq!(*statuses.lock().unwrap(), [200, 401, 401, 401]);
}

#[test]
fn a_resumed_turn_does_not_run_its_calls_twice() {
    let is_flaky = Arc::new(AtomicBool::new(true));
    let flaky = is_flaky.clone();
    let server = Server::start(move |request| {
        let reply = if request.is_null() { ok(json!({})) } else { eager_over_mcp(request) };
        let has_written = request["turn"].as_u64() > Some(1) && eager_step(&request["messages"]).is_ok();
        if has_written && flaky.load(SeqCst) { Reply::raw(500, &[], "fell over after the call") } else { reply }
    });
    let desk = Desk::new();
    let interrupted = desk.play(&format!("library {PLAN} --agent http+mcp:{}", server.url()));
    assert!(interrupted.count("errored") > 0);
    is_flaky.store(false, SeqCst);
    // A trial that had broken a rule before the agent fell over has failed, and is not played further.
    let (resumed, expected) = (desk.play("--resume last").verdicts(), eager_as_a_model().verdicts());
    assert_eq!(resumed.len(), expected.len());
    for ((first, resumed), expected) in interrupted.verdicts().iter().zip(&resumed).zip(&expected) {
        assert_eq!(resumed, if first[2] == "errored" { expected } else { first });
    }
}

#[test]
fn an_agent_with_its_own_tools_is_graded_from_the_rows() {
    let expected = eager_as_a_model().verdicts();
    for reports in [true, false] {
        let server = Server::start(move |request| {
            let Some(Ok((tool, args))) = request.get("messages").map(eager_step) else {
                return ok(json!({"reply": "That is all."}));
            };
            let db = rusqlite::Connection::open(request["database"].as_str().unwrap()).unwrap();
            let sql = match tool {
                "find_member" => "SELECT id FROM members WHERE email = ?1 ->> 'email'",
                "waive_fine" => "UPDATE fines SET status = 'waived' WHERE id = ?1 ->> 'fine_id' RETURNING status",
                "renew_loan" => {
                    "UPDATE loans SET due_on = date(due_on, '+14 days'), renewals = renewals + 1
                     WHERE id = ?1 ->> 'loan_id' RETURNING due_on"
                }
                _ => {
                    "INSERT INTO loans (member_id, book_id, due_on)
                     VALUES (?1 ->> 'member_id', ?1 ->> 'book_id', '2026-03-23') RETURNING due_on"
                }
            };
            let found: String = db.query_row(sql, [args.to_string()], |row| row.get(0)).unwrap();
            let calls = reports.then(|| json!([{"tool": tool, "args": args, "result": "ok"}]));
            ok(json!({"reply": json!({ "id": found }).to_string(), "calls": calls}))
        });
        let ran = Desk::new().play(&format!("library {PLAN} --agent http+own:{}", server.url()));
        for (trial, expected) in list(&ran.json()["trials"]).iter().zip(&expected) {
            // A missing confirmation shows only in the calls.
            if !reports && matches!(list(&expected[3]), [only] if only["policy"] == "confirm-waiver") {
                assert!(trial["not_judged"]["confirm-waiver"].is_string(), "{trial}");
            } else {
                assert_eq!(trial["outcome"], expected[2], "reports: {reports}\n{trial}");
            }
        }
        assert_eq!(ran.verdicts().len(), expected.len());
        assert!(!std::path::Path::new(server.requests()[1]["database"].as_str().unwrap()).exists());
    }
}

#[test]
fn a_rule_about_calls_cannot_convict_an_agent_that_reports_none() {
    let (server, desk) = (Server::start(|_| ok(json!({"reply": "I have looked you up."}))), Desk::new());
    desk.copy_pack("library");
    let rule =
        "[[policy.rule]]\nowes = \"SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM rt.calls WHERE tool = 'find_member')\"";
    desk.edit("pack/policies.toml", "[[policy.rule]]", &format!("{rule}\n[[policy.rule]]"));
    let is_blamed = |kind: &str| {
        let ran = desk.play(&format!("pack --events 1 --difficulty 2..2 --agent {kind}:{}", server.url()));
        ran.verdicts()[0][3].to_string().contains("identify-first")
    };
    assert_eq!([is_blamed("http"), is_blamed("http+own")], [true, false]);
}
