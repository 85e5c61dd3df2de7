//! From a pack as the user named it to its world.

use anyhow::{Result, ensure};

use super::World;
use crate::data::read_text;
use crate::pack::{Overrides, Pack};
use crate::setting::Setting;

/// Which pack to load, and the files to use in place of its own.
#[derive(Debug, Clone, Default)]
pub struct PackChoice {
    /// A manifest, its folder, or a bundled pack's name.
    pub name: Option<String>,
    pub overrides: Overrides,
}

impl PackChoice {
    /// The pack's name, or the working folder if none was named.
    pub fn name_or_here(&self) -> &str {
        self.name.as_deref().unwrap_or(".")
    }

    pub fn load(&self) -> Result<World> {
        World::new(Pack::load(self.name_or_here(), &self.overrides)?)
    }

    /// For the kinds of test that can do without a pack.
    pub fn load_if_named(&self) -> Result<World> {
        if self.name.is_some() { self.load() } else { self.load_prompt_only() }
    }

    /// A world with no database, tools or policies. It holds at most the agent's prompt.
    pub fn load_prompt_only(&self) -> Result<World> {
        ensure!(self.overrides.database.is_none(), "{} needs a pack. Name one, or leave it out", Setting::Database);
        let prompt = match &self.overrides.prompt {
            Some(file) => read_text(file)?,
            None => String::new(),
        };
        World::new(Pack { prompt, ..Pack::default() })
    }
}
