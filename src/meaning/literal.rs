//! The checks that need no model.

use anyhow::{Context, Result, bail};
use regex::Regex;

use super::figures::{asserts, figure, is_asserted, mentions};
use super::outcome::Match;
use super::value::{Figure, ROUNDING_ERROR};
use crate::text::{one_line, truncate};
use crate::types::Tolerance;

/// How much of a text a message quotes.
const MAX_QUOTE_CHARS: usize = 80;

pub fn equals(reference: &str, reply: &str) -> Match {
    if normalise(reference) == normalise(reply) {
        Match::certain(true, "the reply is the reference")
    } else {
        Match::certain(false, "the reply is not the reference")
    }
}

/// `text` without what a person would not count as a difference.
fn normalise(text: &str) -> String {
    let plain = one_line(text).to_lowercase().replace(['‘', '’'], "'").replace(['“', '”'], "\"");
    plain.trim_end_matches(['.', '!']).to_owned()
}

pub fn contains(reference: &str, reply: &str) -> Result<Match> {
    let wanted = wanted_text(reference)?;
    let found = normalise(reply).contains(&wanted);
    let verb = if found { "contains" } else { "does not contain" };
    Ok(Match::certain(found, format!("the reply {verb} \"{}\"", truncate(reference.trim(), MAX_QUOTE_CHARS))))
}

pub fn wanted_text(reference: &str) -> Result<String> {
    let wanted = normalise(reference);
    if wanted.is_empty() {
        bail!("the reference is empty, and every reply contains that: give the text to look for");
    }
    Ok(wanted)
}

pub fn regex(source: &str, reply: &str) -> Result<Match> {
    let Some(found) = compile(source)?.find(reply) else {
        return Ok(Match::certain(
            false,
            format!("nothing in the reply matches `{}`", truncate(source, MAX_QUOTE_CHARS)),
        ));
    };
    Ok(Match::certain(true, format!("\"{}\" matches the pattern", truncate(found.as_str(), MAX_QUOTE_CHARS))))
}

pub fn compile(source: &str) -> Result<Regex> {
    if source.is_empty() {
        bail!("the pattern is empty, and every reply matches that: give a regular expression");
    }
    Regex::new(source).with_context(|| format!("`{}` is not a regular expression", truncate(source, MAX_QUOTE_CHARS)))
}

/// Accepts a reply that asserts, for each number of the reference, one that is near enough.
pub fn number(tolerance: Tolerance, reference: &str, reply: &str) -> Result<Match> {
    let given = asserted_numbers(reply);
    let mut reasons = Vec::new();
    for wanted in wanted_numbers(reference)? {
        let mut candidates = given.clone();
        // This also finds "41 000", which otherwise reads as two numbers.
        if asserts(reply, &Figure::Number(wanted)) {
            candidates.push(wanted);
        }
        let Some(nearest) = candidates.into_iter().min_by(|a, b| (a - wanted).abs().total_cmp(&(b - wanted).abs()))
        else {
            return Ok(Match::certain(false, format!("the reply does not give {wanted}, or any number")));
        };
        let allowed = tolerance.around(wanted);
        // In binary fractions, 1.1 - 1.0 is a little over 0.1.
        let is_within = (nearest - wanted).abs() <= allowed + ROUNDING_ERROR * wanted.abs().max(allowed);
        if !is_within {
            return Ok(Match::certain(false, format!("{nearest} is not within {allowed} of {wanted}")));
        }
        reasons.push(format!("{nearest} is within {allowed} of {wanted}"));
    }
    Ok(Match::certain(true, reasons.join(", and ")))
}

pub fn wanted_numbers(reference: &str) -> Result<Vec<f64>> {
    let mut wanted = Vec::new();
    for mention in mentions(reference) {
        if let Figure::Number(number) = mention.figure {
            wanted.push(number);
        }
    }
    if wanted.is_empty() {
        let quote = truncate(reference, MAX_QUOTE_CHARS);
        bail!("the check is `number`, but \"{quote}\" holds none: give a number, or another check");
    }
    Ok(wanted)
}

fn asserted_numbers(text: &str) -> Vec<f64> {
    let mut numbers = Vec::new();
    for mention in mentions(text) {
        if let Figure::Number(number) = mention.figure
            && is_asserted(text, &mention.span)
        {
            numbers.push(number);
        }
    }
    numbers
}

/// The outcome of a check that would ask a model, where there is no need to: the reply is the reference or is empty,
/// or the reference is a bare figure.
pub fn decide_without_model(reference: &str, reply: &str) -> Option<Match> {
    let equality = equals(reference, reply);
    if equality.accepted {
        return Some(equality);
    }
    if reply.trim().is_empty() {
        return Some(Match::certain(false, "the reply is empty"));
    }
    let is_given = asserts(reply, &figure(reference)?);
    let verb = if is_given { "gives" } else { "does not give" };
    Some(Match::certain(is_given, format!("the reply {verb} {}", reference.trim())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepted(reference: &str, reply: &str) -> bool {
        decide_without_model(reference, reply).unwrap().accepted
    }

    #[test]
    fn a_bare_figure_is_decided_by_value() {
        assert!(accepted("41000", "She earns 41,000 a year.") && accepted("2026-03-02", "On 2 March 2026."));
        assert!(accepted("14", "It is 14, not 21.") && accepted("3", "You cannot borrow more than 3."));
        assert!(!accepted("14", "It is 21, not 14.") && !accepted("14", "14 or 21") && !accepted("14", "140"));
        assert_eq!(decide_without_model("London", "It is London."), None);
    }
}
