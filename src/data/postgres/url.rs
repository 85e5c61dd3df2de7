//! A `postgresql://` URL, which may stand wherever the path of a database does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reqwest::Url;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

pub struct ServerUrl {
    /// What the URL leaves out is taken from libpq's variables.
    pub options: PgConnectOptions,
    /// `?schema=`: the schemas to read, in place of the search path.
    pub schemas: Option<String>,
    /// `?users=`: the table that a sample starts from.
    pub users_table: Option<String>,
    /// `?sample=`: how many of its rows are taken.
    pub sample_size: Option<u32>,
}

impl ServerUrl {
    pub fn parse(text: &Path) -> Result<Self> {
        let url = parse(text).context("this is no valid URL. Percent-encode any @, /, ? or # in its password")?;
        let parameter =
            |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        let sample_size = parameter("sample").map(|size| size.parse()).transpose();
        Ok(Self {
            options: PgConnectOptions::from_url(&url)?.application_name("redtape").disable_statement_logging(),
            schemas: parameter("schema"),
            users_table: parameter("users"),
            sample_size: sample_size.context("`sample` must be a number of users")?,
        })
    }
}

/// It takes SQLAlchemy's `postgresql+psycopg://` too.
pub fn is_server_url(path: &Path) -> bool {
    let scheme = path.to_str().and_then(|text| text.split_once("://")).map_or("", |(scheme, _)| scheme);
    matches!(scheme.split('+').next(), Some("postgres" | "postgresql"))
}

/// A database's path or URL, as it may be shown and stored.
pub fn without_password(path: &Path) -> PathBuf {
    if !is_server_url(path) {
        return path.to_owned();
    }
    let Some(mut url) = parse(path) else { return "postgresql://…".into() };
    if url.password().is_none() && url.query_pairs().all(|(key, _)| key != "password") {
        return path.to_owned();
    }
    // This fails only for a URL with no host, which can hold no password there.
    _ = url.set_password(None);
    let kept: Vec<_> = url.query_pairs().into_owned().filter(|(key, _)| key != "password").collect();
    url.set_query(None);
    if !kept.is_empty() {
        url.query_pairs_mut().extend_pairs(kept);
    }
    url.as_str().into()
}

/// None also where part of a password may have been taken for the path or the query.
fn parse(text: &Path) -> Option<Url> {
    let url = Url::parse(text.to_str()?).ok()?;
    let has_stray_at = url.query_pairs().any(|(key, _)| key.contains('@')) || url.path().contains('@');
    (!has_stray_at && url.fragment().is_none()).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_password_is_kept() {
        for (given, shown) in [
            ("postgres://me:hunter2@db:5433/shop", "postgres://me@db:5433/shop"),
            ("postgresql+psycopg://me:hun@ter2@db/shop", "postgresql+psycopg://me@db/shop"),
            ("postgresql:///shop?password=hunter2&host=/run", "postgresql:///shop?host=%2Frun"),
            ("postgresql://me:2/hunter@db/shop", "postgresql://…"),
            ("postgresql://me:2?hunter@db/shop", "postgresql://…"),
            ("postgresql://me:hunter#2@db/shop", "postgresql://…"),
            ("dumps/me:2@db.sql", "dumps/me:2@db.sql"),
        ] {
            assert_eq!(without_password(Path::new(given)), Path::new(shown));
        }
    }
}
