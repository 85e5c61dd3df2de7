//! Fills the database that every copy is made from: the real schema, and the world's rows.

use std::ops::ControlFlow;

use anyhow::{Result, anyhow, bail};
use sqlx::PgConnection;

use super::server::message;
use super::tables::{ServerTable, read_tables};
use super::write::{column_list, execute, triggers_off, triggers_on};
use crate::data::postgres::SchemaStatement;
use crate::data::quote;
use crate::text::truncate;
use crate::world::{Parameters, World};

const MAX_LINE_CHARS: usize = 100;
const REFRESH_VIEWS: &str = "SELECT format('REFRESH MATERIALIZED VIEW %s', oid::regclass) FROM pg_class \
                             WHERE relkind = 'm' ORDER BY oid";

/// `search_path` holds the schemas that the world was read from, if the user named them.
pub async fn fill_template(
    server: &mut PgConnection,
    schema: &[SchemaStatement],
    search_path: Option<&str>,
    world: &World,
) -> Result<Vec<ServerTable>> {
    execute(server, "BEGIN").await?;
    for statement in schema {
        define(server, statement).await?;
    }
    // A dump empties the search path.
    execute(server, "RESET ALL").await?;
    if let Some(schemas) = search_path {
        sqlx::query("SELECT set_config('search_path', $1, true)").bind(schemas).execute(&mut *server).await?;
    }
    execute(server, include_str!("loosen.sql")).await?;
    let tables = read_tables(server, &world.schema).await?;
    load_rows(server, &tables, world).await?;
    for refresh in sqlx::query_scalar::<_, String>(REFRESH_VIEWS).fetch_all(&mut *server).await? {
        execute(server, refresh).await?;
    }
    let names: Vec<_> = tables.iter().map(|table| table.sql_name.as_str()).collect();
    sqlx::query("SELECT set_config('redtape.tables', $1::text[]::text, true)")
        .bind(names)
        .execute(&mut *server)
        .await?;
    execute(server, include_str!("watch.sql")).await?;
    execute(server, "COMMIT; ANALYZE").await?;
    Ok(tables)
}

async fn define(server: &mut PgConnection, statement: &SchemaStatement) -> Result<()> {
    if statement.is_optional {
        execute(server, "SAVEPOINT optional").await?;
    }
    match execute(server, statement.sql.as_str()).await {
        Ok(_) => {}
        Err(_) if statement.is_optional => _ = execute(server, "ROLLBACK TO optional").await?,
        Err(error) => bail!(
            "line {} of the schema is refused: {}\n    {}\nUse a server of the same version, with the same extensions",
            statement.line,
            message(&error),
            truncate(statement.sql.lines().next().unwrap_or_default(), MAX_LINE_CHARS)
        ),
    }
    Ok(())
}

async fn load_rows(server: &mut PgConnection, tables: &[ServerTable], world: &World) -> Result<()> {
    let all: Vec<_> = tables.iter().collect();
    let names: Vec<_> = tables.iter().map(|table| table.sql_name.as_str()).collect();
    // A script may have added rows in passing.
    execute(server, format!("{}; TRUNCATE {}", triggers_off(&all), names.join(", "))).await?;
    for table in tables {
        let copied = copy_rows(server, table, world).await;
        copied.map_err(|error| anyhow!("the rows of {} are refused: {}", table.sql_name, message(&error)))?;
    }
    execute(server, triggers_on(&all)).await?;
    Ok(())
}

async fn copy_rows(server: &mut PgConnection, table: &ServerTable, world: &World) -> Result<()> {
    let Some(index) = table.world_table else { return Ok(()) };
    let ours = &world.schema.tables[index];
    let select = format!("SELECT {} FROM main.{}", ours.stored_names().join(", "), quote(&ours.name));
    let mut csv = String::new();
    world.with(&[], |db| {
        db.for_each_row(&select, Parameters::default(), |row| {
            // In this format, only an empty field with no quotes is a null.
            let cells = table.cells_of(ours, &row.cells());
            let fields: Vec<_> = cells.iter().map(|cell| cell.as_deref().map(quote).unwrap_or_default()).collect();
            csv += &(fields.join(",") + "\n");
            // A table may be larger than one statement is allowed to read.
            db.connection.reset_budget();
            ControlFlow::Continue(())
        })
    })?;
    let statement = format!("COPY {} ({}) FROM STDIN (FORMAT csv)", table.sql_name, column_list(table));
    let mut copy = server.copy_in_raw(&statement).await?;
    for part in csv.as_bytes().chunks(1 << 20) {
        copy.send(part).await?;
    }
    copy.finish().await?;
    Ok(())
}
