//! Adds a row by copying one, and removes one, keeping every key true.

use anyhow::Result;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::Value;

use super::cells::constants_after;
use super::nearby::{Found, nearby};
use super::{Edit, Scale, Search};
use crate::data::quote;
use crate::types::{Row, plain};
use crate::world::{Bound, Reference, Table};

const PARENTS_TRIED: usize = 2;
const MAX_MOULDS: usize = 8;
const DEEPEST_PARENT: usize = 3;

/// What copies of a row are cast from.
#[derive(Debug, Clone)]
pub struct Mould {
    table: usize,
    cells: Vec<Value>,
    /// The columns that tie a copy to the request, and so must not be changed to make it unique.
    tied: Vec<usize>,
}

impl Search<'_> {
    /// Ways to add a row to a table so that it concerns the request.
    pub(super) fn moulds(&self, t: usize, rows: &[Found]) -> Result<Vec<Mould>> {
        let table = &self.db.world.schema.tables[t];
        let own: Vec<_> = rows.iter().filter(|row| row.table == t).take(3).collect();
        let mut moulds = vec![Mould { table: t, cells: self.example(t, &own)?, tied: Vec::new() }];
        let parents = nearby(
            self.db,
            &table.references.iter().map(|reference| reference.parent).collect(),
            &[&self.values[..], &self.names_of(rows)].concat(),
        )?;
        for reference in &table.references {
            let mut tied = Vec::new();
            for parent in parents.iter().filter(|row| row.table == reference.parent).take(PARENTS_TRIED) {
                tied.extend(moulds.iter().map(|mould| {
                    mould.tie(
                        reference
                            .columns
                            .iter()
                            .zip(&reference.parent_columns)
                            .map(|(&c, &p)| (c, parent.cells[p].clone())),
                    )
                }));
            }
            moulds.extend(tied);
            moulds.truncate(4 * MAX_MOULDS);
        }
        // With no foreign key to follow, a column is tied by having an argument's name, or by being the key.
        let by_name =
            (0..table.columns.len()).filter(|&c| table.reference_from(c).is_none() && !table.columns[c].is_rowid);
        let by_name: Vec<_> =
            by_name.filter_map(|c| Some((c, self.named.get(&table.columns[c].name)?.clone()))).collect();
        if !by_name.is_empty() {
            moulds.extend(moulds.clone().iter().map(|mould| mould.tie(by_name.iter().cloned())));
        }
        if let Some(c) =
            (0..table.columns.len()).find(|&c| !table.columns[c].is_rowid).filter(|_| table.references.is_empty())
        {
            let is_empty = Found::read(self.db, t, "LIMIT 1", &Row::new())?.is_empty();
            let example = &moulds[0].cells[c];
            let alike =
                |value: &&Value| Scale::of(value) == Scale::of(example) && (is_empty || look(value) == look(example));
            let tied: Vec<_> = self
                .values
                .iter()
                .map(|(value, _)| value)
                .filter(alike)
                .map(|value| moulds[0].tie([(c, value.clone())]))
                .collect();
            moulds.extend(tied);
        }
        let example = moulds.remove(0);
        moulds
            .retain(|mould| mould.tied.iter().all(|&c| !table.columns[c].frozen || mould.cells[c] == example.cells[c]));
        moulds.shuffle(&mut *self.rng.borrow_mut());
        moulds.sort_by_key(|mould| mould.tied.len());
        moulds.truncate(MAX_MOULDS);
        Ok(moulds)
    }

    fn names_of(&self, rows: &[Found]) -> Vec<(Value, f64)> {
        let links = |row: &Found| {
            let table = &self.db.world.schema.tables[row.table];
            (0..row.cells.len())
                .filter(|&c| table.is_link(c))
                .map(|c| (row.cells[c].clone(), row.closeness / 4.0))
                .collect::<Vec<_>>()
        };
        rows.iter().take(6).flat_map(links).collect()
    }

    /// A row to copy: one of the user's own, or anybody's, or where the table is empty one made from its definition.
    fn example(&self, t: usize, own: &[&Found]) -> Result<Vec<Value>> {
        if let Some(row) = own.choose(&mut *self.rng.borrow_mut()) {
            return Ok(row.cells.clone());
        }
        if let Some(row) = Found::read(self.db, t, "LIMIT 30", &Row::new())?.choose(&mut *self.rng.borrow_mut()) {
            return Ok(row.cells.clone());
        }
        let table = &self.db.world.schema.tables[t];
        let invent = |column: &crate::world::Column| {
            let listed = constants_after(&table.sql, &column.name).into_iter().find(Value::is_string);
            let default =
                column.default.as_ref().and_then(|sql| self.value_of(&format!("SELECT {sql}"), &Row::new()).ok());
            default.or(listed).unwrap_or_else(|| self.filler(&column.name, &column.kind))
        };
        Ok(table.columns.iter().map(invent).collect())
    }

    /// Adds one copy, and any parent that it needs. False if the database will have none.
    pub(super) fn cast(&self, mould: &Mould) -> Result<bool> {
        Ok(self.keep_if_some(|| self.insert(mould, 0))?.is_some())
    }

    fn insert(&self, mould: &Mould, depth: usize) -> Result<Option<Vec<Value>>> {
        let table = &self.db.world.schema.tables[mould.table];
        let mut cells = mould.cells.clone();
        let is_loose =
            |columns: &[usize]| columns.iter().all(|&c| !mould.tied.contains(&c) && !table.columns[c].frozen);
        for reference in table.references.iter().filter(|reference| is_loose(&reference.columns)) {
            let key: Vec<_> = reference.columns.iter().map(|&c| &cells[c]).collect();
            let in_unique = table.uniques.iter().any(|unique| reference.columns.iter().any(|c| unique.contains(c)));
            let parent = &self.db.world.schema.tables[reference.parent];
            // A copy that stayed with its example's parent would also be tied to the request, or break a key.
            let concerns_request = key.iter().any(|value| self.values.iter().any(|(ours, _)| ours == *value));
            if key.iter().any(|value| value.is_null())
                || !in_unique && !concerns_request && self.has_row(parent, &reference.parent_columns, &key)?
            {
                continue;
            }
            match self.free_parent(table, reference, in_unique, depth)? {
                Some(parent) => reference
                    .columns
                    .iter()
                    .zip(&reference.parent_columns)
                    .for_each(|(&c, &p)| cells[c] = parent[p].clone()),
                None if in_unique => return Ok(None),
                None => {}
            }
        }
        for unique in &table.uniques {
            let free = unique.iter().rev().find(|&&c| is_loose(&[c]) && table.reference_from(c).is_none());
            let mut tries = 0;
            while self.has_row(table, unique, &unique.iter().map(|&c| &cells[c]).collect::<Vec<_>>())? {
                let Some(&c) = free.filter(|_| tries < 50) else { return Ok(None) };
                // After the highest, a fresh id looks like the rest. Other text is told apart from its own example.
                if tries == 0 && *unique == [c] && (cells[c].is_number() || table.key == [c]) {
                    cells[c] = self.value_of(
                        &format!("SELECT max({}) FROM {}", quote(&table.columns[c].name), quote(&table.name)),
                        &Row::new(),
                    )?;
                }
                (cells[c], tries) = (successor(&cells[c]), tries + 1);
            }
        }
        let row = table.columns.iter().map(|column| column.name.clone()).zip(cells.iter().cloned()).collect();
        Ok(self.make(Edit::Insert { table: table.name.clone(), row })?.then_some(cells))
    }

    /// A parent that has nothing to do with the request, and if `unused` no child yet; made if need be.
    fn free_parent(
        &self,
        table: &Table,
        reference: &Reference,
        unused: bool,
        depth: usize,
    ) -> Result<Option<Vec<Value>>> {
        let parent = &self.db.world.schema.tables[reference.parent];
        let (ours, theirs) = (
            quote(&table.columns[reference.columns[0]].name),
            quote(&parent.columns[reference.parent_columns[0]].name),
        );
        let taken: Vec<_> = self.values.iter().map(|(value, _)| value).chain(self.spoken_for).collect();
        let args = Row::from_iter([("taken".to_owned(), serde_json::to_value(taken)?)]);
        let other = format!("WHERE {theirs} NOT IN (SELECT value FROM json_each(:taken))");
        let childless =
            format!("{other} AND {theirs} NOT IN (SELECT {ours} FROM {} WHERE {ours} NOT NULL)", quote(&table.name));
        let one_to_one = table.uniques.contains(&reference.columns);
        let mut free = Found::read(
            self.db,
            reference.parent,
            &format!("{} LIMIT 20", if one_to_one { childless } else { other }),
            &args,
        )?;
        if !free.is_empty() {
            let pick = self.rng.borrow_mut().random_range(0..free.len() as u32);
            return Ok(Some(free.swap_remove(pick as usize).cells));
        }
        if depth == DEEPEST_PARENT
            || !unused && Found::read(self.db, reference.parent, "LIMIT 1", &Row::new())?.len() == 1
        {
            return Ok(None);
        }
        self.insert(
            &Mould { table: reference.parent, cells: self.example(reference.parent, &[])?, tied: Vec::new() },
            depth + 1,
        )
    }

    /// Removes a row, unless another refers to it or it holds a frozen value.
    pub(super) fn remove(&self, row: &Found) -> Result<bool> {
        let tables = &self.db.world.schema.tables;
        for child in tables {
            for reference in child.references.iter().filter(|reference| reference.parent == row.table) {
                if self.has_row(
                    child,
                    &reference.columns,
                    &reference.parent_columns.iter().map(|&p| &row.cells[p]).collect::<Vec<_>>(),
                )? {
                    return Ok(false);
                }
            }
        }
        let table = &tables[row.table];
        Ok(!table.columns.iter().any(|column| column.frozen)
            && self.make(Edit::Delete { table: table.name.clone(), find: row.find.clone() })?)
    }

    fn has_row(&self, table: &Table, columns: &[usize], values: &[&Value]) -> Result<bool> {
        let tests: Vec<_> =
            columns.iter().enumerate().map(|(i, &c)| format!("{} = :v{i}", quote(&table.columns[c].name))).collect();
        let args = values.iter().enumerate().map(|(i, value)| (format!("v{i}"), (*value).clone())).collect();
        Ok(!self
            .value_of(&format!("SELECT 1 FROM {} WHERE {}", quote(&table.name), tests.join(" AND ")), &args)?
            .is_null())
    }

    fn value_of(&self, sql: &str, args: &Row) -> Result<Value> {
        Ok(self.db.query(sql, Bound::args(args), 1)?.pop().and_then(|row| row.into_values().next()).unwrap_or_default())
    }
}

impl Mould {
    pub fn ties(&self) -> u64 {
        self.tied.iter().fold(0, |bits, column| bits | 1 << (column % 64))
    }

    fn tie(&self, cells: impl IntoIterator<Item = (usize, Value)>) -> Self {
        let mut mould = self.clone();
        for (c, value) in cells {
            mould.cells[c] = value;
            mould.tied.push(c);
        }
        mould
    }
}

/// The kinds of character in a value, in order: `ORD-007` and `X-12` have the same look.
fn look(value: &Value) -> Vec<char> {
    let kind = |c: char| {
        if c.is_numeric() {
            '9'
        } else if c.is_uppercase() {
            'A'
        } else if c.is_alphabetic() {
            'a'
        } else {
            c
        }
    };
    let mut kinds: Vec<_> = plain(value).chars().map(kind).collect();
    kinds.dedup();
    kinds
}

/// The next value of the same look: `B9` gives `B10`, and `ines@example.org` gives `ines2@example.org`.
fn successor(value: &Value) -> Value {
    let next = |scale: Scale| scale.value(scale.position(value)? + 1);
    if let Some(next) = Scale::of(value).and_then(next) {
        return next;
    }
    let text = plain(value);
    let (name, domain) = text.split_at(text.find('@').unwrap_or(text.len()));
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = &name[stem.len()..];
    format!("{stem}{:0width$}{domain}", digits.parse::<u64>().unwrap_or(1).saturating_add(1), width = digits.len())
        .into()
}

#[cfg(test)]
#[test]
fn a_successor_looks_like_its_value() {
    let values = ["B9", "ORD-007", "ines@example.org", "2026-01-31"].map(|text| successor(&text.into()));
    assert_eq!(values, ["B10", "ORD-008", "ines2@example.org", "2026-02-01"]);
}
