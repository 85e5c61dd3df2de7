//! The SQL functions that a pack has beside SQLite's own: `regexp` and `calc`.

use std::cell::RefCell;
use std::collections::HashMap;

use regex::Regex;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;
use serde_json::Value;

use super::sql::from_sql;
use crate::types::plain_text;

/// How deep brackets and signs may nest in what `calc` is given.
const MAX_DEPTH: usize = 100;
const MAX_CACHED_PATTERNS: usize = 512;

pub fn install(connection: &Connection) -> rusqlite::Result<()> {
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    super::math::install(connection, pure)?;
    let patterns = PatternCache::default();
    connection.create_scalar_function("regexp", 2, pure, move |arguments| {
        match (text_unless_null(arguments.get_raw(0)), text_unless_null(arguments.get_raw(1))) {
            (Some(pattern), Some(subject)) => patterns.is_match(pattern, &subject).map(Some),
            _ => Ok(None),
        }
    })?;
    connection
        .create_scalar_function("calc", 1, pure, |arguments| Ok(calc(&plain_text(&from_sql(arguments.get_raw(0))))))
}

fn text_unless_null(value: ValueRef) -> Option<String> {
    match from_sql(value) {
        Value::Null => None,
        value => Some(plain_text(&value)),
    }
}

/// Compiled patterns. SQLite's own cache lasts for one execution of a statement, and a rule runs thousands of times.
#[derive(Default)]
struct PatternCache(RefCell<HashMap<String, Regex>>);

impl PatternCache {
    fn is_match(&self, pattern: String, subject: &str) -> rusqlite::Result<bool> {
        let mut compiled = self.0.borrow_mut();
        if let Some(regex) = compiled.get(&pattern) {
            return Ok(regex.is_match(subject));
        }
        let regex = Regex::new(&pattern).map_err(|error| rusqlite::Error::UserFunctionError(error.into()))?;
        let is_match = regex.is_match(subject);
        if compiled.len() == MAX_CACHED_PATTERNS {
            compiled.clear();
        }
        compiled.insert(pattern, regex);
        Ok(is_match)
    }
}

/// The value of `+ - * / ( )` arithmetic. None for anything else, or for a division by zero.
fn calc(text: &str) -> Option<f64> {
    let mut parser = ArithmeticParser { rest: text };
    let value = parser.sum(0)?;
    (parser.rest.trim().is_empty() && value.is_finite()).then_some(value)
}

/// Evaluates an expression as it reads it, by recursive descent.
struct ArithmeticParser<'a> {
    rest: &'a str,
}

impl ArithmeticParser<'_> {
    /// Takes the next character, if it is one of these.
    fn take(&mut self, symbols: &[char]) -> Option<char> {
        let mut chars = self.rest.trim_start().chars();
        let symbol = chars.next().filter(|c| symbols.contains(c))?;
        self.rest = chars.as_str();
        Some(symbol)
    }

    fn sum(&mut self, depth: usize) -> Option<f64> {
        let mut value = self.product(depth)?;
        while let Some(operator) = self.take(&['+', '-']) {
            let right = self.product(depth)?;
            match operator {
                '+' => value += right,
                _ => value -= right,
            }
        }
        Some(value)
    }

    fn product(&mut self, depth: usize) -> Option<f64> {
        let mut value = self.factor(depth)?;
        while let Some(operator) = self.take(&['*', '/']) {
            let right = self.factor(depth)?;
            match operator {
                '*' => value *= right,
                _ if right == 0.0 => return None,
                _ => value /= right,
            }
        }
        Some(value)
    }

    fn factor(&mut self, depth: usize) -> Option<f64> {
        let Some(symbol) = self.take(&['(', '-', '+']) else { return self.number() };
        if depth == MAX_DEPTH {
            return None;
        }
        match symbol {
            '(' => {
                let value = self.sum(depth + 1)?;
                self.take(&[')'])?;
                Some(value)
            }
            '-' => Some(-self.factor(depth + 1)?),
            _ => self.factor(depth + 1),
        }
    }

    fn number(&mut self) -> Option<f64> {
        let text = self.rest.trim_start();
        let length = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        self.rest = &text[length..];
        text[..length].parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::types::seeded_rng;

    #[test]
    fn arithmetic_has_the_usual_precedence() {
        assert_eq!(calc(" 2 + 3 * (4 - -1) / 2"), Some(9.5));
        for bad in ["", "1 +", "2 3", "(1", "1/0", "1/(1/0)", "two", &"(".repeat(100_000)] {
            assert_eq!(calc(bad), None);
        }
    }

    #[test]
    fn arithmetic_agrees_with_sqlite() {
        let sqlite = Connection::open_in_memory().unwrap();
        let mut rng = seeded_rng(0, "calc");
        for _ in 0..300 {
            let mut text = format!("{}.0", rng.random_range(1..99));
            for _ in 0..rng.random_range(1..6) {
                text = format!("{text} {} {}.5", ["+", "-", "*", "/"][rng.random_range(0..4)], rng.random_range(1..99));
                if rng.random_bool(0.3) {
                    text = format!("({text})");
                }
            }
            assert_eq!(
                calc(&text),
                sqlite.query_row(&format!("SELECT {text}"), [], |row| row.get(0)).unwrap(),
                "{text}"
            );
        }
    }
}
