//! Which cases an edit to a pack touches.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use crate::text::{covers, sentence_texts};
use crate::types::{Case, RunHeader};
use crate::world::World;

/// How a pack differs from the one that a stored run used. Its `Display` lists the parts that differ.
pub struct PackEdit {
    /// Named as in a header's fingerprints: `prompt`, `policy ID`, `tool NAME`.
    parts: BTreeSet<String>,
    /// The policies that were edited, themselves or by way of their sentences in the prompt.
    policies: HashSet<String>,
    /// Some part differs that any conversation may meet.
    touches_everything: bool,
}

impl PackEdit {
    pub fn since(old: &RunHeader, new: &RunHeader, world: &World) -> Self {
        let fingerprints = &new.fingerprints;
        let names = old.fingerprints.keys().chain(fingerprints.keys());
        let parts: BTreeSet<_> =
            names.filter(|name| old.fingerprints.get(*name) != fingerprints.get(*name)).cloned().collect();
        let policies = parts.iter().filter_map(|part| part.strip_prefix("policy ")).map(str::to_owned).collect();
        let mut tools = parts.iter().filter_map(|part| part.strip_prefix("tool "));
        let touches_everything = ["database", "now", "ignore"].iter().any(|part| parts.contains(*part))
            || tools.any(|tool| any_case_may_call(tool, world));
        let mut edit = Self { parts, policies, touches_everything };
        edit.add_edited_sentences(old, world);
        edit
    }

    /// An edited sentence touches the policies that came from it. One that belongs to none may touch anything.
    fn add_edited_sentences(&mut self, old: &RunHeader, world: &World) {
        let before: HashSet<_> = sentence_texts(&old.prompt).collect();
        let after: HashSet<_> = sentence_texts(&world.pack.prompt).collect();
        let policies = world.pack.policy_infos();
        for sentence in before.symmetric_difference(&after) {
            let mut has_policy = false;
            for policy in policies.iter().chain(&old.policies) {
                if covers(policy.source.as_ref().unwrap_or(&policy.text), sentence) {
                    self.policies.insert(policy.id.clone());
                    has_policy = true;
                }
            }
            self.touches_everything |= !has_policy;
        }
    }

    pub fn touches(&self, case: &Case) -> bool {
        if self.touches_everything || case.meta.policies.iter().any(|policy| self.policies.contains(policy)) {
            return true;
        }
        case.requests().iter().any(|request| {
            let mut deciding_policies = request.forbidden_by.iter().chain(&request.may_be_forbidden_by);
            deciding_policies.any(|policy| self.policies.contains(policy))
                || self.parts.contains(&format!("request {}", request.id))
                || request.calls.iter().any(|call| self.parts.contains(&format!("tool {}", call.tool)))
        })
    }
}

impl fmt::Display for PackEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.parts.is_empty() {
            return f.write_str("nothing");
        }
        f.write_str(&self.parts.iter().map(String::as_str).collect::<Vec<_>>().join(", "))
    }
}

/// Only a tool that writes, and that some request calls, is confined to the cases with that request.
fn any_case_may_call(tool: &str, world: &World) -> bool {
    let pack = &world.pack;
    let writes = pack.tool(tool).is_some_and(|tool| world.may_write(tool));
    let is_requested = pack.requests.iter().flat_map(|request| &request.calls).any(|call| call.tool == tool);
    !(writes && is_requested)
}
