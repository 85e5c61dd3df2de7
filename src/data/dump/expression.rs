//! Writes an expression of PostgreSQL or MySQL so that SQLite gives the same value. It fails where it cannot.

use anyhow::{Context, Result, bail, ensure};
use rusqlite::types::Value as Cell;
use sqlparser::ast::{BinaryOperator, CaseWhen, Expr, InTarget, Value};

use super::casts::common_kind;
use super::catalogue::Catalogue;
use super::date_functions::is_utc;
use super::nodes::{self, Node};
use super::operators::not;
use super::table::Column;
use super::types::Kind;
use super::values::{Session, from_hex, sql_literal};
use crate::data::sqlite::quote;

/// Some translations repeat an operand, so nesting them could fill the memory.
const MAX_SQL_BYTES: usize = 1 << 20;

/// An expression in SQLite's spelling.
#[derive(Clone, Default)]
pub struct Sql {
    pub text: String,
    pub kind: Kind,
    /// Its value, if it is a literal. Such a one takes the kind of what it meets.
    pub literal: Option<Cell>,
    /// It needs brackets to be an operand, since the dialects bind their operators differently.
    pub is_operation: bool,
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
