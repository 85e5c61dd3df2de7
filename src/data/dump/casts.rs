//! Gives a value in an expression another kind: by a cast, or to fit the values that it meets.

use anyhow::{Result, ensure};
use rusqlite::types::Value as Cell;
use sqlparser::ast::DataType;

use super::expression::{Sql, Translator};
use super::json_functions::scalar_in;
use super::nodes::{self, Cursor};
use super::types::{DeclaredType, Kind};
use super::values::Loss;

/// A float may hold an exact number such as 12.35 as a little less, and SQLite would round that down.
const ROUNDING_NUDGE: &str = "1.000000000000001";

impl Translator<'_> {
    pub fn cast_to_type(&self, value: Sql, data_type: &DataType) -> Result<Sql> {
        let nodes = nodes::parse(&data_type.to_string(), self.session.dialect)?;
        let declared = DeclaredType::read(&mut Cursor::new(&nodes))?;
        // An enum or a domain changes no value.
        if self.catalogue.find_type(&declared.name).is_some() && !declared.is_array {
            return Ok(value);
        }
        let value = self.cast(value, declared.kind(self.session.dialect))?;
        Ok(match declared.sizes()[..] {
            [length] if matches!(value.kind, Kind::Text | Kind::PaddedText) => {
                let cut = value.with_text(|text| text.chars().take(length as usize).collect());
                cut.unwrap_or_else(|| Sql::new(format!("substr({}, 1, {length})", value.text), value.kind))
            }
            _ => value,
        })
    }

    /// `value` as one of another kind.
    pub fn cast(&self, value: Sql, to: Kind) -> Result<Sql> {
        let is_spelled_out = to == Kind::Text && matches!(value.kind, Kind::Boolean | Kind::Decimal(_));
        if to == Kind::Unknown {
            return Ok(value);
        } else if matches!(value.as_text(), Some("now" | "today")) && (to == Kind::Date || to.is_timestamp()) {
            let kind = if value.as_text() == Some("now") { Kind::TIMESTAMP } else { Kind::Date };
            return self
                .cast(Sql::new(if kind == Kind::Date { "CURRENT_DATE" } else { "CURRENT_TIMESTAMP" }, kind), to);
        } else if let Some(literal) = value.literal.clone().filter(|_| !is_spelled_out) {
            let converted = self.session.convert(literal, to);
            ensure!(converted.loss != Some(Loss::Unread), "{} cannot be read", value.text);
            return Ok(Sql::of_value(converted.value, to));
        }
        let sql = &value.text;
        let is_text = matches!(value.kind, Kind::Text | Kind::PaddedText | Kind::Unknown);
        let text = match (value.kind, to) {
            (Kind::Integer | Kind::Boolean | Kind::Bits, Kind::Integer) => return Ok(Sql { kind: to, ..value }),
            (_, Kind::Integer | Kind::Decimal(Some(0))) => format!("CAST(round({sql}) AS INTEGER)"),
            (_, Kind::Decimal(Some(scale))) => rounded(&value, scale).text,
            (Kind::Decimal(Some(scale)), Kind::Text | Kind::PaddedText) => {
                format!("iif({} IS NULL, NULL, printf('%.{scale}f', {sql}))", value.operand())
            }
            (from, Kind::Decimal(None) | Kind::Real) if !from.is_number() => format!("CAST({sql} AS REAL)"),
            (Kind::Boolean, Kind::Text) if !self.session.is_mysql() => {
                format!("CASE {sql} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END")
            }
            (from, Kind::Text | Kind::PaddedText) if from.is_number() => format!("CAST({sql} AS TEXT)"),
            (Kind::Text | Kind::PaddedText, Kind::Boolean) => {
                format!("(lower({sql}) IN ('t', 'true', 'y', 'yes', 'on', '1'))")
            }
            (Kind::Integer, Kind::Boolean) if !self.session.is_mysql() => format!("({} <> 0)", value.operand()),
            (_, Kind::Date) if sql == "CURRENT_TIMESTAMP" => "CURRENT_DATE".to_owned(),
            (from, Kind::Date) if from != to => format!("date({sql})"),
            (from, Kind::Timestamp { .. }) if from == Kind::Date || is_text => format!("datetime({sql})"),
            (from, Kind::Time) if from != to => format!("time({sql})"),
            _ => return Ok(Sql { kind: to, ..value }),
        };
        Ok(Sql::new(text, to))
    }

    /// A bare literal takes the kind of the values that it stands among. Anything else is given back as it is.
    pub fn fitted(&self, value: Sql, kind: Kind) -> Result<Sql> {
        match value.literal {
            _ if value.kind != Kind::Unknown => Ok(value),
            // It is not rounded to the scale of another number.
            Some(Cell::Text(_)) if kind.is_number() => self.cast(value, Kind::Decimal(None)),
            Some(_) if !kind.is_number() => self.cast(value, kind),
            _ => Ok(value),
        }
    }

    /// Two values as they must be to be compared.
    pub fn alike(&self, left: Sql, right: Sql) -> Result<(Sql, Sql)> {
        let is_incomparable = |side: &Sql| side.kind == Kind::Other && !matches!(side.literal, Some(Cell::Null));
        ensure!(!is_incomparable(&left) && !is_incomparable(&right), "SQLite cannot compare values of this type");
        // As floats, 0.1 + 0.2 is not 0.3.
        if let Kind::Decimal(Some(scale @ 1..)) = wider(left.kind, right.kind)
            && [&left, &right].iter().any(|side| side.is_operation && side.literal.is_none())
        {
            let exact = |side: Sql| Sql::new(format!("round({}, {scale})", side.text), side.kind);
            return Ok((exact(left), exact(right)));
        }
        let like_other = |side: Sql, other: Kind| match side.kind {
            Kind::Date if other.is_timestamp() => self.cast(side, other),
            Kind::Json if other != Kind::Json && self.session.is_mysql() => Ok(scalar_in(&side)),
            _ => self.fitted(side, other),
        };
        let (left_kind, right_kind) = (left.kind, right.kind);
        Ok((like_other(left, right_kind)?, like_other(right, left_kind)?))
    }
}

/// The kind of what may be either of two values, or is computed from both.
pub fn wider(one: Kind, other: Kind) -> Kind {
    match (one, other) {
        (Kind::Decimal(_), _) | (_, Kind::Decimal(_)) if one.scale().and(other.scale()).is_some() => {
            Kind::Decimal(one.scale().max(other.scale()))
        }
        (Kind::Real | Kind::Decimal(_), _) | (_, Kind::Real | Kind::Decimal(_)) => Kind::Real,
        (Kind::Unknown, known) | (known, _) => known,
    }
}

/// The kind of what may be any of these values.
pub fn common_kind(values: &[Sql]) -> Kind {
    values.iter().map(|value| value.kind).reduce(wider).unwrap_or_default()
}

pub fn rounded(number: &Sql, digits: u8) -> Sql {
    Sql::new(format!("round({} * {ROUNDING_NUDGE}, {digits})", number.operand()), Kind::Decimal(Some(digits)))
}
