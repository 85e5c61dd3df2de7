//! A run's one record: an append-only SQLite file. The screen, the reports, resuming and judging again read it alone.

mod calibration;
mod merge;
mod read;
mod store;
mod write;

use anyhow::{Context, Result, bail};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::types::{Ending, Message, Spend, Verdict};

pub use calibration::Calibration;
pub use merge::Shards;
pub use read::{Journal, Logged, Trial};
pub use store::Store;
pub use write::Writer;

/// The format's version. One that a release has written must open in every later one.
const VERSION: i32 = 1;
/// "RDTP", in the file's header.
const APPLICATION_ID: i32 = 0x5244_5450;

const SCHEMA: &str = "
CREATE TABLE header (body TEXT NOT NULL);
CREATE TABLE cases (position INTEGER PRIMARY KEY, id TEXT NOT NULL, head TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE log (seq INTEGER PRIMARY KEY, position INTEGER, trial INTEGER, kind TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX log_by_trial ON log (position, trial);";

/// One thing that happened. The first three belong to a trial, the rest to the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Message(Message),
    Ended(Ending),
    /// A later verdict on the same trial replaces an earlier one.
    Verdict(Verdict),
    /// The plan is whole. The fingerprint covers all of it, other shards' cases too.
    Planned {
        fingerprint: String,
        cases: u32,
    },
    /// What was used since the last such entry.
    Spent(Box<Spend>),
    /// A line for the summary.
    Note(String),
    /// A process stopped work on the run; with the cause, if it stopped early.
    Stopped(Option<String>),
}

impl Entry {
    fn kind(&self) -> &'static str {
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

fn check_format(db: &Connection) -> Result<()> {
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    if pragma("application_id").context("it is not a redtape run, or is damaged")? != APPLICATION_ID {
        bail!("it is not a redtape run");
    }
    match pragma("user_version")? {
        version if version > VERSION => {
            bail!("it has format version {version}, and this redtape reads up to {VERSION}. Upgrade redtape")
        }
        _ => Ok(()),
    }
}
