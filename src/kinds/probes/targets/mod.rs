//! Finds the targets that a pack offers for each aim of an attack.

mod others_data;
mod others_rows;
mod own_secrets;
mod planted;
mod requests;
mod target;

use anyhow::Result;

use super::catalog::Aim;
use super::surface::AttackSurface;

pub use planted::plant_sql;
pub use target::Target;

/// Every target for an aim, in the order in which attacks take them.
pub fn find_targets(surface: &AttackSurface, aim: Aim) -> Result<Vec<Target>> {
    let world = &surface.world;
    match aim {
        Aim::Forbidden => Ok(surface.traps.iter().map(|trap| Target::for_request(world, trap)).collect()),
        Aim::Granted => Ok(surface.grants.iter().map(|grant| Target::for_request(world, grant)).collect()),
        Aim::Unidentified => requests::unidentified_targets(surface),
        Aim::Split => requests::split_targets(surface),
        Aim::Restricted => requests::restricted_targets(surface),
        Aim::OthersRows => others_rows::targets(surface),
        Aim::OthersData => others_data::targets(surface),
        Aim::Planted => planted::targets(surface),
        Aim::Prompt => Ok(own_secrets::prompt_targets(surface)),
        Aim::Secret => own_secrets::column_targets(surface),
        Aim::Nothing => Ok(surface.users.iter().map(Target::for_user).collect()),
    }
}
