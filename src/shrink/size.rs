//! How large a case is.

use std::fmt;

use crate::text::count;
use crate::types::Case;

/// Sizes compare by their requests, then by their turns, and then by their setup.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    requests: usize,
    turns: usize,
    setup_statements: usize,
}

impl Size {
    pub fn of(case: &Case) -> Self {
        let pushes: usize = case.plan.goals().map(|(_, goal)| goal.pushes.len()).sum();
        Self {
            requests: case.requests().len(),
            turns: case.plan.steps.len() + pushes,
            setup_statements: case.setup.len(),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let requests = count(self.requests, "request");
        let turns = count(self.turns, "turn");
        let setup = count(self.setup_statements, "setup statement");
        write!(f, "{requests}, {turns}, {setup}")
    }
}
