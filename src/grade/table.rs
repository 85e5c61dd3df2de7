//! Finds the grader for each of a case's checks, by the check's name.

use super::grader::{FromCheck, Grader};
use crate::types::{Check, CheckData, CheckError};

/// The graders that a run knows. `kinds::graders` is the table of all that are built in.
#[derive(Clone, Default)]
pub struct GraderTable {
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    name: &'static str,
    build: fn(&Check) -> Result<Box<dyn Grader>, CheckError>,
}

impl GraderTable {
    /// Adds a grader, which runs after those that were added before it.
    pub fn with<G: FromCheck>(mut self) -> Self {
        self.entries.push(Entry { name: G::Check::NAME, build: build::<G> });
        self
    }

    /// Makes a grader for each check, in the table's order. A check that is unknown or malformed is an error.
    pub fn graders_for(&self, checks: &[Check]) -> Result<Vec<Box<dyn Grader>>, CheckError> {
        for check in checks {
            if !self.entries.iter().any(|entry| entry.name == check.name()) {
                return Err(CheckError::Unknown(check.name().to_owned()));
            }
        }
        let mut graders = Vec::with_capacity(checks.len());
        for entry in &self.entries {
            for check in checks.iter().filter(|check| check.name() == entry.name) {
                graders.push((entry.build)(check)?);
            }
        }
        Ok(graders)
    }
}

fn build<G: FromCheck>(check: &Check) -> Result<Box<dyn Grader>, CheckError> {
    Ok(Box::new(G::from_check(check.parse()?)))
}
