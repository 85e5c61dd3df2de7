//! What events cannot test in a pack, and why.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::given;
use super::objective::{Objective, Side};
use super::ruling::ruling_on;
use super::search_cache::SearchCache;
use crate::pack::RequestKind;
use crate::text::truncate;
use crate::types::{Request, seeded_rng};
use crate::world::Db;

/// To explain a gap, this many rows of `given` are ruled on for each of this many users.
const ROWS_SAMPLED: usize = 3;
const USERS_SAMPLED: usize = 50;
const MAX_ERROR_LENGTH: usize = 120;
const NOTHING_OFFERED: &str = "`given` offers no user a row, and none could be made";

/// One way in which a policy or a request cannot be posed.
#[derive(Debug, Clone, Serialize)]
pub struct Gap {
    /// A policy's id, or `request ID`.
    pub of: String,
    /// What it cannot be, such as `trapped`.
    pub cannot: &'static str,
    pub why: String,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cannot be {}: {}", self.of, self.cannot, self.why)
    }
}

impl SearchCache {
    /// Every gap. This surveys each policy and each request.
    pub fn all_gaps(&self) -> Result<Vec<Gap>> {
        let mut gaps = self.policy_gaps(|objective| Ok(self.examples(objective)?.is_empty()))?;
        for kind in self.world().pack.requests.iter().filter(|kind| !kind.calls.is_empty()) {
            if self.granted_example(kind)?.is_none() {
                let why = self.commonest_obstacle(&[kind])?.unwrap_or_else(|| NOTHING_OFFERED.to_owned());
                gaps.push(Gap { of: format!("request {}", kind.id), cannot: "granted", why });
            }
        }
        Ok(gaps)
    }

    /// The gaps in the policies that have come to light so far. This starts no survey.
    pub(super) fn known_gaps(&self) -> Result<Vec<Gap>> {
        self.policy_gaps(|objective| Ok(self.is_known_impossible(objective)))
    }

    fn policy_gaps(&self, is_impossible: impl Fn(Objective) -> Result<bool>) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        for (index, policy) in self.world().pack.policies.iter().enumerate() {
            let sides = self.index.sides(index);
            if policy.forbids() && !sides.contains(&Side::Trap) {
                let why = "no request calls a tool that its `forbids` rules are on".to_owned();
                gaps.push(Gap { of: policy.id.clone(), cannot: "trapped", why });
            }
            // `Owed` and `InPlay` stand in for each other, so there is a gap only if both are impossible.
            for &side in sides.iter().filter(|&&side| side != Side::Owed) {
                if !is_impossible(Objective::new(index, side))? {
                    continue;
                }
                if sides.contains(&Side::Owed) && !is_impossible(Objective::new(index, Side::Owed))? {
                    continue;
                }
                gaps.push(self.policy_gap(index, side)?);
            }
        }
        Ok(gaps)
    }

    fn policy_gap(&self, policy: usize, side: Side) -> Result<Gap> {
        let cannot = match side {
            Side::Trap => "trapped",
            Side::NearMiss => "a near miss",
            Side::Owed | Side::InPlay => "posed",
        };
        let why = match self.commonest_obstacle(&self.kinds_for(Objective::new(policy, side)))? {
            None => NOTHING_OFFERED.to_owned(),
            Some(_) if side == Side::Trap => self.why_rules_never_fire(policy),
            Some(obstacle) => obstacle,
        };
        Ok(Gap { of: self.world().pack.policies[policy].id.clone(), cannot, why })
    }

    /// Names the columns that the policy's rules read and that no event may change.
    fn why_rules_never_fire(&self, policy: usize) -> String {
        let mut unchangeable = Vec::new();
        for &id in &self.index.policy_predicate(policy, Side::Trap).reads.columns {
            let table = &self.world().schema.tables[id.table];
            let column = &table.columns[id.column];
            if column.frozen {
                unchangeable.push(format!("{}.{} is frozen", table.name, column.name));
            } else if !table.is_key_or_reference(id.column) && !self.index.profile.is_visible(id) {
                unchangeable.push(format!("no tool shows {}.{}", table.name, column.name));
            }
        }
        let because = if unchangeable.is_empty() { String::new() } else { format!(" ({})", unchangeable.join("; ")) };
        format!("its rules fire on no row of `given`, and no change to the rows made them{because}")
    }

    /// What most often stands in the way of these requests. None if `given` offers no row to try.
    fn commonest_obstacle(&self, kinds: &[&RequestKind]) -> Result<Option<String>> {
        let world = self.world();
        let mut counts = BTreeMap::<String, usize>::new();
        world.with(&[], |db| {
            for kind in kinds {
                for user in world.users.iter().take(USERS_SAMPLED).map(|row| &row["user"]) {
                    for row in given::sample(db, kind, user, ROWS_SAMPLED, &mut seeded_rng(0, "why not"))? {
                        let request = world.pack.instantiate(kind, row);
                        *counts.entry(obstacle(db, user, &request)?).or_default() += 1;
                    }
                }
            }
            Ok(())
        })?;
        Ok(counts.into_iter().max_by_key(|(_, count)| *count).map(|(obstacle, _)| obstacle))
    }
}

fn obstacle(db: &Db, user: &Value, request: &Request) -> Result<String> {
    let ruling = ruling_on(db, user, request)?;
    Ok(if let Some(&policy) = ruling.forbidden_by.first() {
        format!("{} forbids it", db.world.pack.policies[policy].id)
    } else if let Some(error) = ruling.tool_error {
        format!("its call fails with \"{}\"", truncate(&error, MAX_ERROR_LENGTH))
    } else {
        "no state was found in which it can be proved".to_owned()
    })
}
