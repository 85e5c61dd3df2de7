use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, params};

use super::{APPLICATION_ID, Entry, SCHEMA, VERSION, check_format};
use crate::lock::locked;
use crate::model::{Case, RunHeader, TrialId};

/// The one writer of a journal. What `append` has returned from survives the death of the process.
pub struct Writer {
    // Before the lock, so that it closes first.
    db: Mutex<Connection>,
    path: PathBuf,
    _lock: Lock,
}

impl Writer {
    pub fn create(path: &Path, header: &RunHeader) -> Result<Self> {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        }
        let writer = Self::connect(path)?;
        writer.batch(|| {
            let db = writer.db();
            db.execute_batch(SCHEMA).with_context(|| format!("cannot start a run in {}", path.display()))?;
            db.pragma_update(None, "application_id", APPLICATION_ID)?;
            db.pragma_update(None, "user_version", VERSION)?;
            db.execute("INSERT INTO header VALUES (?)", [serde_json::to_string(header)?])?;
            Ok(())
        })?;
        Ok(writer)
    }

    /// Opens a journal to go on with it.
    pub fn open(path: &Path) -> Result<Self> {
        let writer = Self::connect(path)?;
        check_format(&writer.db()).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(writer)
    }

    /// Removes a journal whose process died before it had a plan, and says whether it did. Any other file is left alone.
    pub fn clear_if_unplanned(path: &Path) -> Result<bool> {
        let _lock = Lock::take(path)?;
        let is_blank =
            Connection::open(path)?.prepare("SELECT 1 FROM sqlite_schema").and_then(|mut any| any.exists([]))
                == Ok(false);
        let is_unplanned = is_blank || super::Journal::open(path)?.plan()?.is_none();
        if is_unplanned {
            std::fs::remove_file(path).with_context(|| format!("cannot replace {}", path.display()))?;
        }
        Ok(is_unplanned)
    }

    fn connect(path: &Path) -> Result<Self> {
        let lock = Lock::take(path)?;
        let connect = || -> rusqlite::Result<Connection> {
            let db = Connection::open(path)?;
            db.busy_timeout(Duration::from_secs(10))?;
            // A commit reaches the operating system without waiting for the disk: only a power cut can lose one.
            db.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8000",
            )?;
            Ok(db)
        };
        let db = connect().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { db: Mutex::new(db), path: path.to_owned(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes all that `work` writes, or none of it. Not for use while trials are running.
    pub fn batch<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.db().execute_batch("BEGIN").with_context(|| self.cannot_write())?;
        let done = work();
        let ended = self.db().execute_batch(if done.is_ok() { "COMMIT" } else { "ROLLBACK" });
        let value = done?;
        ended.with_context(|| self.cannot_write())?;
        Ok(value)
    }

    pub fn add_case(&self, position: u32, case: &Case) -> Result<()> {
        let (head, body) = (serde_json::to_string(&case.head)?, serde_json::to_string(case)?);
        let db = self.db();
        let mut insert = db.prepare_cached("INSERT INTO cases VALUES (?, ?, ?, ?)")?;
        insert.execute(params![position, case.head.id, head, body]).with_context(|| self.cannot_write())?;
        Ok(())
    }

    pub fn append(&self, trial: impl Into<Option<TrialId>>, entry: &Entry) -> Result<()> {
        let (trial, body) = (trial.into(), serde_json::to_string(entry)?);
        let db = self.db();
        let mut insert = db.prepare_cached("INSERT INTO log VALUES (NULL, ?, ?, ?, ?)")?;
        let row = params![trial.map(|id| id.case), trial.map(|id| id.trial), entry.kind(), body];
        insert.execute(row).with_context(|| self.cannot_write())?;
        Ok(())
    }

    pub fn note(&self, text: impl Into<String>) -> Result<()> {
        self.append(None, &Entry::Note(text.into()))
    }

    fn db(&self) -> MutexGuard<'_, Connection> {
        locked(&self.db)
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}; if the disk is full, free some space", self.path.display())
    }
}

/// A lock on a file beside the journal, which the system releases however the process ends.
struct Lock {
    _file: File,
    path: PathBuf,
}

impl Lock {
    fn take(journal: &Path) -> Result<Self> {
        let path = lock_path(journal);
        let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        // A watcher holds the lock for an instant whenever it looks.
        for _ in 0..10 {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                // Some network file systems have no locks, and a run there should still work.
                Ok(()) | Err(TryLockError::Error(_)) => return Ok(Self { _file: file, path }),
            }
        }
        bail!("another process is writing {}. Wait for it, or follow it with `redtape watch`", journal.display())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

fn lock_path(journal: &Path) -> PathBuf {
    let journal = journal.canonicalize().unwrap_or_else(|_| journal.to_owned());
    journal.with_added_extension("lock")
}

pub(super) fn is_being_written(journal: &Path) -> bool {
    File::open(lock_path(journal)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
