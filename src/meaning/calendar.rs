//! Dates and times of day, as people write them in English.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::figures::{Figure, Scan};
use crate::text::pattern;

/// A date, which may lack its year or its day.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Date {
    pub year: Option<u32>,
    pub month: u32,
    pub day: Option<u32>,
    /// Written like 02/03/2026, which does not say whether the day or the month comes first.
    pub either_order: bool,
}

impl Date {
    /// A year left out is taken as understood. A day left out is not.
    pub(super) fn gives(&self, reference: &Self) -> bool {
        let same_year = self.year.zip(reference.year).is_none_or(|(a, b)| a == b);
        let same_day = self.month == reference.month && (reference.day.is_none() || self.day == reference.day);
        let swapped = self.day == Some(reference.month) && reference.day == Some(self.month);
        same_year && (same_day || swapped && self.either_order != reference.either_order)
    }
}

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

pub(super) fn scan(scan: &mut Scan) {
    static DATES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let month = concat!(
            r"(?<month>(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?",
            r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?))\b",
        );
        let (day, year) = (r"(?<day>[0-9]{1,2})(?:st|nd|rd|th)?", r"(?<year>[12][0-9]{3})");
        let forms = [
            format!(
                r"\b(?<it>{year}[-/.](?<month>[0-9]{{1,2}})[-/.]{day}(?:[T ]00:00(?::00)?Z?|T)?)(?:\b|[0-9]{{2}}:)"
            ),
            format!(r"\b(?<first>[0-9]{{1,2}})[-/.](?<second>[0-9]{{1,2}})[-/.]{year}\b"),
            r"\b(?<first>[0-9]{1,2})/(?<second>[0-9]{1,2})/(?<year>[0-9]{2})\b".to_owned(),
            format!(r"\b{day}(?: of |[ -]){month}\.?,?[ -]{year}\b"),
            format!(r"\b{month}\.? (?:the )?{day}\b(?:,? {year}\b)?"),
            format!(r"\b{day}(?: of |[ -]){month}"),
            format!(r"\b{month}\.?,? (?:of )?{year}\b"),
        ];
        forms.iter().map(|form| pattern(form)).collect()
    });
    static TIMES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            pattern(r"(?i)\b(?<hour>[0-9]{1,2})(?:[:.](?<minute>[0-5][0-9]))?\s?(?<half>[ap])(?:m\b|\.m\b\.?)"),
            pattern(r"\b(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::[0-5][0-9](?:\.[0-9]+)?)?Z?\b"),
            pattern(r"(?i)\b(?:12 )?(?:(?<noon>noon|midday)|midnight)\b"),
        ]
    });
    DATES.iter().for_each(|form| scan.take(form, date));
    TIMES.iter().for_each(|form| scan.take(form, time));
}

fn part(found: &Captures, name: &str) -> Option<u32> {
    found.name(name)?.as_str().parse().ok()
}

fn date(found: &Captures) -> Option<Figure> {
    let year = part(found, "year").map(|year| match year {
        0..50 => year + 2000,
        50..100 => year + 1900,
        _ => year,
    });
    let (month, day, either_order) = match part(found, "first").zip(part(found, "second")) {
        Some((first, second)) if second > 12 => (first, Some(second), false),
        Some((first, second)) => (second, Some(first), first <= 12),
        None => {
            let name = found.name("month")?.as_str();
            // "2 may come" holds no date.
            if year.is_none() && matches!(name, "may" | "march" | "mar") {
                return None;
            }
            let named = || (1..).zip(MONTHS).find(|(_, month)| name.to_lowercase().starts_with(month));
            (name.parse().ok().or_else(|| Some(named()?.0))?, part(found, "day"), false)
        }
    };
    let is_real = (1..=12).contains(&month) && day.is_none_or(|day| (1..=31).contains(&day));
    is_real.then_some(Figure::Date(Date { year, month, day, either_order }))
}

fn time(found: &Captures) -> Option<Figure> {
    let hour = match (part(found, "hour"), found.name("half").map(|half| half.as_str())) {
        (Some(hour @ 1..=12), Some("p" | "P")) => hour % 12 + 12,
        (Some(hour @ 1..=12), Some(_)) => hour % 12,
        (Some(hour @ 0..=24), None) => hour % 24,
        (Some(_), _) => return None,
        (None, _) => found.name("noon").map_or(0, |_| 12),
    };
    Some(Figure::Time(hour * 60 + part(found, "minute").unwrap_or(0)))
}
