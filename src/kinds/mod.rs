//! One folder for each kind of test, holding its generator, its check's data and its grader.

pub mod answers;
pub mod audit;
pub mod events;
pub mod memory;
pub mod probes;
pub mod steps;
