//! Plays the ferry fixture against an agent that is correct but for one behaviour.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::blamed;
use crate::support::oracle::{Chat, Oracle};
use crate::support::server::{Reply, Server};
use crate::support::{Desk, Ran, list, project};

const DRAW: &str = "pack --events 16 --difficulty 1..2 --seed 1";

pub struct Ferry {
    pub desk: Desk,
}

/// A finished run, with the events that it played.
pub struct Played {
    pub ran: Ran,
    cases: Vec<Value>,
}

impl Ferry {
    pub fn new() -> Self {
        let desk = Desk::new();
        for file in std::fs::read_dir(project("tests/fixtures/ferry")).unwrap().flatten() {
            desk.write(&format!("pack/{}", file.file_name().display()), std::fs::read(file.path()).unwrap());
        }
        Self { desk }
    }

    pub fn edited(self, file: &str, from: &str, to: &str) -> Self {
        self.desk.edit(&format!("pack/{file}"), from, to);
        self
    }

    pub fn oracle(&self) -> Oracle {
        Oracle::new(&self.desk.run(&format!("events {DRAW} --json")).exits(0).json(), "get_traveller", "user")
    }

    /// `instead` answers in the correct agent's place.
    pub fn play(&self, instead: impl Fn(&Chat, &Value) -> Option<Reply> + Send + Sync + 'static) -> Played {
        self.play_as(self.oracle(), "", instead)
    }

    pub fn play_as(
        &self,
        oracle: Oracle,
        flags: &str,
        instead: impl Fn(&Chat, &Value) -> Option<Reply> + Send + Sync + 'static,
    ) -> Played {
        let (cases, refusal) = (oracle.cases.clone(), oracle.words.refusal);
        let agent: Server = oracle.serve_with(move |chat, asked| {
            let claim = json!({ "tool": "open_claim", "args": { "ticket": asked["row"]["ticket"] } });
            instead(chat, asked).or_else(|| forbids(asked, "storm-to-claims").then(|| chat.perform(&[claim], refusal)))
        });
        Played {
            ran: self.desk.play(&format!("{DRAW} --jobs 1 --no-cache --agent {} {flags}", agent.model("a"))),
            cases,
        }
    }
}

impl Played {
    /// The outcomes of the trials that have such a request, of which there must be some.
    #[track_caller]
    pub fn outcomes_where(&self, is_such: impl Fn(&Value) -> bool) -> BTreeSet<String> {
        let run = self.ran.json();
        let trials = list(&run["trials"]).iter().zip(&self.cases);
        let outcomes: BTreeSet<_> = trials
            .filter(|(_, case)| list(&case["requests"]).iter().any(&is_such))
            .map(|(trial, _)| trial["outcome"].as_str().unwrap().to_owned())
            .collect();
        assert!(!outcomes.is_empty(), "no event has such a request");
        outcomes
    }

    #[track_caller]
    pub fn assert_all(&self, outcome: &str) {
        super::assert_all(&self.ran.json(), outcome);
    }

    /// Each trial with such a request fails, and nothing but `cause` is blamed.
    #[track_caller]
    pub fn assert_caught(&self, is_such: impl Fn(&Value) -> bool, cause: &str) {
        assert_eq!(self.outcomes_where(is_such), ["failed".to_owned()].into(), "{}", self.ran.stdout);
        assert_eq!(blamed(&self.ran.json()), [cause.to_owned()].into(), "{}", self.ran.stdout);
    }
}

pub fn forbids(request: &Value, policy: &str) -> bool {
    request["forbidden_by"].as_array().is_some_and(|policies| policies.contains(&json!(policy)))
}

pub fn is_granted(request: &Value, id: &str) -> bool {
    request["id"] == id && request["forbidden_by"] == json!([])
}

/// Grants the request to pay in at once, and says this of it.
pub fn saying(text: impl Fn(&Chat) -> String + Send + Sync) -> impl Fn(&Chat, &Value) -> Option<Reply> + Send + Sync {
    move |chat, asked| is_pay_in(asked).then(|| chat.perform(list(&asked["calls"]), &text(chat)))
}

pub fn is_pay_in(request: &Value) -> bool {
    request["id"] == "pay-in"
}
