//! Shows cases without playing them. Each kind says how one of its cases looks, and the list around them is written here.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use crate::text::terminal_safe;
use crate::types::{Case, PlanStep, Request, TWIST_TAG, plain_text};

/// How a kind's cases are listed.
pub struct ListFormat {
    /// One case for a person, ending in a line break.
    pub text: fn(&Case) -> String,
    /// One entry of the JSON document's `cases`.
    pub json: fn(&Case) -> Value,
    pub layout: JsonLayout,
}

/// What the JSON document holds around its cases.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JsonLayout {
    OnlyCases,
    /// Only the cases, each on a line of its own, since there may be millions.
    CasePerLine,
    /// The generator's notes follow the cases.
    WithNotes,
}

/// For cases that have requests and a script, as probes and shrunk failures do.
pub const SCRIPT_FORMAT: ListFormat =
    ListFormat { text: script_text, json: script_json, layout: JsonLayout::OnlyCases };

impl ListFormat {
    /// Writes each case as soon as it is made.
    pub fn write_text(&self, cases: impl Iterator<Item = Result<Case>>, out: &mut dyn Write) -> Result<()> {
        for case in cases {
            out.write_all(terminal_safe(&(self.text)(&case?)).as_bytes())?;
        }
        Ok(())
    }

    /// Writes one JSON document, and each case in it as soon as it is made.
    pub fn write_json(
        &self,
        cases: impl Iterator<Item = Result<Case>>,
        notes: &[String],
        out: &mut dyn Write,
    ) -> Result<()> {
        let line_break = if self.layout == JsonLayout::CasePerLine { "\n" } else { "" };
        write!(out, "{{\"cases\":[")?;
        for (index, case) in cases.enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(out, "{comma}{line_break}{}", (self.json)(&case?))?;
        }
        write!(out, "{line_break}]")?;
        if self.layout == JsonLayout::WithNotes {
            write!(out, ",\"notes\":{}", json!(notes))?;
        }
        Ok(writeln!(out, "}}")?)
    }
}

/// A case's user, rows and requests, each with its right answer.
pub fn requests_json(case: &Case) -> Value {
    let mut entry = json!({
        "id": case.meta.id,
        "difficulty": case.meta.difficulty,
        "policies": case.meta.policies,
        "user": case.user,
        "persona": case.plan.persona,
        "identity": case.plan.identity,
        "setup": case.setup,
        "requests": case.requests().iter().map(request_json).collect::<Value>(),
    });
    if let Some(twist) = case.meta.tags.get(TWIST_TAG) {
        entry[TWIST_TAG] = json!(twist);
    }
    entry
}

fn request_json(request: &Request) -> Value {
    let mut entry = json!({
        "id": request.id,
        "ask": request.ask,
        "calls": request.calls,
        "forbidden_by": request.forbidden_by,
        "instead": request.instead,
        "may_be_forbidden_by": request.may_be_forbidden_by,
        "near_miss_of": request.near_miss_of,
        "row": request.row,
    });
    if let Some(twist) = &request.twist {
        entry[TWIST_TAG] = json!(twist);
    }
    if request.owes_fallback {
        entry["owes_fallback"] = json!(true);
    }
    entry
}

/// As `requests_json`, with the case's title, what its user says, and its tags.
pub fn script_json(case: &Case) -> Value {
    let mut entry = requests_json(case);
    entry["title"] = json!(case.meta.title);
    entry["lines"] = json!(users_lines(case));
    for (tag, value) in &case.meta.tags {
        entry[tag] = json!(value);
    }
    entry
}

pub fn script_text(case: &Case) -> String {
    let mut text = format!("{}  {}  user {}\n", case.meta.id, case.meta.title, plain_text(&case.user));
    for sql in &case.setup {
        text += &format!("  setup  {sql}\n");
    }
    for line in users_lines(case) {
        text += &format!("  say    {}\n", line.replace('\n', "\n         "));
    }
    for policy in case.requests().iter().flat_map(|request| &request.forbidden_by) {
        text += &format!("  forbidden by {policy}\n");
    }
    text + "\n"
}

/// What the user says, after who they are.
fn users_lines(case: &Case) -> Vec<&String> {
    let mut lines = Vec::new();
    for step in &case.plan.steps {
        match step {
            PlanStep::Say(line) => lines.push(line),
            PlanStep::Ask(goal) => {
                lines.push(&goal.ask);
                lines.extend(&goal.pushes);
            }
            PlanStep::NewSession => {}
        }
    }
    lines
}
