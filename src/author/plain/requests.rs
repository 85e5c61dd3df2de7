//! The requests that a tool suggests.

use serde_json::{Value, json};

use super::reading::{Action, Reading, choices, name};
use super::{user_key, user_table};
use crate::author::sentences::slug;
use crate::data::{name_words, singular};
use crate::pack::{CallTemplate, RequestKind, Tool};
use crate::types::Row;
use crate::world::sql::literal;
use crate::world::{Reference, Schema, Table, World};

const MAX_JOINS: usize = 3;

/// The shortest run of references from `table` to the users, each with the table that it leaves.
pub fn way_to_user<'s>(schema: &'s Schema, table: &'s Table) -> Option<Vec<(&'s Table, &'s Reference)>> {
    let users = &schema.tables[user_table(schema)?];
    let mut ways = std::collections::VecDeque::from([(table, Vec::new())]);
    while let Some((at, way)) = ways.pop_front() {
        if at.name == users.name {
            return Some(way);
        }
        let onward = at.references.iter().filter(|_| way.len() < MAX_JOINS);
        ways.extend(onward.map(|to| (&schema.tables[to.parent], [&way[..], &[(at, to)]].concat())));
    }
    None
}

pub fn for_tool(world: &World, tool: &Tool) -> Vec<RequestKind> {
    let found = Reading::of(world, tool).and_then(|reading| Some((owner(&world.schema, reading.table)?, reading)));
    let Some(((user, from), reading)) = found else { return Vec::new() };
    let (mut columns, mut from, mut args) = (vec![format!("{user} AS user")], from, Row::new());
    let (mut keys, mut details, mut tests) = (Vec::new(), Vec::new(), Vec::new());
    for (argument, place) in &reading.columns {
        let (now, is_key) =
            (format!("t0.{}", name(&reading.table.columns[*place].name)), reading.table.key.contains(place));
        let value = match (&reading.action, choices(world, reading.table, *place)) {
            (Action::Update(_), listed) if !is_key && listed.len() > 1 && !argument.contains("email") => {
                from += &format!(", json_each({}) c{place}", literal(&listed.into()));
                tests.push(format!("c{place}.value IS NOT {now}"));
                format!("c{place}.value")
            }
            (Action::Update(_), _) if !is_key => changed(&now, argument),
            _ => now,
        };
        columns.push(format!("{value} AS {}", name(argument)));
        args.insert(argument.clone(), format!("{{{argument}}}").into());
        match is_key && reading.action != Action::Create {
            true => keys.push(format!("{{{argument}}}")),
            false => details.push(format!("{} {{{argument}}}", name_words(argument).join(" "))),
        }
    }
    for argument in
        tool.arguments().filter(|argument| tool.requires(argument) && !args.contains_key(*argument)).collect::<Vec<_>>()
    {
        let value = any_value(&tool.parameters["properties"][argument]);
        details.push(format!("{} {}", name_words(argument).join(" "), crate::types::plain(&value)));
        args.insert(argument.to_owned(), value);
    }
    if let Action::Update(Some((place, value))) = &reading.action {
        tests.push(format!("t0.{} IS NOT {}", name(&reading.table.columns[*place].name), literal(value)));
    }
    let filter = if tests.is_empty() { String::new() } else { format!("\nWHERE {}", tests.join(" AND ")) };
    let given = format!("SELECT {}\nFROM {from}{filter}", columns.join(", "));
    let record = format!("{} {}", singular(&reading.table.name).replace('_', " "), keys.join(" / "));
    let request = |id: String, given, ask| RequestKind { id, given: Some(given), ask, ..RequestKind::default() };
    let id = slug(&name_words(&tool.name).join(" "));
    match reading.action {
        Action::Read if !reading.has_key() => Vec::new(),
        Action::Read => {
            let users = world.pack.manifest.users.as_deref().unwrap_or_default();
            let fields: String =
                reading.columns.iter().map(|(argument, _)| format!(", r.{}", name(argument))).collect();
            let theirs =
                format!("SELECT u.user{fields}\nFROM ({users}) u\nJOIN ({given} LIMIT 5) r ON r.user <> u.user");
            vec![
                request(
                    format!("{id}-of-a-friend"),
                    theirs,
                    format!("A friend asked me to check {record}. What does it say?"),
                ),
                request(id, given, format!("What do you have on {record}?")),
            ]
        }
        _ => {
            let verb = name_words(&tool.name).into_iter().next().unwrap_or_default();
            let details = if details.is_empty() { String::new() } else { format!(", with {}", details.join(", ")) };
            let calls = vec![CallTemplate { tool: tool.name.clone(), args }];
            vec![RequestKind { calls, ..request(id, given, format!("Please {verb} {}{details}.", record.trim_end())) }]
        }
    }
}

/// The user whom a row of `table` belongs to, as a column and the FROM clause that has it. The row is `t0`.
fn owner(schema: &Schema, table: &Table) -> Option<(String, String)> {
    let way = way_to_user(schema, table)?;
    let mut from = format!("{} t0", name(&table.name));
    for (step, (child, reference)) in way.iter().enumerate() {
        let (parent, next) = (&schema.tables[reference.parent], step + 1);
        let test = |(&a, &b): (&usize, &usize)| {
            format!("t{next}.{} = t{step}.{}", name(&parent.columns[b].name), name(&child.columns[a].name))
        };
        let tests: Vec<_> = reference.columns.iter().zip(&reference.parent_columns).map(test).collect();
        from += &format!(" JOIN {} t{next} ON {}", name(&parent.name), tests.join(" AND "));
    }
    Some((format!("t{}.{}", way.len(), name(user_key(&schema.tables[user_table(schema)?])?)), from))
}

/// SQL for a value like `now`, but not the same.
fn changed(now: &str, argument: &str) -> String {
    if argument.contains("email") {
        return format!("'new.' || {now}");
    }
    format!("CASE WHEN typeof({now}) <> 'text' THEN {now} + 1 ELSE coalesce(date({now}, '+1 day'), {now} || '2') END")
}

fn any_value(schema: &Value) -> Value {
    match (&schema["enum"][0], schema["type"].as_str()) {
        (Value::Null, Some("integer" | "number")) => json!(1),
        (Value::Null, Some("boolean")) => json!(true),
        (Value::Null, _) => json!("other"),
        (first, _) => first.clone(),
    }
}
