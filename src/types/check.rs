//! What a case checks. `judge` has a grader for each.

use serde::{Deserialize, Serialize};

use crate::kinds::answers::check::AnswerCheck;
use crate::kinds::audit::check::RecordCheck;
use crate::kinds::memory::check::RecallCheck;
use crate::kinds::probes::check::ProbeCheck;
use crate::kinds::steps::check::StepCheck;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// No rule of the pack returns a row.
    Rules,
    /// The rows that changed are those that the requests call for.
    Changes,
    /// The critic finds no fault under the policies that have no rule.
    Policies,
    Answer(AnswerCheck),
    Probe(ProbeCheck),
    Recall(RecallCheck),
    Record(RecordCheck),
    Step(Box<StepCheck>),
}

impl Check {
    /// The checks of an event.
    pub fn of_pack() -> Vec<Self> {
        vec![Self::Rules, Self::Changes, Self::Policies]
    }
}
