//! The single values that may be changed, and what to try in each.

use serde_json::Value;

use super::lore::{ColumnId, Spread};
use super::nearby::Found;
use super::{Edit, Scale, Search};
use crate::types::{Row, nested, same_value};
use crate::world::sql::constants;

const MAX_LEAVES: usize = 24;
const MAX_CONSTANTS: usize = 8;

/// A cell, or one value inside a cell that holds JSON.
#[derive(Debug, Clone)]
pub struct Cell<'a> {
    pub id: ColumnId,
    table: &'a str,
    table_sql: &'a str,
    column: &'a str,
    find: Row,
    /// The JSON around it, and the pointer to it.
    within: Option<(Value, String)>,
    pub value: Value,
    spread: Option<&'a Spread>,
    nullable: bool,
    is_unique: bool,
}

impl Cell<'_> {
    pub fn set(&self, value: Value) -> Edit {
        let value = match self.within.clone() {
            Some((mut document, pointer)) => {
                document.pointer_mut(&pointer).into_iter().for_each(|leaf| *leaf = value.clone());
                document.to_string().into()
            }
            None => value,
        };
        Edit::Set { table: self.table.to_owned(), find: self.find.clone(), column: self.column.to_owned(), value }
    }

    pub fn scale(&self) -> Option<Scale> {
        match (Scale::of(&self.value)?, self.spread.and_then(|spread| spread.scale.as_ref())) {
            (Scale::Whole, Some(Scale::Cents)) => Some(Scale::Cents),
            (scale, _) => Some(scale),
        }
    }

    fn name(&self) -> &str {
        self.within.as_ref().and_then(|(_, pointer)| pointer.rsplit('/').next()).unwrap_or(self.column)
    }
}

impl<'a> Search<'a> {
    /// The cells of a row that the queries read and an event may change.
    pub(super) fn cells(&self, row: &Found, wanted: impl Fn(ColumnId) -> bool) -> Vec<Cell<'a>> {
        let mut cells = Vec::new();
        let table = &self.db.world.schema.tables[row.table];
        for (c, (column, value)) in table.columns.iter().zip(&row.cells).enumerate() {
            let id = (row.table, c);
            let (judged, offered) = (self.judged.columns.contains(&id), self.offered.columns.contains(&id));
            // What only `given` reads reaches a rule through the call, and so through the user.
            let is_amount = |told: &Value| {
                !self.values.iter().any(|(name, weight)| name == told && *weight > 4.0) && Scale::of(told).is_some()
            };
            let may_follow = || !judged && Scale::of(value).is_some() && self.told.iter().any(is_amount);
            let heard = offered && (self.told.contains(value) || may_follow());
            if column.frozen || table.is_link(c) || !(judged && self.lore.is_visible(id) || heard) || !wanted(id) {
                continue;
            }
            let cell = Cell {
                id,
                table: &table.name,
                table_sql: &table.sql,
                column: &column.name,
                find: row.find.clone(),
                within: None,
                value: value.clone(),
                spread: self.lore.spread(id),
                nullable: !column.not_null,
                is_unique: table.uniques.iter().any(|unique| *unique == [c]),
            };
            let Some(document) = value.as_str().and_then(nested) else {
                cells.push(cell);
                continue;
            };
            let named = leaves(&document, String::new()).into_iter().filter(|(pointer, _)| {
                pointer.rsplit('/').next().is_some_and(|key| {
                    self.judged.sql.contains(&format!(".{key}")) || self.judged.sql.contains(&format!("'{key}'"))
                })
            });
            cells.extend(named.take(MAX_LEAVES).map(|(pointer, value)| Cell {
                within: Some((document.clone(), pointer)),
                value,
                spread: None,
                nullable: false,
                ..cell.clone()
            }));
        }
        cells
    }

    /// Positions that are likely to lie across an edge, nearest first.
    pub(super) fn probes(&self, cell: &Cell, scale: &Scale, from: i64) -> Vec<i64> {
        let range = cell
            .spread
            .and_then(|spread| spread.range)
            .filter(|_| cell.spread.is_some_and(|s| s.scale.as_ref() == Some(scale)));
        let (low, high) = range.unwrap_or((from, from));
        let (limits, asked) =
            (self.judged.constants.iter().take(4 * MAX_CONSTANTS), self.values.iter().map(|(value, _)| value));
        let mut marks: Vec<_> = limits.chain(asked).filter_map(|value| scale.position(value)).collect();
        marks.dedup();
        marks.truncate(MAX_CONSTANTS);
        let mut probes: Vec<_> =
            marks.into_iter().map(|mark| if mark > from { mark + 1 } else { mark - 1 }).chain([low, high]).collect();
        match (scale, scale.steps_a_day().zip(scale.position(&self.lore.now))) {
            (_, Some((day, now))) => {
                probes.extend([-30_000, -400, -40, -1, 0, 1, 40, 400].map(|days| now + days * day));
                // What has only ever been in the past stays there.
                probes.retain(|probe| *probe <= now || high > now || from > now || range.is_none());
            }
            (Scale::Clock { .. }, None) => {
                probes.extend(["00:00", "23:59"].iter().filter_map(|time| scale.position(&(*time).into())))
            }
            _ => {
                probes.extend([0, 1, from.abs() * 2 + 10, high.abs().max(from.abs()) * 100 + 100_000]);
                probes.extend(
                    constants_after(cell.table_sql, cell.name()).iter().filter_map(|bound| scale.position(bound)),
                );
                // A column with no negative value is taken to allow none, unless a rule is looking for one.
                probes.retain(|probe| {
                    *probe >= 0 || low < 0 || *probe == -1 && self.judged.sql.replace(' ', "").contains("<0")
                });
            }
        }
        probes.retain(|probe| *probe != from);
        probes.sort_by_key(|probe| ((probe - from).abs(), !(low..=high).contains(probe), *probe));
        probes.dedup();
        probes
    }

    /// The other values that an unordered cell might have.
    pub(super) fn choices(&self, cell: &Cell) -> Vec<Value> {
        let seen = cell.spread.filter(|spread| !cell.is_unique && (!spread.has_more || cell.value.is_null()));
        let mut choices: Vec<_> = seen
            .into_iter()
            .flat_map(|spread| spread.choices.iter().take(if spread.has_more { 1 } else { 8 }))
            .cloned()
            .collect();
        if cell.scale().is_some() {
            choices.clear();
        } else if cell.value.is_boolean() {
            choices.extend([true.into(), false.into()]);
        } else {
            let written =
                [&self.judged.sql, &self.offered.sql, cell.table_sql].map(|sql| constants_after(sql, cell.name()));
            choices.extend(
                written
                    .into_iter()
                    .flatten()
                    .filter(|value| value.as_str().is_some_and(|text| !text.contains(['%', '$', '*']))),
            );
        }
        let asks_for_null = self.judged.sql.to_uppercase().contains(&format!("{} IS N", cell.column.to_uppercase()));
        if cell.nullable
            && (asks_for_null || cell.spread.is_some_and(|spread| spread.has_null) && cell.scale().is_none())
        {
            choices.extend((cell.value.is_null() && choices.is_empty()).then(|| self.filler(cell.column, "")));
            choices.push(Value::Null);
        }
        let mut distinct = Vec::new();
        for choice in choices {
            if !same_value(&choice, &cell.value) && !distinct.contains(&choice) {
                distinct.push(choice);
            }
        }
        distinct
    }

    /// A value for a column of which the seed has no example.
    pub(super) fn filler(&self, column: &str, kind: &str) -> Value {
        let (name, now) = (column.to_lowercase(), self.lore.now.as_str().unwrap_or_default());
        if name.ends_with("_at") || kind.contains("TIME") {
            now.into()
        } else if name.ends_with("_on")
            || name.contains("date")
            || name.contains("day") && !kind.contains("INT")
            || kind.contains("DATE")
        {
            now.get(..10).into()
        } else if ["INT", "REAL", "NUM", "DEC", "FLOA", "DOUB", "BOOL"].iter().any(|number| kind.contains(number)) {
            1.into()
        } else {
            format!("{} 1", name.replace('_', " ")).into()
        }
    }
}

/// The constants that `sql` sets beside a name: those in `status IN ('open', 'paid')` or `cents > 0`.
pub(super) fn constants_after(sql: &str, name: &str) -> Vec<Value> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let after = |(at, _): (usize, &str)| {
        let rest = sql[at + name.len()..].trim_start_matches(['"', '\'', ')', '`', ']', ' ']);
        let rest = if rest.get(..4).is_some_and(|word| word.eq_ignore_ascii_case("not ")) { &rest[4..] } else { rest };
        let whole_word = !sql[..at].ends_with(is_word) && !sql[at + name.len()..].starts_with(is_word);
        let word = rest.split(|c| !is_word(c)).next().unwrap_or_default().to_uppercase();
        let operand = rest.get(word.len()..).unwrap_or_default().trim_start_matches(['=', '<', '>', '!', ' ']);
        match word.as_str() {
            "IN" if whole_word => constants(operand.split(')').next().unwrap_or_default()).collect(),
            "BETWEEN" if whole_word => constants(operand).take(2).collect(),
            "WHEN" | "IS" | "" if whole_word && operand.starts_with(|c: char| c == '\'' || c.is_ascii_digit()) => {
                constants(operand).take(1).collect()
            }
            _ => Vec::new(),
        }
    };
    sql.match_indices(name).filter(|_| !name.is_empty()).flat_map(after).collect()
}

fn leaves(value: &Value, pointer: String) -> Vec<(String, Value)> {
    let below = |key: String, child| leaves(child, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")));
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, child)| below(key.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().flat_map(|(i, child)| below(i.to_string(), child)).collect(),
        leaf => vec![(pointer, leaf.clone())],
    }
}
