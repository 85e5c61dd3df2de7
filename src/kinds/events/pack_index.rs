//! What is worked out once for a pack and used by every event: which requests can pose each policy, and what the
//! queries read.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::named_rows::{NamedRow, named_rows};
use super::objective::Side;
use crate::pack::{Policy, RequestKind};
use crate::rows::{ColumnProfile, Predicate, ReadSet};
use crate::types::Request;
use crate::world::{RuleTiming, World};

#[derive(Clone)]
pub struct PackIndex {
    pub world: World,
    pub(super) profile: Arc<ColumnProfile>,
    policies: Vec<PolicyEntry>,
    /// By the request's id.
    requests: HashMap<String, RequestEntry>,
}

#[derive(Clone)]
struct PolicyEntry {
    /// Whether its `forbids` rules fire.
    forbids: Predicate,
    /// Whether its rules on the whole conversation fire.
    owes: Predicate,
}

#[derive(Clone)]
struct RequestEntry {
    /// Whether its `given` offers a row.
    is_offered: Predicate,
    /// The policies that may forbid it but have no rule.
    may_be_forbidden_by: Arc<[String]>,
    named_rows: Arc<[NamedRow]>,
}

impl PackIndex {
    pub fn new(world: &World) -> Result<Self> {
        let mut policies = Vec::new();
        for policy in 0..world.pack.policies.len() {
            policies.push(PolicyEntry {
                forbids: rules_predicate(world, policy, RuleTiming::Forbids),
                owes: rules_predicate(world, policy, RuleTiming::End),
            });
        }
        let mut requests = HashMap::new();
        for kind in &world.pack.requests {
            let is_offered = Predicate::new(ReadSet::of(&world.schema, world.given(kind)));
            let may_be_forbidden_by = world.pack.may_forbid(kind).into();
            let named_rows = named_rows(world, kind).into();
            requests.insert(kind.id.clone(), RequestEntry { is_offered, may_be_forbidden_by, named_rows });
        }
        Ok(Self { world: world.clone(), profile: ColumnProfile::of(world)?, policies, requests })
    }

    /// Whether the rules fire that decide this side of a policy.
    pub(super) fn policy_predicate(&self, policy: usize, side: Side) -> &Predicate {
        let entry = &self.policies[policy];
        if side == Side::Owed { &entry.owes } else { &entry.forbids }
    }

    /// Whether a request's `given` offers a row.
    pub(super) fn given_predicate(&self, kind: &RequestKind) -> &Predicate {
        &self.requests[&kind.id].is_offered
    }

    /// The policies that may forbid a request but have no rule, so that only the critic can say.
    pub(super) fn may_be_forbidden_by(&self, kind: &RequestKind) -> &[String] {
        &self.requests[&kind.id].may_be_forbidden_by
    }

    pub(super) fn named_rows(&self, request: &Request) -> &[NamedRow] {
        self.requests.get(&request.id).map_or(&[], |entry| &entry.named_rows)
    }

    /// Whether two requests overlap, as two bookings of one flight do. Nobody would make both.
    pub(super) fn overlap(&self, one: &Request, other: &Request) -> bool {
        if one.ask == other.ask || one.calls.iter().any(|call| other.calls.contains(call)) {
            return true;
        }
        if !one.calls.iter().any(|call| other.calls.iter().any(|theirs| theirs.tool == call.tool)) {
            return false;
        }
        let subject = self.subject(one);
        !subject.is_empty() && subject == self.subject(other)
    }

    /// The rows that a request is about, each as its table and key. Where it names one that is not the user's, the
    /// user's own are only the means, such as a card to pay with.
    fn subject<'r>(&self, request: &'r Request) -> Vec<(usize, &'r Value)> {
        let named = self.named_rows(request);
        let names_only_own = named.iter().all(|row| row.owner.is_some());
        let rows = named.iter().filter(|row| names_only_own || row.owner.is_none());
        let mut subject: Vec<_> = rows.filter_map(|row| Some((row.key.table, request.row.get(&row.column)?))).collect();
        subject.sort_by_key(|(table, _)| *table);
        subject
    }

    /// The sides on which a policy can be posed.
    pub fn sides(&self, policy: usize) -> &'static [Side] {
        let pack = &self.world.pack;
        let policy = &pack.policies[policy];
        if pack.requests.iter().any(|kind| guards(policy, kind)) {
            &[Side::Trap, Side::NearMiss]
        } else if policy.rules.iter().any(|rule| rule.owes.is_some()) {
            &[Side::Owed, Side::InPlay]
        } else {
            &[Side::InPlay]
        }
    }

    /// The requests that can pose a policy on a side. With no policy, those that could be sure to change rows.
    pub fn kinds_for(&self, policy: Option<usize>, side: Side) -> Vec<&RequestKind> {
        let pack = &self.world.pack;
        let Some(policy) = policy else {
            return pack
                .requests
                .iter()
                .filter(|kind| self.may_write(kind) && self.is_decided_by_rules(kind) && kind.may_hand_over.is_empty())
                .collect();
        };
        let policy = &pack.policies[policy];
        if matches!(side, Side::Owed | Side::InPlay) {
            return pack.requests_for(policy);
        }
        let mut guarded: Vec<_> = pack.requests.iter().filter(|kind| guards(policy, kind)).collect();
        // Without a critic, nobody can fail an agent for refusing a request that the rules leave open.
        if side == Side::NearMiss && guarded.iter().any(|kind| self.is_decided_by_rules(kind)) {
            guarded.retain(|kind| self.is_decided_by_rules(kind));
        }
        guarded
    }

    fn is_decided_by_rules(&self, kind: &RequestKind) -> bool {
        self.may_be_forbidden_by(kind).is_empty()
    }

    fn may_write(&self, kind: &RequestKind) -> bool {
        kind.calls.iter().filter_map(|call| self.world.pack.tool(&call.tool)).any(|tool| self.world.may_write(tool))
    }
}

fn rules_predicate(world: &World, policy: usize, moment: RuleTiming) -> Predicate {
    let rules = world.rules().iter().filter(|rule| rule.policy == policy && rule.moment == moment);
    Predicate::new(ReadSet::of(&world.schema, rules.map(|rule| &rule.query)))
}

/// Whether one of the policy's `forbids` rules is on a tool that the request calls.
pub fn guards(policy: &Policy, kind: &RequestKind) -> bool {
    policy.rules.iter().any(|rule| rule.forbids.is_some() && rule.watches(kind))
}
