//! Rows of a table, as cases: the agent reads a context that describes the row, and reports each field in a tag.

mod context;
mod generate;
mod load;
mod source;
mod synthetic;
mod table;

pub use load::{CONTEXT_COLUMN, saved_columns};
pub use source::{FactOptions, FactSet};
pub use table::FactTable;
