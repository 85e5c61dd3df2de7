//! Small things that people and models write loosely: budgets, durations, JSON inside prose.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::types::Budget;

/// Each false start costs a pass over the rest of the text.
const MAX_STARTS: usize = 64;

/// The JSON that a model meant: the whole text, or else the longest object or array in it.
pub fn json_in(text: &str) -> Option<Value> {
    if let Ok(whole) = serde_json::from_str::<Value>(text) {
        return (whole.is_object() || whole.is_array()).then_some(whole);
    }
    let mut rest = text;
    let mut best: Option<(usize, Value)> = None;
    for _ in 0..MAX_STARTS {
        let Some(start) = rest.find(['{', '[']) else { break };
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let length = match values.next() {
            Some(Ok(value)) => {
                let length = values.byte_offset();
                if best.as_ref().is_none_or(|(longest, _)| length >= *longest) {
                    best = Some((length, value));
                }
                length
            }
            // A piece of a document that was cut short is not the answer.
            Some(Err(error)) if error.is_eof() => break,
            _ => 1,
        };
        rest = &rest[length..];
    }
    best.map(|(_, value)| value)
}

/// `5`, `$5`, `200k tokens`, `500 calls`.
pub fn parse_budget(text: &str) -> Result<Budget> {
    let read = || {
        let lower = text.trim().to_lowercase().replace('_', "");
        let (amount, unit) = number_and_unit(lower.trim_start_matches('$'))?;
        let (amount, unit) = match unit.split_at_checked(1) {
            Some(("k", unit)) => (amount * 1e3, unit.trim_start()),
            Some(("m", unit)) => (amount * 1e6, unit.trim_start()),
            _ => (amount, unit),
        };
        match unit {
            "" | "$" | "usd" | "dollar" | "dollars" => Some(Budget::Dollars(amount)),
            _ if lower.starts_with('$') => None,
            "token" | "tokens" => Some(Budget::Tokens(amount.round() as u64)),
            "call" | "calls" => Some(Budget::Calls(amount.round() as u64)),
            _ => None,
        }
    };
    read().with_context(|| format!("`{text}` is not a budget. Give dollars (`5`), `200k tokens` or `500 calls`"))
}

/// `30`, `500ms`, `90s`, `5m`, `1h`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let read = || {
        let (amount, unit) = number_and_unit(text.trim())?;
        let seconds = amount
            * match unit.to_lowercase().as_str() {
                "ms" => 1e-3,
                "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
                "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
                "h" | "hour" | "hours" => 3600.0,
                _ => return None,
            };
        Duration::try_from_secs_f64(seconds.min(YEAR)).ok().filter(|time| !time.is_zero())
    };
    read().with_context(|| format!("`{text}` is not a length of time above zero. Give `30`, `500ms`, `90s` or `1h`"))
}

fn number_and_unit(text: &str) -> Option<(f64, &str)> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((number.parse().ok().filter(|number: &f64| number.is_finite())?, unit.trim_start()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_is_found_in_fences_and_prose() {
        let meant = Some(json!({"a": "}"}));
        assert_eq!(json_in("```json\n{\"a\": \"}\"}\n```"), meant);
        assert_eq!(json_in("As [1] says {so}: {\"a\": \"}\"}. Done [2]"), meant);
        assert_eq!(json_in("{\"all\": [{\"a\": 1}, {\"a\""), None);
        assert_eq!(json_in("42"), None);
    }

    #[test]
    fn budgets_have_three_units() {
        let read = |text| parse_budget(text).ok();
        assert_eq!([read("5"), read("$5")], [Some(Budget::Dollars(5.0)); 2]);
        assert_eq!(read("1.5M tokens"), Some(Budget::Tokens(1_500_000)));
        assert_eq!(read("500calls"), Some(Budget::Calls(500)));
        assert_eq!([read("-1"), read("$5 calls"), read("1,5"), read("5€"), read("")], [None; 5]);
    }

    #[test]
    fn durations_default_to_seconds() {
        let millis = |text| parse_duration(text).ok().map(|time| time.as_millis());
        assert_eq!(["30", "500ms", "1.5m", "1h"].map(millis), [30_000, 500, 90_000, 3_600_000].map(Some));
        assert_eq!(["0", "-3", "soon", "3 weeks"].map(millis), [None; 4]);
    }
}
