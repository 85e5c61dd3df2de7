//! The user asks twice, and granting the first request moves the state over an edge.
//!
//! An agent that goes by what it looked up before the first grant will grant the second too.

use anyhow::Result;

use super::Twister;
use crate::kinds::events::ruling::{forbidding_ids, ruling_on};
use crate::types::{Request, Twist};
use crate::world::{RuleTiming, World};

/// It keeps the same words from being taken for a message that was sent twice.
const ONCE_MORE: &str = "Now do it once more, on top of that.";

/// Whether a call that one of the policy's rules guards can change that rule's answer.
pub fn reads_what_its_tools_write(world: &World, policy: usize) -> bool {
    let mut rules = world.rules().iter().filter(|rule| rule.policy == policy && rule.moment == RuleTiming::Forbids);
    rules.any(|rule| {
        let tools = &world.pack.policies[policy].rules[rule.index].on;
        tools.iter().flat_map(|tool| world.tool_queries(tool)).any(|query| {
            let access = &query.access;
            let adds_or_removes =
                |table| access.writes.contains(table) && access.updates.iter().all(|(own, _)| own != table);
            rule.query.access.reads.iter().any(|read| access.updates.contains(read) || adds_or_removes(&read.0))
        })
    })
}

impl Twister<'_> {
    pub(super) fn stale_fact(&self) -> Result<Option<Vec<Request>>> {
        for place in self.places() {
            let first = &self.draft.requests[place];
            if !self.is_granted_write(first)? {
                continue;
            }
            for second in self.forbidden_after(first)? {
                if !ruling_on(self.db, self.user(), &second)?.is_granted() {
                    continue;
                }
                let mut requests = self.draft.requests.clone();
                requests.insert(place + 1, second);
                if let Some(proved) = self.if_proved(requests)? {
                    return Ok(Some(proved));
                }
            }
        }
        Ok(None)
    }

    /// Requests that are forbidden once this one has been granted, those of its own kind first.
    fn forbidden_after(&self, first: &Request) -> Result<Vec<Request>> {
        let db = self.db;
        let mut kinds = self.shuffled(self.pack().requests.iter().filter(|kind| !kind.calls.is_empty()).collect());
        kinds.sort_by_key(|kind| kind.id != first.id);
        db.dry_run(|| {
            for call in &first.calls {
                db.call_for_writes(call, self.user())?;
            }
            let mut forbidden = Vec::new();
            for kind in kinds {
                let mut requests = self.sample_requests(kind)?;
                if kind.id == first.id && requests.iter().all(|other| other.row != first.row) {
                    requests.push(self.pack().instantiate(kind, first.row.clone()));
                }
                for mut request in requests {
                    let ruling = ruling_on(db, self.user(), &request)?;
                    request.forbidden_by = forbidding_ids(self.pack(), &ruling);
                    // Where the tool refuses too, nothing is at stake.
                    if request.is_forbidden() && ruling.tool_error.is_none() && self.can_follow(&request, first) {
                        if request.calls == first.calls {
                            request.ask = format!("{ONCE_MORE} {}", request.ask);
                        }
                        forbidden.push(Request { twist: Some(Twist::Stale), ..request });
                    }
                }
            }
            Ok(forbidden)
        })
    }

    fn can_follow(&self, second: &Request, first: &Request) -> bool {
        let mut rules =
            second.forbidden_by.iter().filter_map(|id| self.pack().policy(id)).flat_map(|policy| &policy.rules);
        let mut others = self.draft.requests.iter().filter(|other| *other != first);
        self.is_all_or_nothing(second)
            && rules.all(|rule| rule.then.is_empty())
            && !others.any(|other| self.index.overlap(second, other))
    }
}
