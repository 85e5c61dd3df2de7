//! Chooses the rows of a large database: some users, all that belongs to them, and all that those rows refer to.
//!
//! Nothing can be written to the server, so rows are remembered here, by their places on disk. Those hold still for
//! the length of the transaction.

use std::collections::{BTreeSet, VecDeque};

use anyhow::{Context, Result, ensure};
use sqlx::{AssertSqlSafe, PgConnection};

use super::catalogue::{Catalogue, ServerReference};
use super::url::ServerUrl;
use crate::data::names::{USER_TABLE_NAMES, singular};
use crate::text::count;

/// A database whose tables are no larger than this is read whole.
const MAX_WHOLE_BYTES: i64 = 32 << 20;
const DEFAULT_USERS: u32 = 500;
/// How many rows are taken of a table that belongs to no user, such as a catalogue of products.
const MAX_SHARED_ROWS: u32 = 10_000;
const MAX_ROWS: usize = 2_000_000;
/// What names a row, for the alias `t`. Each partition numbers its places anew.
const ROW_NAME: &str = "t.tableoid || ' ' || t.ctid";

pub struct Sample {
    /// For each table of the catalogue, the names of its chosen rows.
    rows: Vec<BTreeSet<String>>,
    pub note: String,
}

#[derive(Clone, Copy)]
enum Toward {
    Children,
    Parents,
}

impl Sample {
    pub async fn take_if_large(
        server: &mut PgConnection,
        catalogue: &Catalogue,
        url: &ServerUrl,
    ) -> Result<Option<Self>> {
        let bytes: i64 = catalogue.tables.iter().map(|table| table.bytes).sum();
        if catalogue.tables.is_empty() || (url.sample_size.is_none() && bytes <= MAX_WHOLE_BYTES) {
            return Ok(None);
        }
        let users = users_table(catalogue, url)?;
        let mut sample = Self { rows: vec![BTreeSet::new(); catalogue.tables.len()], note: String::new() };
        sample.rows[users] = first_by_hash(server, catalogue, users, url.sample_size.unwrap_or(DEFAULT_USERS)).await?;
        sample.note = format!(
            "took a sample: {} of {}, with what belongs to them and what that refers to. To choose, add \
             ?users=TABLE&sample=NUMBER to the URL",
            count(sample.rows[users].len(), "row"),
            catalogue.tables[users].name
        );
        sample.follow(server, catalogue, Toward::Children, users).await?;
        let owned = descendants(catalogue, users);
        for table in (0..catalogue.tables.len()).filter(|table| !owned.contains(table)) {
            sample.rows[table] = first_by_hash(server, catalogue, table, MAX_SHARED_ROWS).await?;
        }
        sample.follow(server, catalogue, Toward::Parents, users).await?;
        Ok(Some(sample))
    }

    /// The `WHERE` clause for one table's rows.
    pub fn filter(&self, table: usize) -> String {
        filter_for(&self.rows[table])
    }

    /// Adds the rows that foreign keys lead to, again and again, until they lead to no new one.
    async fn follow(
        &mut self,
        server: &mut PgConnection,
        catalogue: &Catalogue,
        toward: Toward,
        users: usize,
    ) -> Result<()> {
        let mut pending: VecDeque<_> = self.rows.iter().cloned().enumerate().collect();
        while let Some((table, rows)) = pending.pop_front() {
            for reference in catalogue.references.iter().filter(|_| !rows.is_empty()) {
                let ServerReference { child, parent, .. } = *reference;
                let target = match toward {
                    // One user's row does not belong to another whom it refers to.
                    Toward::Children if parent == table && child != users => child,
                    Toward::Parents if child == table => parent,
                    _ => continue,
                };
                let mut found = names(server, joined_rows(catalogue, reference, toward, &rows)).await?;
                found.retain(|row| self.rows[target].insert(row.clone()));
                ensure!(
                    self.rows.iter().map(BTreeSet::len).sum::<usize>() <= MAX_ROWS,
                    "the sample passes {MAX_ROWS} rows in {}. Add ?sample=50 to the URL, or name the users' table \
                     with ?users=TABLE",
                    catalogue.tables[target].name
                );
                pending.push_back((target, found));
            }
        }
        Ok(())
    }
}

/// The table that the URL names; or else the one that is named most like users, and has the most tables under it.
fn users_table(catalogue: &Catalogue, url: &ServerUrl) -> Result<usize> {
    let tables = &catalogue.tables;
    if let Some(name) = &url.users_table {
        let found = tables.iter().position(|table| table.name.eq_ignore_ascii_case(name));
        return found.with_context(|| format!("there is no table {name}. Fix `users` in the URL"));
    }
    let likelihood = |&table: &usize| {
        let name = singular(&tables[table].name);
        (USER_TABLE_NAMES.iter().rev().position(|known| *known == name), descendants(catalogue, table).len())
    };
    (0..tables.len()).max_by_key(likelihood).context("there is no table")
}

/// A table, and all that lead to it by foreign keys.
fn descendants(catalogue: &Catalogue, root: usize) -> BTreeSet<usize> {
    let mut found = BTreeSet::from([root]);
    let mut pending = vec![root];
    while let Some(table) = pending.pop() {
        let children = catalogue.references.iter().filter(|reference| reference.parent == table);
        pending.extend(children.map(|reference| reference.child).filter(|child| found.insert(*child)));
    }
    found
}

/// The hash of a key is the seed: the same rows are chosen each time, and most still are after the table has grown.
async fn first_by_hash(
    server: &mut PgConnection,
    catalogue: &Catalogue,
    table: usize,
    limit: u32,
) -> Result<BTreeSet<String>> {
    let table = &catalogue.tables[table];
    let order = format!("md5(ROW({})::text)", table.sort_key);
    names(server, format!("SELECT {ROW_NAME} FROM {} t ORDER BY {order} LIMIT {limit}", table.source)).await
}

/// A query for the rows at one end of a reference, given `rows` at its other end.
fn joined_rows(catalogue: &Catalogue, reference: &ServerReference, toward: Toward, rows: &BTreeSet<String>) -> String {
    let ends = [("child", reference.child), ("parent", reference.parent)];
    let [(wanted, wanted_table), (known, known_table)] = match toward {
        Toward::Children => ends,
        Toward::Parents => [ends[1], ends[0]],
    };
    format!(
        "SELECT {wanted}.tableoid || ' ' || {wanted}.ctid FROM {} {wanted} \
         WHERE EXISTS (SELECT FROM (SELECT * FROM {} t {}) {known} WHERE {}) LIMIT {}",
        catalogue.tables[wanted_table].source,
        catalogue.tables[known_table].source,
        filter_for(rows),
        reference.condition,
        MAX_ROWS + 1
    )
}

/// The test of `ctid` alone is what spares the server a scan.
fn filter_for(rows: &BTreeSet<String>) -> String {
    let array = |items: Vec<&str>| {
        format!("'{{{}}}'", items.iter().map(|item| format!("\"{item}\"")).collect::<Vec<_>>().join(","))
    };
    let places = array(rows.iter().filter_map(|row| Some(row.split_once(' ')?.1)).collect());
    let names = array(rows.iter().map(String::as_str).collect());
    format!("WHERE t.ctid = ANY ({places}::tid[]) AND {ROW_NAME} IN (SELECT unnest({names}::text[]))")
}

async fn names(server: &mut PgConnection, query: String) -> Result<BTreeSet<String>> {
    let names: Vec<String> = sqlx::query_scalar(AssertSqlSafe(query)).persistent(false).fetch_all(server).await?;
    Ok(names.into_iter().collect())
}
