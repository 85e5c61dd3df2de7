//! Writes a server's functions and arithmetic on dates in SQLite's spelling.

use anyhow::{Context, Result, bail, ensure};
use jiff::civil::DateTime;
use rusqlite::types::Value as Cell;
use sqlparser::ast::{BinaryOperator, DataType, Expr, Interval};

use super::expression::{Sql, Translator};
use super::types::Kind;

/// How an interval's unit starts, the unit that SQLite's date functions take for it, and how many of those it is.
const INTERVAL_UNITS: [(&str, &str, f64); 8] = [
    ("year", "years", 1.0),
    ("quarter", "months", 3.0),
    ("mon", "months", 1.0),
    ("week", "days", 7.0),
    ("day", "days", 1.0),
    ("hour", "hours", 1.0),
    ("min", "minutes", 1.0),
    ("sec", "seconds", 1.0),
];
/// The fields of each server's date formats, with those of `strptime`. They are replaced in this order.
const POSTGRES_FIELDS: [(&str, &str); 13] = [
    ("yyyy", "%Y"),
    ("yy", "%y"),
    ("month", "%B"),
    ("mon", "%b"),
    ("am", "%p"),
    ("pm", "%p"),
    ("mi", "%M"),
    ("mm", "%m"),
    ("dd", "%d"),
    ("hh24", "%H"),
    ("hh12", "%I"),
    ("hh", "%I"),
    ("ss", "%S"),
];
const MYSQL_FIELDS: [(&str, &str); 5] = [("%M", "%B"), ("%i", "%M"), ("%s", "%S"), ("%h", "%I"), ("%c", "%m")];

/// An interval, as amounts of SQLite's units.
pub struct Shift<'e> {
    steps: Vec<(f64, &'static str)>,
    /// How many times it is taken, if not once.
    times: Option<&'e Expr>,
}

impl Translator<'_> {
    /// None if `name` is no function of dates.
    pub fn date_function(&self, name: &str, arguments: &[Sql]) -> Result<Option<Sql>> {
        Ok(Some(match (name, arguments) {
            (
                "now"
                | "current_timestamp"
                | "localtimestamp"
                | "utc_timestamp"
                | "clock_timestamp"
                | "transaction_timestamp"
                | "statement_timestamp"
                | "sysdate",
                _,
            ) => Sql::new("CURRENT_TIMESTAMP", Kind::TIMESTAMP),
            ("current_date" | "curdate" | "utc_date", _) => Sql::new("CURRENT_DATE", Kind::Date),
            ("current_time" | "curtime", _) => Sql::new("CURRENT_TIME", Kind::Time),
            ("timezone", [zone, moment]) if is_utc(zone) => moment.clone(),
            ("date", [moment]) => self.cast(moment.clone(), Kind::Date)?,
            ("time", [moment]) => self.cast(moment.clone(), Kind::Time)?,
            ("year" | "month" | "day" | "hour" | "minute", [moment]) => self.date_part(name, moment)?,
            ("date_part", [part, moment]) => self.date_part(part.as_text().unwrap_or_default(), moment)?,
            ("unix_timestamp", []) => Sql::new("unixepoch(CURRENT_TIMESTAMP)", Kind::Integer),
            ("unix_timestamp", [moment]) => self.date_part("epoch", moment)?,
            ("date_trunc", [unit, moment]) => self.start_of(unit.as_text().unwrap_or_default(), moment)?,
            ("datediff", [one, other]) => {
                let (one, other) = (self.cast(one.clone(), Kind::Date)?, self.cast(other.clone(), Kind::Date)?);
                Sql::new(format!("CAST(julianday({}) - julianday({}) AS INTEGER)", one.text, other.text), Kind::Integer)
            }
            ("make_date", [year, month, day]) => Sql::new(
                format!("date(printf('%04d-%02d-%02d', {}, {}, {}))", year.text, month.text, day.text),
                Kind::Date,
            ),
            ("to_timestamp" | "from_unixtime", [seconds]) => {
                Sql::new(format!("datetime({}, 'unixepoch')", seconds.text), Kind::TIMESTAMP)
            }
            ("to_date", [text, format]) => self.read_by_format(text, format, Kind::Date)?,
            ("to_timestamp" | "str_to_date", [text, format]) => self.read_by_format(text, format, Kind::TIMESTAMP)?,
            _ => return Ok(None),
        }))
    }

    /// A date or a time. A bare literal is taken for a timestamp, in any spelling that its server takes.
    fn moment(&self, value: &Sql) -> Result<Sql> {
        match value.kind {
            Kind::Date | Kind::Timestamp { .. } | Kind::Time => Ok(value.clone()),
            _ if value.literal.is_some() => self.cast(value.clone(), Kind::TIMESTAMP),
            _ => bail!("it computes with what is not known to be a date"),
        }
    }

    pub fn date_part(&self, part: &str, moment: &Sql) -> Result<Sql> {
        let code = match part.to_lowercase().as_str() {
            "year" => "%Y",
            "month" => "%m",
            "day" => "%d",
            "hour" => "%H",
            "minute" => "%M",
            "dow" => "%w",
            "isodow" => "%u",
            "doy" => "%j",
            "epoch" if moment.kind != Kind::Time => "%s",
            other => bail!("SQLite's dates have no `{other}`"),
        };
        // PostgreSQL gives an exact number, which it does not divide as an integer.
        let text = format!("CAST(strftime('{code}', {}) AS INTEGER)", self.moment(moment)?.text);
        Ok(Sql::new(text, Kind::Decimal(None)))
    }

    fn start_of(&self, unit: &str, moment: &Sql) -> Result<Sql> {
        let moment = self.moment(moment)?.text;
        let text = match unit.to_lowercase().as_str() {
            unit @ ("year" | "month" | "day") => format!("datetime({moment}, 'start of {unit}')"),
            "week" => format!("datetime({moment}, 'start of day', '-6 days', 'weekday 1')"),
            "hour" => format!("strftime('%F %H:00:00', {moment})"),
            "minute" => format!("strftime('%F %H:%M:00', {moment})"),
            other => bail!("SQLite's dates have no `{other}`"),
        };
        Ok(Sql::new(text, Kind::TIMESTAMP))
    }

    fn read_by_format(&self, text: &Sql, format: &Sql, kind: Kind) -> Result<Sql> {
        let (text, format) = text.as_text().zip(format.as_text()).context("SQLite cannot read dates by a format")?;
        let (format, fields) = if self.session.is_mysql() {
            (format.to_owned(), &MYSQL_FIELDS[..])
        } else {
            (format.to_lowercase(), &POSTGRES_FIELDS[..])
        };
        let format = fields.iter().fold(format, |format, (own, usual)| format.replace(own, usual));
        let moment = DateTime::strptime(format, text)?;
        self.cast(Sql::of_value(Cell::Text(moment.to_string()), Kind::Unknown), kind)
    }

    /// `moment` with an interval added, or taken away.
    pub fn shifted(&self, moment: &Expr, shift: &Shift, subtracts: bool) -> Result<Sql> {
        let moment = self.write(moment)?;
        // A column of a view or of a subquery has no known kind, but only a date can be shifted.
        let moment = if moment.literal.is_some() { self.moment(&moment)? } else { moment };
        let times = shift.times.map(|times| self.write(times)).transpose()?;
        let mut arguments = moment.text;
        for &(amount, unit) in &shift.steps {
            let amount = if subtracts { -amount } else { amount };
            arguments += &match &times {
                Some(times) => {
                    ensure!(times.kind.is_number() || times.kind == Kind::Unknown, "an interval needs a number");
                    format!(", ({amount} * {}) || ' {unit}'", times.operand())
                }
                None => format!(", '{amount:+} {unit}'"),
            };
            // A server stops at the end of a shorter month, where SQLite would run on into the next.
            if matches!(unit, "months" | "years") {
                arguments += ", 'floor'";
            }
        }
        let is_whole_days = shift.steps.iter().all(|(_, unit)| matches!(*unit, "days" | "months" | "years"));
        Ok(match moment.kind {
            Kind::Time => Sql::new(format!("time({arguments})"), Kind::Time),
            Kind::Date if is_whole_days && self.session.is_mysql() => {
                Sql::new(format!("date({arguments})"), Kind::Date)
            }
            _ => Sql::new(format!("datetime({arguments})"), Kind::TIMESTAMP),
        })
    }
}

impl<'e> Shift<'e> {
    /// None for anything but an interval that is written out, or a multiple of one.
    pub fn of(expression: &'e Expr) -> Option<Self> {
        let once = |words: String| Some(Self { steps: steps_of(&words)?, times: None });
        let multiple = |shift: Self, times| shift.times.is_none().then_some(Self { times: Some(times), ..shift });
        match expression {
            Expr::Nested(inner) => Self::of(inner),
            Expr::Cast { expr, data_type: DataType::Interval { .. }, .. } => once(expr.to_string()),
            Expr::Interval(Interval { value, leading_field: Some(unit), last_field: None, .. }) => {
                once(format!("{value} {unit}")).or_else(|| multiple(once(format!("1 {unit}"))?, value))
            }
            Expr::Interval(Interval { value, leading_field: None, .. }) => once(value.to_string()),
            Expr::BinaryOp { left, op: BinaryOperator::Multiply, right } => match Self::of(right) {
                Some(shift) => multiple(shift, left),
                None => multiple(Self::of(left)?, right),
            },
            _ => None,
        }
    }
}

/// Reads an interval such as `'1 day 02:30'`.
fn steps_of(interval: &str) -> Option<Vec<(f64, &'static str)>> {
    let interval = interval.to_lowercase().replace('\'', "");
    let mut words = interval.split_whitespace();
    let number = |digits: &str| digits.parse().ok().filter(|number: &f64| number.is_finite());
    let mut steps = Vec::new();
    while let Some(amount) = words.next() {
        if amount.contains(':') && !amount.starts_with('-') {
            for (part, unit) in amount.split(':').zip(["hours", "minutes", "seconds"]) {
                steps.push((number(part)?, unit));
            }
            continue;
        }
        let word = words.next().filter(|word| !word.contains('_'))?;
        let (_, unit, factor) = INTERVAL_UNITS.iter().find(|(start, ..)| word.starts_with(start))?;
        steps.push((factor * number(amount)?, unit));
    }
    Some(steps)
}

pub fn is_utc(zone: &Sql) -> bool {
    zone.as_text().is_some_and(|name| name.eq_ignore_ascii_case("utc"))
}
