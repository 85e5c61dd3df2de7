//! Gives a value the form in which SQLite compares and computes with it as its own server would.

use jiff::tz::TimeZone;
use rusqlite::types::Value as Cell;
use sqlparser::tokenizer::Token;

use super::nodes::Node;
use super::times;
use super::types::Kind;
use crate::data::scanner::Dialect;
use crate::data::sqlite::{blob_literal, text_literal};
use crate::data::text::decode;

/// What a float holds without loss.
const MAX_EXACT_DIGITS: usize = 15;
const UUID_DIGITS: usize = 32;

/// The settings by which a server reads a literal.
pub struct Session {
    pub dialect: Dialect,
    /// `1/8/1999` is in August.
    pub is_day_first: bool,
    /// The zone of a time that names none.
    pub zone: TimeZone,
}

/// Why a value does not mean in SQLite what it meant on its server.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loss {
    /// It is kept as it is written.
    Unread,
    Rounded,
    /// It stands at the first or the last day that SQLite can compute with.
    Infinite,
}

pub struct Converted {
    pub value: Cell,
    pub loss: Option<Loss>,
}

impl From<Cell> for Converted {
    fn from(value: Cell) -> Self {
        Self { value, loss: None }
    }
}

impl Session {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, is_day_first: false, zone: TimeZone::UTC }
    }

    pub fn is_mysql(&self) -> bool {
        self.dialect == Dialect::Mysql
    }

    /// The value of nodes that are one literal, for a column of this kind. None if they are anything more.
    pub fn literal(&self, nodes: &[Node], kind: Kind) -> Option<Converted> {
        let value = match nodes {
            [Node::Token(Token::Number(digits, _))] => return Some(self.number(digits, kind)),
            [Node::Token(Token::Minus), Node::Token(Token::Number(digits, _))] => {
                return Some(self.number(&format!("-{digits}"), kind));
            }
            [Node::Token(Token::SingleQuotedString(text))] => Cell::Text(text.clone()),
            [Node::Token(Token::HexStringLiteral(digits))] => Cell::Blob(from_hex(digits)?),
            [Node::Token(Token::SingleQuotedByteStringLiteral(bits))] => self.bit_string(bits)?,
            [word] if word.is("null") => Cell::Null,
            [word] if word.is("true|false") && kind != Kind::Text => Cell::Integer(word.is("true").into()),
            _ => return None,
        };
        Some(self.convert(value, kind))
    }

    pub fn bit_string(&self, bits: &str) -> Option<Cell> {
        Some(if self.is_mysql() {
            Cell::Integer(i64::from_str_radix(bits, 2).ok()?)
        } else {
            Cell::Text(bits.to_owned())
        })
    }

    fn number(&self, digits: &str, kind: Kind) -> Converted {
        match digits.parse() {
            Ok(integer) if !matches!(kind, Kind::Decimal(_)) => self.convert(Cell::Integer(integer), kind),
            // As text it keeps all of its digits.
            _ => self.convert(Cell::Text(digits.to_owned()), kind),
        }
    }

    pub fn convert(&self, value: Cell, kind: Kind) -> Converted {
        match (value, kind) {
            (Cell::Text(text), _) => self.read_text(&text, kind).unwrap_or_else(|| unread(Cell::Text(text))),
            (Cell::Blob(bytes), Kind::Binary | Kind::Other | Kind::Unknown) => Cell::Blob(bytes).into(),
            (Cell::Blob(bytes), Kind::Bits | Kind::Boolean | Kind::Integer) => bytes_as_number(&bytes),
            (Cell::Blob(bytes), _) => self.convert(Cell::Text(decode(&bytes).into_owned()), kind),
            (Cell::Real(number), Kind::Integer | Kind::Decimal(_)) => {
                self.convert(Cell::Text(number.to_string()), kind)
            }
            // MySQL takes 19990108 for a date.
            (Cell::Integer(number), Kind::Date | Kind::Timestamp { .. } | Kind::Time) => {
                self.convert(Cell::Text(format!("{number:06}")), kind)
            }
            (Cell::Integer(year @ 1..100), Kind::Year) => self.convert(Cell::Text(year.to_string()), kind),
            (other, _) => other.into(),
        }
    }

    /// None if the text is no value of this kind.
    fn read_text(&self, text: &str, kind: Kind) -> Option<Converted> {
        let value = match kind {
            Kind::Bits => return Some(bytes_as_number(text.as_bytes())),
            Kind::Boolean => Cell::Integer(read_boolean(text)?),
            Kind::Integer => return read_exact(text, Some(0)),
            Kind::Decimal(scale) => return read_exact(text, scale),
            Kind::Real => Cell::Real(text.trim().parse().ok().filter(|number: &f64| number.is_finite())?),
            Kind::Date | Kind::Timestamp { .. } | Kind::Time => return times::read(text, kind, self),
            Kind::Year => Cell::Integer(times::read_year(text.trim())?.into()),
            Kind::Binary if self.is_mysql() => Cell::Blob(text.as_bytes().to_vec()),
            Kind::Binary => Cell::Blob(text.strip_prefix("\\x").map_or_else(|| from_escapes(text), from_hex)?),
            Kind::Uuid => Cell::Text(read_uuid(text)?),
            Kind::PaddedText => Cell::Text(text.trim_end_matches(' ').to_owned()),
            Kind::Text | Kind::Json | Kind::Array | Kind::Other | Kind::Unknown => Cell::Text(text.to_owned()),
        };
        Some(value.into())
    }
}

/// The value that loading a dump makes of PostgreSQL's text, in a column that was declared so to SQLite.
pub fn value_from_postgres(text: &str, sqlite_type: &str) -> Cell {
    let kind = Kind::of_sqlite_type(sqlite_type);
    match Session::new(Dialect::Postgres).convert(Cell::Text(text.to_owned()), kind).value {
        // SQLite itself does this on storing.
        Cell::Integer(number) if sqlite_type.contains("REAL") => Cell::Real(number as f64),
        value => value,
    }
}

pub fn unread(value: Cell) -> Converted {
    Converted { value, loss: Some(Loss::Unread) }
}

pub fn sql_literal(value: &Cell) -> String {
    match value {
        Cell::Null => "NULL".to_owned(),
        Cell::Integer(number) => number.to_string(),
        Cell::Real(number) => format!("{number:?}"),
        Cell::Text(text) if text.contains('\0') => format!("CAST({} AS TEXT)", blob_literal(text.as_bytes())),
        Cell::Text(text) => text_literal(text),
        Cell::Blob(bytes) => blob_literal(bytes),
    }
}

/// MySQL's booleans are small integers, and it dumps a `BIT(1)` as one byte.
fn read_boolean(text: &str) -> Option<i64> {
    match text.trim().to_lowercase().as_str() {
        "t" | "tr" | "tru" | "true" | "y" | "ye" | "yes" | "on" | "\u{1}" => Some(1),
        "f" | "fa" | "fal" | "fals" | "false" | "n" | "no" | "of" | "off" | "\0" => Some(0),
        other => other.parse().ok(),
    }
}

fn bytes_as_number(bytes: &[u8]) -> Converted {
    let number = bytes.iter().try_fold(0_i64, |number, &byte| number.checked_mul(256)?.checked_add(byte.into()));
    number.map_or_else(|| unread(Cell::Blob(bytes.to_vec())), |number| Cell::Integer(number).into())
}

/// An exact number or an amount of money, rounded to `scale` digits after its point.
fn read_exact(text: &str, scale: Option<u8>) -> Option<Converted> {
    let text = text.trim();
    if let Ok(integer) = text.parse::<i64>()
        && (scale == Some(0) || integer.unsigned_abs() < 10_u64.pow(MAX_EXACT_DIGITS as u32))
    {
        return Some(Cell::Integer(integer).into());
    }
    let plain = if text.parse::<f64>().is_ok_and(f64::is_finite) { text.to_owned() } else { plain_amount(text)? };
    let mut number: f64 = plain.parse().ok()?;
    if let Some(scale) = scale {
        // Moving the point in the text is exact, so that 1.005 rounds up as it does on a server.
        let shifted: f64 = format!("{plain}e{scale}").parse().unwrap_or(number * 10_f64.powi(scale.into()));
        number = format!("{}e-{scale}", shifted.round()).parse().ok()?;
    }
    let digits: String = plain.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
    let is_rounded = digits.trim_matches('0').len() > MAX_EXACT_DIGITS && (scale.is_none() || number.abs() >= 1e9);
    let is_whole = scale == Some(0) && number.abs() < i64::MAX as f64;
    let value = if is_whole { Cell::Integer(number as i64) } else { Cell::Real(number) };
    Some(Converted { value, loss: is_rounded.then_some(Loss::Rounded) })
}

/// `($1,234.50)` or `1.234,50 €` as a plain number. A mark with three digits after it groups thousands.
fn plain_amount(text: &str) -> Option<String> {
    let first = text.find(|c: char| c.is_ascii_digit())?;
    let amount = &text[first..=text.rfind(|c: char| c.is_ascii_digit())?];
    if amount.contains(|c: char| c.is_alphabetic() || c == '-') {
        return None;
    }
    let (whole, fraction) = amount.rsplit_once(['.', ',']).filter(|(_, last)| last.len() != 3).unwrap_or((amount, "0"));
    let whole: String = whole.chars().filter(char::is_ascii_digit).collect();
    let sign = if text.contains(['-', '(']) { "-" } else { "" };
    Some(format!("{sign}{whole}.{fraction}"))
}

pub fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let digits: Vec<u32> =
        digits.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_digit(16)).collect::<Option<_>>()?;
    Some(digits.rchunks(2).rev().map(|pair| pair.iter().fold(0, |byte, digit| byte * 16 + digit) as u8).collect())
}

/// PostgreSQL's older form of `bytea`, in which a byte may be a backslash and three octal digits.
fn from_escapes(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend(before.as_bytes());
        let length = if after.starts_with('\\') { 1 } else { 3 };
        bytes.push(if length == 1 { b'\\' } else { u8::from_str_radix(after.get(..length)?, 8).ok()? });
        rest = &after[length..];
    }
    bytes.extend(rest.as_bytes());
    Some(bytes)
}

fn read_uuid(text: &str) -> Option<String> {
    let digits = text.trim().replace(['{', '}', '-'], "").to_lowercase();
    if digits.len() != UUID_DIGITS || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    Some([&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-"))
}
