//! HTTP as every server is spoken to: bounded replies, no redirect to another host, no key in what comes back.

use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use regex::Regex;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, Url, redirect};
use serde_json::Value;

use super::Trouble;
use super::trouble::Complaint;
use crate::text::pattern;
use crate::types::ModelError;

/// The most that is read of one reply.
pub const MAX_REPLY_BYTES: usize = 8 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// A shorter key is a placeholder such as `EMPTY`, and may well be a word of the reply.
const SHORTEST_SECRET: usize = 8;

/// Refuses text that holds a URL with a password or a key in it, without repeating it.
pub fn refuse_credentials(text: &str) -> Result<()> {
    let Some((_, address)) = text.split_once("://") else { return Ok(()) };
    let has_login = address.split(['/', '?']).next().is_some_and(|host| host.contains('@'));
    let query = address.split_once('?').map_or("", |(_, query)| query);
    // A placeholder is filled in later, and never stored.
    let holds_key = |(name, value): (&str, &str)| names_a_secret(name) && !value.contains('{');
    if has_login || query.split('&').filter_map(|pair| pair.split_once('=')).any(holds_key) {
        bail!(
            "the URL holds a password or a key, and settings are stored with each run. Take it out, and put it in \
             the environment: `key_env` or REDTAPE_AGENT_KEY (likewise USER, CRITIC, AUTHOR) sends a bearer token"
        );
    }
    Ok(())
}

/// Whether a header, a field or a URL's parameter of this name is likely to hold a credential.
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["key", "token", "secret", "password", "authorization", "cookie", "signature"].iter().any(|end| name.ends_with(end))
        || ["sig", "code", "auth"].contains(&name.as_str())
}

pub fn parse_url(text: &str) -> Result<Url> {
    refuse_credentials(text)?;
    web_url(text)
}

pub fn web_url(text: &str) -> Result<Url> {
    let url =
        Url::parse(text.trim()).context("the URL cannot be read. It should look like http://localhost:8000/v1")?;
    if !matches!(url.scheme(), "http" | "https") {
        bail!("the URL must start with http:// or https://");
    }
    Ok(url)
}

/// The credential in an environment variable, if it is set.
pub fn secret(variable: &str) -> Result<Option<String>> {
    let value = std::env::var(variable).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    if value.as_ref().is_some_and(|value| !value.is_ascii() || HeaderValue::from_str(value).is_err()) {
        bail!("{variable} holds a line break or another character that no key has. Set it again");
    }
    Ok(value)
}

/// One server, with the credentials that are for it alone.
#[derive(Clone)]
pub struct Peer {
    pub headers: HeaderMap,
    pub secrets: Vec<String>,
    /// How to give this server another key.
    pub key_mend: String,
}

impl Peer {
    pub fn post(&self, url: &Url, json: impl Into<reqwest::Body>) -> Result<RequestBuilder, Trouble> {
        let request =
            client(url)?.post(url.clone()).header("content-type", HeaderValue::from_static("application/json"));
        Ok(request.headers(self.headers.clone()).body(json))
    }

    pub fn get(&self, url: &Url) -> Result<RequestBuilder, Trouble> {
        Ok(client(url)?.get(url.clone()).headers(self.headers.clone()))
    }

    /// The whole body: JSON, or else a string.
    pub async fn read(&self, mut response: Response) -> Result<Value, Trouble> {
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if bytes.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(too_large());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(self.decode(&String::from_utf8_lossy(&bytes)))
    }

    pub fn decode(&self, text: &str) -> Value {
        decode(text, &self.secrets)
    }

    /// The response, if its status is a success.
    pub async fn accept(&self, response: Response) -> Result<Response, Trouble> {
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, after) = (response.status().as_u16(), retry_after(response.headers()));
        Err(Complaint::new(status, &self.read(response).await?).sort(after, &self.key_mend))
    }
}

/// `text` as JSON, or else as a string, without any credential that the server repeated.
pub fn decode(text: &str, secrets: &[String]) -> Value {
    let text = text.trim_start_matches('\u{feff}');
    let parsed = serde_json::from_str(text).or_else(|_| serde_json::from_str(&without_lone_surrogates(text)));
    let mut value = parsed.unwrap_or_else(|_| Value::from(text));
    scrub(&mut value, secrets);
    value
}

/// A server that cuts text between tokens can leave half an emoji, which strict JSON refuses.
fn without_lone_surrogates(json: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}";
        pattern(&format!(r"(\\\\|{pair})|\\u[dD][89a-fA-F][0-9a-fA-F]{{2}}"))
    });
    ESCAPE.replace_all(json, "$1").into_owned()
}

pub fn scrub_text(text: &mut String, secrets: &[String]) {
    for secret in secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET) {
        if text.contains(secret) {
            *text = text.replace(secret, "[key]");
        }
    }
}

fn scrub(value: &mut Value, secrets: &[String]) {
    match value {
        _ if secrets.is_empty() => {}
        Value::String(text) => scrub_text(text, secrets),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| scrub(field, secrets)),
        _ => {}
    }
}

pub async fn send(request: RequestBuilder) -> Result<Response, Trouble> {
    request.send().await.map_err(broken)
}

pub fn too_large() -> Trouble {
    ModelError::Unavailable(format!("the reply is larger than the limit of {} MiB", MAX_REPLY_BYTES >> 20)).into()
}

pub fn broken(error: reqwest::Error) -> Trouble {
    let unreachable = error.is_connect();
    let cause = anyhow::Error::from(error.without_url()).root_cause().to_string();
    if cause.contains("Too many open files") {
        Trouble::Unreachable("the limit on open files is reached. Lower --jobs, or raise `ulimit -n`".into())
    } else if unreachable {
        Trouble::Unreachable(format!("cannot connect: {cause}. Check the URL, and that the server is running"))
    } else {
        Trouble::passing(format!("the connection broke: {cause}"))
    }
}

/// How long the server asks us to wait.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let time = |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    let date = || httpdate::parse_http_date(text("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    let millis = time("retry-after-ms", 1e-3).or_else(|| time("x-ms-retry-after-ms", 1e-3));
    millis.max(time("retry-after", 1.0).or_else(date))
}

/// Clients are made on first use, since loading the system's certificates is slow and plain HTTP needs none.
fn client(url: &Url) -> Result<&'static Client, Trouble> {
    static CLIENTS: [OnceLock<Result<Client, String>>; 4] = [const { OnceLock::new() }; 4];
    let is_secure = url.scheme() == "https";
    let is_here = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let client = CLIENTS[usize::from(is_secure) * 2 + usize::from(is_here)].get_or_init(|| {
        // An error only means that it is installed already.
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let same_server = redirect::Policy::custom(|hop| {
            let stays = hop.previous().iter().all(|earlier| earlier.origin() == hop.url().origin());
            if stays && hop.previous().len() < 5 { hop.follow() } else { hop.stop() }
        });
        let builder = Client::builder()
            .user_agent(concat!("redtape/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(same_server);
        let builder = if is_secure { builder } else { builder.tls_certs_only([]) };
        let builder = if is_here { builder.no_proxy() } else { builder };
        builder.build().map_err(|error| format!("cannot set up HTTP: {:#}", anyhow::Error::from(error)))
    });
    client.as_ref().map_err(|cause| ModelError::Fatal(cause.clone()).into())
}
