//! Reads dates and times in the spellings that PostgreSQL and MySQL take, and writes them in the one that SQLite does.

use std::sync::LazyLock;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use regex::{Captures, Regex};
use rusqlite::types::Value as Cell;

use super::types::Kind;
use super::values::{Converted, Loss, Session};
use crate::text::{MONTHS, static_regex};

const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// The abbreviations of zones that have one meaning, with their hours from UTC.
const ZONES: [(&str, i8); 19] = [
    ("z", 0),
    ("utc", 0),
    ("gmt", 0),
    ("wet", 0),
    ("bst", 1),
    ("cet", 1),
    ("cest", 2),
    ("eet", 2),
    ("eest", 3),
    ("msk", 3),
    ("jst", 9),
    ("est", -5),
    ("edt", -4),
    ("cst", -6),
    ("cdt", -5),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
];
/// Both servers take a year of two digits below this for one after 2000.
const FIRST_YEAR_OF_1900S: i16 = 70;
const FIRST_DAY: Date = Date::constant(1, 1, 1);

/// A time of day, with any offset that follows it.
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"(?:^|[ t])(\d{1,2}):(\d{1,2})(?::(\d{1,2})(\.\d+)?)?\s*([ap]m)?";
    static_regex(&format!(r"{time}\s*([+-]\d{{1,2}}(?::?\d\d){{0,2}})?"))
});
/// A time as six digits: alone, after a date's eight or six, or after a `T`.
static COMPACT_CLOCK: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"^(?:(\d{8}|\d{6})|(.*\d)[ t])(\d\d)(\d\d)(\d\d)($|[.z +-].*)"));

/// What a text says of a moment.
struct Written {
    date: Option<Date>,
    since_midnight: SignedDuration,
    zone: Option<TimeZone>,
}

/// None if the text is no date or time that is known.
pub fn read(text: &str, kind: Kind, session: &Session) -> Option<Converted> {
    let text = text.trim().to_lowercase();
    let (moment, loss) = match text.trim_start_matches('+') {
        "infinity" => (Date::MAX.at(23, 59, 59, 0), Some(Loss::Infinite)),
        "-infinity" => (FIRST_DAY.into(), Some(Loss::Infinite)),
        "epoch" => (Date::constant(1970, 1, 1).into(), None),
        _ if kind == Kind::Time => return time_of_day(&text, session).map(|time| Cell::Text(time).into()),
        _ => (moment(parse(&text, session)?, kind, session)?, None),
    };
    let format = if kind == Kind::Date { "%F" } else { "%F %T%.f" };
    Some(Converted { value: Cell::Text(moment.strftime(format).to_string()), loss })
}

/// A time with a zone is in UTC, since texts with different offsets would not sort.
fn moment(written: Written, kind: Kind, session: &Session) -> Option<DateTime> {
    let midnight = DateTime::from(written.date?);
    let Kind::Timestamp { is_zoned, digits } = kind else { return Some(midnight) };
    let unit = 10_i128.pow(9 - u32::from(digits));
    let nanoseconds = (written.since_midnight.as_nanos() + unit / 2) / unit * unit;
    let local = midnight.checked_add(SignedDuration::from_nanos(nanoseconds.try_into().ok()?)).ok()?;
    let zone = written.zone.as_ref().unwrap_or(&session.zone);
    if !is_zoned || zone.to_fixed_offset().is_ok_and(Offset::is_zero) {
        return Some(local);
    }
    Some(TimeZone::UTC.to_datetime(zone.to_timestamp(local).ok()?))
}

fn time_of_day(text: &str, session: &Session) -> Option<String> {
    let is_compact = text.len() == "hhmmss".len() && text.bytes().all(|byte| byte.is_ascii_digit());
    let text = if is_compact { format!("{}:{}:{}", &text[..2], &text[2..4], &text[4..]) } else { text.to_owned() };
    if !CLOCK.is_match(&text) {
        return None;
    }
    let written = parse(&text, session)?;
    if written.since_midnight == SignedDuration::from_hours(24) {
        return Some("24:00:00".to_owned());
    }
    let time = Time::midnight().checked_add(written.since_midnight).ok()?;
    let offset = written.zone.map_or(Some(Offset::UTC), |zone| zone.to_fixed_offset().ok())?;
    Some(time.wrapping_sub(offset.duration_since(Offset::UTC)).strftime("%T%.f").to_string())
}

/// `text` is in lower case.
fn parse(text: &str, session: &Session) -> Option<Written> {
    let text = if text.contains(':') { text.into() } else { COMPACT_CLOCK.replace(text, "$1$2 $3:$4:$5$6") };
    let mut written = Written { date: None, since_midnight: SignedDuration::ZERO, zone: None };
    let mut rest = text.to_string();
    if let Some(clock) = CLOCK.captures(&text) {
        written.since_midnight = since_midnight(&clock)?;
        if let Some(offset) = clock.get(6) {
            written.zone = Some(read_zone(offset.as_str())?);
        }
        rest.replace_range(clock.get(0)?.range(), " ");
        if let Some((before, last)) = rest.trim_end().rsplit_once(' ')
            && last.starts_with(char::is_alphabetic)
            && let Some(zone) = read_zone(last)
        {
            written.zone = Some(zone);
            rest.truncate(before.len());
        }
    }
    if !rest.trim().is_empty() {
        written.date = Some(read_date(&rest, session)?);
    }
    Some(written)
}

fn since_midnight(clock: &Captures) -> Option<SignedDuration> {
    let number = |group: usize| clock.get(group).map_or(Some(0), |digits| digits.as_str().parse::<i64>().ok());
    let hour = match clock.get(5).map(|half| half.as_str()) {
        Some("am") => number(1)? % 12,
        Some(_) => number(1)? % 12 + 12,
        None => number(1)?,
    };
    let fraction = clock.get(4).map_or(Some(0.0), |digits| digits.as_str().parse::<f64>().ok())?;
    let seconds = SignedDuration::from_secs((hour * 60 + number(2)?) * 60 + number(3)?);
    Some(seconds + SignedDuration::from_nanos((fraction * 1e9).round() as i64))
}

/// An offset, an abbreviation, or a name that the system knows, such as `Europe/Oslo`.
pub fn read_zone(text: &str) -> Option<TimeZone> {
    if let Some((_, hours)) = ZONES.iter().find(|(name, _)| text.eq_ignore_ascii_case(name)) {
        return Some(TimeZone::fixed(Offset::from_hours(*hours).ok()?));
    }
    let Some(digits) = text.strip_prefix(['+', '-']) else { return TimeZone::get(text).ok() };
    let digits = digits.replace(':', "");
    let padded = format!("{}{digits:0<6}", if digits.len() % 2 == 1 { "0" } else { "" });
    let part = |at: usize| padded.get(at..at + 2)?.parse::<i32>().ok();
    let seconds = (part(0)? * 60 + part(2)?) * 60 + part(4)?;
    Some(TimeZone::fixed(Offset::from_seconds(if text.starts_with('-') { -seconds } else { seconds }).ok()?))
}

fn read_date(text: &str, session: &Session) -> Option<Date> {
    let mut month_by_name = None;
    let mut numbers = Vec::new();
    for field in text.split(|c: char| !c.is_alphanumeric()).filter(|field| !field.is_empty()) {
        if field.bytes().all(|byte| byte.is_ascii_digit()) {
            numbers.push(field);
        } else if let Some(index) = MONTHS.iter().position(|month| field.starts_with(month)) {
            month_by_name = Some(index as i8 + 1);
        } else if !WEEKDAYS.iter().any(|day| field.starts_with(day)) && !["ad", "at", "t"].contains(&field) {
            return None;
        }
    }
    let is_year_first = numbers.first()?.len() > 2 || session.is_mysql();
    let (year, month, day) = match (&numbers[..], month_by_name) {
        ([year, day], Some(month)) if is_year_first => (*year, month, *day),
        ([day, year], Some(month)) => (*year, month, *day),
        ([all], None) if matches!(all.len(), 6 | 8) => {
            let (year, rest) = all.split_at(all.len() - 4);
            (year, rest[..2].parse().ok()?, &rest[2..])
        }
        ([year, month, day], None) if is_year_first => (*year, month.parse().ok()?, *day),
        ([day, month, year], None) if session.is_day_first => (*year, month.parse().ok()?, *day),
        ([month, day, year], None) => (*year, month.parse().ok()?, *day),
        _ => return None,
    };
    Date::new(read_year(year)?, month, day.parse().ok()?).ok()
}

pub fn read_year(digits: &str) -> Option<i16> {
    let number: i16 = digits.parse().ok()?;
    let century = match number {
        _ if digits.len() > 2 => 0,
        ..FIRST_YEAR_OF_1900S => 2000,
        _ => 1900,
    };
    Some(century + number)
}
