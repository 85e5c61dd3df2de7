use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Journal;

/// `.redtape/` under the working folder: runs, the cache and the log.
#[derive(Debug, Clone)]
pub struct Store {
    pub folder: PathBuf,
}

impl Default for Store {
    fn default() -> Self {
        Self::new(".redtape")
    }
}

impl Store {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// A fresh id that sorts by time.
    pub fn new_id() -> String {
        format!("{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), rand::random::<u16>())
    }

    pub fn run_path(&self, id: &str) -> PathBuf {
        self.folder.join("runs").join(format!("{id}.db"))
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.join("redtape.log")
    }

    /// Makes the folder, and keeps it out of the user's repository.
    pub fn make(&self) -> Result<()> {
        let runs = self.folder.join("runs");
        std::fs::create_dir_all(&runs).with_context(|| format!("cannot make the folder {}", runs.display()))?;
        let ignore = self.folder.join(".gitignore");
        if !ignore.exists() {
            std::fs::write(&ignore, "*\n").with_context(|| format!("cannot write {}", ignore.display()))?;
        }
        Ok(())
    }

    /// Makes this run `last`, and findable by its id wherever its file is.
    pub fn remember(&self, id: &str, path: &Path) -> Result<()> {
        self.make()?;
        let elsewhere = path != self.run_path(id);
        let place = if elsewhere { std::path::absolute(path)? } else { path.to_owned() };
        let pointers = [Some(self.folder.join("last")), elsewhere.then(|| self.pointer(id))];
        for pointer in pointers.into_iter().flatten() {
            let written = std::fs::write(&pointer, place.to_string_lossy().as_bytes());
            written.with_context(|| format!("cannot write {}", pointer.display()))?;
        }
        Ok(())
    }

    /// The file that RUN means: a run's id, its file, or `last`.
    pub fn find(&self, run: &str) -> Result<PathBuf> {
        let follow = |pointer: PathBuf| std::fs::read_to_string(pointer).ok().map(PathBuf::from);
        let places = match run {
            "last" => vec![follow(self.folder.join("last"))],
            _ => vec![Some(run.into()), Some(self.run_path(run)), follow(self.pointer(run))],
        };
        match places.into_iter().flatten().find(|path| path.is_file()) {
            Some(path) => Ok(path),
            None if run == "last" => {
                bail!("there is no run in {} yet. Make one with `redtape run`", self.folder.display())
            }
            None => bail!(
                "there is no run `{run}`. Give a run's file, `last`, or an id from {}/runs",
                self.folder.display()
            ),
        }
    }

    pub fn open(&self, run: &str) -> Result<Journal> {
        Journal::open(&self.find(run)?)
    }

    /// The latest stored run that has this case.
    pub fn latest_with(&self, case: &str) -> Option<Journal> {
        let files = std::fs::read_dir(self.folder.join("runs")).ok()?.flatten().map(|entry| entry.path());
        let mut runs: Vec<_> = files.filter(|path| path.extension().is_some_and(|ending| ending == "db")).collect();
        runs.sort();
        let newest_first = self.find("last").ok().into_iter().chain(runs.into_iter().rev());
        newest_first
            .filter_map(|path| Journal::open(&path).ok())
            .find(|journal| matches!(journal.find_case(case), Ok(Some(_))))
    }

    fn pointer(&self, id: &str) -> PathBuf {
        self.run_path(id).with_extension("path")
    }
}
