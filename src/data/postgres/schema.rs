//! The statements that give an empty PostgreSQL database the schema of a server or of a dump, triggers and all.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::connect;
use super::url::{ServerUrl, is_server_url};
use crate::data::database::script_dialect;
use crate::data::scanner::Dialect;
use crate::data::scripts::{Scripts, joined};
use crate::data::split::statements;
use crate::text::one_line;
use crate::{background, keys};

/// What a statement may start with. Rows, grants, comments and transactions are left out.
const KEPT_VERBS: [&str; 6] = ["CREATE", "ALTER", "DROP", "SET", "SELECT", "DO"];
/// What is never created or changed: it lies outside the one database, leads out of it, or needs the source's roles.
const LEFT_OUT_OBJECTS: [&str; 14] = [
    "DATABASE",
    "ROLE",
    "USER",
    "GROUP",
    "OWNED",
    "SYSTEM",
    "TABLESPACE",
    "DEFAULT",
    "POLICY",
    "EVENT",
    "PUBLICATION",
    "SUBSCRIPTION",
    "SERVER",
    "FOREIGN",
];
/// `pg_dump --schema-only` does not say how far each sequence has got.
const SEQUENCE_POSITIONS: &str = "SELECT format('SELECT setval(%L, %s);', format('%I.%I', schemaname, sequencename), \
                                  last_value) FROM pg_sequences WHERE last_value IS NOT NULL";

pub struct SchemaStatement {
    /// Where it starts in the dump, from 1.
    pub line: usize,
    pub sql: String,
    /// It only sets an option, which an older server may not have.
    pub is_optional: bool,
}

/// Whether a database is a PostgreSQL server, or a script for one.
pub fn is_postgres(source: &Path) -> bool {
    is_server_url(source) || script_dialect(source) == Some(Dialect::Postgres)
}

pub fn schema_statements(source: &Path) -> Result<Vec<SchemaStatement>> {
    let script = if is_server_url(source) {
        dump_schema(&ServerUrl::parse(source)?)?
    } else {
        joined(&Scripts::read(source)?.files)
    };
    Ok(kept_statements(&script))
}

fn kept_statements(script: &str) -> Vec<SchemaStatement> {
    let mut kept = Vec::new();
    for statement in statements(script, Dialect::Postgres) {
        let opening = statement.opening();
        let mut words = opening.split(' ');
        let verb = words.next().unwrap_or_default();
        let object = words.next().unwrap_or_default();
        if KEPT_VERBS.contains(&verb) && !LEFT_OUT_OBJECTS.contains(&object) && !needs_a_role(verb, statement.sql) {
            let sql = statement.sql.to_owned();
            kept.push(SchemaStatement { line: statement.line, sql, is_optional: verb == "SET" });
        }
    }
    kept
}

fn needs_a_role(verb: &str, sql: &str) -> bool {
    let sql = one_line(sql).to_uppercase();
    match verb {
        "ALTER" => sql.contains(" OWNER TO ") || sql.ends_with(" ROW LEVEL SECURITY"),
        "SET" => sql.contains(" AUTHORIZATION "),
        _ => false,
    }
}

fn dump_schema(url: &ServerUrl) -> Result<String> {
    let mut command = Command::new("pg_dump");
    command.args(["--schema-only", "--no-password", "--no-tablespaces", "--lock-wait-timeout=30s", "--encoding=UTF8"]);
    command.arg(format!("--dbname={}", url.for_libpq())).stdin(Stdio::null());
    for variable in keys::variables() {
        command.env_remove(variable);
    }
    if let Some(password) = url.password() {
        command.env("PGPASSWORD", password);
    }
    let output = command.output().context(
        "cannot start pg_dump, which copies the schema. Install PostgreSQL's client programs, or name a dump as the \
         pack's database",
    )?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    let positions: Vec<String> = background::wait(async {
        Ok(sqlx::query_scalar(SEQUENCE_POSITIONS).fetch_all(&mut connect(&url.options).await?).await?)
    })?;
    Ok(String::from_utf8(output.stdout)? + &positions.join("\n"))
}

#[cfg(test)]
#[test]
fn nothing_that_reaches_outside_the_database_is_kept() {
    let script =
        "DROP DATABASE shop; CREATE DATABASE shop;\n\\connect shop\nCREATE ROLE app; ALTER SYSTEM SET fsync = off;
        CREATE SERVER prod FOREIGN DATA WRAPPER postgres_fdw; SET ROLE app; CREATE TABLE users (id int);
        ALTER TABLE users OWNER TO app; GRANT ALL ON users TO app; INSERT INTO users VALUES (1); COMMIT;
        CREATE FUNCTION f() RETURNS int AS $$ SELECT 1; $$ LANGUAGE sql;";
    let kept: Vec<_> = kept_statements(script).into_iter().map(|statement| statement.sql).collect();
    assert_eq!(
        kept,
        ["CREATE TABLE users (id int)", "CREATE FUNCTION f() RETURNS int AS $$ SELECT 1; $$ LANGUAGE sql"]
    );
}
