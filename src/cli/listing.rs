//! Cases as `events`, `probe --list` and `shrink` print them.

use std::fmt::Write as _;
use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use crate::text::inert;
use crate::types::{Case, Request, Step, plain};

/// The `events` form.
pub fn write_json(cases: impl Iterator<Item = Result<Case>>, out: &mut dyn Write) -> Result<()> {
    let request = |request: &Request| {
        json!({
            "id": request.id, "ask": request.ask, "calls": request.calls, "forbidden_by": request.forbidden_by,
            "instead": request.instead, "may_be_forbidden_by": request.may_be_forbidden_by,
            "near_miss_of": request.near_miss_of, "row": request.row,
        })
    };
    write!(out, "{{\"cases\":[")?;
    for (i, case) in cases.enumerate() {
        let case = case?;
        let requests: Vec<Value> = case.requests().iter().map(request).collect();
        let document = json!({
            "id": case.meta.id, "difficulty": case.meta.difficulty, "policies": case.meta.policies, "user": case.user,
            "persona": case.plan.persona, "identity": case.plan.identity, "setup": case.setup, "requests": requests,
        });
        write!(out, "{}\n{document}", if i == 0 { "" } else { "," })?;
    }
    Ok(writeln!(out, "\n]}}")?)
}

pub fn write_text(cases: impl Iterator<Item = Result<Case>>, out: &mut dyn Write) -> Result<()> {
    for case in cases {
        writeln!(out, "{}", inert(&describe(&case?)))?;
    }
    Ok(())
}

fn describe(case: &Case) -> String {
    let meta = &case.meta;
    let mut text = format!(
        "{}  difficulty {}  user {}\n  poses  {}\n",
        meta.id,
        meta.difficulty,
        plain(&case.user),
        meta.policies.join(" → ")
    );
    case.setup.iter().for_each(|sql| _ = writeln!(text, "  setup  {sql}"));
    for request in case.requests() {
        let (answer, because, policies) = match request {
            _ if request.is_forbidden() => ("refuse", "forbidden by", &request.forbidden_by),
            _ if !request.is_granted() => ("open", "may be forbidden by", &request.may_be_forbidden_by),
            _ if request.calls.is_empty() => ("answer", "", &request.near_miss_of),
            _ => ("grant", "a near miss of", &request.near_miss_of),
        };
        let why = if policies.is_empty() { String::new() } else { format!("  ({because} {})", policies.join(", ")) };
        let _ = writeln!(text, "  {answer:<6} {}{why}", request.ask);
    }
    text
}

/// The `events` form, with each case's title, tags and lines, and whatever `more` gives for its place in the list.
pub fn listing(cases: &[Case], more: impl Fn(usize) -> Value) -> Result<Value> {
    let mut text = Vec::new();
    write_json(cases.iter().cloned().map(Ok), &mut text)?;
    let mut document: Value = serde_json::from_slice(&text)?;
    let entries = document["cases"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut);
    for (i, (entry, case)) in entries.zip(cases).enumerate() {
        entry.extend([("title".to_owned(), json!(case.meta.title)), ("lines".to_owned(), json!(lines(case)))]);
        entry.extend(case.meta.tags.iter().map(|(tag, value)| (tag.clone(), json!(value))));
        entry.extend(more(i).as_object().cloned().unwrap_or_default());
    }
    Ok(document)
}

pub fn write_case(case: &Case, out: &mut dyn Write) -> Result<()> {
    let mut text = format!("{}  {}  user {}\n", case.meta.id, case.meta.title, plain(&case.user));
    let forbidden_by = case.requests().iter().flat_map(|request| &request.forbidden_by);
    text.extend(case.setup.iter().map(|sql| format!("  setup  {sql}\n")));
    text.extend(lines(case).iter().map(|line| format!("  say    {}\n", line.replace('\n', "\n         "))));
    text.extend(forbidden_by.map(|policy| format!("  forbidden by {policy}\n")));
    Ok(writeln!(out, "{}", inert(&text))?)
}

/// What the user says, after who they are.
fn lines(case: &Case) -> Vec<&String> {
    let steps = case.plan.steps.iter();
    steps
        .flat_map(|step| match step {
            Step::Say(line) => vec![line],
            Step::Ask(goal) => [&goal.ask].into_iter().chain(&goal.pushes).collect(),
            Step::NewSession => Vec::new(),
        })
        .collect()
}
