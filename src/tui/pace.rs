//! Estimates how long a live run has left, from how fast trials have finished while the screen watched.

use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Pace {
    /// The time watched, pauses aside.
    pub watched: Duration,
    /// The trials that finished in that time.
    finished: usize,
    /// What `watched` was when a trial last finished.
    watched_at_last_finish: Duration,
    last_observation: Option<Observation>,
}

struct Observation {
    time: Instant,
    finished: usize,
}

impl Pace {
    /// Records that `finished` of the run's trials have finished by `now`.
    pub fn observe(&mut self, now: Instant, finished: usize, is_paused: bool) {
        let Some(previous) = self.last_observation.replace(Observation { time: now, finished }) else { return };
        if is_paused {
            return;
        }
        self.watched += now - previous.time;
        if finished > previous.finished {
            self.finished += finished - previous.finished;
            self.watched_at_last_finish = self.watched;
        }
    }

    pub fn time_left(&self, trials_left: usize) -> Option<Duration> {
        if self.finished == 0 || trials_left == 0 {
            return None;
        }
        let seconds_per_trial = self.watched_at_last_finish.as_secs_f64() / self.finished as f64;
        // The estimate counts down between trials, but not past the one that is due.
        let since_last_finish = (self.watched - self.watched_at_last_finish).as_secs_f64().min(seconds_per_trial);
        let seconds_left = seconds_per_trial * trials_left as f64 - since_last_finish;
        Duration::try_from_secs_f64(seconds_left.max(1.0)).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_earlier_trials_nor_pauses_count() {
        let mut pace = Pace::default();
        let start = Instant::now();
        pace.observe(start, 100, false);
        assert_eq!(pace.time_left(10), None);
        pace.observe(start + Duration::from_secs(60), 100, true);
        pace.observe(start + Duration::from_secs(70), 102, false);
        pace.observe(start + Duration::from_secs(72), 102, false);
        assert_eq!(pace.time_left(8), Some(Duration::from_secs(38)));
    }
}
