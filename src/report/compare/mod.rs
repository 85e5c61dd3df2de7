//! Compares two runs, case by case.

mod comparison;
mod differences;
mod output;

pub use comparison::Comparison;
