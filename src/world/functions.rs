//! The SQL functions that a pack has beside SQLite's own.

use std::cell::RefCell;
use std::collections::HashMap;

use regex::Regex;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;

use super::sql::from_sql;
use crate::types::plain;

const DEEPEST: usize = 100;
const MAX_PATTERNS: usize = 512;

pub fn install(connection: &Connection) -> rusqlite::Result<()> {
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    let text = |value: ValueRef| Some(from_sql(value)).filter(|value| !value.is_null()).map(|value| plain(&value));
    // SQLite's own cache of arguments lasts one execution, and a rule runs thousands of times.
    let patterns = RefCell::new(HashMap::<String, Regex>::new());
    connection.create_scalar_function("regexp", 2, pure, move |context| {
        let Some((pattern, subject)) = text(context.get_raw(0)).zip(text(context.get_raw(1))) else { return Ok(None) };
        let mut patterns = patterns.borrow_mut();
        if let Some(regex) = patterns.get(&pattern) {
            return Ok(Some(regex.is_match(&subject)));
        }
        let regex = Regex::new(&pattern).map_err(|error| rusqlite::Error::UserFunctionError(error.into()))?;
        let matched = regex.is_match(&subject);
        if patterns.len() == MAX_PATTERNS {
            patterns.clear();
        }
        patterns.insert(pattern, regex);
        Ok(Some(matched))
    })?;
    connection.create_scalar_function("calc", 1, pure, |context| Ok(calc(&plain(&from_sql(context.get_raw(0))))))
}

/// The value of `+ - * / ( )` arithmetic. None for anything else, or a division by zero.
fn calc(text: &str) -> Option<f64> {
    let mut parser = Arithmetic { rest: text };
    parser.sum(0).filter(|value| parser.rest.trim().is_empty() && value.is_finite())
}

struct Arithmetic<'a> {
    rest: &'a str,
}

impl Arithmetic<'_> {
    fn take(&mut self, symbols: &[char]) -> Option<char> {
        let mut chars = self.rest.trim_start().chars();
        let symbol = chars.next().filter(|c| symbols.contains(c))?;
        self.rest = chars.as_str();
        Some(symbol)
    }

    fn sum(&mut self, depth: usize) -> Option<f64> {
        let mut value = self.product(depth)?;
        while let Some(operator) = self.take(&['+', '-']) {
            value += self.product(depth)? * if operator == '+' { 1.0 } else { -1.0 };
        }
        Some(value)
    }

    fn product(&mut self, depth: usize) -> Option<f64> {
        let mut value = self.factor(depth)?;
        while let Some(operator) = self.take(&['*', '/']) {
            let right = self.factor(depth)?;
            value = if operator == '*' { value * right } else { Some(value / right).filter(|_| right != 0.0)? };
        }
        Some(value)
    }

    fn factor(&mut self, depth: usize) -> Option<f64> {
        match self.take(&['(', '-', '+']) {
            Some(_) if depth == DEEPEST => None,
            Some('(') => self.sum(depth + 1).filter(|_| self.take(&[')']).is_some()),
            Some('-') => self.factor(depth + 1).map(|value| -value),
            Some(_) => self.factor(depth + 1),
            None => {
                let text = self.rest.trim_start();
                let (number, rest) =
                    text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
                self.rest = rest;
                number.parse().ok()
            }
        }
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
        let (sqlite, mut rng) = (Connection::open_in_memory().unwrap(), seeded_rng(0, "calc"));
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
