//! Dates and times of day, as people write them in English, and in digits in Chinese, Japanese and Korean.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::scanner::Scanner;
use super::value::{Date, Figure};
use crate::text::{MONTHS, static_regex};

const MONTH_NAME: &str = concat!(
    r"(?<month>(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?",
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?))\b",
);
const DAY: &str = r"(?<day>[0-9]{1,2})(?:st|nd|rd|th)?";
const YEAR: &str = r"(?<year>[12][0-9]{3})";

/// In the order in which they are tried, so that a shorter form takes no part of a longer one.
static DATE_FORMS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    [
        // 2026-03-02. A midnight that follows is part of the date, and any other time is left to be read.
        static_regex(&format!(
            r"\b(?<figure>{YEAR}[-–/.](?<month>[0-9]{{1,2}})[-–/.]{DAY}(?:[T ]00:00(?::00)?Z?|T)?)(?:\b|[0-9]{{2}}:)"
        )),
        // 02.03.2026
        static_regex(&format!(r"\b(?<first>[0-9]{{1,2}})[-/.](?<second>[0-9]{{1,2}})[-/.]{YEAR}\b")),
        // 2/3/26
        static_regex(r"\b(?<first>[0-9]{1,2})/(?<second>[0-9]{1,2})/(?<year>[0-9]{2})\b"),
        // 2 March 2026
        static_regex(&format!(r"\b{DAY}(?: of |\. |[ -]){MONTH_NAME}\.?,?[ -]{YEAR}\b")),
        // March 2nd, with or without a year
        static_regex(&format!(r"\b{MONTH_NAME}\.? (?:the )?{DAY}\b(?:,? {YEAR}\b)?")),
        // 2nd of March
        static_regex(&format!(r"\b{DAY}(?: of |[ -]){MONTH_NAME}")),
        // March 2026
        static_regex(&format!(r"\b{MONTH_NAME}\.?,? (?:of )?{YEAR}\b")),
    ]
});

static TIME_FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        // 5:30 p.m.
        static_regex(r"(?i)\b(?<hour>[0-9]{1,2})(?:[:.](?<minute>[0-5][0-9]))?\s?(?<half>[ap])(?:m\b|\.m\b\.?)"),
        // 17:30:00
        static_regex(r"\b(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::[0-5][0-9](?:\.[0-9]+)?)?Z?\b"),
        static_regex(r"(?i)\b(?:12 )?(?:(?<noon>noon|midday)|midnight)\b"),
    ]
});

/// 2026年3月2日, which may lack its year or its day.
pub fn take_east_asian_dates(scanner: &mut Scanner) {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            static_regex(&format!(r"(?:{YEAR} ?[年년] ?)?(?<month>[0-9]{{1,2}}) ?[月월] ?{DAY} ?[日号號일]")),
            static_regex(&format!(r"{YEAR} ?[年년] ?(?<month>[0-9]{{1,2}}) ?[月월]")),
        ]
    });
    for form in FORMS.iter() {
        scanner.take_matches(form, read_date);
    }
}

pub fn take_dates_and_times(scanner: &mut Scanner) {
    for form in DATE_FORMS.iter() {
        scanner.take_matches(form, read_date);
    }
    for form in TIME_FORMS.iter() {
        scanner.take_matches(form, read_time);
    }
}

fn group_number(captures: &Captures, group: &str) -> Option<u32> {
    captures.name(group)?.as_str().parse().ok()
}

fn read_date(captures: &Captures) -> Option<Figure> {
    let year = group_number(captures, "year").map(with_century);
    let date = if let Some(first) = group_number(captures, "first")
        && let Some(second) = group_number(captures, "second")
    {
        date_from_numbers(first, second, year)
    } else {
        let month = captures.name("month")?.as_str();
        // "2 may come" holds no date.
        if year.is_none() && matches!(month, "may" | "march" | "mar") {
            return None;
        }
        Date { year, month: month_number(month)?, day: group_number(captures, "day"), either_order: false }
    };
    let is_real = (1..=12).contains(&date.month) && date.day.is_none_or(|day| (1..=31).contains(&day));
    is_real.then_some(Figure::Date(date))
}

fn with_century(year: u32) -> u32 {
    match year {
        0..50 => year + 2000,
        50..100 => year + 1900,
        _ => year,
    }
}

/// The day is taken to come first, unless the second number cannot be a month.
fn date_from_numbers(first: u32, second: u32, year: Option<u32>) -> Date {
    if second > 12 {
        Date { year, month: first, day: Some(second), either_order: false }
    } else {
        Date { year, month: second, day: Some(first), either_order: first <= 12 }
    }
}

/// Reads a month in digits or by its name.
fn month_number(month: &str) -> Option<u32> {
    if let Ok(number) = month.parse() {
        return Some(number);
    }
    let name = month.to_lowercase();
    let index = MONTHS.iter().position(|start| name.starts_with(start))?;
    Some(index as u32 + 1)
}

fn read_time(captures: &Captures) -> Option<Figure> {
    let half_of_day = captures.name("half").map(|half| half.as_str());
    let hour = match (group_number(captures, "hour"), half_of_day) {
        (Some(hour @ 1..=12), Some("p" | "P")) => hour % 12 + 12,
        (Some(hour @ 1..=12), Some(_)) => hour % 12,
        (Some(hour @ 0..=24), None) => hour % 24,
        (Some(_), _) => return None,
        (None, _) if captures.name("noon").is_some() => 12,
        (None, _) => 0,
    };
    Some(Figure::Time(hour * 60 + group_number(captures, "minute").unwrap_or(0)))
}
