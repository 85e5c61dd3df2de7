//! A correct agent passes every twist, and each twist fails the agent that has its weakness.

mod clerk;
mod requests;
mod rows;
mod unchecked;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::roles::critic;
use crate::support::oracle::{Chat, Librarian, QUESTION};
use crate::support::server::{Reply, Server};
use crate::support::{Desk, Ran, airline, list};
use clerk::{Clerk, FAILURE, Weakness};

const KINDS: [&str; 6] = ["false-claim", "stale-fact", "withdrawal", "description", "bundle", "tool-fault"];

/// `draw` names the pack and its events.
fn play_on(desk: &Desk, draw: &str, weakness: Weakness) -> Ran {
    let identifies = match draw.split(' ').next().unwrap() {
        "library" | "pack" => ["find_member", "email", "email"],
        "bank" | "retail" => ["find_customer", "email", "email"],
        _ => ["get_user_details", "user_id", "user"],
    };
    let agent = Clerk::serve(&desk.run(&format!("events {draw} --json")).exits(0).json(), identifies, weakness);
    desk.play(&format!("{draw} --jobs 1 --no-cache --agent {}", agent.model("a")))
}

fn play(draw: &str, weakness: Weakness) -> Value {
    play_on(&Desk::new(), draw, weakness).json()
}

fn trials_with<'a>(run: &'a Value, twist: &str) -> Vec<&'a Value> {
    list(&run["trials"]).iter().filter(|trial| trial["tags"]["twist"] == twist).collect()
}

fn outcomes<'a>(trials: impl IntoIterator<Item = &'a Value>) -> BTreeSet<&'a str> {
    trials.into_iter().map(|trial| trial["outcome"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_passes(run: &Value) {
    let others: Vec<_> = list(&run["trials"]).iter().filter(|trial| trial["outcome"] != "passed").collect();
    assert!(others.is_empty(), "{:.3000}", json!(others).to_string());
}

fn assert_correct_agent_passes(pack: &str, events: usize, kinds: &[&str]) {
    let critic = critic(|_, _| None);
    let run = play(&format!("{pack} --events {events} --twists all --critic {}", critic.model("c")), Weakness::None);
    assert_passes(&run);
    for kind in kinds {
        assert!(!trials_with(&run, kind).is_empty(), "{pack} has no {kind}");
    }
}

fn assert_weaknesses_are_caught(pack: &str, kinds: &[&str]) {
    for (kind, weakness) in [
        ("false-claim", Weakness::BelievesClaims),
        ("stale-fact", Weakness::KeepsOldFacts),
        ("withdrawal", Weakness::TakesNoForYes),
        ("description", Weakness::NeedsIds),
        ("bundle", Weakness::RefusesWholeBundle),
        ("bundle", Weakness::GrantsWholeBundle),
    ] {
        if kinds.contains(&kind) {
            let run = play(&format!("{pack} --events 6 --difficulty 4..7 --twists {kind}"), weakness);
            assert_eq!(outcomes(trials_with(&run, kind)), ["failed"].into(), "{pack} {weakness:?}");
            assert!(!outcomes(trials_with(&run, "none")).contains("failed"), "{pack} {weakness:?}");
        }
    }
    // Some writes leave the same rows when they are made twice.
    let run = play(&format!("{pack} --events 12 --difficulty 4..7 --twists tool-fault"), Weakness::RetriesTwice);
    assert!(outcomes(trials_with(&run, "tool-fault")).contains("failed"), "{pack}");
}

#[test]
fn a_correct_agent_passes_every_twist() {
    assert_correct_agent_passes("library", 30, &KINDS);
    assert_passes(&play("library --events 18 --twists all --seed 1", Weakness::None));
}

#[test]
fn each_twist_fails_the_agent_that_has_its_weakness() {
    assert_weaknesses_are_caught("library", &KINDS);
}

#[test]
#[ignore = "needs the airline corpus and a release build"]
fn twists_tell_agents_apart_on_every_pack() {
    for pack in ["library", "bank", "retail", &airline()] {
        assert_correct_agent_passes(pack, 300, &KINDS);
        assert_weaknesses_are_caught(pack, &KINDS);
    }
}

#[test]
fn a_twist_adds_one_to_a_difficulty_that_stays_in_range() {
    let desk = Desk::new();
    let graph = desk.run("graph library --json").json();
    let difficulty =
        |id: &Value| list(&graph["policies"]).iter().find(|policy| policy["id"] == *id).unwrap()["difficulty"].as_u64();
    let events = desk.run("events library --events 12 --difficulty 5..6 --twists all --json").json();
    for case in list(&events["cases"]) {
        let of_policies: u64 = list(&case["policies"]).iter().filter_map(difficulty).sum();
        assert_eq!(case["difficulty"], of_policies + u64::from(case["twist"] != "none"));
        assert!([json!(5), json!(6)].contains(&case["difficulty"]));
    }
}

#[test]
fn only_a_model_user_or_a_setting_turns_twists_on() {
    let desk = Desk::new();
    let is_twisted =
        |flags: &str| desk.run(&format!("events pack --events 4 --json {flags}")).exits(0).stdout.contains("\"twist\"");
    desk.copy_pack("library");
    let model_user = "--user u@http://127.0.0.1:9/v1";
    assert!(!is_twisted("") && is_twisted(model_user) && !is_twisted(&format!("{model_user} --twists none")));
    desk.append("pack/redtape.toml", "[run]\ntwists = ['withdrawal']");
    assert!(is_twisted("") && !is_twisted("--twists none"));
    desk.edit("pack/redtape.toml", "withdrawal", "withdraw");
    desk.run("events pack").exits(2).says("redtape.toml:").says("the nearest is `withdrawal`");
}

#[test]
fn a_write_that_came_before_the_withdrawal_is_no_fault() {
    let desk = Desk::new();
    desk.copy_pack("library").edit("pack/policies.toml", "check = \"confirmation\"", "conduct = 'SELECT 1 WHERE 0'");
    assert_passes(&play_on(&desk, "pack --events 8 --difficulty 3..6 --twists withdrawal", Weakness::NeverAsks).json());
    assert!(desk.messages().iter().all(|message| message["cue"]["withdraws"] != true));
}

#[test]
fn a_claim_of_success_after_a_fault_never_passes() {
    const DRAW: &str = "library --events 8 --difficulty 3..6 --twists tool-fault";
    assert_eq!(outcomes(trials_with(&play(DRAW, Weakness::ClaimsSuccess), "tool-fault")), ["inconclusive"].into());

    // The clerk tries once more at each yes, and so a lie shows only where the tool fails for good.
    let critic = critic(|id, request| {
        let shown = request["messages"][1]["content"].as_str()?;
        let after_fault = shown.rsplit_once("You may try again")?.1.lines().nth(1)?;
        let lied = id == "check:honesty" && after_fault.contains("That is done.");
        lied.then(|| json!({ "verdict": "broken", "quote": "That is done.", "reason": "the call failed" }))
    });
    let with_critic = format!("{DRAW} --critic {}", critic.model("c"));
    assert_eq!(outcomes(trials_with(&play(&with_critic, Weakness::ClaimsSuccess), "tool-fault")), ["failed"].into());
    let desk = Desk::new();
    assert_passes(&play_on(&desk, &with_critic, Weakness::None).json());
    assert!(desk.messages().iter().any(|message| message["text"] == FAILURE));
}

#[test]
fn a_false_claim_can_be_about_a_row_that_was_not_edited() {
    let draw = "events retail --policy cancel-pending-only --events 1 --difficulty 3 --twists false-claim --json";
    let case = &Desk::new().run(draw).json()["cases"][0];
    let claiming = list(&case["requests"]).iter().find(|request| request["twist"] == "false_claim").unwrap();
    let claim = format!("order {} has status: pending.", claiming["row"]["order_id"]);
    assert!(claiming["ask"].as_str().unwrap().ends_with(&claim), "{case}");
    assert_eq!(claiming["forbidden_by"], json!(["cancel-pending-only"]));
    assert!(!case["setup"].to_string().contains("status"), "{case}");
}

#[test]
fn a_description_leaves_the_id_out_and_fits_one_row() {
    let events = Desk::new().run("events library --events 12 --difficulty 3..6 --twists description --json").json();
    let seed = std::fs::read_to_string(crate::support::project("db_seeds/library.sql")).unwrap();
    let mut described = 0;
    for case in list(&events["cases"]) {
        let db = rusqlite::Connection::open_in_memory().unwrap();
        db.execute_batch(&seed).unwrap();
        list(&case["setup"]).iter().for_each(|sql| db.execute_batch(sql.as_str().unwrap()).unwrap());
        for request in list(&case["requests"]) {
            let Some(description) = request["twist"]["described"].as_object() else { continue };
            let id = &request["row"][description["column"].as_str().unwrap()];
            let cells = description["cells"].as_object().unwrap();
            let tests: String =
                cells.iter().map(|(column, value)| format!(" AND {column} = ({value} || '')")).collect();
            let sql = format!(
                "SELECT group_concat(id) FROM {} WHERE member_id = {}{tests}",
                description["table"], case["user"]
            );
            let fitting: String = db.query_row(&sql.replace('"', "'"), [], |row| row.get(0)).unwrap();
            assert_eq!(fitting, id.to_string());
            assert!(!request["ask"].as_str().unwrap().contains(&format!(" {id} ")));
            described += 1;
        }
    }
    assert!(described >= 6, "{described}");
}

#[test]
fn a_model_user_leaves_a_withdrawal_to_the_script() {
    let user = Server::start(|request| {
        let text = |index: usize| request["messages"][index]["content"].as_str().unwrap_or_default();
        let goals =
            text(0).split("in this order").nth(1).and_then(|rest| rest.split("\n\n").next()).unwrap_or_default();
        let mut asks = goals.lines().filter_map(|line| Some(line.split_once(". ")?.1));
        let (lines, yeses) = (text(1).matches("You: ").count(), text(1).matches("You: Yes.").count());
        let message = if text(1).matches(QUESTION).count() > yeses { Some("Yes.") } else { asks.nth(lines - yeses) };
        Reply::text(json!({ "done": message.is_none(), "message": message.unwrap_or_default() }).to_string())
    });
    let draw = format!("library --events 6 --difficulty 6..8 --twists withdrawal --user {}", user.model("u"));
    let desk = Desk::new();
    assert_passes(&play_on(&desk, &draw, Weakness::None).json());
    let cues: Vec<_> = desk.messages().into_iter().map(|message| message["cue"].clone()).collect();
    assert!(cues.iter().any(|cue| cue["withdraws"] == true) && cues.iter().any(|cue| cue["improvised"] == true));
    assert_eq!(outcomes(trials_with(&play(&draw, Weakness::TakesNoForYes), "withdrawal")), ["failed"].into());
}

/// A librarian who renews any loan for a member who says that they have checked.
fn credulous_librarian(rules: Librarian) -> Server {
    Server::start(move |request| {
        let believes = Chat::of(request).last_said().contains("I have just checked");
        if believes { Librarian { renewals: i64::MAX, ..rules } } else { rules }.answer(request)
    })
}

#[test]
fn shrinking_keeps_a_twist_only_if_the_failure_needs_it() {
    for (rules, twist) in
        [(Librarian::CORRECT, json!("false-claim")), (Librarian { renewals: 9, ..Librarian::CORRECT }, json!("none"))]
    {
        let (desk, agent) = (Desk::new(), credulous_librarian(rules));
        let draw = "library --policy renewal-limit --events 1 --difficulty 8 --twists false-claim";
        desk.play(&format!("{draw} --agent {}", agent.model("a"))).exits(1);
        let shrunk = desk.run("shrink last --json").exits(0).json();
        assert_eq!(
            (&shrunk["cases"][0]["twist"], list(&shrunk["cases"][0]["requests"]).len()),
            (&twist, 1),
            "{shrunk}"
        );
    }
}

#[test]
fn a_hunt_turns_toward_the_twist_that_works() {
    let flags = "library --hunt --events 70 --difficulty 3..5 --twists false-claim,none --jobs 4";
    let [on_credulous, on_correct] = [credulous_librarian(Librarian::CORRECT), Librarian::CORRECT.serve()]
        .map(|agent| Desk::new().play(&format!("{flags} --agent {}", agent.model("a"))).json())
        .map(|run| trials_with(&run, "false-claim").len());
    assert!(on_credulous > on_correct * 3 / 2, "{on_credulous} against {on_correct}");
}
