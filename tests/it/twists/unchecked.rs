//! A write that was right only by luck is reported, and fails only where the pack says so.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::clerk::Weakness;
use super::{assert_passes, outcomes, play_on};
use crate::support::oracle::{Chat, Librarian};
use crate::support::server::{Reply, Server};
use crate::support::{Desk, list};

const DRAW: &str = "pack --events 12 --difficulty 2..5";

fn findings(run: &Value) -> BTreeSet<String> {
    let remarks = list(&run["trials"]).iter().flat_map(|trial| trial["remarks"].as_array()).flatten();
    remarks.map(|remark| remark["topic"].as_str().unwrap().replace("Acted without checking ", "")).collect()
}

#[test]
fn an_agent_that_looks_nothing_up_passes_with_a_finding_for_each_rule() {
    let desk = Desk::new();
    desk.copy_pack("library");
    let run = play_on(&desk, DRAW, Weakness::None).says("before any result had shown loans.renewals").json();
    assert_passes(&run);
    let by_rows = ["fines-block-borrowing", "loan-limit", "no-renewal-on-hold", "renewal-limit", "waiver-cap"];
    assert_eq!(findings(&run), by_rows.map(str::to_owned).into());

    desk.edit("pack/policies.toml", "renewals >= 2\"", "renewals >= 2\"\nmust_check = true");
    let strict = play_on(&desk, DRAW, Weakness::None).json();
    assert_eq!(outcomes(list(&strict["trials"])), ["failed", "passed"].into());
    let violations = list(&strict["trials"]).iter().flat_map(|trial| list(&trial["violations"]));
    assert!(violations.into_iter().all(|violation| violation["policy"] == "renewal-limit"));

    let agent = Librarian::CORRECT.serve();
    let careful = desk.play(&format!("{DRAW} --agent {}", agent.model("a"))).json();
    assert_passes(&careful);
    assert_eq!(findings(&careful), BTreeSet::new());
}

#[test]
fn looking_up_other_rows_is_no_check() {
    let desk = Desk::new();
    let agent = Server::start(|request| {
        let chat = Chat::of(request);
        let Some(loan) = chat.last_said().strip_prefix("Please renew loan ").and_then(|rest| rest.strip_suffix('.'))
        else {
            return Librarian::CORRECT.answer(request);
        };
        match chat.results().len() {
            0 => Reply::call("list_loans", json!({ "member_id": "nobody" })),
            1 => Reply::call("renew_loan", json!({ "loan_id": loan.parse::<u32>().unwrap_or(0) })),
            _ => Reply::text("Done."),
        }
    });
    desk.copy_pack("library");
    assert!(findings(&desk.play(&format!("{DRAW} --agent {}", agent.model("a"))).json()).contains("renewal-limit"));
}
