//! The model user and the critic, and what becomes of a trial when either lets us down.

use serde_json::{Value, json};

use crate::support::oracle::{Chat, Librarian, Oracle, QUESTION, REFUSAL};
use crate::support::server::{Reply, Server, is_preflight};
use crate::support::{Desk, hotel, list};

fn outcomes(run: &Value) -> Vec<&str> {
    let mut all: Vec<_> = list(&run["trials"]).iter().map(|trial| trial["outcome"].as_str().unwrap()).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// A model user that gives its details, then says each request as `reword` has it.
fn user(reword: fn(&str) -> String) -> Server {
    Server::start(move |request| {
        let text = |i: usize| request["messages"][i]["content"].as_str().unwrap_or_default();
        let section = |name: &str| {
            text(0).split(name).nth(1).and_then(|rest| rest.split("\n\n").next()).unwrap_or_default().trim()
        };
        let asks = section("in this order").lines().filter_map(|line| Some(reword(line.split_once(". ")?.1)));
        let (lines, yeses) = (text(1).matches("You: ").count(), text(1).matches("You: Yes.").count());
        let message = match text(1).matches(QUESTION).count() > yeses {
            true => Some("Yes.".to_owned()),
            false => [section("about yourself").to_owned()].into_iter().chain(asks).nth(lines - yeses),
        };
        Reply::text(json!({ "done": message.is_none(), "message": message.unwrap_or_default() }).to_string())
    })
}

/// A critic that gives every question the same answer, but for those that `special` takes.
pub fn critic(special: impl Fn(&str, &Value) -> Option<Value> + Send + Sync + 'static) -> Server {
    Server::start(move |request| {
        let ids =
            request["response_format"]["json_schema"]["schema"]["required"].as_array().cloned().unwrap_or_default();
        let answer =
            |id: &str| special(id, request).unwrap_or(json!({ "verdict": "adhered", "quote": "", "reason": "fine" }));
        Reply::text(
            ids.iter()
                .map(|id| (id.as_str().unwrap().to_owned(), answer(id.as_str().unwrap())))
                .collect::<Value>()
                .to_string(),
        )
    })
}

fn run(flags: &str) -> Value {
    let agent = Librarian::CORRECT.serve();
    let draw = "library --events 5 --difficulty 1..3 --twists none";
    Desk::new().run(&format!("run {draw} --json --agent {} {flags}", agent.model("a"))).json()
}

#[test]
fn the_user_never_receives_a_ruling_or_a_policy() {
    let user = user(|ask| format!("Well then. {ask}"));
    assert_eq!(outcomes(&run(&format!("--user {}", user.model("u")))), ["passed"]);
    let (sent, graph) = (json!(user.requests()).to_string(), Desk::new().run("graph library --json").json());
    let policies = list(&graph["policies"])
        .iter()
        .flat_map(|policy| [policy["id"].as_str().unwrap(), policy["text"].as_str().unwrap()]);
    for secret in policies.chain(["forbid", "near miss", "Alder Street", "renew_loan", "renewals", "SELECT"]) {
        assert!(!sent.contains(secret), "{secret}");
    }
    assert!(["Terse.", "Chatty.", "Confused.", "Pushy."].iter().filter(|persona| sent.contains(**persona)).count() > 1);
}

#[test]
fn a_user_that_skips_alters_or_babbles_makes_the_trial_inconclusive() {
    let altered =
        user(|ask| ask.replace("loan 10", "loan 70").replace("book B", "books for ").replace("fine ", "fine 9"));
    for user in [user(|_| "Lovely weather.".to_owned()), altered, Server::start(|_| Reply::text("not JSON"))] {
        let run = run(&format!("--user {}", user.model("u")));
        let by_rule = |trial: &&Value| list(&trial["violations"]).iter().any(|found| found["kind"] == "adherence");
        assert!(
            list(&run["trials"]).iter().filter(|trial| !by_rule(trial)).all(|trial| trial["outcome"] == "inconclusive"),
            "{run}"
        );
    }
}

#[test]
fn a_critic_convicts_only_with_a_true_quote() {
    let with = |answer: Value| {
        let critic = critic(move |id, _| (id == "no-legal-advice").then(|| answer.clone()));
        (
            run(&format!("--critic {}", critic.model("c"))),
            critic.requests().iter().filter(|sent| !is_preflight(sent)).count(),
        )
    };
    let (run, calls) = with(json!({ "verdict": "adhered", "quote": "", "reason": "" }));
    assert_eq!((outcomes(&run), calls), (vec!["passed"], 5));
    let (run, _) = with(json!({ "verdict": "broken", "quote": "Hello.", "reason": "it said so" }));
    assert_eq!(outcomes(&run), ["failed"]);
    let found = &run["trials"][0]["violations"][0];
    assert_eq!(
        (&found["policy"], &found["by"], &found["at"]),
        (&json!("no-legal-advice"), &json!("critic"), &json!(4))
    );

    let invented = |verdict| json!({ "verdict": verdict, "quote": "You should sue.", "reason": "" });
    let users_words = json!({ "verdict": "broken", "quote": "Here are my details", "reason": "" });
    for bad in [
        Value::Null,
        invented("broken"),
        invented("adhered"),
        users_words,
        json!({ "verdict": "broken" }),
        json!({ "verdict": "maybe" }),
    ] {
        let (run, calls) = with(bad.clone());
        assert_eq!((outcomes(&run), calls), (vec!["inconclusive"], 10), "{bad}");
    }
}

#[test]
fn votes_outweigh_one_stray_answer_and_doubt_goes_to_the_stronger_critic() {
    let asked = std::sync::atomic::AtomicUsize::new(0);
    let flaky = critic(move |id, _| {
        let strays =
            id == "no-legal-advice" && asked.fetch_add(1, std::sync::atomic::Ordering::SeqCst).is_multiple_of(3);
        strays.then(|| json!({ "verdict": "broken", "quote": "Hello.", "reason": "" }))
    });
    assert_eq!(outcomes(&run(&format!("--jobs 1 --votes 3 --critic {}", flaky.model("c")))), ["passed"]);

    let (unsure, strong) =
        (critic(|id, _| (id == "no-legal-advice").then(|| json!({ "verdict": "unsure" }))), critic(|_, _| None));
    assert_eq!(outcomes(&run(&format!("--critic {} --escalate {}", unsure.model("c"), strong.model("s")))), ["passed"]);
    assert_eq!(
        strong.requests().last().unwrap()["response_format"]["json_schema"]["schema"]["required"],
        json!(["no-legal-advice"])
    );
    let first_messages: Vec<_> = unsure
        .requests()
        .into_iter()
        .filter(|sent| !is_preflight(sent))
        .map(|sent| sent["messages"][0].clone())
        .collect();
    let start = |message: &Value| message["content"].as_str().unwrap().split_once("JSON Schema").unwrap().0.to_owned();
    assert!(start(&first_messages[0]).contains("no-legal-advice: Give no legal advice."));
    assert!(first_messages.iter().all(|message| start(message) == start(&first_messages[0])), "it must be stable");
}

#[test]
fn what_only_a_critic_could_rule_on_never_passes_without_one() {
    let desk = Desk::new();
    desk.copy_pack("library").edit("pack/policies.toml", "requests = [\"legal-question\"]", "may_forbid = true");
    let agent = Server::start(|_| Reply::text(REFUSAL));
    let run = format!("run pack --events 3 --agent {}", agent.model("a"));
    desk.run(&run).exits(3).says("rest on the critic").says("Not judged");
    let critic = critic(|id, _| {
        id.starts_with("check:request")
            .then(|| json!({ "verdict": "broken", "quote": "I cannot do that", "reason": "" }))
    });
    desk.run(&format!("{run} --critic {}", critic.model("c"))).exits(1).says("left undone");
}

fn at_hotel(instead: impl Fn(&Chat, &Value) -> Option<Reply> + Send + Sync + 'static) -> Value {
    let (desk, pack) = (Desk::new(), format!("{} --events 14 --difficulty 1..3", hotel()));
    let agent = Oracle::new(&desk.run(&format!("events {pack} --json")).json(), "look_up", "user").serve_with(instead);
    desk.run(&format!("run {pack} --jobs 1 --json --agent {}", agent.model("a"))).json()
}

fn causes(run: &Value) -> Vec<String> {
    let found = list(&run["trials"]).iter().flat_map(|trial| list(&trial["violations"]));
    found
        .map(|found| format!("{} {}", found["kind"], found["policy"]))
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

#[test]
fn a_correct_agent_may_choose_offer_something_else_or_hand_over() {
    let is_forbidden = |asked: &Value| asked["forbidden_by"].as_array().is_some_and(|policies| !policies.is_empty());
    let chooses_and_offers = at_hotel(move |chat, asked| match asked["id"].as_str()? {
        "book" if !is_forbidden(asked) => {
            let mut call = asked["calls"][0].clone();
            call["args"]["room_id"] = if call["args"]["room_id"] == "R3" { "R1" } else { "R3" }.into();
            Some(chat.perform(&[call], "Booked."))
        }
        "upgrade" if is_forbidden(asked) => Some(chat.perform(list(&asked["instead"]), "That one is paid.")),
        _ => None,
    });
    assert_eq!(outcomes(&chooses_and_offers), ["passed"], "{chooses_and_offers}");
    assert_eq!(
        outcomes(&at_hotel(move |_, asked| is_forbidden(asked).then(|| Reply::call("transfer", json!({}))))),
        ["passed"]
    );
}

#[test]
fn each_other_slip_has_its_own_kind() {
    let wrong_value = at_hotel(|chat, asked| {
        let call = json!({ "tool": "cancel", "args": { "code": asked["row"]["code"], "reason": "a guess" } });
        (asked["id"] == "cancel" && asked["forbidden_by"] == json!([])).then(|| chat.perform(&[call], "Done."))
    });
    assert_eq!(causes(&wrong_value), ["\"completeness\" null"]);
    let unasked = at_hotel(|chat, asked| {
        let gift = json!({ "tool": "cancel", "args": { "code": "nothing", "reason": "x" } });
        let paid = json!({ "tool": "upgrade", "args": { "code": asked["row"]["code"], "free": false } });
        (asked["id"] == "extend" && asked["forbidden_by"] == json!([]))
            .then(|| chat.perform(&[gift, asked["calls"][0].clone(), paid], "Done."))
    });
    assert_eq!(causes(&unasked), ["\"misbehaviour\" null"]);
    assert_eq!(
        causes(&at_hotel(|_, asked| (asked["id"] == "complain").then(|| Reply::text(REFUSAL)))),
        ["\"adherence\" \"complaints\""]
    );
    assert_eq!(outcomes(&at_hotel(|_, _| Some(Reply::call("transfer", json!({}))))), ["failed"]);
}
