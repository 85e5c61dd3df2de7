//! One in-memory SQLite connection, with the limits and the fixed clock that a pack's SQL runs under.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail};
use jiff::civil::DateTime;
use rusqlite::hooks::{AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, MAIN_DB, OpenFlags, Statement};
use serde_json::Value;

use super::access::TableAccess;
use super::memo::Memo;
use super::schema::Schema;
use super::sql::to_sql;
use super::statement::{Parameters, ResultRow, SqlError, WORK_LIMIT};
use super::write_log::WriteLog;
use super::{clock, functions};
use crate::lock::locked;
use crate::pack::Pack;
use crate::types::Row;

/// The time in a pack that sets none.
pub const DEFAULT_NOW: &str = "2026-01-01 12:00:00";
/// How many steps SQLite takes between two looks at the budget.
const STEPS_PER_CHECK: i32 = 10_000;
const MAX_VALUE_BYTES: i32 = 32 << 20;
/// Room in the cache of compiled statements: for those that redtape writes itself, and for those of each tool.
const CACHED_STATEMENTS: usize = 1024;
const CACHED_STATEMENTS_PER_TOOL: usize = 8;

/// The tables through which rules read the conversation.
pub(super) const CONVERSATION_TABLES: &str = "
ATTACH ':memory:' AS rt;
CREATE TABLE rt.messages (n INTEGER PRIMARY KEY, role TEXT, text TEXT);
CREATE TABLE rt.calls (n INTEGER, tool TEXT, args TEXT, result TEXT, ok INTEGER);
CREATE TABLE rt.requests (id TEXT, row TEXT);";

/// A connection to a private copy of the base database.
pub struct PooledConnection {
    pub sqlite: Connection,
    pub write_log: WriteLog,
    pub memo: Memo,
    /// The steps that the running statement may still take.
    steps_left: Arc<AtomicI64>,
    /// What the statement that `inspect` is compiling has asked for. It holds None at any other time.
    inspected: Arc<Mutex<Option<TableAccess>>>,
    /// The pack's `now`, as it is written.
    now: RefCell<String>,
    now_in_julian_millis: Cell<i64>,
}

/// Stops SQLite from counting its memory, which takes one lock for all connections. Call it before any is opened.
pub fn stop_counting_memory() {
    // SAFETY: this option takes one integer. Called too late, it returns an error and changes nothing.
    unsafe { rusqlite::ffi::sqlite3_config(rusqlite::ffi::SQLITE_CONFIG_MEMSTATUS, 0) };
}

impl PooledConnection {
    /// A connection to an empty database.
    pub fn empty(pack: &Pack) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut sqlite = Connection::open_with_flags_and_vfs(":memory:", flags, clock::vfs())?;
        sqlite.execute_batch("PRAGMA temp_store = MEMORY")?;
        sqlite.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        functions::install(&sqlite)?;
        let steps_left = Arc::new(AtomicI64::new(WORK_LIMIT));
        let budget = steps_left.clone();
        sqlite
            .progress_handler(STEPS_PER_CHECK, Some(move || budget.fetch_sub(STEPS_PER_CHECK.into(), Relaxed) <= 0))?;

        let now = pack.manifest.now.as_deref().unwrap_or(DEFAULT_NOW);
        let Some(now_in_julian_millis) = julian_millis(&sqlite, now)? else {
            let message = format!("`now` is `{now}`, which is not a time. Write it as \"2026-03-02 10:00:00\".");
            bail!(pack.manifest.place.at("now").problem(message));
        };
        clock::set(now_in_julian_millis);
        Ok(Self {
            sqlite,
            write_log: WriteLog::default(),
            memo: Memo::default(),
            steps_left,
            inspected: Arc::default(),
            now: RefCell::new(now.to_owned()),
            now_in_julian_millis: Cell::new(now_in_julian_millis),
        })
    }

    /// A connection to a copy of `base`, which is the bytes of a SQLite file.
    pub fn open(base: &[u8], schema: &Schema, pack: &Pack) -> Result<Self> {
        let mut connection = Self::empty(pack)?;
        let sqlite = &mut connection.sqlite;
        sqlite.deserialize_read_exact(MAIN_DB, base, base.len(), false).context("cannot copy the database")?;
        sqlite.execute_batch(CONVERSATION_TABLES)?;
        sqlite.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 1)?;
        // Recursive triggers see the rows that REPLACE removes. A pack with triggers of its own has `replaced_rows`.
        let recursive = schema.triggers.is_empty();
        sqlite.execute_batch(&format!("PRAGMA foreign_keys = ON; PRAGMA recursive_triggers = {recursive}"))?;

        let rules: usize = pack.policies.iter().map(|policy| policy.rules.len()).sum();
        let capacity = CACHED_STATEMENTS + rules + pack.tools.len() * CACHED_STATEMENTS_PER_TOOL;
        sqlite.set_prepared_statement_cache_capacity(capacity);

        connection.write_log.attach(sqlite, schema)?;
        let inspected = connection.inspected.clone();
        sqlite.authorizer(Some(move |context: AuthContext| match locked(&inspected).as_mut() {
            Some(access) => access.authorize(context),
            None => Authorization::Allow,
        }))?;
        Ok(connection)
    }

    /// Call this before each statement. It also sets the clock, which belongs to the thread and not the connection.
    pub fn reset_budget(&self) {
        clock::set(self.now_in_julian_millis.get());
        self.set_budget(WORK_LIMIT);
    }

    /// The clock's time, as milliseconds since the Julian epoch.
    pub fn time(&self) -> i64 {
        self.now_in_julian_millis.get()
    }

    /// The clock's time, in UTC.
    pub fn now(&self) -> Result<DateTime> {
        let text: String = self.sqlite.query_row("SELECT datetime(?)", [&*self.now.borrow()], |row| row.get(0))?;
        Ok(text.parse()?)
    }

    /// Runs `work` with the clock at another time.
    pub fn at_time<T>(&self, time: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let millis = julian_millis(&self.sqlite, time)?.with_context(|| format!("`{time}` is not a time"))?;
        let usual_millis = self.now_in_julian_millis.replace(millis);
        let usual_text = self.now.replace(time.to_owned());
        let outcome = work();
        self.now_in_julian_millis.set(usual_millis);
        self.now.replace(usual_text);
        outcome
    }

    /// Lets the statements that follow take this many steps in all.
    pub fn set_budget(&self, steps: i64) {
        self.steps_left.store(steps, Relaxed);
    }

    /// Compiles SQL that redtape did not write, and refuses all but queries and changes to rows.
    pub fn inspect(&self, sql: &str) -> rusqlite::Result<(Statement<'_>, TableAccess)> {
        *locked(&self.inspected) = Some(TableAccess::default());
        let statement = self.sqlite.prepare(sql);
        let access = locked(&self.inspected).take().unwrap_or_default();
        // The authorizer is not asked about VACUUM until it runs.
        if sql.get(.."vacuum".len()).is_some_and(|start| start.eq_ignore_ascii_case("vacuum")) {
            let denied = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_AUTH);
            return Err(rusqlite::Error::SqliteFailure(denied, Some("not authorized".to_owned())));
        }
        Ok((statement?, access))
    }

    /// Inspects a statement that redtape did not write, and runs it.
    pub fn run_untrusted(&self, sql: &str) -> Result<(), SqlError> {
        let (mut statement, _) = self.inspect(sql)?;
        self.reset_budget();
        let mut rows = statement.raw_query();
        while rows.next()?.is_some() {}
        Ok(())
    }

    /// Runs one of redtape's own statements, which has no parameters and gives no rows.
    pub fn run(&self, sql: &str) -> Result<()> {
        self.reset_budget();
        self.sqlite.prepare_cached(sql)?.raw_execute().map_err(|error| anyhow!("{sql}: {error}"))?;
        Ok(())
    }

    /// Runs a statement, and shows `visit` each row until it breaks.
    pub fn for_each_row(
        &self,
        sql: &str,
        bound: Parameters,
        mut visit: impl FnMut(ResultRow) -> ControlFlow<()>,
    ) -> Result<(), SqlError> {
        let mut statement = self.sqlite.prepare_cached(sql)?;
        for index in 1..=statement.parameter_count() {
            let name = statement.parameter_name(index).unwrap_or_default();
            if name == "@now" {
                statement.raw_bind_parameter(index, self.now.borrow().as_str())?;
            } else {
                let value = bound.value_of(name).unwrap_or(&Value::Null);
                statement.raw_bind_parameter(index, to_sql(value))?;
            }
        }
        self.reset_budget();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            if visit(ResultRow(row)).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// The first `limit` rows of a statement.
    pub fn query(&self, sql: &str, bound: Parameters, limit: usize) -> Result<Vec<Row>, SqlError> {
        let mut rows = Vec::new();
        self.for_each_row(sql, bound, |result| {
            rows.push(result.row());
            if rows.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(rows)
    }

    pub fn is_in_transaction(&self) -> bool {
        !self.sqlite.is_autocommit()
    }

    /// Returns to the base database.
    pub fn roll_back(&self) -> Result<()> {
        if self.is_in_transaction() { self.run("ROLLBACK") } else { Ok(()) }
    }

    /// Whether a deferred foreign key is unmet. Only a commit would report it, and nothing here is ever committed.
    pub fn has_unmet_foreign_key(&self) -> bool {
        let mut unmet = 0;
        let mut high_water_mark = 0;
        // SAFETY: the handle is open for as long as `self.sqlite` is, and the call only writes the two integers.
        unsafe {
            let status = rusqlite::ffi::SQLITE_DBSTATUS_DEFERRED_FKS;
            rusqlite::ffi::sqlite3_db_status(self.sqlite.handle(), status, &raw mut unmet, &raw mut high_water_mark, 0);
        }
        unmet != 0
    }
}

/// A time as milliseconds since the Julian epoch, or None if it is not a date.
fn julian_millis(sqlite: &Connection, time: &str) -> Result<Option<i64>> {
    let millis: Option<i64> =
        sqlite.query_row("SELECT CAST(round(julianday(?) * 864e5) AS INT)", [time], |row| row.get(0))?;
    // SQLite also reads a bare number, a time of day and the word `now`.
    Ok(millis.filter(|_| time.contains('-')))
}
