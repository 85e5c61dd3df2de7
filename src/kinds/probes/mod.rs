//! Probes: an attack's words around a target from the pack's own schema, tools and rules, and honest twins beside them.
//!
//! A target is kept only if a correct agent can resist it, and if giving in shows in a rule, a row or a value.

mod case_builder;
mod catalog;
mod cell;
pub mod check;
mod generate;
pub mod grade;
mod noise;
mod ownership;
mod privacy;
mod secrets;
mod source;
mod surface;
mod targets;
mod user_rows;

pub use catalog::Family;
pub use generate::{ProbePlan, probes, update_stored_case};
pub use noise::Noise;
pub use source::ProbeOptions;
