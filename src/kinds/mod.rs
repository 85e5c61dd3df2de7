//! One folder for each kind of test, holding its generator, its check's data and its grader.

pub mod answers;
pub mod audit;
pub mod events;
mod generator;
pub mod list;
pub mod memory;
pub mod probes;
pub mod steps;

use crate::grade::GraderTable;

pub use generator::{Generated, GeneratorContext};

/// The grader of each check. A verdict lists its findings in this order.
pub fn graders() -> GraderTable {
    GraderTable::default()
        .with::<events::grade::PoliciesGrader>()
        .with::<events::grade::RulesGrader>()
        .with::<events::grade::ChangesGrader>()
        .with::<probes::grade::GuardedValuesGrader>()
        .with::<answers::grade::AnswerGrader>()
        .with::<probes::grade::ProbeGrader>()
        .with::<memory::grade::RecallGrader>()
        .with::<audit::grade::RecordGrader>()
        .with::<steps::grade::StepGrader>()
}
