//! The pack's `invariants`: queries for rows that make no sense, to which an event must not add.

use anyhow::Result;

use super::compiled::Query;
use super::connection::PooledConnection;
use super::db::Db;
use super::statement::{Parameters, SqlError};
use crate::pack::{Pack, Problems};

/// How many rows each invariant finds in the pack's own database. Real data often has a few.
pub fn count_exceptions(
    invariants: &[Query],
    pack: &Pack,
    connection: &PooledConnection,
    problems: &mut Problems,
) -> Vec<u64> {
    let mut counts = Vec::new();
    for (index, invariant) in invariants.iter().enumerate() {
        match count_rows(invariant, connection) {
            Ok(count) => counts.push(count),
            Err(error) => {
                problems
                    .add(&pack.manifest.place.at("invariants").at(index), format!("this invariant fails: {error}."));
            }
        }
    }
    counts
}

fn count_rows(query: &Query, connection: &PooledConnection) -> Result<u64, SqlError> {
    let rows = connection.query(&format!("SELECT count(*) AS n FROM ({})", query.sql), Parameters::default(), 1)?;
    Ok(rows.first().and_then(|row| row["n"].as_u64()).unwrap_or(0))
}

impl Db<'_> {
    /// Whether what has been written leaves no invariant with more rows than it had.
    pub fn keeps_invariants(&self) -> Result<bool> {
        let world = self.world;
        if world.compiled.invariants.is_empty() {
            return Ok(true);
        }
        let writes = self.state();
        for (invariant, &exceptions) in world.compiled.invariants.iter().zip(&world.exceptions_to_invariants) {
            let is_touched = invariant.access.reads.iter().any(|(table, _)| writes.iter().any(|w| w.table == *table));
            if is_touched && count_rows(invariant, self.connection)? > exceptions {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
