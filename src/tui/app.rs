//! The whole screen: its state, and the panes that draw it. `input.rs` adds what keys and clicks do.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use ratatui::Frame;

use super::controls::Controls;
use super::pane::Pane;
use super::panes::Panes;
use super::state::State;
use crate::journal::Store;

pub struct App {
    pub state: State,
    pub panes: Panes,
}

impl App {
    pub fn open(journal: &Path, controls: &Controls) -> Result<Self> {
        let log = controls.store.as_ref().map(Store::log_path).unwrap_or_default();
        Ok(Self { state: State::open(journal, controls)?, panes: Panes::new(&log) })
    }

    /// Takes in what has happened outside. True if the screen needs drawing again.
    pub fn refresh(&mut self, now: Instant) -> Result<bool> {
        let mut has_changed = self.state.refresh(now)?;
        if self.state.focus == Pane::Log {
            has_changed |= self.panes.log.file.refresh();
        }
        Ok(has_changed)
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        self.panes.draw(frame, &mut self.state);
    }
}
