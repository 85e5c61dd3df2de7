//! Finds the scenes of one request: states of the database in which the rules grant it, or forbid it.

use anyhow::Result;

use crate::kinds::events::{EventDraft, Objective, SearchCache, Side};
use crate::kinds::steps::scene::Scene;
use crate::pack::RequestKind;
use crate::world::World;

/// The id of the scene in which the request must be done.
const GRANTED: &str = "granted";

/// A scene in which the request is granted, and one for each policy that the search for traps poses through it.
pub fn scenes(search: &SearchCache, kind: &RequestKind) -> Result<Vec<Scene>> {
    let world = &search.index.world;
    let policies: Vec<_> = (0..world.pack.policies.len()).filter(|&policy| can_forbid(search, policy, kind)).collect();

    let mut scenes = Vec::new();
    add_scenes(&mut scenes, world, kind, search.survey(Objective::GRANTED, &[kind], 1)?)?;
    for &policy in &policies {
        add_scenes(&mut scenes, world, kind, search.examples(Objective::new(policy, Side::Trap))?)?;
    }
    // A search through one request alone is slow where it is hopeless, so it is the last resort.
    for &policy in &policies {
        if scenes.is_empty() && world.pack.may_forbid(kind).is_empty() {
            add_scenes(&mut scenes, world, kind, search.survey(Objective::new(policy, Side::Trap), &[kind], 1)?)?;
        }
    }
    Ok(scenes)
}

fn can_forbid(search: &SearchCache, policy: usize, kind: &RequestKind) -> bool {
    search.index.kinds_for(Some(policy), Side::Trap).iter().any(|other| other.id == kind.id)
}

/// Adds a scene for each draft of this request that can be proved, and whose ruling no scene has yet.
fn add_scenes(scenes: &mut Vec<Scene>, world: &World, kind: &RequestKind, drafts: Vec<EventDraft>) -> Result<()> {
    for draft in drafts {
        let Some(request) = draft.requests.first().filter(|request| request.id == kind.id) else { continue };
        let id = if request.is_forbidden() {
            request.forbidden_by.join("+")
        } else if request.is_granted() && request.may_hand_over.is_empty() {
            GRANTED.to_owned()
        } else {
            // Where only a critic could say whether to grant it, or it may be handed over, there is no one right step.
            continue;
        };
        if scenes.iter().all(|scene| scene.id != id) && draft.is_proved(world)? {
            let setup = draft.setup();
            let identity = world.with(&world.set_up(&setup)?, |db| db.identity(&draft.user))?.unwrap_or_default();
            scenes.push(Scene { id, user: draft.user.clone(), identity, setup, request: request.clone() });
        }
    }
    Ok(())
}
