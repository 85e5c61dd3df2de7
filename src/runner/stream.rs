//! Writes a plan from a stream of cases while the first of them are played, so that no server waits for the last.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::watch;

use super::plan::Planner;
use crate::types::Case;

/// How long planning goes on after the run has stopped. Most plans are whole by then.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

pub enum PlanItem {
    Case(Box<Case>),
    /// A case that only the shard which holds it makes. For any other it is None, and only takes up its position.
    ShardsCase(Option<Box<Case>>),
    /// A line for the run's summary.
    Note(String),
}

/// A plan from its start. It may take its time over each item, since it is read on a thread of its own.
///
/// A resumed run reads its stream again, so the same settings must give the same cases.
pub type CaseStream = Box<dyn Iterator<Item = Result<PlanItem>> + Send>;

/// Writes the stream, and signals `case_added` after each case. It gives up soon after nobody listens any more.
pub fn write_stream(stream: CaseStream, mut planner: Planner, case_added: &watch::Sender<()>) -> Result<()> {
    let mut abandoned_at = None;
    for item in stream {
        match item? {
            PlanItem::Note(note) => {
                planner.note(note)?;
                continue;
            }
            PlanItem::Case(case) => planner.add(&case)?,
            PlanItem::ShardsCase(case) => planner.add_unshared(case.as_deref())?,
        };
        let is_abandoned = case_added.send(()).is_err();
        if is_abandoned && abandoned_at.get_or_insert_with(Instant::now).elapsed() > GRACE_PERIOD {
            return Ok(());
        }
    }
    planner.finish()?;
    Ok(())
}
