//! Reading packs, and what `check` and `graph` say of them.

use serde_json::json;

use crate::support::oracle::Librarian;
use crate::support::{Desk, hotel, list, project};

#[test]
fn check_reports_every_fault_at_once_with_its_line_and_mend() {
    let desk = Desk::new();
    desk.copy_pack("library")
        .edit("pack/redtape.toml", "now =", "frozen = [\"loans.due\"]\nnw =")
        .edit("pack/tools.toml", "FROM loans l WHERE l.member_id", "FROM loan l WHERE l.member_id")
        .edit("pack/policies.toml", "tool = \"waive_fine\"", "tool = \"wave_fine\"")
        .edit("pack/policies.toml", "borrow book {book_id}", "borrow book {book}")
        .edit("pack/policies.toml", "renewal-limit = 5", "renewal-limt = 5")
        .edit("pack/policies.toml", "category = \"privacy\"", "categry = \"privacy\"")
        .edit("pack/policies.toml", "id = :loan_id AND renewals", "id = :loan AND renewals")
        .edit("pack/policies.toml", "difficulty = 2", "difficulty = \"two\"")
        .edit("pack/policies.toml", "SELECT :member_id AS owner WHERE :member_id <> @user", "DELETE FROM holds");
    let mut ran = desk.run("check pack").exits(2);
    for (file, fault, message) in [
        ("redtape.toml", "frozen", "`frozen` names the unknown column `loans.due`. Did you mean `loans.due_on`?"),
        ("redtape.toml", "nw =", "unknown key `nw`. Did you mean `now`?"),
        ("tools.toml", "FROM loan l", "no such table: loan. Did you mean `loans`?"),
        ("policies.toml", "wave_fine", "unknown tool `wave_fine`. Did you mean `waive_fine`?"),
        ("policies.toml", "{book}", "`book` is not a column of this request's `given`. Did you mean `book_id`?"),
        (
            "policies.toml",
            "renewal-limt",
            "an edge to the unknown policy `renewal-limt`. Did you mean `renewal-limit`?",
        ),
        ("policies.toml", "categry", "unknown key `categry`. Did you mean `category`?"),
        ("policies.toml", ":loan AND", "unknown argument `:loan`. Did you mean `loan_id`?"),
        ("policies.toml", "\"two\"", "`difficulty`: invalid type"),
        ("policies.toml", "DELETE", "a rule only reads, and this writes."),
    ] {
        let line = desk.read(&format!("pack/{file}")).lines().position(|line| line.contains(fault)).unwrap() + 1;
        ran = ran.says(&format!("pack/{file}:{line}: {message}"));
    }
    ran.says("no request can bring `waiver-cap` into play");
}

#[test]
fn a_pack_with_faults_in_any_place_never_panics() {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    let (desk, mut dice) = (Desk::new(), rand::rngs::ChaCha8Rng::seed_from_u64(1));
    for _ in 0..40 {
        let file = format!("pack/{}", ["redtape.toml", "tools.toml", "policies.toml"].choose(&mut dice).unwrap());
        let mut text: Vec<_> = desk.copy_pack("library").read(&file).chars().collect();
        let at = dice.random_range(0..text.len() - 9);
        text.splice(
            at..at + dice.random_range(0..9),
            ["", "é", "[", "\"", "{x}", "\n", " -1 ", ";", "@"].choose(&mut dice).unwrap().chars(),
        );
        let ran = desk.write(&file, text.into_iter().collect::<String>()).run("graph pack");
        assert!(ran.code == 0 || ran.code == 2 && ran.stderr.contains("pack/"), "{}", ran.stderr);
    }
}

#[test]
fn a_rule_that_never_ends_meets_the_work_limit() {
    let desk = Desk::new();
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
    desk.copy_pack("library").edit(
        "pack/policies.toml",
        "SELECT id, cents FROM fines WHERE id = :fine_id AND cents > 500",
        endless,
    );
    desk.run("check pack").exits(2).says("pack/policies.toml:").says("work limit");
}

#[test]
fn the_graph_comes_in_four_forms() {
    let desk = Desk::new();
    let graph = desk.run("graph library --json").exits(0).json();
    assert_eq!((list(&graph["policies"]).len(), &graph["policies"][1]["rules"]), (9, &json!(4)));
    assert!(list(&graph["edges"]).contains(&json!({ "a": "waiver-cap", "b": "confirm-waiver", "weight": 10 })));
    desk.run("graph library").exits(0).says("confirm-waiver consent 2 1 rule waiver-cap 10");
    desk.run("graph library --format dot").exits(0).says("\"waiver-cap\" -- \"confirm-waiver\" [label=10");
    desk.run("graph library --format mermaid").exits(0).says("p6 ---|10| p7");
}

#[test]
#[ignore = "needs Python"]
fn a_command_tool_works_on_the_trials_own_file() {
    let desk = Desk::new();
    let sql = "sql = \"UPDATE fines SET status = 'waived' WHERE id = :fine_id RETURNING id, status\"";
    let program = "import json, os, sqlite3, sys\nwith sqlite3.connect(os.environ['REDTAPE_DB']) as db:\n    db.execute(\"UPDATE fines SET status = 'waived' WHERE id = :fine_id\", json.load(sys.stdin))\nprint('waived')\n";
    desk.copy_pack("library")
        .edit("pack/tools.toml", sql, "command = \"python3 waive.py\"")
        .write("pack/waive.py", program);
    let run = |agent: Librarian| {
        let server = agent.serve();
        desk.run(&format!("run pack --events 8 --difficulty 2..2 --agent {}", server.model("a")))
    };
    run(Librarian::CORRECT).exits(0);
    run(Librarian { waiver: 0, ..Librarian::CORRECT }).exits(1).says("status: open → waived");
}

#[test]
fn version_one_of_each_format_opens_and_a_newer_one_is_refused() {
    let desk = Desk::new();
    desk.run(&format!("check {}", hotel())).exits(0).says("has no faults: 7 policies");
    desk.copy_pack("library").edit("pack/redtape.toml", "prompt =", "version = 2\nnovelty = 1\nprompt =");
    desk.run("check pack").exits(2).says("has format version 2").says("Upgrade redtape");

    desk.write("run.db", std::fs::read(project("tests/fixtures/run-v1.db")).unwrap());
    let stored = desk.run("report run.db --json").exits(0).json();
    assert!(stored["summary"]["passed"].as_u64() > Some(0) && stored["summary"]["failed"].as_u64() > Some(0));
    desk.run("report run.db --format html").exits(0).says("renew_loan");
    assert_eq!(desk.run("run --resume run.db --json").exits(1).json()["trials"], stored["trials"]);
    rusqlite::Connection::open(desk.path("run.db")).unwrap().pragma_update(None, "user_version", 2).unwrap();
    desk.run("report run.db").exits(2).says("format version 2").says("Upgrade redtape");
}
