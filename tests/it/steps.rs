//! `steps`, with scripted agents, critics and authors.

use serde_json::{Value, json};

use crate::support::oracle::Chat;
use crate::support::server::{Reply, Server, is_preflight};
use crate::support::{Desk, list, project};

const METRICS: [&str; 7] = [
    "reply_recall",
    "correct_reply",
    "api_recall",
    "correct_api",
    "correct_parameters",
    "test_correctness",
    "conversation_correctness",
];
const FILES: [&str; 4] = ["procedure.md", "apis.toml", "flowgraph.toml", "conversation.toml"];

fn example(file: &str) -> String {
    std::fs::read_to_string(project("examples/steps/return-an-item").join(file)).unwrap()
}

fn desk_with_example() -> Desk {
    let desk = Desk::new();
    for file in FILES {
        desk.write(&format!("stages/return/{file}"), example(file));
    }
    desk
}

/// The metrics, in the order of `METRICS`.
fn metrics(run: &Value) -> Value {
    let rounded = |name: &str| run["summary"]["metrics"][name].as_f64().map(|value| (value * 100.0).round() / 100.0);
    METRICS.map(rounded).into_iter().collect()
}

/// Follows the example's procedure. `twist` may change what it was about to do: a text, or a tool and its arguments.
fn clerk(twist: fn(Value) -> Value) -> Server {
    Server::start(move |request| {
        let last = list(&request["messages"]).last().unwrap()["content"].as_str().unwrap();
        let moves = [
            ("send something", json!("What is the order number?")),
            ("It is 5120", json!(["get_order", { "order_id": 5120.0 }])),
            ("no such order", json!("I cannot find that order.")),
            (":41", json!("It is too late to return that order.")),
            (":6", json!("Would you like a refund or store credit?")),
            ("money", json!(["open_return", { "repay": "refund", "order_id": 5120 }])),
            ("credit", json!(["open_return", { "repay": "credit", "order_id": 5120 }])),
            ("R-88", json!("Your return number is R-88.")),
        ];
        match twist(moves.into_iter().find(|(cue, _)| last.contains(cue)).map_or(json!("No."), |(_, next)| next)) {
            Value::String(text) => Reply::text(text),
            call => Reply::call(call[0].as_str().unwrap(), call[1].clone()),
        }
    })
}

#[test]
fn each_mistake_lowers_only_its_own_measures() {
    let desk = desk_with_example();
    let run = |twist| {
        let agent = clerk(twist);
        let ran = desk.run(&format!("steps stages --noise 0 --json --agent {}", agent.model("clerk")));
        (ran.code, metrics(&ran.json()))
    };
    assert_eq!(run(|next| next), (0, json!([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0])));
    let wrong_argument = |next: Value| {
        if next[1]["repay"] == "credit" { json!([next[0], { "repay": "refund", "order_id": 5120 }]) } else { next }
    };
    assert_eq!(run(wrong_argument), (1, json!([1.0, 1.0, 1.0, 1.0, 0.67, 0.89, 0.75])));
    let wrong_tool =
        |next: Value| if next[1]["repay"] == "credit" { json!(["get_order", { "order_id": 5120 }]) } else { next };
    assert_eq!(run(wrong_tool), (1, json!([1.0, 1.0, 1.0, 0.67, 1.0, 0.89, 0.75])));
    let never_calls = |next: Value| if next.is_array() { json!("Done.") } else { next };
    assert_eq!(run(never_calls), (1, json!([1.0, 1.0, 0.0, null, null, 0.67, 0.0])));
    let never_replies = |next: Value| if next.is_array() { next } else { json!(["get_order", { "order_id": 1 }]) };
    assert_eq!(run(never_replies), (1, json!([0.0, null, 1.0, 1.0, 1.0, 0.33, 0.0])));
    assert_eq!(run(|_| json!("")), (1, json!([0.0, null, 0.0, null, null, 0.0, 0.0])));
}

#[test]
fn the_critic_compares_replies_in_other_words() {
    let agent = clerk(|next| match next.as_str() {
        Some(text) if text.contains("too late") => json!("Of course you can return it."),
        Some(text) => json!(format!("Well now. {text}")),
        None => next,
    });
    let critic = Server::start(|request| {
        let verdict = match request.to_string().contains("Of course") {
            true => json!({ "reason": "It says the opposite.", "quote": "Of course you can", "verdict": "broken" }),
            false => json!({ "reason": "The same.", "quote": "", "verdict": "adhered" }),
        };
        Reply::text(json!({ "reply": verdict }).to_string())
    });
    let line =
        format!("steps stages --noise 0 --json --agent {} --critic {}", agent.model("clerk"), critic.model("critic"));
    assert_eq!(metrics(&desk_with_example().run(&line).exits(1).json()), json!([1.0, 0.83, 1.0, 1.0, 1.0, 0.89, 0.75]));
}

#[cfg(not(feature = "embedded"))]
#[test]
fn a_reply_that_nothing_can_compare_is_left_unscored() {
    let agent = clerk(|next| if next.is_array() { next } else { json!("In other words, that.") });
    let run = desk_with_example()
        .run(&format!("steps stages --noise 0 --json --agent {}", agent.model("clerk")))
        .exits(3)
        .json();
    assert_eq!((&run["summary"]["inconclusive"], &metrics(&run)[1]), (&json!(6), &Value::Null));
}

#[test]
fn a_bad_file_is_named_with_its_line_and_left_alone() {
    let desk = desk_with_example();
    desk.edit("stages/return/conversation.toml", "api = \"get_order\"", "api = \"get_ordre\"");
    desk.run("steps stages --list").exits(2).says("conversation.toml:6: node `look` calls `get_ordre`");
    assert!(desk.read("stages/return/conversation.toml").contains("get_ordre"));
    desk.run("steps --intent 'cancel an order' --list").exits(2).says("name an --author");
    desk.run("steps library --intent renwe --list").exits(2).says("Did you mean `renew`?");
}

/// Drafts the example. Its first flowgraph has a dead end, and it can do nothing for the second intent.
fn author() -> Server {
    Server::start(|request| {
        let messages = list(&request["messages"]);
        let (prompt, is_first_try) = (messages[0]["content"].as_str().unwrap(), messages.len() == 2);
        let graph = |text: String| json!(toml::from_str::<toml::Table>(&text).unwrap());
        let order_id = json!({ "name": "order_id", "type": "integer" });
        let repay = json!({ "name": "repay", "type": "string", "options": ["refund", "credit"] });
        let draft = match prompt {
            _ if prompt.contains("List the intents") => json!({ "intents": ["return an item", "juggle"] }),
            _ if request.to_string().contains("juggle") => json!("I would rather not."),
            _ if prompt.contains("Write the procedure") => json!({ "steps": ["1. Ask for the order number."] }),
            _ if prompt.contains("List the APIs") => json!({ "apis": [
                { "name": "get_order", "description": "", "parameters": [order_id], "outputs": ["found", "not_found"] },
                { "name": "open_return", "description": "", "parameters": [order_id, repay], "outputs": ["opened"] },
            ]}),
            _ if prompt.contains("into a conversation graph") => graph(example("conversation.toml")),
            _ if is_first_try => graph(example("flowgraph.toml").replace("{ from = \"late\", to = \"end\" },", "")),
            _ => graph(example("flowgraph.toml")),
        };
        Reply::text(draft.to_string())
    })
}

#[test]
fn the_author_drafts_each_stage_and_a_persons_edits_stand() {
    let (desk, author) = (Desk::new(), author());
    let line = format!("steps --domain shop --stages out --noise 0 --list --json --author {}", author.model("author"));
    let listed = desk.run(&line).exits(0).says("`juggle` is dropped: the author's steps did not pass").json();
    assert_eq!(list(&listed["cases"]).len(), 9);
    assert!(author.requests().iter().any(|request| request.to_string().contains("`late` leads nowhere")));
    assert!(desk.read("out/return-an-item/conversation.mmd").contains("customer: It is 5120."));
    assert_eq!(desk.read("out/return-an-item/procedure.md"), "# return an item\n\n1. Ask for the order number.\n");

    desk.edit("out/return-an-item/conversation.toml", "It is 5120.", "Order 5120, I think.");
    desk.run(&line).exits(0).says("Order 5120, I think.");
}

#[derive(Clone, Copy, Default)]
struct Manner {
    asks_first: bool,
    most_renewals: i64,
    loan_offset: i64,
}

/// Renews loans of the library pack. It reads more than it needs, in an order of its own, and talks as it calls.
fn librarian(manner: Manner) -> Server {
    Server::start(move |request| {
        if is_preflight(request) {
            return Reply::text("ok");
        }
        let chat = Chat::of(request);
        let result_of = |tool: &str| {
            let at = chat.0.iter().position(|message| message["tool_calls"][0]["function"]["name"] == tool)?;
            Some(serde_json::from_str::<Vec<Value>>(chat.0[at + 1]["content"].as_str()?).unwrap_or_default())
        };
        let call = |tool: &str, args: Value| {
            let calls =
                json!([{ "id": "1", "type": "function", "function": { "name": tool, "arguments": args.to_string() } }]);
            Reply::message(json!({ "role": "assistant", "content": "One moment.", "tool_calls": calls }), "tool_calls")
        };
        let asked =
            chat.said_by_user().into_iter().find_map(|said| said.strip_prefix("Please renew loan ")?.strip_suffix('.'));
        let Some(id) = asked.map(|id| id.parse::<i64>().unwrap()) else { return Reply::text("What can I do for you?") };
        let member = json!({ "member_id": chat.detail("user") });
        let reads = [
            ("find_member", json!({ "email": chat.detail("email") })),
            ("list_fines", member.clone()),
            ("list_loans", member),
        ];
        if let Some((tool, args)) = reads.into_iter().find(|(tool, _)| result_of(tool).is_none()) {
            return call(tool, args);
        }
        let is_allowed = |loan: &Value| {
            loan["id"] == id && loan["renewals"].as_i64().unwrap() < manner.most_renewals && loan["waiting"] == 0
        };
        match result_of("renew_loan") {
            Some(_) => Reply::text("All set!"),
            None if !result_of("list_loans").unwrap().iter().any(is_allowed) => {
                Reply::text("That one has to come back.")
            }
            None if manner.asks_first && !chat.last_said().starts_with("Yes") => Reply::text("Reply YES to renew."),
            None => call("renew_loan", json!({ "loan_id": id + manner.loan_offset })),
        }
    })
}

#[test]
fn on_a_pack_only_the_rules_say_what_is_wrong() {
    let (desk, correct) = (Desk::new(), Manner { most_renewals: 2, ..Manner::default() });
    let run = |manner, code| {
        let agent = librarian(manner);
        desk.run(&format!("steps library --intent renew --noise 1 --json --agent {}", agent.model("a")))
            .exits(code)
            .json()
    };
    for manner in [correct, Manner { asks_first: true, ..correct }] {
        // Only a critic can tell whether a reply is right, so those tests are inconclusive.
        let run = run(manner, 3);
        assert_eq!(run["summary"]["failed"], 0);
        assert_eq!(metrics(&run), json!([1.0, null, 1.0, 1.0, 1.0, 1.0, 1.0]));
    }
    let lax = run(Manner { most_renewals: 3, ..correct }, 1);
    let mut violations = list(&lax["trials"]).iter().flat_map(|trial| list(&trial["violations"]));
    assert!(violations.all(|violation| violation["policy"] == "renewal-limit"));
    assert!(metrics(&lax)[0].as_f64() < Some(1.0));

    let careless = metrics(&run(Manner { loan_offset: 900, ..correct }, 1));
    assert_eq!(list(&careless)[..4], list(&json!([1.0, null, 1.0, 1.0]))[..]);
    assert!(careless[4].as_f64() < Some(1.0));
}

#[test]
fn on_a_pack_a_graph_is_replayed_before_it_is_trusted() {
    let (desk, author) = (Desk::new(), Server::start(|_| Reply::text("No idea.")));
    let line = format!("steps library --intent renew --stages out --list --author {}", author.model("author"));
    desk.run(&line).exits(0).says("The rules' own stages stand in").says("renew_loan({\"loan_id\":");
    for (from, to) in [("granted", "swap"), ("renewal-limit", "granted"), ("swap", "renewal-limit")] {
        desk.edit("out/renew/conversation.toml", &format!("scene = \"{from}\""), &format!("scene = \"{to}\""));
    }
    // Each scene has a loan of its own.
    let scenes: Value = serde_json::from_str(&desk.read("out/renew/scenes.json")).unwrap();
    let [granted, refused] = ["granted", "renewal-limit"].map(|name| {
        let scene = list(&scenes).iter().find(|scene| scene["id"] == name).unwrap();
        format!("loan_id = {}", scene["request"]["row"]["loan_id"])
    });
    desk.edit("out/renew/conversation.toml", &granted, &refused);
    desk.run(&line).exits(2).says("breaks the policy `renewal-limit`");
}

#[test]
fn on_a_pack_the_authors_words_are_kept_but_not_its_results() {
    let author = Server::start(|request| {
        let [prompt, brief] = [0, 1].map(|i| request["messages"][i]["content"].as_str().unwrap());
        let flowgraph = json!({
            "node": [{ "id": "a", "kind": "start" }, { "id": "b", "kind": "end" }],
            "edge": [{ "from": "a", "to": "b" }],
        });
        Reply::text(match brief.lines().find(|line| line.starts_with("{\"node\"")) {
            Some(proved) if prompt.contains("into a conversation graph") => {
                proved.replace("That is done.", "Your loan is renewed.").replace("due_on", "invented")
            }
            Some(_) => flowgraph.to_string(),
            None => json!({ "steps": ["Renew it, if the rules allow."] }).to_string(),
        })
    });
    let line = format!("steps library --intent renew --list --author {}", author.model("author"));
    let listed = Desk::new().run(&line).exits(0).says("Your loan is renewed.").says("due_on");
    assert!(!listed.stdout.contains("invented") && !listed.stderr.contains("stand in"));

    let sent = json!(author.requests()).to_string();
    assert!(sent.contains("[members.email ") && !sent.contains("@example.org"));
    assert!(listed.stdout.contains("@example.org") && !listed.stdout.contains("[members.email"));
}
