//! Writes comparisons, patterns and arithmetic so that SQLite gives what the server does.

use anyhow::{Context, Result, bail, ensure};
use rusqlite::types::Value as Cell;
use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};

use super::casts::wider;
use super::date_functions::Shift;
use super::expression::{Sql, Translator};
use super::json_functions::{json_at, text_at};
use super::types::Kind;
use crate::data::sqlite::text_literal;

impl Translator<'_> {
    pub fn comparison(&self, left: Sql, operator: &str, right: Sql) -> Result<Sql> {
        let (left, right) = self.alike(left, right)?;
        Ok(Sql::operation(format!("{} {operator} {}", left.operand(), right.operand()), Kind::Boolean))
    }

    pub fn is_in(&self, subject: &Expr, items: &[Expr], negated: bool) -> Result<Sql> {
        let subject = self.write(subject)?;
        let pairs: Vec<(Sql, Sql)> =
            items.iter().map(|item| self.alike(subject.clone(), self.write(item)?)).collect::<Result<_>>()?;
        let subject = pairs.first().map_or(&subject, |(subject, _)| subject);
        let items: Vec<&str> = pairs.iter().map(|(_, item)| item.text.as_str()).collect();
        Ok(Sql::operation(format!("{} {}IN ({})", subject.operand(), not(negated), items.join(", ")), Kind::Boolean))
    }

    /// SQLite's LIKE ignores case, and its GLOB does not.
    pub fn like(&self, subject: &Expr, pattern: &Expr, negated: bool, ignores_case: bool) -> Result<Sql> {
        let pattern = self.write(pattern)?;
        let test = if ignores_case {
            let has_other_cases =
                |text: &str| text.chars().any(|c| !c.is_ascii() && (c.is_lowercase() || c.is_uppercase()));
            ensure!(!pattern.as_text().is_some_and(has_other_cases), "SQLite ignores the case of a to z only");
            format!("LIKE {} ESCAPE '\\'", pattern.operand())
        } else {
            format!("GLOB {}", text_literal(&glob_of(pattern.as_text().context("its pattern is not a text")?)))
        };
        Ok(Sql::operation(format!("{} {}{test}", self.write(subject)?.operand(), not(negated)), Kind::Boolean))
    }

    pub fn regex(&self, subject: Sql, pattern: Sql, negated: bool, ignores_case: bool) -> Result<Sql> {
        let pattern = format!(
            "{}{}",
            if ignores_case { "(?i)" } else { "" },
            pattern.as_text().context("its pattern is not a text")?
        );
        regex::Regex::new(&pattern)?;
        Ok(Sql::operation(
            format!("{} {}REGEXP {}", subject.operand(), not(negated), text_literal(&pattern)),
            Kind::Boolean,
        ))
    }

    pub fn unary(&self, operator: &UnaryOperator, value: Sql) -> Result<Sql> {
        Ok(match (operator, &value.literal) {
            (UnaryOperator::Plus, _) => value,
            (UnaryOperator::Minus, Some(Cell::Integer(number))) => {
                Sql::of_value(Cell::Integer(number.saturating_neg()), value.kind)
            }
            (UnaryOperator::Minus, Some(Cell::Real(number))) => Sql::of_value(Cell::Real(-number), value.kind),
            (UnaryOperator::Minus, _) => Sql::operation(format!("-{}", value.operand()), value.kind),
            (UnaryOperator::Not | UnaryOperator::BangNot, _) => {
                Sql::operation(format!("NOT {}", value.operand()), Kind::Boolean)
            }
            (other, _) => bail!("SQLite has no `{other}`"),
        })
    }

    pub fn binary(&self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Result<Sql> {
        use BinaryOperator as Op;
        match operator {
            Op::PGLikeMatch | Op::PGNotLikeMatch => {
                return self.like(left, right, *operator == Op::PGNotLikeMatch, false);
            }
            Op::PGILikeMatch | Op::PGNotILikeMatch => {
                return self.like(left, right, *operator == Op::PGNotILikeMatch, true);
            }
            Op::Plus | Op::Minus if let Some(shift) = Shift::of(right) => {
                return self.shifted(left, &shift, *operator == Op::Minus);
            }
            _ => {}
        }
        let (left, right) = (self.write(left)?, self.write(right)?);
        let plain = |symbol: &str, kind: Kind| {
            Ok(Sql::operation(format!("{} {symbol} {}", left.operand(), right.operand()), kind))
        };
        match operator {
            Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq => {
                self.comparison(left, &operator.to_string(), right)
            }
            Op::Spaceship => self.comparison(left, "IS", right),
            Op::And | Op::Or => plain(&operator.to_string(), Kind::Boolean),
            Op::StringConcat if self.session.is_mysql() => plain("OR", Kind::Boolean),
            Op::StringConcat
                if [left.kind, right.kind]
                    .iter()
                    .all(|kind| !matches!(kind, Kind::Array | Kind::Json | Kind::Other)) =>
            {
                let (left, right) = (self.cast(left, Kind::Text)?, self.cast(right, Kind::Text)?);
                Ok(Sql::operation(format!("{} || {}", left.operand(), right.operand()), Kind::Text))
            }
            Op::PGRegexMatch | Op::PGRegexNotMatch => self.regex(left, right, *operator == Op::PGRegexNotMatch, false),
            Op::PGRegexIMatch | Op::PGRegexNotIMatch => {
                self.regex(left, right, *operator == Op::PGRegexNotIMatch, true)
            }
            Op::Arrow => Ok(json_at(&left, &right)),
            Op::LongArrow => Ok(text_at(&left, &right)),
            Op::BitwiseAnd | Op::BitwiseOr => plain(&operator.to_string(), Kind::Integer),
            Op::Plus | Op::Minus | Op::Multiply | Op::Divide | Op::Modulo | Op::MyIntegerDivide => {
                self.arithmetic(&left, operator, &right)
            }
            other => bail!("SQLite has no `{other}`"),
        }
    }

    pub fn arithmetic(&self, left: &Sql, operator: &BinaryOperator, right: &Sql) -> Result<Sql> {
        use BinaryOperator as Op;
        let (a, b) = (left.operand(), right.operand());
        let is_whole = left.kind == Kind::Integer && right.kind == Kind::Integer;
        let is_numeric = |side: &Sql| side.kind.is_number() || matches!(side.kind, Kind::Boolean | Kind::Unknown);
        let kind = match (wider(left.kind, right.kind), left.kind.scale().zip(right.kind.scale())) {
            (Kind::Decimal(_), Some((one, other))) if *operator == Op::Multiply => {
                Kind::Decimal(one.checked_add(other))
            }
            (kind, _) => kind,
        };
        Ok(match (left.kind, operator, right.kind) {
            _ if self.session.is_mysql() && (!is_numeric(left) || !is_numeric(right)) => {
                bail!("it computes with what is not a number")
            }
            (Kind::Date, Op::Minus, Kind::Date) => {
                Sql::new(format!("CAST(julianday({a}) - julianday({b}) AS INTEGER)"), Kind::Integer)
            }
            (Kind::Date, Op::Plus | Op::Minus, Kind::Integer) => {
                Sql::new(format!("date(julianday({a}) {operator} {b})"), Kind::Date)
            }
            _ if !is_numeric(left) || !is_numeric(right) => bail!("it computes with what is not a number"),
            (_, Op::MyIntegerDivide, _) => Sql::new(format!("CAST({a} / {b} AS INTEGER)"), Kind::Integer),
            // SQLite divides by what the values are, and a server by what their types are.
            (_, Op::Divide, _) if self.session.is_mysql() || matches!(kind, Kind::Decimal(_) | Kind::Real) => {
                Sql::operation(format!("CAST({a} AS REAL) / {b}"), Kind::Real)
            }
            (_, Op::Modulo, _) if !is_whole => Sql::new(format!("mod({a}, {b})"), kind),
            _ => Sql::operation(format!("{a} {operator} {b}"), kind),
        })
    }
}

pub fn not(negated: bool) -> &'static str {
    if negated { "NOT " } else { "" }
}

fn glob_of(like: &str) -> String {
    let mut glob = String::new();
    let mut chars = like.chars();
    while let Some(c) = chars.next() {
        match c {
            '%' => glob.push('*'),
            '_' => glob.push('?'),
            _ => match if c == '\\' { chars.next().unwrap_or(c) } else { c } {
                special @ ('*' | '?' | '[') => glob += &format!("[{special}]"),
                plain => glob.push(plain),
            },
        }
    }
    glob
}
