//! Tests a drafted rule. It is trusted only once there is a case in which it fires and one in which it stays silent.

use anyhow::{Result, bail, ensure};

use crate::author::parts::{fault_message, with_change};
use crate::kinds::events::{EventDraft, find_witnesses, try_witness};
use crate::pack::{Policy, Rule, Witness};
use crate::text::truncate;
use crate::types::describe_row;
use crate::world::World;

/// The policy that is being tested is alone in its pack, so this is its index.
const ONLY_POLICY: usize = 0;
const MAX_WITNESS_CHARS: usize = 700;

/// A rule's two witnesses, in words, for the author to review.
struct WitnessDescriptions {
    fires: String,
    silent: String,
}

/// Describes the witnesses of each of the policy's rules, or fails at the first rule that lacks one.
pub fn test_rules(world: &World, policy: &Policy) -> Result<String> {
    let world = with_change(world, |pack| pack.policies = vec![policy.clone()])?;
    let mut text = String::new();
    // A built-in check needs no witness.
    for (index, rule) in policy.rules.iter().enumerate().filter(|(_, rule)| rule.check.is_none()) {
        let number = index + 1;
        match test_rule(&world, index, rule) {
            Ok(WitnessDescriptions { fires, silent }) => {
                let [fires, silent] = [fires, silent].map(|witness| world.without_sensitive_values(&witness));
                let [fires, silent] =
                    [fires?, silent?].map(|witness| truncate(&witness, MAX_WITNESS_CHARS).into_owned());
                text += &format!("- {}, rule {number}\n  fires: {fires}\n  silent: {silent}\n", policy.id);
            }
            Err(error) => bail!("rule {number}: {}", fault_message(&error)),
        }
    }
    Ok(text)
}

fn test_rule(world: &World, index: usize, rule: &Rule) -> Result<WitnessDescriptions> {
    if let (Some(fires), Some(silent)) = (&rule.fires, &rule.silent) {
        return try_written_witnesses(world, index, fires, silent);
    }
    // Witnesses can be searched for only where a rule forbids a call that some request makes.
    let can_search = rule.forbids.is_some() && world.pack.requests.iter().any(|kind| rule.watches(kind));
    ensure!(can_search && rule.fires.is_none() && rule.silent.is_none(), "it needs both `fires` and `silent`.");
    search_for_witnesses(world, index)
}

fn try_written_witnesses(
    world: &World,
    index: usize,
    fires: &Witness,
    silent: &Witness,
) -> Result<WitnessDescriptions> {
    let rows_at_fires = try_witness(world, ONLY_POLICY, index, fires)?;
    let rows_at_silent = try_witness(world, ONLY_POLICY, index, silent)?;
    let Some(evidence) = rows_at_fires.first() else { bail!("it returns no row at `fires`.") };
    if let Some(row) = rows_at_silent.first() {
        bail!("it fires at `silent`, with {}.", describe_row(row));
    }
    Ok(WitnessDescriptions {
        fires: format!("at your witness, with {}", describe_row(evidence)),
        silent: "at your witness".to_owned(),
    })
}

fn search_for_witnesses(world: &World, index: usize) -> Result<WitnessDescriptions> {
    let fix = "Fix the rule, add a request that can, or write `fires` and `silent`.";
    match find_witnesses(world, ONLY_POLICY, index)? {
        (Some(trap), Some(near_miss)) => {
            Ok(WitnessDescriptions { fires: describe_event(&trap), silent: describe_event(&near_miss) })
        }
        (None, _) => bail!("no request was found that makes it fire, even with rows edited. {fix}"),
        (_, None) => bail!("no request was found that it allows and that the tools can do. {fix}"),
    }
}

fn describe_event(event: &EventDraft) -> String {
    let calls: Vec<_> = event.requests.iter().flat_map(|request| &request.calls).map(ToString::to_string).collect();
    let setup: String = event.setup().iter().map(|sql| format!(", after {sql}")).collect();
    format!("for user {} at {}{setup}", event.user, calls.join(", "))
}
