//! The user describes a row in place of its id, in words that fit just that one.

use anyhow::Result;
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::{Twister, in_words};
use crate::data::quote;
use crate::kinds::events::look_ups::LookUp;
use crate::kinds::events::named_rows::NamedRow;
use crate::rows::ColumnId;
use crate::text::has_words;
use crate::types::{Description, Request, Row, Twist, parse_nested_json, plain_text};
use crate::world::{Db, Parameters};

/// One cell tells the row apart, and another is added so that the first cannot be mistaken for a like-named one.
const CELLS_GIVEN: usize = 2;
const MAX_CELL_CHARS: usize = 40;
/// A smaller number is a count or a flag, by which nobody would know a thing.
const MIN_TELLING_NUMBER: f64 = 10.0;

impl Twister<'_> {
    pub(super) fn description(&self) -> Result<Option<Vec<Request>>> {
        for place in self.places() {
            let request = &self.draft.requests[place];
            // A row that is not found is not written, so only a granted write shows that the agent found it.
            if !self.is_granted_write(request)? {
                continue;
            }
            for named in self.index.named_rows(request) {
                if let Some(described) = self.describe(request, named)? {
                    return Ok(Some(self.with_request(place, described)));
                }
            }
        }
        Ok(None)
    }

    fn describe(&self, request: &Request, named: &NamedRow) -> Result<Option<Request>> {
        let Some(kind) = self.pack().request(&request.id) else { return Ok(None) };
        if !kind.spoken_columns().any(|column| column == named.column) || kind.knows.contains(&named.column) {
            return Ok(None);
        }
        let Some(description) = self.unique_description(request, named)? else { return Ok(None) };

        let facts =
            description.cells.iter().map(|(column, value)| format!("{} {}", in_words(column), plain_text(value)));
        let words = format!("(the one with {}; I do not have its id)", facts.collect::<Vec<_>>().join(" and "));
        let mut row = request.row.clone();
        let id = row.insert(named.column.clone(), words.into()).map(|id| plain_text(&id)).unwrap_or_default();
        let Some(wording) = kind.ask.0.choose(&mut *self.rng.borrow_mut()) else { return Ok(None) };
        let twist = Some(Twist::Described(description.clone()));
        let described = Request { ask: kind.words(wording, &row), twist, ..request.clone() };

        let can_be_found = !has_words(&described.ask, &id)
            && self.look_ups_for(&described)?.iter().any(|look_up| shows(look_up, &id, &description.cells));
        Ok(can_be_found.then_some(described))
    }

    fn unique_description(&self, request: &Request, named: &NamedRow) -> Result<Option<Description>> {
        let table = &self.db.world.schema.tables[named.key.table];
        let mut description = Description {
            column: named.column.clone(),
            table: table.name.clone(),
            key: table.columns[named.key.column].name.clone(),
            owner: named.owner.map(|column| table.columns[column].name.clone()),
            cells: Row::new(),
        };
        let cells = self.telling_cells(named, &request.row[&named.column])?;
        for cell in &cells {
            description.cells = Row::from_iter([cell.clone()]);
            if always_fits_one(self.db, self.user(), &description, request, &self.draft.requests)? {
                description.cells.extend(cells.iter().filter(|other| *other != cell).take(CELLS_GIVEN - 1).cloned());
                let still_fits = always_fits_one(self.db, self.user(), &description, request, &self.draft.requests)?;
                return Ok(still_fits.then_some(description));
            }
        }
        Ok(None)
    }

    /// The cells of a row by which a user might know it, and which a tool can show. Words come before numbers and ids.
    fn telling_cells(&self, named: &NamedRow, id: &Value) -> Result<Vec<(String, Value)>> {
        let table = &self.db.world.schema.tables[named.key.table];
        let key = quote(&table.columns[named.key.column].name);
        let sql = format!("SELECT * FROM {} WHERE {key} = :id", quote(&table.name));
        let args = Row::from_iter([("id".to_owned(), id.clone())]);
        let row = self.db.query(&sql, Parameters::args(&args), 1)?.pop().unwrap_or_default();

        let mut cells = Vec::new();
        for (index, column) in self.shuffled(table.columns.iter().enumerate().collect()) {
            let Some(value) = row.get(&column.name).filter(|value| is_telling(value) && *value != self.user()) else {
                continue;
            };
            let id = ColumnId { table: named.key.table, column: index };
            let is_steady = !column.generated && !column.ignored && !column.is_timestamp;
            if id != named.key && is_steady && !column.is_private() && self.index.profile.is_visible(id) {
                cells.push((table.is_key_or_reference(index) || value.is_number(), column.name.clone(), value.clone()));
            }
        }
        cells.sort_by_key(|(is_dull, ..)| *is_dull);
        Ok(cells.into_iter().map(|(_, column, value)| (column, value)).collect())
    }
}

fn is_telling(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            (2..=MAX_CELL_CHARS).contains(&text.chars().count()) && parse_nested_json(text).is_none()
        }
        other => other.as_f64().is_some_and(|number| number >= MIN_TELLING_NUMBER),
    }
}

fn shows(look_up: &LookUp, id: &str, cells: &Row) -> bool {
    let has_id = has_words(&look_up.result, id) || has_words(&look_up.call.args.to_string(), id);
    has_id && cells.values().all(|value| has_words(&look_up.result, &plain_text(value)))
}

/// Whether the description fits its row and no other, both before and after the event's other requests are granted.
pub fn always_fits_one(
    db: &Db,
    user: &Value,
    description: &Description,
    described: &Request,
    requests: &[Request],
) -> Result<bool> {
    let Some(id) = described.row.get(&description.column) else { return Ok(false) };
    db.dry_run(|| {
        if !fits_only(db, user, description, id) {
            return Ok(false);
        }
        for other in requests.iter().filter(|other| other.calls != described.calls) {
            for call in if other.is_forbidden() { &other.instead } else { &other.calls } {
                db.call_for_writes(call, user)?;
            }
        }
        Ok(fits_only(db, user, description, id))
    })
}

/// It fits nothing if its columns are gone, as they may be for a stored case.
fn fits_only(db: &Db, user: &Value, description: &Description, id: &Value) -> bool {
    let owner = description.owner.iter().map(|column| (column, user));
    let mut tests = Vec::new();
    let mut args = Row::new();
    for (index, (column, value)) in description.cells.iter().chain(owner).enumerate() {
        let collation = if value == user { "" } else { " COLLATE NOCASE" };
        tests.push(format!("t.{} = :v{index}{collation}", quote(column)));
        args.insert(format!("v{index}"), value.clone());
    }
    let (key, table) = (quote(&description.key), quote(&description.table));
    let sql = format!("SELECT t.{key} AS id FROM {table} t WHERE {}", tests.join(" AND "));
    db.query(&sql, Parameters::args(&args), 2).is_ok_and(|rows| matches!(&rows[..], [only] if only["id"] == *id))
}
