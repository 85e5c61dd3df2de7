//! Says where a replay drifts from its recording, and where a benchmark passed what we fail.

use serde_json::Value;

use crate::grade::{Findings, Grading};
use crate::kinds::audit::check::RecordCheck;
use crate::text::clip;
use crate::types::{Fold, Remark, Score, answered_calls, same_value};

async fn grade(check: &RecordCheck, grading: Grading<'_>, findings: &mut Findings) -> anyhow::Result<()> {
    let (played, verdict) = (grading.played, &mut findings.verdict);
    let mut same = 0;
    for (at, ours) in &played.replayed {
        let recorded = &played.messages[*at];
        let Some(text) = difference(&read(&recorded.text), &read(ours), "") else {
            same += 1;
            continue;
        };
        let made = answered_calls(&played.messages)
            .find(|made| made.result.is_some_and(|result| std::ptr::eq(result, recorded)));
        let topic =
            format!("The replay of {} differs from the recording", made.map_or("a call", |made| &made.call.tool));
        verdict.remarks.push(Remark { topic, at: Some(*at), text });
    }
    for (metric, calls) in [("calls_replayed", played.replayed.len()), ("calls_same", same)] {
        verdict.scores.push(Score { fold: Fold::Sum, ..Score::new(metric, calls as f64) });
    }
    if check.rewarded == Some(true) && !verdict.violations.is_empty() {
        let text = verdict.causes().join(", ");
        verdict.remarks.push(Remark {
            topic: "Passed by the benchmark's reward, failed here".to_owned(),
            at: None,
            text,
        });
    }
    Ok(())
}

fn read(result: &str) -> Value {
    serde_json::from_str(result).unwrap_or_else(|_| result.trim().into())
}

/// The first place where two results differ by value.
fn difference(recorded: &Value, ours: &Value, path: &str) -> Option<String> {
    if same_value(recorded, ours) {
        return None;
    }
    let inside = match (recorded, ours) {
        (Value::Object(a), Value::Object(b)) => {
            a.keys().chain(b.keys()).find_map(|key| difference(&recorded[key], &ours[key], &format!("{path}.{key}")))
        }
        (Value::Array(a), Value::Array(b)) => {
            (0..a.len().max(b.len())).find_map(|i| difference(&recorded[i], &ours[i], &format!("{path}[{i}]")))
        }
        _ => None,
    };
    let show =
        |value: &Value| if value.is_null() { "nothing".to_owned() } else { clip(&value.to_string(), 100).into_owned() };
    let place = if path.is_empty() { String::new() } else { format!("at {path}, ") };
    inside.or_else(|| Some(format!("{place}recorded {}, replayed {}", show(recorded), show(ours))))
}

pub struct RecordGrader(RecordCheck);

impl crate::grade::FromCheck for RecordGrader {
    type Check = RecordCheck;

    fn from_check(check: RecordCheck) -> Self {
        Self(check)
    }
}

#[async_trait::async_trait]
impl crate::grade::Grader for RecordGrader {
    async fn grade(&self, grading: Grading<'_>, findings: &mut Findings) -> anyhow::Result<()> {
        grade(&self.0, grading, findings).await
    }
}
