//! Spans: how many tokens lie between a fact and the turn that needs it. Reads one, and applies one to an event.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::filler;
use crate::types::{Case, PlanStep, seeded_rng};

const MAX_SPAN: usize = 10_000_000;

/// Reads a span written as `8000`, `8_000`, `8k` or `1m`.
pub fn parse_span(text: &str) -> Result<usize> {
    parse_token_count(text)
        .filter(|span| *span <= MAX_SPAN)
        .context("give a number of tokens up to 10m, as in 8000 or 8k. A comma parts two spans")
}

fn parse_token_count(text: &str) -> Option<usize> {
    let text = text.trim().to_lowercase().replace('_', "");
    let (digits, scale) = if let Some(digits) = text.strip_suffix('k') {
        (digits, 1000)
    } else if let Some(digits) = text.strip_suffix('m') {
        (digits, 1_000_000)
    } else {
        (text.as_str(), 1)
    };
    // A leading zero is refused, since `8,000` would otherwise be read as the spans 8 and 0.
    if digits.len() > 1 && digits.starts_with('0') {
        return None;
    }
    digits.parse::<usize>().ok()?.checked_mul(scale)
}

/// An event once for each span, with that much filler between the user's details and their first request.
pub fn at_each_span(event: Case, spans: &[usize]) -> Vec<Case> {
    if spans.is_empty() {
        return vec![event];
    }
    let distinct_spans: BTreeSet<usize> = spans.iter().copied().collect();
    distinct_spans.into_iter().map(|span| with_filler(&event, span)).collect()
}

fn with_filler(event: &Case, span: usize) -> Case {
    let mut rng = seeded_rng(0, &event.meta.id);
    let mut filler_steps = Vec::new();
    let mut filled = 0;
    while filled < span {
        let message = filler::message(span - filled, span, &mut rng);
        filled += filler::estimate_tokens(&message);
        filler_steps.push(PlanStep::Say(message));
    }

    let mut case = event.clone();
    case.plan.steps.splice(..0, filler_steps);
    if span > 0 {
        case.meta.id += &format!("-s{span}");
    }
    case.meta.tags.insert("span".to_owned(), span.to_string());
    case
}
