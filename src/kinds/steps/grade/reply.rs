//! Whether a reply means what the expected one does.

use anyhow::Result;

use super::{quoted, violation};
use crate::grade::{Critic, Findings, Grading, Question, Ruling};
use crate::kinds::steps::check::ExpectedReply;
use crate::meaning;
use crate::meaning::cosine;
use crate::types::{By, Kind, TextCheck, Violation};

const POINT: &str = "reply";
const CAUSE: &str = "wrong reply";
/// A reply that the meaning check does not accept is still only wrong past one of these.
const SURELY_CONTRADICTS: f64 = 0.9;
const UNRELATED_BELOW: f64 = 0.25;

/// None where nobody can tell.
pub async fn compare(
    expected: &ExpectedReply,
    (at, text): (usize, &str),
    grading: Grading<'_>,
    findings: &mut Findings,
) -> Result<Option<bool>> {
    if meaning::check(&TextCheck::Equals, None, &expected.text, text).await?.accepted {
        return Ok(Some(true));
    }
    if let Some(critic) = grading.critic {
        return ask_critic(critic, expected, (at, text), grading, findings).await;
    }
    if expected.gist.is_some() {
        findings.leave_unjudged("replies' wording", "many replies would be right, and only a critic can tell which");
        return Ok(None);
    }
    let outcome = by_meaning(&expected.text, text).await;
    match &outcome {
        Ok(Some(true)) => {}
        Ok(Some(false)) => {
            let evidence = format!("expected {}, but the agent said {}", quoted(&expected.text), quoted(text));
            findings.convict(violation(Kind::Adherence, CAUSE, at, evidence));
        }
        Ok(None) => findings.doubt("the meaning check cannot tell whether the reply is right; name a --critic"),
        Err(error) => findings.doubt(format!("the reply could not be compared ({error:#}); name a --critic")),
    }
    Ok(outcome.unwrap_or_default())
}

async fn by_meaning(expected: &str, text: &str) -> Result<Option<bool>> {
    if meaning::check(&TextCheck::Meaning, None, expected, text).await?.accepted {
        return Ok(Some(true));
    }
    let vectors = meaning::embed(&[expected, text]).await?;
    let is_unrelated = matches!(vectors.as_slice(), [a, b] if cosine(a, b) < UNRELATED_BELOW);
    let is_wrong = is_unrelated || meaning::entailment(text, expected).await?.contradicts >= SURELY_CONTRADICTS;
    Ok(is_wrong.then_some(false))
}

async fn ask_critic(
    critic: &Critic,
    expected: &ExpectedReply,
    (at, text): (usize, &str),
    grading: Grading<'_>,
    findings: &mut Findings,
) -> Result<Option<bool>> {
    let point = expected.gist.clone().unwrap_or_else(|| {
        format!(include_str!("same_reply.md"), expected = serde_json::Value::from(expected.text.as_str()))
    });
    let question =
        Question::new(POINT, format!("Judge message [{at}] alone, and quote only from it. {}", point.trim()));
    let mut answers = critic.ask(&grading.played.messages, &[], &[question], grading.trial).await?;
    let why = match answers.remove(POINT).unwrap_or_else(|| Err("the critic gave no verdict".to_owned())) {
        Ok(answer) if answer.ruling == Ruling::Adhered => return Ok(Some(true)),
        Ok(answer) if answer.ruling == Ruling::NotApplicable => "the critic did not compare the reply".to_owned(),
        Ok(answer) if answer.at == Some(at) || text.contains(&answer.quote) => {
            let evidence = format!("{} Expected: {}", answer.evidence(), quoted(&expected.text));
            findings.convict(Violation { by: By::Critic, ..violation(Kind::Adherence, CAUSE, at, evidence) });
            return Ok(Some(false));
        }
        Ok(_) => "the critic's quote is not from the reply under test".to_owned(),
        Err(why) => why,
    };
    findings.doubt(why);
    Ok(None)
}
