//! What is in a journal's file: its tables, its version, and the entries of its log.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::types::{Ending, Message, Spend, Verdict};

/// The format's version. A journal that any release has written must open in every later one.
pub const VERSION: i32 = 1;
/// "RDTP", in the file's header.
pub const APPLICATION_ID: i32 = 0x5244_5450;
/// How long a reader or the writer waits for the other's SQLite lock.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// Each `body` is JSON: a `RunHeader`, a `Case` or an `Entry`. `head` is the case's `CaseMeta` alone.
pub const SCHEMA: &str = "
CREATE TABLE header (body TEXT NOT NULL);
CREATE TABLE cases (position INTEGER PRIMARY KEY, id TEXT NOT NULL, head TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE log (seq INTEGER PRIMARY KEY, position INTEGER, trial INTEGER, kind TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX log_by_trial ON log (position, trial);";

/// One thing that happened. The first three belong to a trial, and the rest to the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Message(Message),
    Ended(Ending),
    /// A later verdict on the same trial replaces an earlier one.
    Verdict(Verdict),
    /// All the cases have been stored. The fingerprint and the count cover other shards' cases too.
    Planned {
        fingerprint: String,
        cases: u32,
    },
    /// What was used since the last such entry.
    Spent(Box<Spend>),
    /// A line for the summary.
    Note(String),
    /// A process stopped work on the run. It gives the cause if it stopped early.
    Stopped(Option<String>),
}

impl Entry {
    /// The log's `kind` column, by which a query can pick entries without parsing them.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Message(_) => "message",
            Self::Ended(_) => "ended",
            Self::Verdict(_) => "verdict",
            Self::Planned { .. } => "planned",
            Self::Spent(_) => "spent",
            Self::Note(_) => "note",
            Self::Stopped(_) => "stopped",
        }
    }
}

/// Fails unless the database is a journal that this release can read.
pub fn check_format(db: &Connection) -> Result<()> {
    let application_id = read_pragma(db, "application_id").context("it is not a redtape run, or is damaged")?;
    if application_id != APPLICATION_ID {
        bail!("it is not a redtape run");
    }
    let version = read_pragma(db, "user_version")?;
    if version > VERSION {
        bail!("it has format version {version}, and this redtape reads up to {VERSION}. Upgrade redtape");
    }
    Ok(())
}

fn read_pragma(db: &Connection, name: &str) -> rusqlite::Result<i32> {
    db.pragma_query_value(None, name, |row| row.get(0))
}
