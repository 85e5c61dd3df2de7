//! A `postgresql://` URL, which may stand wherever the path of a database does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

/// The parameters that are redtape's own, and that other clients would refuse.
const OWN_PARAMETERS: [&str; 3] = ["schema", "users", "sample"];

pub struct ServerUrl {
    url: Url,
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
            url,
        })
    }

    pub fn password(&self) -> Option<String> {
        let in_query = self.url.query_pairs().find(|(key, _)| key == "password").map(|(_, value)| value.into_owned());
        let in_authority = self.url.password().map(|encoded| percent_decode_str(encoded).decode_utf8_lossy().into());
        in_query.or(in_authority)
    }

    /// The URL as libpq reads it, with no password.
    pub fn for_libpq(&self) -> String {
        let url = without_password(Path::new(without_parameters(&self.url, &OWN_PARAMETERS).as_str()));
        let url = url.to_string_lossy();
        format!("postgresql:{}", url.split_once(':').map_or("", |(_, rest)| rest))
    }

    /// The URL of another database on the same server, with the same scheme and password.
    pub fn of_database(&self, name: &str) -> String {
        let mut url = without_parameters(&without_parameters(&self.url, &OWN_PARAMETERS), &["dbname"]);
        url.set_path(&format!("/{name}"));
        url.into()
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
    without_parameters(&url, &["password"]).as_str().into()
}

fn without_parameters(url: &Url, names: &[&str]) -> Url {
    let mut pairs: Vec<_> = url.query().unwrap_or_default().split('&').collect();
    pairs.retain(|pair| {
        let name = percent_decode_str(pair.split('=').next().unwrap_or_default()).decode_utf8_lossy();
        !names.contains(&name.as_ref())
    });
    let mut url = url.clone();
    url.set_query(Some(pairs.join("&").as_str()).filter(|query| !query.is_empty()));
    url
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
            ("postgresql:///shop?password=hunter2&host=/run", "postgresql:///shop?host=/run"),
            ("postgresql://me:2/hunter@db/shop", "postgresql://…"),
            ("postgresql://me:2?hunter@db/shop", "postgresql://…"),
            ("postgresql://me:hunter#2@db/shop", "postgresql://…"),
            ("dumps/me:2@db.sql", "dumps/me:2@db.sql"),
        ] {
            assert_eq!(without_password(Path::new(given)), Path::new(shown));
        }
    }
}
