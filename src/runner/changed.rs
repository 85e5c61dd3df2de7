//! Which cases an edit to a pack touches.

use std::collections::{BTreeSet, HashSet};

use crate::text::{covers, sentence_texts};
use crate::types::{Case, PolicyInfo, RunHeader};
use crate::world::World;

pub struct Change {
    /// The parts that differ: `prompt`, `policy ID`, `tool NAME`.
    pub parts: BTreeSet<String>,
    /// Some part that any conversation may meet.
    everything: bool,
    policies: HashSet<String>,
}

impl Change {
    pub fn since(old: &RunHeader, world: &World) -> Self {
        let (pack, new) = (&world.pack, world.fingerprints());
        let names = old.fingerprints.keys().chain(new.keys());
        let parts: BTreeSet<_> = names.filter(|name| old.fingerprints.get(*name) != new.get(*name)).cloned().collect();
        let mut policies: HashSet<_> =
            parts.iter().filter_map(|part| part.strip_prefix("policy ")).map(str::to_owned).collect();

        // An edited sentence touches the policies that came from it. One that belongs to none may touch anything.
        let (before, after): (HashSet<_>, HashSet<_>) =
            (sentence_texts(&old.prompt).collect(), sentence_texts(&pack.prompt).collect());
        let infos = pack.policy_infos();
        let mut everything = parts.contains("database") || parts.contains("now");
        for sentence in before.symmetric_difference(&after) {
            let is_its = |policy: &&PolicyInfo| covers(policy.source.as_ref().unwrap_or(&policy.text), sentence);
            let its: Vec<_> =
                infos.iter().chain(&old.policies).filter(is_its).map(|policy| policy.id.clone()).collect();
            everything |= its.is_empty();
            policies.extend(its);
        }
        let is_requested = |tool: &str| pack.requests.iter().flat_map(|kind| &kind.calls).any(|call| call.tool == tool);
        let is_lookup = |tool: &str| pack.tool(tool).is_none_or(|tool| !world.may_write(tool)) || !is_requested(tool);
        everything |= parts.iter().filter_map(|part| part.strip_prefix("tool ")).any(is_lookup);
        Self { parts, everything, policies }
    }

    pub fn touches(&self, case: &Case) -> bool {
        let rulings =
            case.requests().iter().flat_map(|request| request.forbidden_by.iter().chain(&request.may_be_forbidden_by));
        let requests = case.requests().iter().map(|request| format!("request {}", request.id));
        let tools = case.requests().iter().flat_map(|request| &request.calls).map(|call| format!("tool {}", call.tool));
        self.everything
            || case.meta.policies.iter().chain(rulings).any(|policy| self.policies.contains(policy))
            || requests.chain(tools).any(|part| self.parts.contains(&part))
    }
}
