//! Progress as plain lines, for logs and pipes.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::progress::Progress;
use crate::journal::{Entry, Journal, Logged};
use crate::text::{clip, inert, one_line};
use crate::types::{Outcome, TrialId, Verdict};

/// A run of up to this many trials gets a line for each. A larger one gets a line for each twentieth.
const MAX_SINGLE_LINES: usize = 50;
const PARTS: usize = 20;
/// A slow run also gets a line this often, so that a CI job is not taken for dead.
const HEARTBEAT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);
const PAGE: u32 = 1024;

/// Prints progress on stderr until the run ends or `close` is cancelled. What was written by then is still told.
pub fn follow_plainly(journal: &Path, close: CancellationToken) -> Result<()> {
    follow(&Journal::open(journal)?, &close, &mut |line| {
        let _ = writeln!(std::io::stderr(), "{}", inert(&line));
    })
}

pub fn follow(journal: &Journal, close: &CancellationToken, say: &mut dyn FnMut(String)) -> Result<()> {
    let mut progress = Progress::new(&journal.header);
    let mut told = Told { lines: 0, done: 0, when: Instant::now() };
    let mut is_first_look = true;
    loop {
        // Asked before reading, so that nothing written before the end is missed.
        let is_over = close.is_cancelled() || !journal.is_live();
        let seen = progress.seq;
        loop {
            let page = journal.tail_without_messages(progress.seq, PAGE)?;
            while let heads @ [_, ..] = journal.case_metas(progress.next_case, PAGE)?.as_slice() {
                heads.iter().for_each(|(position, _)| progress.add_case(*position));
            }
            for logged in &page {
                progress.add_entry(logged);
                if let Some(line) = told.line_for(journal, &progress, logged)? {
                    say(line);
                }
            }
            if page.len() < PAGE as usize {
                break;
            }
        }
        // A resumed run starts with the last process's stop as its latest entry.
        let has_just_stopped = progress.seq > seen && !is_first_look;
        let has_no_work = progress.done() - progress.count(Outcome::Errored) == progress.planned;
        let is_over = is_over || progress.stopped.is_some() && (has_just_stopped || has_no_work);
        if (is_over && told.done != progress.done()) || told.when.elapsed() > HEARTBEAT {
            say(told.totals(&progress));
        }
        if is_over {
            return Ok(());
        }
        is_first_look = false;
        std::thread::sleep(POLL);
    }
}

/// What has been said so far.
struct Told {
    lines: usize,
    done: usize,
    when: Instant,
}

impl Told {
    fn line_for(&mut self, journal: &Journal, progress: &Progress, logged: &Logged) -> Result<Option<String>> {
        let (Some(id), Entry::Verdict(verdict)) = (logged.trial, &logged.entry) else { return Ok(None) };
        if progress.planned <= MAX_SINGLE_LINES && self.lines < MAX_SINGLE_LINES {
            return Ok(Some(format!("{} {}", self.counter(progress), single(journal, id, verdict)?)));
        }
        let is_due = progress.done() >= self.done + progress.planned.div_ceil(PARTS);
        Ok(is_due.then(|| self.totals(progress)))
    }

    fn totals(&mut self, progress: &Progress) -> String {
        let outcomes = [Outcome::Passed, Outcome::Failed, Outcome::Inconclusive, Outcome::Errored];
        let shown = outcomes.into_iter().filter(|outcome| outcome.is_scored() || progress.count(*outcome) > 0);
        let counts: Vec<_> = shown.map(|outcome| format!("{} {}", progress.count(outcome), outcome.name())).collect();
        format!("{} {}", self.counter(progress), counts.join(", "))
    }

    /// Starts a line, and remembers that it did.
    fn counter(&mut self, progress: &Progress) -> String {
        *self = Self { lines: self.lines + 1, done: progress.done(), when: Instant::now() };
        let planned = progress.planned.to_string();
        format!("[{:>width$}/{planned}]", progress.done(), width = planned.len())
    }
}

fn single(journal: &Journal, id: TrialId, verdict: &Verdict) -> Result<String> {
    let meta = journal.case_metas(id.case, 1)?.pop().unwrap_or_default().1;
    let trial = if journal.header.settings.trials > 1 { format!(" #{}", id.trial + 1) } else { String::new() };
    let causes = verdict.causes();
    let about = match (causes.is_empty(), verdict.doubts.first()) {
        (false, _) => causes.join(", "),
        (true, Some(doubt)) => doubt.clone(),
        (true, None) => meta.title,
    };
    Ok(format!("{:<6} {}{trial}  {}", verdict.outcome.name(), meta.id, clip(&one_line(&about), 100))
        .trim_end()
        .to_owned())
}
