//! Compares a reply with a reference answer: as text, by value, or by meaning.

mod check;
mod dates;
mod figures;
mod literal;
mod numerals;
mod outcome;
mod respell;
mod scanner;
mod server;
mod similarity;
mod support;
mod value;

pub use check::{check, needs_model, prepare, validate};
pub use figures::{figure, figures, holds, mentions};
pub use outcome::Match;
pub use similarity::{cosine, embed};
pub use support::entailment;
pub use value::{Figure, Mention};
