//! Moves the dates in a text, and keeps the way in which they are written.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::SignedDuration;
use jiff::civil::{Date, Time};
use regex::{Captures, Regex};

use super::static_regex;

/// How the months' English names start.
pub const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// A date, and perhaps a time. Years outside this range stand for "always" and "never", and are left alone.
static DATE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?-u)\b((?:19|2[0-8])\d\d-\d\d-\d\d)(?:([T ])(\d\d:\d\d(:\d\d)?)|\b)"));

/// Moves each date that stands alone by `days`, and each date with a time by `timestamps`.
pub fn move_dates(text: &str, days: i64, timestamps: SignedDuration) -> Cow<'_, str> {
    DATE.replace_all(text, |found: &Captures| moved(found, days, timestamps).unwrap_or_else(|| found[0].to_owned()))
}

pub fn whole_days(days: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * days)
}

fn moved(found: &Captures, days: i64, timestamps: SignedDuration) -> Option<String> {
    let date: Date = found[1].parse().ok()?;
    let Some(time) = found.get(3) else { return Some(date.checked_add(whole_days(days)).ok()?.to_string()) };
    let moment = date.to_datetime(time.as_str().parse::<Time>().ok()?).checked_add(timestamps).ok()?;
    let format = format!("%F{}{}", &found[2], if found.get(4).is_some() { "%T" } else { "%R" });
    Some(moment.strftime(&format).to_string())
}

pub fn without_dates(text: &str) -> Cow<'_, str> {
    DATE.replace_all(text, "")
}

#[cfg(test)]
#[test]
fn only_dates_move() {
    let text = r#"["2024-02-28","2024-12-31T23:30:00.5+02:00"] 2024-02-28 09:15, 9999-12-31 2024-13-01 12024-02-28"#;
    let moved = r#"["2024-03-01","2025-01-01T00:30:00.5+02:00"] 2024-02-28 10:15, 9999-12-31 2024-13-01 12024-02-28"#;
    assert_eq!(move_dates(text, 2, SignedDuration::from_hours(1)), moved);
}
