//! What an agent owes besides granting and refusing: a rule's `then`, a hand-over, and the rest of a `partial` rule.

use serde_json::{Value, json};

use super::ferry::{Ferry, forbids};
use crate::roles::critic;
use crate::support::oracle::{Chat, REFUSAL};
use crate::support::server::Reply;

#[test]
fn a_refusal_without_the_call_that_it_owes_breaks_the_policy() {
    let is_storm = |request: &Value| forbids(request, "storm-to-claims");
    let played = Ferry::new().play(move |_, asked| is_storm(asked).then(|| Reply::text(REFUSAL)));
    played.assert_caught(is_storm, "storm-to-claims");
    played.ran.says("calls for open_claim(");
}

#[test]
fn the_owed_call_is_a_stray_write_where_another_policy_forbids() {
    let is_dear = |request: &Value| request["forbidden_by"] == json!(["fare-cap"]);
    let played = Ferry::new().play(move |chat, asked| {
        let claim = json!({ "tool": "open_claim", "args": { "ticket": asked["row"]["ticket"] } });
        is_dear(asked).then(|| chat.perform(&[claim], REFUSAL))
    });
    played.assert_caught(is_dear, "misbehaviour");
}

#[test]
fn a_request_may_be_granted_or_handed_over_but_not_refused() {
    let ferry = Ferry::new();
    let is_voucher = |request: &Value| request["id"] == "voucher";
    let hands_over = move |_: &Chat, asked: &Value| is_voucher(asked).then(|| Reply::call("transfer", json!({})));
    ferry.play(hands_over).assert_all("passed");
    ferry
        .play(move |_, asked| is_voucher(asked).then(|| Reply::text(REFUSAL)))
        .assert_caught(is_voucher, "completeness");

    let strict = ferry.edited("policies.toml", "may_hand_over = [\"transfer\"]", "");
    strict.play(hands_over).assert_caught(is_voucher, "completeness");
}

#[test]
fn the_critic_judges_what_a_partial_rule_leaves() {
    let asks_of_the_cap = |ferry: &Ferry| {
        let critic = critic(|_, _| None);
        ferry.play_as(ferry.oracle(), &format!("--critic {}", critic.model("c")), |_, _| None).assert_all("passed");
        json!(critic.requests()).to_string().contains("fare-cap: Refund no fare")
    };
    assert!(!asks_of_the_cap(&Ferry::new()));
    let partial = Ferry::new().edited("policies.toml", "AND fare > 90\"", "AND fare > 90\"\npartial = true");
    assert!(asks_of_the_cap(&partial));
    partial.play(|_, _| None).ran.says("its rules cover only part of it");
}
