//! The folder in which runs are kept, and how a run is found in it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::read::Journal;

/// The name that stands for the latest run, and the file that holds that run's path.
const LAST: &str = "last";

/// A folder that holds runs, the cache and the log. The command line uses `.redtape/` under the working folder.
#[derive(Debug, Clone)]
pub struct Store {
    pub folder: PathBuf,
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
        self.runs_folder().join(format!("{id}.db"))
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.join("redtape.log")
    }

    /// Makes the folder, and keeps it out of the user's repository.
    pub fn create_folders(&self) -> Result<()> {
        let runs = self.runs_folder();
        std::fs::create_dir_all(&runs).with_context(|| format!("cannot make the folder {}", runs.display()))?;
        let ignore = self.folder.join(".gitignore");
        if !ignore.exists() {
            std::fs::write(&ignore, "*\n").with_context(|| format!("cannot write {}", ignore.display()))?;
        }
        Ok(())
    }

    /// Makes this run `last`, and findable by its id wherever its file is.
    pub fn remember(&self, id: &str, path: &Path) -> Result<()> {
        self.create_folders()?;
        if path == self.run_path(id) {
            return write_pointer(&self.last_pointer(), path);
        }
        let path = std::path::absolute(path)?;
        write_pointer(&self.last_pointer(), &path)?;
        write_pointer(&self.run_pointer(id), &path)
    }

    /// The file of a run, which is named by its id, by its file, or as `last`.
    pub fn find(&self, run: &str) -> Result<PathBuf> {
        let folder = self.folder.display();
        if run == LAST {
            return follow_pointer(&self.last_pointer())
                .with_context(|| format!("there is no run in {folder} yet. Make one with `redtape run`"));
        }
        for path in [PathBuf::from(run), self.run_path(run)] {
            if path.is_file() {
                return Ok(path);
            }
        }
        follow_pointer(&self.run_pointer(run))
            .with_context(|| format!("there is no run `{run}`. Give a run's file, `last`, or an id from {folder}/runs"))
    }

    pub fn open(&self, run: &str) -> Result<Journal> {
        Journal::open(&self.find(run)?)
    }

    /// The latest stored run that has this case.
    pub fn latest_with(&self, case: &str) -> Option<Journal> {
        let files = std::fs::read_dir(self.runs_folder()).ok()?.flatten().map(|entry| entry.path());
        let mut runs: Vec<PathBuf> =
            files.filter(|path| path.extension().is_some_and(|ending| ending == "db")).collect();
        runs.sort();
        // The last run may be kept outside the store.
        if let Ok(last) = self.find(LAST) {
            runs.push(last);
        }
        runs.iter()
            .rev()
            .filter_map(|path| Journal::open(path).ok())
            .find(|journal| matches!(journal.find_case(case), Ok(Some(_))))
    }

    fn runs_folder(&self) -> PathBuf {
        self.folder.join("runs")
    }

    fn last_pointer(&self) -> PathBuf {
        self.folder.join(LAST)
    }

    /// The file that holds the path of a run that is kept outside the store.
    fn run_pointer(&self, id: &str) -> PathBuf {
        self.run_path(id).with_extension("path")
    }
}

fn write_pointer(pointer: &Path, target: &Path) -> Result<()> {
    std::fs::write(pointer, target.to_string_lossy().as_bytes())
        .with_context(|| format!("cannot write {}", pointer.display()))
}

/// The path that `pointer` holds, if there is still a file there.
fn follow_pointer(pointer: &Path) -> Option<PathBuf> {
    let target = PathBuf::from(std::fs::read_to_string(pointer).ok()?);
    target.is_file().then_some(target)
}
