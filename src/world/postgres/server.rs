//! Creates, renames and drops databases on the sandbox's server, and only ones that redtape made.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};
use tokio::sync::Mutex;

use super::write::execute;
use crate::data::postgres::{ServerUrl, connect};
use crate::data::quote;

/// Marks a database as ours, together with its name and its owner. Unlike a comment, a limit on connections is set by
/// the statement that creates it, so no kill can come between the two.
const MARK: i32 = 7_338_273;
/// Our databases that belong to the run `$2`, or to one that has gone. A run names its connections after itself.
const DROPPABLE: &str = "
    SELECT datname::text FROM pg_database
    WHERE datname ~ '^redtape_[0-9a-f]{16}_[0-9]+$' AND datconnlimit = $1 AND pg_get_userbyid(datdba) = current_user
      AND (left(datname, 24) = $2
           OR left(datname, 24) NOT IN (SELECT coalesce(application_name, '') FROM pg_stat_activity))";
const DISCONNECT: &str =
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1 AND usename = current_user";
/// How many more connections this role may make. Other roles' sessions show only their database.
const FREE_CONNECTIONS: &str = "
    SELECT least(
        current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
            - (SELECT count(datid) FROM pg_stat_activity),
        (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = current_user)
            - (SELECT count(*) FROM pg_stat_activity WHERE usename = current_user))";
const DISCONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

pub struct Server {
    pub url: ServerUrl,
    options: PgConnectOptions,
    /// What the names of this run's databases start with.
    prefix: String,
    names_given: AtomicUsize,
    /// While it is open, no other run takes these databases for abandoned.
    control: Mutex<PgConnection>,
}

impl Server {
    /// Also drops what killed runs have left.
    pub async fn connect(url: ServerUrl) -> Result<Self> {
        let prefix = format!("redtape_{:016x}", rand::random::<u64>());
        let options = url.options.clone().application_name(&prefix);
        let control = Mutex::new(connect(&options).await?);
        let server = Self { url, options, prefix, names_given: AtomicUsize::new(0), control };
        server.drop_databases().await?;
        Ok(server)
    }

    pub async fn open(&self, database: &str) -> Result<PgConnection> {
        connect(&self.options.clone().database(database)).await
    }

    pub async fn free_connections(&self) -> Result<usize> {
        let free: i64 = sqlx::query_scalar(FREE_CONNECTIONS).fetch_one(&mut *self.control.lock().await).await?;
        Ok(usize::try_from(free).unwrap_or(0))
    }

    fn new_name(&self) -> String {
        format!("{}_{}", self.prefix, self.names_given.fetch_add(1, Ordering::Relaxed))
    }

    /// Returns the name of a new database: a copy of `template`, or else an empty one.
    pub async fn create(&self, template: Option<&str>) -> Result<String> {
        let name = self.new_name();
        let template = template.unwrap_or("template0");
        // Copying takes a while, so it gets a connection of its own.
        let mut server = connect(&self.options).await?;
        let created =
            execute(&mut server, format!("CREATE DATABASE {name} TEMPLATE {template} CONNECTION LIMIT {MARK}"));
        created
            .await
            .map_err(|error| anyhow!("cannot create a database: {}. The role needs CREATEDB", message(&error)))?;
        server.close().await?;
        Ok(name)
    }

    /// The agent's sessions then use UTC, as the rules do, and find the world's tables by their bare names.
    pub async fn set_defaults(&self, name: &str, schemas: &[&str]) -> Result<()> {
        let path = schemas.iter().map(|schema| quote(schema)).collect::<Vec<_>>().join(", ");
        let sql = format!("ALTER DATABASE {name} SET timezone = 'UTC'; ALTER DATABASE {name} SET search_path = {path}");
        execute(&mut *self.control.lock().await, sql).await?;
        Ok(())
    }

    /// Ends every session in a database, and gives it a new name, so that a late write finds nothing to write to.
    pub async fn reclaim(&self, name: &str) -> Result<String> {
        let started = Instant::now();
        // The rename would wait for the sessions too, but a tenth of a second at a time.
        while !sqlx::query(DISCONNECT).bind(name).fetch_all(&mut *self.control.lock().await).await?.is_empty() {
            ensure!(started.elapsed() < DISCONNECT_TIMEOUT, "a session in {name} will not end");
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let new_name = self.new_name();
        let rename = format!("SET LOCAL synchronous_commit = off; ALTER DATABASE {name} RENAME TO {new_name}");
        execute(&mut *self.control.lock().await, rename).await?;
        Ok(new_name)
    }

    pub async fn drop_database(&self, name: &str) -> Result<()> {
        execute(&mut *self.control.lock().await, format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)")).await?;
        Ok(())
    }

    /// Drops this run's databases, and those of runs that have gone.
    pub async fn drop_databases(&self) -> Result<()> {
        let query = sqlx::query_scalar(DROPPABLE).bind(MARK).bind(&self.prefix);
        let names: Vec<String> = query.fetch_all(&mut *self.control.lock().await).await?;
        for name in names {
            if let Err(error) = self.drop_database(&name).await {
                tracing::warn!("cannot drop {name}: {}", message(&error));
            }
        }
        Ok(())
    }
}

/// An error in the server's own words, if it is the server's.
pub fn message(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(sqlx::Error::Database(refusal)) => refusal.message().to_owned(),
        _ => format!("{error:#}"),
    }
}
