//! The screen drawn into memory, for the frame benchmark and the tests.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use crossterm::event::{Event, KeyCode};
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;

use super::app::App;
use super::controls::Controls;

/// A run's screen, of a fixed size, with no terminal.
pub struct Offscreen {
    pub(super) app: App,
    pub(super) terminal: ratatui::Terminal<TestBackend>,
}

impl Offscreen {
    pub fn open(journal: &Path, width: u16, height: u16) -> Result<Self> {
        let terminal = ratatui::Terminal::new(TestBackend::new(width, height))?;
        Ok(Self { app: App::open(journal, &Controls::default())?, terminal })
    }

    /// Presses each key in turn, reads all that there is to read, and draws one frame.
    pub fn frame(&mut self, keys: &str) -> Result<&Buffer> {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                letter => KeyCode::Char(letter),
            };
            let _ = self.app.handle(&Event::Key(code.into()));
        }
        while self.app.refresh(Instant::now())? && self.app.state.is_behind() {}
        self.app.state.open_selected()?;
        Ok(self.terminal.draw(|frame| self.app.draw(frame))?.buffer)
    }
}
