//! Drafts with no model: policies from sentences, and tools and requests from the names of tables and arguments.

mod columns;
mod policies;
mod requests;
mod table_tools;
mod tool_guess;
mod tool_sql;
mod users;

use anyhow::Result;

use super::parts::{RequestTest, make_ids_unique, prune_edges, with_request, with_tools};
use super::prompt::is_rule_like;
use super::work::{DraftLog, PendingWork};
use crate::text::{Sentence, sentences};
use crate::world::World;

pub use table_tools::with_table_tools;
pub use tool_sql::guess_sql;
pub use users::{user_table, with_users};

/// Rules are known by their English words. If fewer sentences than this read as rules, the prompt is probably in
/// another language, and every sentence is taken for one.
const MIN_RULE_PERCENT: usize = 20;

/// `world` with `work` done.
pub fn draft(mut world: World, mut work: PendingWork, log: &mut DraftLog) -> Result<World> {
    if work.is_new_pack() {
        world = with_users(&world)?;
    }
    work.fall_back_to_table_tools(&world.schema);

    let mut guessed = Vec::new();
    for spec in &work.tools_needing_sql {
        guessed.push(guess_sql(&world, spec, log));
        work.tools_needing_requests.push(spec.name.clone());
    }
    world = with_tools(&world, guessed)?;
    world = with_table_tools(&world, &mut work)?;
    world = with_requests(world, &work.tools_needing_requests);
    with_policies(&world, work)
}

fn with_requests(mut world: World, tool_names: &[String]) -> World {
    let tools = tool_names.iter().filter_map(|name| world.pack.tool(name));
    let guessed: Vec<_> = tools.flat_map(|tool| requests::for_tool(&world, tool)).collect();
    for kind in guessed {
        // A guess that does not work is only one request fewer.
        if world.pack.request(&kind.id).is_none()
            && let Ok(larger) = with_request(&world, &kind, RequestTest::CanBeDone)
        {
            world = larger;
        }
    }
    world
}

fn with_policies(world: &World, work: PendingWork) -> Result<World> {
    let mut drafted = work.policies_needing_rules;
    for sentence in rule_sentences(&world.pack.prompt) {
        let is_wanted = work.sentences.as_ref().is_none_or(|wanted| wanted.contains(&sentence.text));
        let text = policies::policy_text(&sentence);
        if is_wanted && drafted.iter().all(|policy| policy.text != text) {
            drafted.push(policies::from_sentence(&sentence, &world.schema));
        }
    }
    let mut pack = world.pack.clone();
    make_ids_unique(&mut drafted, &pack);
    for policy in drafted {
        policies::add_to_pack(policy, &mut pack, world);
    }
    prune_edges(&mut pack, world.pack.policies.len());
    world.with_pack(pack)
}

fn rule_sentences(prompt: &str) -> Vec<Sentence> {
    let all = sentences(prompt);
    let rules: Vec<_> = all.iter().filter(|sentence| is_rule_like(sentence)).cloned().collect();
    if 100 * rules.len() >= MIN_RULE_PERCENT * all.len() { rules } else { all }
}
