//! Writes an expression of PostgreSQL or MySQL so that SQLite gives the same value. It fails where it cannot.

use anyhow::{Context, Result, bail, ensure};
use rusqlite::types::Value as Cell;
use sqlparser::ast::{BinaryOperator, CaseWhen, DataType, Expr, InTarget, UnaryOperator, Value};

use super::catalogue::Catalogue;
use super::date_functions::{Shift, is_utc};
use super::json_functions::{json_at, scalar_in, text_at};
use super::nodes::{self, Cursor, Node};
use super::table::Column;
use super::types::{DeclaredType, Kind};
use super::values::{Loss, Session, from_hex, sql_literal};
use crate::data::sqlite::{quote, text_literal};

/// Some translations repeat an operand, so nesting them could fill the memory.
const MAX_SQL_BYTES: usize = 1 << 20;
/// A float may hold an exact number such as 12.35 as a little less, and SQLite would round that down.
const ROUNDING_NUDGE: &str = "1.000000000000001";

/// An expression in SQLite's spelling.
#[derive(Clone, Default)]
pub struct Sql {
    pub text: String,
    pub kind: Kind,
    /// Its value, if it is a literal. Such a one takes the kind of what it meets.
    pub literal: Option<Cell>,
    /// It needs brackets to be an operand, since the dialects bind their operators differently.
    is_operation: bool,
}

impl Sql {
    pub fn new(text: impl Into<String>, kind: Kind) -> Self {
        Self { text: text.into(), kind, ..Self::default() }
    }

    pub fn operation(text: String, kind: Kind) -> Self {
        Self { is_operation: true, ..Self::new(text, kind) }
    }

    pub fn of_value(value: Cell, kind: Kind) -> Self {
        let text = sql_literal(&value);
        Self { is_operation: text.starts_with('-'), text, kind, literal: Some(value) }
    }

    pub fn operand(&self) -> String {
        if self.is_operation { format!("({})", self.text) } else { self.text.clone() }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Some(Cell::Text(text)) = &self.literal { Some(text) } else { None }
    }

    /// A literal text, changed. None for anything else.
    pub fn with_text(&self, change: impl Fn(&str) -> String) -> Option<Self> {
        Some(Self::of_value(Cell::Text(change(self.as_text()?)), Kind::Text))
    }
}

pub struct Translator<'t> {
    pub session: &'t Session,
    pub catalogue: &'t Catalogue<'t>,
    /// The columns that a name may mean.
    columns: Vec<&'t Column>,
}

impl<'t> Translator<'t> {
    pub fn new(session: &'t Session, catalogue: &'t Catalogue<'t>, columns: Vec<&'t Column>) -> Self {
        Self { session, catalogue, columns }
    }

    pub fn expression(&self, nodes: &[Node]) -> Result<Sql> {
        self.write(&nodes::parse_with(nodes, self.session.dialect, |parser| parser.parse_expr())?)
    }

    pub fn write(&self, expression: &Expr) -> Result<Sql> {
        let sql = self.translate(expression)?;
        ensure!(sql.literal.is_some() || sql.text.len() <= MAX_SQL_BYTES, "it is over the limit of 1 MiB");
        Ok(sql)
    }

    fn translate(&self, expression: &Expr) -> Result<Sql> {
        let test = |subject: &Expr, ending: &str| {
            Ok(Sql::operation(format!("{} {ending}", self.write(subject)?.operand()), Kind::Boolean))
        };
        match expression {
            Expr::Nested(inner) => self.write(inner),
            Expr::Identifier(name) => Ok(Sql::new(quote(&name.value), self.kind_of(&name.value))),
            Expr::CompoundIdentifier(parts) => {
                let [.., table, column] = &parts[..] else { bail!("a name is missing") };
                Ok(Sql::new(format!("{}.{}", quote(&table.value), quote(&column.value)), self.kind_of(&column.value)))
            }
            Expr::Value(value) => self.value(&value.value),
            Expr::TypedString(typed) => self.cast_to_type(self.value(&typed.value.value)?, &typed.data_type),
            Expr::Cast { expr, data_type, .. } | Expr::Convert { expr, data_type: Some(data_type), .. } => {
                self.cast_to_type(self.write(expr)?, data_type)
            }
            Expr::Convert { expr, .. } => self.write(expr),
            Expr::IsNull(subject) | Expr::IsUnknown(subject) => test(subject, "IS NULL"),
            Expr::IsNotNull(subject) | Expr::IsNotUnknown(subject) => test(subject, "IS NOT NULL"),
            Expr::IsTrue(subject) => test(subject, "IS TRUE"),
            Expr::IsNotTrue(subject) => test(subject, "IS NOT TRUE"),
            Expr::IsFalse(subject) => test(subject, "IS FALSE"),
            Expr::IsNotFalse(subject) => test(subject, "IS NOT FALSE"),
            Expr::IsDistinctFrom(left, right) => self.comparison(self.write(left)?, "IS NOT", self.write(right)?),
            Expr::IsNotDistinctFrom(left, right) => self.comparison(self.write(left)?, "IS", self.write(right)?),
            Expr::Between { expr, negated, low, high } => {
                let subject = self.write(expr)?;
                let above = self.comparison(subject.clone(), ">=", self.write(low)?)?;
                let below = self.comparison(subject, "<=", self.write(high)?)?;
                Ok(Sql::operation(format!("{}({} AND {})", not(*negated), above.text, below.text), Kind::Boolean))
            }
            Expr::In { expr, target: InTarget::List(items), negated, .. } => self.is_in(expr, items, *negated),
            Expr::In { expr, target: InTarget::Subquery(query), negated, .. } => {
                test(expr, &format!("{}IN ({})", not(*negated), self.write_query(query)?))
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => {
                self.is_in(left, array_items(right)?, false)
            }
            Expr::AllOp { left, compare_op: BinaryOperator::NotEq, right } => {
                self.is_in(left, array_items(right)?, true)
            }
            Expr::Like { negated, expr, pattern, escape_char: None, .. } => {
                self.like(expr, pattern, *negated, self.session.is_mysql())
            }
            Expr::ILike { negated, expr, pattern, escape_char: None, .. } => self.like(expr, pattern, *negated, true),
            Expr::RLike { negated, expr, pattern, .. } => {
                self.regex(self.write(expr)?, self.write(pattern)?, *negated, true)
            }
            Expr::UnaryOp { op, expr } => self.unary(op, self.write(expr)?),
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Expr::Exists { subquery, negated } => {
                Ok(Sql::operation(format!("{}EXISTS ({})", not(*negated), self.write_query(subquery)?), Kind::Boolean))
            }
            Expr::Subquery(query) => self.subquery(query),
            Expr::Array(array) => array_of(array.elem.iter().map(|item| self.write(item)).collect::<Result<Vec<_>>>()?),
            // Every time with a zone is in UTC here.
            Expr::AtTimeZone { timestamp, time_zone } if is_utc(&self.write(time_zone)?) => self.write(timestamp),
            other => self.call(other),
        }
    }

    fn case(&self, subject: Option<&Expr>, branches: &[CaseWhen], otherwise: Option<&Expr>) -> Result<Sql> {
        let subject = subject.map(|subject| self.write(subject)).transpose()?.unwrap_or_default();
        let results = branches.iter().map(|branch| &branch.result).chain(otherwise);
        let results: Vec<Sql> = results.map(|result| self.write(result)).collect::<Result<_>>()?;
        let kind = common_kind(&results);
        let mut text = format!("CASE {}", subject.operand());
        for (index, result) in results.into_iter().enumerate() {
            text += &match branches.get(index) {
                Some(branch) => {
                    format!(" WHEN {} THEN ", self.fitted(self.write(&branch.condition)?, subject.kind)?.text)
                }
                None => " ELSE ".to_owned(),
            };
            text += &self.fitted(result, kind)?.text;
        }
        Ok(Sql::new(text + " END", kind))
    }

    /// Unknown where tables disagree.
    fn kind_of(&self, name: &str) -> Kind {
        let mut kinds = self
            .columns
            .iter()
            .filter(|column| column.name.eq_ignore_ascii_case(name))
            .map(|column| column.data_type.kind);
        kinds.next().filter(|first| kinds.all(|other| other == *first)).unwrap_or_default()
    }

    pub fn value(&self, value: &Value) -> Result<Sql> {
        Ok(match value {
            Value::Null => Sql::of_value(Cell::Null, Kind::Unknown),
            Value::Boolean(truth) => Sql::of_value(Cell::Integer((*truth).into()), Kind::Boolean),
            Value::Number(digits, _) => match digits.parse() {
                Ok(integer) => Sql::of_value(Cell::Integer(integer), Kind::Integer),
                Err(_) => {
                    let fraction = digits.split_once('.').filter(|_| !digits.contains(['e', 'E']));
                    let scale = fraction.and_then(|(_, fraction)| fraction.len().try_into().ok());
                    Sql::of_value(Cell::Real(digits.parse()?), Kind::Decimal(scale))
                }
            },
            Value::SingleQuotedString(text) => Sql::of_value(Cell::Text(text.clone()), Kind::Unknown),
            Value::HexStringLiteral(digits) => {
                Sql::of_value(Cell::Blob(from_hex(digits).context("bad digits")?), Kind::Unknown)
            }
            Value::SingleQuotedByteStringLiteral(bits) => {
                Sql::of_value(self.session.bit_string(bits).context("bad bits")?, Kind::Unknown)
            }
            other => bail!("SQLite has no `{other}`"),
        })
    }

    fn cast_to_type(&self, value: Sql, data_type: &DataType) -> Result<Sql> {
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
    fn alike(&self, left: Sql, right: Sql) -> Result<(Sql, Sql)> {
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

    fn comparison(&self, left: Sql, operator: &str, right: Sql) -> Result<Sql> {
        let (left, right) = self.alike(left, right)?;
        Ok(Sql::operation(format!("{} {operator} {}", left.operand(), right.operand()), Kind::Boolean))
    }

    fn is_in(&self, subject: &Expr, items: &[Expr], negated: bool) -> Result<Sql> {
        let subject = self.write(subject)?;
        let pairs: Vec<(Sql, Sql)> =
            items.iter().map(|item| self.alike(subject.clone(), self.write(item)?)).collect::<Result<_>>()?;
        let subject = pairs.first().map_or(&subject, |(subject, _)| subject);
        let items: Vec<&str> = pairs.iter().map(|(_, item)| item.text.as_str()).collect();
        Ok(Sql::operation(format!("{} {}IN ({})", subject.operand(), not(negated), items.join(", ")), Kind::Boolean))
    }

    /// SQLite's LIKE ignores case, and its GLOB does not.
    fn like(&self, subject: &Expr, pattern: &Expr, negated: bool, ignores_case: bool) -> Result<Sql> {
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

    fn unary(&self, operator: &UnaryOperator, value: Sql) -> Result<Sql> {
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

    fn binary(&self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Result<Sql> {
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

fn not(negated: bool) -> &'static str {
    if negated { "NOT " } else { "" }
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

/// An array of literals, as PostgreSQL writes it.
pub fn array_of(items: impl IntoIterator<Item = Sql>) -> Result<Sql> {
    let mut written = Vec::new();
    for item in items {
        written.push(match item.literal.context("an array may hold only literals")? {
            Cell::Text(text) if item.kind != Kind::Array && needs_quotes_in_array(&text) => {
                format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
            }
            Cell::Text(text) => text,
            Cell::Integer(truth) if item.kind == Kind::Boolean => if truth == 0 { "f" } else { "t" }.to_owned(),
            other => sql_literal(&other),
        });
    }
    Ok(Sql::of_value(Cell::Text(format!("{{{}}}", written.join(","))), Kind::Array))
}

fn needs_quotes_in_array(text: &str) -> bool {
    text.is_empty()
        || text.eq_ignore_ascii_case("null")
        || text.contains(|c: char| c.is_whitespace() || "{},\"\\".contains(c))
}

/// The items of `ARRAY[…]`, inside however many brackets and casts.
fn array_items(expression: &Expr) -> Result<&[Expr]> {
    match expression {
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => array_items(inner),
        Expr::Array(array) => Ok(&array.elem),
        _ => bail!("SQLite has no arrays"),
    }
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
