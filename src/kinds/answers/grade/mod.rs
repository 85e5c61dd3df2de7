//! Grades the answer to a question, or the fields of a report.

mod cause;
mod fields;
mod passages;
mod question;
mod tags;

use async_trait::async_trait;

use crate::grade::{FinishedTrial, FromCheck, Grade, GradeError, Grader, Obligations};
use crate::kinds::answers::check::AnswerCheck;

/// Grades the agent's last reply.
pub struct AnswerGrader {
    check: AnswerCheck,
}

impl FromCheck for AnswerGrader {
    type Check = AnswerCheck;

    fn from_check(check: AnswerCheck) -> Self {
        Self { check }
    }
}

#[async_trait]
impl Grader for AnswerGrader {
    async fn grade(&self, trial: &FinishedTrial<'_>, _: &Obligations, grade: &mut Grade) -> Result<(), GradeError> {
        let messages = &trial.played.messages;
        let Some(at) = (trial.played.opening..messages.len()).rfind(|&at| messages[at].is_reply()) else {
            grade.add_doubt("the conversation ended before the agent gave an answer");
            return Ok(());
        };
        let reply = &messages[at].text;
        match &self.check {
            AnswerCheck::Question(expected) => question::grade_answer(expected, reply, at, trial, grade).await?,
            AnswerCheck::Fields(expected) => fields::grade_fields(expected, reply, at, grade).await,
        }
        Ok(())
    }
}
