//! Reads a PostgreSQL server's schema and rows, in one read-only transaction.
//!
//! They are written out as a dump and loaded as one, so that a URL and `pg_dump`'s output give the same database.

mod catalogue;
mod sample;
mod schema;
mod url;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::TryStreamExt;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};

use catalogue::{Catalogue, ServerTable};
use sample::Sample;
pub use schema::{SchemaStatement, is_postgres, schema_statements};
pub use url::{ServerUrl, is_server_url, without_password};

use crate::background;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_DUMP_BYTES: usize = 1 << 30;
/// A table that another session has locked is waited for only so long.
const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; \
                     SET LOCAL lock_timeout = '30s'; SET LOCAL intervalstyle = 'postgres'";

/// A server's database, as text that `dump::load` reads.
pub struct ServerDump {
    pub script: String,
    pub notes: Vec<String>,
}

pub fn read_server(url: &Path) -> Result<ServerDump> {
    let url = ServerUrl::parse(url)?;
    background::wait(read(&url))
}

async fn read(url: &ServerUrl) -> Result<ServerDump> {
    let mut server = connect(&url.options).await?;
    sqlx::raw_sql(BEGIN).execute(&mut server).await?;
    if let Some(schemas) = &url.schemas {
        sqlx::query("SELECT set_config('search_path', $1, true)").bind(schemas).execute(&mut server).await?;
    }
    let catalogue = Catalogue::read(&mut server).await.context("cannot read its catalogue")?;
    let sample = Sample::take_if_large(&mut server, &catalogue, url).await?;

    let mut script = catalogue.definitions.join(";\n") + ";\n";
    for (index, table) in catalogue.tables.iter().enumerate() {
        let filter = sample.as_ref().map(|sample| sample.filter(index)).unwrap_or_default();
        let copied = copy_rows(&mut server, table, &filter, &mut script).await;
        copied.with_context(|| format!("cannot read the table {}", table.name))?;
    }
    server.close().await?;
    let notes = catalogue.notes.into_iter().chain(sample.map(|sample| sample.note)).collect();
    Ok(ServerDump { script, notes })
}

pub async fn connect(options: &PgConnectOptions) -> Result<PgConnection> {
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
    let cause = match connected {
        Ok(Ok(server)) => return Ok(server),
        Ok(Err(sqlx::Error::Database(refusal))) => refusal.message().to_owned(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("no answer in {CONNECT_TIMEOUT:?}"),
    };
    Err(anyhow!(
        "cannot connect: {cause}. Check the URL. A password is never stored, so give it in PGPASSWORD or ~/.pgpass; \
         name a private certificate authority in PGSSLROOTCERT"
    ))
}

/// Appends a `COPY` of the rows. They are sorted, so that the same rows always give the same database.
async fn copy_rows(server: &mut PgConnection, table: &ServerTable, filter: &str, script: &mut String) -> Result<()> {
    let ServerTable { name, source, columns, sort_key, .. } = table;
    let query = format!("COPY (SELECT {columns} FROM {source} t {filter} ORDER BY {sort_key}) TO STDOUT");
    let mut rows = server.copy_out_raw(&query).await?;
    *script += &format!("COPY {} ({columns}) FROM stdin;\n", super::quote(name));
    while let Some(row) = rows.try_next().await? {
        *script += std::str::from_utf8(&row)?;
        ensure!(script.len() <= MAX_DUMP_BYTES, "the rows pass the limit of 1 GiB. Add ?sample=50 to the URL");
    }
    *script += "\\.\n";
    Ok(())
}
