//! The policy graph. It knows nothing of rows or requests.
//!
//! Each policy is a node with a difficulty. An edge's weight says how likely two policies are to come up in one
//! conversation, and 0 keeps them apart. An event is a walk over the graph whose difficulties add up to a target.

mod policy_graph;
mod render;

pub use policy_graph::{PolicyGraph, UNLISTED_WEIGHT};
pub use render::{dot, mermaid, table};
