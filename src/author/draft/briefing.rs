//! What the author is shown: the prompt, the data, and the pack so far.

use std::fmt::Write;

use anyhow::Result;
use serde_json::Value;

use crate::author::write;
use crate::data::quote;
use crate::pack::Tool;
use crate::text::clip;
use crate::types::{Row, nested, plain};
use crate::world::sql::literal;
use crate::world::{Bound, Db, Table, World};

const PROFILED_ROWS: usize = 2000;
const SHOWN_ROWS: usize = 3;
/// A field with no more values than this is an enumeration, and all of them are shown.
const MAX_VALUES: usize = 12;
const MAX_FIELDS: usize = 80;

pub fn of_prompt(world: &World) -> String {
    let mut text = format!("# The agent's prompt\n\n<prompt>\n{}\n</prompt>\n", world.pack.prompt.trim());
    if !world.pack.policies.is_empty() {
        text += "\n# The policies\n\n";
        text.extend(world.pack.policies.iter().map(|policy| format!("- {}: {}\n", policy.id, policy.text)));
    }
    text
}

/// `policies` lists those that are drafted but not yet in the pack.
pub fn of_pack(world: &World, policies: &str) -> Result<String> {
    let (pack, mut text) = (&world.pack, of_prompt(world));
    if !policies.is_empty() {
        write!(text, "\n# The policies being drafted\n\n{policies}")?;
    }
    writeln!(text, "\n# The database\n\nThe clock reads {}.", pack.manifest.now.as_deref().unwrap_or_default())?;
    if world.schema.tables.is_empty() {
        text += "There is no database, so a request has no `given`, and its `ask` spells out all of its details.\n";
    }
    if let Some((users, first)) = pack.manifest.users.as_ref().zip(world.users.first()) {
        writeln!(
            text,
            "The users, and what they say at once, are `{users}`. The first is {}.",
            Value::from(first.clone())
        )?;
    }
    world.with(&[], |db| {
        let mut shown = Vec::new();
        for table in &world.schema.tables {
            shown.push(describe_table(db, table, &shown, &mut text)?);
        }
        Ok(())
    })?;
    text.extend(world.schema.views.iter().map(|(_, sql)| format!("\n{sql}\n")));
    if !pack.tools.is_empty() {
        text += &of_tools("The tools", &pack.tools);
    }
    if !pack.requests.is_empty() {
        let requests: String = pack.requests.iter().map(write::request).collect();
        write!(text, "\n# The requests\n\n```toml{requests}```\n")?;
    }
    Ok(text)
}

pub fn of_tools(heading: &str, tools: &[Tool]) -> String {
    format!("\n# {heading}\n\n```toml{}```\n", tools.iter().map(write::tool).collect::<String>())
}

/// Returns the rows that it showed. They belong to those shown of `earlier` tables, so that a witness can use them.
fn describe_table(db: &Db, table: &Table, earlier: &[Vec<Row>], text: &mut String) -> Result<Vec<Row>> {
    let (name, tables) = (quote(&table.name), &db.world.schema.tables);
    let select = |rest: &str, most| db.query(&format!("SELECT * FROM {name} {rest}"), Bound::default(), most);
    let total = db.query(&format!("SELECT count(*) AS n FROM {name}"), Bound::default(), 1)?;
    let total = total.first().and_then(|row| row["n"].as_u64()).unwrap_or(0);
    writeln!(text, "\n## {} ({total} rows)\n\n{}", table.name, table.sql)?;
    let mut shown = Vec::new();
    for reference in &table.references {
        let parent = &tables[reference.parent];
        let pairs = || {
            reference
                .columns
                .iter()
                .zip(&reference.parent_columns)
                .map(|(&a, &b)| (&table.columns[a].name, &parent.columns[b].name))
        };
        if !table.sql.to_uppercase().contains("REFERENCES") {
            text.extend(pairs().map(|(from, to)| format!("{from} seems to refer to {}.{to}\n", parent.name)));
        }
        if let Some(row) = earlier.get(reference.parent).and_then(|rows| rows.first()).filter(|_| shown.is_empty()) {
            let tests: Vec<_> = pairs().map(|(from, to)| format!("{} = {}", quote(from), literal(&row[to]))).collect();
            shown = select(&format!("WHERE {}", tests.join(" AND ")), SHOWN_ROWS)?;
        }
    }
    if shown.is_empty() {
        shown = select("", SHOWN_ROWS)?;
    }
    text.push_str("\nSome rows:\n");
    text.extend(shown.iter().map(|row| format!("{}\n", clip(&Value::from(row.clone()).to_string(), 700))));

    let step = total / PROFILED_ROWS as u64 + 1;
    let spread = table.rowid.filter(|_| step > 1).map(|rowid| format!("WHERE {rowid} * 7919 % 10007 % {step} = 0"));
    let mut fields = Fields::default();
    for row in select(&spread.unwrap_or_default(), PROFILED_ROWS)? {
        row.iter().for_each(|(column, value)| fields.add(column, value));
    }
    text.push_str("\nValues seen:\n");
    for (path, values) in fields.0 {
        let (count, more) = if values.len() > MAX_VALUES { (3, ", …") } else { (MAX_VALUES, "") };
        let values: Vec<_> = values.iter().take(count).map(|value| clip(&literal(value), 50).into_owned()).collect();
        writeln!(text, "- {path}: {}{more}", values.join(", "))?;
    }
    Ok(shown)
}

/// Each column, or path inside a column's JSON, with its first few values.
#[derive(Default)]
struct Fields(Vec<(String, Vec<Value>)>);

impl Fields {
    fn add(&mut self, path: &str, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add(&format!("{path}[]"), item)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    let is_data = key.matches(|c: char| c.is_ascii_digit()).count() > 2;
                    self.add(&format!("{path}.{}", if is_data { "*" } else { key }), field);
                }
            }
            scalar => match nested(&plain(scalar)) {
                Some(inner) => self.add(path, &inner),
                None => self.note(path, scalar),
            },
        }
    }

    fn note(&mut self, path: &str, value: &Value) {
        let has_room = self.0.len() < MAX_FIELDS;
        match self.0.iter_mut().find(|(known, _)| known == path) {
            Some((_, values)) if values.len() <= MAX_VALUES && !values.contains(value) => values.push(value.clone()),
            None if has_room => self.0.push((path.to_owned(), vec![value.clone()])),
            _ => {}
        }
    }
}
