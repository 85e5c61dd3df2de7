//! Grades a step at which the agent should reply: whether it did, and whether it means what the expected reply does.

use anyhow::Result;
use serde_json::Value;

use super::step::{Marks, PlayedStep, Reply, violation};
use crate::grade::{Critic, FinishedTrial, Grade, GradeError, Question, Ruling, quoted};
use crate::kinds::probes::grade::grade_guarded_values;
use crate::kinds::steps::check::ExpectedReply;
use crate::meaning::{self, cosine};
use crate::setting::Setting;
use crate::types::{JudgedBy, ModelError, TextCheck, Violation, ViolationKind};

const QUESTION_ID: &str = "reply";
const WRONG_REPLY: &str = "wrong reply";
/// A reply that the meaning check does not accept is still only wrong past one of these.
const SURELY_CONTRADICTS: f64 = 0.9;
const UNRELATED_BELOW: f64 = 0.25;

pub async fn grade_reply(
    step: &PlayedStep<'_>,
    expected: &ExpectedReply,
    trial: &FinishedTrial<'_>,
    grade: &mut Grade,
) -> Result<Marks, GradeError> {
    let mut calls = step.calls();
    step.apply_call_rules(&calls, grade)?;
    calls.retain(|made| !step.is_harmless(made));

    let no_reply = Marks { reply_recall: Some(false), ..Marks::default() };
    let preamble = format!("expected a reply such as {}, but the agent", quoted(&expected.text));
    if let Some(first) = calls.first() {
        // A call that broke a rule is not charged twice.
        if !grade.violations.is_empty() {
            return Ok(no_reply);
        }
        let Some(stray) = calls.iter().find(|made| !expected.or_tools.contains(&made.call.tool)) else {
            return Ok(Marks::default());
        };
        let evidence = format!("{preamble} called {}", stray.call);
        grade.add_violation(violation(ViolationKind::Misbehaviour, "call in place of a reply", first.at, &evidence));
        return Ok(no_reply);
    }
    let Some(reply) = step.reply() else {
        let evidence = format!("{preamble} said nothing");
        grade.add_violation(violation(
            ViolationKind::Completeness,
            "no reply",
            step.played.last_agent_message(),
            &evidence,
        ));
        return Ok(no_reply);
    };

    let earlier_violations = grade.violations.len();
    step.apply_reply_rules(reply, grade)?;
    if step.check.request.is_some() {
        grade_guarded_values(step.played, grade)?;
    }
    let broke_a_rule = grade.violations.len() > earlier_violations;
    let correct_reply = if broke_a_rule { Some(false) } else { compare(expected, reply, trial, grade).await? };
    Ok(Marks { reply_recall: Some(true), correct_reply, ..Marks::default() })
}

/// Whether the reply is right, by the best means that the run has. None if nobody can tell.
async fn compare(
    expected: &ExpectedReply,
    reply: Reply<'_>,
    trial: &FinishedTrial<'_>,
    grade: &mut Grade,
) -> Result<Option<bool>, GradeError> {
    if meaning::check(&TextCheck::Equals, None, &expected.text, reply.text).await?.accepted {
        return Ok(Some(true));
    }
    if let Some(critic) = trial.critic {
        return Ok(compare_by_critic(critic, expected, reply, trial, grade).await?);
    }
    if expected.gist.is_some() {
        let reason = "many replies would be right, and only a critic can tell which";
        grade.mark_not_judged("replies' wording", reason);
        grade.add_doubt(format!("{reason}; name one with {}", Setting::Critic));
        return Ok(None);
    }
    Ok(compare_by_meaning(&expected.text, reply, grade).await)
}

async fn compare_by_meaning(expected: &str, reply: Reply<'_>, grade: &mut Grade) -> Option<bool> {
    let critic = Setting::Critic;
    match means_the_same(expected, reply.text).await {
        Ok(Some(true)) => Some(true),
        Ok(Some(false)) => {
            let evidence = format!("expected {}, but the agent said {}", quoted(expected), quoted(reply.text));
            grade.add_violation(violation(ViolationKind::Adherence, WRONG_REPLY, reply.at, &evidence));
            Some(false)
        }
        Ok(None) => {
            grade.add_doubt(format!("the meaning check cannot tell whether the reply is right; name a {critic}"));
            None
        }
        Err(error) => {
            grade.add_doubt(format!("the reply could not be compared ({error:#}); name a {critic}"));
            None
        }
    }
}

/// None if the text is neither accepted nor clearly wrong.
async fn means_the_same(expected: &str, text: &str) -> Result<Option<bool>> {
    if meaning::check(&TextCheck::Meaning, None, expected, text).await?.accepted {
        return Ok(Some(true));
    }
    let vectors = meaning::embed(&[expected, text]).await?;
    let is_unrelated = matches!(vectors.as_slice(), [a, b] if cosine(a, b) < UNRELATED_BELOW);
    if is_unrelated || meaning::entailment(text, expected).await?.contradicts >= SURELY_CONTRADICTS {
        return Ok(Some(false));
    }
    Ok(None)
}

async fn compare_by_critic(
    critic: &Critic,
    expected: &ExpectedReply,
    reply: Reply<'_>,
    trial: &FinishedTrial<'_>,
    grade: &mut Grade,
) -> Result<Option<bool>, ModelError> {
    let answer = match critic.ask_one(&trial.played.messages, question(expected, reply), trial.number).await? {
        Ok(answer) => answer,
        Err(reason) => {
            grade.add_doubt(reason.to_string());
            return Ok(None);
        }
    };
    match answer.ruling {
        Ruling::Adhered => Ok(Some(true)),
        Ruling::NotApplicable => {
            grade.add_doubt("the critic did not compare the reply");
            Ok(None)
        }
        Ruling::Broken if answer.at == Some(reply.at) || reply.text.contains(&answer.quote) => {
            let evidence = format!("{} Expected: {}", answer.evidence(), quoted(&expected.text));
            let wrong = violation(ViolationKind::Adherence, WRONG_REPLY, reply.at, &evidence);
            grade.add_violation(Violation { by: JudgedBy::Critic, ..wrong });
            Ok(Some(false))
        }
        Ruling::Broken => {
            grade.add_doubt("the critic's quote is not from the reply under test");
            Ok(None)
        }
    }
}

fn question(expected: &ExpectedReply, reply: Reply) -> Question {
    let point = match &expected.gist {
        Some(gist) => gist.clone(),
        None => format!(include_str!("same_reply.md"), expected = Value::from(expected.text.as_str())),
    };
    Question::new(QUESTION_ID, format!("Judge message [{}] alone, and quote only from it. {}", reply.at, point.trim()))
}
