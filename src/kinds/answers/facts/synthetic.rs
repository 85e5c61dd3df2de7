//! Synthetic rows, by a smoothed bootstrap.
//!
//! Each starts from a real row, and every real row is used equally often. Its blanks and categories stay, which keeps
//! their shares and how they go together. Its amounts and dates move a little along their column's own distribution,
//! and its ids and names are made anew.

use std::collections::HashSet;

use jiff::civil::Date;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{FEW_VALUES, Record, Table};
use crate::meaning::{Figure, figure};
use crate::text::words;
use crate::types::{SeededRng, seeded_rng};

const TRIES_FOR_A_NEW_CODE: usize = 20;

enum Maker<'a> {
    Keep,
    /// The next whole number that no row has.
    Serial(i64),
    /// The column's values in order, in units of `step`.
    Amount {
        sorted: Vec<f64>,
        step: f64,
        decimals: usize,
    },
    Day {
        sorted: Vec<f64>,
    },
    /// The same shape with other digits.
    Code {
        taken: HashSet<String>,
    },
    /// The first word, with the rest of another.
    Name {
        all: Vec<&'a str>,
    },
}

impl Table {
    pub fn synthetic(&self, rows: usize, seed: u64) -> Self {
        let mut rng = seeded_rng(seed, "synthetic rows");
        let mut makers: Vec<_> = (0..self.columns.len()).map(|column| Maker::of(self, column)).collect();
        let (mut donors, mut records) = (self.records.iter().collect::<Vec<_>>(), Vec::with_capacity(rows));
        while records.len() < rows && !donors.is_empty() {
            donors.shuffle(&mut rng);
            for donor in donors.iter().take(rows - records.len()) {
                let cells = donor.cells.iter().zip(&mut makers).map(|(cell, maker)| {
                    cell.as_ref().map(|value| maker.make(value, &mut rng).unwrap_or_else(|| value.clone()))
                });
                records.push(Record { cells: cells.collect(), context: None });
            }
        }
        Self { columns: self.columns.clone(), records, reviewed: None }
    }
}

/// A number as we would write it, so that `007` is not one.
fn amount(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && number.abs() < 1e15 && number.to_string() == text)
}

/// The days from the calendar's start to an ISO date, which may have a time after it.
fn day(text: &str) -> Option<f64> {
    let date: Date = text.get(..10).filter(|start| start.matches('-').count() == 2)?.parse().ok()?;
    Some(date.since(Date::ZERO).ok()?.get_days().into())
}

impl<'a> Maker<'a> {
    fn of(table: &'a Table, column: usize) -> Self {
        let all: Vec<_> = table.records.iter().filter_map(|record| record.cells[column].as_deref()).collect();
        let distinct = table.values(column).len();
        let is_unique = distinct == all.len();
        let name = &table.columns[column];
        let is_named_as_key = words(name).last().is_some_and(|word| word == "id")
            || name.ends_with("Id")
            || name.ends_with("ID") && name.contains(char::is_lowercase);
        let sorted = |read: fn(&str) -> Option<f64>| {
            let mut values = all.iter().map(|value| read(value)).collect::<Option<Vec<_>>>()?;
            values.sort_by(f64::total_cmp);
            Some(values)
        };
        if all.is_empty() || distinct <= FEW_VALUES && 2 * distinct <= all.len() || is_named_as_key && !is_unique {
            Self::Keep
        } else if let Some(sorted) = sorted(amount) {
            let decimals =
                all.iter().map(|value| value.split_once('.').map_or(0, |(_, part)| part.len())).max().unwrap_or(0);
            if decimals == 0 && is_unique && is_named_as_key {
                return Self::Serial(sorted[sorted.len() - 1] as i64 + 1);
            }
            // Salaries in round hundreds stay in round hundreds.
            let is_step = |step: &f64| sorted.iter().all(|value| value % step == 0.0);
            let step =
                [1000.0, 100.0, 10.0, 1.0].into_iter().find(is_step).unwrap_or(0.1_f64.powi(decimals.min(12) as i32));
            Self::Amount { sorted, step, decimals: decimals.min(12) }
        } else if let Some(sorted) = sorted(day) {
            Self::Day { sorted }
        } else if !is_unique {
            Self::Keep
        } else if all
            .iter()
            .all(|value| matches!(figure(value), Some(Figure::Id(_))) || value.bytes().all(|c| c.is_ascii_digit()))
        {
            Self::Code { taken: all.into_iter().map(str::to_owned).collect() }
        } else if name.to_lowercase().contains("name")
            && all.iter().all(|value| {
                (1..=2).contains(&value.matches(' ').count())
                    && value.split(' ').all(|word| word.starts_with(char::is_uppercase))
            })
        {
            Self::Name { all }
        } else {
            Self::Keep
        }
    }

    /// None keeps the donor's value.
    fn make(&mut self, value: &str, rng: &mut SeededRng) -> Option<String> {
        match self {
            Self::Keep => None,
            Self::Serial(next) => Some(std::mem::replace(next, *next + 1).to_string()),
            Self::Amount { sorted, step, decimals } => {
                let moved = (nearby(sorted, amount(value)?, rng) / *step).round() * *step;
                // Adding zero turns a negative one into a plain one.
                Some((format!("{moved:.decimals$}", decimals = *decimals).parse::<f64>().ok()? + 0.0).to_string())
            }
            Self::Day { sorted } => {
                let days = jiff::Span::new().try_days(nearby(sorted, day(value)?, rng).round() as i64).ok()?;
                Some(format!("{}{}", Date::ZERO.checked_add(days).ok()?, value.get(10..)?))
            }
            Self::Code { taken } => (0..TRIES_FOR_A_NEW_CODE).find_map(|_| {
                let mut is_leading = true;
                // The first digit stays, and with it the code's length as a number.
                let roll = |c: char| match c.is_ascii_digit() && !std::mem::take(&mut is_leading) {
                    true => char::from(rng.random_range(b'0'..=b'9')),
                    false => c,
                };
                let code: String = value.chars().map(roll).collect();
                taken.insert(code.clone()).then_some(code)
            }),
            Self::Name { all } => Some(format!("{} {}", value.split_once(' ')?.0, all.choose(rng)?.split_once(' ')?.1)),
        }
    }
}

/// A value about a hundredth of the way up or down the column's order, and at least up to half a place.
fn nearby(sorted: &[f64], value: f64, rng: &mut SeededRng) -> f64 {
    let ties = sorted.partition_point(|other| *other < value)..sorted.partition_point(|other| *other <= value);
    let (last, reach) = ((sorted.len() - 1) as f64, (sorted.len() as f64 / 100.0).max(0.5));
    let rank = rng.random_range(ties.start as u32..ties.end as u32);
    let place = (f64::from(rank) + rng.random_range(-reach..=reach)).clamp(0.0, last);
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + (above - below) * place.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn staff(seed: u64) -> Table {
        let mut rng = seeded_rng(seed, "staff");
        let record = |i: u32| {
            let age = rng.random_range(20..65_u32);
            let (is_senior, pay) = (age > 45, age * 1000 + rng.random_range(0..200_u32) * 100);
            let cells = [
                Some(i.to_string()),
                Some(age.to_string()),
                Some(pay.to_string()),
                Some(if is_senior { "senior" } else { "junior" }.to_owned()),
                (!i.is_multiple_of(4)).then(|| format!("{}-03-{:02}", 2040 - age / 2, 1 + i % 28)),
                Some(format!("AB-{}", 1000 + i)),
            ];
            Record { cells: cells.into(), context: None }
        };
        let columns = ["id", "age", "pay", "grade", "joined", "badge"].map(str::to_owned).into();
        Table { columns, records: (1..=200).map(record).collect(), reviewed: None }
    }

    /// The mean and spread of pay, and its correlations with age, grade and the day of joining.
    fn shape(table: &Table) -> [f64; 5] {
        let number = |cell: &str| amount(cell).or(day(cell)).unwrap_or(f64::from(cell == "senior"));
        let moments = |other: usize| {
            let pair =
                |record: &Record| Some((number(record.cells[2].as_ref()?), number(record.cells[other].as_ref()?)));
            let pairs: Vec<_> = table.records.iter().filter_map(pair).collect();
            let mean =
                |of: &dyn Fn(f64, f64) -> f64| pairs.iter().map(|(a, b)| of(*a, *b)).sum::<f64>() / pairs.len() as f64;
            let (x, y) = (mean(&|a, _| a), mean(&|_, b| b));
            let (sx, sy) = (mean(&|a, _| (a - x).powi(2)).sqrt(), mean(&|_, b| (b - y).powi(2)).sqrt());
            [x, sx, mean(&|a, b| (a - x) * (b - y)) / sx / sy]
        };
        [moments(1)[0], moments(1)[1], moments(1)[2], moments(3)[2], moments(4)[2]]
    }

    #[test]
    fn new_rows_keep_types_distributions_blanks_and_correlations() {
        for seed in 0..3 {
            let real = staff(seed);
            let made = real.synthetic(600, seed);
            for (theirs, ours) in shape(&real).into_iter().zip(shape(&made)) {
                assert!((ours / theirs - 1.0).abs() < 0.03, "{theirs} became {ours}");
            }
            assert_eq!(made.records.iter().filter(|record| record.cells[4].is_none()).count(), 150);
            assert_eq!([made.values(0).len(), made.values(5).len()], [600, 600]);
            assert!(made.values(2).iter().all(|pay| pay.parse::<u32>().unwrap() % 100 == 0));
            assert!(made.values(2).difference(&real.values(2)).count() > 50);
            assert_eq!(made.records, real.synthetic(600, seed).records);
        }
    }
}
