//! Inserts a copy of a template, or deletes a row, keeping every unique and foreign key true.

use anyhow::Result;
use rand::RngExt;
use serde_json::Value;

use super::context::SearchContext;
use super::edit::Edit;
use super::nearby::StoredRow;
use super::regularities::RequiredChild;
use super::scale::Scale;
use super::template::RowTemplate;
use crate::data::quote;
use crate::text::stable_uuid;
use crate::types::{Row, plain_text};
use crate::world::{Reference, Table};

/// How long a chain of new parents one insert may need.
const MAX_PARENT_DEPTH: usize = 3;
/// How many existing parents one is picked from.
const PARENTS_READ: usize = 20;
/// How many of a row's children in one table are copied along with it.
const MAX_CHILDREN_COPIED: usize = 12;
/// How many values are tried to make a key unique.
const MAX_UNIQUE_TRIES: usize = 50;

/// Inserts one copy of a template, and any parent that it needs. Returns false, having changed nothing, if it cannot.
pub fn insert_copy(context: &SearchContext, template: &RowTemplate) -> Result<bool> {
    let inserted = context.editor.keep_if(|| NewRow::new(context, template, 0).insert(), Option::is_some)?;
    Ok(inserted.is_some())
}

/// Deletes a row, unless another refers to it, it holds a frozen value, or its parent needs it.
pub fn delete_row(context: &SearchContext, row: &StoredRow) -> Result<bool> {
    for child in &context.schema().tables {
        for reference in child.references.iter().filter(|reference| reference.parent == row.table) {
            if has_row(context, child, &reference.columns, &values_at(&row.cells, &reference.parent_columns))? {
                return Ok(false);
            }
        }
    }
    let table = context.table(row.table);
    if table.columns.iter().any(|column| column.frozen) {
        return Ok(false);
    }
    if !context.allows_surprises && is_only_required_child(context, row)? {
        return Ok(false);
    }
    Ok(context.editor.apply(Edit::Delete { table: table.name.clone(), find: row.key.clone() }))
}

fn is_only_required_child(context: &SearchContext, row: &StoredRow) -> Result<bool> {
    for required in context.profile.regularities.required_children.iter().filter(|child| child.table == row.table) {
        if children(context, required, &values_at(&row.cells, &required.reference.columns))?.len() == 1 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The children of the parent that has this key.
fn children(context: &SearchContext, child: &RequiredChild, key: &[&Value]) -> Result<Vec<StoredRow>> {
    let (condition, args) = equations(context.table(child.table), &child.reference.columns, key);
    StoredRow::read(context.db(), child.table, &format!("WHERE {condition} LIMIT {MAX_CHILDREN_COPIED}"), &args)
}

/// A copy of a template, while its keys are being made valid.
struct NewRow<'a> {
    context: &'a SearchContext<'a>,
    table: &'a Table,
    template: &'a RowTemplate,
    cells: Vec<Value>,
    /// 0 for the row that was asked for, 1 for a parent or a child made for it, and so on.
    depth: usize,
}

impl<'a> NewRow<'a> {
    fn new(context: &'a SearchContext<'a>, template: &'a RowTemplate, depth: usize) -> Self {
        let table = context.table(template.table);
        Self { context, table, template, cells: template.cells.clone(), depth }
    }

    /// Returns the cells that were inserted, or none if the row could not be.
    fn insert(mut self) -> Result<Option<Vec<Value>>> {
        let table = self.table;
        for reference in &table.references {
            if !self.settle_foreign_key(reference)? {
                return Ok(None);
            }
        }
        for unique in &table.uniques {
            if !self.make_unique(unique)? {
                return Ok(None);
            }
        }
        let names = table.columns.iter().map(|column| column.name.clone());
        let row = names.zip(self.cells.iter().cloned()).collect();
        let is_inserted = self.context.editor.apply(Edit::Insert { table: table.name.clone(), row });
        let is_whole = is_inserted && (self.copy_required_children()? || self.context.allows_surprises);
        Ok(is_whole.then_some(self.cells))
    }

    /// Gives the new row copies of the original's children, in each table where every real row has some.
    fn copy_required_children(&self) -> Result<bool> {
        let context = self.context;
        for required in &context.profile.regularities.required_children {
            let reference = &required.reference;
            // A parent that is made for a child is about to get that child.
            if reference.parent != self.template.table || self.depth > 0 {
                continue;
            }
            let originals =
                children(context, required, &values_at(&self.template.original, &reference.parent_columns))?;
            if originals.is_empty() {
                return Ok(false);
            }
            for original in originals {
                let mut copy = RowTemplate::copy_of(required.table, original.cells);
                // Its other parents stay as they were, so that a line keeps the product that its price is for.
                copy.tied_columns.extend(context.table(required.table).references.iter().flat_map(|key| &key.columns));
                for (&column, &parent_column) in reference.columns.iter().zip(&reference.parent_columns) {
                    copy.tie(column, &self.cells[parent_column]);
                }
                if NewRow::new(context, &copy, self.depth + 1).insert()?.is_none() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn may_change(&self, column: usize) -> bool {
        !self.template.tied_columns.contains(&column) && !self.table.columns[column].frozen
    }

    /// Points a foreign key at another parent, if the one that was copied will not do. Returns false if the row cannot
    /// be inserted for want of one.
    fn settle_foreign_key(&mut self, reference: &Reference) -> Result<bool> {
        let key = values_at(&self.cells, &reference.columns);
        if !reference.columns.iter().all(|&column| self.may_change(column)) || key.iter().any(|value| value.is_null()) {
            return Ok(true);
        }
        // A copy that kept such a parent would break a unique key, or have a tie that its template does not.
        let is_in_unique_key = self.table.uniques.iter().flatten().any(|column| reference.columns.contains(column));
        let concerns_request = key.iter().any(|value| self.context.request.contains(value));
        let parent_table = self.context.table(reference.parent);
        if !is_in_unique_key
            && !concerns_request
            && has_row(self.context, parent_table, &reference.parent_columns, &key)?
        {
            return Ok(true);
        }
        let Some(parent) = self.unrelated_parent(reference, is_in_unique_key)? else {
            return Ok(!is_in_unique_key);
        };
        for (&column, &parent_column) in reference.columns.iter().zip(&reference.parent_columns) {
            self.cells[column] = parent[parent_column].clone();
        }
        Ok(true)
    }

    /// The cells of a parent that has nothing to do with the event. If there is none, one is inserted where the key
    /// must be unique or the parent's table is empty.
    fn unrelated_parent(&self, reference: &Reference, is_in_unique_key: bool) -> Result<Option<Vec<Value>>> {
        let context = self.context;
        let mut parents = self.existing_unrelated_parents(reference)?;
        if !parents.is_empty() {
            let pick = context.rng.borrow_mut().random_range(0..parents.len() as u32);
            return Ok(Some(parents.swap_remove(pick as usize).cells));
        }
        if self.depth == MAX_PARENT_DEPTH {
            return Ok(None);
        }
        if !is_in_unique_key && !StoredRow::is_table_empty(context.db(), reference.parent)? {
            return Ok(None);
        }
        let template = RowTemplate::untied(context, reference.parent, &[])?;
        NewRow::new(context, &template, self.depth + 1).insert()
    }

    /// Parents that none of the event's requests names. For a one-to-one key, they also have no child yet.
    fn existing_unrelated_parents(&self, reference: &Reference) -> Result<Vec<StoredRow>> {
        let context = self.context;
        let child_key = quote(&self.table.columns[reference.columns[0]].name);
        let parent_key = quote(&context.table(reference.parent).columns[reference.parent_columns[0]].name);
        let mut condition = format!("{parent_key} NOT IN (SELECT value FROM json_each(:taken))");
        if self.table.uniques.contains(&reference.columns) {
            let child = quote(&self.table.name);
            condition +=
                &format!(" AND {parent_key} NOT IN (SELECT {child_key} FROM {child} WHERE {child_key} NOT NULL)");
        }
        let taken = context.request.values().chain(&context.reserved_values).cloned().collect();
        let args = Row::from_iter([("taken".to_owned(), Value::Array(taken))]);
        StoredRow::read(context.db(), reference.parent, &format!("WHERE {condition} LIMIT {PARENTS_READ}"), &args)
    }

    /// Counts one of a unique key's columns up until no row has the same key. Returns false if it cannot.
    fn make_unique(&mut self, unique: &[usize]) -> Result<bool> {
        let table = self.table;
        let changeable =
            unique.iter().copied().rfind(|&column| self.may_change(column) && table.reference_from(column).is_none());
        let mut tries = 0;
        while has_row(self.context, table, unique, &values_at(&self.cells, unique))? {
            let Some(column) = changeable else { return Ok(false) };
            if tries == MAX_UNIQUE_TRIES {
                return Ok(false);
            }
            // An id goes on from the highest, to look like the rest. Other text goes on from what was copied.
            let is_id = unique == [column] && (self.cells[column].is_number() || table.key == [column]);
            if tries == 0 && is_id {
                let sql = format!("SELECT max({}) FROM {}", quote(&table.columns[column].name), quote(&table.name));
                self.cells[column] = self.context.query_value(&sql, &Row::new())?;
            }
            self.cells[column] = successor(&self.cells[column]);
            tries += 1;
        }
        Ok(true)
    }
}

fn values_at<'a>(cells: &'a [Value], columns: &[usize]) -> Vec<&'a Value> {
    columns.iter().map(|&column| &cells[column]).collect()
}

/// Whether the table has a row with these values in these columns.
fn has_row(context: &SearchContext, table: &Table, columns: &[usize], values: &[&Value]) -> Result<bool> {
    let (condition, args) = equations(table, columns, values);
    let sql = format!("SELECT 1 FROM {} WHERE {condition}", quote(&table.name));
    Ok(!context.query_value(&sql, &args)?.is_null())
}

/// The condition that these columns have these values, and its parameters.
fn equations(table: &Table, columns: &[usize], values: &[&Value]) -> (String, Row) {
    let mut tests = Vec::new();
    let mut args = Row::new();
    for (i, (&column, &value)) in columns.iter().zip(values).enumerate() {
        tests.push(format!("{} = :v{i}", quote(&table.columns[column].name)));
        args.insert(format!("v{i}"), value.clone());
    }
    (tests.join(" AND "), args)
}

/// The next value that looks like this one: `B9` gives `B10`, and `ines@example.org` gives `ines2@example.org`.
fn successor(value: &Value) -> Value {
    if let Some(scale) = Scale::of(value)
        && let Some(position) = scale.position(value)
        && let Some(next) = scale.value(position + 1)
    {
        return next;
    }
    let text = plain_text(value);
    if is_uuid(&text) {
        return stable_uuid(&text).into();
    }
    let (name, domain) = text.split_at(text.find('@').unwrap_or(text.len()));
    let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = &name[prefix.len()..];
    let number = digits.parse::<u64>().unwrap_or(1).saturating_add(1);
    format!("{prefix}{number:0width$}{domain}", width = digits.len()).into()
}

fn is_uuid(text: &str) -> bool {
    let groups: Vec<_> = text.split('-').map(str::len).collect();
    groups == [8, 4, 4, 4, 12] && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

#[cfg(test)]
#[test]
fn a_successor_looks_like_its_value() {
    let values = ["B9", "ORD-007", "ines@example.org", "2026-01-31"].map(|text| successor(&text.into()));
    assert_eq!(values, ["B10", "ORD-008", "ines2@example.org", "2026-02-01"]);
    for uuid in ["9b2f1c3e-0a4d-4e5f-8a6b-7c8d9e0f1a2b", "9b2f1c3e-0a4d-4e5f-8a6b-999999999999"] {
        let next = plain_text(&successor(&uuid.into()));
        assert!(is_uuid(&next) && next != uuid, "{next}");
    }
}
