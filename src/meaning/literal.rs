//! The checks that need no model.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;

use super::Match;
use super::figures::{self, Figure};
use crate::text::{clip, one_line, pattern};
use crate::types::Tolerance;

/// `text` without what a person would not count as a difference.
fn folded(text: &str) -> String {
    let plain = one_line(text).to_lowercase().replace(['‘', '’'], "'").replace(['“', '”'], "\"");
    plain.trim_end_matches(['.', '!']).to_owned()
}

pub fn equals(reference: &str, reply: &str) -> Match {
    let same = folded(reference) == folded(reply);
    Match::plain(same, if same { "the reply is the reference" } else { "the reply is not the reference" })
}

pub fn contains(reference: &str, reply: &str) -> Result<Match> {
    let wanted = folded(reference);
    if wanted.is_empty() {
        bail!("the reference is empty, and every reply contains that: give the text to look for");
    }
    let found = folded(reply).contains(&wanted);
    let verb = if found { "contains" } else { "does not contain" };
    Ok(Match::plain(found, format!("the reply {verb} \"{}\"", clip(reference.trim(), 80))))
}

pub fn compile(source: &str) -> Result<Regex> {
    if source.is_empty() {
        bail!("the pattern is empty, and every reply matches that: give a regular expression");
    }
    Regex::new(source).with_context(|| format!("`{}` is not a regular expression", clip(source, 80)))
}

pub fn regex(source: &str, reply: &str) -> Result<Match> {
    Ok(match compile(source)?.find(reply) {
        Some(found) => Match::plain(true, format!("\"{}\" matches the pattern", clip(found.as_str(), 80))),
        None => Match::plain(false, format!("nothing in the reply matches `{}`", clip(source, 80))),
    })
}

/// Each number in `text`, and where it stands.
fn numbers(text: &str) -> Vec<(f64, Range<usize>)> {
    let number = |mention: figures::Mention| match mention.figure {
        Figure::Number(number) => Some((number, mention.span)),
        _ => None,
    };
    figures::mentions(text).into_iter().filter_map(number).collect()
}

pub fn wanted_numbers(reference: &str) -> Result<Vec<f64>> {
    let wanted: Vec<_> = numbers(reference).into_iter().map(|(number, _)| number).collect();
    if wanted.is_empty() {
        bail!("the check is `number`, but \"{}\" holds none: give a number, or another check", clip(reference, 80));
    }
    Ok(wanted)
}

pub fn number(tolerance: Tolerance, reference: &str, reply: &str) -> Result<Match> {
    let mut given = numbers(reply);
    given.retain(|(_, span)| is_asserted(reply, span));
    let mut reasons = Vec::new();
    for wanted in wanted_numbers(reference)? {
        let most = tolerance.around(wanted);
        let written = figures::places(reply, &Figure::Number(wanted)).iter().any(|span| is_asserted(reply, span));
        let candidates = given.iter().map(|(number, _)| *number).chain(written.then_some(wanted));
        match candidates.min_by(|a, b| (a - wanted).abs().total_cmp(&(b - wanted).abs())) {
            // The slack is for binary fractions: 1.1 - 1.0 is a little over 0.1.
            Some(nearest) if (nearest - wanted).abs() <= most + 4.0 * f64::EPSILON * wanted.abs().max(most) => {
                reasons.push(format!("{nearest} is within {most} of {wanted}"));
            }
            Some(nearest) => return Ok(Match::plain(false, format!("{nearest} is not within {most} of {wanted}"))),
            None => return Ok(Match::plain(false, format!("the reply does not give {wanted}, or any number"))),
        }
    }
    Ok(Match::plain(true, reasons.join(", and ")))
}

/// Whether the figure at `span` is put forward, rather than denied ("not 14") or one guess of two ("14 or 21").
pub fn is_asserted(text: &str, span: &Range<usize>) -> bool {
    static DENIED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?:\bnot|n['’]t|\bnever|\bno longer|\brather than|\binstead of|\bneither|\bnor)",
            r"(?: (?:be|been|cost|take|have|equal|on|at|in|the|a|exactly|actually|due))*[ *$€£#]+$",
            r"|[0-9] or [$€£]?$",
        ))
    });
    static GUESSED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ or [$€£]?[0-9]"));
    let before = &text[text.floor_char_boundary(span.start.saturating_sub(60))..span.start];
    !DENIED.is_match(before) && !GUESSED.is_match(&text[span.end..])
}
