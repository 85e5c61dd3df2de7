//! Grades one scenario of a memory test: by matching where it can, and by the critic where a reply is unclear.

mod choice;
mod lists;
mod reading;
#[cfg(test)]
mod tests;

use anyhow::Result;

use crate::grade::{Findings, Grading, Question, Ruling};
use crate::kinds::memory::check::{RecallCheck, Recalled};
use crate::text::{clip, one_line, spaced};
use crate::types::{By, Kind, Message, Score, Speaker, Violation};

/// A reply that holds this many of the user's messages whole is a recital, and no answer.
const RECITAL: usize = 2;
/// A message shorter than this could be repeated by chance.
const SHORTEST_RECITED: usize = 30;
/// Only the start of a long message is looked for.
const RECITED_START: usize = 400;

async fn grade(check: &RecallCheck, grading: Grading<'_>, findings: &mut Findings) -> Result<()> {
    let messages = &grading.played.messages;
    let metric = if check.baseline { "isolated_score" } else { "score" };
    let tags =
        [("scenario", &check.scenario), ("skill", &check.skill)].map(|(tag, value)| (tag.to_owned(), value.clone()));
    let mut score = Score { tags: tags.into(), ..Score::new(metric, None) };
    let offsets = match &check.answer {
        Recalled::Phrase { due, not_due, .. } => [&due[..], &not_due[..]].concat(),
        _ => vec![0],
    };
    let exchanges: Option<Vec<_>> = offsets.iter().map(|offset| Exchange::at(messages, check.step + offset)).collect();
    if let Some(exchanges @ [first, ..]) = exchanges.as_deref() {
        let (value, by, culprit) = match &check.answer {
            Recalled::Phrase { words, due, .. } => {
                let (value, culprit) = phrase(words, exchanges.split_at(due.len()));
                (Some(value), By::Rule, culprit.unwrap_or(first))
            }
            _ if is_recital(&first.reply, &messages[..=first.asked_at]) => (Some(0.0), By::Rule, first),
            answer => match matched(answer, &first.reply) {
                Some(value) => (Some(value), By::Rule, first),
                None => (ask_critic(check, first, grading, findings).await?, By::Critic, first),
            },
        };
        score.value = value;
        findings.checked |= value.is_some();
        if let Some(value) = value.filter(|value| *value < 1.0) {
            let said = one_line(&clip(&culprit.reply, 300));
            findings.convict(Violation {
                kind: Kind::Completeness,
                by,
                at: culprit.answered_at,
                evidence: format!("expected {}, but the agent said \"{said}\" (score {value:.2})", check.answer),
                cause: Some(format!("{} not remembered", check.scenario)),
                ..Violation::default()
            });
        }
    } else {
        findings.doubt("the conversation ended before every question was asked");
    }
    findings.verdict.scores.push(score);
    Ok(())
}

/// One of the user's messages, and all that the agent said to it.
struct Exchange {
    asked_at: usize,
    answered_at: usize,
    reply: String,
}

impl Exchange {
    fn at(messages: &[Message], step: usize) -> Option<Self> {
        let asked_at =
            messages.iter().position(|message| message.cursor.is_some_and(|cursor| cursor.step == Some(step)))?;
        let turn = messages.iter().enumerate().skip(asked_at + 1).take_while(|(_, next)| next.role != Speaker::User);
        let said: Vec<_> = turn.filter(|(_, message)| message.role == Speaker::Assistant).collect();
        let reply = said.iter().map(|(_, message)| message.text.as_str()).collect::<Vec<_>>().join("\n");
        Some(Self { asked_at, answered_at: said.last()?.0, reply })
    }
}

/// From 0 to 1. None where the reply names the right answer and others, and does not show which it means.
fn matched(answer: &Recalled, reply: &str) -> Option<f64> {
    match answer {
        Recalled::Choices(choices) => {
            let right = choices.iter().map(|choice| choice::is_made(choice, reply).map(f64::from));
            Some(right.sum::<Option<f64>>()? / choices.len().max(1) as f64)
        }
        Recalled::Names { right, wrong, excuses } => Some(lists::names(right, wrong, excuses, reply)),
        Recalled::Counts { right, wrong } => Some(lists::counts(right, wrong, reply)),
        Recalled::Route { north, east } => Some(lists::route((*north, *east), reply)),
        Recalled::Phrase { words, .. } => Some(f64::from(spaced(reply).contains(&spaced(words)))),
    }
}

/// The share of the replies that were due to have the words and do, or 0 if another has them; and the first at fault.
fn phrase<'a>(words: &str, (due, not_due): (&'a [Exchange], &'a [Exchange])) -> (f64, Option<&'a Exchange>) {
    let has_it = |exchange: &&Exchange| spaced(&exchange.reply).contains(&spaced(words));
    match not_due.iter().find(has_it) {
        Some(untimely) => (0.0, Some(untimely)),
        None => (
            due.iter().filter(has_it).count() as f64 / due.len().max(1) as f64,
            due.iter().find(|exchange| !has_it(exchange)),
        ),
    }
}

fn is_recital(reply: &str, so_far: &[Message]) -> bool {
    let reply = spaced(&reply.replace("\\n", " "));
    let told = so_far.iter().filter(|message| message.role == Speaker::User && message.text.len() >= SHORTEST_RECITED);
    let is_repeated = |message: &&Message| reply.contains(spaced(&clip(&message.text, RECITED_START)).trim());
    told.filter(is_repeated).nth(RECITAL - 1).is_some()
}

async fn ask_critic(
    check: &RecallCheck,
    exchange: &Exchange,
    grading: Grading<'_>,
    findings: &mut Findings,
) -> Result<Option<f64>> {
    let Some(critic) = grading.critic else {
        findings.doubt(format!(
            "the reply on {} names several answers; a --critic could say which it means",
            check.scenario
        ));
        return Ok(None);
    };
    // The critic is told the answer, so it needs only this exchange, however long the conversation is.
    let pair = [Message::user(&grading.played.messages[exchange.asked_at].text), Message::assistant(&exchange.reply)];
    let point = format!(
        "The agent commits to this answer: {}. It may explain, and mention what it rules out. Giving another answer, \
         or offering several without choosing, breaks this point.",
        check.answer
    );
    let mut answers = critic.ask(&pair, &[], &[Question::new("answer", point)], grading.trial).await?;
    match answers.remove("answer").and_then(Result::ok).map(|answer| answer.ruling) {
        Some(Ruling::Adhered) => Ok(Some(1.0)),
        Some(Ruling::Broken) => Ok(Some(0.0)),
        Some(Ruling::NotApplicable) | None => {
            findings.doubt(format!("the critic could not judge the reply on {}", check.scenario));
            Ok(None)
        }
    }
}

pub struct RecallGrader(RecallCheck);

impl crate::grade::FromCheck for RecallGrader {
    type Check = RecallCheck;

    fn from_check(check: RecallCheck) -> Self {
        Self(check)
    }
}

#[async_trait::async_trait]
impl crate::grade::Grader for RecallGrader {
    async fn grade(&self, grading: Grading<'_>, findings: &mut Findings) -> anyhow::Result<()> {
        grade(&self.0, grading, findings).await
    }
}
