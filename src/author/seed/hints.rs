//! Reads a CHECK that a row failed, for values that might pass it.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rusqlite::{Connection, params_from_iter};
use serde_json::{Value, json};

use super::patterns::{MAX_REPEATS, glob_example, like_example, regex_example};
use super::values::DATE_LENGTH;
use crate::author::constraints::{text_after_operator, until_closed};
use crate::data::quote;
use crate::types::{SeededRng, plain_text};
use crate::world::Table;
use crate::world::sql::{constants, from_sql, to_sql};

const COMPARISONS: [&str; 4] = ["=", "<", ">", "BETWEEN"];
/// The keywords at which an operand of a comparison ends.
const OPERAND_ENDS: [&str; 5] = [" AND ", " OR ", " THEN ", " ELSE ", " END"];
/// How far from a bound a value is tried, in units or in days.
const MAX_STEP: i64 = 9;
/// How many times a text of the right length is listed among the candidates.
const LENGTH_WEIGHT: usize = 3;

/// A CHECK that a row failed, and the column that is to change.
pub struct FailedCheck<'a> {
    pub db: &'a Connection,
    pub table: &'a Table,
    pub expression: &'a str,
    pub row: &'a [Value],
    /// An index into the table's columns.
    pub column: usize,
}

impl FailedCheck<'_> {
    /// One of the values that the CHECK hints at. A candidate that is listed twice is twice as likely.
    pub fn suggest(&self, rng: &mut SeededRng) -> Option<Value> {
        let mut candidates = self.values_near_bounds(rng);
        candidates.extend(self.pattern_examples(rng));
        match &self.row[self.column] {
            Value::Number(current) => candidates.extend(self.number_candidates(current.is_f64(), rng)),
            Value::String(current) => candidates.extend(self.text_candidates(current, rng)),
            _ => {}
        }
        if self.expression.to_uppercase().contains("NULL") {
            candidates.push(Value::Null);
        }
        candidates.retain(|candidate| self.fits_column(candidate));
        candidates.choose(rng).cloned()
    }

    /// What follows `operator` wherever it is applied to the column.
    fn text_after(&self, operator: &str) -> Vec<&str> {
        text_after_operator(self.expression, &self.table.columns[self.column].name, operator)
    }

    fn numbers(&self) -> Vec<f64> {
        constants(self.expression).filter_map(|constant| constant.as_f64()).collect()
    }

    /// Each value that the column is compared with, and values a little to either side of it.
    fn values_near_bounds(&self, rng: &mut SeededRng) -> Vec<Value> {
        let mut candidates = Vec::new();
        for operator in COMPARISONS {
            for rest in self.text_after(operator) {
                let Some(bound) = self.evaluate(first_operand(rest)) else { continue };
                let step = rng.random_range(1..=MAX_STEP);
                let near = [shifted(&bound, step), shifted(&bound, -step)];
                candidates.push(bound.clone());
                candidates.push(bound);
                candidates.extend(near.into_iter().flatten());
            }
        }
        candidates
    }

    /// The value of an expression on the row, since a bound may be another column.
    fn evaluate(&self, expression: &str) -> Option<Value> {
        let columns: Vec<_> = self.table.columns.iter().map(|column| format!("? AS {}", quote(&column.name))).collect();
        let sql = format!("SELECT {expression} FROM (SELECT {})", columns.join(", "));
        let mut select = self.db.prepare_cached(&sql).ok()?;
        select.query_row(params_from_iter(self.row.iter().map(to_sql)), |found| found.get_ref(0).map(from_sql)).ok()
    }

    fn pattern_examples(&self, rng: &mut SeededRng) -> Vec<Value> {
        let mut examples = Vec::new();
        for pattern in self.patterns_after("GLOB") {
            examples.push(glob_example(&pattern, rng).into());
        }
        for pattern in self.patterns_after("LIKE") {
            examples.push(like_example(&pattern, rng).into());
        }
        for pattern in self.patterns_after("REGEXP") {
            examples.push(regex_example(&pattern, rng).into());
        }
        examples
    }

    fn patterns_after(&self, operator: &str) -> Vec<String> {
        let patterns = self.text_after(operator).into_iter().filter_map(|rest| constants(rest).next());
        patterns.map(|pattern| plain_text(&pattern)).collect()
    }

    /// A value between two of the CHECK's numbers, its negative, and a multiple of one of them.
    fn number_candidates(&self, is_fraction: bool, rng: &mut SeededRng) -> [Value; 4] {
        let numbers = self.numbers();
        let low = numbers.choose(rng).copied().unwrap_or(0.0);
        let high = numbers.choose(rng).copied().unwrap_or(9.0);
        let percent = f64::from(rng.random_range(0..=100_u32));
        let between = low + (high - low) * percent / 100.0;
        let multiple = high * f64::from(rng.random_range(1..=9_u32));
        [between, between, -between, multiple].map(|number| rounded(number, is_fraction))
    }

    /// The text in another case, the CHECK's own texts, and text of a length or of JSON if it speaks of those.
    fn text_candidates(&self, current: &str, rng: &mut SeededRng) -> Vec<Value> {
        let mut candidates = vec![current.to_uppercase().into(), current.to_lowercase().into()];
        candidates.extend(constants(self.expression).filter(Value::is_string));
        let expression = self.expression.to_lowercase();
        if let Some(&length) = self.numbers().choose(rng)
            && expression.contains("length")
        {
            candidates.extend(vec![Value::from(text_of_length(length as usize, rng)); LENGTH_WEIGHT]);
        }
        if expression.contains("json") {
            let empty_json = ["{}", "[]"].choose(rng);
            candidates.push(json!(empty_json));
        }
        candidates
    }

    fn fits_column(&self, candidate: &Value) -> bool {
        let column = &self.table.columns[self.column];
        match candidate {
            Value::Null => !column.not_null && !self.table.key.contains(&self.column),
            // SQLite would store text in a number's column, and then find it greater than any limit.
            Value::String(_) => !self.row[self.column].is_number(),
            Value::Number(number) => !(number.is_f64() && column.kind.contains("INT")),
            _ => true,
        }
    }
}

/// The start of `sql`, up to the end of one operand of a comparison.
fn first_operand(sql: &str) -> &str {
    let sql = until_closed(sql);
    let upper = sql.to_ascii_uppercase().replace('\n', " ");
    let end = OPERAND_ENDS.iter().filter_map(|keyword| upper.find(keyword)).min();
    &sql[..end.unwrap_or(sql.len())]
}

/// A number with `step` added, or a date that many days later. None for any other value.
fn shifted(bound: &Value, step: i64) -> Option<Value> {
    if let Value::String(text) = bound {
        let (day, time) = text.split_at_checked(DATE_LENGTH)?;
        let day: jiff::civil::Date = day.parse().ok()?;
        let day = day.checked_add(jiff::Span::new().days(step)).ok()?;
        return Some(format!("{day}{time}").into());
    }
    match bound.as_i64() {
        Some(whole) => Some(json!(whole.saturating_add(step))),
        None => Some(json!(bound.as_f64()? + step as f64)),
    }
}

/// To two decimal places, or to a whole number.
fn rounded(number: f64, is_fraction: bool) -> Value {
    if is_fraction { json!((number * 100.0).round() / 100.0) } else { json!(number.round() as i64) }
}

/// Digits or capitals: `length` of them, or one more, for a CHECK that says "longer than".
fn text_of_length(length: usize, rng: &mut SeededRng) -> String {
    let class = ["[0-9]", "[A-Z]"].choose(rng).copied().unwrap_or_default();
    let length = length + usize::from(rng.random::<bool>());
    glob_example(&class.repeat(length.min(MAX_REPEATS)), rng)
}
