//! SQL as text, and SQLite's values as JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rusqlite::types::{Assign, Null, ToSql, ValueRef};
use serde_json::{Value, json};

/// JSON has no bytes, so a blob is an object with this one key.
const BLOB: &str = "$base64";

/// A value written out for a statement that a person may read or run elsewhere.
pub fn literal(value: &Value) -> String {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    match (value, blob(value)) {
        (_, Some(bytes)) => format!("X'{}'", hex(&bytes)),
        (Value::Null, _) => "NULL".to_owned(),
        (Value::Bool(truth), _) => u8::from(*truth).to_string(),
        (Value::Number(number), _) => number.to_string(),
        (Value::String(text), _) if text.contains('\0') => format!("CAST(X'{}' AS TEXT)", hex(text.as_bytes())),
        (other, _) => format!("'{}'", crate::types::plain(other).replace('\'', "''")),
    }
}

fn blob(value: &Value) -> Option<Vec<u8>> {
    STANDARD.decode(value.get(BLOB)?.as_str()?).ok()
}

pub fn from_sql(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(n) => n.into(),
        ValueRef::Real(n) => n.into(),
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes).into(),
        ValueRef::Blob(bytes) => json!({ BLOB: STANDARD.encode(bytes) }),
    }
}

/// A value to bind. Nested values become JSON text.
pub fn to_sql(value: &Value) -> impl ToSql {
    struct Bindable<'a>(&'a Value);
    impl ToSql for Bindable<'_> {
        fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
            match self.0 {
                Value::String(text) => text.to_sql(slot),
                Value::Null => Null.to_sql(slot),
                Value::Bool(truth) => truth.to_sql(slot),
                Value::Number(n) => match n.as_i64() {
                    Some(whole) => whole.to_sql(slot),
                    None => n.as_f64().to_sql(slot),
                },
                nested => match blob(nested) {
                    Some(bytes) => bytes.to_sql(slot),
                    None => nested.to_string().to_sql(slot),
                },
            }
        }
    }
    Bindable(value)
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Token {
    /// In single quotes.
    Text,
    Number,
    End,
    /// White space or a comment.
    Blank,
    Other,
}

/// Each token with its offset. Together they are the whole text.
fn tokens(sql: &str) -> impl Iterator<Item = (Token, usize, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let rest = &sql[at..];
        let first = rest.chars().next()?;
        let through =
            |close: &str, from: usize| rest[from..].find(close).map_or(rest.len(), |i| from + i + close.len());
        let run = |part: fn(char) -> bool| rest.find(|c| !part(c)).unwrap_or(rest.len());
        let (token, length) = match first {
            '-' if rest.starts_with("--") => (Token::Blank, through("\n", 2)),
            '/' if rest.starts_with("/*") => (Token::Blank, through("*/", 2)),
            '\'' => {
                let mut end = through("'", 1);
                while rest[end..].starts_with('\'') {
                    end = through("'", end + 1);
                }
                (Token::Text, end)
            }
            '"' => (Token::Other, through("\"", 1)),
            '`' => (Token::Other, through("`", 1)),
            '[' => (Token::Other, through("]", 1)),
            ';' => (Token::End, 1),
            c if c.is_whitespace() => (Token::Blank, run(char::is_whitespace)),
            c if c.is_ascii_digit() => (Token::Number, run(|c| c.is_ascii_digit() || c == '.')),
            c if c.is_alphabetic() || c == '_' => (Token::Other, run(|c| c.is_alphanumeric() || c == '_')),
            c => (Token::Other, c.len_utf8()),
        };
        at += length;
        Some((token, at - length, &rest[..length]))
    })
}

/// Each statement with its offset, without its semicolon or the comments around it.
pub fn statements(sql: &str) -> Vec<(usize, &str)> {
    let (mut found, mut span) = (Vec::new(), None::<(usize, usize)>);
    for (token, at, text) in tokens(sql).chain([(Token::End, sql.len(), "")]) {
        match token {
            Token::Blank => {}
            Token::End => found.extend(span.take().map(|(start, end)| (start, &sql[start..end]))),
            _ => span = Some((span.map_or(at, |(start, _)| start), at + text.len())),
        }
    }
    found
}

/// The numbers and texts written in `sql`.
pub fn constants(sql: &str) -> impl Iterator<Item = Value> {
    tokens(sql).filter_map(|(token, _, text)| match token {
        Token::Number => serde_json::from_str(text).ok(),
        Token::Text => Some(text.strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'").into()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand::seq::IndexedRandom;

    use super::*;
    use crate::types::seeded_rng;

    #[test]
    fn semicolons_in_text_and_comments_end_nothing() {
        let sql = "SELECT 'a;''b', \"c;\" -- d;\n; /* e; */ SELECT 2.5;; -- f";
        assert_eq!(statements(sql), [(0, "SELECT 'a;''b', \"c;\""), (38, "SELECT 2.5")]);
        assert_eq!(constants(sql).collect::<Vec<_>>(), [json!("a;'b"), json!(2.5)]);
    }

    #[test]
    fn any_text_is_tokenised_whole_and_survives_as_a_literal() {
        let (sqlite, mut rng) = (rusqlite::Connection::open_in_memory().unwrap(), seeded_rng(0, "sql"));
        let pieces = ["'", "\"", "--", "/*", "*/", ";", "[", "é", "\0", "\n", "1.", "x", "`", " "];
        for _ in 0..2000 {
            let text: String = (0..rng.random_range(0..12)).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            assert_eq!(tokens(&text).map(|(_, _, part)| part).collect::<String>(), text);
            let select = format!("SELECT {}", literal(&json!(text)));
            assert_eq!(statements(&select).len(), 1);
            assert_eq!(sqlite.query_row(&select, [], |row| row.get::<_, String>(0)).unwrap(), text);
        }
    }
}
