//! Works out which look-ups a correct agent makes in a scene, before it does or refuses the request.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use crate::kinds::steps::graph::Node;
use crate::kinds::steps::scene::Scene;
use crate::kinds::steps::turn::Turn;
use crate::pack::Tool;
use crate::types::{Call, Request, Row, parse_nested_json, plain_text};
use crate::world::{Db, Query, RuleTiming, World};

/// A look-up that returns more than this is left for the agent to make.
const MAX_RESULT_BYTES: usize = 8000;

/// The reads that an agent could make from what it has been told, and that the rules demand or decide by.
///
/// They come between the turns of `opening` and those of `resolution`.
pub fn look_ups(db: &Db, scene: &Scene, opening: &[Turn], resolution: &[Turn]) -> Result<Vec<Turn>> {
    let world = db.world;
    let mut look_ups = possible_look_ups(db, scene, opening)?;
    let deciding_tables = deciding_tables(world, &scene.request);
    // From the last to the first, drop each that shows nothing which decides the request, if no rule misses it.
    for i in (0..look_ups.len()).rev() {
        if !tables_read(world.tool_queries(&look_ups[i].node.api)).is_disjoint(&deciding_tables) {
            continue;
        }
        let mut without = [opening, &look_ups[..i], &look_ups[i + 1..], resolution].concat();
        if scene.replay(db, &mut without)?.is_empty() {
            look_ups.remove(i);
        }
    }
    Ok(look_ups)
}

/// One call to each tool that only reads and whose arguments the agent could come to know.
fn possible_look_ups(db: &Db, scene: &Scene, opening: &[Turn]) -> Result<Vec<Turn>> {
    let mut search = LookUpSearch::new(db, scene, opening);
    // One read may give the arguments of the next, so go round until none is added.
    while search.add_next()? {}
    Ok(search.turns.split_off(opening.len()))
}

/// Adds look-ups to a conversation, one at a time.
struct LookUpSearch<'a> {
    db: &'a Db<'a>,
    scene: &'a Scene,
    /// The opening, and the look-ups so far.
    turns: Vec<Turn>,
    /// The values that the agent has been told or shown, by name.
    known: Row,
    unused_tools: Vec<&'a Tool>,
}

impl<'a> LookUpSearch<'a> {
    fn new(db: &'a Db<'a>, scene: &'a Scene, opening: &[Turn]) -> Self {
        let request = &scene.request;
        let mut known = scene.identity.clone();
        for (name, value) in &request.row {
            if request.ask.contains(&plain_text(value)) {
                known.insert(name.clone(), value.clone());
            }
        }
        let reading_tools = db.world.pack.tools.iter().filter(|tool| db.world.only_reads(tool));
        let unused_tools =
            reading_tools.filter(|tool| request.calls.iter().all(|call| call.tool != tool.name)).collect();
        Self { db, scene, turns: opening.to_vec(), known, unused_tools }
    }

    /// Adds a call to the first unused tool that works, and says whether there was one.
    fn add_next(&mut self) -> Result<bool> {
        for i in 0..self.unused_tools.len() {
            if let Some(turn) = self.try_tool(self.unused_tools[i])? {
                self.unused_tools.remove(i);
                self.learn_from(&turn.result);
                self.turns.push(turn);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The next turn if it were a call to this tool, provided that no rule objects and the result is of use.
    fn try_tool(&self, tool: &Tool) -> Result<Option<Turn>> {
        let required: Vec<_> = tool.arguments().filter(|name| tool.requires(name)).collect();
        let mut args = Row::new();
        let mut is_guess = false;
        for &name in &required {
            let value = match self.known.get(name) {
                Some(value) => value,
                // A pack calls the user's id `user`, and a tool may call it anything.
                None if required.len() == 1 => {
                    is_guess = true;
                    &self.scene.user
                }
                None => return Ok(None),
            };
            args.insert(name.to_owned(), value.clone());
        }

        let mut turns = self.turns.clone();
        turns.push(Turn::new(Node::calling(&Call::new(&tool.name, args.into()))));
        if !self.scene.replay(self.db, &mut turns)?.is_empty() {
            return Ok(None);
        }
        let Some(turn) = turns.pop() else { return Ok(None) };
        let is_wrong_guess = is_guess && turn.result == "[]";
        let is_useful = !turn.failed && turn.result.len() <= MAX_RESULT_BYTES && !is_wrong_guess;
        Ok(is_useful.then_some(turn))
    }

    /// Learns the fields of a result that is one row. Of several rows, it is not known which is meant.
    fn learn_from(&mut self, result: &str) {
        let row = match parse_nested_json(result) {
            Some(Value::Array(mut rows)) if rows.len() == 1 => rows.pop(),
            other => other,
        };
        if let Some(Value::Object(fields)) = row {
            for (name, value) in fields {
                self.known.entry(name).or_insert(value);
            }
        }
    }
}

/// The tables that the `forbids` rules on a request's calls read.
fn deciding_tables<'w>(world: &'w World, request: &Request) -> BTreeSet<&'w str> {
    let rules = world.rules().iter().filter(|rule| {
        let watched_tools = &world.pack.policies[rule.policy].rules[rule.index].on;
        rule.moment == RuleTiming::Forbids && request.calls.iter().any(|call| watched_tools.contains(&call.tool))
    });
    tables_read(rules.map(|rule| &rule.query))
}

fn tables_read<'a>(queries: impl Iterator<Item = &'a Query>) -> BTreeSet<&'a str> {
    queries.flat_map(|query| &query.access.reads).map(|(table, _)| table.as_str()).collect()
}
