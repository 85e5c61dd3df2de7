use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, params};

use super::{APPLICATION_ID, Entry, SCHEMA, VERSION, check_format};
use crate::lock::locked;
use crate::types::{Case, RunHeader, TrialId};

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
        let is_unplanned = is_blank || !super::Journal::open(path)?.can_go_on()?;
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
            // Each writes two whole pages for one short message, so the pages are small.
            db.execute_batch(
                "PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                 PRAGMA wal_autocheckpoint = 8000",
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

    /// A plan may be written again from its start. Each case that is there already must then be the same one.
    pub fn add_case(&self, position: u32, case: &Case) -> Result<()> {
        let (meta, body) = (serde_json::to_string(&case.meta)?, serde_json::to_string(case)?);
        let db = self.db();
        let mut insert = db.prepare_cached("INSERT OR IGNORE INTO cases VALUES (?, ?, ?, ?)")?;
        if insert.execute(params![position, case.meta.id, meta, body]).with_context(|| self.cannot_write())? == 0 {
            let mut same = db.prepare_cached("SELECT 1 FROM cases WHERE position = ? AND id = ?")?;
            ensure!(
                same.exists(params![position, case.meta.id])?,
                "the cases drawn now are not those that {} began with, as after a change to the pack's regressions \
                 or to redtape. Undo that, or start a new run",
                self.path.display()
            );
        }
        Ok(())
    }

    pub fn append(&self, trial: impl Into<Option<TrialId>>, entry: &Entry) -> Result<()> {
        let body = serde_json::to_string(entry)?;
        log(&self.db(), trial.into(), entry.kind(), &body).with_context(|| self.cannot_write())
    }

    /// Writes all of these or none, however the process ends.
    pub fn append_all(&self, trial: TrialId, entries: &[Entry]) -> Result<()> {
        if let [only] = entries {
            return self.append(trial, only);
        }
        let write = || -> Result<()> {
            let mut db = self.db();
            let together = db.transaction()?;
            for entry in entries {
                log(&together, Some(trial), entry.kind(), &serde_json::to_string(entry)?)?;
            }
            Ok(together.commit()?)
        };
        write().with_context(|| self.cannot_write())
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

fn log(db: &Connection, trial: Option<TrialId>, kind: &str, body: &str) -> rusqlite::Result<()> {
    let row = params![trial.map(|id| id.case), trial.map(|id| id.trial), kind, body];
    db.prepare_cached("INSERT INTO log VALUES (NULL, ?, ?, ?, ?)")?.execute(row).map(drop)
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

#[cfg(test)]
#[test]
fn half_a_turn_is_never_written() {
    let folder = tempfile::tempdir().unwrap();
    let writer = Writer::create(&folder.path().join("run.db"), &RunHeader::default()).unwrap();
    let refuse =
        "CREATE TRIGGER full AFTER INSERT ON log WHEN NEW.body LIKE '%last%' BEGIN SELECT RAISE(FAIL, 'full'); END";
    writer.db().execute_batch(refuse).unwrap();
    let (id, say) = (TrialId { case: 0, trial: 0 }, |text| Entry::Message(crate::types::Message::assistant(text)));
    writer.append_all(id, &[say("one"), say("two")]).unwrap();
    writer.append_all(id, &[say("three"), say("last")]).unwrap_err();
    assert_eq!(super::Journal::open(writer.path()).unwrap().trial(id).unwrap().messages.len(), 2);
}
