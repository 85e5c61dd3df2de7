use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params};
use serde::de::DeserializeOwned;

use super::{Entry, check_format};
use crate::types::{Case, CaseMeta, Ending, Message, RunHeader, Spend, TrialId, Verdict};

/// A journal opened for reading. It may still be growing.
pub struct Journal {
    db: Connection,
    path: PathBuf,
    pub header: RunHeader,
}

/// An entry with its place in the log.
#[derive(Debug)]
pub struct Logged {
    pub seq: i64,
    pub trial: Option<TrialId>,
    pub entry: Entry,
}

/// All that the log holds of one trial.
#[derive(Debug, Clone, Default)]
pub struct Trial {
    /// The messages after the case's opening.
    pub messages: Vec<Message>,
    pub ending: Option<Ending>,
    pub verdict: Option<Verdict>,
}

impl Journal {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            // Opened for writing where that is allowed, so that the last one out tidies SQLite's side files away.
            let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            db.busy_timeout(Duration::from_secs(10))?;
            let db = match check_format(&db) {
                Ok(()) => db,
                Err(error) => open_on_read_only_disk(path).ok_or(error)?,
            };
            let header = db.query_row("SELECT body FROM header", [], |row| row.get::<_, String>(0))?;
            Ok(Self { header: serde_json::from_str(&header)?, db, path: path.to_owned() })
        };
        open().with_context(|| format!("cannot open the run {}", path.display()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether some process, this one included, is writing it now.
    pub fn is_live(&self) -> bool {
        super::write::is_being_written(&self.path)
    }

    pub fn case_count(&self) -> Result<usize> {
        Ok(self.db.query_row("SELECT count(*) FROM cases", [], |row| row.get::<_, u32>(0))? as usize)
    }

    /// Up to `most` cases' heads, in plan order, from `position` on.
    pub fn case_metas(&self, position: u32, most: u32) -> Result<Vec<(u32, CaseMeta)>> {
        let sql = "SELECT position, head FROM cases WHERE position >= ? ORDER BY position LIMIT ?";
        let mut statement = self.db.prepare_cached(sql)?;
        let rows = statement.query_and_then([position, most], |row| Ok((row.get(0)?, self.parse(row, 1)?)))?;
        rows.collect()
    }

    /// Every case's head, in plan order, a page at a time so that memory stays flat.
    pub fn each_case_meta(&self, mut visit: impl FnMut(u32, &CaseMeta) -> Result<()>) -> Result<()> {
        let mut next = 0;
        loop {
            let page = self.case_metas(next, 512)?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            next = last + 1;
            page.iter().try_for_each(|(position, meta)| visit(*position, meta))?;
        }
    }

    pub fn case(&self, position: u32) -> Result<Case> {
        let found = self.bodies("SELECT body FROM cases WHERE position = ?", [position])?.pop();
        found.with_context(|| format!("{} has no case at position {position}", self.path.display()))
    }

    /// The position of the case with this id.
    pub fn find_case(&self, id: &str) -> Result<Option<u32>> {
        Ok(self.db.query_row("SELECT position FROM cases WHERE id = ?", [id], |row| row.get(0)).optional()?)
    }

    pub fn trial(&self, id: TrialId) -> Result<Trial> {
        let mut trial = Trial::default();
        for entry in
            self.bodies("SELECT body FROM log WHERE position = ? AND trial = ? ORDER BY seq", [id.case, id.trial])?
        {
            match entry {
                Entry::Message(message) => trial.messages.push(message),
                Entry::Ended(ending) => trial.ending = Some(ending),
                Entry::Verdict(verdict) => trial.verdict = Some(verdict),
                _ => {}
            }
        }
        Ok(trial)
    }

    /// The whole conversation, so that a violation's `at` is an index into it.
    pub fn transcript(&self, case: &Case, trial: &Trial) -> Vec<Message> {
        let mut messages = case.opening(&self.header.prompt);
        messages.extend_from_slice(&trial.messages);
        messages
    }

    pub fn verdict(&self, id: TrialId) -> Result<Option<Verdict>> {
        let sql =
            "SELECT body FROM log WHERE position = ? AND trial = ? AND kind = 'verdict' ORDER BY seq DESC LIMIT 1";
        Ok(match self.bodies(sql, [id.case, id.trial])?.pop() {
            Some(Entry::Verdict(verdict)) => Some(verdict),
            _ => None,
        })
    }

    /// Every planned trial, in plan order, in flat memory. One without a verdict comes as cancelled.
    pub fn each_trial(&self, mut visit: impl FnMut(TrialId, &CaseMeta, &Verdict) -> Result<()>) -> Result<()> {
        self.each_case_meta(|case, meta| {
            (0..self.header.settings.trials).try_for_each(|trial| {
                let id = TrialId { case, trial };
                visit(id, meta, &self.verdict(id)?.unwrap_or_default())
            })
        })
    }

    /// The entries that belong to the run rather than to a trial.
    pub fn run_entries(&self) -> Result<Vec<Entry>> {
        self.bodies("SELECT body FROM log WHERE position IS NULL ORDER BY seq", [])
    }

    /// What all the processes that worked on this run have used.
    pub fn spent(&self) -> Result<Spend> {
        let mut spent = Spend::default();
        for entry in self.run_entries()? {
            if let Entry::Spent(more) = entry {
                spent.add(&more);
            }
        }
        Ok(spent)
    }

    /// The plan's fingerprint and its number of cases, other shards' too; none if it was never finished.
    pub fn plan(&self) -> Result<Option<(String, u32)>> {
        Ok(self.run_entries()?.into_iter().rev().find_map(|entry| match entry {
            Entry::Planned { fingerprint, cases } => Some((fingerprint, cases)),
            _ => None,
        }))
    }

    /// Whether it holds its plan, or all that is needed to draw the rest of it.
    pub fn can_go_on(&self) -> Result<bool> {
        Ok(self.header.draws.is_some() || self.plan()?.is_some())
    }

    /// The trials of the cases that are promised and not drawn yet.
    pub fn undrawn_trials(&self) -> Result<usize> {
        Ok(self.header.promised_cases().saturating_sub(self.case_count()?) * self.header.settings.trials as usize)
    }

    /// Up to `most` entries written after `seq`, in order. Start at 0.
    pub fn tail(&self, seq: i64, most: u32) -> Result<Vec<Logged>> {
        self.tail_skipping("", seq, most)
    }

    /// As `tail`, for a reader that only counts. Messages are most of a log.
    pub fn tail_without_messages(&self, seq: i64, most: u32) -> Result<Vec<Logged>> {
        self.tail_skipping("message", seq, most)
    }

    fn tail_skipping(&self, kind: &str, seq: i64, most: u32) -> Result<Vec<Logged>> {
        let sql = "SELECT seq, position, trial, body FROM log WHERE seq > ? AND kind <> ? ORDER BY seq LIMIT ?";
        let mut statement = self.db.prepare_cached(sql)?;
        let rows = statement.query_and_then((seq, kind, most), |row| {
            let place = row.get::<_, Option<u32>>(1)?.zip(row.get::<_, Option<u32>>(2)?);
            let trial = place.map(|(case, trial)| TrialId { case, trial });
            Ok(Logged { seq: row.get(0)?, trial, entry: self.parse(row, 3)? })
        })?;
        rows.collect()
    }

    fn bodies<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.db.prepare_cached(sql)?.query_and_then(params, |row| self.parse(row, 0))?.collect()
    }

    fn parse<T: DeserializeOwned>(&self, row: &rusqlite::Row, column: usize) -> Result<T> {
        let text = row.get_ref(column)?.as_str()?;
        serde_json::from_str(text).with_context(|| format!("{} is damaged", self.path.display()))
    }
}

/// SQLite reads a WAL file through a side file. Where it cannot make one, it has to be told that nothing is writing.
fn open_on_read_only_disk(path: &Path) -> Option<Connection> {
    let escaped = path.to_str()?.replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let db = Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags).ok()?;
    check_format(&db).is_ok().then_some(db)
}
