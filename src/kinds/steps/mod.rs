//! Step tests: from an intent to a procedure, its graphs, conversations along them, and a test at each step.

mod author;
pub mod check;
mod error;
mod folder;
mod from_rules;
pub mod grade;
mod graph;
mod links;
mod list;
mod paths;
mod recipe;
mod replay;
mod scene;
mod source;
mod split;
mod stages;
mod suite;
#[cfg(test)]
mod tests;
mod turn;
mod validate;

pub use folder::{holds_stages, intents_in, slug};
pub use list::LIST_FORMAT;
pub use recipe::{IntentSource, StepPlan};
pub use source::StepOptions;
pub use suite::step_check_of;
