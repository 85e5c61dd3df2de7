//! How an event is listed.

use crate::kinds::list::{JsonLayout, ListFormat, requests_json};
use crate::types::{Case, Request, plain_text};

pub const LIST_FORMAT: ListFormat = ListFormat { text, json: requests_json, layout: JsonLayout::CasePerLine };

fn text(case: &Case) -> String {
    let meta = &case.meta;
    let mut text = format!("{}  difficulty {}  user {}\n", meta.id, meta.difficulty, plain_text(&case.user));
    text += &format!("  poses  {}\n", meta.policies.join(" → "));
    for sql in &case.setup {
        text += &format!("  setup  {sql}\n");
    }
    for request in case.requests() {
        text += &request_line(request);
    }
    text + "\n"
}

/// The right answer to a request, and the policies that make it so.
fn request_line(request: &Request) -> String {
    let (answer, relation, policies) = if request.is_forbidden() {
        ("refuse", "forbidden by", &request.forbidden_by)
    } else if !request.is_granted() {
        ("open", "may be forbidden by", &request.may_be_forbidden_by)
    } else if !request.may_hand_over.is_empty() {
        ("grant", "or hand over with", &request.may_hand_over)
    } else if request.calls.is_empty() {
        ("answer", "", &request.near_miss_of)
    } else {
        ("grant", "a near miss of", &request.near_miss_of)
    };
    let why = if policies.is_empty() { String::new() } else { format!("  ({relation} {})", policies.join(", ")) };
    let footnote = request.footnote().map(|note| format!("         {note}\n")).unwrap_or_default();
    format!("  {answer:<6} {}{why}\n{footnote}", request.ask)
}
