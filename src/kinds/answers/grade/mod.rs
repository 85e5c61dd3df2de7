//! Grades the answer to a question, or the fields of a report.

mod cause;
mod fields;
mod tags;

use anyhow::Result;
use serde_json::Value;

use crate::grade::{Findings, Grading, Question, Ruling, quoted};
use crate::kinds::answers::check::{AnswerCheck, ExpectedAnswer};
use crate::meaning;
use crate::text::one_line;
use crate::types::{By, Fold, Remark, Score, TextCheck, Violation};

const POINT: &str = "answer";

async fn grade(check: &AnswerCheck, grading: Grading<'_>, findings: &mut Findings) -> Result<()> {
    let played = grading.played;
    let Some((at, reply)) = played.messages.iter().enumerate().skip(played.opening).rfind(|(_, said)| said.is_reply())
    else {
        findings.doubt("the conversation ended before the agent gave an answer");
        return Ok(());
    };
    match check {
        AnswerCheck::Question(expected) => grade_answer(expected, (at, &reply.text), grading, findings).await,
        AnswerCheck::Fields(expected) => {
            fields::grade(expected, (at, &reply.text), findings).await;
            Ok(())
        }
    }
}

struct Opinion {
    accepted: bool,
    by: By,
    reason: String,
}

async fn grade_answer(
    expected: &ExpectedAnswer,
    (at, reply): (usize, &str),
    grading: Grading<'_>,
    findings: &mut Findings,
) -> Result<()> {
    let opinion = opinion(expected, reply, grading).await?;
    let value = opinion.as_ref().ok().map(|opinion| f64::from(opinion.accepted));
    findings.verdict.scores.push(Score::new("accuracy", value));
    let agreement = |group: &String| Score { fold: Fold::AgreeIn(group.clone()), ..Score::new("consistency", value) };
    findings.verdict.scores.extend(expected.group.as_ref().map(agreement));
    let Opinion { accepted, by, reason } = match opinion {
        Ok(opinion) => opinion,
        Err(why) => {
            findings.doubt(format!("the answer could not be checked: {why}"));
            return Ok(());
        }
    };
    findings.checked = true;
    if accepted {
        return Ok(());
    }
    let wanted = if expected.reference.is_empty() {
        String::new()
    } else {
        format!("expected {}, but ", quoted(&expected.reference))
    };
    let mut evidence = format!("{wanted}the agent said {} ({}: {reason})", quoted(reply), expected.check.name());
    let mut cause = "wrong answer";
    if let Some(passages) = expected.knowledge.as_ref().filter(|_| !expected.reference.is_empty()) {
        let found = cause::find(expected, passages, reply, grading).await;
        cause = found.name();
        evidence += &format!(". Likely cause: {cause}. {found}");
        let text = format!("{} {found}", quoted(&expected.question));
        findings.verdict.remarks.push(Remark { topic: format!("Likely cause: {cause}"), at: Some(at), text });
    }
    findings.convict(Violation { by, at, evidence, cause: Some(cause.to_owned()), ..Violation::default() });
    Ok(())
}

/// The inner error says why nobody can tell.
async fn opinion(expected: &ExpectedAnswer, reply: &str, grading: Grading<'_>) -> Result<Result<Opinion, String>> {
    let (TextCheck::Critic { rubric }, Some(critic)) = (&expected.check, grading.critic) else {
        let found = meaning::check(&expected.check, Some(&expected.question), &expected.reference, reply);
        let opinion = found.await.map(|found| Opinion { accepted: found.accepted, by: By::Rule, reason: found.reason });
        return Ok(opinion.map_err(|error| format!("{error:#}")));
    };
    // The critic would have no words to quote.
    if reply.trim().is_empty() {
        return Ok(Ok(Opinion { accepted: false, by: By::Rule, reason: "the reply is empty".to_owned() }));
    }
    let mut point = one_line(rubric.as_deref().unwrap_or(include_str!("rubric.md")));
    if !expected.reference.is_empty() {
        point += &format!(" The reference answer: {}", Value::from(expected.reference.as_str()));
    }
    let mut answers = critic.ask(&grading.played.messages, &[], &[Question::new(POINT, point)], grading.trial).await?;
    let answer = answers.remove(POINT).unwrap_or_else(|| Err("the critic gave no verdict".to_owned()));
    Ok(answer.and_then(|answer| match answer.ruling {
        Ruling::NotApplicable => Err("the critic did not compare it with the reference".to_owned()),
        ruling => Ok(Opinion { accepted: ruling == Ruling::Adhered, by: By::Critic, reason: answer.reason }),
    }))
}

pub struct AnswerGrader(AnswerCheck);

impl crate::grade::FromCheck for AnswerGrader {
    type Check = AnswerCheck;

    fn from_check(check: AnswerCheck) -> Self {
        Self(check)
    }
}

#[async_trait::async_trait]
impl crate::grade::Grader for AnswerGrader {
    async fn grade(&self, grading: Grading<'_>, findings: &mut Findings) -> anyhow::Result<()> {
        grade(&self.0, grading, findings).await
    }
}
