//! Downloads a file from the Hugging Face hub, or a mirror of it, into the cache.
//!
//! The hub's own crate is not used, because it brings a second HTTP stack that is slow to compile.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use reqwest::header::{LOCATION, RANGE};
use reqwest::{Client, Method, Response, StatusCode, Url, redirect};

use super::hub_cache::{RepoCache, variable};
use super::progress::{ProgressBar, megabytes};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// A download that gains nothing for this long has failed.
const STALL_LIMIT: Duration = Duration::from_secs(120);
const MAX_TRIES: usize = 3;
const MAX_REDIRECTS: usize = 10;
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The hub, or a mirror of it.
pub struct Hub {
    client: Client,
    endpoint: Url,
    token: Option<String>,
}

/// Which version of a file the hub has. Some mirrors do not say.
#[derive(Default)]
struct FileVersion {
    commit: Option<String>,
    etag: Option<String>,
}

impl Hub {
    pub fn from_env(cache: &RepoCache) -> Result<Self> {
        if variable("HF_HUB_OFFLINE").is_some_and(|value| !matches!(value.to_lowercase().as_str(), "0" | "false")) {
            bail!("HF_HUB_OFFLINE is set");
        }
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.to_owned());
        Self::new(&endpoint, variable("HF_TOKEN").or_else(|| cache.saved_token()))
    }

    fn new(endpoint: &str, token: Option<String>) -> Result<Self> {
        let endpoint = Url::parse(&format!("{}/", endpoint.trim_end_matches('/')))?;
        crate::tls::install_provider();
        // Redirects are followed by hand, to read their headers and to keep the token from other servers.
        let client = Client::builder()
            .user_agent(concat!("redtape/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .build()?;
        Ok(Self { client, endpoint, token })
    }

    /// Downloads the file `name` of the cache's repository, going on from where any earlier download stopped.
    pub async fn download(&self, cache: &RepoCache, name: &str) -> Result<PathBuf> {
        let url = self.endpoint.join(&format!("{}/resolve/main/{name}", cache.repo))?;
        let version = self.version_of(&url).await?;
        let blob_name = version.etag.as_deref().unwrap_or(name);
        std::fs::create_dir_all(cache.blobs())?;
        let _lock = wait_for_lock(&cache.blobs().join(format!("{blob_name}.lock")), &cache.repo).await?;
        if let Some(path) = cache.find(name) {
            return Ok(path);
        }

        let partial = cache.blobs().join(format!("{blob_name}.part"));
        let file = File::options().create(true).append(true).open(&partial)?;
        if version.etag.is_none() {
            // What is there may be the start of another version.
            file.set_len(0)?;
        }
        let is_large = name.ends_with(".safetensors");
        let transfer = Transfer { hub: self, cache, url, file, is_large, is_announced: false };
        transfer.run().await?;
        cache.insert(&partial, name, version.commit.as_deref().unwrap_or("main"), version.etag.as_deref())
    }

    /// Asks the hub alone. The file server that it redirects to knows nothing of commits.
    async fn version_of(&self, url: &Url) -> Result<FileVersion> {
        let mut version = FileVersion::default();
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(Method::HEAD, &url, 0).await?.error_for_status()?;
            version.commit = version.commit.or(name_in_header(&response, "x-repo-commit"));
            version.etag = version.etag.or(name_in_header(&response, "x-linked-etag"));
            match redirect_target(&response) {
                Some(target) if self.is_own(&target) => url = target,
                Some(_) => return Ok(version),
                None => {
                    version.etag = version.etag.or(name_in_header(&response, "etag"));
                    return Ok(version);
                }
            }
        }
        bail!("too many redirects")
    }

    /// Asks for the file from `first_byte` on, wherever it is kept.
    async fn get(&self, url: &Url, first_byte: u64) -> Result<Response> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(Method::GET, &url, first_byte).await?;
            match redirect_target(&response) {
                Some(target) => url = target,
                None => return Ok(response),
            }
        }
        bail!("too many redirects")
    }

    async fn send(&self, method: Method, url: &Url, first_byte: u64) -> Result<Response> {
        let mut request = self.client.request(method, url.clone());
        if let Some(token) = &self.token
            && self.is_own(url)
        {
            request = request.bearer_auth(token);
        }
        if first_byte > 0 {
            request = request.header(RANGE, format!("bytes={first_byte}-"));
        }
        unless_stalled(request.send()).await
    }

    fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.endpoint.origin()
    }
}

/// The fetching of one file's bytes.
struct Transfer<'a> {
    hub: &'a Hub,
    cache: &'a RepoCache,
    url: Url,
    /// Holds what has come so far, and is open for appending.
    file: File,
    /// Only a large file is announced, and has a progress bar.
    is_large: bool,
    is_announced: bool,
}

impl Transfer<'_> {
    /// Tries again after a failure, unless nothing has come at all.
    async fn run(mut self) -> Result<()> {
        for _ in 1..MAX_TRIES {
            let outcome = self.fetch_rest().await;
            if outcome.is_ok() || self.file.metadata()?.len() == 0 {
                return outcome;
            }
        }
        self.fetch_rest().await
    }

    async fn fetch_rest(&mut self) -> Result<()> {
        let mut done = self.file.metadata()?.len();
        let mut response = self.hub.get(&self.url, done).await?;
        if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            response = self.hub.get(&self.url, 0).await?;
        }
        let mut response = response.error_for_status()?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => {}
            StatusCode::OK => {
                self.file.set_len(0)?;
                done = 0;
            }
            status => bail!("the server answered {status}"),
        }

        let total = response.content_length().map_or(0, |rest| done + rest);
        let mut bar = self.announce(done, total);
        while let Some(chunk) = unless_stalled(response.chunk()).await? {
            self.file.write_all(&chunk)?;
            done += chunk.len() as u64;
            if let Some(bar) = &mut bar {
                bar.show(done);
            }
        }
        Ok(())
    }

    fn announce(&mut self, done: u64, total: u64) -> Option<ProgressBar> {
        if !self.is_large {
            return None;
        }
        if !self.is_announced {
            eprintln!("Downloading {} ({}), once, to {}", self.cache.repo, megabytes(total), self.cache.root.display());
            self.is_announced = true;
        }
        ProgressBar::start(done, total)
    }
}

/// The lock is held until the returned file is dropped.
async fn wait_for_lock(path: &Path, repo: &str) -> Result<File> {
    let file = File::create(path)?;
    let mut is_announced = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(cause)) => return Err(cause.into()),
            Err(TryLockError::WouldBlock) => {}
        }
        if !is_announced {
            eprintln!("Waiting for another program that is downloading {repo}");
            is_announced = true;
        }
        tokio::time::sleep(LOCK_POLL_INTERVAL).await;
    }
}

async fn unless_stalled<T>(step: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
    match tokio::time::timeout(STALL_LIMIT, step).await {
        Ok(outcome) => Ok(outcome?),
        Err(_) => Err(anyhow!("nothing came for {} seconds", STALL_LIMIT.as_secs())),
    }
}

fn redirect_target(response: &Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    response.url().join(location).ok()
}

/// A header's value without its quotes, if that is safe to use as a file's name.
fn name_in_header(response: &Response, header: &str) -> Option<String> {
    let value = response.headers().get(header)?.to_str().ok()?;
    let name = value.trim_start_matches("W/").trim_matches('"');
    let is_safe = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_safe.then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::lock::locked;

    /// A server on the loopback address that gives these answers in order, and keeps the requests in lower case.
    struct ScriptedServer {
        url: String,
        requests: Arc<Mutex<Vec<String>>>,
    }

    impl ScriptedServer {
        async fn start(answers: Vec<String>) -> Self {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
            let requests = server.requests.clone();
            tokio::spawn(async move {
                for answer in answers {
                    let (mut socket, _) = listener.accept().await.unwrap();
                    let mut request = Vec::new();
                    while !request.ends_with(b"\r\n\r\n") {
                        request.push(socket.read_u8().await.unwrap());
                    }
                    locked(&requests).push(String::from_utf8(request).unwrap().to_lowercase());
                    socket.write_all(answer.as_bytes()).await.unwrap();
                }
            });
            server
        }
    }

    fn answer(status: u16, headers: &[&str], body: &str) -> String {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n{body}")
    }

    fn cache_in(folder: &tempfile::TempDir) -> RepoCache {
        RepoCache { root: folder.path().join("hub"), repo: "owner/model".into() }
    }

    #[tokio::test]
    async fn a_broken_download_resumes_and_only_the_hub_sees_the_token() {
        let first_half = answer(200, &["content-length: 10"], "01234");
        let second_half = answer(206, &["content-length: 5"], "56789");
        let storage = ScriptedServer::start(vec![first_half, second_half]).await;
        let location = format!("location: {}/blob", storage.url);
        let redirect = answer(302, &[&location, "x-repo-commit: c0ffee", "x-linked-etag: \"abc\""], "");
        let server = ScriptedServer::start(vec![redirect; 3]).await;
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder);

        let hub = Hub::new(&server.url, Some("secret".into())).unwrap();
        let path = hub.download(&cache, "config.json").await.unwrap();

        assert_eq!(path, folder.path().join("hub/models--owner--model/snapshots/c0ffee/config.json"));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "0123456789");
        assert_eq!(cache.find("config.json"), Some(path));
        assert!(locked(&server.requests).iter().all(|request| request.contains("bearer secret")));
        assert!(locked(&storage.requests).iter().all(|request| !request.contains("secret")));
        assert!(locked(&storage.requests)[1].contains("range: bytes=5-"));
    }

    #[tokio::test]
    async fn a_mirror_needs_neither_ranges_nor_usable_versions() {
        let head = answer(200, &["x-repo-commit: ../..", "etag: \"../x\""], "");
        let broken = answer(200, &["content-length: 10"], "01234");
        let whole = answer(200, &["content-length: 10"], "0123456789");
        let server = ScriptedServer::start(vec![head, broken, whole]).await;
        let folder = tempfile::tempdir().unwrap();

        let path = Hub::new(&server.url, None).unwrap().download(&cache_in(&folder), "config.json").await.unwrap();

        assert_eq!(path, folder.path().join("hub/models--owner--model/snapshots/main/config.json"));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "0123456789");
    }
}
