//! Chooses the tables that get tools, where no tool was given.

use super::columns::tables_named_in;
use super::users::{joins_to_users, users_table_of};
use crate::data::{name_words, singular};
use crate::text::words;
use crate::world::World;

/// A schema of up to this many tables is taken to be all the agent's.
const SMALL_SCHEMA_TABLES: usize = 12;
/// Each table gets up to three tools, and a model chooses badly among many more.
const MAX_REACHED_TABLES: usize = 20;

/// The indexes of the users' table, of those that the pack's tools or its prompt name, and of what those refer to.
pub fn reached_tables(world: &World) -> Vec<usize> {
    let schema = &world.schema;
    if schema.tables.len() <= SMALL_SCHEMA_TABLES {
        return (0..schema.tables.len()).collect();
    }
    let mut named = used_by_tools(world);
    let limit = MAX_REACHED_TABLES.max(named.len());
    named.extend(tables_named_in(&world.pack.prompt, schema));
    named.extend(named_by_last_word(world));
    let parents = named.iter().flat_map(|&table| &schema.tables[table].references).map(|reference| reference.parent);

    let mut reached = Vec::new();
    for table in users_table_of(world).into_iter().chain(named.iter().copied()).chain(parents) {
        if reached.len() < limit && !reached.contains(&table) {
            reached.push(table);
        }
    }
    reached
}

fn used_by_tools(world: &World) -> Vec<usize> {
    let queries = world.pack.tools.iter().flat_map(|tool| world.tool_queries(&tool.name));
    let names = queries.flat_map(|query| query.access.tables());
    let mut tables: Vec<_> = names.filter_map(|name| world.schema.position(name)).collect();
    tables.sort_unstable();
    tables.dedup();
    tables
}

/// The tables of users' rows whose names have a prefix, as `shop_order` does for a prompt that speaks of orders.
fn named_by_last_word(world: &World) -> Vec<usize> {
    let prompt_words: Vec<_> = words(&world.pack.prompt).map(|word| singular(&word)).collect();
    let mut named = Vec::new();
    for (index, table) in world.schema.tables.iter().enumerate() {
        let is_named = name_words(&singular(&table.name)).last().is_some_and(|word| prompt_words.contains(word));
        if is_named && joins_to_users(world, table).is_some() {
            named.push(index);
        }
    }
    named
}
