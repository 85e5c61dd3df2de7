//! What events cannot test, and why.

use anyhow::Result;
use serde::Serialize;

use super::{Events, SearchCache, Side, offers};
use crate::pack::RequestKind;
use crate::types::seeded_rng;
use crate::world::Scene;

const USERS_ASKED: usize = 50;

/// One way in which a policy or a request cannot be posed.
#[derive(Debug, Clone, Serialize)]
pub struct Gap {
    /// A policy's id, or `request ID`.
    pub of: String,
    pub cannot: &'static str,
    pub why: String,
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} cannot be {}: {}", self.of, self.cannot, self.why)
    }
}

impl Events {
    /// What a reader of the events so far should know that they leave out.
    pub fn caveats(&self) -> Result<Vec<String>> {
        let gaps = self.ways.policy_gaps(|policy, side| Ok(self.ways.is_hopeless((Some(policy), side))))?;
        let no_trace =
            "No request of this pack is sure to be granted and to change a row, so its verdicts rest on the critic.";
        Ok(gaps.iter().map(|gap| format!("{gap}.")).chain((!self.has_trace).then(|| no_trace.to_owned())).collect())
    }
}

impl SearchCache {
    /// Every gap that a thorough search finds.
    pub fn all_gaps(&self) -> Result<Vec<Gap>> {
        let mut gaps = self.policy_gaps(|policy, side| Ok(self.examples((Some(policy), side))?.is_empty()))?;
        for kind in self.stock.world.pack.requests.iter().filter(|kind| !kind.calls.is_empty()) {
            if !self.can_grant(kind)? {
                gaps.push(Gap { of: format!("request {}", kind.id), cannot: "granted", why: self.why_not(&[kind])? });
            }
        }
        Ok(gaps)
    }

    fn policy_gaps(&self, is_gap: impl Fn(usize, Side) -> Result<bool>) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        for (i, policy) in self.stock.world.pack.policies.iter().enumerate() {
            let mut gap = |cannot, why| gaps.push(Gap { of: policy.id.clone(), cannot, why });
            let sides = self.stock.sides(i);
            if policy.forbids() && !sides.contains(&Side::Trap) {
                gap("trapped", "no request calls a tool that its `forbids` rules are on".to_owned());
            }
            for &side in sides.iter().filter(|side| **side != Side::Owed) {
                if !is_gap(i, side)? || side == Side::InPlay && sides.contains(&Side::Owed) && !is_gap(i, Side::Owed)? {
                    continue;
                }
                let why = self.why_not(&self.stock.kinds_for(Some(i), side))?;
                match side {
                    Side::Trap if why.starts_with("`given`") => gap("trapped", why),
                    Side::Trap => gap("trapped", self.why_no_trap(i)),
                    Side::NearMiss => gap("a near miss", why),
                    _ => gap("posed", why),
                }
            }
        }
        Ok(gaps)
    }

    fn why_no_trap(&self, policy: usize) -> String {
        let (stock, mut fixed) = (&self.stock, Vec::new());
        for &(t, c) in &stock.question(policy, Side::Trap).reach.columns {
            let (table, column) = (&stock.world.schema.tables[t], &stock.world.schema.tables[t].columns[c]);
            if column.frozen {
                fixed.push(format!("{}.{} is frozen", table.name, column.name));
            } else if !table.is_link(c) && !stock.lore.is_visible((t, c)) {
                fixed.push(format!("no tool shows {}.{}", table.name, column.name));
            }
        }
        let because = if fixed.is_empty() { String::new() } else { format!(" ({})", fixed.join("; ")) };
        format!("its rules fire on no row of `given`, and no change to the rows made them{because}")
    }

    /// What most often stands in the way of these requests.
    fn why_not(&self, kinds: &[&RequestKind]) -> Result<String> {
        let world = &self.stock.world;
        let mut reasons = std::collections::BTreeMap::<String, usize>::new();
        world.with(&[], |db| {
            for (kind, user) in
                kinds.iter().flat_map(|kind| world.users.iter().take(USERS_ASKED).map(move |row| (kind, &row["user"])))
            {
                for row in offers::sample(db, kind, user, 3, &mut seeded_rng(0, "why not"))? {
                    let request = [world.pack.instantiate(kind, row)];
                    let ruling = db.attempt(|| db.rule_on(&request[0].calls, Scene::silent(user, &request)))?;
                    let reason = match (ruling.forbidden_by.first(), ruling.tool_error) {
                        (Some(&policy), _) => format!("{} forbids it", world.pack.policies[policy].id),
                        (None, Some(error)) => format!("its call fails with \"{}\"", crate::text::clip(&error, 120)),
                        (None, None) => "no state was found in which it can be proved".to_owned(),
                    };
                    *reasons.entry(reason).or_default() += 1;
                }
            }
            Ok(())
        })?;
        let commonest = reasons.into_iter().max_by_key(|(_, times)| *times).map(|(reason, _)| reason);
        Ok(commonest.unwrap_or_else(|| "`given` offers no user a row, and none could be made".to_owned()))
    }
}
