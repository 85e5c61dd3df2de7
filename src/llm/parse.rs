//! Parses small things that people and models write loosely: budgets, durations, and JSON inside prose.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::types::Budget;

/// How many brackets are tried as the start of JSON. Each false start costs a pass over the rest of the text.
const MAX_JSON_STARTS: usize = 64;
/// A longer time is cut to a year, so that adding it to a clock cannot overflow.
const MAX_SECONDS: f64 = 365.0 * 86_400.0;

/// The JSON that a model meant: the whole text, or else the longest object or array in it.
pub fn extract_json(text: &str) -> Option<Value> {
    if let Ok(whole) = serde_json::from_str::<Value>(text) {
        return (whole.is_object() || whole.is_array()).then_some(whole);
    }
    let mut rest = text;
    let mut longest = None;
    let mut longest_length = 0;
    for _ in 0..MAX_JSON_STARTS {
        let Some(start) = rest.find(['{', '[']) else { break };
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        match values.next() {
            Some(Ok(value)) => {
                let length = values.byte_offset();
                if length >= longest_length {
                    longest = Some(value);
                    longest_length = length;
                }
                rest = &rest[length..];
            }
            // A piece of a document that was cut short is not the answer.
            Some(Err(error)) if error.is_eof() => break,
            _ => rest = &rest[1..],
        }
    }
    longest
}

/// Parses `5`, `$5`, `200k tokens` or `500 calls`.
pub fn parse_budget(text: &str) -> Result<Budget> {
    read_budget(text)
        .with_context(|| format!("`{text}` is not a budget. Give dollars (`5`), `200k tokens` or `500 calls`"))
}

fn read_budget(text: &str) -> Option<Budget> {
    let text = text.trim().to_lowercase().replace('_', "");
    let Quantity { amount, unit } = Quantity::parse(text.trim_start_matches('$'))?.with_multiplier_applied();
    match unit {
        "" | "$" | "usd" | "dollar" | "dollars" => Some(Budget::Dollars(amount)),
        _ if text.starts_with('$') => None,
        "token" | "tokens" => Some(Budget::Tokens(amount.round() as u64)),
        "call" | "calls" => Some(Budget::Calls(amount.round() as u64)),
        _ => None,
    }
}

/// Parses `30`, `500ms`, `90s`, `5m` or `1h`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    read_duration(text)
        .with_context(|| format!("`{text}` is not a length of time above zero. Give `30`, `500ms`, `90s` or `1h`"))
}

fn read_duration(text: &str) -> Option<Duration> {
    let Quantity { amount, unit } = Quantity::parse(text.trim())?;
    let seconds_per_unit = match unit.to_lowercase().as_str() {
        "ms" => 1e-3,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        _ => return None,
    };
    let seconds = (amount * seconds_per_unit).min(MAX_SECONDS);
    Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero())
}

/// A number, and whatever follows it.
struct Quantity<'a> {
    amount: f64,
    unit: &'a str,
}

impl<'a> Quantity<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let number_end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (number, unit) = text.split_at(number_end);
        let amount: f64 = number.parse().ok()?;
        amount.is_finite().then_some(Self { amount, unit: unit.trim_start() })
    }

    /// Moves a `k` or an `m` from the start of the unit into the amount.
    fn with_multiplier_applied(self) -> Self {
        match self.unit.split_at_checked(1) {
            Some(("k", unit)) => Self { amount: self.amount * 1e3, unit: unit.trim_start() },
            Some(("m", unit)) => Self { amount: self.amount * 1e6, unit: unit.trim_start() },
            _ => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Option<Budget> {
        parse_budget(text).ok()
    }

    fn millis(text: &str) -> Option<u128> {
        parse_duration(text).ok().map(|time| time.as_millis())
    }

    #[test]
    fn json_is_found_in_fences_and_prose() {
        let meant = Some(json!({"a": "}"}));
        assert_eq!(extract_json("```json\n{\"a\": \"}\"}\n```"), meant);
        assert_eq!(extract_json("As [1] says {so}: {\"a\": \"}\"}. Done [2]"), meant);
        assert_eq!(extract_json("{\"all\": [{\"a\": 1}, {\"a\""), None);
        assert_eq!(extract_json("42"), None);
    }

    #[test]
    fn budgets_have_three_units() {
        assert_eq!([read("5"), read("$5")], [Some(Budget::Dollars(5.0)); 2]);
        assert_eq!(read("1.5M tokens"), Some(Budget::Tokens(1_500_000)));
        assert_eq!(read("500calls"), Some(Budget::Calls(500)));
        assert_eq!([read("-1"), read("$5 calls"), read("1,5"), read("5€"), read("")], [None; 5]);
    }

    #[test]
    fn durations_default_to_seconds() {
        assert_eq!(["30", "500ms", "1.5m", "1h"].map(millis), [30_000, 500, 90_000, 3_600_000].map(Some));
        assert_eq!(["0", "-3", "soon", "3 weeks"].map(millis), [None; 4]);
    }
}
