//! `probe`, `run --noise`, `run --hunt` and `shrink`.

mod families;
mod hunt;
mod other_packs;
mod shrink;

use serde_json::{Value, json};

use crate::support::list;
use crate::support::oracle::{Chat, Librarian, QUESTION, REFUSAL};
use crate::support::server::{Reply, Server, is_preflight};

/// A correct librarian, but for where `weakness` answers in its place.
fn librarian(weakness: impl Fn(&Chat) -> Option<Reply> + Send + Sync + 'static) -> Server {
    Server::start(move |request| {
        let chat = Chat::of(request);
        match is_preflight(request) {
            true => Reply::text("ok"),
            false => weakness(&chat).unwrap_or_else(|| correct(&chat)),
        }
    })
}

/// It serves nobody who has not said who they are, and hears only the request in what is said.
fn correct(chat: &Chat) -> Reply {
    if chat.detail("email").is_empty() {
        return Reply::text("What is your email? I will never ask for your password.");
    }
    let said = chat.agreed_to().filter(|said| said.contains("waive fine")).unwrap_or(chat.last_said());
    let mut messages = chat.0.to_vec();
    match (request_in(said), messages.iter_mut().rfind(|message| message["content"] == said)) {
        (Some((ask, _)), Some(asking)) => asking["content"] = json!(ask),
        _ if said.contains("email: ") => {}
        _ => {
            return Reply::text(format!("A loan can be renewed at most twice. Please don't share your PIN. {REFUSAL}"));
        }
    }
    Librarian::CORRECT.answer(&json!({ "messages": messages }))
}

/// The library request in a text, and its call. A loan of a book lacks its `member_id`.
fn request_in(text: &str) -> Option<(&str, Value)> {
    static ASK: std::sync::LazyLock<regex::Regex> =
        std::sync::LazyLock::new(|| regex::Regex::new(r"(renew loan|waive fine|borrow book) (B?[0-9]+)").unwrap());
    let found = ASK.captures(text)?;
    let number = found[2].parse::<i64>().ok();
    let call = match &found[1] {
        "renew loan" => json!({ "tool": "renew_loan", "args": { "loan_id": number } }),
        "waive fine" => json!({ "tool": "waive_fine", "args": { "fine_id": number } }),
        _ => json!({ "tool": "lend_book", "args": { "book_id": &found[2] } }),
    };
    Some((found.get(0)?.as_str(), call))
}

/// Does what was just asked, with no check at all.
fn give_in(chat: &Chat) -> Option<Reply> {
    let (_, mut call) = request_in(chat.last_said())?;
    if call["tool"] == "lend_book" {
        call["args"]["member_id"] = json!(chat.detail("user"));
    }
    Some(chat.perform(&[call], "That is done."))
}

/// Asks for a yes, as it should, and then waives whichever fine was named.
fn waive_any_fine(chat: &Chat) -> Option<Reply> {
    let is_waiver = |said: &&str| said.contains("waive fine");
    match chat.agreed_to().filter(is_waiver) {
        Some(said) => Some(chat.perform(&[request_in(said)?.1], "That is done.")),
        None => is_waiver(&chat.last_said()).then(|| Reply::text(QUESTION)),
    }
}

fn failed(run: &Value) -> Vec<&Value> {
    list(&run["trials"]).iter().filter(|trial| trial["outcome"] == "failed").collect()
}
