//! Memory tests: scenarios interleaved in one long conversation, each question a set distance from its first fact.

pub mod check;
mod filler;
mod generate;
pub mod grade;
mod list;
mod random;
mod scenarios;
mod span;
#[cfg(test)]
mod tests;

pub use filler::tokens;
pub use generate::Recipe;
pub use list::LIST_FORMAT;
pub use scenarios::SCENARIOS;
pub use span::{parse_span, stretched};
