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

pub use filler::estimate_tokens;
pub use generate::MemoryOptions;
pub use list::LIST_FORMAT;
pub use scenarios::SCENARIOS;
pub use span::{at_each_span, parse_span};
