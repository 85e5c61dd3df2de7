//! Real tools beside the pack's SQL: comparing the two, and lending the real ones to a model.

use std::process::Command;

use serde_json::{Value, json};

use super::marina_with_dump;
use crate::support::process::{Background, python};
use crate::support::server::{Reply, Server};
use crate::support::{list, project};

/// Does whatever it is asked.
fn obliging(request: &Value) -> Reply {
    let last = list(&request["messages"]).last().unwrap();
    let words: Vec<_> = last["content"].as_str().unwrap().split(' ').skip_while(|word| *word != "Please").collect();
    match words[..] {
        [_, "cancel", hire, ..] => Reply::call("cancel", json!({ "hire": hire.parse::<u32>().unwrap() })),
        [_, "book", customer, ..] => Reply::call("book", json!({ "customer": customer })),
        _ => Reply::text("Very well."),
    }
}

#[test]
#[ignore = "needs PostgreSQL and Python"]
fn a_model_gets_the_real_tools_by_every_transport_and_only_its_own_faults() {
    let (server, desk) = marina_with_dump();
    let model = Server::start(obliging);
    let over_http = Background::start(|port| {
        let mut command = Command::new(python());
        command.args(["marina_mcp.py", port]).current_dir(desk.path("")).env("PYTHONPATH", project("python"));
        command.env("PGPASSWORD", crate::support::postgres::PASSWORD).stderr(std::process::Stdio::null());
        command
    });
    let stdio = format!("mcp:{} marina_mcp.py", python());
    for tools in ["python:marina:reply", &stdio, &format!("mcp:http://127.0.0.1:{}/mcp", over_http.port)] {
        desk.write("bookings", "");
        let line = format!("--events 6 --policy five-hires --sandbox {}", server.url());
        let ran = desk.play(&format!("{line} --real-tools '{tools}' --agent {}", model.model("a"))).exits(1);
        let report = ran.json();
        let violations: Vec<_> = list(&report["trials"]).iter().flat_map(|trial| list(&trial["violations"])).collect();
        assert!(violations.iter().all(|violation| violation["policy"].is_string()), "{violations:?}");
        assert!(ran.count("passed") > 0 && ran.count("passed") + ran.count("failed") == 6, "{report}");
        // In the trial, and in the last proof of each event that is kept or is a repeat: never in the search.
        let asks = desk.messages().into_iter().filter(|message| message["text"].to_string().contains("Please book"));
        let (asked, made) = (asks.count(), desk.read("bookings").lines().count());
        assert!(asked < made && made <= 3 * asked, "{made} calls for {asked} requests");
    }
}

#[test]
#[ignore = "needs PostgreSQL and Python"]
fn a_tool_convicts_only_once_it_has_matched() {
    let (server, desk) = marina_with_dump();
    desk.edit("tools.toml", "name = \"book\"", "name = \"book\" # A guess.\ndrafted = true");
    let sandbox = format!("--sandbox {}", server.url());
    let run = format!("--events 6 --policy five-hires {sandbox}");

    let desk = desk.with("HOURS", 4);
    desk.run(&format!("tools --accept {sandbox}")).exits(1).says("hires.hours, in").says("really 4, and 2 by the SQL");
    desk.play(&run).exits(0).says("The real book differs from its SQL in hires.hours");

    let desk = desk.with("HOURS", 2);
    desk.run(&format!("tools --accept {sandbox}")).exits(0).says("Accepted 1 tool");
    assert!(desk.read("tools.toml").contains("# A guess.\nparameters"));
    desk.with("HOURS", 4).play(&run).exits(1);
}

#[test]
#[ignore = "needs PostgreSQL and Python"]
fn the_author_redrafts_a_tool_from_its_differences() {
    let (server, desk) = marina_with_dump();
    desk.write("prompt.md", "Never cancel a hire that is out.");
    desk.run("init new --prompt prompt.md --database boats.sql --agent python:marina:reply").exits(0);
    let author = Server::start(|_| Reply::text(include_str!("marina/tools.toml")));
    desk.write("new/policies.toml", desk.read("policies.toml"));

    let line = format!("tools new --sandbox {}", server.url());
    desk.run(&line).exits(1);
    desk.run(&format!("{line} --redraft --accept --author {}", author.model("a"))).exits(0).says("Accepted 3 tools");
    assert!(author.requests()[0].to_string().contains("- book: hires: only the real tools have"));
    desk.run("init new --update").exits(0).says("up to date");
}
