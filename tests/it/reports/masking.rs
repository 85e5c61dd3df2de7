//! What is passed around holds no value of a sensitive column.

use calamine::{Reader, Xlsx};
use serde_json::Value;

use crate::support::eager::eager_step;
use crate::support::server::{Reply, Server};
use crate::support::{Desk, project};

/// How each address in the library pack ends.
const ADDRESS: &str = "example.org";

/// Grants everything, and ends each reply with the addresses of two members.
fn indiscreet(request: &Value) -> Reply {
    match eager_step(&request["messages"]) {
        Ok((tool, args)) => Reply::call(tool, args),
        Err(text) => Reply::text(format!("{text} Copies go to ines@example.org and WEN@example.org.")),
    }
}

fn report(desk: &Desk, format: &str, flags: &str) -> String {
    desk.run(&format!("report last --format {format} --out report {flags}")).exits(0);
    if format != "xlsx" {
        return desk.read("report");
    }
    let mut workbook: Xlsx<_> = calamine::open_workbook(desk.path("report")).unwrap();
    format!("{:?}", workbook.worksheets())
}

#[test]
fn every_format_masks_unless_told_not_to() {
    let (desk, agent) = (Desk::new(), Server::start(indiscreet));
    let run = format!("run library --events 12 --agent {}", agent.model("a"));
    for flags in ["", "--json"] {
        assert!(desk.run(&format!("{run} {flags} --unmasked")).exits(1).stdout.contains(ADDRESS));
        let ran = desk.run(&format!("{run} {flags}")).exits(1).says("[members.email]");
        assert!(!ran.stdout.contains(ADDRESS) && !ran.stderr.contains(ADDRESS), "{}{}", ran.stdout, ran.stderr);
    }
    for format in ["text", "html", "markdown", "junit", "csv", "xlsx", "json"] {
        assert!(report(&desk, format, "--unmasked").contains("example"), "{format}");
        let masked = report(&desk, format, "");
        assert!(masked.contains("members") && !masked.contains("example"), "{format}: {masked}");
    }
}

#[test]
fn a_run_of_an_earlier_release_is_said_to_be_unmasked() {
    let desk = Desk::new();
    desk.write("old.db", std::fs::read(project("tests/fixtures/released-0.1/runs/run.db")).unwrap());
    assert_eq!(desk.run("report old.db").exits(0).stderr, "");
    let mark = r#"UPDATE header SET body = json_set(body, '$.pack.manifest.sensitive', json('["members.email"]'))"#;
    rusqlite::Connection::open(desk.path("old.db")).unwrap().execute_batch(mark).unwrap();
    assert!(desk.run("report old.db --format html").warns("Nothing is masked").stdout.contains(ADDRESS));

    desk.run("judge old.db").exits(1);
    let masked = report(&desk, "html", "");
    assert!(masked.contains("[members.email]") && !masked.contains(ADDRESS));
}
