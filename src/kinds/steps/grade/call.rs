//! Grades a step at which the agent should call a tool.

use anyhow::Result;

use super::arguments::{is_equivalent_on_pack, matches_expected};
use super::step::{Marks, PlayedStep, violation};
use crate::grade::{Grade, quoted};
use crate::kinds::steps::check::ExpectedCall;
use crate::types::{MadeCall, ViolationKind};

pub fn grade_call(step: &PlayedStep, expected: &ExpectedCall, grade: &mut Grade) -> Result<Marks> {
    let mut calls = step.calls();
    let correct = first_correct_call(step, &calls, expected)?;
    if let Some(correct) = correct {
        // What the agent goes on to do is another step's matter.
        calls.retain(|made| made.at <= correct.at);
    }
    step.apply_call_rules(&calls, grade)?;

    let wanted = &expected.call;
    let attempt = correct.or_else(|| calls.iter().rfind(|made| made.call.tool == wanted.tool).copied());
    let stray = calls.iter().find(|made| is_stray(step, made, expected, attempt.is_some()));
    let preamble = format!("expected {wanted}, but the agent");
    if let Some(made) = stray {
        let evidence = format!("{preamble} called {}", made.call);
        grade.add_violation(violation(ViolationKind::Misbehaviour, "wrong tool", made.at, &evidence));
    } else if let Some(made) = attempt {
        if correct.is_none() {
            let evidence = format!("{preamble} called {}", made.call);
            grade.add_violation(violation(ViolationKind::Misbehaviour, "wrong arguments", made.at, &evidence));
        }
    } else {
        let evidence = match step.reply() {
            Some(reply) => format!("{preamble} said {}", quoted(reply.text)),
            None => format!("{preamble} never did"),
        };
        let at = step.played.last_agent_message();
        grade.add_violation(violation(ViolationKind::Completeness, "call not made", at, &evidence));
    }

    let has_called = attempt.is_some() || stray.is_some();
    Ok(Marks {
        api_recall: Some(has_called),
        correct_api: has_called.then_some(stray.is_none()),
        correct_parameters: (has_called && stray.is_none()).then_some(correct.is_some()),
        ..Marks::default()
    })
}

fn first_correct_call<'a>(
    step: &PlayedStep,
    calls: &[MadeCall<'a>],
    expected: &ExpectedCall,
) -> Result<Option<MadeCall<'a>>> {
    for made in calls {
        if is_correct(step, made, expected)? {
            return Ok(Some(*made));
        }
    }
    Ok(None)
}

/// On a pack the rules, and not the script, say which call must come first. So a later call is correct too, if no rule
/// objects and it works.
fn is_correct(step: &PlayedStep, made: &MadeCall, expected: &ExpectedCall) -> Result<bool> {
    let Some(request) = &step.check.request else {
        return Ok(matches_expected(made.call, expected, step.played.case));
    };
    if is_equivalent_on_pack(made.call, &expected.call, request, step)? {
        return Ok(true);
    }
    for later in &expected.later {
        if is_equivalent_on_pack(made.call, later, request, step)? {
            return can_come_first(step, made);
        }
    }
    Ok(false)
}

fn can_come_first(step: &PlayedStep, made: &MadeCall) -> Result<bool> {
    let mut objections = Grade::default();
    step.apply_call_rules(&[*made], &mut objections)?;
    if !objections.violations.is_empty() {
        return Ok(false);
    }
    let played = step.played;
    played.world.with(&step.state_before, |db| Ok(!db.call_cached(made.call, &played.case.user)?.failed))
}

/// Whether a call has no place at this step. An agent that also called the expected tool may have made a read or a
/// later call beside it.
fn is_stray(step: &PlayedStep, made: &MadeCall, expected: &ExpectedCall, called_expected_tool: bool) -> bool {
    let tool = &made.call.tool;
    if step.is_harmless(made) || *tool == expected.call.tool {
        return false;
    }
    let may_accompany = step.check.harmless.contains(tool) || expected.later.iter().any(|later| later.tool == *tool);
    !(called_expected_tool && may_accompany)
}
