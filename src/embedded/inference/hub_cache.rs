//! Hugging Face's cache on disk, which is shared with its other clients.
//!
//! In a repository's folder, `refs/main` names a commit, and `snapshots/COMMIT/NAME` links to a file in `blobs/`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The value of an environment variable, unless it is unset or empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Hugging Face's own folder.
pub fn home() -> Result<PathBuf> {
    if let Some(home) = variable("HF_HOME") {
        return Ok(home.into());
    }
    if let Some(caches) = variable("XDG_CACHE_HOME") {
        return Ok(Path::new(&caches).join("huggingface"));
    }
    let user_home = std::env::home_dir().context("there is no home folder to keep models in: set HF_HOME")?;
    Ok(user_home.join(".cache").join("huggingface"))
}

/// One repository's part of the cache.
pub struct RepoCache {
    /// The folder that holds every repository.
    pub root: PathBuf,
    /// As `OWNER/NAME`.
    pub repo: String,
}

impl RepoCache {
    pub fn from_env(repo: &str) -> Result<Self> {
        let root = match variable("HF_HUB_CACHE") {
            Some(root) => root.into(),
            None => home()?.join("hub"),
        };
        Ok(Self { root, repo: repo.to_owned() })
    }

    /// The token that `hf auth login` keeps beside the cache.
    pub fn saved_token(&self) -> Option<String> {
        let text = std::fs::read_to_string(self.root.with_file_name("token")).ok()?;
        let token = text.trim();
        if token.is_empty() { None } else { Some(token.to_owned()) }
    }

    /// The path of a file that has been downloaded whole.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        let commit = std::fs::read_to_string(self.refs().join("main")).ok()?;
        let path = self.snapshot(&commit).join(name);
        path.exists().then_some(path)
    }

    pub fn blobs(&self) -> PathBuf {
        self.folder().join("blobs")
    }

    /// Makes the finished `download` the file `name` of `commit`, and that commit the current one.
    /// With an `etag` the content is kept as a blob, which other commits can share.
    pub fn insert(&self, download: &Path, name: &str, commit: &str, etag: Option<&str>) -> Result<PathBuf> {
        std::fs::create_dir_all(self.snapshot(commit))?;
        let path = self.snapshot(commit).join(name);
        match etag {
            #[cfg(unix)]
            Some(etag) => {
                std::fs::rename(download, self.blobs().join(etag))?;
                // A link to a blob that was deleted may be in the way.
                let _ = std::fs::remove_file(&path);
                std::os::unix::fs::symlink(Path::new("../../blobs").join(etag), &path)?;
            }
            _ => std::fs::rename(download, &path)?,
        }
        std::fs::create_dir_all(self.refs())?;
        std::fs::write(self.refs().join("main"), commit)?;
        Ok(path)
    }

    fn folder(&self) -> PathBuf {
        self.root.join(format!("models--{}", self.repo.replace('/', "--")))
    }

    fn refs(&self) -> PathBuf {
        self.folder().join("refs")
    }

    fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder().join("snapshots").join(commit)
    }
}
