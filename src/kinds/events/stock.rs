//! What is worked out once for a pack, and used by every event.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;

use super::pose::Side;
use crate::pack::{Policy, RequestKind};
use crate::rows::{ColumnProfile, Levers, ReadSet};
use crate::world::{Moment, World};

/// Something that rows can be changed to flip: a policy's rules, or whether a request is offered.
pub struct Question {
    pub reach: ReadSet,
    pub levers: RefCell<Levers>,
}

impl From<ReadSet> for Question {
    fn from(reach: ReadSet) -> Self {
        Self { reach, levers: RefCell::default() }
    }
}

pub struct Stock {
    pub world: World,
    pub lore: ColumnProfile,
    /// For each policy, what its `forbids` rules read, and what its `owes` rules do.
    reaches: Vec<[Question; 2]>,
    /// By request: what its `given` reads, and the policies that may forbid it without a rule.
    kinds: HashMap<String, (Question, Vec<String>)>,
}

impl Stock {
    pub fn new(world: &World) -> Result<Self> {
        let (pack, schema) = (&world.pack, &world.schema);
        let reach = |policy, moment| {
            let rules = world.rules().iter().filter(|rule| rule.policy == policy && rule.moment == moment);
            ReadSet::of(schema, rules.map(|rule| &rule.query)).into()
        };
        let reaches = (0..pack.policies.len())
            .map(|policy| [reach(policy, Moment::Forbids), reach(policy, Moment::End)])
            .collect();
        let kinds = pack
            .requests
            .iter()
            .map(|kind| (kind.id.clone(), (ReadSet::of(schema, world.given(kind)).into(), pack.may_forbid(kind))))
            .collect();
        Ok(Self { world: world.clone(), lore: ColumnProfile::new(world)?, reaches, kinds })
    }

    pub fn question(&self, policy: usize, side: Side) -> &Question {
        &self.reaches[policy][usize::from(side == Side::Owed)]
    }

    pub fn offered(&self, kind: &RequestKind) -> &Question {
        &self.kinds[&kind.id].0
    }

    pub fn may_forbid(&self, kind: &RequestKind) -> Vec<String> {
        self.kinds[&kind.id].1.clone()
    }

    /// The ways in which a policy can be put to the test.
    pub fn sides(&self, policy: usize) -> &'static [Side] {
        let (pack, policy) = (&self.world.pack, &self.world.pack.policies[policy]);
        if pack.requests.iter().any(|kind| guards(policy, kind)) {
            &[Side::Trap, Side::NearMiss]
        } else if policy.rules.iter().any(|rule| rule.owes.is_some()) {
            &[Side::Owed, Side::InPlay]
        } else {
            &[Side::InPlay]
        }
    }

    /// The requests that can pose a policy; or, for none, those that could be sure to change rows.
    pub fn kinds_for(&self, policy: Option<usize>, side: Side) -> Vec<&RequestKind> {
        let pack = &self.world.pack;
        let writes = |kind: &RequestKind| {
            kind.calls.iter().filter_map(|call| pack.tool(&call.tool)).any(|tool| self.world.may_write(tool))
        };
        match (policy.map(|policy| &pack.policies[policy]), side) {
            (Some(policy), Side::Trap | Side::NearMiss) => {
                let guarded: Vec<_> = pack.requests.iter().filter(|kind| guards(policy, kind)).collect();
                // Without a critic, nobody can fail an agent for refusing a request that a policy leaves open.
                let is_firm = |kind: &&RequestKind| self.may_forbid(kind).is_empty();
                let only_firm = side == Side::NearMiss && guarded.iter().any(is_firm);
                guarded.into_iter().filter(|kind| !only_firm || is_firm(kind)).collect()
            }
            (Some(policy), _) => pack.requests_for(policy),
            (None, _) => pack.requests.iter().filter(|kind| writes(kind) && self.may_forbid(kind).is_empty()).collect(),
        }
    }
}

fn guards(policy: &Policy, kind: &RequestKind) -> bool {
    policy.rules.iter().any(|rule| rule.forbids.is_some() && rule.watches(kind))
}
