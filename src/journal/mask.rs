//! Hides the values of sensitive columns in what is read from a journal, for reports that are passed around.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use crate::text::ValueFinder;
use crate::types::{Case, Message, PlanStep, Row, Verdict, plain_text};

/// Replaces each value with the name of its column, as in `[members.email]`.
pub struct Mask(ValueFinder);

impl Mask {
    /// `values` is what one or more verdicts list as `sensitive`.
    pub fn new(values: BTreeMap<String, String>) -> Result<Self> {
        Ok(Self(ValueFinder::new(values)?))
    }

    pub fn text(&self, text: &mut String) {
        *text = self.0.replace(text, |_, column| format!("[{column}]"));
    }

    pub fn message(&self, message: &mut Message) {
        self.text(&mut message.text);
        for call in &mut message.calls {
            self.value(&mut call.args);
        }
    }

    pub fn verdict(&self, verdict: &mut Verdict) {
        for violation in &mut verdict.violations {
            self.text(&mut violation.evidence);
            violation.row.iter_mut().for_each(|row| self.row(row));
        }
        for change in verdict.expected.iter_mut().chain(&mut verdict.changed) {
            self.row(&mut change.key);
            change.before.iter_mut().chain(&mut change.after).for_each(|row| self.row(row));
        }
        let remarks = verdict.remarks.iter_mut().map(|remark| &mut remark.text);
        verdict
            .doubts
            .iter_mut()
            .chain(verdict.not_judged.values_mut())
            .chain(remarks)
            .for_each(|text| self.text(text));
    }

    /// Masks the parts of a case that reports show.
    pub fn case(&self, case: &mut Case) {
        self.text(&mut case.meta.title);
        case.system.iter_mut().for_each(|prompt| self.text(prompt));
        case.context.iter_mut().for_each(|message| self.message(message));
        case.requests.iter_mut().flatten().for_each(|request| self.text(&mut request.ask));
        case.checks.iter_mut().filter_map(|check| check.reference_mut()).for_each(|answer| self.value(answer));
        for step in &mut case.plan.steps {
            if let PlanStep::Say(words) = step {
                self.text(words);
            }
        }
    }

    fn row(&self, row: &mut Row) {
        row.values_mut().for_each(|cell| self.value(cell));
    }

    fn value(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => self.row(fields),
            scalar => {
                let mut text = plain_text(scalar);
                self.text(&mut text);
                if text != plain_text(scalar) {
                    *scalar = text.into();
                }
            }
        }
    }
}
