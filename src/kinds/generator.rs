//! What a kind of test is given to make its cases, and what it gives back.

use std::path::Path;

use crate::llm::Author;
use crate::notices::Notices;
use crate::types::{Case, NO_MODEL, RunHeader, SCRIPTED};
use crate::world::World;

/// The run that cases are being made for.
pub struct GeneratorContext<'a> {
    pub world: &'a World,
    pub header: &'a RunHeader,
    pub author: Option<Author>,
    /// Where a generator may keep files of its own.
    pub store_folder: &'a Path,
    pub notices: &'a Notices,
}

impl GeneratorContext<'_> {
    pub fn seed(&self) -> u64 {
        self.header.settings.seed
    }

    pub fn has_critic(&self) -> bool {
        self.header.settings.models.critic.model != NO_MODEL
    }

    pub fn has_model_user(&self) -> bool {
        self.header.settings.models.user.model != SCRIPTED
    }
}

/// A generator's cases, with lines for the run's summary: what was left out, or stood in for.
pub struct Generated {
    pub cases: Vec<Case>,
    pub notes: Vec<String>,
}
