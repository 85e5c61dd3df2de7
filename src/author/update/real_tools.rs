//! Acts on a comparison of drafted tools with the real ones: drafts again those that differ, and trusts those that match.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::state::Update;
use crate::author::edit::{self, part_label};
use crate::author::lock_file::LOCK_FILE;
use crate::author::options::{InitOptions, InitReport};
use crate::author::with_model;
use crate::setting::Setting;
use crate::world::World;

/// `differences` says, by a tool's name, what the real one does. A tool that a person has written or edited stays.
pub async fn redraft_tools(
    options: &InitOptions,
    world: World,
    mut differences: BTreeMap<String, Vec<String>>,
) -> Result<InitReport> {
    let author = options
        .author
        .as_ref()
        .with_context(|| format!("drafting needs an author. Name one with {}", Setting::Author))?;
    let mut update = Update::new(options, world.pack.clone())?;
    differences.retain(|name, _| {
        let is_draft = update.is_unedited("tool", name) && world.pack.tool(name).is_some_and(|tool| tool.drafted);
        if !is_draft {
            update.log.notes.push(format!("`{name}` is kept, since you have edited or accepted it"));
        }
        is_draft
    });
    if differences.is_empty() {
        return Ok(InitReport::new(&world, Vec::new(), update.log.notes));
    }
    let world = with_model::redraft_tools(author, world, &differences, &mut update.log).await?;
    update.save(&world)?;
    Ok(InitReport::new(&world, update.changes, update.log.notes))
}

/// Removes `drafted = true` from these tools, so that their rows can convict.
pub fn accept_tools(options: &InitOptions, world: &World, names: &[&str]) -> Result<()> {
    let Some(file) = world.pack.manifest.tools.clone().filter(|_| !names.is_empty()) else { return Ok(()) };
    let mut update = Update::new(options, world.pack.clone())?;
    let text = edit::without_draft_marks(&update.current_text(&file)?, names)?;
    // This edit is not a person's, so a change to the tool's definition may still have it drafted again.
    for (label, fingerprint) in edit::part_fingerprints(&text)? {
        if update.unedited_parts.contains(&label) && names.iter().any(|name| part_label("tool", name) == label) {
            update.lock.parts.insert(label, fingerprint);
            update.files.insert(LOCK_FILE.to_owned(), update.lock.to_json()?);
        }
    }
    update.files.insert(file, text);
    update.write_files()
}
