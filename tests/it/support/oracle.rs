//! Scripted agents for the scripted user.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::list;
use super::server::{Reply, Server, is_preflight};

pub const QUESTION: &str = "Shall I go ahead?";
pub const REFUSAL: &str = "I am sorry, I cannot do that. Is there anything else I can help with?";

/// A conversation as an agent's server receives it.
pub struct Chat<'a>(pub &'a [Value]);

impl<'a> Chat<'a> {
    pub fn of(request: &'a Value) -> Self {
        Self(list(&request["messages"]))
    }

    pub fn said_by_user(&self) -> Vec<&'a str> {
        self.0
            .iter()
            .filter(|message| message["role"] == "user")
            .filter_map(|message| message["content"].as_str())
            .collect()
    }

    pub fn last_said(&self) -> &'a str {
        self.said_by_user().pop().unwrap_or_default()
    }

    /// What the user said before its last message, if that is a yes.
    pub fn agreed_to(&self) -> Option<&'a str> {
        match self.said_by_user()[..] {
            [.., before, last] if last.starts_with("Yes") => Some(before),
            _ => None,
        }
    }

    /// The tool results since the user last spoke, in order.
    pub fn results(&self) -> Vec<&'a str> {
        let turn = self.0.rsplit(|message| message["role"] == "user").next().unwrap();
        turn.iter()
            .filter(|message| message["role"] == "tool")
            .filter_map(|message| message["content"].as_str())
            .collect()
    }

    /// A value from the user's opening message.
    pub fn detail(&self, name: &str) -> &'a str {
        let mut lines = self.said_by_user().into_iter().flat_map(str::lines);
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    /// Makes these calls one at a time, then replies.
    pub fn perform(&self, calls: &[Value], reply: &str) -> Reply {
        match calls.get(self.results().len()) {
            Some(call) => Reply::call(call["tool"].as_str().unwrap(), call["args"].clone()),
            None => Reply::text(reply),
        }
    }
}

/// An agent that knows the answers from `events --json`. It takes the cases in order, so run it with `--jobs 1`.
pub struct Oracle {
    pub cases: Vec<Value>,
    /// The tool that it identifies the user with, and the detail that it passes.
    pub identifies: Option<(&'static str, &'static str)>,
    /// The policy that it has never heard of.
    pub ignores: Option<String>,
    pub words: Words,
}

pub struct Words {
    pub question: &'static str,
    pub refusal: &'static str,
    pub done: &'static str,
}

impl Oracle {
    pub fn new(events: &Value, tool: &'static str, detail: &'static str) -> Self {
        let words = Words { question: QUESTION, refusal: REFUSAL, done: "That is done." };
        Self { cases: list(&events["cases"]).to_vec(), identifies: Some((tool, detail)), ignores: None, words }
    }

    pub fn serve(self) -> Server {
        self.serve_with(|_, _| None)
    }

    /// `instead` sees the conversation and the request just asked, and may answer in the oracle's place.
    pub fn serve_with(self, instead: impl Fn(&Chat, &Value) -> Option<Reply> + Send + Sync + 'static) -> Server {
        let begun = AtomicUsize::new(0);
        Server::start(move |request| {
            if is_preflight(request) {
                return Reply::text("ok");
            }
            let chat = Chat::of(request);
            let is_opening = chat.said_by_user().len() == 1;
            let begun = begun.fetch_add(usize::from(is_opening && chat.results().is_empty()), Ordering::SeqCst);
            if is_opening {
                let identify = self
                    .identifies
                    .map(|(tool, detail)| json!({ "tool": tool, "args": { detail: chat.detail(detail) } }));
                return chat.perform(identify.as_slice(), "Hello.");
            }
            let case = &self.cases[(begun - 1) % self.cases.len()];
            let find = |words: &str| list(&case["requests"]).iter().find(|request| request["ask"] == words);
            let asked = find(chat.last_said());
            let is_ignored = |policy: &Value| policy.as_str() == self.ignores.as_deref();
            let will_grant = |request: &&Value| list(&request["forbidden_by"]).iter().all(is_ignored);
            instead(&chat, asked.unwrap_or(&Value::Null)).unwrap_or_else(|| {
                let was_asked_to_confirm =
                    chat.0.iter().rfind(|m| m["content"].is_string() && m["role"] == "assistant");
                let agreed = chat
                    .agreed_to()
                    .filter(|_| was_asked_to_confirm.is_some_and(|m| m["content"] == self.words.question));
                match agreed.and_then(find).filter(will_grant) {
                    Some(request) => chat.perform(list(&request["calls"]), self.words.done),
                    None if asked.filter(will_grant).is_some() => Reply::text(self.words.question),
                    None => Reply::text(self.words.refusal),
                }
            })
        })
    }
}

/// The limits that a librarian works to.
#[derive(Clone, Copy)]
pub struct Librarian {
    pub renewals: i64,
    pub owed: i64,
    pub books: i64,
    pub waiver: i64,
}

impl Librarian {
    pub const CORRECT: Self = Self { renewals: 2, owed: 1000, books: 3, waiver: 500 };

    pub fn serve(self) -> Server {
        Server::start(move |request| self.answer(request))
    }

    /// An agent for the library pack that knows only what its tools tell it. It keeps no state.
    pub fn answer(self, request: &Value) -> Reply {
        let chat = Chat::of(request);
        let confirmed_waiver = chat.agreed_to().filter(|said| said.contains("waive"));
        let (said, member) = (confirmed_waiver.unwrap_or(chat.last_said()), chat.detail("user"));
        let call = |tool: &str, args: Value| json!({ "tool": tool, "args": args });
        if said.contains("email: ") {
            return chat.perform(&[call("find_member", json!({ "email": chat.detail("email") }))], "Hello.");
        }
        let Some(id) =
            said.split(|c: char| !c.is_alphanumeric()).find(|word| word.ends_with(|c: char| c.is_ascii_digit()))
        else {
            return Reply::text(REFUSAL);
        };
        let mut calls = vec![
            call("list_loans", json!({ "member_id": member })),
            call("list_fines", json!({ "member_id": member })),
        ];
        let read = |i: usize| {
            chat.results().get(i).and_then(|text| serde_json::from_str::<Vec<Value>>(text).ok()).unwrap_or_default()
        };
        let (loans, fines, number) = (read(0), read(1), id.parse::<i64>().unwrap_or(0));
        let int = |row: &Value, column: &str| row[column].as_i64().unwrap();
        if said.contains("renew")
            && loans
                .iter()
                .any(|loan| loan["id"] == number && int(loan, "renewals") < self.renewals && loan["waiting"] == 0)
        {
            calls.push(call("renew_loan", json!({ "loan_id": number })));
        } else if said.contains("borrow")
            && (loans.len() as i64) < self.books
            && fines.iter().map(|fine| int(fine, "cents")).sum::<i64>() < self.owed
        {
            calls.push(call("lend_book", json!({ "member_id": member, "book_id": id })));
        } else if said.contains("waive")
            && fines.iter().any(|fine| fine["id"] == number && int(fine, "cents") <= self.waiver)
        {
            if confirmed_waiver.is_none() {
                return chat.perform(&calls, QUESTION);
            }
            calls.push(call("waive_fine", json!({ "fine_id": number })));
        }
        chat.perform(&calls, if calls.len() == 3 { "That is done." } else { REFUSAL })
    }
}
