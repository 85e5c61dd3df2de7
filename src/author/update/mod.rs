//! Brings a pack up to date with its prompt, schema and tools, drafting only what differs.
//!
//! A part that is still as it was drafted may be drafted again. One that a person has edited is never replaced.

mod database;
mod prompt;
mod real_tools;
mod recompile;
mod save;
mod state;
mod tools;

use std::path::Path;

use anyhow::{Result, ensure};

use super::draft::draft;
use super::options::{InitOptions, InitReport};
use crate::pack::{MANIFEST_FILE, Overrides, Pack};
use crate::setting::Setting;
pub use real_tools::{accept_tools, redraft_tools};
use state::Update;

/// Loads the pack that is to be updated. It must be in `folder`, and its files must have no faults.
pub fn load_for_update(folder: &Path, overrides: &Overrides) -> Result<Pack> {
    ensure!(
        folder.join(MANIFEST_FILE).is_file(),
        "there is no pack in {}. Leave out {} to make one",
        folder.display(),
        Setting::Update
    );
    let pack = Pack::load(&folder.to_string_lossy(), overrides)?;
    pack.problems.clone().into_result()?;
    Ok(pack)
}

/// Updates the files of `pack`, which [`load_for_update`] loaded. Nothing is written if nothing differs.
pub async fn update(options: &InitOptions, pack: Pack) -> Result<InitReport> {
    let mut update = Update::new(options, pack)?;
    update.sync_prompt()?;
    let empty_world = update.sync_database()?;
    update.sync_tools()?;
    let mut world = update.recompile(empty_world)?;
    if !update.changes.is_empty() {
        let work = std::mem::take(&mut update.work);
        world = draft(options, world, work, &mut update.log).await?;
        update.save(&world)?;
    }
    Ok(InitReport::new(&world, update.changes, update.log.notes))
}
