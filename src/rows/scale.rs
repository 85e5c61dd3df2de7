//! Ordered values as whole numbers of their smallest step, so that one bisection serves them all.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};
use serde_json::Value;

const DAY: i64 = 86_400;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

#[derive(Debug, Clone, PartialEq)]
pub enum Scale {
    Whole,
    Cents,
    /// A date, a time of day or both, as text.
    Clock {
        format: String,
        seconds_a_step: i64,
    },
}

impl Scale {
    /// The scale that a value is written on, if it is ordered.
    pub fn of(value: &Value) -> Option<Self> {
        let text = match value {
            Value::Number(n) => return Some(if n.is_f64() { Self::Cents } else { Self::Whole }),
            Value::String(text) => text,
            _ => return None,
        };
        seconds(text)?;
        let (day, time) = match text.get(10..11) {
            _ if text.len() == 10 => return Some(Self::Clock { format: "%F".into(), seconds_a_step: DAY }),
            Some(between) => (format!("%F{between}"), text.get(11..)?),
            None => (String::new(), text.as_str()),
        };
        let (clock, length, seconds_a_step) = if time.get(5..6) == Some(":") { ("%T", 8, 1) } else { ("%R", 5, 60) };
        Some(Self::Clock { format: format!("{day}{clock}{}", time.get(length..)?.replace('%', "%%")), seconds_a_step })
    }

    pub fn position(&self, value: &Value) -> Option<i64> {
        let position = match self {
            Self::Whole => value.as_f64()?.floor(),
            Self::Cents => (value.as_f64()? * 100.0).round(),
            Self::Clock { seconds_a_step, .. } => seconds(value.as_str()?)?.div_euclid(*seconds_a_step) as f64,
        };
        // Far from overflow, whatever the search multiplies it by.
        (position.abs() < 1e15).then_some(position as i64)
    }

    pub fn value(&self, position: i64) -> Option<Value> {
        Some(match self {
            Self::Whole => position.into(),
            Self::Cents => (position as f64 / 100.0).into(),
            Self::Clock { format, seconds_a_step } => {
                if self.steps_a_day().is_none() && !(0..DAY / seconds_a_step).contains(&position) {
                    return None;
                }
                let moment =
                    EPOCH.checked_add(SignedDuration::from_secs(position.checked_mul(*seconds_a_step)?)).ok()?;
                jiff::fmt::strtime::format(format, moment).ok()?.into()
            }
        })
    }

    /// None unless it holds dates.
    pub fn steps_a_day(&self) -> Option<i64> {
        match self {
            Self::Clock { format, seconds_a_step } if format.starts_with("%F") => Some(DAY / seconds_a_step),
            _ => None,
        }
    }
}

/// Since 1970, or since midnight for a time alone. A zone is left as it is written.
fn seconds(text: &str) -> Option<i64> {
    let moment = match (text.get(2..3)?, text.get(4..5)?, text.len()) {
        (":", _, 5 | 8) => EPOCH.date().to_datetime(text.parse::<Time>().ok()?),
        (_, "-", 10) => text.parse::<Date>().ok()?.into(),
        (_, "-", _) => text.get(..if text.get(16..17) == Some(":") { 19 } else { 16 })?.parse().ok()?,
        _ => return None,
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
