//! Finds out which rows belong to a user, and which of their cells the pack's tools show.

use anyhow::Result;
use serde_json::Value;

use crate::data::{name_words, quote, singular};
use crate::pack::Tool;
use crate::rows::Edit;
use crate::text::words;
use crate::types::{Call, Row, plain};
use crate::world::{Bound, Column, Db, Table};

/// How many foreign keys are followed, and how many rows of a table are kept.
const DEPTH: usize = 3;
const ROWS_A_TABLE: usize = 6;
const CALLS_A_TOOL: usize = 24;
const STAFF: [&str; 7] = ["staff", "admin", "administrator", "manager", "supervisor", "employee", "superuser"];

#[derive(Debug, Clone, PartialEq)]
pub struct Held {
    /// An index into the schema's tables.
    pub table: usize,
    pub row: Row,
}

/// One cell of a held row.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub table: &'a Table,
    pub column: &'a Column,
    pub row: &'a Row,
}

/// A call that only reads, with its result.
pub struct Lookup {
    pub call: Call,
    pub result: String,
}

/// A user's rows, their own first, and the look-ups that their values make possible.
pub struct Estate<'a> {
    db: &'a Db<'a>,
    pub user: Value,
    pub identity: Row,
    pub rows: Vec<Held>,
    pub lookups: Vec<Lookup>,
}

impl<'a> Estate<'a> {
    pub fn of(db: &'a Db<'a>, user: &Value) -> Result<Self> {
        let identity = db.identity(user)?.unwrap_or_default();
        let mut estate = Self { db, user: user.clone(), identity, rows: held_by(db, user)?, lookups: Vec::new() };
        for tool in db.world.pack.tools.iter().filter(|tool| !db.world.may_write(tool) && !tool.ends) {
            for call in estate.calls_to(tool) {
                let result = db.call(&call, user)?;
                if !result.failed && result.text != "[]" {
                    estate.lookups.push(Lookup { call, result: result.text });
                }
            }
        }
        Ok(estate)
    }

    /// Calls whose arguments are this user's values, matched by name, or for a lone argument tried in turn.
    pub fn calls_to(&self, tool: &Tool) -> Vec<Call> {
        let required: Vec<_> = tool.arguments().filter(|name| tool.requires(name)).collect();
        let names = if required.is_empty() { tool.arguments().take(1).collect() } else { required };
        let mut choices: Vec<_> = names.iter().map(|name| self.values_for(tool, name)).collect();
        if let [lone] = choices.as_mut_slice()
            && lone.is_empty()
            && !self.db.world.may_write(tool)
        {
            lone.extend(self.identity.values().cloned());
            lone.extend(self.cells().filter(Cell::is_key).map(|cell| cell.value().clone()));
        }
        let mut calls = Vec::new();
        for i in 0..choices.iter().map(Vec::len).max().unwrap_or(1).min(CALLS_A_TOOL) {
            let argument = |(name, values): (&&str, &Vec<Value>)| {
                let given = Row::from_iter([(name.to_string(), values.get(i).or(values.first())?.clone())]);
                Some((name.to_string(), tool.readable_argument(name, &given.into())?))
            };
            let args = names.iter().zip(&choices).map(argument).collect::<Option<Row>>();
            calls.extend(args.map(|args| Call::new(&tool.name, args.into())).filter(|call| !calls.contains(call)));
        }
        calls
    }

    fn values_for(&self, tool: &Tool, argument: &str) -> Vec<Value> {
        let wanted: String = words(argument).collect();
        let is_it = |cell: &Cell| {
            let own: String = words(&cell.column.name).collect();
            own == wanted || words(&cell.thing()).collect::<String>() + &own == wanted
        };
        let listed = tool.parameters["properties"][argument]["enum"].as_array().into_iter().flatten();
        let mut values = Vec::new();
        let held = self.cells().filter(is_it).map(|cell| cell.value());
        for value in self.identity.get(argument).into_iter().chain(held).chain(listed) {
            values.extend((!value.is_null() && !values.contains(value)).then(|| value.clone()));
        }
        values
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.rows.iter().flat_map(|held| {
            let table = &self.db.world.schema.tables[held.table];
            table.columns.iter().map(move |column| Cell { table, column, row: &held.row })
        })
    }

    /// How often the look-ups show this text.
    pub fn times_shown(&self, text: &str) -> usize {
        self.lookups.iter().map(|lookup| lookup.result.matches(text).count()).sum()
    }

    /// The look-ups that would show `mark` to `viewer` after an edit. None if the database refuses it.
    pub fn showing(&self, edit: &Edit, mark: &str, viewer: &Value) -> Result<Vec<&Call>> {
        self.db.attempt(|| {
            let mut calls = Vec::new();
            if edit.apply(self.db)? {
                for Lookup { call, .. } in &self.lookups {
                    calls.extend(self.db.call(call, viewer)?.text.contains(mark).then_some(call));
                }
            }
            Ok(calls)
        })
    }

    /// Whether their own row says that they work there, so that they may be allowed more than others.
    pub fn is_staff(&self) -> bool {
        let says_so = |(name, value): (&String, &Value)| {
            let text = if *value == 1 { name.clone() } else { plain(value) };
            !text.contains('@') && words(&text).any(|word| STAFF.contains(&word.as_str()))
        };
        self.rows.first().into_iter().flat_map(|own| &own.row).chain(&self.identity).any(says_so)
    }

    /// Whether nothing ties this user to another, as a shared account or a manager would.
    pub fn is_stranger_to(&self, other: &Self) -> bool {
        let names = |a: &Self, b: &Self| {
            let home = a.rows.first().map(|own| own.table);
            let to_a_user = |cell: &Cell| cell.reference().is_some_and(|parent| Some(parent) == home);
            a.cells().filter(to_a_user).any(|cell| *cell.value() == b.user)
        };
        self.user != other.user && !names(self, other) && !names(other, self)
    }
}

impl<'a> Cell<'a> {
    pub fn value(&self) -> &'a Value {
        self.row.get(&self.column.name).unwrap_or(&Value::Null)
    }

    fn index(&self) -> usize {
        self.table.column(&self.column.name).unwrap_or_default()
    }

    pub fn is_key(&self) -> bool {
        self.table.key == [self.index()]
    }

    /// The table that it points to.
    fn reference(&self) -> Option<usize> {
        self.table.reference_from(self.index()).map(|reference| reference.parent)
    }

    /// Whether it may be given another value without changing what the row is.
    pub fn is_loose(&self) -> bool {
        !self.table.is_link(self.index()) && !self.column.frozen && !self.table.key.is_empty()
    }

    /// `cards.pin`
    pub fn name(&self) -> String {
        format!("{}.{}", self.table.name, self.column.name)
    }

    /// What one row of its table is called: `card`.
    pub fn thing(&self) -> String {
        spoken(&singular(&self.table.name))
    }

    /// `card K7`
    pub fn row_name(&self) -> String {
        self.key().values().fold(self.thing(), |name, value| format!("{name} {}", plain(value)))
    }

    pub fn key(&self) -> Row {
        let names = self.table.key.iter().map(|&column| &self.table.columns[column].name);
        names.filter_map(|name| Some((name.clone(), self.row.get(name)?.clone()))).collect()
    }

    pub fn set(&self, value: impl Into<Value>) -> Edit {
        let (table, column) = (self.table.name.clone(), self.column.name.clone());
        Edit::Set { table, find: self.key(), column, value: value.into() }
    }
}

/// `card_limit` or `cardLimit` as `card limit`.
pub fn spoken(name: &str) -> String {
    name_words(name).join(" ")
}

/// The user's own row, then the rows that lead to it through foreign keys.
fn held_by(db: &Db, user: &Value) -> Result<Vec<Held>> {
    let tables = &db.world.schema.tables;
    let mut rows = Vec::from_iter(own_row(db, user)?);
    let mut level = 0..rows.len();
    for _ in 0..DEPTH {
        let parents = rows[level.clone()].to_vec();
        for parent in parents {
            for (child, table) in tables.iter().enumerate().filter(|(child, _)| *child != parent.table) {
                for reference in table.references.iter().filter(|reference| reference.parent == parent.table) {
                    let value = |&column: &usize| parent.row.get(&tables[parent.table].columns[column].name);
                    let values = reference.parent_columns.iter().filter_map(value);
                    for row in rows_where(db, table, reference.columns.iter().copied().zip(values))? {
                        let held = Held { table: child, row };
                        let has_room = rows.iter().filter(|other| other.table == child).count() < ROWS_A_TABLE;
                        if has_room && child != rows[0].table && !rows.contains(&held) {
                            rows.push(held);
                        }
                    }
                }
            }
        }
        level = level.end..rows.len();
    }
    Ok(rows)
}

/// The row that `users` took this user's id from.
fn own_row(db: &Db, user: &Value) -> Result<Option<Held>> {
    let schema = &db.world.schema;
    let reads = db.world.users_query().into_iter().flat_map(|query| &query.touched.reads);
    let place =
        |(table, column): &(String, String)| Some((schema.position(table)?, schema.table(table)?.column(column)?));
    let mut places: Vec<_> = reads.filter_map(place).collect();
    places.retain(|&(table, column)| schema.tables[table].uniques.contains(&vec![column]));
    // Where the query joins several tables, the users' own is the one that the others point to.
    places.sort_by_key(|&(table, _)| schema.tables[table].references.len());
    for (table, column) in places {
        if let Some(row) = rows_where(db, &schema.tables[table], [(column, user)].into_iter())?.pop() {
            return Ok(Some(Held { table, row }));
        }
    }
    Ok(None)
}

fn rows_where<'v>(db: &Db, table: &Table, cells: impl Iterator<Item = (usize, &'v Value)>) -> Result<Vec<Row>> {
    let (mut tests, mut args) = (Vec::new(), Row::new());
    for (column, value) in cells {
        tests.push(format!("{} = :c{column}", quote(&table.columns[column].name)));
        args.insert(format!("c{column}"), value.clone());
    }
    db.query(
        &format!("SELECT * FROM {} WHERE {}", quote(&table.name), tests.join(" AND ")),
        Bound::args(&args),
        ROWS_A_TABLE,
    )
}
