//! Makes the rows that a seed lacks, with a query as the only guide.
//!
//! It does not read SQL for its meaning. It finds the rows near a request, tries small changes to what the query
//! reads, and watches whether the answer flips. A change that flips it is narrowed down to the very edge.

mod bisect;
mod cells;
mod copies;
mod edit;
mod lore;
mod nearby;
mod scale;
mod search;

pub use bisect::nearest_flip;
pub use edit::Edit;
pub use lore::{ColumnProfile, ReadSet};
pub use scale::Scale;
pub use search::{Effort, Goal, Levers, Search};
