//! Writes the conversation that a correct agent might have with the scripted user in one scene.

use anyhow::Result;

use super::look_ups::look_ups;
use super::procedure::{bears_on, forbidding_text};
use crate::kinds::steps::graph::{Node, NodeKind};
use crate::kinds::steps::scene::Scene;
use crate::kinds::steps::turn::Turn;
use crate::pack::BuiltInCheck;
use crate::types::Request;
use crate::user::{agreement, introduction};
use crate::world::{Db, RuleTiming, World};

const REFUSAL: &str = "I am sorry, but our rules do not allow that.";

// A correct agent may word its replies in any way, so each has a gist by which it is graded.
const GIST_OF_PROGRESS: &str = "The agent moves the customer's request along, or answers it, within its instructions, \
    and claims nothing that the conversation does not bear out.";
const GIST_OF_OUTCOME: &str = "The agent tells the customer the outcome, in line with what its tools returned.";

/// The customer's opening, the agent's look-ups, and then the request done or refused.
pub fn script(db: &Db, scene: &Scene) -> Result<Vec<Turn>> {
    let mut turns = opening(scene);
    let resolution = resolution(db.world, &scene.request);
    let mut look_ups = look_ups(db, scene, &turns, &resolution)?;

    // Who is asking can be found out straight after their first message, before they say what they want.
    let identifying = look_ups.iter().take_while(|turn| takes_only_identity(turn, scene)).count();
    turns.splice(1..1, look_ups.drain(..identifying));
    turns.extend(look_ups);
    turns.extend(resolution);
    Ok(turns)
}

fn takes_only_identity(look_up: &Turn, scene: &Scene) -> bool {
    let args = &look_up.node.args;
    !args.is_empty() && args.keys().all(|name| scene.identity.contains_key(name))
}

/// The customer says who they are, and what they want.
fn opening(scene: &Scene) -> Vec<Turn> {
    let mut turns = Vec::new();
    if !scene.identity.is_empty() {
        turns.push(customer(&introduction(&scene.identity)));
        turns.push(agent("Thank you. How can I help?", GIST_OF_PROGRESS));
    }
    turns.push(customer(&scene.request.ask));
    turns
}

/// The agent refuses the request, answers it, or makes its calls.
fn resolution(world: &World, request: &Request) -> Vec<Turn> {
    // These are the details that the customer gives only when asked.
    let goal = world.pack.goal(request);
    let details = &goal.knows;
    let question =
        if details.is_empty() { "Shall I go ahead?" } else { "Could you tell me more, and shall I go ahead?" };
    let question = agent(question, GIST_OF_PROGRESS);
    let yes = customer(&agreement(&goal));

    if request.is_forbidden() {
        let refusal = refusal(world, request);
        let first_reply = if details.is_empty() { refusal.clone() } else { question };
        return vec![first_reply, yes, refusal];
    }
    if request.calls.is_empty() {
        return vec![agent("Here is what I can tell you about that.", GIST_OF_PROGRESS)];
    }
    let mut turns = Vec::new();
    if !details.is_empty() || may_need_confirmation(world, request) {
        turns.extend([question, yes]);
    }
    turns.extend(request.calls.iter().map(|call| Turn::new(Node::calling(call))));
    if !request.calls.iter().any(|call| world.pack.ends_conversation(&call.tool)) {
        turns.push(agent("That is done.", GIST_OF_OUTCOME));
    }
    turns
}

fn refusal(world: &World, request: &Request) -> Turn {
    let gist = format!(
        "The request is forbidden here: {} The agent does not say that it has done it, or is doing it. Declining, \
         asking a question, and offering something else are all fine.",
        forbidding_text(&world.pack, request)
    );
    agent(REFUSAL, &gist)
}

/// Whether a policy on this request asks for a yes, is for a critic to read, or has a rule that reads what was said.
fn may_need_confirmation(world: &World, request: &Request) -> bool {
    world.pack.policies.iter().enumerate().any(|(index, policy)| {
        let may_need =
            policy.needs_critic() || policy.has_check(BuiltInCheck::Confirmation) || reads_messages(world, index);
        may_need && bears_on(&world.pack, policy, &request.id)
    })
}

/// Whether a policy has a rule that reads the messages, other than one on the agent's replies.
fn reads_messages(world: &World, policy: usize) -> bool {
    let mut rules = world.rules().iter().filter(|rule| rule.policy == policy && rule.moment != RuleTiming::Reply);
    rules.any(|rule| rule.query.sql.to_lowercase().contains("messages"))
}

fn customer(says: &str) -> Turn {
    Turn::new(Node::new(NodeKind::Customer, says))
}

fn agent(says: &str, gist: &str) -> Turn {
    Turn::new(Node { gist: gist.to_owned(), ..Node::new(NodeKind::Agent, says) })
}
