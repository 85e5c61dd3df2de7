//! Ordered values as whole numbers of their smallest step, so that one bisection serves them all.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};
use serde_json::Value;

const SECONDS_PER_MINUTE: i64 = 60;
const SECONDS_PER_DAY: i64 = 86_400;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
/// Positions stay below this, so that the search can multiply them without overflow.
const MAX_POSITION: f64 = 1e15;

pub const DATE_LENGTH: usize = "2024-05-15".len();
/// Where the time starts in a date and time, which have one character between them.
const TIME_START: usize = DATE_LENGTH + 1;
const SHORT_TIME_LENGTH: usize = "10:00".len();
const LONG_TIME_LENGTH: usize = "10:00:00".len();

/// A way to number ordered values. A value's number is its *position*, and neighbouring values differ by 1.
#[derive(Debug, Clone, PartialEq)]
pub enum Scale {
    Whole,
    /// Numbers with two decimal places.
    Cents,
    /// A date, a time of day or both, as text in a `strftime` format.
    Clock {
        format: String,
        seconds_per_step: i64,
    },
}

impl Scale {
    /// The scale that a value is written on, if it is ordered.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) if number.is_f64() => Some(Self::Cents),
            Value::Number(_) => Some(Self::Whole),
            Value::String(text) if seconds(text).is_some() => Self::of_clock_text(text),
            _ => None,
        }
    }

    fn of_clock_text(text: &str) -> Option<Self> {
        if text.len() == DATE_LENGTH {
            return Some(Self::Clock { format: "%F".into(), seconds_per_step: SECONDS_PER_DAY });
        }
        let mut format = String::new();
        let mut time = text;
        if let Some(separator) = text.get(DATE_LENGTH..TIME_START) {
            format = format!("%F{separator}");
            time = text.get(TIME_START..)?;
        }
        let length = time_length(time);
        let has_seconds = length == LONG_TIME_LENGTH;
        format.push_str(if has_seconds { "%T" } else { "%R" });
        // What follows the time, such as a fraction or a zone, is kept as it is written.
        format.push_str(&time.get(length..)?.replace('%', "%%"));
        Some(Self::Clock { format, seconds_per_step: if has_seconds { 1 } else { SECONDS_PER_MINUTE } })
    }

    pub fn position(&self, value: &Value) -> Option<i64> {
        let position = match self {
            Self::Whole => value.as_f64()?.floor(),
            Self::Cents => (value.as_f64()? * 100.0).round(),
            Self::Clock { seconds_per_step, .. } => seconds(value.as_str()?)?.div_euclid(*seconds_per_step) as f64,
        };
        (position.abs() < MAX_POSITION).then_some(position as i64)
    }

    /// The value at a position. None if the position is off the scale, as a time of day past midnight is.
    pub fn value(&self, position: i64) -> Option<Value> {
        match self {
            Self::Whole => Some(position.into()),
            Self::Cents => Some((position as f64 / 100.0).into()),
            Self::Clock { format, seconds_per_step } => {
                let is_time_of_day = self.steps_per_day().is_none();
                if is_time_of_day && !(0..SECONDS_PER_DAY / seconds_per_step).contains(&position) {
                    return None;
                }
                let since_epoch = SignedDuration::from_secs(position.checked_mul(*seconds_per_step)?);
                let moment = EPOCH.checked_add(since_epoch).ok()?;
                Some(jiff::fmt::strtime::format(format, moment).ok()?.into())
            }
        }
    }

    /// None unless the scale holds dates.
    pub fn steps_per_day(&self) -> Option<i64> {
        match self {
            Self::Clock { format, seconds_per_step } if format.starts_with("%F") => {
                Some(SECONDS_PER_DAY / seconds_per_step)
            }
            _ => None,
        }
    }
}

/// The length of the time of day that `text` starts with, which depends on whether it has seconds.
fn time_length(text: &str) -> usize {
    if text.get(SHORT_TIME_LENGTH..=SHORT_TIME_LENGTH) == Some(":") { LONG_TIME_LENGTH } else { SHORT_TIME_LENGTH }
}

/// The seconds since 1970, or since midnight for a time alone. A zone is ignored.
fn seconds(text: &str) -> Option<i64> {
    let starts_with_hour = text.get(2..3)? == ":";
    let starts_with_year = text.get(4..5)? == "-";
    let moment: DateTime = if starts_with_hour && matches!(text.len(), SHORT_TIME_LENGTH | LONG_TIME_LENGTH) {
        EPOCH.date().to_datetime(text.parse::<Time>().ok()?)
    } else if starts_with_year && text.len() == DATE_LENGTH {
        text.parse::<Date>().ok()?.into()
    } else if starts_with_year {
        let end = TIME_START + time_length(text.get(TIME_START..)?);
        text.get(..end)?.parse().ok()?
    } else {
        return None;
    };
    Some(moment.duration_since(EPOCH).as_secs())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_step_up_keeps_the_way_that_a_value_is_written() {
        for (value, next) in [
            (json!(14), json!(15)),
            (json!(4.99), json!(5.0)),
            (json!("2024-02-28"), json!("2024-02-29")),
            (json!("2024-05-15T23:59:59"), json!("2024-05-16T00:00:00")),
            (json!("2024-05-15 10:00"), json!("2024-05-15 10:01")),
            (json!("2024-05-15T10:00:00.000Z"), json!("2024-05-15T10:00:01.000Z")),
            (json!("09:59"), json!("10:00")),
        ] {
            let scale = Scale::of(&value).unwrap();
            assert_eq!(scale.value(scale.position(&value).unwrap() + 1), Some(next));
        }
        for unordered in [json!("open"), json!("2024-13-01"), json!("ab:cd"), json!("éé-éé-ééééééééé"), json!(null)]
        {
            assert_eq!(Scale::of(&unordered), None);
        }
    }
}
