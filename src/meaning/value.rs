//! A number, date, time or id, as a value that does not depend on how it was written.

use std::ops::Range;

/// How far apart two numbers may be, relative to their size, through binary rounding alone.
pub const ROUNDING_ERROR: f64 = 4.0 * f64::EPSILON;

/// Something that is compared exactly, however it is written.
#[derive(Debug, Clone, PartialEq)]
pub enum Figure {
    Number(f64),
    Date(Date),
    /// Minutes after midnight.
    Time(u32),
    /// An e-mail address in lower case, or a code's letters and digits in lower case.
    Id(String),
}

impl Figure {
    /// Whether `self`, as a reply wrote it, gives `reference`. A date may add a year that the reference lacks.
    pub fn gives(&self, reference: &Self) -> bool {
        match (self, reference) {
            (Self::Number(a), Self::Number(b)) => (a - b).abs() <= ROUNDING_ERROR * a.abs().max(b.abs()),
            (Self::Date(date), Self::Date(reference)) => date.gives(reference),
            _ => self == reference,
        }
    }
}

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
    fn gives(&self, reference: &Self) -> bool {
        let same_year = self.year.zip(reference.year).is_none_or(|(a, b)| a == b);
        let same_day = self.month == reference.month && (reference.day.is_none() || self.day == reference.day);
        let is_swapped = self.day == Some(reference.month) && reference.day == Some(self.month);
        // Two dates that are both written in figures are taken to be in the same order.
        let may_be_swapped = self.either_order != reference.either_order;
        same_year && (same_day || (is_swapped && may_be_swapped))
    }
}

/// A figure, and where it stands in its text.
#[derive(Debug, Clone, PartialEq)]
pub struct Mention {
    pub figure: Figure,
    pub span: Range<usize>,
}
