//! The arguments that name a pack, and the world that they lead to.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::data::read_text;
use crate::pack::{Overrides, Pack};
use crate::types::RunHeader;
use crate::world::World;

/// Files given on the command line in place of the pack's own.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct OverrideArgs {
    /// Use this database in place of the pack's
    #[arg(long, value_name = "PATH", help_heading = "Pack")]
    pub database: Option<PathBuf>,
    /// Use this system prompt in place of the pack's
    #[arg(long, value_name = "FILE", help_heading = "Pack")]
    pub prompt: Option<PathBuf>,
}

impl OverrideArgs {
    pub fn to_overrides(&self) -> Overrides {
        Overrides { database: self.database.clone(), prompt: self.prompt.clone() }
    }
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct PackArg {
    /// A redtape.toml, its folder, or a bundled pack: library, retail, bank [default: this folder]
    pub pack: Option<String>,
    #[command(flatten)]
    pub overrides: OverrideArgs,
}

impl PackArg {
    pub fn name(&self) -> &str {
        self.pack.as_deref().unwrap_or(".")
    }

    pub fn load(&self) -> Result<World> {
        World::new(Pack::load(self.name(), &self.overrides.to_overrides())?)
    }
}

#[derive(Debug, clap::Args)]
pub struct OptionalPack {
    /// Take the agent's prompt, tools and settings from this pack
    #[arg(long, value_name = "PACK", help_heading = "Pack")]
    pub pack: Option<String>,
    #[command(flatten)]
    pub overrides: OverrideArgs,
}

impl OptionalPack {
    pub fn load(&self) -> Result<World> {
        match &self.pack {
            Some(name) => World::new(Pack::load(name, &self.overrides.to_overrides())?),
            None => packless_world(&self.overrides.to_overrides()),
        }
    }
}

/// The world of a command that was given no pack. It holds at most the agent's prompt.
pub fn packless_world(overrides: &Overrides) -> Result<World> {
    ensure!(overrides.database.is_none(), "--database needs a pack. Name one, or leave it out");
    let prompt = overrides.prompt.as_deref().map(read_text).transpose()?.unwrap_or_default();
    World::new(Pack { prompt, ..Pack::default() })
}

/// The world that a run was played in, from the pack that it stored.
pub fn stored_world(header: &RunHeader) -> Result<World> {
    let pack: Pack = serde_json::from_value(header.pack.clone().context("the run holds no pack")?)?;
    let world = World::new(pack).context("cannot load the run's pack")?;
    let is_same =
        header.fingerprints.get("database").is_none_or(|old| world.fingerprints().get("database") == Some(old));
    ensure!(
        is_same,
        "the database has changed since run {} was made. Put the old one back, or start a new run",
        header.id
    );
    Ok(world)
}

pub fn stored_pack(header: &RunHeader) -> Pack {
    serde_json::from_value(header.pack.clone().unwrap_or_default()).unwrap_or_default()
}

/// A run's pack as its files are now, so that a mended prompt is what gets tested; or the one that is named.
pub fn current_world(header: &RunHeader, named: &PackArg) -> Result<World> {
    let stored = stored_pack(header);
    let Overrides { database, prompt } = named.overrides.to_overrides();
    match (&named.pack, stored.origin.clone()) {
        (Some(_), _) => named.load(),
        (None, Some((name, old))) if stored.folder.as_ref().is_none_or(|folder| folder.exists()) => World::new(
            Pack::load(&name, &Overrides { database: database.or(old.database), prompt: prompt.or(old.prompt) })?,
        ),
        (None, _) => {
            let prompt = prompt.as_deref().map(read_text).transpose()?.unwrap_or_else(|| stored.prompt.clone());
            World::new(Pack { prompt, ..stored })
        }
    }
}
