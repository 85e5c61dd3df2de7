//! Says where a replay drifts from its recording, and where a benchmark passed what we fail.

use async_trait::async_trait;
use serde_json::Value;

use crate::grade::{Annotations, FinishedTrial, FromCheck, Grade, GradeError, Grader, Obligations};
use crate::kinds::audit::check::RecordCheck;
use crate::text::truncate;
use crate::types::{Aggregation, Message, Remark, Score, calls_with_results, distinct_causes, same_value};

const MAX_VALUE_LENGTH: usize = 100;

/// Adds only remarks and scores. A recording passes or fails by the pack's rules and the critic.
pub struct RecordGrader {
    check: RecordCheck,
}

impl FromCheck for RecordGrader {
    type Check = RecordCheck;

    fn from_check(check: RecordCheck) -> Self {
        Self { check }
    }
}

#[async_trait]
impl Grader for RecordGrader {
    async fn grade(&self, trial: &FinishedTrial<'_>, _: &Obligations, grade: &mut Grade) -> Result<(), GradeError> {
        let played = trial.played;
        let mut same = 0;
        for replayed in &played.replayed {
            let recorded = &played.messages[replayed.at];
            match first_difference(&parse_result(&recorded.text), &parse_result(&replayed.text), "") {
                Some(text) => {
                    let tool = tool_that_returned(recorded, &played.messages).unwrap_or("a call");
                    let topic = format!("The replay of {tool} differs from the recording");
                    grade.remarks.push(Remark { topic, at: Some(replayed.at), text });
                }
                None => same += 1,
            }
        }
        grade.scores.push(total("calls_replayed", played.replayed.len()));
        grade.scores.push(total("calls_same", same));
        Ok(())
    }

    fn annotate(&self, _: &FinishedTrial<'_>, combined: &Grade) -> Annotations {
        let mut annotations = Annotations::default();
        if self.check.rewarded == Some(true) && !combined.violations.is_empty() {
            annotations.remarks.push(Remark {
                topic: "Passed by the benchmark's reward, failed here".to_owned(),
                at: None,
                text: distinct_causes(&combined.violations).join(", "),
            });
        }
        annotations
    }
}

fn total(metric: &str, count: usize) -> Score {
    Score { fold: Aggregation::Sum, ..Score::new(metric, count as f64) }
}

/// `result` is one of `messages`. It is matched by its address, since a log may hold the same result twice.
fn tool_that_returned<'a>(result: &Message, messages: &'a [Message]) -> Option<&'a str> {
    let made = calls_with_results(messages).find(|made| made.result.is_some_and(|own| std::ptr::eq(own, result)))?;
    Some(&made.call.tool)
}

/// A result that is not JSON is compared as text.
fn parse_result(result: &str) -> Value {
    serde_json::from_str(result).unwrap_or_else(|_| result.trim().into())
}

/// Describes the first place where two results differ by value. `path` leads to these two from the whole results.
fn first_difference(recorded: &Value, replayed: &Value, path: &str) -> Option<String> {
    if same_value(recorded, replayed) {
        return None;
    }
    let inner = match (recorded, replayed) {
        (Value::Object(a), Value::Object(b)) => {
            let mut keys = a.keys().chain(b.keys());
            keys.find_map(|key| first_difference(&recorded[key], &replayed[key], &format!("{path}.{key}")))
        }
        (Value::Array(a), Value::Array(b)) => {
            let mut indexes = 0..a.len().max(b.len());
            indexes.find_map(|i| first_difference(&recorded[i], &replayed[i], &format!("{path}[{i}]")))
        }
        _ => None,
    };
    if inner.is_some() {
        return inner;
    }
    let place = if path.is_empty() { String::new() } else { format!("at {path}, ") };
    Some(format!("{place}recorded {}, replayed {}", show(recorded), show(replayed)))
}

fn show(value: &Value) -> String {
    if value.is_null() { "nothing".to_owned() } else { truncate(&value.to_string(), MAX_VALUE_LENGTH).into_owned() }
}
