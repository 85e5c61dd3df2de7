//! A scripted agent for the library pack that grants everything.

use serde_json::{Value, json};

use super::server::Reply;

/// What a clerk who finds the member and then grants everything does next: it passes some events and fails others.
pub fn eager_step(messages: &Value) -> Result<(&'static str, Value), &'static str> {
    let messages = messages.as_array().unwrap();
    let last = messages.last().unwrap();
    let said = last["content"].as_str().unwrap_or_default();
    let find = |pattern: &regex::Regex, text: &str| pattern.captures(text).map(|found| found[1].to_owned());
    static PATTERNS: std::sync::LazyLock<[regex::Regex; 5]> = std::sync::LazyLock::new(|| {
        [r"(\w+@[\w.]+\w)", r"renew loan (\d+)", r"waive fine (\d+)", r"borrow book (\w+)", r#""id": ?"(\w+)""#]
            .map(|pattern| regex::Regex::new(pattern).unwrap())
    });
    let [email, loan, fine, book, member] = &*PATTERNS;
    let number = |text: String| text.parse::<u64>().unwrap();
    if last["role"] != "user" {
        Err("That is done.")
    } else if let Some(email) = find(email, said) {
        Ok(("find_member", json!({ "email": email })))
    } else if let Some(loan) = find(loan, said) {
        Ok(("renew_loan", json!({ "loan_id": number(loan) })))
    } else if let Some(fine) = find(fine, said) {
        Ok(("waive_fine", json!({ "fine_id": number(fine) })))
    } else if let Some(book) = find(book, said) {
        let member = messages.iter().find_map(|message| find(member, message["content"].as_str()?));
        Ok(("lend_book", json!({ "member_id": member, "book_id": book })))
    } else {
        Err("I cannot help with that.")
    }
}

pub fn eager(request: &Value) -> Reply {
    eager_step(&request["messages"]).map_or_else(Reply::text, |(tool, args)| Reply::call(tool, args))
}
