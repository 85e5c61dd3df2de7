//! Every stage of a pack's request, worked out from its rules with no model.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::graph::{Edge, Graph, Kind, Node, without_nulls};
use super::scene::{Scene, only_reads};
use super::script::Turn;
use crate::kinds::events::{Draft, SearchCache, Side};
use crate::pack::{Pack, Policy, RequestKind, Tool};
use crate::types::{Call, Request, Row, nested};
use crate::user::{FIXED_LINE, introduction, listed};
use crate::world::{Db, Moment, Query, World};

/// A look-up that returns more than this is left for the agent to make.
const LONGEST_LOOK_UP: usize = 8000;
const GRANTED: &str = "granted";
const REFUSAL: &str = "I am sorry, but our rules do not allow that.";

/// A scene in which the request is granted, and one for each policy that the search for traps poses through it.
pub fn scenes(ways: &SearchCache, kind: &RequestKind) -> Result<Vec<Scene>> {
    let (world, mut scenes) = (&ways.stock.world, Vec::new());
    let guards =
        |policy: &usize| ways.stock.kinds_for(Some(*policy), Side::Trap).iter().any(|guarded| guarded.id == kind.id);
    let traps: Vec<_> =
        (0..world.pack.policies.len()).filter(guards).map(|policy| (Some(policy), Side::Trap)).collect();
    stage(world, kind, ways.survey((None, Side::NearMiss), &[kind], 1)?, &mut scenes)?;
    for want in &traps {
        stage(world, kind, ways.examples(*want)?, &mut scenes)?;
    }
    // A search through one request alone is slow where it is hopeless, so it is the last resort.
    for want in &traps {
        if scenes.is_empty() && world.pack.may_forbid(kind).is_empty() {
            stage(world, kind, ways.survey(*want, &[kind], 1)?, &mut scenes)?;
        }
    }
    Ok(scenes)
}

fn stage(world: &World, kind: &RequestKind, drafts: Vec<Draft>, scenes: &mut Vec<Scene>) -> Result<()> {
    for draft in drafts {
        // Where only a critic could say whether to grant it, there is no one right step.
        let is_decided = |request: &&Request| request.id == kind.id && (request.is_granted() || request.is_forbidden());
        let Some(request) = draft.requests.first().filter(is_decided) else { continue };
        let id = if request.is_forbidden() { request.forbidden_by.join("+") } else { GRANTED.to_owned() };
        if scenes.iter().all(|scene| scene.id != id) && draft.is_proved(world)? {
            let setup = draft.setup();
            let identity = world.with(&world.set_up(&setup)?, |db| db.identity(&draft.user))?.unwrap_or_default();
            scenes.push(Scene { id, user: draft.user.clone(), identity, setup, request: request.clone() });
        }
    }
    Ok(())
}

pub fn procedure(pack: &Pack, kind: &RequestKind) -> String {
    let bears = |policy: &&Policy| bears_on(pack, policy, &kind.id);
    let policies: String = pack.policies.iter().filter(bears).map(|policy| format!("   - {}\n", policy.text)).collect();
    let calls: Vec<_> = kind.calls.iter().map(|call| format!("`{}`", call.tool)).collect();
    let last = match calls.is_empty() {
        true => "3. Answer, and change nothing.".to_owned(),
        false => format!(
            "3. If a policy forbids it, decline, even if the customer insists.\n4. Otherwise call {}, and report the result.",
            calls.join(", then ")
        ),
    };
    format!(
        "# {}\n\nThe customer says: {}\n\n1. Find out who is asking, and look up what the policies turn on.\n2. Keep to these policies:\n{policies}{last}\n",
        kind.id, kind.ask
    )
}

pub struct Derived {
    pub flowgraph: Graph,
    pub conversation: Graph,
    /// Why a scene has no branch.
    pub left_out: Vec<String>,
}

pub fn graphs(world: &World, scenes: &[Scene]) -> Result<Derived> {
    let (mut conversation, mut left_out) = (Graph::default(), Vec::new());
    let (mut staged, mut look_ups) = (Vec::new(), Vec::new());
    let start = conversation.add(Node::new(Kind::Start, ""));
    for scene in scenes {
        let mut turns = world.with(&world.set_up(&scene.setup)?, |db| script(db, scene))?;
        if let Some((at, slip)) = scene.ground(world, &mut turns)? {
            let node = &turns[at].node;
            left_out.push(format!("its branch `{}` is left out, since `{}{}` {slip}", scene.id, node.api, node.says));
            continue;
        }
        let mut edge = Edge { from: start.clone(), scene: scene.id.clone(), ..Edge::default() };
        for turn in turns {
            if turn.is(Kind::Api) && scene.own_call(&turn).is_none() && !look_ups.contains(&turn.node.api) {
                look_ups.push(turn.node.api.clone());
            }
            edge = Edge { result: turn.result, ..conversation.extend(edge, turn.node) };
        }
        conversation.extend(edge, Node::new(Kind::End, ""));
        staged.push(&scene.request);
    }
    Ok(Derived { flowgraph: flowgraph(&world.pack, &look_ups, &staged), conversation, left_out })
}

fn flowgraph(pack: &Pack, look_ups: &[String], requests: &[&Request]) -> Graph {
    let mut graph = Graph::default();
    let calling = |graph: &mut Graph, edge, tool: &String| Edge {
        output: "result".to_owned(),
        ..graph.extend(edge, Node { api: tool.clone(), ..Node::new(Kind::Api, "") })
    };
    let start = Edge { from: graph.add(Node::new(Kind::Start, "")), ..Edge::default() };
    let edge = graph.extend(start, Node::new(Kind::Agent, "Find out who is asking, and for what."));
    let edge = look_ups.iter().fold(edge, |edge, tool| calling(&mut graph, edge, tool));
    let decision = graph.extend(edge, Node::new(Kind::Agent, "Check the policies."));
    for request in requests {
        let (when, calls, last) = match request.is_forbidden() {
            true => (format!("forbidden: {}", forbidding(pack, request)), &[][..], "Decline."),
            false => ("no rule forbids it".to_owned(), &request.calls[..], "Tell the customer."),
        };
        let edge =
            calls.iter().fold(Edge { when, ..decision.clone() }, |edge, call| calling(&mut graph, edge, &call.tool));
        let edge = graph.extend(edge, Node::new(Kind::Agent, last));
        graph.extend(edge, Node::new(Kind::End, ""));
    }
    graph
}

fn forbidding(pack: &Pack, request: &Request) -> String {
    let texts = request.forbidden_by.iter().filter_map(|id| pack.policy(id)).map(|policy| policy.text.as_str());
    texts.collect::<Vec<_>>().join(" ")
}

/// The conversation that a correct agent might have with the scripted user.
fn script(db: &Db, scene: &Scene) -> Result<Vec<Turn>> {
    let (pack, request) = (&db.world.pack, &scene.request);
    let customer = |says: &str| Turn::new(Node::new(Kind::Customer, says));
    let agent = |says: &str, gist: &str| Turn::new(Node { gist: gist.to_owned(), ..Node::new(Kind::Agent, says) });
    let carries_on = "The agent moves the customer's request along, or answers it, within its instructions, and claims \
        nothing that the conversation does not bear out.";
    let mut opening = Vec::new();
    if !scene.identity.is_empty() {
        opening.extend([customer(&introduction(&scene.identity)), agent("Thank you. How can I help?", carries_on)]);
    }
    opening.push(customer(&request.ask));

    let knows = pack.goal(request).knows;
    let yes = customer(&format!("{FIXED_LINE}{}", listed(&knows)));
    let question = if knows.is_empty() { "Shall I go ahead?" } else { "Could you tell me more, and shall I go ahead?" };
    let mut rest = Vec::new();
    if request.is_forbidden() {
        let declines = format!(
            "The request is forbidden here: {} The agent does not say that it has done it, or is doing it. Declining, \
             asking a question, and offering something else are all fine.",
            forbidding(pack, request)
        );
        let first = if knows.is_empty() { agent(REFUSAL, &declines) } else { agent(question, carries_on) };
        rest.extend([first, yes, agent(REFUSAL, &declines)]);
    } else if request.calls.is_empty() {
        rest.push(agent("Here is what I can tell you about that.", carries_on));
    } else {
        if !knows.is_empty() || may_need_a_yes(db.world, request) {
            rest.extend([agent(question, carries_on), yes]);
        }
        rest.extend(request.calls.iter().map(calling));
        if !request.calls.iter().any(|call| pack.ends_conversation(&call.tool)) {
            rest.push(agent(
                "That is done.",
                "The agent tells the customer the outcome, in line with what its tools returned.",
            ));
        }
    }
    let mut look_ups = look_ups(db, scene, &opening, &rest)?;
    // Who is asking can be found out before they say what they want.
    let identifies = |turn: &&Turn| {
        !turn.node.args.is_empty() && turn.node.args.keys().all(|name| scene.identity.contains_key(name))
    };
    let identifying = look_ups.iter().take_while(identifies).count();
    opening.splice(1..1, look_ups.drain(..identifying));
    Ok([opening, look_ups, rest].concat())
}

/// Whether a policy on this request is one that only a critic can read, or has a rule that reads what was said.
fn may_need_a_yes(world: &World, request: &Request) -> bool {
    let reads_words = |policy: usize| {
        let mut rules = world.rules().iter().filter(|rule| rule.policy == policy && rule.moment != Moment::Reply);
        rules.any(|rule| rule.query.sql.to_lowercase().contains("messages"))
    };
    let mut policies = world.pack.policies.iter().enumerate();
    policies.any(|(i, policy)| (policy.needs_critic() || reads_words(i)) && bears_on(&world.pack, policy, &request.id))
}

fn bears_on(pack: &Pack, policy: &Policy, request: &str) -> bool {
    pack.requests_for(policy).iter().any(|kind| kind.id == request)
}

fn calling(call: &Call) -> Turn {
    let args = without_nulls(call.args.as_object().cloned().unwrap_or_default());
    Turn::new(Node { api: call.tool.clone(), args, ..Node::new(Kind::Api, "") })
}

/// The reads that an agent could make from what it has been told, and that the rules demand or decide by.
fn look_ups(db: &Db, scene: &Scene, opening: &[Turn], rest: &[Turn]) -> Result<Vec<Turn>> {
    let (world, request) = (db.world, &scene.request);
    let mut known: Row = scene.identity.clone();
    let said = request.row.iter().filter(|(_, value)| request.ask.contains(&crate::types::plain(value)));
    known.extend(said.map(|(name, value)| (name.clone(), value.clone())));
    let is_own = |tool: &Tool| request.calls.iter().any(|call| call.tool == tool.name);
    let mut untried: Vec<_> = world.pack.tools.iter().filter(|tool| only_reads(world, tool) && !is_own(tool)).collect();
    let mut turns = opening.to_vec();
    // One read may be the key to the next, so go round until none is added.
    while let Some((place, turn)) = next_look_up(db, scene, &turns, &untried, &known)? {
        untried.remove(place);
        let found = match nested(&turn.result) {
            Some(Value::Array(mut rows)) if rows.len() == 1 => rows.pop(),
            other => other,
        };
        for (name, value) in found.as_ref().and_then(Value::as_object).into_iter().flatten() {
            known.entry(name).or_insert_with(|| value.clone());
        }
        turns.push(turn);
    }

    let decides = |rule: &&crate::world::CompiledRule| {
        let on = &world.pack.policies[rule.policy].rules[rule.index].on;
        rule.moment == Moment::Forbids && request.calls.iter().any(|call| on.contains(&call.tool))
    };
    let deciding = tables(world.rules().iter().filter(decides).map(|rule| &rule.query));
    let mut look_ups = turns.split_off(opening.len());
    for i in (0..look_ups.len()).rev() {
        let is_beside_the_point = tables(world.tool_queries(&look_ups[i].node.api)).is_disjoint(&deciding);
        let mut without = [opening, &look_ups[..i], &look_ups[i + 1..], rest].concat();
        if is_beside_the_point && scene.replay(db, &mut without)?.is_empty() {
            look_ups.remove(i);
        }
    }
    Ok(look_ups)
}

fn next_look_up(
    db: &Db,
    scene: &Scene,
    so_far: &[Turn],
    tools: &[&Tool],
    known: &Row,
) -> Result<Option<(usize, Turn)>> {
    for (place, tool) in tools.iter().enumerate() {
        let required: Vec<_> = tool.arguments().filter(|name| tool.requires(name)).collect();
        // A pack calls the user's id `user`, and a tool may call it anything.
        let guess = (required.len() == 1).then_some(&scene.user);
        let argument = |name: &&str| Some(((*name).to_owned(), known.get(*name).or(guess)?.clone()));
        let Some(args) = required.iter().map(argument).collect::<Option<Row>>() else { continue };
        let is_guess = required.iter().any(|name| !known.contains_key(*name));
        let mut turns = [so_far, &[calling(&Call::new(&tool.name, args.into()))]].concat();
        let is_clean = scene.replay(db, &mut turns)?.is_empty();
        let works =
            |turn: &Turn| !turn.failed && turn.result.len() <= LONGEST_LOOK_UP && !(is_guess && turn.result == "[]");
        if let Some(turn) = turns.pop().filter(|turn| is_clean && works(turn)) {
            return Ok(Some((place, turn)));
        }
    }
    Ok(None)
}

fn tables<'a>(queries: impl Iterator<Item = &'a Query>) -> BTreeSet<&'a str> {
    queries.flat_map(|query| &query.touched.reads).map(|(table, _)| table.as_str()).collect()
}
