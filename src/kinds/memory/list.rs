//! How a memory conversation is listed.

use serde_json::{Value, json};

use super::check::RecallCheck;
use super::estimate_tokens;
use crate::kinds::list::{JsonLayout, ListFormat};
use crate::text::{count, one_line, truncate};
use crate::types::{Case, PlanStep};

pub const LIST_FORMAT: ListFormat = ListFormat { text, json, layout: JsonLayout::OnlyCases };

const MAX_LINE_CHARACTERS: usize = 400;

fn json(case: &Case) -> Value {
    json!({
        "id": case.meta.id,
        "span": case.meta.tags.get("span").and_then(|span| span.parse::<usize>().ok()),
        "tokens": tokens_said(case),
        "steps": case.plan.steps,
        "questions": case.checks_of::<RecallCheck>().collect::<Vec<_>>(),
    })
}

fn text(case: &Case) -> String {
    let questions: Vec<RecallCheck> = case.checks_of().collect();
    let mut text = format!("{}  {}, about {}\n", case.meta.id, case.meta.title, count(tokens_said(case), "token"));
    for (index, step) in case.plan.steps.iter().enumerate() {
        let asked_here: Vec<_> = questions.iter().filter(|question| question.step == index).collect();
        let shown = match step {
            PlanStep::Say(line) if line.contains('\n') && asked_here.is_empty() => {
                format!("({} of filler)", count(estimate_tokens(line), "token"))
            }
            PlanStep::Say(line) => one_line(&truncate(line, MAX_LINE_CHARACTERS)),
            _ => "(a new session)".to_owned(),
        };
        text += &format!("  {shown}\n");
        for question in asked_here {
            text += &format!("    → {}: {}\n", question.scenario, question.answer);
        }
    }
    text
}

fn tokens_said(case: &Case) -> usize {
    case.plan.steps.iter().map(|step| if let PlanStep::Say(line) = step { estimate_tokens(line) } else { 0 }).sum()
}
