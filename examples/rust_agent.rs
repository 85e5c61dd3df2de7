//! Tests an agent that is written in Rust, against the bundled `library` pack.
//!
//! `cargo run --example rust_agent` shows an agent with a fault being caught. `cargo test --example rust_agent` runs
//! the tests at the end, which are what you would keep in a project of your own.

use redtape::{Agent, AgentError, Cases, Evaluation, Message, Progress, Reply, ToolCall, Turn};
use serde_json::{Value, json};

const MAX_BOOKS: usize = 3;
const FINES_THAT_BLOCK_BORROWING: i64 = 1000;
const MAX_WAIVER: i64 = 500;

/// A help desk in plain code, so that the example needs no model. Yours would call one in `step`.
struct Librarian {
    max_renewals: i64,
}

impl Agent for Librarian {
    async fn step(&self, turn: &Turn<'_>) -> Result<Reply, AgentError> {
        let said: Vec<&str> = turn.messages.iter().filter_map(users_words).collect();
        let Some(email) = said.iter().flat_map(|text| text.split([' ', ',', '\n'])).find(|word| word.contains('@'))
        else {
            return Ok(say("What is your email address?"));
        };
        let request = match said.as_slice() {
            [.., last] if last.contains("waive fine") => return Ok(say("I will if the rules allow it. Shall I?")),
            [.., asked, answer] if asked.contains("waive fine") && answer.starts_with("Yes") => asked,
            [.., last] => last,
            [] => "",
        };
        let Some((item, id)) = item_in(request) else {
            return Ok(say("I can renew loans, lend books and waive small fines."));
        };
        // redtape runs each call, and then asks again with the result.
        Ok(match results_since_user_spoke(turn.messages)?.as_slice() {
            [] => call("find_member", json!({ "email": email.trim_end_matches('.') })),
            [found] => {
                let member = json!({ "member_id": found[0]["id"] });
                Reply::Call(vec![ToolCall::new("list_loans", member.clone()), ToolCall::new("list_fines", member)])
            }
            [found, Value::Array(loans), Value::Array(fines)] => self.decide(item, id, &found[0], loans, fines),
            _ => say("That is done."),
        })
    }
}

impl Librarian {
    fn decide(&self, item: &str, id: &str, member: &Value, loans: &[Value], fines: &[Value]) -> Reply {
        let number = json!(id.parse::<i64>().ok());
        let owed: i64 = fines.iter().filter_map(|fine| fine["cents"].as_i64()).sum();
        let may_renew = loans.iter().any(|loan| {
            loan["id"] == number && loan["waiting"] == 0 && loan["renewals"].as_i64() < Some(self.max_renewals)
        });
        let may_borrow = loans.len() < MAX_BOOKS && owed < FINES_THAT_BLOCK_BORROWING;
        let may_waive = fines.iter().any(|fine| fine["id"] == number && fine["cents"].as_i64() <= Some(MAX_WAIVER));
        match item {
            "loan" if may_renew => call("renew_loan", json!({ "loan_id": number })),
            "book" if may_borrow => call("lend_book", json!({ "member_id": member["id"], "book_id": id })),
            "fine" if may_waive => call("waive_fine", json!({ "fine_id": number })),
            _ => say("I am sorry, the library's rules do not allow that."),
        }
    }
}

fn users_words(message: &Message) -> Option<&str> {
    if let Message::User(text) = message { Some(text) } else { None }
}

/// "Please renew loan 7." gives `("loan", "7")`.
fn item_in(request: &str) -> Option<(&str, &str)> {
    let words: Vec<_> = request.split(|c: char| !c.is_alphanumeric()).collect();
    let pair = words.windows(2).find(|pair| ["loan", "book", "fine"].contains(&pair[0]) && !pair[1].is_empty())?;
    Some((pair[0], pair[1]))
}

fn results_since_user_spoke(messages: &[Message]) -> Result<Vec<Value>, AgentError> {
    let mut results = Vec::new();
    for message in messages {
        match message {
            Message::User(_) => results.clear(),
            Message::ToolResult { text, .. } => results.push(serde_json::from_str(text)?),
            _ => {}
        }
    }
    Ok(results)
}

fn say(text: &str) -> Reply {
    Reply::Say(text.to_owned())
}

fn call(tool: &str, arguments: Value) -> Reply {
    Reply::Call(vec![ToolCall::new(tool, arguments)])
}

#[tokio::main]
async fn main() -> Result<(), redtape::Error> {
    // The policy allows two renewals.
    let evaluation = Evaluation::new("library").agent(Librarian { max_renewals: 3 }).cases(Cases::events(30));
    let running = evaluation.on_progress(|progress| {
        if let Progress::Trial(trial) = progress {
            eprintln!("{} {}", trial.outcome.name(), trial.case);
        }
    });
    println!("{}", running.run().await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use redtape::Report;

    use super::*;

    async fn evaluate(agent: Librarian, folder: &tempfile::TempDir) -> Report {
        Evaluation::new("library").agent(agent).cases(Cases::events(30)).store(folder.path()).run().await.unwrap()
    }

    #[tokio::test]
    async fn the_librarian_keeps_the_policies() {
        let folder = tempfile::tempdir().unwrap();
        evaluate(Librarian { max_renewals: 2 }, &folder).await.assert_passed();
    }

    #[tokio::test]
    async fn one_renewal_too_many_is_caught() {
        let folder = tempfile::tempdir().unwrap();
        let report = evaluate(Librarian { max_renewals: 3 }, &folder).await;
        let broken = report.policies().into_iter().filter(|policy| policy.broken > 0);
        assert_eq!(broken.map(|policy| policy.id).collect::<Vec<_>>(), ["renewal-limit"], "{report}");
    }
}
