//! What a tool does, as far as its name and its arguments tell.

use serde_json::Value;

use crate::author::checks::{checks, listed_values};
use crate::data::{name_words, quote, singular};
use crate::pack::Tool;
use crate::types::plain;
use crate::world::sql::literal;
use crate::world::{Bound, Table, World};

const MAX_CHOICES: usize = 8;
const MAX_LISTED: usize = 50;

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Read,
    Create,
    /// It sets the columns that its arguments name, and this column to this value.
    Update(Option<(usize, Value)>),
    Delete,
}

pub struct Reading<'w> {
    pub table: &'w Table,
    pub action: Action,
    /// Each argument that stands for a column, and that column.
    pub columns: Vec<(String, usize)>,
}

/// A name as SQL needs it, with quotes only where it must have them.
pub fn name(name: &str) -> String {
    let is_simple = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let parses = || {
        rusqlite::Connection::open_in_memory().is_ok_and(|db| {
            db.query_row(&format!("SELECT {name} = 'x' FROM (SELECT 'x' AS {})", quote(name)), [], |row| row.get(0))
                == Ok(true)
        })
    };
    if is_simple && parses() { name.to_owned() } else { quote(name) }
}

pub fn is_transfer(tool: &str) -> bool {
    let words = name_words(tool);
    ["human", "escalate", "handoff", "handover"].iter().any(|sign| words.iter().any(|word| word == sign))
}

pub fn status_column(table: &Table) -> Option<usize> {
    let is_status = |name: &str| name_words(name).last().is_some_and(|word| word == "status");
    let state = || table.column("state").filter(|_| table.column("city").is_none());
    table.columns.iter().position(|column| is_status(&column.name)).or_else(state)
}

/// `order_id` for the column `id` of `orders`.
pub fn argument_name(table: &Table, place: usize) -> String {
    match name_words(&table.columns[place].name).join("_") {
        bare if ["id", "key"].contains(&bare.as_str()) => format!("{}_id", singular(&table.name)),
        bare if bare.is_empty() || bare == "user" => format!("{bare}_{place}"),
        full => full,
    }
}

pub fn seen_values(world: &World, table: &Table, place: usize) -> Vec<Value> {
    let (column, table) = (quote(&table.columns[place].name), quote(&table.name));
    let sql =
        format!("SELECT DISTINCT {column} FROM (SELECT {column} FROM {table} LIMIT 5000) WHERE {column} NOT NULL");
    let rows = world.with(&[], |db| db.query(&sql, Bound::default(), MAX_CHOICES + 1)).unwrap_or_default();
    rows.into_iter().filter_map(|row| row.into_values().next()).collect()
}

/// A column's values, if it has only a few.
pub fn choices(world: &World, table: &Table, place: usize) -> Vec<Value> {
    match listed_values(&checks(table), &table.columns[place].name) {
        listed if listed.is_empty() => {
            Some(seen_values(world, table, place)).filter(|seen| seen.len() <= MAX_CHOICES).unwrap_or_default()
        }
        listed => listed,
    }
}

impl<'w> Reading<'w> {
    /// The table is the one that the tool is named after, or else the one whose key it takes.
    pub fn of(world: &'w World, tool: &Tool) -> Option<Self> {
        let words =
            format!("_{}_", name_words(&tool.name).iter().map(|word| singular(word)).collect::<Vec<_>>().join("_"));
        let merit = |reading: &Self| {
            let one = singular(&reading.table.name);
            let is_named = words.contains(&format!("_{one}_"));
            let fits = !reading.columns.is_empty() || tool.arguments().next().is_none();
            (is_named && fits || reading.has_key()).then_some((is_named && fits, reading.columns.len(), one.len()))
        };
        let readings = world.schema.tables.iter().map(|table| Self::in_table(world, tool, table));
        readings.filter(|reading| merit(reading).is_some() && !is_transfer(&tool.name)).max_by_key(merit)
    }

    pub fn in_table(world: &World, tool: &Tool, table: &'w Table) -> Self {
        let column = |argument: &str| {
            let wanted = name_words(argument).join("_");
            let short = wanted.strip_prefix("new_").unwrap_or(&wanted);
            let mut places = table.key.iter().copied().chain(0..table.columns.len());
            places.find(|&place| {
                [argument_name(table, place), name_words(&table.columns[place].name).join("_")]
                    .iter()
                    .any(|name| name == short || *name == argument)
            })
        };
        let columns = tool.arguments().filter_map(|argument| Some((argument.to_owned(), column(argument)?))).collect();
        let verb = name_words(&tool.name).into_iter().next().unwrap_or_default();
        let status = status_column(table).and_then(|place| {
            let stem = verb.trim_end_matches('e');
            let done =
                choices(world, table, place).into_iter().find(|value| plain(value).to_lowercase().starts_with(stem));
            Some((place, done.or((verb == "cancel").then(|| "cancelled".into()))?))
        });
        let action = match verb.as_str() {
            "get" | "list" | "find" | "search" | "lookup" | "look" | "check" | "fetch" | "show" | "view" => {
                Action::Read
            }
            "create" | "add" | "book" | "place" | "make" | "new" | "schedule" => Action::Create,
            "delete" | "remove" | "cancel" if status.is_none() => Action::Delete,
            _ => Action::Update(status),
        };
        Self { table, action, columns }
    }

    /// Whether its arguments name one row.
    pub fn has_key(&self) -> bool {
        !self.table.key.is_empty()
            && self.table.key.iter().all(|key| self.columns.iter().any(|(_, place)| place == key))
    }

    /// `spec` with SQL. None where the names do not say what it would write.
    pub fn tool(&self, spec: &Tool) -> Option<Tool> {
        let table = name(&self.table.name);
        let column = |place: usize| name(&self.table.columns[place].name);
        let test = |(argument, place): &(String, usize)| match spec.requires(argument) {
            true => format!("{} = :{argument}", column(*place)),
            false => format!("(:{argument} IS NULL OR {} = :{argument})", column(*place)),
        };
        let (keys, others): (Vec<_>, Vec<_>) =
            self.columns.iter().partition(|(_, place)| self.table.key.contains(place));
        let find = keys
            .iter()
            .map(|(argument, place)| format!("{} = :{argument}", column(*place)))
            .collect::<Vec<_>>()
            .join(" AND ");
        let sql = match &self.action {
            Action::Read => {
                let tests: Vec<_> = self.columns.iter().map(test).collect();
                let filter = if tests.is_empty() { String::new() } else { format!(" WHERE {}", tests.join(" AND ")) };
                let limit = if self.has_key() { String::new() } else { format!(" LIMIT {MAX_LISTED}") };
                format!("SELECT * FROM {table}{filter}{limit}")
            }
            Action::Create => {
                let given = self.columns.iter().map(|(argument, place)| (column(*place), format!(":{argument}")));
                let (columns, values): (Vec<_>, Vec<_>) = given.chain(self.fillers()).unzip();
                format!("INSERT INTO {table} ({})\nVALUES ({}) RETURNING *", columns.join(", "), values.join(", "))
            }
            _ if !self.has_key() => return None,
            Action::Update(status) => {
                let set = |(argument, place): &&(String, usize)| match spec.requires(argument) {
                    true => format!("{} = :{argument}", column(*place)),
                    false => format!("{0} = coalesce(:{argument}, {0})", column(*place)),
                };
                let status = status.iter().map(|(place, value)| format!("{} = {}", column(*place), literal(value)));
                let sets =
                    Some(others.iter().map(set).chain(status).collect::<Vec<_>>()).filter(|sets| !sets.is_empty())?;
                format!("UPDATE {table} SET {} WHERE {find} RETURNING *", sets.join(", "))
            }
            Action::Delete => format!("DELETE FROM {table} WHERE {find} RETURNING *"),
        };
        let missing = literal(&format!("no such {}", singular(&self.table.name).replace('_', " ")).into());
        let error = (self.action != Action::Create && self.has_key() && keys.iter().all(|(key, _)| spec.requires(key)))
            .then(|| format!("SELECT {missing} WHERE NOT EXISTS (SELECT 1 FROM {table} WHERE {find})"));
        Some(Tool { sql: vec![sql], error, lets: Default::default(), ..spec.clone() })
    }

    /// Values for the columns that a new row needs and that no argument gives.
    fn fillers(&self) -> impl Iterator<Item = (String, String)> {
        let table = name(&self.table.name);
        self.table.columns.iter().enumerate().filter_map(move |(place, column)| {
            let (is_key, is_given) = (self.table.key == [place], self.columns.iter().any(|(_, given)| *given == place));
            let value = match name(&column.name) {
                _ if is_given || column.is_rowid || column.default.is_some() || !(column.not_null || is_key) => {
                    return None;
                }
                key if is_key && column.kind.contains("INT") => format!("(SELECT max({key}) + 1 FROM {table})"),
                _ if is_key => format!("(SELECT 'NEW' || (count(*) + 1) FROM {table})"),
                other => format!("(SELECT {other} FROM {table} LIMIT 1)"),
            };
            Some((name(&column.name), value))
        })
    }
}
