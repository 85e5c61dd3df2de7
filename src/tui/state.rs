//! The screen's state: what has been read, what is selected, and what is open.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use regex::Regex;
use tokio::sync::watch;

use super::controls::Controls;
use super::filter::{Filter, OutcomeFilter};
use super::open_trial::OpenTrial;
use super::pace::Pace;
use super::pager::Pager;
use super::pane::Pane;
use super::shrink::Shrink;
use super::snapshot::{Snapshot, TrialStatus};
use crate::journal::{Journal, Store};

/// How long a followed trial stays selected once it has its verdict, so that the user can see it.
const LINGER: Duration = Duration::from_millis(700);
/// A failure stays long enough to be read.
const LINGER_ON_FAILURE: Duration = Duration::from_millis(2500);

/// What can be open over the panes, and take the keys.
pub enum Dialog {
    Help(Pager),
    /// Holds the cursor's index in `OutcomeFilter::CHOICES`.
    Filter(usize),
    /// Holds what has been typed.
    Search(String),
    Shrink(Pager),
}

impl Dialog {
    pub fn scroll(&mut self, by: isize) {
        match self {
            Self::Help(pager) | Self::Shrink(pager) => pager.scroll(by),
            Self::Filter(choice) => *choice = choice.saturating_add_signed(by).min(OutcomeFilter::CHOICES.len() - 1),
            Self::Search(_) => {}
        }
    }
}

/// All that the panes draw from. A trial is known here by its index in `Snapshot::trials`.
pub struct State {
    pub journal: Journal,
    pub snapshot: Snapshot,
    pub pace: Pace,
    /// None when another process writes the run.
    pub pause: Option<watch::Sender<bool>>,
    pub filter: Filter,
    /// The trials that the filter keeps, in plan order.
    pub listed: Vec<usize>,
    pub selected: Option<usize>,
    /// The selected trial, read in full.
    pub open_trial: Option<OpenTrial>,
    /// Whether the selection moves to each trial in which something happens. It does until the user moves it.
    pub is_following: bool,
    /// When the followed trial was last seen to be under way.
    followed_at: Instant,
    pub focus: Pane,
    pub dialog: Option<Dialog>,
    /// The words to highlight in the panes of text.
    pub highlight: Option<Regex>,
    pub shrink: Option<Shrink>,
    pub store: Option<Store>,
    /// A message that takes the footer's place until the next key.
    pub notice: Option<String>,
}

impl State {
    pub fn open(journal: &Path, controls: &Controls) -> Result<Self> {
        let journal = Journal::open(journal)?;
        Ok(Self {
            snapshot: Snapshot::new(&journal.header),
            journal,
            pace: Pace::default(),
            pause: controls.pause.clone(),
            filter: Filter::default(),
            listed: Vec::new(),
            selected: None,
            open_trial: None,
            is_following: true,
            followed_at: Instant::now(),
            focus: Pane::Trials,
            dialog: None,
            highlight: None,
            shrink: None,
            store: controls.store.clone(),
            notice: None,
        })
    }

    /// Reads on in the journal, and moves the selection if it is following. True if anything that is shown changed.
    pub fn refresh(&mut self, now: Instant) -> Result<bool> {
        let selected_before = self.selected;
        let seconds_before = self.pace.watched.as_secs();
        let has_read_more = self.read_journal()?;
        if !self.snapshot.is_behind {
            if self.snapshot.is_running() {
                self.pace.observe(now, self.snapshot.finished(), self.is_paused());
                self.follow(now);
            } else if self.is_following && has_read_more {
                self.select_first_failure();
            }
        }
        let has_shrink_changed = self.refresh_shrink();
        Ok(has_read_more
            || has_shrink_changed
            || self.selected != selected_before
            || self.pace.watched.as_secs() != seconds_before)
    }

    /// Advances the snapshot and the search. True if either moved.
    fn read_journal(&mut self) -> Result<bool> {
        let mut has_read_more = self.snapshot.refresh(&self.journal)?;
        if let Some(search) = &mut self.filter.search
            && search.is_behind(&self.snapshot)
        {
            search.advance(&self.journal, &self.snapshot)?;
            has_read_more = true;
        }
        if has_read_more {
            self.apply_filter();
        }
        Ok(has_read_more)
    }

    /// Whether `refresh` has more to do at once.
    pub fn is_behind(&self) -> bool {
        self.snapshot.is_behind || self.filter.search.as_ref().is_some_and(|search| search.is_behind(&self.snapshot))
    }

    pub fn is_paused(&self) -> bool {
        self.pause.as_ref().is_some_and(|pause| *pause.borrow())
    }

    pub fn is_shrinking(&self) -> bool {
        self.shrink.as_ref().is_some_and(|shrink| shrink.ended.is_none())
    }

    /// The selected trial, if it failed.
    pub fn selected_failure(&self) -> Option<usize> {
        self.selected.filter(|trial| self.snapshot.has_failed(*trial))
    }

    /// Reads the selected trial, unless it has been read and has not changed since.
    pub fn open_selected(&mut self) -> Result<()> {
        let Some(trial) = self.selected else {
            self.open_trial = None;
            return Ok(());
        };
        let seq = self.snapshot.trials[trial].seq;
        if !self.open_trial.as_ref().is_some_and(|open| open.trial == trial && open.seq == seq) {
            self.open_trial = Some(OpenTrial::read(&self.journal, &self.snapshot, trial)?);
        }
        Ok(())
    }

    /// Lists the trials that the filter keeps. If it hides the selected trial, the next one takes its place.
    pub fn apply_filter(&mut self) {
        self.listed.clear();
        self.listed.extend((0..self.snapshot.trials.len()).filter(|trial| self.filter.keeps(&self.snapshot, *trial)));
        self.select_row(self.selected_row());
    }

    /// The index in `listed` of the selected trial, or of where it would be.
    pub fn selected_row(&self) -> usize {
        match self.selected {
            Some(selected) => self.listed.partition_point(|trial| *trial < selected),
            None => 0,
        }
    }

    /// Selects the trial at this index in `listed`, or the last one.
    pub fn select_row(&mut self, row: usize) {
        self.selected = self.listed.get(row).or(self.listed.last()).copied();
    }

    /// Where no trial failed, this selects the first with a doubt, or else the first of all.
    fn select_first_failure(&mut self) {
        let failure = self.listed.iter().find(|trial| self.snapshot.has_failed(**trial));
        self.selected = failure
            .or_else(|| self.listed.iter().find(|trial| self.snapshot.trials[**trial].doubt.is_some()))
            .or(self.listed.first())
            .copied();
    }

    /// Stays with the selected trial until it has its verdict, and then moves to the one that was active last.
    fn follow(&mut self, now: Instant) {
        if !self.is_following {
            return;
        }
        let Some(selected) = self.selected else { return };
        let linger = match self.snapshot.status(selected) {
            TrialStatus::WaitingFor(_) => {
                self.followed_at = now;
                return;
            }
            TrialStatus::Queued => Duration::ZERO,
            TrialStatus::Done(_) if self.snapshot.has_failed(selected) => LINGER_ON_FAILURE,
            TrialStatus::Done(_) => LINGER,
        };
        let Some(next) = self.snapshot.last_active else { return };
        let is_listed = self.listed.binary_search(&next).is_ok();
        if next != selected && is_listed && now >= self.followed_at + linger {
            self.selected = Some(next);
            self.followed_at = now;
        }
    }

    /// True if the shrink has said more or has ended. Its end brings up its output.
    fn refresh_shrink(&mut self) -> bool {
        let Some(shrink) = &mut self.shrink else { return false };
        let has_changed = shrink.refresh();
        if has_changed && shrink.ended.is_some() && self.dialog.is_none() {
            self.dialog = Some(Dialog::Shrink(Pager::at_end()));
        }
        has_changed
    }
}
