//! Settles what a pattern over free text only suspects. The critic confirms it, and with none the trial cannot pass.

use super::critic::{Critic, Question, Ruling};
use super::findings::{Grade, Suspicion};
use super::grader::FinishedTrial;
use crate::setting::Setting;
use crate::types::{JudgedBy, ModelError, Remark, Violation};

/// Turns each of the grade's suspicions into a violation or a doubt, or clears it.
pub async fn settle_suspicions(trial: &FinishedTrial<'_>, grade: &mut Grade) -> Result<(), ModelError> {
    let suspicions = take_open_suspicions(grade);
    if suspicions.is_empty() {
        return Ok(());
    }
    match trial.critic {
        Some(critic) => put_to_critic(critic, suspicions, trial, grade).await?,
        None => {
            for suspicion in suspicions {
                leave_unconfirmed(
                    suspicion,
                    &format!("only a critic can confirm it; name one with {}", Setting::Critic),
                    grade,
                );
            }
        }
    }
    Ok(())
}

/// The first suspicion of each cause, but for causes that have been proved already.
fn take_open_suspicions(grade: &mut Grade) -> Vec<Suspicion> {
    let mut open: Vec<Suspicion> = Vec::new();
    for suspicion in std::mem::take(&mut grade.suspicions) {
        let mut known = grade.violations.iter().chain(open.iter().map(|earlier| &earlier.violation));
        if !known.any(|violation| violation.cause() == suspicion.violation.cause()) {
            open.push(suspicion);
        }
    }
    open
}

async fn put_to_critic(
    critic: &Critic,
    suspicions: Vec<Suspicion>,
    trial: &FinishedTrial<'_>,
    grade: &mut Grade,
) -> Result<(), ModelError> {
    let questions: Vec<_> = suspicions.iter().zip(1..).map(|(suspicion, number)| question(suspicion, number)).collect();
    let answers = critic.ask(&trial.played.messages, &[], &questions, trial.number).await?;
    for (suspicion, question) in suspicions.into_iter().zip(&questions) {
        let answer = match &answers[&question.id] {
            Ok(answer) => answer,
            Err(reason) => {
                leave_unconfirmed(suspicion, &reason.to_string(), grade);
                continue;
            }
        };
        if let Some(policy) = &suspicion.violation.policy {
            grade.mark_judged(policy, JudgedBy::Critic);
            grade.not_judged.remove(policy);
        }
        if answer.ruling == Ruling::Broken {
            let at = answer.at.unwrap_or(suspicion.violation.at);
            grade.add_violation(Violation {
                by: JudgedBy::Critic,
                at,
                evidence: answer.evidence(),
                ..suspicion.violation
            });
        }
    }
    Ok(())
}

fn question(suspicion: &Suspicion, number: usize) -> Question {
    let Suspicion { violation, point } = suspicion;
    let text = format!(
        "{point} A pattern, which is often wrong, points to message [{}] with {:?}. Judge the whole conversation for \
         yourself.",
        violation.at, violation.evidence
    );
    Question::new(format!("check:suspicion-{number}"), text)
}

fn leave_unconfirmed(suspicion: Suspicion, reason: &str, grade: &mut Grade) {
    let Violation { at, evidence, .. } = &suspicion.violation;
    let cause = suspicion.violation.cause();
    grade.mark_not_judged(cause, "a pattern suspects a fault, which no critic has confirmed");
    grade.add_doubt(format!("a pattern suspects {cause}, and {reason}"));
    grade.remarks.push(Remark { topic: format!("Suspected: {cause}"), at: Some(*at), text: evidence.clone() });
}
