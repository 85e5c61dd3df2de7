//! Trials on copies of a real database, by the real clock.

use std::collections::BTreeSet;

use super::marina_with_dump;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::process::{interrupt, wait_until};
use crate::support::{Desk, Ran, list};

fn play(desk: &Desk, server: &Postgres, args: &str) -> Ran {
    desk.play(&format!("--sandbox {} {args}", server.url()))
}

fn databases(server: &Postgres) -> Vec<String> {
    server.query("SELECT datname FROM pg_database WHERE datname LIKE 'redtape%'")
}

fn lines(desk: &Desk, file: &str) -> BTreeSet<String> {
    std::fs::read_to_string(desk.path(file)).unwrap_or_default().lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs PostgreSQL and Python"]
fn a_correct_agent_passes_from_a_dump_and_from_a_server_that_stays_untouched() {
    let (server, desk) = marina_with_dump();
    let rows = "SELECT md5(string_agg(h::text, '' ORDER BY id)) FROM hires h";
    let before = server.query(rows);
    for database in ["boats.sql", &server.url()] {
        let ran = play(&desk, &server, &format!("--database {database} --events 30 --jobs 3")).exits(0);
        assert_eq!((ran.count("passed"), ran.count("policies_tested")), (30, 2));
        assert!(!ran.stdout.contains("remarks"), "{}", ran.stdout);
    }
    assert_eq!(lines(&desk, "begun").len(), 60);
    assert_eq!(lines(&desk, "ended"), lines(&desk, "begun"));
    assert_eq!((server.query(rows), databases(&server)), (before, Vec::new()));
}

#[test]
#[ignore = "needs PostgreSQL and Python"]
fn a_date_rule_keeps_its_edge_on_the_real_clock() {
    for (notice, cause) in [("21 hours", "notice"), ("27 hours", "cancel left undone")] {
        let (server, desk) = marina_with_dump();
        let ran = play(&desk.with("NOTICE", notice), &server, "--events 20 --policy notice").exits(1);
        let summary = &ran.json()["summary"];
        let causes: Vec<_> = list(&summary["causes"]).iter().map(|group| &group["cause"]).collect();
        assert_eq!(causes, [cause]);
    }
}

#[test]
#[ignore = "needs PostgreSQL and Python"]
fn a_run_that_the_clock_has_overtaken_fails_nobody() {
    let (server, desk) = marina_with_dump();
    let ran = play(&desk, &server, "--events 4 --clock 2026-02-01T10:00:00Z").exits(3);
    assert_eq!(ran.count("inconclusive"), 4);
}

#[test]
#[ignore = "needs PostgreSQL and Python"]
fn sixteen_trials_at_once_have_a_database_each() {
    let (server, desk) = marina_with_dump();
    let ran = play(&desk.with("TOGETHER", 16), &server, "--events 32 --jobs 16").exits(0);
    assert_eq!(ran.count("passed"), 32);
}

#[test]
#[ignore = "needs PostgreSQL and Python"]
fn only_the_copies_of_a_run_that_has_gone_are_dropped() {
    let (server, desk) = marina_with_dump();
    let lookalike = "redtape_0123456789abcdef_1";
    server.run(&format!("CREATE DATABASE {lookalike}"));
    let held = desk.with("TOGETHER", 1000);
    let line = format!("--sandbox {} --events 2 --jobs 2", server.url());
    let mut killed = held.start(&line);
    wait_until("both trials have begun", || lines(&held, "begun").len() == 2);
    let of_live_run = databases(&server);

    let interrupted = held.start(&line);
    wait_until("the next run's have too", || lines(&held, "begun").len() == 4);
    interrupt(interrupted).exits(130);
    assert_eq!(databases(&server), of_live_run);

    killed.kill().and_then(|()| killed.wait()).unwrap();
    let resumed = held.with("TOGETHER", 0).play("--resume last").exits(0);
    assert_eq!((resumed.count("passed"), databases(&server)), (2, vec![lookalike.to_owned()]));
}

#[test]
#[ignore = "needs PostgreSQL and Python"]
fn a_role_needs_only_createdb_and_its_password_is_not_stored() {
    let (server, desk) = marina_with_dump();
    server.run("CREATE ROLE maker LOGIN PASSWORD 'reef-9023'");
    let line = format!("--events 4 --sandbox {}", server.url().replace("tester", "maker:reef-9023"));
    desk.play(&line).exits(2).says("The role needs CREATEDB");
    server.run("ALTER ROLE maker CREATEDB");
    desk.edit("marina.py", r#"return "Hello.""#, "return url()");
    let ran = desk.play(&line).exits(0);
    for text in [desk.stored(), ran.stdout, ran.stderr] {
        assert!(!text.contains("reef-9023") && !text.contains(PASSWORD));
    }
}

#[test]
#[ignore = "needs PostgreSQL and Python"]
fn fewer_jobs_run_where_the_agent_would_be_refused_a_connection() {
    let (server, desk) = marina_with_dump();
    server.run(&format!("CREATE ROLE maker LOGIN CREATEDB CONNECTION LIMIT 9 PASSWORD '{PASSWORD}'"));
    let line = format!("--events 16 --jobs 16 --sandbox {}", server.url().replace("tester", "maker"));
    assert_eq!(desk.play(&line).exits(0).warns("connections for 2 jobs, not 16").count("passed"), 16);
}
