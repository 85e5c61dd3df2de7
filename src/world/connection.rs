//! Opens SQLite connections, with the guards that pack SQL runs under.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail};
use rusqlite::functions::FunctionFlags;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, MAIN_DB, OpenFlags, Statement};

use super::sql::from_sql;
use super::{Schema, clock, functions};
use crate::data::quote;
use crate::lock::locked;
use crate::pack::Pack;
use crate::types::{Patch, RowWrite};

/// The steps of SQLite's virtual machine that one statement may take: a second or two.
pub const WORK_LIMIT: i64 = 100_000_000;
const STEPS_A_TICK: i32 = 10_000;
const LONGEST_VALUE: i32 = 32 << 20;
/// The time in a pack that sets none.
pub const DEFAULT_NOW: &str = "2026-01-01 12:00:00";
const CAPTURE: &str = "rt_capture";

const CONVERSATION: &str = "
ATTACH ':memory:' AS rt;
CREATE TABLE rt.messages (n INTEGER PRIMARY KEY, role TEXT, text TEXT);
CREATE TABLE rt.calls (n INTEGER, tool TEXT, args TEXT, result TEXT, ok INTEGER);
CREATE TABLE rt.requests (id TEXT, row TEXT);";

/// A private copy of the base database.
pub struct Link {
    pub sql: Connection,
    pub(super) work_left: Arc<AtomicI64>,
    /// Every row written since the last wipe. None while a patch is being applied.
    pub captured: Arc<Mutex<Option<Patch>>>,
    /// Some while a statement from outside is being compiled.
    touched: Arc<Mutex<Option<Touched>>>,
    now: i64,
}

/// What a statement reads and writes, through views and triggers too.
#[derive(Debug, Clone, Default)]
pub struct Touched {
    /// Table and column. A table read for its rows alone, as by `count(*)`, has an empty column.
    pub reads: BTreeSet<(String, String)>,
    pub writes: BTreeSet<String>,
    pub reads_messages: bool,
    pub reads_requests: bool,
    pub reads_calls: bool,
}

/// Stops SQLite from counting its memory, which takes one lock for all connections. It must come before any is opened.
pub fn stop_counting_memory() {
    // SAFETY: this option takes one integer. Called too late, it returns an error and changes nothing.
    unsafe { rusqlite::ffi::sqlite3_config(rusqlite::ffi::SQLITE_CONFIG_MEMSTATUS, 0) };
}

impl Link {
    pub(super) fn bare(pack: &Pack) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut sql = Connection::open_with_flags_and_vfs(":memory:", flags, clock::vfs())?;
        sql.execute_batch("PRAGMA temp_store = MEMORY")?;
        sql.set_limit(Limit::SQLITE_LIMIT_LENGTH, LONGEST_VALUE)?;
        functions::install(&sql)?;
        let work_left = Arc::new(AtomicI64::new(WORK_LIMIT));
        let left = work_left.clone();
        sql.progress_handler(STEPS_A_TICK, Some(move || left.fetch_sub(STEPS_A_TICK.into(), Relaxed) <= 0))?;

        let written = pack.manifest.now.as_deref().unwrap_or(DEFAULT_NOW);
        let now: Option<i64> =
            sql.query_row("SELECT CAST(round(julianday(?) * 864e5) AS INT)", [written], |r| r.get(0))?;
        let Some(now) = now.filter(|_| written.contains('-')) else {
            let message = format!("`now` is `{written}`, which is not a time. Write it as \"2026-03-02 10:00:00\".");
            bail!(pack.manifest.place.at("now").problem(message));
        };
        clock::set(now);
        Ok(Self { sql, work_left, now, captured: Arc::default(), touched: Arc::default() })
    }

    pub fn open(base: &[u8], schema: &Schema, pack: &Pack) -> Result<Self> {
        let mut link = Self::bare(pack)?;
        link.sql.deserialize_read_exact(MAIN_DB, base, base.len(), false).context("cannot copy the database")?;
        link.sql.execute_batch(CONVERSATION)?;
        link.sql.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 1)?;
        // Rows that REPLACE removes are seen only with recursive triggers, which would change how a pack's own behave.
        let recursive = !schema.has_triggers;
        link.sql.execute_batch(&format!("PRAGMA foreign_keys = ON; PRAGMA recursive_triggers = {recursive}"))?;
        let statements = pack.policies.iter().map(|policy| policy.rules.len()).sum::<usize>() + pack.tools.len() * 8;
        link.sql.set_prepared_statement_cache_capacity(1024 + statements);
        link.capture_writes(schema)?;
        let touched = link.touched.clone();
        link.sql.authorizer(Some(move |context: AuthContext| match locked(&touched).as_mut() {
            Some(touched) => touched.admit(context),
            None => Authorization::Allow,
        }))?;
        Ok(link)
    }

    fn capture_writes(&self, schema: &Schema) -> Result<()> {
        let captured = self.captured.clone();
        let names: Vec<_> = schema.tables.iter().map(|table| table.name.clone()).collect();
        // Its arguments are the table, which side of which write this is, and the row.
        self.sql.create_scalar_function(CAPTURE, -1, FunctionFlags::SQLITE_UTF8, move |context| {
            let mut captured = locked(&captured);
            let (Some(writes), Some(table)) = (captured.as_mut(), names.get(context.get::<u32>(0)? as usize)) else {
                return Ok(0);
            };
            let row = Some((2..context.len()).map(|i| from_sql(context.get_raw(i))).collect());
            match (context.get::<u8>(1)?, writes.last_mut()) {
                (0, _) => writes.push(RowWrite { table: table.clone(), old: row, new: None }),
                (1, Some(updated)) => updated.new = row,
                _ => writes.push(RowWrite { table: table.clone(), old: None, new: row }),
            }
            Ok(0)
        })?;
        for (i, table) in schema.tables.iter().enumerate() {
            let capture = |side: u8, row: &str| {
                let cells: Vec<_> = table.stored_names().iter().map(|name| format!("{row}.{name}")).collect();
                format!("SELECT {CAPTURE}({i}, {side}, {});", cells.join(", "))
            };
            let (old, name) = (capture(0, "OLD"), quote(&table.name));
            for (write, body) in
                [("DELETE", old.clone()), ("UPDATE", old + &capture(1, "NEW")), ("INSERT", capture(2, "NEW"))]
            {
                let trigger =
                    format!("CREATE TEMP TRIGGER {CAPTURE}_{i}_{write} AFTER {write} ON main.{name} BEGIN {body} END");
                self.sql.execute_batch(&trigger).with_context(|| format!("cannot watch the table {name}"))?;
            }
        }
        Ok(())
    }

    /// Call before each statement.
    pub fn wind_up(&self) {
        clock::set(self.now);
        self.work_left.store(WORK_LIMIT, Relaxed);
    }

    /// Compiles SQL from outside, refusing all but queries and changes to rows.
    pub fn inspect(&self, sql: &str) -> rusqlite::Result<(Statement<'_>, Touched)> {
        *locked(&self.touched) = Some(Touched::default());
        let statement = self.sql.prepare(sql);
        let touched = locked(&self.touched).take().unwrap_or_default();
        // The authorizer is not asked about VACUUM until it runs.
        if sql.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("vacuum")) {
            let denied = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_AUTH);
            return Err(rusqlite::Error::SqliteFailure(denied, Some("not authorized".to_owned())));
        }
        Ok((statement?, touched))
    }

    /// Runs one of our own statements.
    pub fn run(&self, sql: &str) -> Result<()> {
        self.wind_up();
        self.sql.prepare_cached(sql)?.raw_execute().map(drop).map_err(|error| anyhow!("{sql}: {error}"))
    }

    pub fn wipe(&self) -> Result<()> {
        if self.sql.is_autocommit() { Ok(()) } else { self.run("ROLLBACK") }
    }

    /// Whether a deferred foreign key is unmet. Only a commit would say so, and nothing here is ever committed.
    pub fn owes_foreign_key(&self) -> bool {
        let (mut owed, mut highest) = (0, 0);
        // SAFETY: the handle is open for as long as `self.sql` is, and the call only writes the two integers.
        unsafe {
            let status = rusqlite::ffi::SQLITE_DBSTATUS_DEFERRED_FKS;
            rusqlite::ffi::sqlite3_db_status(self.sql.handle(), status, &raw mut owed, &raw mut highest, 0);
        }
        owed != 0
    }
}

impl Touched {
    fn admit(&mut self, context: AuthContext) -> Authorization {
        if context.accessor.is_some_and(|trigger| trigger.starts_with(CAPTURE)) {
            return Authorization::Allow;
        }
        match (context.action, context.database_name) {
            (AuthAction::Read { table_name: "requests", .. }, Some("rt")) => self.reads_requests = true,
            (AuthAction::Read { table_name: "calls", .. }, Some("rt")) => self.reads_calls = true,
            (AuthAction::Read { .. }, Some("rt")) => self.reads_messages = true,
            (AuthAction::Read { table_name, column_name }, _) => {
                self.reads.insert((table_name.to_owned(), column_name.to_owned()));
            }
            (
                AuthAction::Insert { table_name }
                | AuthAction::Update { table_name, .. }
                | AuthAction::Delete { table_name },
                Some("main"),
            ) => {
                // SQLite writes to its own tables while it sets up a function such as json_each.
                self.writes.extend((!table_name.starts_with("sqlite_")).then(|| table_name.to_owned()));
            }
            (AuthAction::Function { function_name: "load_extension" | CAPTURE }, _) => return Authorization::Deny,
            (AuthAction::Select | AuthAction::Recursive | AuthAction::Function { .. }, _) => {}
            // Full-text tables ask for this as they open.
            (AuthAction::Pragma { pragma_name: "data_version", pragma_value: None }, _) => {}
            _ => return Authorization::Deny,
        }
        Authorization::Allow
    }
}
