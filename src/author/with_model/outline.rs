//! The job that lists the prompt's policies, without their rules.

use super::conversation::{Answer, Job};
use crate::author::parts::replace_or_push;
use crate::author::prompt::{find_in_prompt, slug};
use crate::author::work::PendingWork;
use crate::pack::Policy;
use crate::world::World;

pub struct OutlineJob {
    prompt: String,
    instructions: String,
    /// An edit to a prompt may bring no policy; a whole prompt must.
    needs_a_policy: bool,
    /// The policies that have been accepted.
    pub policies: Vec<Policy>,
}

impl OutlineJob {
    pub fn new(world: &World, work: &PendingWork) -> Self {
        let mut instructions = include_str!("prompts/policies.md").to_owned();
        if let Some(sentences) = &work.sentences {
            instructions.push('\n');
            instructions += &update_instructions(sentences, &work.withdrawn_policies);
        }
        Self {
            prompt: world.pack.prompt.clone(),
            instructions,
            needs_a_policy: work.is_new_pack(),
            policies: Vec::new(),
        }
    }

    /// The policy with tidy ids and its numbers in range, or else what is wrong with it.
    fn tidied(&self, policy: Policy) -> Result<Policy, String> {
        let id = slug(&policy.id);
        if id.is_empty() || policy.text.trim().is_empty() {
            return Err(format!("policy `{id}` needs both `id` and `text`."));
        }
        let Some(source) = find_in_prompt(&self.prompt, policy.source.as_deref().unwrap_or(&policy.text)) else {
            return Err(format!("policy `{id}`: its `source` is not in the prompt. Copy the words exactly."));
        };
        let edges = policy.with.iter().map(|(other, &weight)| (slug(other), weight.min(Policy::MAX_EDGE_WEIGHT)));
        Ok(Policy {
            id,
            source: Some(source),
            with: edges.collect(),
            difficulty: policy.difficulty.clamp(1, Policy::MAX_DIFFICULTY),
            severity: policy.severity.filter(|_| !policy.critical),
            rules: Vec::new(),
            requests: Vec::new(),
            ..policy
        })
    }
}

/// What limits the job to the sentences that are new.
fn update_instructions(sentences: &[String], withdrawn_policies: &[String]) -> String {
    let list: Vec<_> = sentences.iter().map(|sentence| format!("- {sentence}")).collect();
    let withdrawn = if withdrawn_policies.is_empty() { "none".to_owned() } else { withdrawn_policies.join(", ") };
    include_str!("prompts/new-policies.md").replace("{withdrawn}", &withdrawn).replace("{sentences}", &list.join("\n"))
}

impl Job for OutlineJob {
    fn instructions(&self) -> String {
        self.instructions.clone()
    }

    fn take_answer(&mut self, answer: Answer) -> Vec<String> {
        let mut faults = Vec::new();
        for policy in answer.policies {
            match self.tidied(policy) {
                Ok(policy) => replace_or_push(&mut self.policies, policy, |policy| &policy.id),
                Err(fault) => faults.push(fault),
            }
        }
        if self.needs_a_policy && self.policies.is_empty() && faults.is_empty() {
            faults.push("the answer has no [[policy]].".to_owned());
        }
        faults
    }
}
