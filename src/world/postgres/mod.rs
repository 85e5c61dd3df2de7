//! The sandbox that gives each trial a database on a PostgreSQL server.
//!
//! A template is filled once, with the real schema and the world's rows. Each trial gets a copy of it, with the event's
//! rows written in. Triggers log what the trial writes, which gives both its changes and the way to undo them, so a
//! copy is made only when none is idle.

mod read_back;
mod server;
mod tables;
mod template;
mod write;

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail, ensure};
use sqlx::{Connection, PgConnection};

use super::loaded_pack::World;
use super::sandbox::{DatabaseCopy, Sandbox};
use crate::background;
use crate::data::postgres::{ServerUrl, is_postgres, schema_statements};
use crate::data::{is_server_url, text_literal};
use crate::lock::locked;
use crate::pack::DatabaseSource;
use crate::setting::Setting;
use crate::types::{Patch, RowWrite};
use read_back::{net_writes, to_patch};
use server::{Server, message};
use tables::{ServerTable, ServerWrite, to_server_writes};
use write::{execute, write_rows};

/// Changes when a table or a column is added, or a table is dropped, which the log cannot undo.
const SHAPE: &str = "SELECT coalesce(sum(oid::bigint + relnatts), 0)::bigint FROM pg_class \
                     WHERE relkind IN ('r', 'p', 'v', 'm') AND relpersistence <> 't'";
/// One is redtape's. The rest are for the agent, whose tools would fail through no fault of its own without them.
const CONNECTIONS_PER_COPY: usize = 4;
const BEGIN: &str = "BEGIN; SET LOCAL synchronous_commit = off";

/// Dropping it, and all its copies, drops the databases.
pub struct PostgresSandbox {
    /// The copy on which an event's rows are tried out, and rolled back.
    scratch: Mutex<Option<PgConnection>>,
    pool: Arc<CopyPool>,
    max_copies: usize,
}

struct CopyPool {
    world: World,
    server: Server,
    template: String,
    tables: Vec<ServerTable>,
    /// What `SHAPE` gives for the template.
    shape: i64,
    idle: Mutex<Vec<UsedCopy>>,
}

/// A database as a trial has left it.
#[derive(Default)]
struct UsedCopy {
    name: String,
    /// What redtape wrote to it, which is not in its log.
    setup: Vec<ServerWrite>,
}

struct PostgresCopy {
    connection: Mutex<PgConnection>,
    copy: UsedCopy,
    start: Patch,
    pool: Arc<CopyPool>,
}

impl PostgresSandbox {
    pub fn new(world: &World, url: &str) -> Result<Self> {
        ensure!(is_server_url(Path::new(url)), "it must be a postgresql:// URL");
        let source = match &world.pack.database {
            Some(DatabaseSource::Path(source)) if is_postgres(source) => source,
            _ => bail!(
                "the pack's database must be a postgresql:// URL or a PostgreSQL dump. Give {}",
                Setting::Database
            ),
        };
        let schema = schema_statements(source)?;
        let search_path = if is_server_url(source) { ServerUrl::parse(source)?.schemas } else { None };
        let server = background::wait(Server::connect(ServerUrl::parse(Path::new(url))?))?;
        let max_copies = (background::wait(server.free_connections())? / CONNECTIONS_PER_COPY).max(1);
        let mut pool = CopyPool {
            world: world.clone(),
            server,
            template: String::new(),
            tables: Vec::new(),
            shape: 0,
            idle: Mutex::default(),
        };
        let filled = background::wait(async {
            pool.template = pool.server.create(None).await?;
            let mut connection = pool.server.open(&pool.template).await?;
            pool.tables = template::fill_template(&mut connection, &schema, search_path.as_deref(), world).await?;
            pool.shape = sqlx::query_scalar(SHAPE).fetch_one(&mut connection).await?;
            Ok(connection.close().await?)
        });
        filled.map_err(|error| anyhow!(message(&error)))?;
        Ok(Self { pool: Arc::new(pool), scratch: Mutex::default(), max_copies })
    }
}

impl Sandbox for PostgresSandbox {
    fn create_copy(&self, state: &[RowWrite]) -> Result<Arc<dyn DatabaseCopy>> {
        let pool = &self.pool;
        let setup = to_server_writes(&pool.tables, &pool.world.schema, state);
        let (name, mut connection) = background::wait(pool.take_clean_copy())?;
        if let Err(error) = background::wait(pool.set_up(&mut connection, &setup)) {
            locked(&pool.idle).push(UsedCopy { name, setup: Vec::new() });
            bail!("the sandbox refuses the case's rows: {}", message(&error));
        }
        let copy = UsedCopy { name, setup };
        Ok(Arc::new(PostgresCopy {
            pool: pool.clone(),
            copy,
            start: state.to_vec(),
            connection: Mutex::new(connection),
        }))
    }

    fn accepts(&self, state: &[RowWrite]) -> Result<bool> {
        if state.is_empty() {
            return Ok(true);
        }
        let pool = &self.pool;
        let writes = to_server_writes(&pool.tables, &pool.world.schema, state);
        let scratch = &mut *locked(&self.scratch);
        background::wait(async {
            let connection = match scratch {
                Some(connection) => connection,
                empty => empty.insert(pool.take_clean_copy().await?.1),
            };
            execute(connection, BEGIN).await?;
            let written = write_rows(connection, &pool.tables, &writes).await;
            execute(connection, "ROLLBACK").await.context("the sandbox has gone")?;
            if let Err(error) = &written {
                tracing::debug!("the sandbox refuses some made rows: {}", message(error));
            }
            Ok(written.is_ok())
        })
    }

    fn max_copies(&self) -> Option<usize> {
        Some(self.max_copies)
    }
}

impl CopyPool {
    /// The name of a database that holds what the template does, and a connection to it.
    async fn take_clean_copy(&self) -> Result<(String, PgConnection)> {
        let idle = locked(&self.idle).pop();
        if let Some(mut used) = idle {
            match self.clean(&mut used).await {
                Ok(connection) => return Ok((used.name, connection)),
                Err(error) => {
                    tracing::info!("a copy is dropped, since it cannot be reused: {}", message(&error));
                    self.server.drop_database(&used.name).await?;
                }
            }
        }
        let name = self.server.create(Some(&self.template)).await?;
        self.server.set_defaults(&name, &self.schemas()).await?;
        let connection = self.server.open(&name).await?;
        Ok((name, connection))
    }

    fn schemas(&self) -> Vec<&str> {
        let mut schemas = Vec::new();
        let of_world = self.tables.iter().filter(|table| table.world_table.is_some());
        for schema in of_world.map(|table| table.schema.as_str()).chain(["public"]) {
            if !schemas.contains(&schema) {
                schemas.push(schema);
            }
        }
        schemas
    }

    /// Undoes what a trial wrote, and then what was written for it.
    async fn clean(&self, used: &mut UsedCopy) -> Result<PgConnection> {
        used.name = self.server.reclaim(&used.name).await?;
        let mut connection = self.server.open(&used.name).await?;
        execute(&mut connection, BEGIN).await?;
        let shape: i64 = sqlx::query_scalar(SHAPE).fetch_one(&mut connection).await?;
        ensure!(shape == self.shape, "its tables were changed");

        let written = net_writes(&mut connection, &self.tables).await?;
        let mut undo: Vec<_> = written.iter().rev().map(ServerWrite::reversed).collect();
        // Rows are pointed back at their old parents before any parent goes, so that no delete cascades to them.
        undo.sort_by_key(|write| (write.old.is_none(), write.new.is_none()));
        undo.extend(used.setup.iter().rev().map(ServerWrite::reversed));
        write_rows(&mut connection, &self.tables, &undo).await?;
        execute(&mut connection, "DELETE FROM redtape.written; COMMIT").await?;
        Ok(connection)
    }

    async fn set_up(&self, connection: &mut PgConnection, writes: &[ServerWrite]) -> Result<()> {
        execute(connection, BEGIN).await?;
        write_rows(connection, &self.tables, writes).await?;
        let inserts = writes.iter().filter(|write| write.old.is_none());
        let grown =
            inserts.map(|write| text_literal(&self.tables[write.table].sql_name)).collect::<Vec<_>>().join(", ");
        execute(connection, format!("SELECT redtape.restart_sequences(ARRAY[{grown}]::regclass[]); COMMIT")).await?;
        Ok(())
    }
}

impl Drop for CopyPool {
    fn drop(&mut self) {
        if let Err(error) = background::wait(self.server.drop_databases()) {
            tracing::warn!("the next run will have to drop this one's databases: {}", message(&error));
        }
    }
}

impl DatabaseCopy for PostgresCopy {
    fn address(&self) -> String {
        self.pool.server.url.of_database(&self.copy.name)
    }

    fn read_state(&self) -> Result<Patch> {
        let CopyPool { world, tables, .. } = &*self.pool;
        let writes = background::wait(net_writes(&mut locked(&self.connection), tables))
            .map_err(|error| anyhow!("cannot read its database: {}", message(&error)))?;
        let mut state = self.start.clone();
        if !writes.is_empty() {
            state.extend(world.with(&self.start, |db| to_patch(db, tables, &writes))?);
        }
        Ok(state)
    }
}

impl Drop for PostgresCopy {
    fn drop(&mut self) {
        locked(&self.pool.idle).push(std::mem::take(&mut self.copy));
    }
}
