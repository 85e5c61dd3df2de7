//! What the author is shown before its task: the prompt, the data, and the pack so far.
//!
//! A job is shown in full only the tables, tools and requests that it needs. The others are named, a line each.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::Result;
use serde_json::Value;

use super::needs::Needed;
use super::table_sections::{Shown, table_sections};
use crate::author::render;
use crate::pack::{Policy, RequestKind, Tool};
use crate::text::{one_line, truncate};
use crate::world::{Table, World};

const MAX_SUMMARY_CHARS: usize = 100;

/// The prompt, and the policies that the pack has. Every job is shown this first.
pub fn of_prompt(world: &World) -> String {
    let mut text = format!("# The agent's prompt\n\n<prompt>\n{}\n</prompt>\n", world.pack.prompt.trim());
    text += &of_policies("The policies", &world.pack.policies);
    text
}

/// The database, with no value from any row.
pub fn of_domain(world: &World) -> Result<String> {
    let tables = table_sections(world, Shown::OnlyShapes)?.concat();
    Ok(about_database(world, Shown::OnlyShapes)? + &tables + &of_views(world))
}

pub fn of_policies(heading: &str, policies: &[Policy]) -> String {
    section(heading, policies.iter().map(|policy| format!("- {}: {}\n", policy.id, policy.text)).collect())
}

pub fn of_tools<'a>(heading: &str, tools: impl IntoIterator<Item = &'a Tool>) -> String {
    toml_section(heading, tools.into_iter().map(render::tool).collect())
}

/// Each tool's name and arguments, and the start of its description.
pub fn of_tools_in_brief<'a>(heading: &str, tools: impl IntoIterator<Item = &'a Tool>) -> String {
    section(heading, tools.into_iter().map(tool_line).collect())
}

/// The database and the pack, read once for all the jobs of a round.
pub struct PackBriefing<'a> {
    world: &'a World,
    about_database: String,
    table_sections: Vec<String>,
}

impl<'a> PackBriefing<'a> {
    pub fn new(world: &'a World) -> Result<Self> {
        let shown = Shown::AllButSensitive;
        Ok(Self { world, about_database: about_database(world, shown)?, table_sections: table_sections(world, shown)? })
    }

    pub fn of(&self, needed: &Needed) -> String {
        let pack = &self.world.pack;
        let (tools, other_tools): (Vec<_>, Vec<_>) = pack.tools.iter().partition(|tool| needed.has(&tool.name));
        let (requests, other_requests): (Vec<_>, Vec<_>) =
            pack.requests.iter().partition(|request| needed.has_request(request));
        [
            self.of_database(needed, &tools),
            of_tools("The tools", tools),
            of_tools_in_brief("The other tools", other_tools),
            toml_section("The requests", requests.into_iter().map(render::request).collect()),
            section("The other requests", other_requests.into_iter().map(request_line).collect()),
        ]
        .concat()
    }

    /// A table is needed if it is named, or if a needed tool reads or writes it.
    fn of_database(&self, needed: &Needed, tools: &[&Tool]) -> String {
        let mut used = BTreeSet::new();
        for query in tools.iter().flat_map(|tool| self.world.tool_queries(&tool.name)) {
            used.extend(query.access.tables().map(|table| table.to_lowercase()));
        }
        let mut text = self.about_database.clone();
        let mut others = String::new();
        for (table, full) in self.world.schema.tables.iter().zip(&self.table_sections) {
            if needed.has(&table.name) || used.contains(&table.name.to_lowercase()) {
                text += full;
            } else {
                others += &table_line(table);
            }
        }
        text + &of_views(self.world) + &section("The other tables", others)
    }
}

fn about_database(world: &World, shown: Shown) -> Result<String> {
    let manifest = &world.pack.manifest;
    let mut text = format!("\n# The database\n\nThe clock reads {}.\n", manifest.now.as_deref().unwrap_or_default());
    if world.schema.tables.is_empty() {
        text += "There is no database, so a request has no `given`, and its `ask` spells out all of its details.\n";
    }
    if let Some(users) = &manifest.users
        && let Some(first) = world.users.first()
    {
        let first = world.without_sensitive_values(&Value::from(first.clone()).to_string())?;
        writeln!(text, "The users, and what they say at once, are `{users}`. The first is {first}.")?;
    }
    for (key, columns) in [("sensitive", manifest.sensitive.as_slice()), ("secret", manifest.secret_columns())] {
        if !columns.is_empty() {
            writeln!(text, "The `{key}` columns are {}.", columns.join(", "))?;
        }
    }
    if shown == Shown::OnlyShapes {
        text += "Only the shapes of values are shown for now: 9 stands for a digit, and x for a letter.\n";
    } else if world.has_sensitive_columns() {
        text += "Only the shapes of their values are shown: 9 stands for a digit, and x for a letter. \
                 Write no such value: look it up in SQL.\n";
    }
    Ok(text)
}

fn of_views(world: &World) -> String {
    world.schema.views.iter().map(|(_, definition)| format!("\n{definition}\n")).collect()
}

/// Nothing, if `body` is empty.
fn section(heading: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("\n# {heading}\n\n{body}") }
}

fn toml_section(heading: &str, toml: String) -> String {
    if toml.is_empty() { toml } else { section(heading, format!("```toml{toml}```\n")) }
}

fn table_line(table: &Table) -> String {
    let columns: Vec<_> = table.columns.iter().map(|column| column.name.as_str()).collect();
    format!("- {}({})\n", table.name, columns.join(", "))
}

fn tool_line(tool: &Tool) -> String {
    let parameters = tool.parameters["properties"].as_object().into_iter().flatten();
    let names: Vec<_> = parameters.map(|(name, _)| name.as_str()).collect();
    format!("- {}({}): {}\n", tool.name, names.join(", "), truncate(&one_line(&tool.description), MAX_SUMMARY_CHARS))
}

fn request_line(request: &RequestKind) -> String {
    let wording = request.ask.0.first().map_or("", String::as_str);
    format!("- {}: {}\n", request.id, truncate(&one_line(wording), MAX_SUMMARY_CHARS))
}
