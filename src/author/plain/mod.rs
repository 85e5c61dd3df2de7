//! Drafting with no model: policies from sentences, and tools and requests from names.

mod policies;
mod reading;
mod requests;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::admit::{name_apart, put, settle_edges, with, with_request};
use super::{Log, Work};
use crate::data::{name_words, singular};
use crate::pack::Tool;
use crate::text::{sentences, unused};
use crate::types::Row;
use crate::world::{Column, Schema, Table, World};
use reading::{Reading, name, status_column};

/// What tables of users are called, likeliest first.
pub const USER_TABLES: [&str; 16] = [
    "customer",
    "user",
    "member",
    "client",
    "patient",
    "guest",
    "student",
    "passenger",
    "subscriber",
    "tenant",
    "policyholder",
    "patron",
    "person",
    "profile",
    "employee",
    "account",
];
/// The words in the names of columns that a user knows by heart.
const PERSONAL: [&str; 8] = ["name", "username", "email", "phone", "dob", "birth", "zip", "postcode"];

/// `world` with `work` done.
pub fn draft(mut world: World, mut work: Work, log: &mut Log) -> Result<World> {
    if work.sentences.is_none() {
        world = with_users(&world)?;
        if work.tools.is_empty() {
            work.tables = world.schema.tables.iter().map(|table| table.name.clone()).collect();
        }
    }
    let guessed: Vec<_> = work.tools.iter().map(|spec| guess_sql(&world, spec, log)).collect();
    work.unasked.extend(guessed.iter().map(|tool| tool.name.clone()));
    world = with(&world, |pack| guessed.into_iter().for_each(|tool| put(&mut pack.tools, tool, |tool| &tool.name)))?;
    world = with_table_tools(world, &work.tables, &mut work.unasked)?;

    let tools = work.unasked.iter().filter_map(|tool| world.pack.tool(tool));
    for kind in tools.flat_map(|tool| requests::for_tool(&world, tool)).collect::<Vec<_>>() {
        // A guess that does not work is only one request fewer.
        if world.pack.request(&kind.id).is_none() {
            world = with_request(&world, &kind, true).unwrap_or(world);
        }
    }

    let mut pack = world.pack.clone();
    let mut all = sentences(&pack.prompt);
    // A prompt in another language has rules all the same.
    if all.iter().filter(|sentence| sentence.is_rule_like()).count() * 5 >= all.len() {
        all.retain(|sentence| sentence.is_rule_like());
    }
    all.retain(|sentence| work.sentences.as_ref().is_none_or(|wanted| wanted.contains(&sentence.text)));
    let mut drafted = work.policies;
    for sentence in &all {
        if drafted.iter().all(|policy| policy.text != policies::text(sentence)) {
            drafted.push(policies::from_sentence(sentence, &world.schema));
        }
    }
    name_apart(&mut drafted, &pack);
    let first_new = pack.policies.len();
    drafted.into_iter().for_each(|policy| policies::place(policy, &mut pack, &world));
    settle_edges(&mut pack, first_new);
    world.with_pack(pack)
}

pub fn user_table(schema: &Schema) -> Option<usize> {
    let merit = |&(place, table): &(usize, &Table)| {
        let last_word = name_words(&singular(&table.name)).pop().unwrap_or_default();
        let fame = USER_TABLES.iter().rev().position(|known| *known == last_word);
        let has_email = table.columns.iter().any(|column| name_words(&column.name).contains(&"email".to_owned()));
        let children = schema.tables.iter().filter(|child| child.references.iter().any(|to| to.parent == place));
        (fame, has_email, children.count())
    };
    schema.tables.iter().enumerate().rev().max_by_key(merit).map(|(place, _)| place)
}

/// The column that tells a table's rows apart, where it is the table of users.
fn user_key(table: &Table) -> Option<&str> {
    match table.key[..] {
        [only] => Some(&table.columns[only].name),
        _ => table.rowid.or(table.columns.first().map(|column| column.name.as_str())),
    }
}

/// `world` with `users` read off the likeliest table, and each column with a random default marked as generated.
pub fn with_users(world: &World) -> Result<World> {
    let Some(table) = user_table(&world.schema).map(|place| &world.schema.tables[place]) else {
        return Ok(world.clone());
    };
    let key = user_key(table).context("the table of users has no column")?;
    let is_personal = |column: &&Column| {
        column.name != key && name_words(&column.name).iter().any(|word| PERSONAL.contains(&word.as_str()))
    };
    let known: String =
        table.columns.iter().filter(is_personal).map(|column| format!(", {}", name(&column.name))).collect();
    let users = format!("SELECT {} AS user{known} FROM {}", name(key), name(&table.name));
    let is_random = |column: &&Column| column.default.as_ref().is_some_and(|sql| sql.contains("random"));
    let random = |table: &Table| {
        table.columns.iter().filter(is_random).map(|c| format!("{}.{}", table.name, c.name)).collect::<Vec<_>>()
    };
    let generated = world.schema.tables.iter().flat_map(random);
    with(world, |pack| {
        pack.manifest.users = Some(users);
        pack.manifest.generated.extend(generated);
    })
}

/// A tool with SQL guessed from its name and its arguments.
pub fn guess_sql(world: &World, spec: &Tool, log: &mut Log) -> Tool {
    let guess = Reading::of(world, spec).and_then(|reading| reading.tool(spec));
    let compiles = |tool: &Tool| with(world, |pack| put(&mut pack.tools, tool.clone(), |tool| &tool.name)).is_ok();
    guess.filter(compiles).unwrap_or_else(|| {
        let ends = reading::is_transfer(&spec.name);
        if !ends {
            log.notes.push(format!("tool `{}` only answers ok, and changes nothing. Write its SQL", spec.name));
        }
        Tool { ends, ..stand_in(spec) }
    })
}

pub fn stand_in(spec: &Tool) -> Tool {
    Tool { sql: vec!["SELECT 'ok' AS result".to_owned()], lets: Row::new(), error: None, ..spec.clone() }
}

/// `world` with the tools that `tables` call for and that it lacks. Their names are added to `added`.
pub fn with_table_tools(world: World, tables: &[String], added: &mut Vec<String>) -> Result<World> {
    let mut pack = world.pack.clone();
    for table in tables.iter().filter_map(|table| world.schema.table(table)) {
        for mut spec in specs(&world, table).into_iter().filter(|spec| world.pack.tool(&spec.name).is_none()) {
            let Some(tool) = Reading::in_table(&world, &spec, table).tool(&spec) else { continue };
            spec.name = unused(&spec.name, '-', |name| pack.tool(name).is_some());
            added.push(spec.name.clone());
            pack.tools.push(Tool { name: spec.name, ..tool });
        }
    }
    world.with_pack(pack)
}

/// What a help desk would do with a table: look rows up, and change those that belong to a user.
fn specs(world: &World, table: &Table) -> Vec<Tool> {
    let (one, many) = (singular(&table.name), name_words(&table.name).join("_"));
    let spec = |verb: &str, noun: &str, description: String, columns: &[usize]| {
        let argument = |&place: &usize| (reading::argument_name(table, place), argument_schema(world, table, place));
        let properties: Row = columns.iter().map(argument).collect();
        let parameters =
            json!({ "type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties });
        Tool {
            name: format!("{verb}_{noun}"),
            description: description.replace('_', " "),
            parameters,
            ..Tool::default()
        }
    };
    let is_users = user_table(&world.schema) == world.schema.position(&table.name);
    let column =
        |word: &str| table.columns.iter().position(|column| name_words(&column.name).iter().any(|w| w == word));
    let and = |other: usize| [&table.key[..], &[other]].concat();
    let mut specs = Vec::new();
    if is_users {
        specs.extend(column("email").map(|email| spec("find", &one, format!("Find a {one} by email."), &[email])));
    } else {
        let by = requests::way_to_user(&world.schema, table).and_then(|way| Some(way.first()?.1.columns.clone()));
        specs.push(spec("list", &many, format!("List {many}."), &by.unwrap_or_default()));
    }
    if table.key.is_empty() {
        return specs;
    }
    specs.push(spec("get", &one, format!("Look up one {one}."), &table.key));
    let changeable =
        if is_users { column("email").or(column("phone")).or(column("name")) } else { status_column(table) };
    let changeable = changeable.filter(|place| !table.is_link(*place));
    if requests::way_to_user(&world.schema, table).is_some() {
        specs.extend(changeable.map(|place| {
            spec("update", &one, format!("Change one {one}'s {}.", table.columns[place].name), &and(place))
        }));
        if changeable.is_none() && !is_users {
            specs.push(spec("delete", &one, format!("Delete one {one}."), &table.key));
        }
    }
    specs
}

fn argument_schema(world: &World, table: &Table, place: usize) -> Value {
    let kind = &table.columns[place].kind;
    let is_number = ["REAL", "FLOA", "DOUB", "NUM", "DEC"].iter().any(|part| kind.contains(part));
    let kind = match reading::seen_values(world, table, place).first() {
        _ if kind.contains("INT") => "integer",
        Some(Value::Number(_)) => "number",
        None if is_number => "number",
        _ => "string",
    };
    match reading::choices(world, table, place) {
        choices if choices.is_empty() || status_column(table) != Some(place) => json!({ "type": kind }),
        choices => json!({ "type": kind, "enum": choices }),
    }
}
