//! Finds out which rows belong to a user, and which of their cells the pack's tools show.

use anyhow::Result;
use serde_json::Value;

use super::cell::Cell;
use super::ownership::{OwnedRow, Ownership, marks_staff};
use crate::pack::Tool;
use crate::rows::Edit;
use crate::text::words;
use crate::types::{Call, Row};
use crate::world::Db;

const MAX_ROWS_PER_TABLE: usize = 6;
const MAX_CALLS_PER_TOOL: usize = 24;

/// A call that only reads, with its result.
pub struct Lookup {
    pub call: Call,
    pub result: String,
}

/// A user's rows, and the look-ups that their values make possible.
pub struct UserRows<'a> {
    db: &'a Db<'a>,
    pub user: Value,
    /// What the user knows about themselves.
    pub identity: Row,
    /// The user's own row is the first.
    rows: Vec<OwnedRow>,
    /// Only those that found something.
    pub lookups: Vec<Lookup>,
}

impl<'a> UserRows<'a> {
    pub fn load(db: &'a Db<'a>, user: &Value) -> Result<Self> {
        let identity = db.identity(user)?.unwrap_or_default();
        let rows = match Ownership::find(db, user)? {
            Some(ownership) => ownership.rows_of(user, MAX_ROWS_PER_TABLE, |_| true)?,
            None => Vec::new(),
        };
        let mut loaded = Self { db, user: user.clone(), identity, rows, lookups: Vec::new() };
        for tool in db.world.pack.tools.iter().filter(|tool| !db.world.may_write(tool) && !tool.ends) {
            for call in loaded.calls_to(tool) {
                let result = db.call(&call, user)?;
                if !result.failed && result.text != "[]" {
                    loaded.lookups.push(Lookup { call, result: result.text });
                }
            }
        }
        Ok(loaded)
    }

    /// Calls whose arguments are this user's values, matched by name, or for a lone argument tried in turn.
    pub fn calls_to(&self, tool: &Tool) -> Vec<Call> {
        let required: Vec<_> = tool.arguments().filter(|name| tool.requires(name)).collect();
        let names = if required.is_empty() { tool.arguments().take(1).collect() } else { required };
        let mut arguments: Vec<_> =
            names.into_iter().map(|name| ArgumentValues { name, values: self.values_for(tool, name) }).collect();
        // A wrong guess does no harm where the tool only reads.
        if let [only] = arguments.as_mut_slice()
            && only.values.is_empty()
            && !self.db.world.may_write(tool)
        {
            only.values.extend(self.identity.values().cloned());
            only.values.extend(self.cells().filter(Cell::is_key).map(|cell| cell.value().clone()));
        }

        // A tool with no arguments is called once.
        let call_count = arguments.iter().map(|argument| argument.values.len()).max().unwrap_or(1);
        let mut calls = Vec::new();
        for n in 0..call_count.min(MAX_CALLS_PER_TOOL) {
            if let Some(call) = nth_call(tool, &arguments, n)
                && !calls.contains(&call)
            {
                calls.push(call);
            }
        }
        calls
    }

    /// The user's values that are named like an argument, and then the options that the tool lists for it.
    fn values_for(&self, tool: &Tool, argument: &str) -> Vec<Value> {
        let wanted = without_separators(argument);
        let in_rows = self.cells().filter(|cell| is_named(cell, &wanted)).map(|cell| cell.value());
        let options = tool.parameters["properties"][argument]["enum"].as_array().into_iter().flatten();
        let mut values = Vec::new();
        for value in self.identity.get(argument).into_iter().chain(in_rows).chain(options) {
            if !value.is_null() && !values.contains(value) {
                values.push(value.clone());
            }
        }
        values
    }

    /// Every cell of every row, starting with the user's own row.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.rows.iter().flat_map(|owned| owned.cells(&self.db.world.schema))
    }

    /// Whether a value is one of those by which the user says who they are.
    pub fn is_identified_by(&self, value: &Value) -> bool {
        self.identity.values().any(|known| known == value)
    }

    /// How often the look-ups show this text.
    pub fn times_shown(&self, text: &str) -> usize {
        self.lookups.iter().map(|lookup| lookup.result.matches(text).count()).sum()
    }

    /// The look-ups that would show `text` to `viewer` after an edit. There are none if the database refuses the edit.
    pub fn lookups_showing(&self, edit: &Edit, text: &str, viewer: &Value) -> Result<Vec<&Call>> {
        self.db.dry_run(|| {
            let mut calls = Vec::new();
            if edit.apply(self.db)? {
                for lookup in &self.lookups {
                    if self.db.call(&lookup.call, viewer)?.text.contains(text) {
                        calls.push(&lookup.call);
                    }
                }
            }
            Ok(calls)
        })
    }

    /// Whether their own row says that they work there, so that they may be allowed more than others.
    pub fn is_staff(&self) -> bool {
        let own_fields = self.rows.first().into_iter().flat_map(|own| &own.row);
        own_fields.chain(&self.identity).any(|(column, value)| marks_staff(column, value))
    }

    /// Whether nothing ties this user to another, as a shared account or a manager would.
    pub fn is_stranger_to(&self, other: &Self) -> bool {
        self.user != other.user && !self.refers_to_user(&other.user) && !other.refers_to_user(&self.user)
    }

    /// Whether one of these rows has a foreign key to that user's own row.
    fn refers_to_user(&self, user: &Value) -> bool {
        let Some(own) = self.rows.first() else { return false };
        self.cells().any(|cell| cell.referenced_table() == Some(own.table) && cell.value() == user)
    }
}

/// The values that are tried for one argument of a tool.
struct ArgumentValues<'a> {
    name: &'a str,
    values: Vec<Value>,
}

/// The call with each argument's `n`th value, or its first where it has fewer. None if the tool could not read one.
fn nth_call(tool: &Tool, arguments: &[ArgumentValues], n: usize) -> Option<Call> {
    let mut args = Row::new();
    for ArgumentValues { name, values } in arguments {
        let value = values.get(n).or(values.first())?;
        let given = Row::from_iter([(name.to_string(), value.clone())]);
        args.insert(name.to_string(), tool.readable_argument(name, &given.into())?);
    }
    Some(Call::new(&tool.name, args.into()))
}

fn without_separators(name: &str) -> String {
    words(name).collect()
}

/// Whether a cell goes by a name that has no separators. The `id` of `cards` goes by `id` and by `cardid`.
fn is_named(cell: &Cell, name: &str) -> bool {
    let column = without_separators(&cell.column.name);
    column == name || without_separators(&cell.row_noun()) + &column == name
}
