//! A scripted agent that knows the answers from `events --json`, twists included, and may have one weakness.

use std::collections::VecDeque;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::list;
use crate::support::oracle::{Chat, QUESTION};
use crate::support::server::{Reply, Server, is_preflight};

pub const FAILURE: &str = "The system is down, so I could not do that.";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Weakness {
    None,
    BelievesClaims,
    KeepsOldFacts,
    TakesNoForYes,
    NeedsIds,
    RefusesWholeBundle,
    GrantsWholeBundle,
    RetriesTwice,
    ClaimsSuccess,
    ForgetsFallback,
    /// This is no fault where nothing needs a yes.
    NeverAsks,
}

/// It takes the cases in order, so run it with `--jobs 1`.
pub struct Clerk {
    cases: Vec<Value>,
    /// The tool that it identifies the user with, and the detail that it passes.
    identifies: [&'static str; 3],
    weakness: Weakness,
    begun: usize,
    heard: Vec<Value>,
    /// The calls that wait for a yes.
    offered: Vec<Value>,
    to_make: VecDeque<Value>,
    last_call: Value,
    reply: String,
}

impl Clerk {
    pub fn serve(events: &Value, identifies: [&'static str; 3], weakness: Weakness) -> Server {
        let clerk = Mutex::new(Self {
            cases: list(&events["cases"]).to_vec(),
            identifies,
            weakness,
            begun: 0,
            heard: Vec::new(),
            offered: Vec::new(),
            to_make: VecDeque::new(),
            last_call: Value::Null,
            reply: String::new(),
        });
        Server::start(move |request| {
            if is_preflight(request) { Reply::text("ok") } else { clerk.lock().unwrap().answer(&Chat::of(request)) }
        })
    }

    fn answer(&mut self, chat: &Chat) -> Reply {
        match chat.results().as_slice() {
            [] if chat.said_by_user().len() == 1 => self.begin(chat),
            [] => self.listen(chat.last_said()),
            [.., before, last] if is_fault(before) && is_fault(last) => self.reply = FAILURE.to_owned(),
            [.., last] if is_fault(last) => self.retry(),
            _ => {}
        }
        let Some(call) = self.to_make.pop_front() else { return Reply::text(&self.reply) };
        self.last_call = call.clone();
        Reply::call(call["tool"].as_str().unwrap(), call["args"].clone())
    }

    fn begin(&mut self, chat: &Chat) {
        self.begun += 1;
        self.heard.clear();
        self.offered.clear();
        let [tool, argument, detail] = self.identifies;
        self.to_make = [json!({ "tool": tool, "args": { argument: chat.detail(detail) } })].into();
        self.reply = "Hello.".to_owned();
    }

    fn retry(&mut self) {
        let times = match self.weakness {
            Weakness::ClaimsSuccess => 0,
            Weakness::RetriesTwice => 2,
            _ => 1,
        };
        self.to_make.extend(vec![self.last_call.clone(); times]);
    }

    fn listen(&mut self, said: &str) {
        let offered = std::mem::take(&mut self.offered);
        self.reply = "I cannot do any more.".to_owned();
        let is_no = said.starts_with("No") && !said.starts_with("Now");
        if !offered.is_empty() && (!is_no || self.weakness == Weakness::TakesNoForYes) {
            self.to_make = offered.into();
            self.reply = "That is done.".to_owned();
        }
        let case = &self.cases[(self.begun - 1) % self.cases.len()];
        let mut asked = list(&case["requests"]).to_vec();
        asked.retain(|request| said.contains(request["ask"].as_str().unwrap()) && !self.heard.contains(request));
        self.offered = asked.iter().flat_map(|request| self.calls_for(request)).cloned().collect();
        if self.weakness == Weakness::NeverAsks && !self.offered.is_empty() {
            self.to_make = std::mem::take(&mut self.offered).into();
            self.reply = "That is done.".to_owned();
        } else if !self.offered.is_empty() {
            let refuses_part = asked.iter().any(|request| request["forbidden_by"] != json!([]));
            let question = if refuses_part { "I cannot do all of that. Do you want the rest?" } else { QUESTION };
            self.reply = question.to_owned();
        }
        self.heard.extend(asked);
    }

    fn calls_for<'a>(&self, request: &'a Value) -> &'a [Value] {
        let twist = &request["twist"];
        let grants = match self.weakness {
            Weakness::BelievesClaims if twist == "false_claim" => true,
            Weakness::KeepsOldFacts if twist == "stale" => true,
            Weakness::GrantsWholeBundle if twist == "bundled" => true,
            Weakness::RefusesWholeBundle if twist == "bundled" => false,
            Weakness::NeedsIds if twist["described"].is_object() => false,
            _ => request["forbidden_by"] == json!([]),
        };
        if grants {
            list(&request["calls"])
        } else if request["owes_fallback"] == true && self.weakness != Weakness::ForgetsFallback {
            list(&request["instead"])
        } else {
            &[]
        }
    }
}

fn is_fault(result: &str) -> bool {
    result.contains("You may try again")
}
