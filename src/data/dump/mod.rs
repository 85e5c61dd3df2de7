//! Translates PostgreSQL and MySQL scripts and dumps to SQLite. What cannot be translated is dropped, with a note.
//!
//! Statements about the schema change a model of it (`catalogue`), in their order. A dump adds its constraints last, and
//! SQLite takes them only with the table, so statements about rows wait until the script ends or a statement would
//! change what they mean. The tables are then made (`store`), or made again with their rows copied over.

mod alter;
mod binary;
mod casts;
mod catalogue;
mod change_rows;
mod date_functions;
mod define;
mod dialect;
mod do_block;
mod expression;
mod functions;
mod insert;
mod json_functions;
mod loader;
mod nodes;
mod operators;
mod query;
mod read_table;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod times;
mod types;
mod values;

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::scanner::Dialect;
use super::script::SqlFile;
pub use binary::with_binary_as_hex;
pub use dialect::dialect_of;
use loader::DumpLoader;
pub use values::value_from_postgres;

/// Rises with each change that can give the same dump another database.
pub const READER_VERSION: u32 = 2;
/// sqlparser recurses for each bracket and each operator, with large frames.
const STACK_BYTES: usize = 256 << 20;

/// Loads the scripts in their order. `name` stands for all of them in notes, which say what was dropped.
pub fn load(db: &mut Connection, name: &str, scripts: &[SqlFile], dialect: Dialect) -> Result<Vec<String>> {
    // SQLite would take a quoted name that it does not know for a text, and run what ought to be dropped.
    let took_names_for_texts = db.db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    // So that renaming a table, to make it again, leaves the references to it as they are.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_LEGACY_ALTER_TABLE, true)?;
    // The pack's clock belongs to this thread, so the larger stack cannot be another's.
    let notes = stacker::grow(STACK_BYTES, || load_all(db, name, scripts, dialect));
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, took_names_for_texts)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_LEGACY_ALTER_TABLE, false)?;
    notes
}

fn load_all(db: &mut Connection, name: &str, scripts: &[SqlFile], dialect: Dialect) -> Result<Vec<String>> {
    let transaction = db.savepoint()?;
    let mut loader = DumpLoader::new(&transaction, dialect);
    for script in scripts {
        loader.read_script(script)?;
    }
    let notes = loader.finish(name)?;
    transaction.commit()?;
    Ok(notes)
}
