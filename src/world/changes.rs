//! How two states differ, and whether two sets of changes are the same by value.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::patch::address;
use super::{Schema, Table};
use crate::types::{Row, RowChange, RowWrite, nested};

/// The net effect of some writes, row by row.
#[derive(Debug, Clone, Default)]
pub struct Changes(Vec<Delta>);

#[derive(Debug, Clone)]
struct Delta {
    shown: RowChange,
    /// Its changes in a form that is equal wherever they mean the same: one for each cell of a changed row, or one
    /// for the whole of an added or removed row.
    facts: Vec<String>,
    /// An added row's cells, to tell a near likeness from none.
    cells: Vec<String>,
}

/// Where what happened differs from what should have.
#[derive(Debug, Clone, Default)]
pub struct Mismatch {
    /// Expected and not found, each with what was done to that row in its place.
    pub missing: Vec<(RowChange, Option<RowChange>)>,
    /// Found, and not expected in any form.
    pub extra: Vec<RowChange>,
    /// How many cells differ.
    pub distance: usize,
}

struct Net<'a> {
    table: usize,
    before: Option<&'a [Value]>,
    after: Option<&'a [Value]>,
}

impl Changes {
    /// What leads from one state to another.
    pub fn between(schema: &Schema, from: &[RowWrite], to: &[RowWrite]) -> Self {
        let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
        let undone = from[shared..].iter().rev().map(|write| (&write.table, &write.new, &write.old));
        let done = to[shared..].iter().map(|write| (&write.table, &write.old, &write.new));
        let mut rows = BTreeMap::<(usize, String), Net>::new();
        for (name, old, new) in undone.chain(done) {
            let Some((i, table)) = schema.position(name).map(|i| (i, &schema.tables[i])) else { continue };
            for (side, is_old) in [(old, true), (new, false)] {
                let Some(row) = side.as_deref().filter(|row| row.len() == table.first_cell() + table.columns.len())
                else {
                    continue;
                };
                let cells = Some(&row[table.first_cell()..]);
                let first_seen = Net { table: i, before: cells.filter(|_| is_old), after: None };
                rows.entry((i, identity(table, row))).or_insert(first_seen).after = cells.filter(|_| !is_old);
            }
        }
        let nets: Vec<_> = rows.into_values().filter(|net| net.before != net.after).collect();
        let namer = Namer::new(schema, &nets);
        let mut deltas: Vec<_> = nets.iter().filter_map(|net| namer.delta(net)).collect();
        cancel_moves(&mut deltas);
        Self(deltas)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn rows(&self) -> Vec<RowChange> {
        self.0.iter().map(|delta| delta.shown.clone()).collect()
    }

    /// How `actual` falls short of these changes, or goes beyond them.
    pub fn compare(&self, actual: &Self) -> Mismatch {
        let (missing, mut extra) = (self.beyond(actual), actual.beyond(self));
        let mut mismatch = Mismatch::default();
        for (wanted, facts) in missing {
            let alike = |other: &Delta| wanted.cells.iter().zip(&other.cells).filter(|(a, b)| a == b).count();
            let same_row = |other: &Delta| {
                let both_added = wanted.shown.before.is_none() && other.shown.before.is_none();
                other.shown.table == wanted.shown.table && (both_added || other.shown.key == wanted.shown.key)
            };
            let nearest = (0..extra.len()).filter(|&i| same_row(extra[i].0)).max_by_key(|&i| alike(extra[i].0));
            let instead = nearest.map(|i| extra.remove(i));
            mismatch.distance += match instead {
                Some((other, _)) if !wanted.cells.is_empty() => (wanted.cells.len() - alike(other)).max(1),
                Some((_, other_facts)) => facts.max(other_facts),
                None => facts.max(wanted.cells.len()),
            };
            mismatch.missing.push((wanted.shown.clone(), instead.map(|(other, _)| other.shown.clone())));
        }
        mismatch.distance += extra.iter().map(|(delta, facts)| delta.cells.len().max(*facts)).sum::<usize>();
        mismatch.extra = extra.into_iter().map(|(delta, _)| delta.shown.clone()).collect();
        mismatch
    }

    /// The rows that have facts which `other` lacks, and how many.
    fn beyond(&self, other: &Self) -> Vec<(&Delta, usize)> {
        let mut theirs = HashMap::<&str, usize>::new();
        other.0.iter().flat_map(|delta| &delta.facts).for_each(|fact| *theirs.entry(fact).or_default() += 1);
        let mut lacks = |fact: &&String| theirs.get_mut(fact.as_str()).filter(|n| **n > 0).map(|n| *n -= 1).is_none();
        let counted = self.0.iter().map(|delta| (delta, delta.facts.iter().filter(&mut lacks).count()));
        counted.filter(|(_, lacking)| *lacking > 0).collect()
    }
}

fn identity(table: &Table, stored: &[Value]) -> String {
    let key = table.key.iter().map(|i| i + table.first_cell()).collect();
    let cells = if table.key_is_declared { key } else { address(table) };
    cells.iter().map(|&i| format!("{:>20}", stored[i].to_string())).collect()
}

/// A row that was removed and added again, under another row id, did not change.
fn cancel_moves(deltas: &mut Vec<Delta>) {
    let mut i = 0;
    while let Some(removed) = deltas.get(i) {
        let twin = removed.facts.first().and_then(|fact| fact.strip_prefix('-')).map(|row| format!("+{row}"));
        match twin.and_then(|twin| deltas.iter().position(|added| added.facts.first() == Some(&twin))) {
            Some(j) => {
                deltas.remove(i.max(j));
                deltas.remove(i.min(j));
                i -= usize::from(j < i);
            }
            None => i += 1,
        }
    }
}

/// Stands in for each value that a tool invented with a name made from the rest of its row.
struct Namer<'a> {
    schema: &'a Schema,
    /// By table, column and value.
    invented: HashMap<(usize, usize, String), String>,
    /// Invented texts, which may also turn up inside JSON or where no key is declared.
    texts: HashMap<String, String>,
}

impl<'a> Namer<'a> {
    fn new(schema: &'a Schema, nets: &[Net]) -> Self {
        let mut namer = Self { schema, invented: HashMap::new(), texts: HashMap::new() };
        // Each round lets a name take in those of the rows that it refers to. The first gives every one the same.
        for round in 0..4 {
            let mut next = Self { schema, invented: HashMap::new(), texts: HashMap::new() };
            for (net, cells) in nets.iter().filter(|net| net.before.is_none()).filter_map(|net| Some((net, net.after?)))
            {
                let table = &schema.tables[net.table];
                let rest = if round == 0 { String::new() } else { namer.cells(net.table, cells).join(",") };
                let name = format!("<{} {}>", table.name, crate::text::fingerprint(rest));
                for (i, value) in cells.iter().enumerate().filter(|(i, _)| table.columns[*i].generated) {
                    next.invented.insert((net.table, i, value.to_string()), name.clone());
                    let is_unique = table.uniques.iter().any(|unique| unique.contains(&i));
                    next.texts.extend(value.as_str().filter(|_| is_unique).map(|text| (text.to_owned(), name.clone())));
                }
            }
            namer = next;
            if namer.invented.is_empty() {
                break;
            }
        }
        namer
    }

    fn cells(&self, table: usize, cells: &[Value]) -> Vec<String> {
        (0..cells.len()).map(|i| self.cell(table, i, &cells[i])).collect()
    }

    fn cell(&self, table: usize, column: usize, value: &Value) -> String {
        // Follow foreign keys to the column that the value came from.
        let mut origin = (table, column);
        for _ in 0..4 {
            let Some(reference) = self.schema.tables[origin.0].reference_from(origin.1) else { break };
            let place = reference.columns.iter().position(|column| *column == origin.1).unwrap_or(0);
            origin = (reference.parent, reference.parent_columns[place]);
            if let Some(name) = self.invented.get(&(origin.0, origin.1, value.to_string())) {
                return name.clone();
            }
        }
        if self.schema.tables[table].columns[column].generated && !value.is_null() {
            "*".to_owned()
        } else {
            self.by_value(value)
        }
    }

    /// The same text for equal values: 2 and 2.0, and JSON in any spelling and order.
    fn by_value(&self, value: &Value) -> String {
        let unordered = |mut parts: Vec<String>| {
            parts.sort_unstable();
            parts.join(",")
        };
        match value {
            Value::String(text) => match (self.texts.get(text), nested(text)) {
                (Some(name), _) => name.clone(),
                (None, Some(inner)) => self.by_value(&inner),
                (None, None) => value.to_string(),
            },
            // Sums of money differ in their last bits with the order of the additions.
            Value::Number(n) if n.is_f64() => {
                let rounded = format!("{:.7}", (n.as_f64().unwrap_or_default() * 1e7).round() / 1e7 + 0.0);
                rounded.trim_end_matches('0').trim_end_matches('.').to_owned()
            }
            Value::Bool(truth) => u8::from(*truth).to_string(),
            Value::Array(items) => format!("[{}]", unordered(items.iter().map(|item| self.by_value(item)).collect())),
            Value::Object(fields) => {
                let field = |(key, item): (&String, _)| {
                    format!("{:?}:{}", self.texts.get(key).unwrap_or(key), self.by_value(item))
                };
                format!("{{{}}}", unordered(fields.iter().map(field).collect()))
            }
            other => other.to_string(),
        }
    }

    fn delta(&self, net: &Net) -> Option<Delta> {
        let table = &self.schema.tables[net.table];
        let all: Vec<_> = (0..table.columns.len()).collect();
        let row = |cells: &[Value], which: &[usize]| -> Row {
            which.iter().map(|&i| (table.columns[i].name.clone(), cells[i].clone())).collect()
        };
        let key = row(net.before.or(net.after)?, if table.key.is_empty() { &all } else { &table.key });
        let whole = |sign, cells| vec![format!("{sign}{} {}", table.name, self.cells(net.table, cells).join(","))];
        let (shown, facts, cells) = match (net.before, net.after) {
            (Some(before), Some(after)) => {
                let differs = |&i: &usize| self.by_value(&before[i]) != self.by_value(&after[i]);
                let changed: Vec<_> = all.iter().copied().filter(differs).collect();
                let name = serde_json::to_string(&key).unwrap_or_default();
                let fact = |&i: &usize| format!("~{} {name} {i} {}", table.name, self.cell(net.table, i, &after[i]));
                // That a tool invented a new value says nothing: it may invent the old one another time.
                let facts =
                    changed.iter().filter(|&&i| !table.columns[i].generated || before[i].is_null()).map(fact).collect();
                (changed, facts, Vec::new())
            }
            (None, Some(after)) => (all, whole('+', after), self.cells(net.table, after)),
            // Which row went matters, even among rows that differ only in their ids.
            (Some(before), None) if table.columns.iter().any(|column| column.generated) && table.key_is_declared => (
                all,
                vec![
                    format!("-{} {}", table.name, self.cells(net.table, before).join(",")),
                    format!("x{} {key:?}", table.name),
                ],
                Vec::new(),
            ),
            (before, None) => (all, whole('-', before?), Vec::new()),
        };
        let side = |cells: Option<&[Value]>| cells.map(|cells| row(cells, &shown));
        let change = RowChange { table: table.name.clone(), key, before: side(net.before), after: side(net.after) };
        (!facts.is_empty()).then_some(Delta { shown: change, facts, cells })
    }
}
