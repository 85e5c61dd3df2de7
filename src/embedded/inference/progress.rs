//! Shows on stderr how far a download has come.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const BAR_WIDTH: usize = 30;
const BYTES_IN_MEGABYTE: f64 = 1e6;
/// Moves to the start of the line, and erases it.
const CLEAR_LINE: &str = "\r\x1b[2K";

pub fn megabytes(bytes: u64) -> String {
    format!("{:.0} MB", bytes as f64 / BYTES_IN_MEGABYTE)
}

/// A line that is redrawn in place, and erased when this is dropped. Only a terminal gets it.
pub struct ProgressBar {
    total: u64,
    /// What an earlier try had fetched, which says nothing about the speed.
    resumed_from: u64,
    started: Instant,
    last_drawn: Instant,
}

impl ProgressBar {
    pub fn start(resumed_from: u64, total: u64) -> Option<Self> {
        let can_redraw = std::io::stderr().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb");
        if !can_redraw || total == 0 {
            return None;
        }
        Some(Self { total, resumed_from, started: Instant::now(), last_drawn: Instant::now() })
    }

    pub fn show(&mut self, done: u64) {
        if self.last_drawn.elapsed() < REDRAW_INTERVAL {
            return;
        }
        self.last_drawn = Instant::now();
        let filled = (done.min(self.total) as f64 / self.total as f64 * BAR_WIDTH as f64) as usize;
        let bar = "█".repeat(filled) + &"░".repeat(BAR_WIDTH - filled);
        let bytes_a_second = (done - self.resumed_from).max(1) as f64 / self.started.elapsed().as_secs_f64();
        let seconds_left = self.total.saturating_sub(done) as f64 / bytes_a_second;
        eprint!("{CLEAR_LINE}{bar} {} of {}, {seconds_left:.0}s left", megabytes(done), megabytes(self.total));
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        eprint!("{CLEAR_LINE}");
    }
}
