//! A pack's database, tools and rules, on SQLite. This module knows nothing of models or verdicts.
//!
//! A trial's state is a `Patch`: the rows written since the base database. To run a tool or a rule, `World::with`
//! borrows one of a few connections, applies the patch inside a transaction, and rolls it back afterwards. A trial that
//! needs a real database gets one from a `Sandbox`.

mod access;
mod assignments;
mod canonical;
mod changes;
mod choice;
mod clock;
mod compile;
mod compiled;
mod confirmation;
mod connection;
mod conversation_tables;
mod db;
mod derived;
mod diagnose;
mod file;
mod file_log;
mod functions;
mod indexes;
mod invariants;
mod invented;
mod load;
mod loaded_pack;
mod mark_columns;
mod math;
mod memo;
mod patch;
mod pool;
mod postgres;
mod program;
mod read_schema;
mod real_clock;
mod replaced_rows;
mod requests;
mod rules;
mod sandbox;
mod schema;
mod secrecy;
mod sensitive;
mod split_amounts;
pub mod sql;
mod sqlite_sandbox;
mod statement;
mod stored_rows;
#[cfg(test)]
mod tests;
mod tool_result;
mod tools;
mod write_log;

pub use changes::{Changes, Mismatch, MissingRow};
pub use choice::PackChoice;
pub use compiled::{CompiledRule, Query, RuleTiming};
pub use connection::{DEFAULT_NOW, stop_counting_memory};
pub use db::Db;
pub use functions::install as install_functions;
pub use invented::reads_clock;
pub use loaded_pack::World;
pub use real_clock::real_time;
pub use rules::{Missing, OwedCall, RuleContext, RuleResult, Ruling, Unjudged};
pub use sandbox::{DatabaseCopy, RealTools, RealTrial, Sandbox, ToolSession};
pub use schema::{Column, Reference, Schema, Secrecy, Table};
pub use sensitive::{is_data_key, shape_of_cell};
pub use statement::Parameters;
pub use stored_rows::{Cells, RowAddress, StoredRow};
pub use tool_result::ToolResult;
