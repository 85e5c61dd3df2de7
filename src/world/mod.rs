//! A pack's database, tools and rules, on SQLite.
//!
//! A trial owns no database, only a `Patch`. To act, it borrows one of a few connections, which applies the patch
//! inside a savepoint and rolls it back afterwards. It knows nothing of models, users or verdicts.

mod changes;
mod choice;
mod clock;
mod compile;
mod compiled;
mod connection;
mod db;
mod file;
mod functions;
mod load;
mod patch;
mod rules;
mod sandbox;
mod schema;
pub mod sql;
mod sqlite_sandbox;
#[cfg(test)]
mod tests;
mod tools;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use anyhow::{Context, Result};

use crate::lock::locked;
use crate::pack::{Pack, Problems};
use crate::text::fingerprint;
use crate::types::{Patch, Row, RowWrite};

pub use changes::{Changes, Mismatch};
pub use choice::PackChoice;
pub use compiled::{CompiledRule, Moment, Query};
use connection::Link;
pub use connection::{DEFAULT_NOW, stop_counting_memory};
pub use db::{Bound, Db};
pub use functions::install as install_functions;
pub use rules::{Finding, Ruling, Scene, Unjudged};
pub use sandbox::{DatabaseCopy, Sandbox, ToolRunner};
pub use schema::{Column, Reference, Schema, Table};
pub use sqlite_sandbox::PackTools;
pub use tools::ToolResult;

/// The one place that decides which kind of database the trials of a run are given.
pub fn choose_sandbox(world: &World) -> Arc<dyn Sandbox> {
    Arc::new(sqlite_sandbox::SqliteSandbox { world: world.clone() })
}

/// Cheap to clone.
#[derive(Clone)]
pub struct World(Arc<Shared>);

pub struct Shared {
    pub pack: Pack,
    pub schema: Schema,
    /// What loading had to say, such as what a dump lost.
    pub notes: Vec<String>,
    /// The rows of `users`.
    pub users: Vec<Row>,
    compiled: compiled::Compiled,
    base: Arc<Vec<u8>>,
    pool: Mutex<Pool>,
    returned: Condvar,
    /// What `command` tools did in rehearsals, by state and call.
    rehearsed: Mutex<HashMap<String, (ToolResult, Patch)>>,
}

impl std::ops::Deref for World {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

struct Pool {
    idle: Vec<Link>,
    /// How many more connections may be opened.
    spare: usize,
}

impl World {
    /// Loads the database and compiles all SQL. A faulty pack gives `Problems`, with every fault.
    pub fn new(pack: Pack) -> Result<Self> {
        let (base, schema, notes) = load::load(&pack).map_err(|error| match pack.problems.clone().into_result() {
            Ok(()) => error,
            Err(problems) => anyhow::anyhow!("{error:#}\nand {problems}"),
        })?;
        Self::build(pack, Arc::new(base), schema, notes)
    }

    /// The same database under other tools, requests or policies.
    pub fn with_pack(&self, pack: Pack) -> Result<Self> {
        Self::build(pack, self.base.clone(), self.schema.clone(), self.notes.clone())
    }

    fn build(mut pack: Pack, base: Arc<Vec<u8>>, mut schema: Schema, notes: Vec<String>) -> Result<Self> {
        let mut problems = std::mem::take(&mut pack.problems);
        pack.validate(&mut problems);
        schema.mark(&pack.manifest, &mut problems);
        let link = Link::open(&base, &schema, &pack)?;
        let compiled = compile::compile(&pack, &schema, &link, &mut problems);
        let users = compiled.read_users(&pack, &link, &mut problems);
        Problems::into_result(problems)?;

        let cores = std::thread::available_parallelism().map_or(2, usize::from).min(8);
        // A `command` tool holds its connection while the program runs. The drawing of events holds one too.
        let size = if pack.tools.iter().any(|tool| !tool.command.is_empty()) { cores * 4 } else { cores + 1 };
        let pool = Mutex::new(Pool { idle: vec![link], spare: size - 1 });
        let (returned, rehearsed) = Default::default();
        Ok(Self(Arc::new(Shared { pack, schema, notes, users, compiled, base, pool, returned, rehearsed })))
    }

    /// Runs `work` on the base with `state` applied. Whatever it writes is undone afterwards: keep it with `Db::state`.
    /// Do not call this from inside `work`.
    pub fn with<T>(&self, state: &[RowWrite], work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let mut lease = Lease { world: self, link: None };
        lease.link = Some(self.borrow()?);
        let db = Db::enter(self, lease.link.as_ref().context("no connection")?, state)?;
        work(&db)
    }

    /// The state that a case's `setup` leads to.
    pub fn set_up(&self, setup: &[String]) -> Result<Patch> {
        if setup.is_empty() {
            return Ok(Patch::new());
        }
        self.with(&[], |db| {
            setup.iter().try_for_each(|sql| db.execute(sql).with_context(|| format!("the setup `{sql}` failed")))?;
            Ok(db.state())
        })
    }

    pub fn rules(&self) -> &[CompiledRule] {
        &self.compiled.rules
    }

    /// The pack's fingerprints, and the database's.
    pub fn fingerprints(&self) -> BTreeMap<String, String> {
        let mut parts = self.pack.fingerprints();
        // Past the header, which holds SQLite's version.
        parts.insert("database".to_owned(), fingerprint(self.base.get(100..).unwrap_or_default()));
        parts
    }

    fn borrow(&self) -> Result<Link> {
        let busy = |pool: &mut Pool| pool.idle.is_empty() && pool.spare == 0;
        let mut pool = self.returned.wait_while(locked(&self.pool), busy).unwrap_or_else(PoisonError::into_inner);
        if let Some(link) = pool.idle.pop() {
            return Ok(link);
        }
        pool.spare -= 1;
        drop(pool);
        Link::open(&self.base, &self.schema, &self.pack)
    }
}

/// Gives a connection back however the work ends.
struct Lease<'a> {
    world: &'a World,
    link: Option<Link>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        // One that cannot be wiped is never lent again.
        let wiped = self.link.take().filter(|link| link.wipe().is_ok());
        let mut pool = locked(&self.world.pool);
        match wiped {
            Some(link) => pool.idle.push(link),
            None => pool.spare += 1,
        }
        self.world.returned.notify_one();
    }
}
