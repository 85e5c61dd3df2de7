//! Grades one step of a procedure: did the agent say, or call, what comes next?

mod arguments;
mod call;
mod reply;
mod step;

use async_trait::async_trait;

use crate::grade::{Annotations, FinishedTrial, FromCheck, Grade, GradeError, Grader, Obligations};
use crate::kinds::steps::check::{ExpectedStep, StepCheck};
use crate::types::{Aggregation, Score, calls_are_unseen};
use step::{Marks, PlayedStep};

pub struct StepGrader {
    check: StepCheck,
}

impl FromCheck for StepGrader {
    type Check = StepCheck;

    fn from_check(check: StepCheck) -> Self {
        Self { check }
    }
}

#[async_trait]
impl Grader for StepGrader {
    async fn grade(&self, trial: &FinishedTrial<'_>, _: &Obligations, grade: &mut Grade) -> Result<(), GradeError> {
        let step = PlayedStep::new(&self.check, trial.played)?;
        let marks = if depends_on_unseen_calls(&step) {
            grade.add_doubt("the agent has tools of its own, and does not report its calls");
            Marks::default()
        } else {
            match &self.check.expected {
                ExpectedStep::Call(expected) => call::grade_call(&step, expected, grade)?,
                ExpectedStep::Reply(expected) => reply::grade_reply(&step, expected, trial, grade).await?,
            }
        };
        grade.checked = true;
        grade.scores.extend([
            score("reply_recall", marks.reply_recall),
            score("correct_reply", marks.correct_reply),
            score("api_recall", marks.api_recall),
            score("correct_api", marks.correct_api),
            score("correct_parameters", marks.correct_parameters),
        ]);
        Ok(())
    }

    fn annotate(&self, _: &FinishedTrial<'_>, combined: &Grade) -> Annotations {
        let is_correct = if !combined.violations.is_empty() {
            Some(false)
        } else if combined.doubts.is_empty() {
            Some(true)
        } else {
            None
        };
        let mut scores = vec![score("test_correctness", is_correct)];
        for conversation in &self.check.conversations {
            let fold = Aggregation::WorstOf(conversation.clone());
            scores.push(Score { fold, ..score("conversation_correctness", is_correct) });
        }
        Annotations { scores, remarks: Vec::new() }
    }
}

/// Whether the agent reports no calls, and yet one was expected or the rows show that it made one.
fn depends_on_unseen_calls(step: &PlayedStep) -> bool {
    let played = step.played;
    calls_are_unseen(&played.messages[played.opening..])
        && (matches!(step.check.expected, ExpectedStep::Call(_)) || played.state != step.state_before)
}

fn score(metric: &str, mark: Option<bool>) -> Score {
    Score::new(metric, mark.map(f64::from))
}
