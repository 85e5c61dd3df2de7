//! Synthetic rows, by a smoothed bootstrap.
//!
//! Each starts from a real row, and every real row is used equally often. Its blanks and categories stay, which keeps
//! their shares and how they go together. Its amounts and dates move a little along their column's own distribution,
//! and its ids and names are made anew.

use std::collections::HashSet;

use jiff::civil::Date;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::table::{FactTable, MAX_CATEGORIES, Record};
use crate::meaning::{Figure, figure};
use crate::text::words;
use crate::types::{SeededRng, seeded_rng};

const MAX_TRIES_FOR_A_CODE: usize = 20;
/// From here on, an `f64` is close to losing whole numbers.
const MAX_AMOUNT: f64 = 1e15;
const MAX_DECIMALS: usize = 12;
/// Where every amount of a column is a multiple of one of these, the new ones are too.
const ROUND_STEPS: [f64; 4] = [1000.0, 100.0, 10.0, 1.0];
const ISO_DATE_BYTES: usize = "2026-03-02".len();

impl FactTable {
    /// A table of `rows` new rows that are shaped like this table's.
    pub fn synthetic(&self, rows: usize, seed: u64) -> Self {
        let mut rng = seeded_rng(seed, "synthetic rows");
        let mut generators: Vec<_> =
            (0..self.columns.len()).map(|column| ValueGenerator::for_column(self, column)).collect();
        let mut originals: Vec<_> = self.records.iter().collect();
        let mut records = Vec::with_capacity(rows);
        while records.len() < rows && !originals.is_empty() {
            originals.shuffle(&mut rng);
            for original in originals.iter().take(rows - records.len()) {
                records.push(vary_record(original, &mut generators, &mut rng));
            }
        }
        Self { columns: self.columns.clone(), records, reviewed: None }
    }
}

fn vary_record(original: &Record, generators: &mut [ValueGenerator], rng: &mut SeededRng) -> Record {
    let mut cells = Vec::with_capacity(original.cells.len());
    for (cell, generator) in original.cells.iter().zip(generators) {
        let varied = cell.as_deref().and_then(|value| generator.vary(value, rng));
        cells.push(varied.or_else(|| cell.clone()));
    }
    Record { cells, context: None }
}

/// How the values of one column are made from those of the real rows.
enum ValueGenerator<'a> {
    Keep,
    /// Whole numbers that no row has.
    Serial {
        next: i64,
    },
    /// A nearby amount, rounded to a multiple of `step`.
    Amount {
        sorted: Vec<f64>,
        step: f64,
        decimals: usize,
    },
    /// A nearby date. The column's dates are held as `parse_day` gives them.
    Day {
        sorted: Vec<f64>,
    },
    /// The same shape with other digits.
    Code {
        taken: HashSet<String>,
    },
    /// The first word of the name, with the rest of another.
    Name {
        names: Vec<&'a str>,
    },
}

impl<'a> ValueGenerator<'a> {
    /// Chooses by the column's name, and by what its values look like.
    fn for_column(table: &'a FactTable, column: usize) -> Self {
        let name = &table.columns[column];
        let values: Vec<_> = table.values(column).collect();
        let distinct = table.distinct_values(column).len();
        let is_unique = distinct == values.len();
        let is_categorical = distinct <= MAX_CATEGORIES && 2 * distinct <= values.len();
        let is_key = is_named_like_a_key(name);
        let is_foreign_key = is_key && !is_unique;
        if values.is_empty() || is_categorical || is_foreign_key {
            return Self::Keep;
        }
        if let Some(sorted) = parse_sorted(&values, parse_amount) {
            let decimals = values.iter().map(|value| decimal_places(value)).max().unwrap_or(0);
            if decimals == 0 && is_key {
                let largest = sorted[sorted.len() - 1];
                return Self::Serial { next: largest as i64 + 1 };
            }
            let decimals = decimals.min(MAX_DECIMALS);
            return Self::Amount { step: rounding_step(&sorted, decimals), sorted, decimals };
        }
        if let Some(sorted) = parse_sorted(&values, parse_day) {
            return Self::Day { sorted };
        }
        if is_unique && values.iter().all(|value| is_code(value)) {
            return Self::Code { taken: values.into_iter().map(str::to_owned).collect() };
        }
        if is_unique && name.to_lowercase().contains("name") && values.iter().all(|value| is_full_name(value)) {
            return Self::Name { names: values };
        }
        Self::Keep
    }

    /// A new value in place of a real row's. None keeps the real one.
    fn vary(&mut self, value: &str, rng: &mut SeededRng) -> Option<String> {
        match self {
            Self::Keep => None,
            Self::Serial { next } => {
                let serial = next.to_string();
                *next += 1;
                Some(serial)
            }
            Self::Amount { sorted, step, decimals } => {
                let moved = nearby(sorted, parse_amount(value)?, rng);
                format_amount((moved / *step).round() * *step, *decimals)
            }
            Self::Day { sorted } => {
                let day = nearby(sorted, parse_day(value)?, rng).round() as i64;
                let date = Date::ZERO.checked_add(jiff::Span::new().try_days(day).ok()?).ok()?;
                let time = value.get(ISO_DATE_BYTES..)?;
                Some(format!("{date}{time}"))
            }
            Self::Code { taken } => {
                for _ in 0..MAX_TRIES_FOR_A_CODE {
                    let code = with_other_digits(value, rng);
                    if taken.insert(code.clone()) {
                        return Some(code);
                    }
                }
                None
            }
            Self::Name { names } => {
                let (first_name, _) = value.split_once(' ')?;
                let (_, surname) = names.choose(rng)?.split_once(' ')?;
                Some(format!("{first_name} {surname}"))
            }
        }
    }
}

/// Whether a column is named like `id`, `user_id`, `userId` or `userID`.
fn is_named_like_a_key(name: &str) -> bool {
    words(name).last().is_some_and(|word| word == "id")
        || name.ends_with("Id")
        || (name.ends_with("ID") && name.contains(char::is_lowercase))
}

fn is_code(value: &str) -> bool {
    matches!(figure(value), Some(Figure::Id(_))) || value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it is two or three words, each with a capital letter.
fn is_full_name(value: &str) -> bool {
    (2..=3).contains(&value.split(' ').count()) && value.split(' ').all(|word| word.starts_with(char::is_uppercase))
}

/// The values as numbers in ascending order, if every one can be parsed.
fn parse_sorted(values: &[&str], parse: fn(&str) -> Option<f64>) -> Option<Vec<f64>> {
    let mut numbers = values.iter().map(|value| parse(value)).collect::<Option<Vec<_>>>()?;
    numbers.sort_by(f64::total_cmp);
    Some(numbers)
}

/// A number that is written as we would write it, so that `007` is not one.
fn parse_amount(text: &str) -> Option<f64> {
    let number: f64 = text.parse().ok()?;
    (number.is_finite() && number.abs() < MAX_AMOUNT && number.to_string() == text).then_some(number)
}

/// Writes an amount with at most so many decimals, and with no trailing zeros.
fn format_amount(amount: f64, decimals: usize) -> Option<String> {
    let rounded: f64 = format!("{amount:.decimals$}").parse().ok()?;
    // Adding zero turns a negative zero into a plain one.
    Some((rounded + 0.0).to_string())
}

fn decimal_places(amount: &str) -> usize {
    amount.split_once('.').map_or(0, |(_, fraction)| fraction.len())
}

/// The coarsest step that all the amounts keep to, so that salaries in round hundreds stay in round hundreds.
fn rounding_step(amounts: &[f64], decimals: usize) -> f64 {
    let round_step = ROUND_STEPS.into_iter().find(|step| amounts.iter().all(|amount| amount % step == 0.0));
    round_step.unwrap_or(0.1_f64.powi(decimals as i32))
}

/// The days from the calendar's start to an ISO date, which may have a time after it.
fn parse_day(text: &str) -> Option<f64> {
    let date = text.get(..ISO_DATE_BYTES).filter(|date| date.matches('-').count() == 2)?;
    let date: Date = date.parse().ok()?;
    Some(date.since(Date::ZERO).ok()?.get_days().into())
}

/// Draws every digit of a code anew but the first, which keeps the code's length as a number.
fn with_other_digits(code: &str, rng: &mut SeededRng) -> String {
    let mut varied = String::with_capacity(code.len());
    let mut is_past_first_digit = false;
    for c in code.chars() {
        if c.is_ascii_digit() && is_past_first_digit {
            varied.push(char::from(rng.random_range(b'0'..=b'9')));
        } else {
            varied.push(c);
        }
        is_past_first_digit |= c.is_ascii_digit();
    }
    varied
}

/// A value near `value` in the column's order.
///
/// It moves by up to a hundredth of the ranks, or half a rank if that is more.
fn nearby(sorted: &[f64], value: f64, rng: &mut SeededRng) -> f64 {
    let first_tie = sorted.partition_point(|other| *other < value);
    let past_ties = sorted.partition_point(|other| *other <= value);
    let rank = rng.random_range(first_tie as u32..past_ties as u32);

    let max_shift = (sorted.len() as f64 / 100.0).max(0.5);
    let last_rank = (sorted.len() - 1) as f64;
    let new_rank = (f64::from(rank) + rng.random_range(-max_shift..=max_shift)).clamp(0.0, last_rank);

    let below = sorted[new_rank.floor() as usize];
    let above = sorted[new_rank.ceil() as usize];
    below + (above - below) * new_rank.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    const AGE: usize = 1;
    const PAY: usize = 2;
    const GRADE: usize = 3;
    const JOINED: usize = 4;

    fn employee(id: u32, rng: &mut SeededRng) -> Record {
        let age = rng.random_range(20..65_u32);
        let pay = age * 1000 + rng.random_range(0..200_u32) * 100;
        let cells = [
            Some(id.to_string()),
            Some(age.to_string()),
            Some(pay.to_string()),
            Some(if age > 45 { "senior" } else { "junior" }.to_owned()),
            (!id.is_multiple_of(4)).then(|| format!("{}-03-{:02}", 2040 - age / 2, 1 + id % 28)),
            Some(format!("AB-{}", 1000 + id)),
        ];
        Record { cells: cells.into(), context: None }
    }

    fn staff(seed: u64) -> FactTable {
        let mut rng = seeded_rng(seed, "staff");
        let columns = ["id", "age", "pay", "grade", "joined", "badge"].map(str::to_owned).into();
        FactTable { columns, records: (1..=200).map(|id| employee(id, &mut rng)).collect(), reviewed: None }
    }

    fn number(cell: &str) -> f64 {
        parse_amount(cell).or(parse_day(cell)).unwrap_or(f64::from(cell == "senior"))
    }

    fn mean(values: &[f64]) -> f64 {
        values.iter().sum::<f64>() / values.len() as f64
    }

    fn covariance(xs: &[f64], ys: &[f64]) -> f64 {
        let mean_x = mean(xs);
        let mean_y = mean(ys);
        let products: Vec<_> = xs.iter().zip(ys).map(|(x, y)| (x - mean_x) * (y - mean_y)).collect();
        mean(&products)
    }

    fn deviation(values: &[f64]) -> f64 {
        covariance(values, values).sqrt()
    }

    fn correlation_with_pay(table: &FactTable, column: usize) -> f64 {
        let mut pays = Vec::new();
        let mut others = Vec::new();
        for record in &table.records {
            if let Some(pay) = &record.cells[PAY]
                && let Some(other) = &record.cells[column]
            {
                pays.push(number(pay));
                others.push(number(other));
            }
        }
        covariance(&pays, &others) / deviation(&pays) / deviation(&others)
    }

    /// The mean and spread of pay, and its correlations with age, grade and the day of joining.
    fn shape(table: &FactTable) -> [f64; 5] {
        let pays: Vec<_> = table.values(PAY).map(number).collect();
        [
            mean(&pays),
            deviation(&pays),
            correlation_with_pay(table, AGE),
            correlation_with_pay(table, GRADE),
            correlation_with_pay(table, JOINED),
        ]
    }

    #[test]
    fn new_rows_keep_types_distributions_blanks_and_correlations() {
        for seed in 0..3 {
            let real = staff(seed);
            let made = real.synthetic(600, seed);
            for (theirs, ours) in shape(&real).into_iter().zip(shape(&made)) {
                assert!((ours / theirs - 1.0).abs() < 0.03, "{theirs} became {ours}");
            }
            assert_eq!(made.records.iter().filter(|record| record.cells[JOINED].is_none()).count(), 150);
            assert_eq!([made.distinct_values(0).len(), made.distinct_values(5).len()], [600, 600]);
            assert!(made.distinct_values(PAY).iter().all(|pay| pay.parse::<u32>().unwrap() % 100 == 0));
            assert!(made.distinct_values(PAY).difference(&real.distinct_values(PAY)).count() > 50);
            assert_eq!(made.records, real.synthetic(600, seed).records);
        }
    }
}
