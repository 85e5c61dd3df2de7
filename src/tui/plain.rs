//! Shows a run's progress as plain lines, for logs and pipes.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::progress::Progress;
use crate::journal::{Entry, Journal, LoggedEntry};
use crate::report::Counts;
use crate::text::{one_line, terminal_safe, truncate};
use crate::types::{Outcome, TrialId, Verdict};

/// A run of up to this many trials gets a line for each.
const MAX_TRIAL_LINES: usize = 50;
/// A larger one gets this many lines of totals.
const TOTALS_LINES: usize = 20;
/// A slow run also gets a line this often, so that a CI job is not taken for dead.
const HEARTBEAT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);
/// How many entries or cases are read from the journal at a time.
const ROWS_PER_READ: u32 = 1024;
const MAX_DETAIL_CHARS: usize = 100;

/// Prints progress on stderr until the run ends or `close` is cancelled. All that was written by then is reported.
pub fn print_progress(journal: &Path, close: CancellationToken) -> Result<()> {
    follow(&Journal::open(journal)?, &close, &mut |line| {
        let _ = writeln!(std::io::stderr(), "{}", terminal_safe(&line));
    })
}

pub fn follow(journal: &Journal, close: &CancellationToken, print: &mut dyn FnMut(String)) -> Result<()> {
    let mut follower = Follower::new(journal, print);
    let mut is_first_read = true;
    loop {
        // This is asked before reading, so that nothing written before the end is missed.
        let is_closed = close.is_cancelled() || !journal.is_live();
        let seq_before = follower.progress.seq;
        follower.read_to_end()?;
        // A resumed run starts with the last process's stop as its latest entry, and that one does not count.
        let is_stop_new = follower.progress.seq > seq_before && !is_first_read;
        let is_over = is_closed || (follower.progress.has_stopped && (is_stop_new || follower.has_no_work_left()));
        let has_unreported_trials = follower.finished_at_last_line != follower.counts.finished();
        if (is_over && has_unreported_trials) || follower.last_line_at.elapsed() > HEARTBEAT {
            follower.print_totals();
        }
        if is_over {
            return Ok(());
        }
        is_first_read = false;
        std::thread::sleep(POLL);
    }
}

/// Reads a journal and prints its lines. They show only counts, so it keeps only an outcome for each trial.
struct Follower<'a> {
    journal: &'a Journal,
    print: &'a mut dyn FnMut(String),
    progress: Progress,
    outcomes: HashMap<TrialId, Outcome>,
    /// The counts of `outcomes`.
    counts: Counts,
    lines_printed: usize,
    finished_at_last_line: usize,
    last_line_at: Instant,
}

impl<'a> Follower<'a> {
    fn new(journal: &'a Journal, print: &'a mut dyn FnMut(String)) -> Self {
        Self {
            journal,
            print,
            progress: Progress::new(&journal.header),
            outcomes: HashMap::new(),
            counts: Counts::default(),
            lines_printed: 0,
            finished_at_last_line: 0,
            last_line_at: Instant::now(),
        }
    }

    /// An errored trial is still work, since a resumed run plays it again.
    fn has_no_work_left(&self) -> bool {
        self.counts.finished() - self.counts.errored == self.progress.planned
    }

    fn read_to_end(&mut self) -> Result<()> {
        loop {
            let entries = self.journal.tail_without_messages(self.progress.seq, ROWS_PER_READ)?;
            self.read_new_cases()?;
            for logged in &entries {
                self.add_entry(logged)?;
            }
            if entries.len() < ROWS_PER_READ as usize {
                return Ok(());
            }
        }
    }

    fn read_new_cases(&mut self) -> Result<()> {
        loop {
            let cases = self.journal.case_metas(self.progress.next_case, ROWS_PER_READ)?;
            if cases.is_empty() {
                return Ok(());
            }
            for (position, _) in cases {
                self.progress.add_case(position);
            }
        }
    }

    fn add_entry(&mut self, logged: &LoggedEntry) -> Result<()> {
        self.progress.add_entry(logged);
        // A trial that the gate plays beyond the plan enters no count.
        let Some(id) = logged.trial.filter(|id| id.trial < self.journal.header.settings.trials) else { return Ok(()) };
        // A trial that is taken up again has no outcome until its next verdict.
        if let Some(earlier) = self.outcomes.remove(&id) {
            self.counts.remove(earlier);
        }
        let Entry::Verdict(verdict) = &logged.entry else { return Ok(()) };
        self.outcomes.insert(id, verdict.outcome);
        self.counts.add(verdict.outcome);

        let planned = self.progress.planned;
        if planned <= MAX_TRIAL_LINES && self.lines_printed < MAX_TRIAL_LINES {
            self.print_line(&describe_trial(self.journal, id, verdict)?);
        } else if self.counts.finished() >= self.finished_at_last_line + planned.div_ceil(TOTALS_LINES) {
            self.print_totals();
        }
        Ok(())
    }

    fn print_totals(&mut self) {
        let mut parts = Vec::new();
        for outcome in [Outcome::Passed, Outcome::Failed, Outcome::Inconclusive, Outcome::Errored] {
            let trials = self.counts.of(outcome);
            if outcome.is_scored() || trials > 0 {
                parts.push(format!("{trials} {}", outcome.name()));
            }
        }
        self.print_line(&parts.join(", "));
    }

    /// Prints `text` after a counter such as `[ 7/40]`.
    fn print_line(&mut self, text: &str) {
        let finished = self.counts.finished();
        self.lines_printed += 1;
        self.finished_at_last_line = finished;
        self.last_line_at = Instant::now();
        let planned = self.progress.planned.to_string();
        (self.print)(format!("[{finished:>width$}/{planned}] {text}", width = planned.len()));
    }
}

/// A trial's outcome and name, and then its causes of failure, its first doubt or its title.
fn describe_trial(journal: &Journal, id: TrialId, verdict: &Verdict) -> Result<String> {
    let (_, meta) = journal.case_metas(id.case, 1)?.pop().unwrap_or_default();
    let number = if journal.header.settings.trials > 1 { format!(" #{}", id.trial + 1) } else { String::new() };
    let causes = verdict.causes();
    let detail = if causes.is_empty() {
        one_line(verdict.doubts.first().unwrap_or(&meta.title))
    } else {
        one_line(&causes.join(", "))
    };
    let line = format!("{:<6} {}{number}  {}", verdict.outcome.name(), meta.id, truncate(&detail, MAX_DETAIL_CHARS));
    Ok(line.trim_end().to_owned())
}
