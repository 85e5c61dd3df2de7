//! Reads a value as Python prints it, which is how pandas saves a list or a dictionary in a cell.

use std::iter::Peekable;
use std::str::Chars;

use serde_json::Value;

use super::json::MAX_DEPTH;
use crate::types::{Row, plain_text};

/// The value that all of `text` spells. Tuples and sets become arrays.
pub fn parse_literal(text: &str) -> Option<Value> {
    let mut parser = LiteralParser { chars: text.chars().peekable() };
    let value = parser.value(0)?;
    parser.chars.next().is_none().then_some(value)
}

struct LiteralParser<'a> {
    chars: Peekable<Chars<'a>>,
}

impl LiteralParser<'_> {
    /// Passes white space, and shows the next character.
    fn peek(&mut self) -> Option<char> {
        while self.chars.next_if(|c| c.is_whitespace()).is_some() {}
        self.chars.peek().copied()
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth >= MAX_DEPTH {
            return None;
        }
        match self.peek()? {
            '[' => self.collection(']', depth),
            '(' => self.collection(')', depth),
            '{' => self.collection('}', depth),
            '\'' | '"' => self.string(),
            _ => self.bare_word(),
        }
    }

    /// A number, `True`, `False`, `None` or `nan`.
    fn bare_word(&mut self) -> Option<Value> {
        let mut word = String::new();
        while let Some(c) = self.chars.next_if(|c| c.is_alphanumeric() || "+-.".contains(*c)) {
            word.push(c);
        }
        match word.to_lowercase().as_str() {
            "none" | "nan" => Some(Value::Null),
            json => json.parse().ok(),
        }
    }

    /// A list, a tuple, a set or a dictionary, from its opening bracket on.
    fn collection(&mut self, closer: char, depth: usize) -> Option<Value> {
        self.chars.next();
        let is_in_braces = closer == '}';
        let mut items = Vec::new();
        let mut fields = Row::new();
        while self.peek()? != closer {
            let item = self.value(depth + 1)?;
            if is_in_braces && self.peek()? == ':' {
                self.chars.next();
                fields.insert(plain_text(&item), self.value(depth + 1)?);
            } else {
                items.push(item);
            }
            if self.peek()? != closer {
                self.chars.next_if_eq(&',')?;
            }
        }
        self.chars.next();
        if is_in_braces && items.is_empty() {
            Some(fields.into())
        } else if fields.is_empty() {
            Some(items.into())
        } else {
            None
        }
    }

    /// A string, from its opening quote on.
    fn string(&mut self) -> Option<Value> {
        let quote = self.chars.next()?;
        let mut text = String::new();
        loop {
            match self.chars.next()? {
                c if c == quote => return Some(text.into()),
                '\\' => text.push(self.escaped_char()?),
                c => text.push(c),
            }
        }
    }

    /// What follows a backslash.
    fn escaped_char(&mut self) -> Option<char> {
        match self.chars.next()? {
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'x' => self.code_point(2),
            'u' => self.code_point(4),
            'U' => self.code_point(8),
            itself => Some(itself),
        }
    }

    fn code_point(&mut self, digits: usize) -> Option<char> {
        let hex: String = self.chars.by_ref().take(digits).collect();
        char::from_u32(u32::from_str_radix(&hex, 16).ok()?)
    }
}
