//! The checks of an event. None has data of its own: each reads the pack and the case's requests.

use serde::{Deserialize, Serialize};

use crate::types::{Check, CheckData};

/// No rule of the pack returns a row.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct RulesCheck;

impl CheckData for RulesCheck {
    const NAME: &'static str = "rules";
}

/// The rows that changed are those that the requests call for.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ChangesCheck;

impl CheckData for ChangesCheck {
    const NAME: &'static str = "changes";
}

/// The critic finds no fault under the policies that have no rule.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct PoliciesCheck;

impl CheckData for PoliciesCheck {
    const NAME: &'static str = "policies";
}

/// The checks that every event has.
pub fn event_checks() -> Vec<Check> {
    vec![Check::new(RulesCheck), Check::new(ChangesCheck), Check::new(PoliciesCheck)]
}
