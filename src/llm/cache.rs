//! Replies already paid for, by the whole request. A cache that cannot be used is a miss, never an error.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};

use crate::lock::locked;
use crate::types::{ChatReply, Role};

/// How many replies that this process will not read wait to be written together.
const BATCH: usize = 1024;

pub type Key = [u8; 16];

pub fn key(role: Role, address: &str, trial: u32, body: &[u8]) -> Key {
    let mut key = Key::default();
    let meta = format!("{} {trial} {address}\n", role.name());
    blake3::Hasher::new().update(meta.as_bytes()).update(body).finalize_xof().fill(&mut key);
    key
}

pub struct Cache {
    path: PathBuf,
    db: OnceLock<Option<Mutex<Connection>>>,
    unwritten: Mutex<Vec<(Key, String)>>,
}

impl Cache {
    pub fn new(folder: &Path) -> Self {
        Self { path: folder.join("cache.db"), db: OnceLock::new(), unwritten: Mutex::default() }
    }

    pub fn get(&self, key: &Key) -> Option<ChatReply> {
        let text: String = self.with(|db| {
            db.prepare_cached("SELECT reply FROM replies WHERE key = ?")?.query_row([key], |row| row.get(0)).optional()
        })??;
        serde_json::from_str(&text).ok()
    }

    /// Keeps a reply for a later `--replay`. The journal holds it already, so a killed process may lose the last few.
    pub fn replace(&self, key: &Key, reply: ChatReply) -> ChatReply {
        let text = serde_json::to_string(&reply).ok();
        let mut unwritten = locked(&self.unwritten);
        unwritten.extend(text.map(|text| (*key, text)));
        if unwritten.len() >= BATCH {
            drop(unwritten);
            self.flush();
        }
        reply
    }

    /// Where two trials asked the same thing at once, both go on with the first answer, as they will next time.
    pub fn settle(&self, key: &Key, reply: ChatReply) -> ChatReply {
        let Ok(text) = serde_json::to_string(&reply) else { return reply };
        match self
            .with(|db| db.prepare_cached("INSERT OR IGNORE INTO replies VALUES (?, ?)")?.execute(params![key, text]))
        {
            Some(0) => self.get(key).unwrap_or(reply),
            _ => reply,
        }
    }

    fn flush(&self) {
        let replies = std::mem::take(&mut *locked(&self.unwritten));
        if replies.is_empty() {
            return;
        }
        self.with(|db| {
            let together = db.unchecked_transaction()?;
            let mut insert = db.prepare_cached("INSERT OR REPLACE INTO replies VALUES (?, ?)")?;
            replies.iter().try_for_each(|(key, text)| insert.execute(params![key, text]).map(drop))?;
            together.commit()
        });
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Option<T> {
        let warn = |error: &dyn std::fmt::Display| tracing::warn!("cannot use {}: {error}", self.path.display());
        let db = self.db.get_or_init(|| self.open().inspect_err(|error| warn(error)).ok().map(Mutex::new));
        work(&locked(db.as_ref()?)).inspect_err(|error| warn(error)).ok()
    }

    fn open(&self) -> anyhow::Result<Connection> {
        self.path.parent().map(std::fs::create_dir_all).transpose()?;
        let db = Connection::open(&self.path)?;
        db.busy_timeout(Duration::from_secs(2))?;
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8000;
             CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply TEXT NOT NULL)",
        )?;
        Ok(db)
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.flush();
    }
}
