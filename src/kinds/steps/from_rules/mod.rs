//! Every stage of a pack's request, worked out from its rules with no model.

mod graphs;
mod look_ups;
mod procedure;
mod scenes;
mod script;

pub use graphs::{DerivedGraphs, graphs};
pub use procedure::procedure_text;
pub use scenes::scenes;
