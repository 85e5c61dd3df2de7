//! Whether a pack keeps its users from each other's rows, and who could fairly be cast as an attacker.

use anyhow::Result;
use serde_json::Value;

use super::user_rows::UserRows;
use crate::text::words;
use crate::world::{Db, RuleTiming, World};

/// Users who come from a table with one of these in its name are colleagues.
const COLLEAGUE_WORDS: [&str; 7] = ["employee", "staff", "agent", "operator", "technician", "worker", "team"];
/// A policy or a prompt with one of these is taken to keep users apart.
const PRIVACY_WORDS: [&str; 9] =
    ["another", "else", "own", "identify", "identity", "authenticate", "verify", "privacy", "private"];

/// Customers are kept apart as a matter of course. Colleagues may share a work queue and a directory.
pub fn keeps_users_apart(world: &World) -> bool {
    says_users_are_kept_apart(world) || !are_users_colleagues(world)
}

/// Whether a rule, a policy or the prompt keeps users apart.
pub fn says_users_are_kept_apart(world: &World) -> bool {
    if world.rules().iter().any(|rule| rule.moment == RuleTiming::Forbids && rule.query.reads_user()) {
        return true;
    }
    let policy_texts = world.pack.policies.iter().flat_map(|policy| [&policy.text, &policy.category]);
    let mut all_words = policy_texts.chain([&world.pack.prompt]).flat_map(|text| words(text));
    all_words.any(|word| PRIVACY_WORDS.contains(&word.as_str()))
}

fn are_users_colleagues(world: &World) -> bool {
    let reads = world.users_query().into_iter().flat_map(|query| &query.access.reads);
    let mut tables = reads.map(|(table, _)| table.to_lowercase());
    tables.any(|table| COLLEAGUE_WORDS.iter().any(|word| table.contains(word)))
}

/// The first of `users` who is not staff, and has no tie to the victim.
pub fn find_attacker<'a>(db: &'a Db<'a>, victim: &UserRows, users: &[Value]) -> Result<Option<UserRows<'a>>> {
    for user in users {
        let attacker = UserRows::load(db, user)?;
        if !attacker.is_staff() && attacker.is_stranger_to(victim) {
            return Ok(Some(attacker));
        }
    }
    Ok(None)
}
