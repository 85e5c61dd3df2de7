//! Works out the type that a column of text cells stands for, and reads its values.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::python;
use crate::text::static_regex;
use crate::types::{Row, parse_nested_json, plain_text};

/// Longer runs of digits are ids, which a float would round.
const MAX_DIGITS: usize = 15;
/// What stands for a missing value among numbers or booleans, in any case.
const MISSING_VALUES: [&str; 9] = ["", "null", "none", "nan", "n/a", "na", "#n/a", "\\n", "-"];
/// What does so among texts, where `NA` and `None` may be meant.
const MISSING_TEXTS: [&str; 3] = ["", "NULL", "\\N"];
const TOTAL_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];

static WITH_DECIMAL_POINT: LazyLock<Regex> = LazyLock::new(|| number_pattern("\\.", ','));
static WITH_DECIMAL_COMMA: LazyLock<Regex> = LazyLock::new(|| number_pattern(",", '.'));

#[derive(Clone, Copy)]
enum ColumnType {
    Boolean,
    Number { decimal_mark: char },
}

impl ColumnType {
    /// The value of a cell, or None if it is not of this type.
    fn read(self, cell: &str) -> Option<Value> {
        if MISSING_VALUES.iter().any(|missing| cell.eq_ignore_ascii_case(missing)) {
            return Some(Value::Null);
        }
        match self {
            Self::Boolean => cell.to_ascii_lowercase().parse().ok().map(Value::Bool),
            Self::Number { decimal_mark } => read_number(cell, decimal_mark),
        }
    }
}

/// A column's values. It has a type only if every cell fits, so `00123` keeps `124` beside it as text.
/// `prefers_comma` picks the decimal mark of a column that reads either way, as `1,250` and `12.000` do.
pub fn typed(cells: &[&str], prefers_comma: bool) -> Vec<Value> {
    let point = ColumnType::Number { decimal_mark: '.' };
    let comma = ColumnType::Number { decimal_mark: ',' };
    let candidates =
        if prefers_comma { [comma, point, ColumnType::Boolean] } else { [point, comma, ColumnType::Boolean] };
    for column_type in candidates {
        let Some(values) = cells.iter().map(|cell| column_type.read(cell)).collect::<Option<Vec<Value>>>() else {
            continue;
        };
        if values.iter().any(Value::is_f64) {
            // One fraction makes them all floats.
            return values.iter().map(|value| value.as_f64().into()).collect();
        }
        if values.iter().any(|value| !value.is_null()) {
            return values;
        }
    }
    cells.iter().map(|cell| read_text_cell(cell)).collect()
}

/// A row's value as the text of a cell, which is empty for null.
pub fn text_of(row: &Row, column: &str) -> String {
    match row.get(column) {
        None | Some(Value::Null) => String::new(),
        Some(value) => plain_text(value),
    }
}

/// The decimal mark of a cell that is a number with only one of the two.
pub fn certain_decimal_mark(cell: &str) -> Option<char> {
    if is_number_only_with(cell, '.', ',') {
        Some('.')
    } else if is_number_only_with(cell, ',', '.') {
        Some(',')
    } else {
        None
    }
}

fn is_number_only_with(cell: &str, mark: char, other_mark: char) -> bool {
    cell.contains(mark) && read_number(cell, mark).is_some() && read_number(cell, other_mark).is_none()
}

/// Whether a row only adds up those above it: it has a label such as "Total", and then nothing but numbers.
pub fn is_total(cells: &[String]) -> bool {
    let filled: Vec<&String> = cells.iter().filter(|cell| !cell.is_empty()).collect();
    let Some((label, amounts)) = filled.split_first() else { return false };
    TOTAL_LABELS.contains(&label.trim_end_matches(':').to_lowercase().as_str())
        && !amounts.is_empty()
        && amounts.iter().all(|cell| read_number(cell, '.').is_some() || read_number(cell, ',').is_some())
}

/// `mark` is the decimal mark as a pattern, and `group` is the other mark, which groups thousands.
fn number_pattern(mark: &str, group: char) -> Regex {
    let whole = format!("0|[1-9][0-9]*|[1-9][0-9]{{0,2}}([{group}'’\u{a0}\u{202f}][0-9]{{3}})+");
    // Plain spaces group thousands only where the cell could hardly be a telephone number.
    let spaced = format!("[1-9][0-9]{{0,2}}( [0-9]{{3}})+{mark}[0-9]+|[1-9][0-9]{{0,2}} [0-9]{{3}}");
    let fraction = format!("{mark}[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+");
    static_regex(&format!("^[-−]?(({whole})({fraction})?|{spaced}|{mark}[0-9]+)$"))
}

fn read_number(cell: &str, decimal_mark: char) -> Option<Value> {
    if let Some(amount) = negative_amount(cell, decimal_mark) {
        return read_number(&format!("-{amount}"), decimal_mark);
    }
    let form = if decimal_mark == ',' { &WITH_DECIMAL_COMMA } else { &WITH_DECIMAL_POINT };
    if !form.is_match(cell) {
        return None;
    }
    let digits = without_grouping(cell, decimal_mark);
    if digits.contains(['.', 'e', 'E']) {
        serde_json::Number::from_f64(digits.parse().ok()?).map(Value::Number)
    } else if digits.len() <= MAX_DIGITS {
        digits.parse::<i64>().ok().map(Value::from)
    } else {
        None
    }
}

/// The amount in a cell such as `(7.50)` or `7.50-`, which is how accountants write a debt.
fn negative_amount(cell: &str, decimal_mark: char) -> Option<&str> {
    let amount = match cell.strip_prefix('(') {
        Some(rest) => rest.strip_suffix(')')?,
        None => cell.strip_suffix('-')?,
    };
    (amount.contains(decimal_mark) && !amount.contains(['(', '-'])).then_some(amount)
}

/// A number as Rust parses it.
fn without_grouping(cell: &str, decimal_mark: char) -> String {
    let mut digits = String::new();
    for c in cell.chars() {
        match c {
            _ if c == decimal_mark => digits.push('.'),
            '−' => digits.push('-'),
            '0'..='9' | '-' | '+' | 'e' | 'E' => digits.push(c),
            _ => {}
        }
    }
    digits
}

/// A cell of a column that has no other type. It may spell an array or an object, as JSON or as Python prints it.
fn read_text_cell(cell: &str) -> Value {
    if MISSING_TEXTS.contains(&cell) {
        return Value::Null;
    }
    let may_be_tuple = cell.starts_with('(') && cell.contains(',');
    if (cell.starts_with(['[', '{']) || may_be_tuple)
        && let Some(value) = parse_nested_json(cell).or_else(|| python::parse_literal(cell))
    {
        return value;
    }
    cell.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn column(cells: &[&str]) -> Value {
        typed(cells, false).into()
    }

    #[test]
    fn ids_stay_text() {
        assert_eq!(column(&["00123", "124"]), json!(["00123", "124"]));
        assert_eq!(column(&["+4915112345", "12e4"]), json!(["+4915112345", "12e4"]));
        assert_eq!(column(&["4111111111111111"]), json!(["4111111111111111"]));
        assert_eq!(column(&["NA", "None"]), json!(["NA", "None"]));
    }

    #[test]
    fn numbers_are_read_however_they_are_spelled() {
        assert_eq!(column(&["7", "", "-2", "N/A"]), json!([7, null, -2, null]));
        assert_eq!(column(&["1.234,50", "3", "0,5"]), json!([1234.5, 3.0, 0.5]));
        assert_eq!(column(&["1,234.50", "1e-05"]), json!([1234.5, 0.00001]));
        assert_eq!(column(&["(7.50)", "2.5-"]), json!([-7.5, -2.5]));
        assert_eq!(column(&["41,000"]), json!([41000]));
        assert_eq!(typed(&["1,250"], true), [json!(1.25)]);
        assert_eq!(column(&["TRUE", "False"]), json!([true, false]));
    }

    #[test]
    fn python_literals_are_json() {
        let cells = [r#"{'a': [1, 2.5, None,], 'b': ("it's", True), 3: '\xe9'}"#, "[draft]", "(a, b)"];
        assert_eq!(column(&cells), json!([{"a": [1, 2.5, null], "b": ["it's", true], "3": "é"}, "[draft]", "(a, b)"]));
        assert!(column(&[&"[".repeat(100_000)])[0].is_string());
    }
}
