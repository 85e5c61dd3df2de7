//! Learns, as events are drawn, how each policy can be posed, so that no effort goes twice to what cannot work.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::Value;

use super::pose::{Aim, Draft, Poser, Side};
use super::stock::Stock;
use crate::pack::RequestKind;
use crate::rows::{Edit, Effort};
use crate::types::seeded_rng;
use crate::world::World;

/// A way's first few tries look for new levers. One that has never worked is left alone after a few more.
const EXPLORATIONS: u32 = 2;
const PATIENCE: u32 = 16;
/// A survey's passes, the cheaper first, each with how many users it tries.
const PASSES: [(Effort, usize); 4] =
    [(Effort::Explore, 6), (Effort::Known, 30), (Effort::Pairs, 4), (Effort::None, 2000)];
const EXAMPLES: usize = 4;

/// A policy, or none for the granted request that every event has; and the side.
pub type Want = (Option<usize>, Side);

#[derive(Default, Clone, Copy)]
struct Record {
    tried: u32,
    posed: u32,
}

pub struct SearchCache {
    pub stock: Stock,
    seed: u64,
    records: RefCell<HashMap<(Want, String), Record>>,
    /// What a thorough search found. An empty list means that it cannot be done.
    surveyed: RefCell<HashMap<Want, Vec<Draft>>>,
}

impl SearchCache {
    pub fn new(world: &World, seed: u64) -> Result<Self> {
        Ok(Self { stock: Stock::new(world)?, seed, records: RefCell::default(), surveyed: RefCell::default() })
    }

    pub fn is_hopeless(&self, want: Want) -> bool {
        self.surveyed.borrow().get(&want).is_some_and(Vec::is_empty)
    }

    /// Poses a policy in a draft, through whichever request will do.
    pub fn pose(&self, poser: &Poser, want: Want) -> Result<bool> {
        if self.is_hopeless(want) {
            return Ok(false);
        }
        let mut kinds = self.stock.kinds_for(want.0, want.1);
        kinds.shuffle(&mut *poser.rng.borrow_mut());
        if want.1 == Side::InPlay {
            kinds.sort_by_key(|kind| !poser.requests.borrow().iter().any(|request| request.id == kind.id));
        }
        for kind in kinds {
            let record = self.record(want, kind, |record| record.tried += 1);
            if record.posed == 0 && record.tried > PATIENCE {
                continue;
            }
            // Ever more rarely, it looks again: a rule may have several edges.
            let explores = record.tried <= EXPLORATIONS || record.posed > 0 && record.tried.is_power_of_two();
            let effort = if explores { Effort::Explore } else { Effort::Known };
            if poser.pose(Aim { policy: want.0, side: want.1, effort, shares: false }, kind)? {
                self.record(want, kind, |record| record.posed += 1);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn record(&self, want: Want, kind: &RequestKind, update: impl FnOnce(&mut Record)) -> Record {
        let mut records = self.records.borrow_mut();
        let record = records.entry((want, kind.id.clone())).or_default();
        update(record);
        *record
    }

    /// A few drafts that pose it, from a search through many users. None means that it cannot be done.
    pub fn examples(&self, want: Want) -> Result<Vec<Draft>> {
        if let Some(known) = self.surveyed.borrow().get(&want) {
            return Ok(known.clone());
        }
        let found = self.survey(want, &self.stock.kinds_for(want.0, want.1), EXAMPLES)?;
        self.surveyed.borrow_mut().insert(want, found.clone());
        Ok(found)
    }

    /// Whether there is a state in which the rules and the tools allow a request.
    pub fn can_grant(&self, kind: &RequestKind) -> Result<bool> {
        Ok(!self.survey((None, Side::NearMiss), &[kind], 1)?.is_empty())
    }

    pub fn survey(&self, (policy, side): Want, kinds: &[&RequestKind], most: usize) -> Result<Vec<Draft>> {
        let world = &self.stock.world;
        let purpose = format!("survey {:?} {side:?}", policy.map(|policy| &world.pack.policies[policy].id));
        let users: Vec<_> =
            world.users.sample(&mut seeded_rng(self.seed, &purpose), 2000).map(|row| &row["user"]).collect();
        let may_share = policy.is_some() && matches!(side, Side::Trap | Side::InPlay);
        // Many an `owes` rule turns on what is said, and no rows will make it fire. It is still posed, as `InPlay`.
        let passes = if side == Side::Owed { &PASSES[..2] } else { &PASSES[..] };
        let mut found = Vec::new();
        for shares in [false, true].into_iter().filter(|shares| !shares || may_share) {
            for &(effort, tries) in passes {
                // A few users are tried more than once, with other rows.
                for (i, user) in users.iter().cycle().take(tries.min(users.len().max(12))).enumerate() {
                    let start = Draft { user: (*user).clone(), ..Draft::default() };
                    found.extend(self.pose_alone(
                        start,
                        Aim { policy, side, effort, shares },
                        kinds,
                        &format!("{purpose} {effort:?} {i}"),
                    )?);
                    if found.len() == most {
                        return Ok(found);
                    }
                }
                if !found.is_empty() && effort != Effort::Explore {
                    return Ok(found);
                }
            }
        }
        Ok(found)
    }

    fn pose_alone(&self, start: Draft, aim: Aim, kinds: &[&RequestKind], purpose: &str) -> Result<Option<Draft>> {
        self.stock.world.with(&[], |db| {
            let Some(poser) = Poser::resume(db, &self.stock, start, seeded_rng(self.seed, purpose))? else {
                return Ok(None);
            };
            if !db.state().iter().all(|write| self.stock.lore.permits(&db.world.schema, write)) {
                return Ok(None);
            }
            let mut kinds = kinds.to_vec();
            kinds.shuffle(&mut *poser.rng.borrow_mut());

            for kind in kinds {
                if poser.pose(aim, kind)? {
                    self.record((aim.policy, aim.side), kind, |record| record.posed += 1);
                    return Ok(Some(poser.draft()));
                }
            }
            Ok(None)
        })
    }

    /// Tries rows that the author proposed, and keeps them if they pose the policy.
    pub fn consider(&self, want: Want, user: Value, setup: Vec<String>) -> Result<bool> {
        if !self.stock.world.users.iter().any(|row| row["user"] == user) {
            return Ok(false);
        }
        let start = Draft { user, edits: setup.into_iter().map(Edit::Written).collect(), ..Draft::default() };
        let kinds = self.stock.kinds_for(want.0, want.1);
        for shares in [false, want.1 == Side::Trap] {
            if let Some(draft) = self.pose_alone(
                start.clone(),
                Aim { policy: want.0, side: want.1, effort: Effort::Explore, shares },
                &kinds,
                "proposed",
            )? {
                self.surveyed.borrow_mut().entry(want).or_default().push(draft);
                return Ok(true);
            }
        }
        Ok(false)
    }
}
