//! Tests that ask the agent one thing and check its answer: sheets of questions, and tables of facts.

pub mod check;
pub mod facts;
pub mod grade;
mod list;
mod preload;
pub mod questions;
mod single_turn;

pub use list::LIST_FORMAT;
