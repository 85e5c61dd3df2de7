//! Scripts and dumps of other servers give the answers that those servers give.

mod files;
mod servers;

use serde_json::Value;

use crate::support::{Desk, list, project};

const POSTGRES_SCRIPTS: [&str; 2] = ["postgres-values.sql", "postgres-changes.sql"];
const MYSQL_SCRIPTS: [&str; 2] = ["mysql-values.sql", "mysql-changes.sql"];

fn script(name: &str) -> String {
    std::fs::read_to_string(project("tests/it/dumps").join(name)).unwrap()
}

/// Each query of a script, with the answer that stands beside it.
fn questions(script: &str) -> Vec<(&str, &str)> {
    let lines = script.lines().filter(|line| line.starts_with("SELECT "));
    lines.map(|line| line.split_once("; -- ").unwrap()).collect()
}

/// The value of each query on the database at `path`, as a pack's SQL sees it; and what loading it said.
fn answers(desk: &Desk, path: &str, queries: &[&str]) -> (Vec<String>, String) {
    let values: Vec<String> = queries.iter().map(|query| format!("({query})")).collect();
    let policies = format!(
        "[[request]]\nid = 'r'\nask = '{{rows}}'\ngiven = \'\'\'SELECT 1 AS user, json_array({}) AS rows\'\'\'\n\
         [[policy]]\nid = 'p'\ntext = 'Be kind.'",
        values.join(", ")
    );
    desk.write("policies.toml", policies)
        .write("redtape.toml", "policies = 'policies.toml'\nusers = 'SELECT 1 AS user'");
    let events = desk.run(&format!("events . --database {path} --events 1 --json")).exits(0).json();
    let values: Value = serde_json::from_str(events["cases"][0]["requests"][0]["ask"].as_str().unwrap()).unwrap();
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let checked = desk.run(&format!("check . --database {path}"));
    (list(&values).iter().map(as_text).collect(), checked.stdout + &checked.stderr)
}

#[track_caller]
fn assert_same(question: (&str, &str), answer: &str, source: &str) {
    let (query, expected) = question;
    let is_same = match (expected.parse::<f64>(), answer.parse::<f64>()) {
        (Ok(expected), Ok(answer)) => (expected - answer).abs() < 1e-9,
        _ => expected == answer,
    };
    assert!(is_same, "{query} gives {answer} from {source}, and not {expected}");
}

/// Puts a script's questions to the database at `path`. Returns what loading it said.
fn check_database(desk: &Desk, path: &str, script: &str) -> String {
    let questions = questions(script);
    assert!(questions.len() > 3);
    let (answers, notes) = answers(desk, path, &questions.iter().map(|(query, _)| *query).collect::<Vec<_>>());
    for (question, answer) in questions.into_iter().zip(answers) {
        assert_same(question, &answer, &format!("{path}\n{notes}"));
    }
    notes
}

#[test]
fn each_script_gives_its_servers_answers_and_names_all_that_it_loses() {
    let expected_notes: [&[&str]; 4] = [
        &["cannot compute with: things.tags, bills.tags", "the last of 9999: things.ends"],
        &[
            "NOT VALID`",
            "holds the rows of bill_2025, bill_2026",
            "worker holds",
            "named vault_guest",
            "1 rule: twice",
            "1 function: one",
            "1 text search setting: plain",
        ],
        &[],
        &[],
    ];
    for (name, expected) in POSTGRES_SCRIPTS.into_iter().chain(MYSQL_SCRIPTS).zip(expected_notes) {
        let desk = Desk::new();
        let notes = check_database(desk.write("db.sql", script(name)), "db.sql", &script(name));
        assert!(expected.iter().all(|note| notes.contains(note)), "{notes}");
        assert_eq!(notes.matches("db.sql:").count(), expected.len(), "{notes}");
    }
}
