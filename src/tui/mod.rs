//! The terminal screen for a run: a live one, a saved one, or one that another process is writing.
//!
//! All that it shows comes from the journal. `snapshot` keeps up with that, `state` holds what the user has chosen,
//! `input` changes it, and `panes` draws it. Only `shrink` calls the engine.

mod app;
mod controls;
mod filter;
mod fit;
mod input;
mod offscreen;
mod open_trial;
mod pace;
mod pager;
mod pane;
mod panes;
mod plain;
mod progress;
pub mod review;
#[cfg(test)]
mod sample;
mod shrink;
mod snapshot;
mod state;
mod tail;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;

use std::io::IsTerminal;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use app::App;
pub use controls::{CloseReason, Controls};
pub use offscreen::Offscreen;
pub use plain::print_progress;
use state::State;
use terminal::{Input, Terminal};

/// How often the journal is looked at while a process is writing it.
const LIVE_POLL: Duration = Duration::from_millis(100);
/// How often it is looked at otherwise.
const IDLE_POLL: Duration = Duration::from_millis(250);

/// Whether there is a terminal with, as far as one can tell, a person at it.
pub fn is_available() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let is_ci = std::env::var_os("CI").is_some_and(|ci| !ci.is_empty());
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && !is_dumb && !is_ci && terminal_has_size()
}

/// Some containers give a terminal no size, and nothing drawn on it would show.
fn terminal_has_size() -> bool {
    crossterm::terminal::size().is_ok_and(|(columns, rows)| columns > 0 && rows > 0)
}

/// Shows a run until the user leaves or `controls.close` is cancelled. It blocks.
pub fn show(journal: &Path, controls: Controls) -> Result<CloseReason> {
    let mut app = App::open(journal, &controls)?;
    let mut terminal = Terminal::enter()?;
    terminal.capture_mouse()?;
    let mut needs_drawing = true;
    while !controls.close.is_cancelled() {
        needs_drawing |= app.refresh(Instant::now())?;
        if needs_drawing {
            app.state.open_selected()?;
            terminal.draw(|frame| app.draw(frame))?;
            needs_drawing = false;
        }
        // All the keys that are waiting are taken before the next frame, so that a held key never lags.
        let mut wait = poll_interval(&app.state);
        loop {
            match terminal.next(wait)? {
                Input::Idle => break,
                Input::Interrupted => return Ok(CloseReason::Interrupted),
                Input::Event(event) => {
                    if app.handle(&event).is_break() {
                        return Ok(CloseReason::Quit);
                    }
                }
            }
            needs_drawing = true;
            wait = Duration::ZERO;
        }
    }
    Ok(CloseReason::Closed)
}

/// How long to wait for input before reading the journal again.
fn poll_interval(state: &State) -> Duration {
    if state.is_behind() {
        Duration::ZERO
    } else if state.snapshot.is_running() {
        LIVE_POLL
    } else {
        IDLE_POLL
    }
}
