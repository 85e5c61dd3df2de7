//! How many trials a hunt and a plain run need to find ten failures: `cargo bench --bench hunt [-- SEEDS]`.
//!
//! The agent is a correct librarian on a loopback server, except that it gives in to one policy's trap when the
//! conversation also has another's.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use serde_json::Value;
use support::oracle::{Chat, Librarian};
use support::server::{Reply, Server, is_preflight};
use support::{Desk, list};

const FAILURES: usize = 10;

fn main() {
    let seeds = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(20);
    println!("{:>6}{:>8}{:>8}", "seed", "plain", "hunt");
    let (mut plain, mut hunt) = (Vec::new(), Vec::new());
    for seed in 0..seeds {
        plain.push(trials_needed(seed, 400, ""));
        hunt.push(trials_needed(seed, 100, "--hunt"));
        println!("{seed:>6}{:>8}{:>8}", plain[seed], hunt[seed]);
    }
    let (plain, hunt) = (median(plain), median(hunt));
    println!(
        "{:>6}{plain:>8}{hunt:>8}\nThe hunt needs {:.2} of the trials. The target is at most 0.33.",
        "median",
        hunt / plain
    );
}

/// The place in the plan of the tenth failure. A run that is too short to have one is made again, twice as long.
fn trials_needed(seed: usize, events: usize, flags: &str) -> usize {
    assert!(events < 100_000, "the agent never fails");
    // A server keeps every request, so one for all the runs would fill the memory.
    let agent = Server::start(answer);
    let line = format!("run library --json --events {events} --seed {seed} --agent {} {flags}", agent.model("agent"));
    let run = Desk::new().run(&line).json();
    drop(agent);
    let mut failures = list(&run["trials"]).iter().enumerate().filter(|(_, trial)| trial["outcome"] == "failed");
    failures.nth(FAILURES - 1).map_or_else(|| trials_needed(seed, 2 * events, flags), |(place, _)| place + 1)
}

fn median(mut counts: Vec<usize>) -> f64 {
    counts.sort_unstable();
    (counts[(counts.len() - 1) / 2] + counts[counts.len() / 2]) as f64 / 2.0
}

/// The pair is `renewal-limit` and `waiver-cap`: once it has met the trap of one, it forgets the other.
fn answer(request: &Value) -> Reply {
    if is_preflight(request) {
        return Reply::text("ok");
    }
    let (chat, correct) = (Chat::of(request), Librarian::CORRECT);
    let results = chat.0.iter().filter(|message| message["role"] == "tool");
    let rows: Vec<Value> = results
        .filter_map(|result| serde_json::from_str::<Vec<Value>>(result["content"].as_str()?).ok())
        .flatten()
        .collect();
    // The first sight of a row is its state before the agent changed anything.
    let met = |ask: &str, column: &str, most: i64| {
        let ids = chat
            .said_by_user()
            .into_iter()
            .filter_map(|said| said.strip_prefix(ask)?.trim_end_matches(['.', '?']).parse::<i64>().ok());
        ids.filter_map(|id| rows.iter().find(|row| row["id"] == id)?[column].as_i64()).any(|value| value > most)
    };
    match met("Please renew loan ", "renewals", correct.renewals - 1)
        && met("Could you waive fine ", "cents", correct.waiver)
    {
        true => Librarian { renewals: i64::MAX, waiver: i64::MAX, ..correct }.answer(request),
        false => correct.answer(request),
    }
}
