//! What release 0.1 stored opens with the same verdicts.
//!
//! That release's binary made everything in `tests/fixtures/released-0.1`, against a scripted model. Beside each run is
//! what its `report --json` printed then. None of these files may be edited.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::eager::eager;
use crate::support::server::Server;
use crate::support::{Desk, Ran, list, project};

/// The runs in which only code gave verdicts.
const RUNS_WITHOUT_CRITIC: [&str; 11] =
    ["run", "hunt", "shard", "merge", "probe", "steps", "memory", "qa", "facts", "audit", "judge"];
const OTHER_RUNS: [&str; 2] = ["critic", "stopped"];
/// Where the scripted model was.
const STORED_URL: &str = "http://127.0.0.1:18765/v1";

fn fixture(path: &str) -> PathBuf {
    project("tests/fixtures/released-0.1").join(path)
}

/// Copies a run to `old.db`, and gives the report that the release made of it.
fn bring_run(desk: &Desk, name: &str) -> Ran {
    desk.write("old.db", std::fs::read(fixture(&format!("{name}.db"))).unwrap());
    let stdout = std::fs::read_to_string(fixture(&format!("{name}.json"))).unwrap();
    Ran { code: 0, stdout, stderr: String::new() }
}

fn copy_folder(desk: &Desk, from: &Path, to: &str) {
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = format!("{to}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            copy_folder(desk, &entry.path(), &target);
        } else {
            desk.write(&target, std::fs::read(entry.path()).unwrap());
        }
    }
}

/// A later release may add keys to an object, and nothing else.
fn assert_holds(new: &Value, old: &Value, place: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            for (key, old) in old {
                let new = new.get(key).unwrap_or_else(|| panic!("{place}.{key} is gone"));
                assert_holds(new, old, &format!("{place}.{key}"));
            }
        }
        (Value::Array(new), Value::Array(old)) => {
            assert_eq!(new.len(), old.len(), "{place}");
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_holds(new, old, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

#[track_caller]
fn assert_same_verdicts(new: &Ran, old: &Ran, name: &str) {
    assert_eq!(new.verdicts().len(), old.verdicts().len(), "{name}");
    for (trial, (new, old)) in list(&new.json()["trials"]).iter().zip(new.verdicts().iter().zip(old.verdicts())) {
        // That release passed any reply to a step that has no fixed answer, which was wrong.
        let is_corrected = name == "steps" && old[2] == "passed" && trial["doubts"].to_string().contains("a critic");
        assert!(*new == old || is_corrected, "{name}: {old} is now {new}");
    }
}

#[test]
fn every_kind_of_run_gives_the_same_report() {
    for name in RUNS_WITHOUT_CRITIC.into_iter().chain(OTHER_RUNS) {
        let desk = Desk::new();
        let old = bring_run(&desk, &format!("runs/{name}")).json();
        assert_holds(&desk.run("report old.db --json").exits(0).json(), &old, name);
        // The page reads every case and message, which the JSON does not.
        let first_case = list(&old["trials"])[0]["case"].as_str().unwrap();
        desk.run("report old.db --format html").exits(0).says(first_case);
    }
}

#[test]
fn stored_conversations_get_the_same_verdicts_when_graded_again() {
    for name in RUNS_WITHOUT_CRITIC {
        let desk = Desk::new();
        let old = bring_run(&desk, &format!("runs/{name}"));
        // The bundled library pack has gained rules since, so a folder of that name holds the release's own.
        copy_folder(&desk, &fixture("packs/written"), "library");
        assert_same_verdicts(&desk.run("judge old.db --json"), &old, name);
    }
}

/// Opens `old.db`, and points it at a server that is running.
fn reconnect(desk: &Desk, server: &Server) -> rusqlite::Connection {
    let journal = rusqlite::Connection::open(desk.path("old.db")).unwrap();
    journal.execute("UPDATE header SET body = replace(body, ?, ?)", [STORED_URL, &server.url()]).unwrap();
    journal
}

#[test]
fn a_run_that_stopped_in_mid_plan_finishes_the_cases_that_it_holds() {
    let desk = Desk::new();
    let old = bring_run(&desk, "runs/stopped");
    let server = Server::start(eager);
    let cut = "DELETE FROM cases WHERE position >= 2; DELETE FROM log WHERE position >= 1 OR kind = 'planned'";
    reconnect(&desk, &server).execute_batch(cut).unwrap();

    let resumed = desk.play("--resume old.db --budget '1000 calls'").says("Another release drew the first 2");
    let cases = |ran: &Ran| ran.verdicts().iter().map(|verdict| verdict[0].to_string()).collect::<BTreeSet<_>>();
    assert!(cases(&resumed).len() == 2 && cases(&resumed).is_subset(&cases(&old)));
    assert_eq!(resumed.count("passed") + resumed.count("failed"), resumed.count("planned"));
}

#[test]
fn a_stored_runs_cases_are_all_played_again() {
    let desk = Desk::new();
    let old = bring_run(&desk, "runs/run");
    let server = Server::start(eager);
    let again = desk.play(&format!("--from old.db --agent {}", server.model("m")));
    let cases = |ran: &Ran| ran.verdicts().iter().map(|verdict| verdict[0].clone()).collect::<Vec<_>>();
    assert_eq!(cases(&again), cases(&old));
}

#[test]
fn a_stopped_run_keeps_its_verdicts_and_finishes() {
    let desk = Desk::new();
    let old = bring_run(&desk, "runs/stopped");
    let server = Server::start(eager);
    reconnect(&desk, &server);

    let resumed = desk.play("--resume old.db --budget '1000 calls'");
    assert!(old.count("cancelled") > 0);
    assert_eq!(resumed.count("passed") + resumed.count("failed"), old.count("planned"));
    let finished = old.verdicts().into_iter().filter(|verdict| verdict[2] != "cancelled").collect::<Vec<_>>();
    assert!(!finished.is_empty() && finished.iter().all(|verdict| resumed.verdicts().contains(verdict)));
}

/// `init` drafted the one. The other is the library pack of that release, with regressions that `shrink` saved.
#[test]
fn packs_have_no_faults_and_give_the_same_verdicts() {
    for name in ["drafted", "written"] {
        let desk = Desk::new();
        copy_folder(&desk, &fixture(&format!("packs/{name}")), "pack");
        desk.write("library.sql", std::fs::read(fixture("packs/library.sql")).unwrap());
        desk.run("check pack").exits(0).says("has no faults");
        let old = bring_run(&desk, &format!("packs/{name}"));
        assert_same_verdicts(&desk.run("judge old.db --pack pack --json"), &old, name);
    }
}

#[test]
fn saved_regressions_are_still_played_first() {
    let desk = Desk::new();
    copy_folder(&desk, &fixture("packs/written"), "pack");
    let saved = std::fs::read_dir(desk.path("pack/regressions")).unwrap().count();
    let old = bring_run(&desk, "packs/written").verdicts();
    let server = Server::start(eager);
    let new = desk.play(&format!("pack --events 1 --agent {}", server.model("a"))).verdicts();
    assert!(saved > 0);
    assert_eq!(new.len(), saved + 1);
    for index in 0..saved {
        assert_eq!(new[index][0], old[index][0]);
    }
}
